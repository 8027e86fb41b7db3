//! Which scripts test each package, and which of them runs each file.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::protocol::TestItem;

use super::Node;
use super::command::{Command, Runner};
use super::evaluate::Configs;
use super::package::Package;
use super::prerequisites::TaskRunner;
use super::probe::Probe;
use super::projects::{Finder, config_file};
use super::script::{Reader, Script};
use super::suite::Suite;
use crate::adapters::serve::{step_item, suite_item, test_item, unclaimed_item};
use crate::formats::values::entries;
use crate::repo::{Repo, paths};

/// The scripts that stand in for `test`, if they start a runner.
const STAND_INS: [&str; 4] = ["test:unit", "test:lib", "test:ci", "test:run"];
/// With these, Playwright waits for a person or rewrites what it should check.
const INTERACTIVE: [&str; 6] = ["--ui", "--headed", "--debug", "-u", "--update-snapshots", "--list"];

/// How a script came to be run, from the most authoritative.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// It is the package's `test` script, or another package's runs it.
    Declared,
    /// It is another script that starts a runner.
    Found,
    /// The package only configures a runner, or depends on one.
    Implied,
}

/// One script of one package, run as one command.
pub struct TestScript {
    pub folder: String,
    pub script: Script,
    pub origin: Origin,
    /// One for each runner of the script, in order.
    pub suites: Vec<Suite>,
    /// The files that it is the one to run, sorted.
    pub tests: Vec<String>,
    /// The id of the test that stands for all that is not known by file.
    pub whole: Option<String>,
    /// The id of the step that stands for its other commands.
    pub step: Option<String>,
    /// By each package's folder, the id of the step that stands for what a task runner does before its tests.
    pub prerequisites: BTreeMap<String, String>,
}

impl Node {
    pub(super) fn discover(&self, repo: &Repo) -> Vec<TestScript> {
        let configs = Configs { repo, probe: &Probe::new(repo), packages: &self.packages };
        let mut scripts = Vec::new();
        let (mut claimed, mut ids) = (BTreeSet::new(), BTreeSet::new());
        for Chosen { folder, script, origin, is_delegated } in self.choose_scripts(repo) {
            let package = &self.packages[&folder];
            let checks_types = script.runners().any(|command| {
                let text = command.text(&Default::default());
                text.contains("ts-node") && !text.contains("transpile-only")
            });
            let suite = |command: &Command| {
                let mut projects = Finder { configs, package, command }.projects();
                projects.iter_mut().for_each(|project| project.checks_types |= checks_types);
                let id = unique(&mut ids, format!("{} in {}", command.runner.name(), paths::or_dot(&folder)));
                Suite::new(self, id.clone(), command.clone(), projects, repo.listings.get(&id))
            };
            let suites: Vec<_> = script.runners().map(suite).collect();
            let collected: BTreeSet<_> = suites.iter().flat_map(|suite| suite.files.iter().flatten()).collect();
            // The project's own command decides how a file runs, and other scripts get what it leaves.
            let tests: Vec<_> = collected
                .iter()
                .filter(|file| is_delegated || !claimed.contains(**file))
                .map(|file| (*file).clone())
                .collect();
            let has_steps = script.steps().next().is_some();
            let lacks_tests =
                |suite: &Suite| suite.files.as_ref().is_none_or(|files| files.is_empty() && origin == Origin::Declared);
            let is_opaque = suites.is_empty() && has_steps && script.delegations().next().is_none();
            let is_whole =
                is_opaque || script.only_fails() || package.fault.is_some() || suites.iter().any(lacks_tests);
            let manifest = paths::child(&folder, "package.json");
            let named = format!("{manifest}::{}", script.name);
            let whole =
                is_whole.then(|| unique(&mut ids, if script.name == "test" { manifest } else { named.clone() }));
            let step = (has_steps && !is_opaque && origin == Origin::Declared)
                .then(|| unique(&mut ids, format!("{named} (steps)")));
            // A task runner that the project does not install itself may well be absent.
            let is_declared = |runner: &TaskRunner| package.declares(&runner.program);
            let prerequisites = script
                .delegations()
                .filter(|it| !it.scripts.is_empty() && it.task_runner.as_ref().is_some_and(is_declared))
                .flat_map(|it| &it.members)
                .map(|member| (member.clone(), format!("{named} (prerequisites of {member})")))
                .collect();
            claimed.extend(tests.iter().cloned());
            scripts.push(TestScript { folder, script, origin, suites, tests, whole, step, prerequisites });
        }
        scripts
    }

    /// Outer packages come before inner ones, and all declared scripts before any other.
    fn choose_scripts(&self, repo: &Repo) -> Vec<Chosen> {
        let mut chosen: Vec<Chosen> = Vec::new();
        let mut left_out = BTreeSet::new();
        for package in self.packages.values() {
            let reader = Reader::new(&self.packages, package);
            let own = |script, origin| Chosen { folder: package.folder.clone(), script, origin, is_delegated: false };
            if package.fault.is_some() {
                chosen.push(own(reader.line("test", String::new()), Origin::Declared));
                continue;
            }
            let is_left_out = left_out.contains(&package.folder);
            if !is_left_out && !chosen.iter().any(|other| other.folder == package.folder) {
                let declared = reader.call("test", &[], &[]).filter(|script| !script.actions().is_empty());
                let has_runner =
                    |script: &Script| script.runners().next().is_some() || script.delegations().next().is_some();
                let stand_in = || STAND_INS.iter().filter_map(|name| reader.call(name, &[], &[])).find(has_runner);
                let (first, script) = (chosen.len(), declared.or_else(stand_in));
                script.into_iter().for_each(|script| add_with_delegates(&mut chosen, own(script, Origin::Declared)));
                // A script that tests a workspace leaves out the packages that are not in it on purpose.
                let delegations: Vec<_> = chosen[first..].iter().flat_map(|one| one.script.delegations()).collect();
                let is_unreached = |other: &&String| {
                    **other != package.folder
                        && paths::contains(&package.folder, other)
                        && !delegations.iter().flat_map(|it| &it.members).any(|member| paths::contains(member, other))
                };
                let is_workspace = !package.workspaces.is_empty() && !delegations.is_empty();
                left_out.extend(self.packages.keys().filter(|_| is_workspace).filter(is_unreached).cloned());
            }
            let own_scripts =
                || chosen.iter().filter(|other| other.folder == package.folder).map(|other| &other.script);
            let runners: Vec<_> = own_scripts().flat_map(Script::runners).collect();
            let mut more = playwright_scripts(repo, reader, &runners);
            // A task runner may know its targets from files of its own, and then no script starts the runner.
            let is_covered = |script: &Script| {
                script.delegations().next().is_none() || script.delegations().any(|it| !it.scripts.is_empty())
            };
            if !own_scripts().any(is_covered) {
                more.extend(
                    implied_command(repo, package)
                        .map(|command| (reader.line(command, command.into()), Origin::Implied)),
                );
            }
            chosen.extend(more.into_iter().filter(|_| !is_left_out).map(|(script, origin)| own(script, origin)));
        }
        // Among implied runners, the nearest configuration is the best guess.
        chosen.sort_by_key(|one| {
            (one.origin, std::cmp::Reverse(if one.origin == Origin::Implied { one.folder.len() } else { 0 }))
        });
        chosen
    }

    pub(super) fn items(&self) -> Vec<TestItem> {
        let mut items: Vec<_> = self.tests.iter().map(|file| test_item(file, file, self.folder_of(file))).collect();
        for script in &self.scripts {
            let (folder, manifest) = (&script.folder, paths::child(&script.folder, "package.json"));
            items.extend(script.whole.iter().map(|id| test_item(id, &manifest, folder)));
            items.extend(script.step.iter().map(|id| step_item(id, &manifest, folder)));
            items.extend(script.prerequisites.iter().map(|(member, id)| step_item(id, &manifest, member)));
            let is_used = |suite: &&Suite| {
                script.origin != Origin::Implied
                    || !script.tests.is_empty()
                    || suite
                        .projects
                        .iter()
                        .flat_map(|project| &project.config_files)
                        .any(|file| paths::parent(file) == folder)
            };
            items.extend(script.suites.iter().filter(is_used).map(|suite| TestItem {
                runs_whole: !suite.can_narrow(),
                ..suite_item(&suite.id, &manifest, suite.scope(), suite.doubt.clone())
            }));
            let unknown = script.suites.is_empty().then_some(script.whole.as_ref()).flatten().map(|id| {
                let doubt = self.packages[folder]
                    .fault
                    .clone()
                    .unwrap_or_else(|| "it starts no runner that tamiz knows".into());
                TestItem {
                    runs_whole: true,
                    ..suite_item(&format!("the script of {id}"), &manifest, folder, Some(doubt))
                }
            });
            items.extend(unknown);
        }
        let may_be_run = |path: &str| {
            let is_opaque = |script: &&TestScript| script.whole.is_some() || script.has_unknown_steps();
            self.tests.contains(path)
                || self.scripts.iter().filter(is_opaque).any(|script| {
                    paths::contains(&script.folder, path)
                        && (script.whole.is_some() || self.folder_of(path) == script.folder)
                })
        };
        let looks_like_test = |path: &&String| {
            paths::name(path)
                .split('.')
                .skip(1)
                .any(|part| matches!(part, "test" | "spec" | "test-d" | "spec-d" | "cy"))
                && !paths::is_fixture(path)
        };
        items.extend(
            self.sources
                .keys()
                .filter(looks_like_test)
                .filter(|path| !may_be_run(path))
                .map(|path| unclaimed_item(path)),
        );
        items
    }
}

impl TestScript {
    /// Whether one of its steps may be a runner that tamiz does not know.
    fn has_unknown_steps(&self) -> bool {
        let mentions_tests = |text: &str| ["test", "spec", "cypress", "karma"].iter().any(|word| text.contains(word));
        self.script
            .steps()
            .any(|(words, _)| !super::steps::is_checker(words) && words.iter().any(|word| mentions_tests(&word.text)))
    }
}

struct Chosen {
    folder: String,
    script: Script,
    origin: Origin,
    is_delegated: bool,
}

fn add_with_delegates(chosen: &mut Vec<Chosen>, one: Chosen) {
    let delegates: Vec<_> = one.script.delegations().flat_map(|delegation| delegation.scripts.clone()).collect();
    chosen.push(one);
    let matters = |script: &Script| !script.actions().is_empty() || script.only_fails();
    for (folder, script) in delegates.into_iter().filter(|(_, script)| matters(script)) {
        add_with_delegates(chosen, Chosen { folder, script, origin: Origin::Declared, is_delegated: true });
    }
}

fn unique(taken: &mut BTreeSet<String>, id: String) -> String {
    let numbered = (2..).map(|number| format!("{id} ({number})"));
    [id.clone()].into_iter().chain(numbered).find(|id| taken.insert(id.clone())).unwrap_or(id)
}

/// Browser tests mostly have a script of their own. For each configuration that `runners` lack, this is the plainest.
fn playwright_scripts(repo: &Repo, reader: Reader, runners: &[&Command]) -> Vec<(Script, Origin)> {
    let config = |command: &Command| {
        let given = command.values(&["-c", "--config"]).next().map(|path| path.trim_start_matches("./"));
        (command.runner == Runner::Playwright)
            .then(|| given.filter(|path| !path.starts_with("playwright.config.")).map(String::from))
    };
    let mut covered: BTreeSet<_> = runners.iter().filter_map(|command| config(command)).collect();
    let all: Vec<_> = entries(&reader.package.manifest["scripts"]).collect();
    let mentions = |word: &str| all.iter().any(|(_, text)| text.as_str().is_some_and(|text| text.contains(word)));
    if !mentions("playwright") {
        let is_configured = config_file(repo, &reader.package.folder, &["playwright.config"]).is_some();
        return Vec::from_iter(
            is_configured.then(|| (reader.line("playwright", "playwright test".into()), Origin::Implied)),
        );
    }
    let is_unattended = |command: &Command| {
        command.runner == Runner::Playwright
            && !command.has(&INTERACTIVE)
            && !command.text(&Default::default()).contains("PWDEBUG")
    };
    let scripts = all.iter().filter_map(|(name, _)| reader.call(name, &[], &[]));
    let mut scripts: Vec<_> =
        scripts.filter(|script| script.runners().count() == 1 && script.runners().all(is_unattended)).collect();
    scripts.sort_by_cached_key(|script| {
        (script.runners().map(|command| command.arguments.len()).sum::<usize>(), script.name.len())
    });
    scripts.retain(|script| script.runners().filter_map(config).all(|config| covered.insert(config)));
    scripts.into_iter().map(|script| (script, Origin::Found)).collect()
}

/// The runner of a package that has no test script.
fn implied_command(repo: &Repo, package: &Package) -> Option<&'static str> {
    let has_config = |stem: &str| config_file(repo, &package.folder, &[stem]).is_some();
    let signs = [("vitest", "vitest.config"), ("jest", "jest.config"), ("mocha", ".mocharc"), ("ava", "ava.config")];
    let configured = signs.iter().find(|(name, config)| has_config(config) || !package.manifest[name].is_null());
    let found = configured.or_else(|| signs.iter().find(|(name, _)| package.declares(name))).map(|(name, _)| *name);
    let uses_bun = ["bun.lock", "bun.lockb", "bunfig.toml"].iter().any(|name| repo.has_in(&package.folder, name));
    found.or(uses_bun.then_some("bun test"))
}
