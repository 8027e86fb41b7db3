//! Runs a package's own test script, with each of its runners narrowed to the selected files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use tamiz_actors::protocol::{Invocation, RunArgs};

use super::amend::{EVENTS, Part};
use super::command::Runner;
use super::discovery::{Origin, TestScript};
use super::package::{Package, package_manager};
use super::script::{Action, Edit};
use super::suite::Suite;
use super::{Node, steps};
use crate::adapters::serve::{RunRequest, Scratch, find_on_path, is_on_path, words};
use crate::adapters::tracer;
use crate::formats::values::entries;
use crate::repo::{Repo, paths};

/// A longer script goes into a file, since the system limits the length of an argument.
const LONGEST_INLINE_SCRIPT: usize = 50_000;

impl Node {
    /// Mocha loads all files into one process, so a hook or a helper in one serves them all.
    pub(super) fn sets_up_mocha(&self, file: &str) -> bool {
        self.sources.get(file).is_some_and(|facts| facts.has_root_hooks || !facts.defines_tests)
    }

    pub(super) fn invocations(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let selected: BTreeSet<_> = request.params.selected.iter().collect();
        let chosen = |script: &TestScript| -> Vec<String> {
            script
                .tests
                .iter()
                .chain(&script.whole)
                .chain(&script.step)
                .filter(|id| selected.contains(id))
                .cloned()
                .collect()
        };
        let mut reply = RunArgs::default();
        for script in &self.scripts {
            let (ids, actions) = (chosen(script), script.script.actions());
            let is_delegate = |other: &&TestScript| {
                script
                    .script
                    .delegations()
                    .flat_map(|it| &it.members)
                    .any(|member| paths::contains(member, &other.folder))
            };
            let delegates = self.scripts.iter().filter(is_delegate).filter(|other| !chosen(other).is_empty());
            let (members, prerequisites): (Vec<_>, Vec<_>) =
                script.prerequisites.iter().filter(|(_, id)| selected.contains(id)).unzip();
            let delegates: Vec<_> = delegates.map(|other| &other.folder).chain(members).map(String::as_str).collect();
            if ids.is_empty() && delegates.is_empty() {
                continue;
            }
            reply.warnings.extend(other_targets(script));
            // The steps before a delegation may build what the other packages' tests need.
            let delegation = actions.iter().position(|action| matches!(action, Action::Delegation(_))).unwrap_or(0);
            let is_early = |at: usize| at < delegation && actions[at].as_step().is_some();
            let tests = prerequisites.into_iter().cloned().collect();
            reply.invocations.extend(self.preparation(repo, script, &is_early, &delegates, tests, request)?);
            if !ids.is_empty() {
                let mut invocation = self.invocation(repo, script, ids, &is_early, request, &mut reply.warnings)?;
                tracer::attach(repo, &request.scratch, &mut invocation);
                reply.invocations.push(invocation);
            }
        }
        // A preparation may build what is stale.
        if !reply.invocations.iter().any(|invocation| invocation.prepares) {
            reply.warnings.extend(self.stale_output(repo, &request.params.selected));
        }
        Ok(reply)
    }

    /// What the script does before the tests of the packages in `delegates`, if anything.
    fn preparation(
        &self,
        repo: &Repo,
        script: &TestScript,
        is_early: &dyn Fn(usize) -> bool,
        delegates: &[&str],
        steps: Vec<String>,
        request: &RunRequest,
    ) -> Result<Option<Invocation>> {
        let (mut edits, mut unavailable) = (Vec::new(), None);
        for (at, action) in script.script.actions().into_iter().enumerate() {
            edits.push(match action {
                Action::Delegation(delegation)
                    if let Some(runner) = &delegation.task_runner
                        && !delegates.is_empty()
                        && !delegation.scripts.is_empty()
                        && let is_there = is_installed(repo, &runner.folder, &runner.program)
                        && (is_there || !steps.is_empty()) =>
                {
                    unavailable = (!is_there).then(|| not_installed(repo, &runner.folder, &runner.program));
                    let targets = delegation.scripts.iter().map(|(_, script)| script.name.as_str()).collect();
                    Edit::Replace(runner.prerequisites(&targets, delegates, &request.new_folder()?)?)
                }
                _ if is_early(at) => Edit::Keep,
                _ => Edit::Skip,
            });
        }
        if edits.iter().all(|edit| matches!(edit, Edit::Skip)) {
            return Ok(None);
        }
        let invocation = Invocation { prepares: true, tests: steps, unavailable, ..Invocation::default() };
        self.start(repo, script, edits, true, invocation, &request.new_folder()?).map(Some)
    }

    /// `has_run` tells the actions that a preparation sees to.
    fn invocation(
        &self,
        repo: &Repo,
        script: &TestScript,
        ids: Vec<String>,
        has_run: &dyn Fn(usize) -> bool,
        request: &RunRequest,
        warnings: &mut Vec<String>,
    ) -> Result<Invocation> {
        // One script is one command, with one set of reports, so it is never split.
        let lock = Some(format!("node in {}", script.folder));
        let parallel = script.suites.iter().any(|suite| suite.command.runner != Runner::Mocha);
        let unavailable = self.packages[&script.folder].fault.clone();
        let mut invocation =
            Invocation { cwd: script.folder.clone(), lock, parallel, unavailable, ..Invocation::default() };
        if script.suites.is_empty() && script.whole.is_some() {
            let (manager, args) = (package_manager(repo, &script.folder), request.params.args.clone());
            let separator = words(["--"]).into_iter().filter(|_| manager == "npm" && !args.is_empty());
            let argv =
                words([manager, "run", &script.script.name]).into_iter().chain(separator).chain(args.clone()).collect();
            return Ok(Invocation { argv, tests: ids, ..invocation });
        }
        let parts: Vec<_> = script.suites.iter().map(|suite| self.part(script, suite, &ids)).collect();
        let is_partial = parts.iter().any(|part| part.as_ref().is_none_or(|part| !part.skip.is_empty()));
        let (mut edits, mut suites, mut sets_aside) = (Vec::new(), script.suites.iter().zip(&parts), false);
        for (at, action) in script.script.actions().into_iter().enumerate() {
            edits.push(match action {
                Action::Step(words, _) if is_partial && steps::needs_whole_suite(words) => {
                    sets_aside = true;
                    Edit::Skip
                }
                Action::Step(..) if !has_run(at) => Edit::Keep,
                Action::Runner(_) if let Some((suite, Some(part))) = suites.next() => {
                    sets_aside |= !part.skip.is_empty() && suite.may_have_threshold();
                    invocation.unavailable = invocation.unavailable.or_else(|| absence(repo, suite));
                    Edit::Replace(suite.run_text(repo, part, request, &mut invocation)?)
                }
                _ => Edit::Skip,
            });
        }
        let folder = paths::or_dot(&script.folder);
        warnings.extend(sets_aside.then(|| format!("only some tests of {folder} run, so any coverage threshold there is set aside; `tamiz run --all` holds it")));
        self.start(repo, script, edits, is_partial, Invocation { tests: ids, ..invocation }, &request.new_folder()?)
    }

    /// `None` if none of the suite is selected.
    fn part<'a>(&self, script: &TestScript, suite: &'a Suite, ids: &[String]) -> Option<Part<'a>> {
        let ids: BTreeSet<_> = ids.iter().map(String::as_str).collect();
        let Some(files) = suite.files.as_ref().filter(|files| !files.is_empty()) else {
            return script.whole.as_deref().filter(|id| ids.contains(id)).map(|_| Part::default());
        };
        let (run, mut skip): (Vec<_>, Vec<_>) = files.iter().map(String::as_str).partition(|file| ids.contains(file));
        skip.retain(|file| suite.command.runner != Runner::Mocha || !self.sets_up_mocha(file));
        let apart = run.iter().filter(|file| suite.command.runner == Runner::Mocha && !self.sets_up_mocha(file));
        let apart = apart.copied().collect();
        (!run.is_empty()).then_some(Part { run, skip, apart })
    }

    /// The script with nothing left in it but the one runner, and what sets its folder and its variables.
    pub(super) fn listing_invocation(
        &self,
        repo: &Repo,
        script: &TestScript,
        id: &str,
        args: &[String],
        folder: &Scratch,
    ) -> Result<Invocation> {
        let mut invocation = Invocation { reports: vec![folder.path(EVENTS)], ..Invocation::default() };
        let (mut edits, mut suites) = (Vec::new(), script.suites.iter());
        for action in script.script.actions() {
            edits.push(match action {
                Action::Runner(_) if let Some(suite) = suites.next().filter(|suite| suite.id == id) => {
                    invocation.unavailable = absence(repo, suite);
                    Edit::Replace(suite.listing_text(repo, args, folder)?)
                }
                _ => Edit::Skip,
            });
        }
        self.start(repo, script, edits, true, invocation, folder)
    }

    /// Fills in the command and the variables that a package manager would give the script.
    fn start(
        &self,
        repo: &Repo,
        script: &TestScript,
        edits: Vec<Edit>,
        is_partial: bool,
        mut invocation: Invocation,
        scratch: &Scratch,
    ) -> Result<Invocation> {
        let package = &self.packages[&script.folder];
        let program = package.shell.as_deref().unwrap_or("sh");
        let text = script.script.text(&mut edits.into_iter(), is_partial);
        let launcher = if uses_plug_and_play(repo, &script.folder) { words(["yarn", "exec"]) } else { Vec::new() };
        let shell = if text.len() > LONGEST_INLINE_SCRIPT || !launcher.is_empty() {
            words([program, &scratch.write("script.sh", &text)?])
        } else {
            words([program, "-c", &text])
        };
        let bins = std::env::join_paths(bin_folders(repo, &script.folder)).unwrap_or_default();
        invocation.prepend.extend((!bins.is_empty()).then(|| ("PATH".into(), bins.to_string_lossy().into())));
        invocation.env.extend(script_variables(repo, package));
        Ok(Invocation { argv: [launcher, shell].concat(), cwd: script.folder.clone(), ..invocation })
    }
}

fn script_variables(repo: &Repo, package: &Package) -> Vec<(String, String)> {
    let (manifest, folder) = (&package.manifest, repo.absolute(&package.folder));
    let place = |program: &str| Some(find_on_path(program)?.canonicalize().ok()?.to_string_lossy().into_owned());
    let known = [
        ("npm_package_name", manifest["name"].as_str().map(String::from)),
        ("npm_package_version", manifest["version"].as_str().map(String::from)),
        ("npm_package_json", Some(format!("{folder}/package.json"))),
        ("npm_execpath", place(package_manager(repo, &package.folder))),
        ("npm_node_execpath", place("node")),
        ("NODE_OPTIONS", package.node_options.clone()),
        ("INIT_CWD", Some(folder)),
    ];
    let config = entries(&manifest["config"]).map(|(key, value)| {
        (format!("npm_package_config_{key}"), value.as_str().map_or_else(|| value.to_string(), String::from))
    });
    known.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).chain(config).collect()
}

fn other_targets(script: &TestScript) -> Option<String> {
    let others: Vec<_> =
        script.script.delegations().flat_map(|delegation| &delegation.others).map(String::as_str).collect();
    (!others.is_empty() && script.origin == Origin::Declared).then(|| {
        let (name, folder) = (&script.script.name, paths::or_dot(&script.folder));
        format!("`{name}` in {folder} also has its task runner do {}, which tamiz does not run", others.join(", "))
    })
}

fn bin_folders(repo: &Repo, folder: &str) -> Vec<PathBuf> {
    repo.root.join(folder).ancestors().map(|above| above.join("node_modules/.bin")).filter(|bin| bin.is_dir()).collect()
}

fn uses_plug_and_play(repo: &Repo, folder: &str) -> bool {
    paths::upwards(folder).any(|above| repo.root.join(above).join(".pnp.cjs").exists())
}

fn is_installed(repo: &Repo, folder: &str, program: &str) -> bool {
    uses_plug_and_play(repo, folder)
        || bin_folders(repo, folder).iter().any(|bin| bin.join(program).exists())
        || is_on_path(program)
}

/// Why the runner cannot start, and how to mend that.
fn absence(repo: &Repo, suite: &Suite) -> Option<String> {
    let (folder, program) = (&suite.command.folder, &suite.command.program[0].text);
    let is_there = program.contains('/')
        || suite.command.is_wrapped_by(&["npx", "pnpx", "bunx"])
        || is_installed(repo, folder, program);
    (!is_there).then(|| match program.as_str() {
        "node" => "node is not on PATH; install Node.js".into(),
        "bun" => "bun is not on PATH; install Bun".into(),
        _ => not_installed(repo, folder, program),
    })
}

fn not_installed(repo: &Repo, folder: &str, program: &str) -> String {
    format!("{program} is not installed; run `{} install`", package_manager(repo, folder))
}
