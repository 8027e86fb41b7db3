//! Links targets to their files and to the packages that they use.

use std::collections::{BTreeMap, BTreeSet};

use super::Rust;
use super::discovery::{self, Kind, Target};
use super::facts::Role;
use super::lockfile::{self, Reach};
use super::package::{self, Package};
use super::steps::Step;
use crate::adapters::serve::Change;
use crate::analysis::files::Node;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::literals;
use crate::repo::{Repo, paths};

/// These affect every package, and other languages only through what the packages build.
const ROOT_SETTINGS: [&str; 3] = [".cargo/config.toml", ".cargo/config", ".config/nextest.toml"];

/// What all targets of a package stand on.
#[derive(Clone, Copy)]
struct Base {
    /// Its manifest, build script and dependencies.
    code: Node,
    /// Its dev-dependencies, which stop at its own tests.
    tests: Node,
    /// What a dependent links against.
    library: Node,
    programs: Node,
}

pub fn link(rust: &Rust, repo: &Repo, change: &Change, graph: &mut Graph) {
    let base = |graph: &mut Graph| Base {
        code: graph.group(),
        tests: graph.group(),
        library: graph.group(),
        programs: graph.group(),
    };
    let bases: BTreeMap<_, _> = rust.packages.keys().map(|folder| (folder.as_str(), base(graph))).collect();
    for package in rust.packages.values() {
        let own = bases[package.folder.as_str()];
        graph.member(&package.folder, own.code);
        graph.edge(own.library, own.code);
        for dependency in &package.dependencies {
            let user = if dependency.kind == package::Kind::Dev { own.tests } else { own.code };
            match dependency.folder.as_deref().map(|folder| (folder, bases.get(folder))) {
                Some((_, Some(used))) => graph.edge(user, used.library),
                Some((folder, None)) => graph.uses_path(user, folder),
                None => {}
            }
        }
    }
    let nodes: Vec<_> = rust
        .targets
        .iter()
        .map(|target| link_target(rust, repo, target, bases[target.package.as_str()], graph))
        .collect();
    for (id, unit) in &rust.tests {
        for (tested, documented) in unit.targets.iter().map(|index| nodes[*index]) {
            graph.test_of(if unit.is_doc { documented } else { tested }, id);
        }
    }
    for (id, step) in &rust.steps {
        let node = graph.step(id);
        match step {
            Step::Library(index) => graph.edge(node, bases[rust.targets[*index].package.as_str()].library),
            Step::Example(index) => graph.edge(node, nodes[*index].0),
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
            graph.uses_file(bases[folder].tests, path);
        }
    }
    rust.sources.iter().filter(|(_, facts)| facts.is_unparsed).for_each(|(path, _)| graph.note_unparsed(path));
    for path in change.iter().filter(|path| ROOT_SETTINGS.contains(path) && !change.declared_inert.contains(*path)) {
        let changed = graph.analysed(path);
        bases.values().for_each(|base| graph.edge(base.code, changed));
    }
    for path in change.iter() {
        let Some(reached) = lockfile::effect(rust, repo, path) else { continue };
        let changed = graph.analysed(path);
        for (folder, reach) in reached {
            graph.edge(if reach == Reach::Tests { bases[folder].tests } else { bases[folder].code }, changed);
        }
    }
}

/// Returns the nodes of the target's tests and of its documentation's examples.
fn link_target(rust: &Rust, repo: &Repo, target: &Target, base: Base, graph: &mut Graph) -> (Node, Node) {
    let (built, tested, documented) = (graph.stand_in(&target.root), graph.group(), graph.group());
    for user in [tested, documented] {
        graph.edge(user, built);
        graph.edge(user, base.tests);
    }
    match target.kind {
        Kind::BuildScript => graph.edge(base.code, built),
        Kind::Lib => {
            graph.edge(built, base.code);
            graph.edge(base.library, built);
            // What other languages load.
            let files = ["so", "dylib", "a"].map(|ending| format!("lib{}.{ending}", target.name));
            files
                .iter()
                .chain(&[format!("{}.wasm", target.name), literals::crate_program(&target.package)])
                .for_each(|name| graph.program(built, name));
        }
        Kind::Bin => {
            graph.edge(built, base.library);
            graph.edge(base.programs, built);
            graph.program(built, rust.packages[&target.package].name());
            graph.program(built, &target.name);
            // `cargo run` in the root needs no name.
            if target.package.is_empty() {
                graph.program(built, "cargo");
            }
        }
        Kind::Example | Kind::Test | Kind::Bench => {
            graph.edge(built, base.library);
            graph.edge(built, base.tests);
            graph.edge(tested, base.programs);
            if target.kind == Kind::Example {
                graph.program(built, &target.name);
            }
        }
    }
    for (file, (_, role)) in &target.files {
        let (facts, user) = (&rust.sources[file], if *role == Role::Code { built } else { tested });
        graph.uses_analysed(user, file);
        graph.mentions(user, file, &facts.literals);
        graph.mentions(tested, file, &facts.test_literals);
        graph.mentions(documented, file, &facts.doc_literals);
        for (path, role) in &facts.includes {
            let Some(path) = discovery::included(&target.package, file, path) else { continue };
            let user = match role {
                Role::Code => user,
                Role::Tests => tested,
                Role::Docs => documented,
            };
            match path.split_once('*') {
                Some((start, _)) => repo.starting_with(start.into()).for_each(|file| graph.reads(user, file)),
                None => graph.reads(user, &path),
            }
        }
    }
    (tested, documented)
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
            Some(("src", _)) => bases[folder].code,
            Some(("tests" | "examples" | "benches", _)) => bases[folder].tests,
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
