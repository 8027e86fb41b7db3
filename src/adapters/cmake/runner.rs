//! The commands that configure a project, build what the selected tests need, and run them with CTest.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use shell_words::{join, quote};
use tamiz_actors::protocol::{Invocation, RunArgs};

use super::build_folder::BuildFolder;
use super::ctest::LISTING;
use super::includes::Sources;
use super::project::{self, Build};
use super::targets::{KINDS, QUERY};
use crate::adapters::serve::{RunRequest, invocation, prefix, words};
use crate::adapters::tracer;
use crate::repo::Repo;

pub const JUNIT: &str = "ctest.xml";
/// What `ctest -N` printed just before the run.
pub const NAMES: &str = "names.txt";
/// Its presence says so.
pub const BUILD_FAILED: &str = "build.failed";

/// Turns the output of `ctest -N` into the numbers of the tests that are not in the first file. Naming what to leave out
/// keeps the cases that the build has only just added, and a pattern of their names would be too long for CTest.
///
/// The three zeros are an empty range. One number past the end follows, because CTest takes an empty list for all.
const PICK: &str = r#"BEGIN { printf "0,0,0" }
FILENAME == ARGV[1] { skipped[$0]; next }
sub(/^ *Test +#[0-9]+: /, "") { count++; if (!($0 in skipped)) printf ",%d", count }
END { print "," count + 1 }"#;

/// Has CMake describe the build, and CTest list its tests.
pub fn listing(folder: &BuildFolder) -> Invocation {
    let (path, notes) = (folder.text(), folder.note("").to_string_lossy().into_owned());
    let queries = KINDS.map(|kind| format!("{path}/{QUERY}/{kind}"));
    let steps = [
        join(["mkdir", "-p", &format!("{path}/{QUERY}"), &notes]),
        format!("touch {}", join(queries)),
        join(["cmake", &path]),
        list_tests(folder),
    ];
    in_shell(&steps, Vec::new())
}

fn list_tests(folder: &BuildFolder) -> String {
    format!("{} --show-only=json-v1 >{}", ctest(folder), quote(&folder.note(LISTING).to_string_lossy()))
}

fn ctest(folder: &BuildFolder) -> String {
    let configuration = folder.configuration().into_iter().flat_map(|name| words(["-C", name]));
    join(words(["ctest", "--test-dir", &folder.text()]).into_iter().chain(configuration))
}

fn in_shell(steps: &[String], tests: Vec<String>) -> Invocation {
    let unavailable = invocation(words(["cmake"]), "", Vec::new()).unavailable;
    Invocation { unavailable, ..invocation(words(["sh", "-ec", &steps.join("\n")]), "", tests) }
}

pub fn run_args(repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
    // A saved plan may come from another build folder, for which there was no doubt to settle.
    for project in project::find(repo).iter().filter(|project| project.needs_listing()) {
        let argv = project.build_folder.as_ref().map(|folder| listing(folder).argv).unwrap_or_default();
        if prefix::output(&argv, &repo.root, &BTreeMap::new()).is_some_and(|output| output.status.success()) {
            project.note_listed(repo);
        }
    }
    let projects = project::find(repo);
    let (mut reply, sources) = (RunArgs::default(), project::sources(&projects, repo));
    let tracer = request.params.record.then(|| tracer::command(repo)).transpose().unwrap_or_else(|cause| {
        reply.warnings.push(format!("CTest cannot be traced here ({cause}), so nothing is recorded"));
        None
    });
    for (index, ids) in request.by(|id| projects.iter().position(|project| project.knows(id))) {
        let project = &projects[index];
        let Some(folder) = &project.build_folder else {
            let unavailable = Some(project.how_to_configure());
            reply.invocations.push(Invocation { tests: ids, unavailable, ..Invocation::default() });
            continue;
        };
        let known = project.build().filter(|_| !ids.contains(&project.whole_step()));
        let work = known.map_or_else(Work::default, |build| Work::new(build, &ids, &sources));
        reply.invocations.push(work.invocation(folder, ids, request, tracer.as_deref())?);
    }
    Ok(reply)
}

/// By default, all that the project's own commands do.
#[derive(Default)]
struct Work<'a> {
    /// If there are none, all are built.
    targets: BTreeSet<&'a str>,
    /// CTest's names for the tests that are not to run.
    skipped: BTreeSet<&'a str>,
    only_builds: bool,
}

impl<'a> Work<'a> {
    fn new(build: &'a Build, ids: &[String], sources: &Sources) -> Self {
        let (mut tests, mut pending) = (BTreeMap::new(), Vec::from_iter(ids));
        while let Some(id) = pending.pop() {
            if let Some(test) = build.tests.get(id).filter(|test| tests.insert(id, *test).is_none()) {
                pending.extend(&test.needs);
            }
        }
        let needed = tests.values().flat_map(|test| build.needs(test, sources));
        let targets = needed.chain(ids.iter().filter_map(|id| build.steps.get(id).copied()));
        let wanted = BTreeSet::from_iter(tests.values().flat_map(|test| &test.names));
        let names = build.tests.values().flat_map(|test| &test.names);
        Self {
            targets: targets.map(|target| build.model.targets[target].name.as_str()).collect(),
            skipped: names.filter(|name| !wanted.contains(name)).map(String::as_str).collect(),
            only_builds: tests.is_empty(),
        }
    }

    fn invocation(
        &self,
        folder: &BuildFolder,
        ids: Vec<String>,
        request: &RunRequest,
        tracer: Option<&[String]>,
    ) -> Result<Invocation> {
        let (scratch, path) = (request.new_folder()?, folder.text());
        let jobs = request.params.workers.or(std::thread::available_parallelism().ok().map(usize::from)).unwrap_or(1);
        let mut build = words(["cmake", "--build", &path, "--parallel", &jobs.to_string()]);
        build.extend(folder.configuration().into_iter().flat_map(|name| words(["--config", name])));
        build.extend(self.targets.first().map(|_| "--target".into()));
        build.extend(self.targets.iter().map(|name| (*name).into()));
        let notes = join(["mkdir", "-p", &folder.note("").to_string_lossy()]);
        let failed = scratch.path(BUILD_FAILED);
        let build = format!("{} || {{ : >{}; exit 1; }}", join(build), quote(&failed));
        let mut steps = vec![build, notes, list_tests(folder)];
        let [junit, names, numbers, trace] = [JUNIT, NAMES, "numbers", tracer::REPORT].map(|name| scratch.path(name));
        if !self.only_builds {
            let ctest = format!("{} {}", ctest(folder), join(&request.params.args));
            let skipped = scratch.write("skipped", &Vec::from_iter(self.skipped.iter().copied()).join("\n"))?;
            // CTest counts the tests that pass the user's filters, before it adds fixtures.
            steps.push(format!("{ctest} -N -FA . >{}", quote(&names)));
            steps.push(format!("{} >{}", join(["awk", PICK, &skipped, &names]), quote(&numbers)));
            let tracer = tracer.map(|words| format!("{} {} -- ", join(words), quote(&format!("--output={trace}"))));
            let flags = join(["--output-on-failure", "--output-junit", &junit, "-I", &numbers]);
            steps.push(format!("exec {}{ctest} {flags}", tracer.unwrap_or_default()));
        }
        Ok(Invocation { reports: vec![junit, names, trace, failed], lock: Some(path), ..in_shell(&steps, ids) })
    }
}
