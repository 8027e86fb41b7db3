//! Finds the tests that can prove that a module still loads.
//!
//! Reading cannot tell whether an import will be found or a default argument will raise, but any test that imports the
//! module for certain shows it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Part, SymbolGraph};
use super::resolve::Program;
use super::summary::EdgeKind;
use crate::analysis::files::{Import, Node, NodeSet};
use crate::repo::paths;

/// What is not known of a module.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Only the bodies of its functions changed, so the result depends on no more than the runner and its settings.
    Compiles,
    /// The result may also depend on plugins, on mocks, and on where a cycle is entered.
    Runs,
}

/// The runs that settle a doubt.
#[derive(PartialEq)]
pub enum Proof {
    OneOfEach(Vec<Vec<Node>>),
    EveryLoader,
}

pub struct Loaders<'a> {
    program: Program<'a>,
    /// For each module, what imports it while loading, and whether it does so for certain.
    importers: FxHashMap<Node, Vec<(Node, bool)>>,
    /// For each module, the files that put something else in its place.
    mockers: FxHashMap<Node, Vec<Node>>,
    /// The runs in which the test, a plugin or a helper changes how modules load.
    altering: FxHashSet<Node>,
}

impl<'a> Loaders<'a> {
    pub fn new(program: Program<'a>, graph: &SymbolGraph, scope: &NodeSet) -> Self {
        let files = program.graph();
        let imports = |node| files.imports(node).map(|(_, used)| used);
        let alters = |file: Node| program.summary(file).is_some_and(|summary| summary.alters_imports);
        let is_helper = |file: &Node| files.path(*file).is_some_and(paths::is_among_tests);
        let is_altering =
            |run: &Node| imports(*run).any(|file| alters(file) || imports(file).filter(is_helper).any(alters));
        let altering = scope.iter().filter(|node| files.is_run(*node)).filter(is_altering).collect();
        let mut loaders = Self { program, importers: FxHashMap::default(), mockers: FxHashMap::default(), altering };
        for file in scope.iter() {
            let imports = graph.users(Part::Effects.of(file));
            let imports = imports.filter(|edge| matches!(edge.from.part, Part::Effects | Part::Run));
            let mut importers = Vec::from_iter(imports.map(|edge| (edge.from.file, edge.kind == EdgeKind::Imports)));
            importers.dedup();
            loaders.importers.insert(file, importers);
            let mocks = graph.users(Part::Namespace.of(file)).filter(|edge| edge.kind == EdgeKind::Mocks);
            mocks.for_each(|edge| loaders.mockers.entry(file).or_default().push(edge.from.file));
        }
        loaders
    }

    fn importers(&self, module: Node) -> impl Iterator<Item = (Node, bool)> {
        self.importers.get(&module).into_iter().flatten().copied()
    }

    /// `counts` tells the tests whose failure would fail the run.
    pub fn of(&self, module: Node, doubt: Doubt, counts: impl Fn(&str) -> bool) -> Proof {
        let (graph, mut certain) = (self.program.graph(), self.certain(module));
        certain.retain(|run| graph.tests(*run).any(&counts));
        if certain.is_empty() || (doubt == Doubt::Runs && self.has_several_entries(module)) {
            return Proof::EveryLoader;
        }
        let context = |run: Node| {
            let plugins = graph.imported(run, Import::Plugin).filter(|_| doubt == Doubt::Runs);
            Vec::from_iter(graph.imported(run, Import::Context).chain(plugins))
        };
        let stands_alone = |run: Node| doubt == Doubt::Runs && self.altering.contains(&run);
        let mut by_context: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for run in certain.into_iter().filter(|run| !stands_alone(*run)) {
            by_context.entry(context(run)).or_default().push(run);
        }
        let possible = graph.with_importers((doubt == Doubt::Runs).then_some(module));
        let others = possible.iter().filter(|run| graph.imported(*run, Import::Context).next().is_some());
        let others = others.filter(|run| stands_alone(*run) || !by_context.contains_key(&context(*run)));
        let alone: Vec<_> = others.map(|run| vec![run]).collect();
        Proof::OneOfEach(by_context.into_values().chain(alone).collect())
    }

    /// The runs that import the module for certain, the nearest first.
    fn certain(&self, module: Node) -> Vec<Node> {
        let graph = self.program.graph();
        let mockers = self.mockers.get(&module).map_or(&[][..], Vec::as_slice);
        // A mock in a helper or a setup file may hold for any test.
        if !mockers.iter().all(|mocker| graph.importers(*mocker).all(|user| graph.is_run(user)))
            || mockers.iter().any(|mocker| graph.importers(*mocker).next().is_none())
        {
            return Vec::new();
        }
        let mut seen = FxHashSet::from_iter(mockers.iter().copied().chain([module]));
        let (mut found, mut next) = (vec![module], 0);
        while let Some(&node) = found.get(next) {
            next += 1;
            if node == module || !self.mockers.contains_key(&node) {
                let importers = self.importers(node).filter(|(_, is_certain)| *is_certain);
                found.extend(importers.map(|(importer, _)| importer).filter(|importer| seen.insert(*importer)));
            }
        }
        found.retain(|node| graph.imported(*node, Import::Context).next().is_some());
        found
    }

    /// Whether the module is in a cycle of imports that different tests can enter at different modules.
    fn has_several_entries(&self, module: Node) -> bool {
        let graph = self.program.graph();
        let loaders = graph.closure([module], |node| self.importers(node).map(|(importer, _)| importer));
        let mut imports: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for node in loaders.iter() {
            self.importers(node).for_each(|(importer, _)| imports.entry(importer).or_default().push(node));
        }
        let cycle = graph.closure([module], |node| imports.get(&node).into_iter().flatten().copied());
        // A package is loaded before any of its modules, so a cycle that lies within one is always entered there.
        let is_entry = |node: &Node| !graph.imported(*node, Import::Parent).any(|package| cycle.contains(package));
        cycle.iter().filter(is_entry).count() > 1
    }
}
