//! Follows the differences through the symbol graph, to the tests and the files that they affect.
//!
//! An edge of the file graph that is no import, such as starting a program, is not seen through. It is followed later,
//! from each file in which anything is affected.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tamiz_actors::protocol::LoadCheck;

use super::compare::{Difference, Extent};
use super::effects::Effects;
use super::explain::Explainer;
use super::graph::{Part, Symbol, SymbolGraph};
use super::linker::Linked;
use super::loaders::{Doubt, Loaders, Proof};
use super::reach::{Reached, has_user};
use super::resolve::Program;
use super::summary::{Kind, NameId, Role};
use crate::analysis::chain::DependencyChain;
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::{Import, Label, Node, NodeSet};

#[derive(Default)]
pub struct Affected {
    pub tests: BTreeMap<String, DependencyChain>,
    /// The files in which something is affected.
    pub files: BTreeMap<Node, DependencyChain>,
    /// The modules of which only all their loaders can show that they still load.
    pub unproven: Vec<Node>,
    pub load_checks: Vec<LoadCheck>,
    /// Changed definitions that no test reaches, each as `path::name`.
    pub unreached: Vec<String>,
}

/// How far the walk from the holders of paths has got. It tells of each test and file once.
#[derive(Default)]
pub struct HolderWalk {
    /// The holders so far, each with how the change got to it.
    starts: BTreeMap<Symbol, DependencyChain>,
    reached: Reached,
    /// The size of the scope in which those were reached.
    scope_size: usize,
    /// The files and the runs of tests that the caller has heard of.
    told: FxHashSet<Node>,
}

pub struct Propagator<'a> {
    effects: &'a Effects<'a>,
    linked: &'a mut Option<Linked>,
}

impl<'a> Propagator<'a> {
    pub fn new(effects: &'a Effects<'a>, linked: &'a mut Option<Linked>) -> Self {
        Self { effects, linked }
    }

    fn linked(&mut self, scope: &NodeSet) -> &Linked {
        let linked = self.linked.get_or_insert_with(|| Linked::new(self.effects.program.graph().len()));
        if !scope.is_subset(&linked.scope) {
            linked.widen(self.effects, scope);
        }
        linked
    }

    /// A graph that has every way to these files, with its scope.
    pub fn graph_around(&mut self, files: &[Node]) -> (NodeSet, &SymbolGraph) {
        let scope = scope_of(self.effects.program.graph(), files);
        let graph = &self.linked(&scope).graph;
        (scope, graph)
    }

    /// `is_final` is false if evidence may yet spare the tests that are found. `counts` tells the tests whose failure
    /// would fail the run.
    #[tracing::instrument(skip_all)]
    pub fn changes(
        &mut self,
        differences: &BTreeMap<Node, Difference>,
        is_final: bool,
        counts: impl Fn(&str) -> bool + Sync,
    ) -> Affected {
        if differences.is_empty() {
            return Affected::default();
        }
        let (program, files) = (self.effects.program, self.effects.program.graph());
        let scope = scope_of(files, &Vec::from_iter(differences.keys().copied()));
        let graph = &self.linked(&scope).graph;
        let starts = |parts: fn(&Difference) -> Vec<Part>| {
            differences.iter().flat_map(move |(file, difference)| parts(difference).into_iter().map(|it| it.of(*file)))
        };
        let mut beyond_bodies = Reached::default();
        beyond_bodies.extend(graph, starts(Difference::beyond_bodies).chain(starts(|_| vec![Part::Text])));

        let must_load = |file: &Node| {
            let has_other_code = differences.get(file).is_some_and(|difference| difference.has_other_code);
            let runs_all_loaders = is_final && beyond_bodies.contains(Part::Effects.of(*file));
            let is_in_doubt = has_other_code || beyond_bodies.contains(Part::Loading.of(*file));
            is_in_doubt && !runs_all_loaders && !program.resolver.is_compiled()
        };
        let loaders = LazyLock::new(|| Loaders::new(program, graph, &scope));
        let check = |module| match beyond_bodies.start_of(Part::Loading.of(module)) {
            Some(cause) => (module, cause.file, loaders.of(module, Doubt::Runs, &counts)),
            None => (module, module, loaders.of(module, Doubt::Compiles, &counts)),
        };
        let checks: Vec<_> = Vec::from_iter(scope.iter().filter(must_load)).into_par_iter().map(check).collect();
        let unproven = checks.iter().filter(|(.., proof)| *proof == Proof::EveryLoader);
        let causes: HashMap<_, _> = unproven.clone().map(|(module, cause, _)| (*module, *cause)).collect();
        beyond_bodies.extend(graph, unproven.map(|(module, ..)| Part::Effects.of(*module)));
        let mut all = beyond_bodies.clone();
        all.extend(graph, starts(|difference| difference.bodies().collect()));

        let (unproven, explainer) = (causes.keys().copied().collect(), Explainer::new(program, differences, causes));
        let mut affected = Affected::of(files, &scope, |symbol| explainer.chain(&all, symbol));
        (affected.unreached, affected.unproven) = (unreached(program, graph, differences), unproven);
        let caused_by = |file| DependencyChain::from(explainer.path(file));
        for (&file, difference) in differences {
            let is_beyond = !difference.beyond_bodies().is_empty();
            let has_other_code = difference.has_other_code && !is_for_own_tests(program, file, difference);
            affected.files.extend((is_beyond || has_other_code).then(|| (file, caused_by(file))));
        }
        for (module, cause, proof) in checks {
            // A program that a test starts loads the module in a way of its own.
            let importers = files.with_importers(beyond_bodies.contains(Part::Loading.of(module)).then_some(module));
            for entry in importers.iter().filter(|file| files.is_entry_point(*file)) {
                affected.files.entry(entry).or_insert_with(|| caused_by(cause));
            }
            let Proof::OneOfEach(sets) = proof else { continue };
            affected.load_checks.extend(sets.into_iter().map(|runs| LoadCheck {
                module: explainer.path(module).into(),
                cause: explainer.path(cause).into(),
                tests: runs.into_iter().flat_map(|run| files.tests(run)).map(String::from).collect(),
            }));
        }
        affected
    }

    /// Each of `holders` is a definition that names an affected file, with how the change gets to it.
    #[tracing::instrument(skip_all)]
    pub fn holders(&mut self, holders: BTreeMap<Symbol, DependencyChain>, walk: &mut HolderWalk) -> Affected {
        let (program, files) = (self.effects.program, self.effects.program.graph());
        let scope = scope_of(files, &Vec::from_iter(holders.keys().map(|holder| holder.file)));
        let (linked, HolderWalk { starts, reached, scope_size, told }) = (self.linked(&scope), walk);
        // A wider graph may lead further from what was reached before, so the walk starts again. What was told still holds.
        if *scope_size != linked.scope.count() {
            (*starts, *reached) = Default::default();
            *scope_size = linked.scope.count();
        }
        reached.extend_by_path(&linked.graph, holders.keys().copied());
        holders.iter().for_each(|(holder, chain)| _ = starts.entry(*holder).or_insert_with(|| chain.clone()));
        let differences = BTreeMap::new();
        let explainer = Explainer::new(program, &differences, HashMap::new());
        let chain = |symbol: Symbol| {
            let start = reached.start_of(symbol).filter(|_| !told.contains(&symbol.file))?;
            Some(starts.get(&start)?.then(explainer.chain(reached, symbol)?))
        };
        let mut affected = Affected::of(files, &scope, chain);
        for (holder, chain) in holders.into_iter().filter(|(holder, _)| !told.contains(&holder.file)) {
            affected.files.entry(holder.file).or_insert(chain);
        }
        told.extend(scope.iter().filter(|node| reached.contains(Part::Run.of(*node))));
        told.extend(affected.files.keys());
        affected
    }
}

impl Affected {
    fn of(files: &FileGraph, scope: &NodeSet, chain: impl Fn(Symbol) -> Option<DependencyChain>) -> Self {
        let mut affected = Self::default();
        for node in scope.iter() {
            if let Some(chain) = chain(Part::Run.of(node)) {
                affected.tests.extend(files.tests(node).map(|test| (test.into(), chain.clone())));
            } else if files.path(node).is_some() {
                affected.files.extend(chain(Part::Namespace.of(node)).map(|chain| (node, chain)));
            }
        }
        affected
    }
}

/// Whether all that changed is left out of every build but that of the file's own tests.
fn is_for_own_tests(program: Program, file: Node, difference: &Difference) -> bool {
    let is_so = |name: &String| {
        program.summary(file).and_then(|summary| summary.definitions.get(name)).is_some_and(|it| it.role == Role::Test)
    };
    !difference.definitions.is_empty() && difference.definitions.keys().all(is_so)
}

/// The nodes through which a way can lead to a changed file. The rest of the symbol graph need not be made.
fn scope_of(graph: &FileGraph, changed: &[Node]) -> NodeSet {
    let changed = || changed.iter().copied();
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
