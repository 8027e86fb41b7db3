//! Starts `go test` on the affected packages, with the names of the selected tests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::protocol::Invocation;

use super::Go;
use super::facts::Facts;
use super::steps::Kind;
use crate::adapters::serve::{RunRequest, invocation, options, prefix, variable, words};
use crate::formats::coverage;
use crate::repo::{Repo, paths};

/// Linux refuses an argument of 128 KiB.
const LONGEST_PATTERN: usize = 100_000;

pub fn pattern_of<'a>(tests: impl IntoIterator<Item = &'a String>) -> String {
    format!("^({})$", Vec::from_iter(BTreeSet::from_iter(tests.into_iter().map(String::as_str))).join("|"))
}

impl Go {
    /// Whether build constraints might leave the file out. Any `_` in its name may be one.
    pub(super) fn may_be_excluded(&self, file: &str) -> bool {
        paths::stem(file).trim_end_matches("_test").contains('_')
            || self.sources.get(file).is_some_and(|facts| facts.has_constraint || facts.imports.contains(&"C".into()))
    }

    pub(super) fn may_be_empty(&self, folder: &str) -> bool {
        self.files_in(folder).all(|(file, _)| self.may_be_excluded(file))
    }

    pub(super) fn invocations(&self, repo: &Repo, request: &RunRequest) -> Result<Vec<Invocation>> {
        let place = |id: &str| match self.steps.get(id) {
            Some(step) if step.kind == Kind::Workspace => Some((paths::parent(&step.file), true)),
            Some(step) => Some((self.module_of(&step.file), false)),
            None => self.sources.contains_key(id).then(|| (self.module_of(id), false)),
        };
        let start = |((folder, is_workspace), ids)| match is_workspace {
            true => Ok(invocation(words(["go", "list", "-m"]), folder, ids)),
            false => self.invocation(repo, folder, ids, request),
        };
        request.by(place).into_iter().map(start).collect()
    }

    fn invocation(&self, repo: &Repo, module: &str, ids: Vec<String>, request: &RunRequest) -> Result<Invocation> {
        let is_outside_workspace =
            self.workspace_of(module).is_some_and(|(_, members)| !members.iter().any(|member| member == module));
        let env = BTreeMap::from_iter(is_outside_workspace.then(|| ("GOWORK".to_owned(), "off".to_owned())));
        let build_flags = options::pick(
            &request.params.args,
            &["-race", "-msan", "-asan"],
            &["-tags", "--tags", "-mod", "-modfile", "-overlay"],
        );
        let mut folders: BTreeSet<_> = ids.iter().filter_map(|id| self.package_of(id)).collect();
        let is_whole = self
            .steps
            .values()
            .filter(|step| step.kind == Kind::Package)
            .all(|step| self.module_of(&step.file) != module || folders.contains(paths::parent(&step.file)));
        // Naming a package that has no file for this build is an error, while `./...` passes it over.
        let mut doubtful = folders.iter().map(|folder| self.may_be_empty(folder));
        let must_ask = if is_whole { doubtful.all(|doubt| doubt) } else { doubtful.any(|doubt| doubt) };
        if must_ask && let Some(matched) = matched_folders(repo, module, &build_flags, &env) {
            folders.retain(|folder| matched.contains(*folder) || !self.may_be_empty(folder));
        }
        if folders.is_empty() {
            let argv = [words(["go", "list", "-test"]), build_flags, words(["./..."])].concat();
            return Ok(Invocation { env, ..invocation(argv, module, ids) });
        }
        let mut argv = words(["go", "test", "-json"]);
        argv.extend((!self.can_trust_cache(module, &folders)).then(|| "-count=1".into()));
        argv.extend(request.worker_limit().map(|workers| format!("-p={workers}")));
        let mut invocation = Invocation { env, ..invocation(argv, module, ids.clone()) };
        let files = ids.iter().map(String::as_str).filter(|id| self.sources.contains_key(*id)).collect();
        if !sets_any(request, &["run"]) {
            invocation.argv.extend(self.filter(&folders, &files));
        }
        if request.params.coverage {
            let profile = request.new_folder()?.path(coverage::REPORT);
            invocation.argv.extend(["-coverpkg=./...".into(), format!("-coverprofile={profile}")]);
            invocation.reports.push(profile);
        } else if request.params.record && !sets_any(request, &["run", "exec", "args", "coverpkg", "coverprofile"]) {
            self.record(repo, &files, &request.new_folder()?, &mut invocation)?;
        }
        let pattern = |folder: &&str| format!("./{}", paths::within(module, folder).unwrap_or_default());
        invocation.argv.extend(if is_whole { words(["./..."]) } else { folders.iter().map(pattern).collect() });
        invocation.argv.extend_from_slice(&request.params.args);
        Ok(invocation)
    }

    /// The flag that leaves out the other test files of these packages. One pattern serves all, so a namesake runs too.
    fn filter(&self, folders: &BTreeSet<&str>, files: &BTreeSet<&str>) -> Option<String> {
        let all = Vec::from_iter(folders.iter().flat_map(|folder| self.test_files_in(folder)));
        // Any function of its package may be the one that runs the cases of such a file.
        let hiding = BTreeSet::from_iter(
            files.iter().filter(|file| self.sources[**file].hides_tests).map(|file| paths::parent(file)),
        );
        let wanted =
            Vec::from_iter(all.iter().filter(|file| files.contains(*file) || hiding.contains(paths::parent(file))));
        let knows_names = wanted.iter().all(|file| !self.sources[**file].is_unparsed);
        let pattern = pattern_of(wanted.iter().flat_map(|file| &self.sources[**file].tests));
        (wanted.len() < all.len() && knows_names && pattern.len() < LONGEST_PATTERN).then(|| format!("-run={pattern}"))
    }

    /// Go's cache of results sees neither what a child process reads nor any file outside the module.
    fn can_trust_cache(&self, module: &str, folders: &BTreeSet<&str>) -> bool {
        let climbs = |(file, facts): (&String, &Facts)| {
            self.module_of(file) == module && facts.literals.iter().any(|(_, text)| text.contains(".."))
        };
        (module.is_empty() || !self.sources.iter().any(climbs)) && !self.may_start_programs(folders.iter().copied())
    }
}

/// Whether the user gives `go test` one of these flags.
fn sets_any(request: &RunRequest, names: &[&str]) -> bool {
    let standing = variable("GOFLAGS").unwrap_or_default();
    let flags = request.params.args.iter().map(String::as_str).chain(standing.split_whitespace());
    let mut given = flags.filter_map(|flag| flag.strip_prefix('-')?.split('=').next());
    given.any(|name| names.contains(&name.trim_start_matches('-').trim_start_matches("test.")))
}

/// The folders that Go takes `./...` to mean. `None` if it cannot say, which `go test` will then explain.
fn matched_folders(
    repo: &Repo,
    module: &str,
    build_flags: &[String],
    env: &BTreeMap<String, String>,
) -> Option<BTreeSet<String>> {
    let argv = [&words(["go", "list", "-e", "-find", "-f", "{{.Dir}}"]), build_flags, &words(["./..."])].concat();
    let output = prefix::output(&argv, repo.absolute(module).as_ref(), env)?;
    let folders = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| folders.lines().filter_map(|folder| repo.relative(folder)).collect())
}
