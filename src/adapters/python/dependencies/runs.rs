//! Links each test and step to what its runner loads for it.

use std::collections::{BTreeMap, BTreeSet};

use super::Linker;
use crate::adapters::python::listing::PluginTest;
use crate::adapters::python::suites::{Runner, Suite};
use crate::adapters::python::symbols;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::{Import, Node};
use crate::repo::paths;

impl Linker<'_> {
    pub fn link_tests(&self, libraries: &BTreeMap<&str, Node>, graph: &mut Graph) {
        let python = self.python;
        let django_users: BTreeSet<_> = python
            .modules
            .iter()
            .filter(|(_, facts)| facts.imports_any(&["django"]))
            .map(|(file, _)| python.project_of(file))
            .collect();
        let mut sessions = BTreeMap::new();
        let ties: Vec<_> = python.ties.iter().map(|tie| (tie, graph.group())).collect();
        for (tie, node) in &ties {
            tie.iter().for_each(|file| graph.uses_file(*node, file));
        }
        for (test, index) in &python.tests {
            let (node, project, suite) = (graph.file(test), python.project_of(test), &python.suites[*index]);
            let session = *sessions.entry((index, project)).or_insert_with(|| self.link_session(suite, project, graph));
            // Only the test's own run loads these; another module that imports it does not.
            let run = graph.group();
            graph.test(run, test);
            graph.import(run, Import::Test, node);
            graph.edge(run, session);
            if !python.plugin_tests.contains_key(test) {
                graph.import(run, Import::Context, session);
            }
            let config = paths::nearest(&python.configs, test);
            let mut owners = python.projects.iter().filter(|(folder, _)| paths::contains(folder, test));
            if config.is_some_and(|(_, config)| config.may_ask_for_fixtures)
                || owners.any(|(_, owner)| owner.requires.iter().any(|name| symbols::may_ask_for_any_fixture(name)))
            {
                graph.tag(symbols::USES_ALL_FIXTURES, run);
            }
            for conftest in paths::upwards(paths::parent(test))
                .map(|folder| paths::child(folder, "conftest.py"))
                .filter(|path| self.repo.has(path))
            {
                graph.import_file(run, Import::Plugin, &conftest);
            }
            // Django imports settings, models, migrations and commands by convention.
            if django_users.contains(project) || suite.runner == Runner::Django {
                graph.edge(run, libraries[project]);
            }
            ties.iter().filter(|(tie, _)| tie.contains(test)).for_each(|(_, tie)| graph.edge(run, *tie));
            if let Some(needs) = python.plugin_tests.get(test) {
                graph.reads(run, test);
                graph.may_lint(run);
                if *needs == PluginTest::WholeProject {
                    graph.edge(run, libraries[project]);
                    // The code that runs such a test is a plugin's, which no name in the file leads to.
                    python.conftests(self.repo, &suite.folder).for_each(|conftest| graph.uses_file(run, &conftest));
                }
            }
            let snapshots = format!("{}/{}", paths::child(paths::parent(test), "__snapshots__"), paths::stem(test));
            self.repo
                .starting_with(format!("{snapshots}."))
                .chain(self.repo.below(&snapshots))
                .for_each(|file| graph.uses_file(run, file));
            // These stand for tests that they make of other files.
            let facts = python.modules.get(test);
            let loads_package = paths::name(test) == "__init__.py" && facts.is_some_and(|facts| facts.has_load_tests);
            if loads_package || (paths::name(test) == "conftest.py" && !python.plugin_tests.contains_key(test)) {
                graph.uses_path(run, paths::parent(test));
            }
        }
    }

    pub fn link_step(&self, suite: &Suite, libraries: &BTreeMap<&str, Node>, graph: &mut Graph) {
        let Some(id) = suite.step() else { return };
        let (step, project) = (graph.step(&id), self.python.project_of_suite(suite));
        graph.member(project, step);
        suite.only_loaded.iter().for_each(|file| graph.uses_file(step, file));
        if suite.runs_whole || suite.runner == Runner::Django {
            graph.edge(step, libraries[project]);
        }
        if suite.runs_whole {
            graph.uses_path(step, &suite.folder);
            graph.may_lint(step);
        }
    }

    /// A node for the plugins that are active in all tests of one project.
    fn link_session(&self, suite: &Suite, project: &str, graph: &mut Graph) -> Node {
        let (python, cwd) = (self.python, &suite.folder);
        let inside = paths::child(cwd, "conftest.py");
        let near = self.roots_of(&inside);
        let requires = |owner: &str| {
            python.projects.iter().any(|(folder, user)| {
                paths::contains(folder, project) && user.requires.contains(&python.projects[owner].name)
            })
        };
        let mut files = self.entry_points(|owner, group| group == "pytest11" && (owner == project || requires(owner)));
        files.extend(
            paths::nearest(&python.configs, &inside)
                .into_iter()
                .flat_map(|(_, config)| &config.plugins)
                .flat_map(|name| self.named(name, &near)),
        );
        for file in self.modules.below(cwd).filter(|file| python.project_of(file) == project) {
            let plugins = python.modules.get(file).into_iter().flat_map(|facts| &facts.plugins);
            files.extend(plugins.flat_map(|name| self.loaded(file, name, &self.roots_of(file))));
            files.extend((paths::name(file) == "sitecustomize.py").then_some(file));
        }
        let session = graph.group();
        files
            .into_iter()
            .chain(suite.plugins.iter().map(String::as_str))
            .for_each(|file| graph.uses_file(session, file));
        session
    }
}
