//! Links modules to what they import, and tests to what pytest loads for them.

mod needs;
mod runs;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::bumps::Bumps;
use super::discovery::EXAMPLE_RUNNERS;
use super::entry_points::Groups;
use super::modules::Modules;
use super::{Python, requirements, symbols};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::literals::UNKNOWN;
use crate::analysis::files::{Import, Node};
use crate::repo::{Repo, paths};

struct Linker<'a> {
    python: &'a Python,
    repo: &'a Repo,
    modules: Modules<'a>,
    groups: Groups<'a>,
    /// For each project, the folders that its code adds to `sys.path`.
    added_roots: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

pub fn link(python: &Python, repo: &Repo, change: &Change, graph: &mut Graph) {
    let linker = Linker {
        python,
        repo,
        modules: Modules::new(python, repo),
        groups: Groups::new(python),
        added_roots: needs::added_roots(python, repo),
    };
    let libraries = linker.link_projects(graph);
    let build_helpers = linker.link_builds(graph);
    linker.link_files(&libraries, &build_helpers, graph);
    linker.link_tests(&libraries, graph);
    tag_modules(python, graph);
    python.suites.iter().for_each(|suite| linker.link_step(suite, &libraries, graph));
    python.modules.iter().filter(|(_, facts)| facts.is_unparsed).for_each(|(path, _)| graph.note_unparsed(path));
    for path in change.iter() {
        if let Some(effect) = requirements::effect(repo, change, path) {
            Bumps { python, repo, modules: &linker.modules }.link(path, &effect, graph);
        }
    }
    let naming_modules =
        python.documents.iter().filter(|(_, facts)| !facts.dotted_names.is_empty()).map(|(path, _)| path.as_str());
    for path in change.possible_data().chain(naming_modules).filter(|path| !path.ends_with(".py")) {
        linker.link_package_data(path, graph);
    }
}

/// Notes what selection by name must know of modules that the change does not reach.
fn tag_modules(python: &Python, graph: &mut Graph) {
    let lists_any = python.modules.iter().filter(|(_, facts)| facts.listed_bases.contains(UNKNOWN));
    let listing: BTreeSet<_> = lists_any.map(|(file, _)| python.project_of(file)).collect();
    let is_listed = |project: &str| {
        let requires = |other: &&str| python.projects[project].requires.contains(&python.projects[*other].name);
        listing.contains(project) || listing.iter().any(requires)
    };
    for (file, facts) in &python.modules {
        let node = graph.file(file);
        facts.listed_bases.iter().for_each(|class| graph.tag(&symbols::listed_subclasses_tag(class), node));
        if is_listed(python.project_of(file)) {
            graph.tag(symbols::LISTED_CLASSES, node);
        }
        if facts.asks_for_fixtures || python.tests.contains_key(file) || paths::name(file) == "conftest.py" {
            graph.tag(symbols::ASKS_FOR_FIXTURES, node);
        }
    }
}

impl<'a> Linker<'a> {
    /// Returns, for each project, a node that stands for all its modules.
    fn link_projects(&self, graph: &mut Graph) -> BTreeMap<&'a str, Node> {
        let projects = &self.python.projects;
        let libraries: BTreeMap<_, _> = projects.keys().map(|folder| (folder.as_str(), graph.group())).collect();
        let by_name: BTreeMap<_, _> =
            projects.iter().map(|(folder, project)| (&project.name, libraries[folder.as_str()])).collect();
        for file in self.modules.below("") {
            let node = graph.analysed(file);
            // A linter makes a test of every module, even of one such as `test_settings.py`.
            let defines_tests =
                || self.python.modules.get(file).is_some_and(|facts| facts.has_plain_tests || facts.has_test_cases);
            let is_test_module = self.python.tests.contains_key(file)
                && paths::name(file).contains("test")
                && (!self.python.plugin_tests.contains_key(file) || defines_tests());
            let is_aside = paths::side_folder(self.python.project_of(file), file)
                .is_some_and(|folder| !self.modules.is_package(folder));
            if !is_test_module && !is_aside && !matches!(paths::name(file), "conftest.py" | "setup.py") {
                graph.import(libraries[self.python.project_of(file)], Import::Member, node);
            }
        }
        for (folder, project) in projects {
            for library in project.requires.iter().filter_map(|name| by_name.get(name)) {
                graph.import(libraries[folder.as_str()], Import::Member, *library);
            }
            for entry in project.entry_points.iter().filter(|entry| entry.group == "console_scripts") {
                for file in self.named(&entry.module, &self.project_roots(folder)) {
                    let node = graph.file(file);
                    graph.program(node, &entry.name);
                }
            }
            let unnamed =
                project.crates.iter().flat_map(|source| self.modules.below(folder).map(move |file| (file, source)));
            for (file, source) in project.extensions.iter().map(|(file, source)| (file.as_str(), source)).chain(unnamed)
            {
                let node = graph.file(file);
                graph.uses_crate(node, source);
                graph.member(source, node);
            }
            // Native code can import any module of its package by name.
            for (file, _) in &project.extensions {
                let node = graph.file(file);
                graph.edge(node, libraries[folder.as_str()]);
            }
        }
        libraries
    }

    /// What a `setup.py` imports can shape anything that it installs. Returns those helpers.
    fn link_builds(&self, graph: &mut Graph) -> BTreeSet<&'a str> {
        let mut all = BTreeSet::new();
        for folder in self.python.projects.keys().filter(|folder| !self.modules.is_package(folder)) {
            let script = paths::child(folder, "setup.py");
            let Some(facts) = self.python.modules.get(&script) else { continue };
            let imported = self.needs(&script, facts).files.into_iter().map(|(_, file)| file);
            let helpers: Vec<_> = imported.filter(|file| paths::parent(file) == folder).collect();
            let build = graph.group();
            helpers.iter().for_each(|file| graph.uses_file(build, file));
            for file in self.modules.below(folder).filter(|_| !helpers.is_empty()) {
                let node = graph.file(file);
                graph.edge(node, build);
            }
            all.extend(helpers);
        }
        all
    }

    fn link_files(&self, libraries: &BTreeMap<&str, Node>, build_helpers: &BTreeSet<&str>, graph: &mut Graph) {
        let python = self.python;
        let runs_examples = python.modules.values().any(|facts| facts.imports_any(&EXAMPLE_RUNNERS));
        let files: Vec<_> = python.modules.iter().chain(&python.documents).collect();
        let needs: Vec<_> = files
            .par_iter()
            .map(|(file, facts)| {
                let (mut needs, is_test) = (self.needs(file, facts), python.tests.contains_key(*file));
                if is_test || runs_examples {
                    self.add_examples(file, facts, is_test, &mut needs);
                }
                needs
            })
            .collect();
        for ((file, facts), needs) in files.into_iter().zip(needs) {
            let node = graph.file(file);
            needs.files.iter().for_each(|(how, used)| graph.import_file(node, *how, used));
            for &how in &needs.whole_project {
                graph.import(node, how, libraries[python.project_of(file)]);
                paths::side_folder(python.project_of(file), file)
                    .iter()
                    .for_each(|folder| graph.uses_path(node, folder));
            }
            if build_helpers.contains(file.as_str()) {
                // It names the script that calls it, and modules that it fills in.
                let is_input = |text: &str| !matches!(paths::name(text), "setup.py" | "__init__.py" | "_version.py");
                graph.mentions(node, file, &facts.literals.only(is_input));
            } else {
                graph.mentions(node, file, &facts.literals);
            }
            facts.top_level_imports().for_each(|library| graph.uses_library(node, library));
            if paths::is_among_tests(file) || python.tests.contains_key(file) {
                graph.may_start(node, &facts.literals);
            }
            let named = facts
                .imports
                .iter()
                .flat_map(|import| import.names.iter().map(String::as_str).chain(import.module.rsplit('.').next()));
            for generated in named
                .filter(|name| name.contains("_pb2") && needs.files.iter().all(|(_, file)| paths::stem(file) != *name))
            {
                graph.uses_schema(
                    node,
                    &format!("{}.proto", generated.trim_end_matches("_grpc").trim_end_matches("_pb2")),
                );
            }
            if facts
                .imports
                .iter()
                .any(|import| import.module.contains("metadata") || import.names.iter().any(|name| name == "metadata"))
            {
                for source in python.projects.values().filter_map(|project| project.version_file.as_ref()) {
                    let stands_alone = python.modules.get(source).is_some_and(|facts| facts.imports.is_empty());
                    if stands_alone { graph.reads_only(node, source) } else { graph.uses_file(node, source) }
                }
            }
            let path = Modules::path_of(file).trim_end_matches("/__main__");
            let base = self.project_roots(python.project_of(file)).into_iter().chain([self.modules.root_of(file)]);
            let names: BTreeSet<_> =
                base.filter_map(|root| paths::within(root, path)).map(|name| name.replace('/', ".")).collect();
            // A single word is too common to be taken for a module that nobody meant to be run.
            let is_runnable = |name: &&String| {
                file.ends_with(".py") && (name.contains('.') || facts.is_script || paths::name(file) == "__main__.py")
            };
            names.iter().filter(is_runnable).for_each(|name| graph.program(node, name));
        }
    }

    /// Any code of a package may read a file that is shipped in it. Where some of that code spells out its path, only
    /// the modules that can find files without spelling one are left in doubt.
    fn link_package_data(&self, path: &str, graph: &mut Graph) {
        let project = self.python.project_of(path);
        let packages = paths::upwards(paths::parent(path))
            .filter(|folder| folder.len() > project.len() && self.modules.is_package(folder));
        let is_shipped = !paths::is_among_tests(paths::within(project, path).unwrap_or(path));
        let Some(package) = packages.last().filter(|_| is_shipped) else { return };
        let is_own_code = |file: &str| paths::contains(package, file) && !paths::is_among_tests(file);
        let readers: Vec<_> = if graph.firm_users(path).any(is_own_code) {
            let finds_files = |file: &&str| self.python.modules.get(*file).is_none_or(|facts| facts.finds_files);
            self.modules.below(project).filter(finds_files).map(String::from).collect()
        } else {
            vec![paths::child(package, "__init__.py")]
        };
        graph.analysed(path);
        for reader in readers {
            let node = graph.file(&reader);
            graph.uses_file(node, path);
        }
    }
}
