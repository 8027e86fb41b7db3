//! Links tests and steps to what their script and their runner load for them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::command::Runner;
use super::dependencies::Linker;
use super::discovery::TestScript;
use super::named::{NOT_LOADED, loaded_strings, script_words, word_targets};
use super::package::leaves;
use super::projects::Project;
use super::resolve::Target;
use super::script::Action;
use super::suite::Suite;
use super::{is_source, steps};
use crate::adapters::serve::Change;
use crate::analysis::files::literals::UNKNOWN;
use crate::analysis::files::{self, Import};
use crate::formats::values::parse_json;
use crate::repo::paths;

/// Their configuration is read in every test run below it.
const TRANSFORMERS: [&str; 6] = ["babel", "postcss", "svelte", "nuxt", "next", "tailwind"];
/// With these, code uses modules that it does not import.
const AUTO_IMPORTERS: [&str; 3] = ["nuxt", "unplugin-auto-import", "unplugin-vue-components"];

impl<'a> Linker<'a, '_> {
    pub(super) fn link_script(&mut self, script: &'a TestScript, change: &Change) {
        let folder = script.folder.as_str();
        if let Some(id) = &script.whole {
            let (unit, texts) = (self.graph.group(), self.texts_of(folder));
            self.graph.test(unit, id);
            self.graph.may_lint(unit);
            self.graph.edge(unit, self.packages[folder].0);
            self.graph.edge(unit, texts);
            let scopes = script.suites.iter().map(Suite::scope).chain([folder]);
            let own = scopes.flat_map(|scope| self.repo.below(scope)).filter(|file| is_source(file));
            let data =
                change.possible_data().filter(|file| paths::contains(folder, file) && paths::is_among_tests(file));
            let configs =
                script.suites.iter().flat_map(|suite| &suite.projects).flat_map(|project| &project.config_files);
            own.chain(data).chain(configs.map(String::as_str)).for_each(|file| self.graph.uses_file(unit, file));
            self.add(unit, folder, script_words(self.resolver, &script.script));
        }
        script.step.iter().for_each(|id| self.link_step(script, id));
        self.link_prerequisites(script);
        let (mut prepared, mut suites) = (Vec::new(), script.suites.iter());
        // The script that delegates to this one may prepare for it too.
        let delegates_here =
            |outer: &&TestScript| outer.script.delegations().any(|it| it.members.contains(&script.folder));
        let outer = self.node.scripts.iter().filter(delegates_here).flat_map(|outer| {
            outer
                .script
                .actions()
                .into_iter()
                .take_while(|action| !matches!(action, Action::Delegation(_)))
                .filter(|action| action.as_step().is_some())
        });
        for action in outer.chain(script.script.actions()) {
            match action {
                // An earlier step may write what the tests read.
                Action::Step(words, folder) if !steps::is_checker(words) => {
                    let targets = word_targets(self.resolver, folder, words.iter());
                    prepared.extend(targets.into_iter().filter(|target| matches!(target, Target::File(_))));
                }
                Action::Runner(_) if let Some(suite) = suites.next() => {
                    self.link_suite(script, suite, &prepared, change)
                }
                _ => {}
            }
        }
    }

    /// A step may read any file of its package, comments and types too.
    fn link_step(&mut self, script: &'a TestScript, id: &str) {
        let (step, folder) = (self.graph.step(id), script.folder.as_str());
        self.graph.may_lint(step);
        for package in self.node.packages.keys().filter(|other| paths::contains(folder, other)) {
            let texts = self.texts_of(package);
            self.graph.edge(step, texts);
        }
        if script.script.steps().all(|(words, _)| steps::is_checker(words)) {
            let is_foreign = |file: &str| paths::is_prose(file) || (paths::is_code(file) && !is_source(file));
            self.repo.below(folder).filter(|file| !is_foreign(file)).for_each(|file| self.graph.uses_path(step, file));
        } else {
            self.graph.uses_path(step, folder);
        }
        for (words, folder) in script.script.steps() {
            self.graph.uses_path(step, &paths::child(folder, "package.json"));
            self.add(step, folder, word_targets(self.resolver, folder, words.iter()));
        }
    }

    /// A package's prerequisites may read its own files, those of the packages that it declares, and the root's.
    fn link_prerequisites(&mut self, script: &'a TestScript) {
        if script.prerequisites.is_empty() {
            return;
        }
        let node = self.node;
        let packages = node.packages.keys().map(String::as_str).filter(|other| paths::contains(&script.folder, other));
        let inputs: BTreeMap<_, _> = packages.map(|folder| (folder, self.graph.group())).collect();
        for (&folder, &input) in &inputs {
            let texts = self.texts_of(folder);
            self.graph.edge(input, texts);
            self.graph.edge(input, inputs[script.folder.as_str()]);
            let is_other = |file: &&str| !is_source(file) && !paths::is_prose(file) && node.folder_of(file) == folder;
            self.repo.below(folder).filter(is_other).for_each(|file| self.graph.uses_path(input, file));
            let declared = node.packages[folder].dependencies();
            for other in declared.flat_map(|(name, _)| self.resolver.workspace_packages(name)) {
                inputs.get(other.folder.as_str()).into_iter().for_each(|other| self.graph.edge(input, *other));
            }
        }
        for (member, id) in &script.prerequisites {
            let step = self.graph.step(id);
            self.graph.may_lint(step);
            inputs.get(member.as_str()).into_iter().for_each(|input| self.graph.edge(step, *input));
        }
    }

    fn texts_of(&mut self, folder: &'a str) -> files::Node {
        if let Some(texts) = self.texts.get(folder) {
            return *texts;
        }
        let (node, texts) = (self.node, self.graph.group());
        self.texts.insert(folder, texts);
        for file in self
            .repo
            .below(folder)
            .filter(|file| is_source(file) && !paths::is_fixture(file) && node.folder_of(file) == folder)
        {
            let types = self.types_of(file);
            self.graph.edge(texts, types);
            self.graph.uses_path(texts, file);
        }
        let dependencies = node.packages.get(folder).into_iter().flat_map(|package| package.dependencies());
        for other in dependencies.flat_map(|(name, _)| self.resolver.workspace_packages(name)).collect::<Vec<_>>() {
            let used = self.texts_of(&other.folder);
            self.graph.edge(texts, used);
        }
        texts
    }

    fn link_suite(&mut self, script: &'a TestScript, suite: &'a Suite, prepared: &[Target<'a>], change: &Change) {
        let node = self.node;
        let own = suite.files.iter().flatten().filter(|file| script.tests.binary_search(file).is_ok());
        let tests: Vec<_> = own.map(String::as_str).collect();
        let collects =
            |project: &Project, test: &str| node.sources.get(test).is_some_and(|facts| project.collects(test, facts));
        // A test that only the runner found may belong to any project.
        let is_stray = |test: &str| !suite.projects.iter().any(|project| collects(project, test));
        let strays: Vec<_> = tests.iter().copied().filter(|test| is_stray(test)).collect();
        let mut transformers = FxHashMap::default();
        for project in &suite.projects {
            let session = self.link_session(suite, project, &tests);
            self.add(session, &script.folder, prepared.to_vec());
            let mut checks_project = project.checks_types && suite.command.runner == Runner::Vitest;
            change
                .iter()
                .filter(|path| {
                    paths::name(path).starts_with(".env")
                        && paths::parent(path) == project.root
                        && suite.command.runner == Runner::Vitest
                })
                .for_each(|path| self.graph.uses_file(session, path));
            for &test in tests.iter().filter(|test| collects(project, test) || strays.binary_search(test).is_ok()) {
                let run = self.graph.group();
                self.graph.test(run, test);
                self.graph.import_file(run, Import::Test, test);
                // A test of types is only compiled.
                if !test.contains(".test-d.") && !test.contains(".spec-d.") {
                    self.graph.import(run, Import::Context, session);
                }
                self.graph.edge(run, session);
                let folder = node.folder_of(test);
                let transformer = *transformers.entry(folder).or_insert_with(|| self.link_transformers(test));
                self.graph.edge(run, transformer);
                let is_isolated = suite.command.runner == Runner::Jest
                    && self.resolver.tsconfigs_above(test).next().is_some_and(|config| config.isolates_modules);
                if project.checks_types
                    && !is_isolated
                    && (suite.command.runner != Runner::Vitest
                        || test.contains("-d.")
                        || project.settings["test"]["typecheck"]["include"].is_array())
                {
                    let types = self.types_of(test);
                    self.graph.edge(run, types);
                    // Any one type test has Vitest check the whole project.
                    if std::mem::take(&mut checks_project) {
                        let texts = self.texts_of(folder);
                        self.graph.edge(run, texts);
                    }
                }
                let environments = node
                    .sources
                    .get(test)
                    .into_iter()
                    .flat_map(|facts| &facts.environments)
                    .flat_map(|name| project.locate(name));
                self.add(run, test, environments.flat_map(|path| self.resolver.sources_at(&path)).collect());
                let snapshots = [
                    format!("{}/{}.snap", paths::child(paths::parent(test), "__snapshots__"), paths::name(test)),
                    format!("{test}.snapshot"),
                ];
                snapshots
                    .iter()
                    .filter(|file| self.repo.has(file))
                    .for_each(|file| self.graph.uses_analysed(run, file));
            }
        }
    }

    /// A node for all that the runner loads before any test of the project.
    fn link_session(&mut self, suite: &'a Suite, project: &'a Project, tests: &[&str]) -> files::Node {
        let session = self.graph.group();
        project.config_files.iter().chain(&suite.loads).for_each(|file| self.graph.uses_file(session, file));
        // Through a server, a browser reaches code that no test imports.
        let is_served =
            || project.is_guess || ["webServer", "baseURL"].iter().any(|key| suite.settings_text().contains(key));
        if suite.command.runner == Runner::Playwright && is_served() {
            self.packages.values().for_each(|(all, _)| self.graph.edge(session, *all));
        }
        let inside = paths::child(&project.root, "package.json");
        let of_command = suite
            .command
            .flags()
            .filter(|(flag, _)| !NOT_LOADED.contains(&flag.trim_start_matches('-')))
            .filter_map(|(_, value)| value);
        let of_environment = suite.command.wrappers.iter().flat_map(|word| word.text.split([' ', '=']));
        for text in loaded_strings(&project.settings)
            .into_iter()
            .chain(of_command)
            .chain(of_environment)
            .filter(|text| !text.contains(UNKNOWN))
        {
            let places =
                project.locate(text).into_iter().chain(paths::join(&suite.command.folder, text)).filter(|path| {
                    text.contains(['/', '.']) && path.len() > project.root.len()
                        || !paths::contains(path, &project.root) && text.contains('/')
                });
            let mut targets: Vec<_> = places.flat_map(|path| self.resolver.sources_at(&path)).collect();
            if text.starts_with('@') || text.contains(['-', '/']) && !text.starts_with(['.', '/']) {
                targets.extend(self.resolver.known(&inside, text));
            }
            self.add(session, &suite.command.folder, targets);
        }
        // A stand-in that nothing here imports is there for a third-party package that does.
        let mapped = leaves(&project.settings["moduleNameMapper"])
            .into_iter()
            .filter_map(|path| project.locate(path))
            .flat_map(|path| self.resolver.probe.files(&path));
        let mocks = self
            .repo
            .below(&paths::child(&project.root, "__mocks__"))
            .filter(|_| suite.command.runner == Runner::Jest)
            .map(String::from);
        let unused: Vec<_> = mapped
            .filter(|file| paths::stem(file) != "index")
            .chain(mocks)
            .filter(|file| !self.graph.is_used(file))
            .collect();
        unused.iter().for_each(|file| self.graph.uses_file(session, file));
        if project.checks_types {
            self.repo
                .below(&project.root)
                .filter(|file| file.ends_with(".d.ts"))
                .for_each(|file| self.graph.uses_file(session, file));
        }
        for test in tests.iter().filter(|test| suite.command.runner == Runner::Mocha && self.node.sets_up_mocha(test)) {
            self.graph.uses_file(session, test);
        }
        session
    }

    /// A node for the settings that shape how the files of the test's package are compiled.
    fn link_transformers(&mut self, test: &str) -> files::Node {
        let transformers = self.graph.group();
        for package in self.node.packages_above(test) {
            let is_read =
                |file: &&str| TRANSFORMERS.contains(&paths::stem(file)) || paths::name(file).starts_with(".babelrc");
            for file in self.configs_in(&package.folder).filter(is_read) {
                self.graph.uses_file(transformers, file);
                let settings = self.repo.read(file).and_then(|text| parse_json(&text)).unwrap_or_default();
                let plugins = leaves(&settings)
                    .into_iter()
                    .filter(|name| name.starts_with('.'))
                    .filter_map(|path| paths::join(&package.folder, path));
                plugins
                    .flat_map(|path| self.resolver.probe.files(&path))
                    .filter(|plugin| paths::stem(plugin) != "index")
                    .for_each(|plugin| self.graph.uses_file(transformers, &plugin));
            }
        }
        if let Some(package) = self
            .node
            .packages_above(test)
            .next()
            .filter(|package| AUTO_IMPORTERS.iter().any(|name| package.declares(name)))
        {
            self.graph.edge(transformers, self.packages[package.folder.as_str()].0);
        }
        transformers
    }
}
