//! Follows the differences through the symbol graph, to the tests and the files that they affect.
//!
//! An edge of the file graph that is no import, such as starting a program, is not seen through. It is followed later,
//! from each file in which anything is affected.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tamiz_actors::protocol::{Link, LoadCheck};

use super::compare::{Difference, Extent};
use super::effects::Effects;
use super::graph::{Part, Symbol, SymbolGraph};
use super::linker::link;
use super::loaders::{Doubt, Loaders};
use super::reach::{Reached, has_user};
use super::resolve::{NameId, Program};
use super::summary::{EdgeKind, Kind};
use crate::analysis::chain::{DependencyChain, LONGEST_CHAIN};
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::{Import, Label, Node, NodeSet};

#[derive(Default)]
pub struct Affected {
    pub tests: BTreeMap<String, DependencyChain>,
    /// The files in which something is affected.
    pub files: BTreeMap<Node, DependencyChain>,
    /// Of both, those that more of the change reaches than the bodies of functions.
    pub tests_beyond_bodies: HashSet<String>,
    pub files_beyond_bodies: BTreeMap<Node, DependencyChain>,
    pub load_checks: Vec<LoadCheck>,
    /// Changed definitions that no test reaches, each as `path::name`.
    pub unreached: Vec<String>,
}

/// `is_entered` tells the changed files that a selected test is already known to run.
#[tracing::instrument(skip_all)]
pub fn propagate(
    program: Program,
    differences: &BTreeMap<Node, Difference>,
    is_entered: impl Fn(Node) -> bool,
) -> Affected {
    if differences.is_empty() {
        return Affected::default();
    }
    let (files, scope) = (program.graph(), scope_of(program.graph(), differences));
    let graph = link(&Effects::new(program), &scope);
    let starts = |of_bodies: bool| {
        let parts =
            differences.iter().flat_map(|(file, difference)| difference.parts().into_iter().map(|part| (*file, part)));
        parts.filter(move |(_, (_, is_body))| *is_body == of_bodies).map(|(file, (part, _))| part.of(file))
    };
    let mut beyond_bodies = Reached::default();
    beyond_bodies.extend(&graph, starts(false));

    let must_load = |file: &Node| {
        let has_other_code = differences.get(file).is_some_and(|difference| difference.has_other_code);
        !beyond_bodies.contains(Part::Effects.of(*file))
            && (beyond_bodies.contains(Part::Loading.of(*file)) || (has_other_code && !is_entered(*file)))
    };
    let (loaders, modules) = (Loaders::new(program, &graph, &scope), Vec::from_iter(scope.iter().filter(must_load)));
    let cause = |module| beyond_bodies.start_of(Part::Loading.of(module)).map(|start| start.file);
    let checks: Vec<_> = modules
        .into_par_iter()
        .map(|module| match cause(module) {
            Some(cause) => (module, cause, loaders.of(module, Doubt::Runs)),
            None => (module, module, loaders.of(module, Doubt::Compiles)),
        })
        .collect();
    let unproven = checks.iter().filter(|(.., sets)| sets.is_none()).map(|(module, cause, _)| (*module, *cause));
    let causes: HashMap<_, _> = unproven.clone().collect();
    beyond_bodies.extend(&graph, unproven.map(|(module, _)| Part::Effects.of(module)));
    let mut all = beyond_bodies.clone();
    all.extend(&graph, starts(true));

    let explainer = Explainer { program, differences, causes };
    let mut affected = Affected { unreached: unreached(program, &graph, differences), ..Affected::default() };
    for node in scope.iter() {
        let chain = |reached, part: Part| explainer.chain(reached, part.of(node));
        if let Some(chain) = chain(&all, Part::Run) {
            let tests = || files.tests(node).map(String::from);
            affected.tests.extend(tests().map(|test| (test, chain.clone())));
            affected.tests_beyond_bodies.extend(tests().filter(|_| beyond_bodies.contains(Part::Run.of(node))));
        } else if files.path(node).is_some() {
            affected.files.extend(chain(&all, Part::Namespace).map(|chain| (node, chain)));
            affected.files_beyond_bodies.extend(chain(&beyond_bodies, Part::Namespace).map(|chain| (node, chain)));
        }
    }
    for (&file, difference) in differences {
        let itself = || (file, DependencyChain { cause: explainer.path(file).into(), ..DependencyChain::default() });
        let is_beyond = difference.parts().iter().any(|(part, is_body)| !is_body && *part != Part::Text);
        affected.files.extend((is_beyond || difference.has_other_code).then(itself));
        affected.files_beyond_bodies.extend(is_beyond.then(itself));
    }
    for (module, cause, sets) in checks {
        // A program that a test starts loads the module in a way of its own.
        let importers = files.with_importers(beyond_bodies.contains(Part::Loading.of(module)).then_some(module));
        for entry in importers.iter().filter(|file| files.is_entry_point(*file)) {
            let chain = || DependencyChain { cause: explainer.path(cause).into(), ..DependencyChain::default() };
            affected.files.entry(entry).or_insert_with(chain);
            affected.files_beyond_bodies.entry(entry).or_insert_with(chain);
        }
        affected.load_checks.extend(sets.into_iter().flatten().map(|runs| LoadCheck {
            module: explainer.path(module).into(),
            cause: explainer.path(cause).into(),
            tests: runs.into_iter().flat_map(|run| files.tests(run)).map(String::from).collect(),
        }));
    }
    affected
}

/// The nodes through which a way can lead to a changed file. The rest of the symbol graph need not be made.
fn scope_of(graph: &FileGraph, differences: &BTreeMap<Node, Difference>) -> NodeSet {
    let changed = || differences.keys().copied();
    let importers = graph.with_importers(changed());
    // Whoever imports a package can use a submodule that someone else has loaded.
    let parents = |node| graph.imported(node, Import::Parent);
    let packages = graph.closure(changed().flat_map(parents), parents);
    let names_package = |user: &Node| {
        graph.imports(*user).any(|(label, used)| packages.contains(used) && label != Label::from(Import::Parent))
    };
    let is_file = |node: &Node| graph.path(*node).is_some();
    let users = packages.iter().flat_map(|package| graph.importers(package));
    let users: Vec<_> = users.filter(|user| !importers.contains(*user)).filter(is_file).filter(names_package).collect();
    // Only those count that a test loads beside the changed file.
    let loaded = if users.is_empty() { NodeSet::new(graph.len()) } else { graph.with_imports(importers.iter()) };
    let start = importers.iter().chain(users.into_iter().filter(|user| loaded.contains(*user)));
    let mut scope = graph.closure(start, |node| graph.importers(node).filter(|importer| loaded.contains(*importer)));
    packages.iter().for_each(|package| _ = scope.insert(package));
    scope
}

fn unreached(program: Program, graph: &SymbolGraph, differences: &BTreeMap<Node, Difference>) -> Vec<String> {
    let (mut unreached, mut dead_ends) = (Vec::new(), FxHashSet::default());
    for (&file, difference) in differences {
        let (Some(path), Some(summary)) = (program.graph().path(file), program.summary(file)) else { continue };
        for (name, _) in difference.definitions.iter().filter(|(_, extent)| **extent != Extent::Doc) {
            let is_code =
                summary.definitions.get(name).is_some_and(|it| matches!(it.kind, Kind::Function | Kind::Class));
            let start = Part::Definition(NameId::of(name)).of(file);
            if is_code && !has_user(graph, start, |user| user.part == Part::Run, &mut dead_ends) {
                unreached.push(format!("{path}::{name}"));
            }
        }
    }
    unreached.sort();
    unreached
}

/// Puts ways through the symbol graph into names, files and lines.
struct Explainer<'a> {
    program: Program<'a>,
    differences: &'a BTreeMap<Node, Difference>,
    /// For each module whose loaders all run, the changed file that is to blame.
    causes: HashMap<Node, Node>,
}

impl Explainer<'_> {
    fn path(&self, file: Node) -> &str {
        self.program.graph().path(file).unwrap_or_default()
    }

    fn name(&self, symbol: Symbol) -> Option<&str> {
        let id = symbol.part.name()?;
        let changed =
            self.differences.get(&symbol.file).into_iter().flat_map(|difference| difference.definitions.keys());
        let present = self.program.summary(symbol.file).into_iter().flat_map(|summary| summary.definitions.keys());
        changed.chain(present).find(|name| NameId::of(name) == id).map(String::as_str)
    }

    fn label(&self, symbol: Symbol) -> String {
        let path = self.path(symbol.file);
        self.name(symbol).map_or_else(|| path.into(), |name| format!("{path}::{name}"))
    }

    fn chain(&self, reached: &Reached, symbol: Symbol) -> Option<DependencyChain> {
        let start = reached.start_of(symbol)?;
        let cause = self.causes.get(&start.file).filter(|_| start.part == Part::Effects).unwrap_or(&start.file);
        let mut chain = DependencyChain { cause: self.path(*cause).into(), ..DependencyChain::default() };
        let mut way: Vec<_> = reached.way(symbol).take(LONGEST_CHAIN).collect();
        way.reverse();
        let symbols = [start].into_iter().chain(way.iter().map(|edge| edge.from));
        for symbol in symbols.filter(|symbol| !self.path(symbol.file).is_empty()) {
            let path = self.path(symbol.file);
            if path != chain.cause && !chain.via.iter().any(|known| known == path) {
                chain.via.push(path.into());
            }
            if !matches!(symbol.part, Part::Namespace | Part::Submodules | Part::Collected | Part::Everything)
                || symbol == start
            {
                chain.definitions.push(self.label(symbol));
            }
        }
        chain.definitions.dedup();
        chain.links.extend(way.iter().filter(|edge| edge.line > 0).map(|edge| Link {
            file: self.path(edge.from.file).into(),
            line: edge.line,
            kind: verb(edge.kind).into(),
            target: self.label(edge.to),
        }));
        Some(chain)
    }
}

fn verb(kind: EdgeKind) -> &'static str {
    match kind {
        EdgeKind::Calls => "calls",
        EdgeKind::Uses => "uses",
        EdgeKind::Annotates => "annotates with",
        EdgeKind::Mentions => "mentions",
        EdgeKind::Lists => "needs",
        EdgeKind::Aliases => "refers to",
        EdgeKind::Imports => "imports",
        EdgeKind::Holds => "belongs with",
        EdgeKind::Registers => "registers",
        EdgeKind::MayImport => "may import",
        EdgeKind::Mocks => "mocks",
        EdgeKind::Requests => "requests",
    }
}
