//! The walk by names for one recorded test. A function that the test never entered passes no change on to it.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::drift::Drift;
use super::evidence::{Evidence, Test, Used};
use crate::analysis::files::{Node, NodeSet};
use crate::analysis::symbols::graph::{Edge, Part, Symbol, SymbolGraph};
use crate::analysis::symbols::resolve::Program;
use crate::analysis::symbols::summary::{EdgeKind, Kind, NameId};
use crate::repo::paths;

/// What the walks of all tests of one recording share.
pub struct Ground<'a> {
    program: Program<'a>,
    graph: &'a SymbolGraph,
    functions: &'a FxHashSet<Symbol>,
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
    test: &'a Test,
    /// It depends on these, whatever the names say.
    own: FxHashSet<Symbol>,
    /// The functions that it or anything before it entered.
    entered: FxHashSet<Symbol>,
    /// Of those, the ones that ran before its cases, as on import.
    entered_before: FxHashSet<Symbol>,
    loaded: NodeSet,
    /// Each use of a file, with whether it was the test's own.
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

pub fn functions_in(program: Program, scope: &NodeSet) -> FxHashSet<Symbol> {
    let of_file = |file| {
        let definitions = program.summary(file).into_iter().flat_map(|summary| &summary.definitions);
        let functions = definitions.filter(|(_, definition)| definition.kind == Kind::Function);
        functions.map(move |(name, _)| Part::Definition(NameId::of(name)).of(file))
    };
    scope.iter().flat_map(of_file).collect()
}

impl<'a> Ground<'a> {
    pub fn new(
        program: Program<'a>,
        graph: &'a SymbolGraph,
        functions: &'a FxHashSet<Symbol>,
        evidence: &'a Evidence,
    ) -> Self {
        let files = program.graph();
        let nodes: Vec<_> = evidence.files.iter().map(|file| files.find(&file.path)).collect();
        let known = nodes.iter().flatten().copied().chain(evidence.unloaded.iter().filter_map(|path| files.find(path)));
        // That a module exists can matter to code that lists modules, and never loads it.
        let is_source = |path| (program.store.syntax.reads)(path) && program.store.repo.has(path);
        let is_watched = |file| evidence.sees_imports || (evidence.sees_classes && program.summary(file).is_some());
        let is_module = |file: &Node| files.path(*file).is_some_and(is_source) && is_watched(*file);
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
            test,
            own: FxHashSet::default(),
            entered: FxHashSet::default(),
            entered_before: FxHashSet::default(),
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
            footprint.entered_before.extend(function.filter(|_| !is_own));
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
    /// Why the change is a reason to run the test. What only something before the test opened is none.
    pub fn cause(&self, change: &Drift) -> Option<Hit<'a>> {
        self.in_files(change, |is_own| is_own).or_else(|| self.by_names(change))
    }

    /// Why the test may not do again what it was recorded to do.
    pub fn doubt(&self, since: &Drift) -> Option<Hit<'a>> {
        self.in_files(since, |_| true).or_else(|| self.by_names(since))
    }

    /// A file that it opened, or a module that differs whole.
    fn in_files(&self, drift: &Drift, counts: impl Fn(bool) -> bool) -> Option<Hit<'a>> {
        self.files.iter().filter(|(_, is_own)| counts(*is_own)).find_map(|(used, is_own)| {
            let path = self.ground.evidence.files[used.file()].path.as_str();
            let is_gone = || self.ground.nodes[used.file()].is_none() && !paths::is_among_tests(path);
            let differs = match used {
                Used::Opened(_) => drift.paths.contains(path),
                _ => drift.whole.contains(path) && (*is_own || is_gone()),
            };
            differs.then_some(Hit { path, name: None, is_direct: true })
        })
    }

    fn by_names(&self, drift: &Drift) -> Option<Hit<'a>> {
        let bodies = drift.bodies.iter().filter(|body| self.passes(**body));
        let docstrings = drift.docstrings.iter().filter(|it| self.may_read_docstring(**it));
        let others = drift.others.iter().chain(docstrings).filter(|start| self.can_start(**start));
        let others = others.copied().chain(self.wholly_changed_classes(drift));
        let mut queue = VecDeque::from_iter(bodies.copied().chain(others).map(|start| (start, start)));
        let mut seen = FxHashSet::from_iter(queue.iter().map(|(start, _)| *start));
        while let Some((start, symbol)) = queue.pop_front() {
            if self.own.contains(&symbol) || symbol == Part::Run.of(self.run) {
                let path = self.ground.program.graph().path(start.file)?;
                return Some(Hit { path, name: start.part.name(), is_direct: start == symbol });
            }
            let edges = self.ground.graph.users(symbol).filter(|edge| self.passes(edge.from));
            let users =
                edges.flat_map(|edge| [Some(edge.from), shaped_by(&edge)]).flatten().chain(self.users_of_all(symbol));
            queue.extend(users.filter(|next| seen.insert(*next)).map(|next| (start, next)));
        }
        None
    }

    fn may_read_docstring(&self, of: Symbol) -> bool {
        !self.test.ignores_docstrings || (!self.test.imports_ignore_docstrings && self.is_handed_over(of))
    }

    /// Whether loading some module gives the definition to code that is not known, which may read its docstring.
    fn is_handed_over(&self, start: Symbol) -> bool {
        let runs_on_import = |edge: &Edge| {
            let is_function = self.ground.functions.contains(&edge.from);
            edge.kind != EdgeKind::Annotates
                && self.has_part_in(edge.from.file)
                && (!is_function || self.entered_before.contains(&edge.from))
        };
        // A statement without an effect can still read it, as `HELP = inspect.getdoc(f)` does.
        let is_evaluated = |symbol: Symbol| {
            let users = symbol.part.name().map(|name| self.ground.graph.users(Part::Interface(name).of(symbol.file)));
            let mut edges = users.into_iter().flatten().filter(runs_on_import);
            edges.any(|edge| edge.from.part == Part::Loading && edge.kind == EdgeKind::Uses)
        };
        let (mut seen, mut pending) = (FxHashSet::default(), vec![start]);
        while let Some(symbol) = pending.pop() {
            if is_evaluated(symbol) {
                return true;
            }
            for user in self.ground.graph.users(symbol).filter(runs_on_import).map(|edge| edge.from) {
                if user.part == Part::Effects {
                    return true;
                }
                pending.extend((user.part.name().is_some() && seen.insert(user)).then_some(user));
            }
        }
        false
    }

    /// Whether the file may have had a part in the test. It had none if the recorder would have seen it loaded, and did not.
    fn has_part_in(&self, file: Node) -> bool {
        self.loaded.contains(file) || !self.ground.watched.contains(file)
    }

    /// Whether a difference in this can matter to the test at all.
    fn can_start(&self, symbol: Symbol) -> bool {
        self.has_part_in(symbol.file) || self.is_inlined(symbol)
    }

    /// Whether it gets into the code of its users when they are compiled, so that its class need not be loaded.
    fn is_inlined(&self, symbol: Symbol) -> bool {
        self.ground.evidence.sees_classes
            && matches!(symbol.part, Part::Definition(_))
            && !self.ground.functions.contains(&symbol)
    }

    /// Where the two versions cannot be compared, what is inlined may differ too.
    fn wholly_changed_classes(&self, drift: &Drift) -> Vec<Symbol> {
        let whole = drift.whole.iter().filter(|_| self.ground.evidence.sees_classes);
        whole.filter_map(|path| Some(Part::Namespace.of(self.ground.program.graph().find(path)?))).collect()
    }

    /// Whether a difference can get to the test through this. It cannot through a function that was never entered.
    fn passes(&self, symbol: Symbol) -> bool {
        let is_idle = || self.ground.functions.contains(&symbol) && !self.entered.contains(&symbol);
        // An inlined value gets to the users of its class through these two, which stand for the whole file.
        let is_whole = self.ground.evidence.sees_classes && matches!(symbol.part, Part::Collected | Part::Namespace);
        if self.loaded.contains(symbol.file) { !is_idle() } else { is_whole || self.can_start(symbol) }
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

/// A default or a decorator shows to whoever has the definition, even if it is never entered.
fn shaped_by(edge: &Edge) -> Option<Symbol> {
    match edge.from.part {
        Part::Interface(name) if !matches!(edge.kind, EdgeKind::Annotates | EdgeKind::Aliases) => {
            Some(Part::Definition(name).of(edge.from.file))
        }
        _ => None,
    }
}
