//! The walk by names for one recorded test. A function that the test never entered passes no change on to it.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::drift::Drift;
use super::evidence::{Evidence, Part as Used, Test};
use crate::analysis::files::{Node, NodeSet};
use crate::analysis::symbols::graph::{Part, Symbol, SymbolGraph};
use crate::analysis::symbols::resolve::Program;
use crate::analysis::symbols::summary::{Kind, NameId};
use crate::repo::paths;

/// What the walks of all tests of one recording share.
pub struct Ground<'a> {
    program: Program<'a>,
    graph: &'a SymbolGraph,
    /// Each function that the graph has, with whether a decorator stands in its place.
    functions: &'a FxHashMap<Symbol, bool>,
    evidence: &'a Evidence,
    /// The node of each file of the evidence.
    nodes: Vec<Option<Node>>,
    /// The modules that had no part in a test unless it was seen to load them.
    watched: NodeSet,
}

/// What a test, or one case of it, used.
pub struct Footprint<'a> {
    ground: &'a Ground<'a>,
    run: Node,
    ignores_docstrings: bool,
    /// It depends on these, whatever the names say.
    own: FxHashSet<Symbol>,
    /// The functions that it or anything before it entered.
    entered: FxHashSet<Symbol>,
    loaded: NodeSet,
    /// Each file that it used, with how.
    files: Vec<(&'a Used, bool)>,
}

/// How a difference gets to a test.
pub struct Hit<'a> {
    pub path: &'a str,
    /// The definition that differs, if it is one.
    pub name: Option<NameId>,
    /// The test was seen to use that very thing.
    pub is_direct: bool,
}

pub fn functions_in(program: Program, scope: &NodeSet) -> FxHashMap<Symbol, bool> {
    let of_file = |file| {
        let definitions = program.summary(file).into_iter().flat_map(|summary| &summary.definitions);
        let functions = definitions.filter(|(_, definition)| definition.kind == Kind::Function);
        functions.map(move |(name, function)| (Part::Definition(NameId::of(name)).of(file), function.steps.len() > 1))
    };
    scope.iter().flat_map(of_file).collect()
}

impl<'a> Ground<'a> {
    pub fn new(
        program: Program<'a>,
        graph: &'a SymbolGraph,
        functions: &'a FxHashMap<Symbol, bool>,
        evidence: &'a Evidence,
    ) -> Self {
        let files = program.graph();
        let nodes: Vec<_> = evidence.files.iter().map(|file| files.find(&file.path)).collect();
        let known = nodes.iter().flatten().copied().chain(evidence.unloaded.iter().filter_map(|path| files.find(path)));
        let is_module =
            |file: &Node| evidence.sees_imports && files.path(*file).is_some_and(program.store.syntax.reads);
        let mut watched = NodeSet::new(files.len());
        known.filter(is_module).for_each(|file| _ = watched.insert(file));
        Self { program, graph, functions, evidence, nodes, watched }
    }

    /// `importable` is all that `run` can import.
    pub fn footprint(&'a self, run: Node, importable: &NodeSet, test: &'a Test, own: &'a [usize]) -> Footprint<'a> {
        let (loaded, files) = (NodeSet::new(self.program.graph().len()), Vec::new());
        let mut footprint = Footprint {
            ground: self,
            run,
            ignores_docstrings: test.ignores_docstrings,
            own: FxHashSet::default(),
            entered: FxHashSet::default(),
            loaded,
            files,
        };
        let parts = |stretches, is_own| self.evidence.parts_of(stretches).map(move |part| (part, is_own));
        for (part, is_own) in parts(own, true).chain(parts(&test.ambient, false)) {
            footprint.files.push((part, is_own));
            let Some(file) = self.nodes[part.file()].filter(|_| !matches!(part, Used::Opened(_))) else { continue };
            footprint.loaded.insert(file);
            let function = if let Used::Function(_, name) = part {
                Some(Part::Definition(NameId::of(name)).of(file))
            } else {
                None
            };
            footprint.entered.extend(function);
            if is_own {
                // A library that loads a module by convention may read any of its names.
                let module =
                    if importable.contains(file) || function.is_some() { Part::Effects } else { Part::Namespace };
                footprint.own.extend(function.into_iter().chain([module.of(file)]));
            }
        }
        footprint
    }
}

impl<'a> Footprint<'a> {
    /// With `only_own`, a file that only something else opened before the test does not count.
    pub fn hit(&self, drift: &Drift, only_own: bool) -> Option<Hit<'a>> {
        let (evidence, files) = (self.ground.evidence, self.ground.program.graph());
        for (part, is_own) in self.files.iter().filter(|(_, is_own)| *is_own || !only_own) {
            let path = evidence.files[part.file()].path.as_str();
            let is_gone = || self.ground.nodes[part.file()].is_none() && !paths::is_among_tests(path);
            let differs = match part {
                Used::Opened(_) => drift.paths.contains(path),
                _ => drift.whole.contains(path) && (*is_own || is_gone()),
            };
            if differs {
                return Some(Hit { path, name: None, is_direct: true });
            }
        }
        let bodies = drift.bodies.iter().filter(|body| self.passes(**body));
        let docstrings = drift.docstrings.iter().filter(|it| !self.ignores_docstrings || self.is_handed_over(**it));
        let starts =
            bodies.chain(drift.others.iter().chain(docstrings).filter(|start| self.has_part_in(start.file))).copied();
        let (start, end) = self.walk(starts)?;
        Some(Hit { path: files.path(start.file)?, name: start.part.name(), is_direct: start == end })
    }

    /// Returns the start from which it got to the test, and where it did.
    fn walk(&self, starts: impl Iterator<Item = Symbol>) -> Option<(Symbol, Symbol)> {
        let mut queue = VecDeque::from_iter(starts.map(|start| (start, start)));
        let mut seen = FxHashSet::from_iter(queue.iter().map(|(start, _)| *start));
        while let Some((start, symbol)) = queue.pop_front() {
            if self.own.contains(&symbol) || symbol == Part::Run.of(self.run) {
                return Some((start, symbol));
            }
            let users = self.ground.graph.users(symbol).iter().map(|edge| edge.from).filter(|user| self.passes(*user));
            // What a decorator made of a function can be called without entering that.
            let decorated = match symbol.part {
                Part::Interface(name) => Some(Part::Definition(name).of(symbol.file)),
                _ => None,
            };
            let decorated = decorated.filter(|function| self.ground.functions.get(function) == Some(&true));
            queue.extend(
                users
                    .chain(decorated)
                    .chain(self.users_of_all(symbol))
                    .filter(|next| seen.insert(*next))
                    .map(|next| (start, next)),
            );
        }
        None
    }

    /// Whether loading its module gives a definition to code that is not known, such as a library's metaclass.
    fn is_handed_over(&self, start: Symbol) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![start]);
        while let Some(symbol) = pending.pop() {
            let users = self.ground.graph.users(symbol).iter().map(|edge| edge.from);
            pending.extend(users.filter(|user| user.file == start.file && self.passes(*user) && seen.insert(*user)));
        }
        seen.contains(&Part::Effects.of(start.file))
    }

    fn has_part_in(&self, file: Node) -> bool {
        self.loaded.contains(file) || !self.ground.watched.contains(file)
    }

    fn passes(&self, symbol: Symbol) -> bool {
        let is_idle = || self.ground.functions.contains_key(&symbol) && !self.entered.contains(&symbol);
        if self.loaded.contains(symbol.file) { !is_idle() } else { self.has_part_in(symbol.file) }
    }

    /// The run or the loaded modules that depend on all of a module by an edge that is no import, as on a plugin.
    fn users_of_all(&self, symbol: Symbol) -> Vec<Symbol> {
        let files = self.ground.program.graph();
        if symbol.part != Part::Namespace || files.direct_users(symbol.file).next().is_none() {
            return Vec::new();
        }
        let users = |node| {
            let is_between = self.has_part_in(node) && !self.loaded.contains(node);
            files.direct_users(node).chain(files.importers(node)).filter(move |_| is_between)
        };
        let reached = files.closure(files.direct_users(symbol.file), users);
        let modules = reached.iter().filter(|node| self.loaded.contains(*node)).map(|module| Part::Effects.of(module));
        modules.chain(reached.contains(self.run).then_some(Part::Run.of(self.run))).collect()
    }
}
