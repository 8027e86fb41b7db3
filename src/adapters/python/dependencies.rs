//! Links modules to what they import, and tests to what pytest loads for them.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::bumps::Bumps;
use super::discovery::EXAMPLE_RUNNERS;
use super::entry_points::Groups;
use super::facts::{self, Facts, OWN_NAME, OWN_PACKAGE};
use super::listing::PluginTest;
use super::modules::{Modules, submodule};
use super::suites::{Runner, Suite};
use super::symbols;
use super::{Python, requirements};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::literals::{HERE, UNKNOWN};
use crate::analysis::files::{Import, Label, Node};
use crate::repo::{Repo, paths};

/// What a file needs.
#[derive(Default)]
struct Needs<'a> {
    files: Vec<(Label, &'a str)>,
    /// The imports that name nothing, so that any module of its project may be meant.
    whole_project: Vec<Label>,
}

impl<'a> Needs<'a> {
    fn add(&mut self, how: Import, files: impl IntoIterator<Item = impl Borrow<&'a str>>) {
        self.files.extend(files.into_iter().map(|file| (how.into(), *file.borrow())));
    }
}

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
        added_roots: added_roots(python, repo),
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

/// The package or module that a name spells out, and whether more of it is computed.
fn known_part(name: &str) -> (&str, bool) {
    name.split_once(['*', '\u{2}'])
        .map_or((name, false), |(start, _)| (start.rsplit_once('.').map_or("", |(package, _)| package), true))
}

fn added_roots<'a>(python: &'a Python, repo: &'a Repo) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut roots: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (file, facts) in &python.modules {
        for added in &facts.import_paths {
            let places = paths::upwards(paths::parent(file))
                .filter_map(|base| paths::join(base, added.trim_start_matches(HERE).trim_start_matches(UNKNOWN)));
            let folders = places
                .take(if added.starts_with(HERE) { 1 } else { usize::MAX })
                .filter_map(|place| Some(&repo.below(&place).next()?[..place.len()]));
            roots.entry(python.project_of(file)).or_default().extend(folders);
        }
    }
    roots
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

    fn add_examples(&self, file: &str, facts: &Facts, is_test: bool, needs: &mut Needs<'a>) {
        if facts.example_imports.is_empty() {
            return;
        }
        let (near, mut own) = (self.roots_of(file), Needs::default());
        facts.example_imports.iter().for_each(|import| self.add_import(file, import, &near, &mut own));
        let relabel = |(label, used)| (if is_test { label } else { Import::Example.into() }, used);
        needs.files.extend(own.files.into_iter().map(relabel));
    }

    fn needs(&self, file: &str, facts: &Facts) -> Needs<'a> {
        let near = self.roots_of(file);
        let mut needs = Needs::default();
        if file.ends_with(".py") {
            let above =
                paths::upwards(paths::parent(Modules::path_of(file))).find(|folder| self.modules.is_package(folder));
            needs.add(Import::Parent, above.map_or(&[][..], |package| self.modules.files_at(package)));
        }
        for import in &facts.imports {
            self.add_import(file, import, &near, &mut needs);
        }
        for name in &facts.dotted_names {
            // A string that only looks like a name proves nothing, so it never widens.
            let named = self.loaded(file, name, &near);
            // A summary follows the name down from its package. Where that is no file, it takes the whole module.
            let top = name.split('.').next().unwrap_or_default();
            let package = if named.is_empty() { Vec::new() } else { self.loaded(file, top, &near) };
            needs.add(Import::Text(top), &package);
            needs.add(if package.is_empty() { Import::Call(name) } else { Import::Text(name) }, named);
        }
        for name in facts.loaded.iter().chain(&facts.plugins) {
            needs.add(Import::Call(name), self.loaded(file, name, &near));
            needs.whole_project.extend((known_part(name) == ("", true)).then(|| Label::from(Import::Call(name))));
        }
        for name in &facts.loaded_by_variable {
            needs.add(Import::Call(UNKNOWN), self.loaded(file, name, &near));
            needs.whole_project.extend((known_part(name) == ("", true)).then(|| Label::from(Import::Call(UNKNOWN))));
        }
        let groups = self.groups.loaded_by(facts);
        if !groups.is_empty() {
            needs.add(Import::Call("entry points"), self.entry_points(|_, group| groups.contains(group)));
        }
        needs
    }

    fn add_import(&self, file: &str, import: &facts::Import, near: &[&str], needs: &mut Needs<'a>) {
        let specifier = import.specifier();
        let bases = match import.level {
            0 => self.modules.paths_of(&import.module, near),
            level => Vec::from_iter(paths::join(
                file,
                &format!("{}{}", "../".repeat(level as usize), import.module.replace('.', "/")),
            )),
        };
        let depth = import.module.split('.').count() + usize::from(import.level > 0);
        for base in bases {
            // Of a module that is not in the repository, its package is still loaded.
            let label =
                if self.modules.files_at(&base).is_empty() { Import::Implied } else { Import::Specifier(&specifier) };
            needs.add(label, self.modules.nearest(&base, depth));
            if import.names.is_empty() && depth > 1 {
                // `import a.b` binds `a`.
                let top = import.module.split('.').next().unwrap_or_default();
                needs.add(
                    Import::Specifier(top),
                    paths::upwards(&base).nth(depth - 1).map_or(&[][..], |folder| self.modules.files_at(folder)),
                );
            }
            for name in &import.names {
                if name == "*" {
                    // `__all__` may list submodules.
                    needs.add(
                        Import::Implied,
                        self.modules.below(&base).filter(|module| paths::parent(Modules::path_of(module)) == base),
                    );
                } else {
                    needs.add(
                        Import::Specifier(&submodule(&specifier, name)),
                        self.modules.files_at(&paths::child(&base, name)),
                    );
                }
            }
        }
        // With namespace portions in several roots, the package that is found first may lack the submodule.
        for name in import.names.iter().filter(|_| import.level == 0).map(|name| submodule(&specifier, name)) {
            let paths = self.modules.paths_of(&name, near);
            let found = paths.iter().flat_map(|path| self.modules.files_at(path));
            needs.add(
                Import::Specifier(&name),
                found.filter(|found| !near.iter().any(|root| *root == self.modules.root_of(found))),
            );
        }
    }

    /// What a name that is given as a string, perhaps with computed parts, can load.
    fn loaded(&self, file: &str, name: &str, near: &[&str]) -> Vec<&'a str> {
        let (known, is_computed) = known_part(name);
        let relative = |base: &str, rest: &str| Vec::from_iter(paths::join(base, &rest.replace('.', "/")));
        let paths = match (known.strip_prefix(OWN_PACKAGE), known.strip_prefix(OWN_NAME)) {
            (Some(rest), _) => relative(paths::parent(file), rest),
            // `__name__` is often cut down to its package before use.
            (_, Some(rest)) => [relative(Modules::path_of(file), rest), relative(paths::parent(file), rest)].concat(),
            _ => self.modules.paths_of(known, near),
        };
        let at = |path: &String| {
            let nearest = self.modules.nearest(path, known.split('.').count()).iter().copied();
            nearest.chain(self.modules.below(path).take_while(|_| is_computed))
        };
        paths.iter().flat_map(at).collect()
    }

    fn named(&self, name: &str, near: &[&str]) -> Vec<&'a str> {
        self.loaded("", name, near)
    }

    fn entry_points(&self, is_wanted: impl Fn(&str, &str) -> bool) -> Vec<&'a str> {
        let mut files = Vec::new();
        for (folder, project) in &self.python.projects {
            let wanted = project.entry_points.iter().filter(|entry| is_wanted(folder, &entry.group));
            files.extend(wanted.flat_map(|entry| self.named(&entry.module, &self.project_roots(folder))));
        }
        files
    }

    fn project_roots(&self, project: &str) -> Vec<&'a str> {
        self.python.projects[project].roots.iter().map(String::as_str).collect()
    }

    /// The folders that are likely to be on `sys.path` when the file runs.
    fn roots_of<'f>(&self, file: &'f str) -> Vec<&'f str>
    where
        'a: 'f,
    {
        let configured =
            paths::nearest(&self.python.configs, file).into_iter().flat_map(|(_, config)| &config.pythonpath);
        let of_conftests = paths::upwards(paths::parent(file))
            .filter(|folder| self.repo.has_in(folder, "conftest.py") && !self.modules.is_package(folder));
        let own = self.project_roots(self.python.project_of(file));
        let added = self.added_roots.get(self.python.project_of(file)).into_iter().flatten().copied();
        own.into_iter()
            .chain(added)
            .chain(configured.map(String::as_str))
            .chain(of_conftests)
            .chain([self.modules.root_of(file)])
            .collect()
    }

    fn link_tests(&self, libraries: &BTreeMap<&str, Node>, graph: &mut Graph) {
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

    fn link_step(&self, suite: &Suite, libraries: &BTreeMap<&str, Node>, graph: &mut Graph) {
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
