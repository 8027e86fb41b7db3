//! Links a change to the targets that it rebuilds, and those to the tests.
//!
//! A target depends on the text of a header, and not on its node: the words in C files link those nodes to one another
//! for the sake of other languages, and the compiler knows better.

use std::collections::{BTreeMap, HashSet};

use super::facts::{self, is_header};
use super::includes::{Readers, Sources};
use super::project::{self, Build, Project, State, is_cmake_file};
use super::script::Names;
use super::targets::Kind;
use super::{bindings, depfiles};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::{ANY_PROGRAM, Node};
use crate::repo::{Repo, paths};

pub fn link(projects: &[Project], repo: &Repo, change: &Change, graph: &mut Graph) {
    if change.files.is_empty() {
        return;
    }
    let sources = &project::sources(projects, repo);
    for project in projects {
        let commands = Vec::from_iter(project.commands(repo));
        let (whole, libraries, anything) = (graph.group(), graph.group(), graph.stand_in(&project.lists()));
        let names = Names::of(&commands);
        Linker { project, repo, change, graph, sources, names, whole, libraries, anything }.link();
        if change.iter().any(|path| project.holds(path) && is_code(path)) {
            for path in bindings::loaders(repo, &commands.concat()) {
                let loader = graph.file(path);
                graph.edge(loader, libraries);
            }
        }
    }
}

/// Whether it is in C, C++ or CMake's own language.
fn is_code(path: &str) -> bool {
    facts::is_source(path) || is_cmake_file(path)
}

struct Linker<'a> {
    project: &'a Project,
    repo: &'a Repo,
    change: &'a Change,
    graph: &'a mut Graph,
    sources: &'a Sources,
    names: Names<'a>,
    /// All targets and tests depend on it.
    whole: Node,
    /// It is affected if a library may be.
    libraries: Node,
    /// It is affected if any target is. Other adapters hear of that, and a run then settles a doubt.
    anything: Node,
}

impl<'a> Linker<'a> {
    fn link(&mut self) {
        ["cmake", "ctest", "ninja"].into_iter().for_each(|program| self.graph.program(self.anything, program));
        [self.anything, self.libraries].into_iter().for_each(|user| self.graph.edge(user, self.whole));
        match &self.project.state {
            State::Known(build) => self.link_build(build),
            State::Unasked(tests) => self.link_unknown(tests),
            _ => self.link_unknown(&[]),
        }
        if self.project.needs_listing() {
            // Any file may turn out to be one that a test names.
            let changed = self.change.iter().filter(|path| !paths::is_about_the_project(path));
            changed.for_each(|path| self.graph.reads_only(self.anything, path));
        }
        let arguments = self.project.build().iter().flat_map(|it| it.tests.values()).flat_map(|it| &it.paths).collect();
        self.link_named_files(&arguments);
        for path in self.own_changes() {
            if self.project.build_folder.as_ref().is_some_and(|folder| folder.holds(self.repo, path)) {
                self.graph.analysed(path);
            } else if self.project.build_folder.is_some() && self.is_data(path) && !arguments.contains(&path.to_owned())
            {
                self.graph.reads_only(self.whole, path);
            }
        }
    }

    fn own_changes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let project = self.project;
        self.change.iter().filter(|path| project.holds(path) && *path != "tamiz.toml")
    }

    /// Whether a test may read it by a computed path.
    fn is_data(&self, path: &str) -> bool {
        let inside = paths::within(&self.project.folder, path).unwrap_or(path);
        let is_aside = paths::is_code(path)
            || paths::is_prose(path)
            || paths::is_about_the_project(path)
            || inside.starts_with(['.'])
            || ["doc", "docs"].iter().any(|folder| paths::contains(folder, inside));
        let is_sample = paths::is_fixture(path) || (paths::is_among_tests(path) && !paths::is_code(path));
        !is_code(path) && !self.change.declared_inert.contains(path) && (is_sample || !is_aside)
    }

    /// Any target may use what a CMake file names, other than as a source or as the argument of a test.
    fn link_named_files(&mut self, arguments: &HashSet<&String>) {
        for path in self.repo.files().filter(|path| self.names.all.contains(paths::name(path))) {
            let is_read = self.names.read.contains(paths::name(path));
            if !is_read && (is_code(path) || arguments.contains(&path.to_owned())) {
                continue;
            }
            // A generator is affected by what it imports, which only its own adapter knows.
            if paths::is_code(path) && !is_code(path) {
                self.graph.uses_file(self.whole, path);
            } else {
                self.graph.reads_only(self.whole, path);
            }
        }
    }

    /// With no targets to go by, each test depends on the whole project, and any program may be one of its own.
    fn link_unknown(&mut self, tests: &[String]) {
        let node = self.graph.group();
        self.graph.edge(node, self.whole);
        tests.iter().for_each(|test| self.graph.test(node, test));
        if matches!(self.project.state, State::Whole | State::Unconfigured { is_changed: true }) {
            let step = self.graph.step(&self.project.whole_step());
            self.graph.edge(step, self.whole);
        }
        self.own_changes().filter(|path| paths::is_code(path)).for_each(|path| self.graph.reads_only(node, path));
        for path in self.own_changes().filter(|path| is_code(path) && !paths::is_vendored(path)) {
            self.graph.program(self.anything, ANY_PROGRAM);
            self.graph.reads_only(self.whole, path);
            self.graph.analysed(path);
        }
    }

    fn link_build(&mut self, build: &Build) {
        let targets = Vec::from_iter((0..build.model.targets.len()).map(|target| self.add_target(build, target)));
        for (target, node) in build.model.targets.iter().zip(&targets) {
            target.dependencies.iter().for_each(|other| self.graph.edge(*node, targets[*other]));
        }
        for (id, target) in &build.steps {
            let step = self.graph.step(id);
            self.graph.edge(step, targets[*target]);
        }
        // A header's strings count for every target, which spares following each to those that include it.
        for (path, facts) in self.sources.facts.iter().filter(|(path, _)| is_header(path)) {
            if self.project.holds(path) && self.repo.has(path) && !paths::is_vendored(path) {
                self.graph.mentions(self.whole, path, &facts.literals);
            }
        }
        self.link_tests(build, &targets);
        let objects = self.project.build_folder.as_ref().map(|it| depfiles::objects(self.repo, it, &build.model));
        let objects = objects.unwrap_or_default();
        for path in self.change.iter() {
            self.link_changed_file(path, &Readers::of(path, self.sources, &objects), build, &targets);
        }
    }

    fn link_changed_file(&mut self, path: &str, readers: &Readers, build: &Build, targets: &[Node]) {
        let is_own = self.project.holds(path);
        // A custom command may read any file, but it is seldom given a C file that the project does not name.
        let may_feed_commands = is_own
            && !paths::is_about_the_project(path)
            && (!facts::is_source(path) || (is_header(path) && self.names.all.contains(paths::name(path))));
        let mut is_in_a_target = readers.was_compiled;
        for (target, node) in build.model.targets.iter().zip(targets) {
            let is_listed = target.compiled.iter().chain(&target.listed).any(|source| source == path);
            if (is_listed && !is_header(path)) || (target.generates && may_feed_commands) || readers.include(target) {
                self.graph.reads_only(*node, path);
            }
            is_in_a_target |= is_listed;
        }
        // A glob may find such a source, or another language's build may compile it.
        let is_stray = is_own && facts::is_compiled(path) && !is_in_a_target;
        let configures = build.model.inputs.contains(path) || (is_own && is_cmake_file(path));
        if configures || is_stray || (build.is_outdated && (is_own || is_in_a_target)) {
            self.graph.reads_only(self.whole, path);
        }
        if is_own && is_code(path) && !is_stray {
            self.graph.analysed(path);
        }
    }

    fn add_target(&mut self, build: &Build, index: usize) -> Node {
        let target = &build.model.targets[index];
        let main = target.compiled.iter().find(|path| self.repo.has(path)).filter(|_| target.kind == Kind::Executable);
        let node = match main {
            Some(path) => self.graph.stand_in(path),
            None => self.graph.group(),
        };
        // A test of another language often gets the path of a program from its environment.
        let any = (!build.is_only_a_test(index)).then_some(ANY_PROGRAM);
        let programs = target.artifacts.iter().map(|path| paths::name(path)).chain(any);
        programs.filter(|_| main.is_some()).for_each(|name| self.graph.program(node, name));
        self.graph.edge(node, self.whole);
        self.graph.edge(self.anything, node);
        if target.kind != Kind::Executable {
            self.graph.edge(self.libraries, node);
        }
        for path in target.compiled.iter().filter(|path| self.repo.has(path) && !paths::is_vendored(path)) {
            self.sources.facts.get(path).into_iter().for_each(|it| self.graph.mentions(node, path, &it.literals));
        }
        if target.compiled.iter().any(|path| self.sources.listers.contains(path)) {
            self.own_changes().filter(|path| !is_code(path)).for_each(|path| self.graph.reads_only(node, path));
        }
        target.defined_paths.iter().for_each(|path| self.link_path(node, path));
        node
    }

    fn link_tests(&mut self, build: &Build, targets: &[Node]) {
        let nodes: BTreeMap<_, _> = build.tests.keys().map(|id| (id, self.graph.group())).collect();
        for ((id, test), node) in build.tests.iter().zip(nodes.values().copied()) {
            self.graph.test(node, id);
            self.graph.edge(node, self.whole);
            test.needs.iter().for_each(|other| self.graph.edge(node, nodes[other]));
            test.paths.iter().for_each(|path| self.link_path(node, path));
            build.needs(test, self.sources).into_iter().for_each(|target| self.graph.edge(node, targets[target]));
            if test.is_script {
                let own = self.change.possible_data().filter(|path| self.project.holds(path) && *path != "tamiz.toml");
                own.for_each(|path| self.graph.reads_only(node, path));
            }
        }
    }

    /// For a file or a folder that a test or a target is given.
    fn link_path(&mut self, user: Node, given: &str) {
        if self.repo.has(given) && !facts::is_source(given) {
            return self.graph.uses_file(user, given);
        }
        // Whoever is given the project's own folder looks for data there.
        let is_top = paths::contains(given, &self.project.folder);
        let inside = self.change.iter().filter(|path| paths::contains(given, path));
        let used = inside.filter(|path| !is_top || (paths::is_among_tests(path) && !is_code(path)));
        used.for_each(|path| self.graph.reads_only(user, path));
    }
}
