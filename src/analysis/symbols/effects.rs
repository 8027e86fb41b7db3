//! Which steps of an import have effects: those that may change something besides the names that they bind.
//!
//! A step has none only if each of its operations is known to have none, from a model or from the code that it calls.
//! Whether a step fails is another matter, which running it settles.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::resolve::{Meaning, Program};
use super::summary::{Definition, EdgeKind, Kind, Operation, Reference, Root, Step, Verb};
use crate::analysis::files::{Import, Node};
use crate::analysis::fingerprint::fingerprint;

pub struct Effects<'a> {
    pub program: Program<'a>,
    /// By the file, and the fingerprint of an operation in it.
    known_pure: Mutex<FxHashMap<(Node, u64), bool>>,
}

/// What importing a module does, with all that it imports.
#[derive(Default)]
pub struct Trace<'a> {
    /// In order, each with whether it happens for certain.
    pub events: Vec<(Event<'a>, bool)>,
    /// The submodules that it loads. Other files can reach them through their package, with no import of their own.
    pub submodules: BTreeSet<&'a str>,
    seen: FxHashSet<(Event<'a>, bool)>,
    loading: FxHashSet<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event<'a> {
    /// A step with an effect, by its file and its hash.
    Step(Node, u64),
    Module(Node),
    Library(&'a str),
    /// The first module imports the second, which is still loading.
    Cycle(Node, Node),
}

impl<'a> Effects<'a> {
    pub fn new(program: Program<'a>) -> Self {
        Self { program, known_pure: Mutex::default() }
    }

    pub fn has_effect(&self, file: Node, step: &'a Step) -> bool {
        let is_pure = |operation| {
            let is_pure = self.is_pure(file, operation, &mut FxHashSet::default());
            self.known_pure
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert((file, fingerprint(operation)), is_pure);
            is_pure
        };
        step.operations.as_ref().is_none_or(|operations| !operations.iter().all(is_pure))
            || self.program.resolver.has_hidden_effect(&self.program, file, step)
    }

    /// Whether the reference means nothing but plain strings and collections, which run no code when they are used.
    pub fn is_plain_data(&self, file: Node, reference: &Reference) -> bool {
        let found = self.program.resolve(file, reference);
        let is_plain = |meaning: &Meaning<'a>| match *meaning {
            Meaning::Definition { file, definition, .. } => self
                .conditions(file, definition, Verb::CallMethod, true)
                .is_some_and(|making| making.into_iter().all(|it| self.is_pure(file, it, &mut FxHashSet::default()))),
            _ => false,
        };
        found.lacking.is_empty() && found.meanings.iter().all(is_plain)
    }

    /// An operation that is `assumed` is being judged already, so only the others can prove the whole impure.
    fn is_pure(&self, file: Node, operation: &'a Operation, assumed: &mut FxHashSet<(Node, u64)>) -> bool {
        let key = (file, fingerprint(operation));
        let known = self.known_pure.lock().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        if known.is_some() || !assumed.insert(key) {
            return known.unwrap_or(true);
        }
        let (verb, found) = (operation.verb, self.program.resolve(file, &operation.reference));
        let is_pure = |meaning: &Meaning<'a>| match *meaning {
            Meaning::Library(ref name) => self.is_modelled(verb, name),
            Meaning::Module(_) => verb == Verb::Read,
            Meaning::Definition { file, definition, has_attribute, .. } => self
                .conditions(file, definition, verb, has_attribute)
                .is_some_and(|operations| operations.into_iter().all(|next| self.is_pure(file, next, assumed))),
        };
        (verb == Verb::Read || (found.lacking.is_empty() && !found.meanings.is_empty()))
            && found.meanings.iter().all(is_pure)
    }

    /// The operations that must be pure for an operation on a definition to be so. `None` if it never is.
    fn conditions(
        &self,
        file: Node,
        definition: &'a Definition,
        verb: Verb,
        has_attribute: bool,
    ) -> Option<Vec<&'a Operation>> {
        let known = |verb| definition.known_pure.iter().find(|(known, _)| *known == verb).map(|(_, needs)| needs);
        // An object that came out of an effect may run any code when it is read.
        let making = || {
            let steps = &self.program.summary(file)?.steps;
            let lists = definition.steps.iter().map(|step| steps.get(*step as usize)?.operations.as_ref());
            Some(lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        };
        match (verb, has_attribute) {
            (Verb::Read, false) if definition.kind != Kind::Value => Some(Vec::new()),
            (Verb::Read, _) => making(),
            (Verb::CallMethod, true) => known(verb).and_then(|_| making()),
            // It only looked like a method, as `join` does in `from paths import join`.
            (Verb::CallMethod, false) => known(Verb::Call).map(Vec::from_iter),
            (_, false) => known(verb).map(Vec::from_iter),
            (_, true) => None,
        }
    }

    fn is_modelled(&self, verb: Verb, name: &str) -> bool {
        let resolver = self.program.resolver;
        resolver.models().is_some_and(|models| models.allows(verb, name))
            || (verb == Verb::Import && resolver.is_standard_library(name))
    }

    pub fn trace(&self, module: Node) -> Trace<'a> {
        let mut trace = Trace::default();
        self.load(module, true, &mut trace);
        trace
    }

    fn load(&self, module: Node, is_certain: bool, trace: &mut Trace<'a>) {
        let graph = self.program.graph();
        let is_loaded =
            |trace: &Trace| [true, is_certain].iter().any(|how| trace.seen.contains(&(Event::Module(module), *how)));
        if is_loaded(trace) {
            return;
        }
        for package in graph.imported(module, Import::Parent).filter(|package| *package != module) {
            // The users of one that was deleted are affected by that.
            trace.submodules.extend(graph.path(module).filter(|path| self.program.store.repo.has(path)));
            self.load(package, is_certain, trace);
        }
        if !trace.seen.insert((Event::Module(module), is_certain)) {
            return;
        }
        let Some(summary) = self.program.summary(module) else {
            return trace.events.push((Event::Module(module), is_certain));
        };
        trace.loading.insert(module);
        for step in &summary.steps {
            if self.has_effect(module, step) {
                trace.events.push((Event::Step(module, step.hash), is_certain));
                continue;
            }
            for import in step.uses.iter().filter(|name_use| name_use.is_import()) {
                self.import(module, &import.reference, is_certain && import.kind == EdgeKind::Imports, trace);
            }
        }
        trace.loading.remove(&module);
    }

    fn import(&self, file: Node, import: &'a Reference, is_certain: bool, trace: &mut Trace<'a>) {
        let modules = self.program.resolver.loaded_by(&self.program, file, import);
        if let (Root::Specifier(name), []) = (&import.root, &modules[..]) {
            trace.submodules.extend(name.contains('.').then_some(name.as_str()));
            let event = (Event::Library(name), is_certain);
            if !self.is_modelled(Verb::Import, name) && trace.seen.insert(event) {
                trace.events.push(event);
            }
        }
        let graph = self.program.graph();
        for module in modules {
            // A module's own packages are loading whoever imports it.
            let mut packages = std::iter::successors(Some(file), |inner| {
                graph.imported(*inner, Import::Parent).find(|it| it != inner)
            });
            let cycle = (Event::Cycle(file, module), is_certain);
            if trace.loading.contains(&module) && !packages.any(|it| it == module) && trace.seen.insert(cycle) {
                trace.events.push(cycle);
            }
            self.load(module, is_certain, trace);
        }
    }
}
