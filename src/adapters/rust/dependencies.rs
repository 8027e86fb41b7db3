//! Links targets to their files and to the packages that they use.

use std::collections::{BTreeMap, BTreeSet};

use super::Rust;
use super::discovery::{self, Kind, Target};
use super::facts::Role;
use super::lockfile::{self, Reach};
use super::package::{self, Package};
use super::steps::Step;
use super::summary::{DOCS, TESTS};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::literals;
use crate::analysis::files::{Import, Node};
use crate::repo::{Repo, paths};

/// These affect every package, and other languages only through what the packages build.
const ROOT_SETTINGS: [&str; 3] = [".cargo/config.toml", ".cargo/config", ".config/nextest.toml"];

/// Some code, with all that it is built from.
#[derive(Clone, Copy)]
struct Built {
    /// Its source files, which selection by names and recordings see into.
    sources: Node,
    /// All else: manifests, included files, and what runs in its build.
    inputs: Node,
    /// Both, for what uses it in ways that cannot be followed.
    whole: Node,
}

impl Built {
    fn new(whole: Node, graph: &mut Graph) -> Self {
        let (sources, inputs) = (graph.group(), graph.group());
        graph.edge(whole, sources);
        graph.edge(whole, inputs);
        Self { sources, inputs, whole }
    }

    fn group(graph: &mut Graph) -> Self {
        Self::new(graph.group(), graph)
    }

    fn links(self, used: Self, graph: &mut Graph) {
        graph.import(self.sources, Import::Member, used.sources);
        graph.edge(self.inputs, used.inputs);
    }
}

/// What all targets of a package stand on.
#[derive(Clone, Copy)]
struct Base {
    /// Its manifest, build script and dependencies.
    code: Built,
    /// Its dev-dependencies, which stop at its own tests.
    tests: Built,
    /// What a dependent links against.
    library: Built,
    programs: Node,
}

/// What the runs of one target stand on.
#[derive(Clone, Copy)]
struct Runs {
    tested: Built,
    documented: Built,
    /// The target's own files.
    files: Node,
}

impl Rust {
    pub(super) fn runs_in_builds(&self, target: &Target) -> bool {
        let lib = &self.packages[&target.package].manifest["lib"];
        let is_macro = lib["proc-macro"] == true || lib["proc_macro"] == true || lib["crate-type"][0] == "proc-macro";
        target.kind == Kind::BuildScript || (target.kind == Kind::Lib && is_macro)
    }
}

pub fn link(rust: &Rust, repo: &Repo, change: &Change, graph: &mut Graph) {
    let base = |graph: &mut Graph| Base {
        code: Built::group(graph),
        tests: Built::group(graph),
        library: Built::group(graph),
        programs: graph.group(),
    };
    let bases: BTreeMap<_, _> = rust.packages.keys().map(|folder| (folder.as_str(), base(graph))).collect();
    for package in rust.packages.values() {
        let own = bases[package.folder.as_str()];
        graph.member(&package.folder, own.code.inputs);
        own.library.links(own.code, graph);
        for dependency in &package.dependencies {
            let user = if dependency.kind == package::Kind::Dev { own.tests } else { own.code };
            match dependency.folder.as_deref().map(|folder| (folder, bases.get(folder))) {
                Some((_, Some(used))) if dependency.kind == package::Kind::Build => {
                    graph.edge(user.inputs, used.library.whole)
                }
                Some((_, Some(used))) => user.links(used.library, graph),
                Some((folder, None)) => graph.uses_path(user.inputs, folder),
                None => {}
            }
        }
    }
    let nodes: Vec<_> = rust
        .targets
        .iter()
        .map(|target| link_target(rust, repo, target, bases[target.package.as_str()], graph))
        .collect();
    let context = graph.group();
    for (id, unit) in &rust.tests {
        let run = graph.group();
        graph.test(run, id);
        graph.import_file(run, Import::Test, &unit.file);
        graph.import(run, Import::Context, context);
        for runs in unit.targets.iter().map(|index| nodes[*index]) {
            let (built, own) = if unit.is_doc { (runs.documented, DOCS) } else { (runs.tested, TESTS) };
            graph.import(run, Import::Plugin, built.sources);
            graph.import(run, Import::Text(own), runs.files);
            graph.edge(run, built.inputs);
        }
    }
    for (id, step) in &rust.steps {
        let node = graph.step(id);
        match step {
            Step::Library(index) => graph.edge(node, bases[rust.targets[*index].package.as_str()].library.whole),
            Step::Example(index) => graph.edge(node, nodes[*index].tested.whole),
            Step::Tests(package) => {
                let base = bases[package.as_str()];
                [base.library.whole, base.tests.whole].into_iter().for_each(|used| graph.edge(node, used));
            }
            Step::Manifests(root) => {
                // A package that has lost its last target is an error too.
                let concerns = |path: &&str| match paths::name(path) {
                    "Cargo.toml" => paths::contains(root, path) || paths::contains(paths::parent(path), root),
                    "Cargo.lock" => paths::parent(path) == root,
                    name => {
                        matches!(name, "lib.rs" | "main.rs") && paths::contains(root, path) && repo.read(path).is_none()
                    }
                };
                change.iter().filter(concerns).for_each(|path| graph.uses_file(node, path));
            }
        }
    }
    link_strays(rust, repo, &bases, graph);
    for path in change.possible_data().filter(|path| !path.ends_with(".rs")) {
        let Some((folder, package)) = paths::nearest(&rust.packages, path) else { continue };
        let is_test_data = paths::contains(&paths::child(folder, "tests"), path) || path.ends_with(".snap");
        // Beside another language's manifest, the tests folder may be that language's.
        let is_shared = repo.has_in(folder, "pyproject.toml") || repo.has_in(folder, "package.json");
        if is_test_data && !is_shared && !package.name().is_empty() {
            graph.uses_file(bases[folder].tests.inputs, path);
        }
    }
    rust.sources.iter().filter(|(_, facts)| facts.is_unparsed).for_each(|(path, _)| graph.note_unparsed(path));
    for path in change.iter().filter(|path| ROOT_SETTINGS.contains(path) && !change.declared_inert.contains(*path)) {
        let changed = graph.analysed(path);
        bases.values().for_each(|base| graph.edge(base.code.inputs, changed));
    }
    for path in change.iter() {
        let Some(reached) = lockfile::effect(rust, repo, path) else { continue };
        let changed = graph.analysed(path);
        for (folder, reach) in reached {
            graph.edge(if reach == Reach::Tests { bases[folder].tests } else { bases[folder].code }.inputs, changed);
        }
    }
}

fn link_target(rust: &Rust, repo: &Repo, target: &Target, base: Base, graph: &mut Graph) -> Runs {
    let built = Built::new(graph.stand_in(&target.root), graph);
    let (tested, documented, files) = (Built::group(graph), Built::group(graph), graph.group());
    for user in [tested, documented] {
        user.links(built, graph);
        user.links(base.tests, graph);
    }
    if rust.runs_in_builds(target) {
        graph.edge(built.inputs, built.whole);
    }
    match target.kind {
        Kind::BuildScript => graph.edge(base.code.inputs, built.whole),
        Kind::Lib => {
            built.links(base.code, graph);
            base.library.links(built, graph);
            // What other languages load.
            let files = ["so", "dylib", "a"].map(|ending| format!("lib{}.{ending}", target.name));
            files
                .iter()
                .chain(&[format!("{}.wasm", target.name), literals::crate_program(&target.package)])
                .for_each(|name| graph.program(built.whole, name));
        }
        Kind::Bin => {
            built.links(base.library, graph);
            graph.edge(base.programs, built.whole);
            graph.program(built.whole, rust.packages[&target.package].name());
            graph.program(built.whole, &target.name);
            // `cargo run` in the root needs no name.
            if target.package.is_empty() {
                graph.program(built.whole, "cargo");
            }
        }
        Kind::Example | Kind::Test | Kind::Bench => {
            built.links(base.library, graph);
            built.links(base.tests, graph);
            graph.edge(tested.inputs, base.programs);
            if target.kind == Kind::Example {
                graph.program(built.whole, &target.name);
            }
        }
    }
    for (file, (_, role)) in &target.files {
        let (facts, user) = (&rust.sources[file], if *role == Role::Code { built } else { tested });
        let source = graph.analysed(file);
        graph.import(user.sources, Import::Member, source);
        graph.import(files, Import::Member, source);
        graph.mentions(user.inputs, file, &facts.literals);
        graph.mentions(tested.inputs, file, &facts.test_literals);
        graph.mentions(documented.inputs, file, &facts.doc_literals);
        if facts.lists_source && (facts.has_tests || target.kind == Kind::Test) {
            let sources = repo.below(&target.package).filter(|path| path.ends_with(".rs"));
            sources.for_each(|path| graph.reads_only(tested.inputs, path));
        }
        for (path, role) in &facts.includes {
            let Some(path) = discovery::included(&target.package, file, path) else { continue };
            let user = match role {
                Role::Code => user.inputs,
                Role::Tests => tested.inputs,
                Role::Docs => documented.inputs,
            };
            match path.split_once('*') {
                Some((start, _)) => repo.starting_with(start.into()).for_each(|file| graph.reads(user, file)),
                None => graph.reads(user, &path),
            }
        }
    }
    Runs { tested, documented, files }
}

/// Files that no `mod` leads to: deleted, mounted by a macro, or compiled by a test.
fn link_strays(rust: &Rust, repo: &Repo, bases: &BTreeMap<&str, Base>, graph: &mut Graph) {
    let is_home = |target: &Target, file: &str| {
        matches!(target.kind, Kind::Lib | Kind::Bin)
            || !paths::contains(&paths::child(&target.package, "src"), file)
            || file == target.root
    };
    let mounted: BTreeSet<_> = rust
        .targets
        .iter()
        .flat_map(|target| target.files.keys().map(String::as_str).filter(move |file| is_home(target, file)))
        .collect();
    for file in repo.files().filter(|file| file.ends_with(".rs") && !mounted.contains(file)) {
        let Some((folder, Package { workspace: Some(_), .. })) = paths::nearest(&rust.packages, file) else { continue };
        let user = match paths::within(folder, file).and_then(|inside| inside.split_once('/')) {
            Some(("src", _)) => bases[folder].code.inputs,
            Some(("tests" | "examples" | "benches", _)) => bases[folder].tests.inputs,
            _ => continue,
        };
        graph.reads(user, file);
        for facts in rust.sources.get(file).into_iter() {
            graph.mentions(user, file, &facts.literals);
            facts
                .includes
                .iter()
                .filter_map(|(path, _)| discovery::included(folder, file, path))
                .for_each(|path| graph.reads(user, &path));
        }
    }
}
