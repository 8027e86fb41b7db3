//! Makes the symbol graph from summaries.
//!
//! A file's edges follow from the summaries alone, whatever the change is.

use std::rc::Rc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::Effects;
use super::graph::{Edge, PackedEdge, Part, Symbol, SymbolGraph, without_repeats};
use super::resolve::{Found, Meaning, Program};
use super::summary::{Definition, EdgeKind, FileSummary, Kind, NameId, NameUse, Reference, Root, Step};
use crate::analysis::files::{Import, Label, Node, NodeSet};

/// The symbol graph of some nodes of the file graph, its scope. It holds until a file changes.
pub struct Linked {
    pub scope: NodeSet,
    pub graph: SymbolGraph,
    /// For each node that has been linked, the nodes that it passed over because they were out of scope.
    beyond: FxHashMap<Node, Vec<Node>>,
}

impl Linked {
    /// `count` is the number of nodes in the file graph.
    pub fn new(count: usize) -> Self {
        Self { scope: NodeSet::new(count), graph: SymbolGraph::new(count), beyond: FxHashMap::default() }
    }

    /// Links the nodes that are new to the scope, and again each that had passed over one of those. A wider scope only
    /// ever adds edges.
    #[tracing::instrument(skip_all)]
    pub fn widen(&mut self, effects: &Effects, more: &NodeSet) {
        self.scope = self.scope.union(more);
        let scope = &self.scope;
        let is_due = |file: &Node| self.beyond.get(file).is_none_or(|used| used.iter().any(|it| scope.contains(*it)));
        let link = |file| {
            let (edges, beyond, found) = Default::default();
            let mut linker = Linker { program: effects.program, effects, scope, file, edges, beyond, found };
            linker.link();
            (without_repeats(linker.edges), (file, Vec::from_iter(linker.beyond)))
        };
        let (edges, beyond): (Vec<_>, Vec<_>) =
            Vec::from_iter(scope.iter().filter(is_due)).into_par_iter().map(link).unzip();
        self.graph.add(&edges);
        self.beyond.extend(beyond);
    }
}

/// Makes the edges that lead out of one node of the file graph.
struct Linker<'a> {
    program: Program<'a>,
    effects: &'a Effects<'a>,
    scope: &'a NodeSet,
    file: Node,
    /// Each with the file that it leads to.
    edges: Vec<(Node, PackedEdge)>,
    /// The nodes that were passed over because they are out of scope.
    beyond: FxHashSet<Node>,
    /// A file names the same things over and over.
    found: FxHashMap<&'a Reference, Rc<Found<'a>>>,
}

impl<'a> Linker<'a> {
    fn add(&mut self, from: Part, to: Symbol, kind: EdgeKind, line: u32) {
        if self.is_in_scope(to.file) {
            self.edges.push((to.file, PackedEdge::new(Edge { to, from: from.of(self.file), kind, line })));
        }
    }

    /// Notes a node that is not, so that the file is linked again once it is.
    fn is_in_scope(&mut self, node: Node) -> bool {
        let is_in_scope = self.scope.contains(node);
        if !is_in_scope {
            self.beyond.insert(node);
        }
        is_in_scope
    }

    fn search(&mut self, file: Node, reference: &Reference) -> Found<'a> {
        let found = self.program.resolve_within(self.scope, file, reference);
        self.beyond.extend(&found.unsearched);
        found
    }

    fn resolve(&mut self, reference: &'a Reference) -> Rc<Found<'a>> {
        if let Some(found) = self.found.get(reference) {
            return Rc::clone(found);
        }
        let found = Rc::new(self.search(self.file, reference));
        self.found.insert(reference, Rc::clone(&found));
        found
    }

    /// An edge within the file that stands in no line.
    fn include(&mut self, whole: Part, part: Part) {
        self.add(whole, part.of(self.file), EdgeKind::Holds, 0);
    }

    fn link(&mut self) {
        let (graph, file) = (self.program.graph(), self.file);
        if graph.is_run(file) {
            return self.link_run();
        }
        self.include(Part::Everything, Part::Namespace);
        self.include(Part::Namespace, Part::Effects);
        self.include(Part::Namespace, Part::Collected);
        let summary = self.program.summary(file);
        let claimed = summary.map(|summary| claimed_labels(&self.program, summary)).unwrap_or_default();
        for (label, used) in graph.imports(file) {
            self.add(Part::Everything, Part::Everything.of(used), EdgeKind::Uses, 0);
            if label == Import::Parent.into() {
                self.add(Part::Effects, Part::Effects.of(used), EdgeKind::Imports, 0);
                // Once it is loaded, a submodule is an attribute of its package.
                for to in [Part::Namespace.of(file), Part::Submodules.of(file)] {
                    let edge = Edge { to, from: Part::Submodules.of(used), kind: EdgeKind::Holds, line: 0 };
                    self.edges.push((file, PackedEdge::new(edge)));
                }
            } else if label == Import::Implied.into() || label == Import::Package.into() {
                self.add(Part::Effects, Part::Effects.of(used), EdgeKind::MayImport, 0);
            } else if label == Import::Example.into() {
                self.add(Part::Namespace, Part::Namespace.of(used), EdgeKind::Uses, 0);
            } else if !claimed.contains(&label) {
                // An import that no definition accounts for may be used in any way.
                self.add(Part::Effects, Part::Namespace.of(used), EdgeKind::Uses, 0);
            }
        }
        let Some(summary) = summary else { return self.include(Part::Collected, Part::Namespace) };
        for module in
            summary.wildcards.iter().flat_map(|specifier| self.program.imported(file, specifier)).collect::<Vec<_>>()
        {
            [Part::Namespace, Part::Collected]
                .into_iter()
                .for_each(|part| self.add(part, part.of(module), EdgeKind::Aliases, 0));
        }
        summary.steps.iter().for_each(|step| self.link_step(step, self.effects.has_effect(file, step)));
        summary.definitions.iter().for_each(|(name, definition)| self.link_definition(summary, name, definition));
    }

    fn link_run(&mut self) {
        let (program, run) = (self.program, self.file);
        for (how, part) in
            [(Import::Test, Part::Effects), (Import::Plugin, Part::Effects), (Import::Test, Part::Collected)]
        {
            let kind = if part == Part::Effects { EdgeKind::Imports } else { EdgeKind::Uses };
            program.graph().imported(run, how).for_each(|file| self.add(Part::Run, part.of(file), kind, 0));
        }
        for (file, name_use) in program.resolver.runner_uses(&program, run) {
            match name_use.reference.root {
                Root::Itself => self.add(Part::Run, Part::Collected.of(file), name_use.kind, 0),
                _ => {
                    let found = self.search(file, &name_use.reference);
                    self.link_found(Part::Run, &found, name_use.kind, 0);
                }
            }
        }
    }

    fn link_step(&mut self, step: &'a Step, has_effect: bool) {
        for name_use in &step.uses {
            match name_use.kind {
                EdgeKind::Imports | EdgeKind::MayImport => self.link_import(Part::Effects, name_use),
                // The import beside it has the edges.
                EdgeKind::Aliases if name_use.reference.root != Root::Scope => {}
                EdgeKind::Aliases | EdgeKind::Lists => self.link_interface(Part::Loading, name_use),
                _ if has_effect => self.link_use(Part::Effects, name_use),
                _ => self.link_interface(Part::Loading, name_use),
            }
        }
        // A function that runs on import can break the import, even if it has no effect.
        for call in step.operations.iter().flatten().filter(|operation| !has_effect && operation.verb.is_call()) {
            let mut found = self.program.resolve(self.file, &call.reference);
            // A name of this file that means something else now shows when the file is compared.
            found.passed.retain(|(file, _)| *file != self.file);
            found.meanings.retain(|meaning| matches!(meaning, Meaning::Definition { has_attribute: false, .. }));
            self.link_found(Part::Effects, &found, EdgeKind::Calls, step.uses.first().map_or(0, |first| first.line));
        }
    }

    fn link_definition(&mut self, summary: &'a FileSummary, name: &str, definition: &'a Definition) {
        let id = NameId::of(name);
        let (whole, metadata, mut is_module) = (Part::Definition(id), Part::Metadata(id), false);
        for name_use in &definition.uses {
            match name_use.kind {
                EdgeKind::Holds => {
                    let member = NameId::of(&name_use.reference.path);
                    self.add(whole, Part::Definition(member).of(self.file), EdgeKind::Holds, name_use.line);
                    self.include(whole, Part::Metadata(member));
                }
                EdgeKind::Aliases => is_module |= self.link_alias(id, name_use),
                EdgeKind::Annotates => self.link_use(metadata, name_use),
                EdgeKind::Imports | EdgeKind::MayImport => self.link_import(whole, name_use),
                EdgeKind::Lists => {}
                _ => self.link_use(whole, name_use),
            }
        }
        if definition.kind != Kind::Alias {
            let steps = definition.steps.iter().filter_map(|step| summary.steps.get(*step as usize));
            let evaluated = steps.flat_map(|step| &step.uses).filter(|name_use| !name_use.is_import());
            evaluated.for_each(|name_use| self.link_interface(Part::Interface(id), name_use));
        }
        // Only a plain function can be called without getting hold of it.
        if !matches!(definition.kind, Kind::Function | Kind::Alias) {
            self.include(whole, metadata);
        }
        match (definition.is_public, is_module && definition.kind == Kind::Alias) {
            (true, false) => [whole, metadata].into_iter().for_each(|part| self.include(Part::Collected, part)),
            (true, true) => self.include(Part::Namespace, whole),
            (false, _) => self.include(Part::Everything, whole),
        }
    }

    /// Returns whether the alias stands for a module, or for nothing that a change can reach.
    fn link_alias(&mut self, alias: NameId, NameUse { reference, kind, line }: &'a NameUse) -> bool {
        let found = self.resolve(reference);
        self.link_found(Part::Definition(alias), &found, *kind, *line);
        for (file, name) in found.definitions() {
            [Part::Interface, Part::Metadata]
                .iter()
                .for_each(|part| self.add(part(alias), part(name).of(file), *kind, *line));
        }
        found
            .passed
            .iter()
            .for_each(|(file, name)| self.add(Part::Interface(alias), Part::Interface(*name).of(*file), *kind, *line));
        found.definitions().next().is_none() || found.meanings.iter().any(|it| matches!(it, Meaning::Module(_)))
    }

    fn link_use(&mut self, from: Part, NameUse { reference, kind, line }: &'a NameUse) {
        let found = self.resolve(reference);
        // Comparing an object of a class runs its methods.
        let may_run_code = || !found.meanings.is_empty() && !self.effects.is_plain_data(self.file, reference);
        let kind = if *kind == EdgeKind::Inspects && may_run_code() { EdgeKind::Uses } else { *kind };
        self.link_found(from, &found, kind, *line);
    }

    fn link_import(&mut self, from: Part, NameUse { reference, kind, line }: &'a NameUse) {
        let program = self.program;
        let modules = program.resolver.loaded_by(&program, self.file, reference);
        if !modules.iter().any(|module| self.is_in_scope(*module)) {
            return;
        }
        let is_ambiguous = reference
            .root
            .as_import()
            .is_some_and(|how| program.graph().imported(self.file, how).any(|other| other != modules[0]));
        let kind = if is_ambiguous { EdgeKind::MayImport } else { *kind };
        modules.iter().for_each(|module| self.add(from, Part::Effects.of(*module), kind, *line));
        // The imported name matters only if it is missing, or else each new export would affect all importers.
        let found = (!reference.path.is_empty()).then(|| self.resolve(reference));
        found
            .filter(|found| !found.lacking.is_empty())
            .iter()
            .for_each(|found| self.link_found(from, found, EdgeKind::Lists, *line));
    }

    fn link_found(&mut self, from: Part, found: &Found, kind: EdgeKind, line: u32) {
        found.passed.iter().for_each(|(file, name)| self.add(from, Part::Interface(*name).of(*file), kind, line));
        // A name that is made at run time can come from anything that its module has.
        for module in found.lacking.iter().filter(|_| !matches!(kind, EdgeKind::Mentions | EdgeKind::Lists)) {
            self.link_module(from, *module, kind, line);
        }
        for meaning in &found.meanings {
            match *meaning {
                Meaning::Definition { file, name, has_attribute, .. } => {
                    let name = NameId::of(name);
                    self.add(from, Part::Definition(name).of(file), kind, line);
                    // No import statement goes with a name in a string.
                    if kind == EdgeKind::Mentions {
                        self.add(from, Part::Effects.of(file), kind, line);
                    }
                    if has_attribute || !matches!(kind, EdgeKind::Calls | EdgeKind::Aliases) {
                        self.add(from, Part::Metadata(name).of(file), kind, line);
                    }
                }
                Meaning::Module(_) if kind == EdgeKind::Lists => {}
                Meaning::Module(module) => self.link_module(from, module, kind, line),
                Meaning::Library(ref name) => self.link_reflection(from, name, line),
            }
        }
    }

    fn link_module(&mut self, from: Part, module: Node, kind: EdgeKind, line: u32) {
        [Part::Namespace, Part::Submodules].into_iter().for_each(|part| self.add(from, part.of(module), kind, line));
    }

    /// For code that evaluates a name on import, and calls nothing in it.
    fn link_interface(&mut self, from: Part, NameUse { reference, kind, line }: &'a NameUse) {
        let found = self.resolve(reference);
        for (file, name) in found.definitions().chain(found.passed.iter().copied()) {
            self.add(from, Part::Interface(name).of(file), *kind, *line);
        }
        for meaning in found
            .meanings
            .iter()
            .filter(|_| from == Part::Loading && matches!(kind, EdgeKind::Uses | EdgeKind::Inspects))
        {
            match *meaning {
                Meaning::Module(module) => self.add(from, Part::Loading.of(module), *kind, *line),
                Meaning::Definition { file, name, has_attribute: true, .. } => {
                    self.add(from, Part::Metadata(NameId::of(name)).of(file), *kind, *line)
                }
                _ => {}
            }
        }
    }

    fn link_reflection(&mut self, from: Part, library: &str, line: u32) {
        let Some(reflection) = self.program.resolver.models().map(|models| &models.reflection) else { return };
        let (graph, file) = (self.program.graph(), self.file);
        if reflection.own_module.has(library) {
            self.add(from, Part::Namespace.of(file), EdgeKind::Uses, line);
        } else if reflection.anything.has(library) {
            self.add(from, Part::Everything.of(file), EdgeKind::Uses, line);
        } else if reflection.source_text.has(library) {
            graph
                .with_imports([file])
                .iter()
                .for_each(|read| self.add(from, Part::Text.of(read), EdgeKind::Uses, line));
        }
    }
}

/// The labels of the imports that some use in the summary accounts for.
fn claimed_labels(program: &Program, summary: &FileSummary) -> FxHashSet<Label> {
    let of_definitions = summary.definitions.values().flat_map(|definition| &definition.uses);
    let uses = of_definitions.chain(summary.steps.iter().flat_map(|step| &step.uses));
    let imports = uses.filter(|name_use| name_use.reference.root.as_import().is_some());
    imports.flat_map(|name_use| program.resolver.labels(&name_use.reference)).collect()
}
