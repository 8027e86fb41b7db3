//! Whether a file that kept its effects may still load differently: by what it imports or names.

use std::collections::{HashMap, HashSet};

use super::compare::{Difference, Part};
use super::library::{Library, submodule};
use super::outline::{Arguments, Handoff, Outline, Reference, Signature, TOP, Use};
use super::{MEMBER, PARENT};
use crate::analysis::files::graph::Node;

impl Library<'_> {
    pub(super) fn loads_differently(&self, file: Node, difference: &Difference, changed: &HashSet<Node>) -> bool {
        let Some(outline) = self.outline(file) else { return true };
        let is_bystander = |importer: Node| {
            !changed.contains(&importer) && !self.graph.imported(importer, MEMBER).any(|member| member == file)
        };
        if difference.is_new_file && self.graph.importers(file).any(is_bystander) {
            // It takes the place of something that those files used to get.
            return true;
        }
        let lacks = |handoffs: &[Handoff], handoff: &Handoff| !handoffs.iter().any(|other| other.code == handoff.code);
        if outline
            .handoffs
            .iter()
            .any(|handoff| lacks(&difference.old_handoffs, handoff) && !self.is_harmless(file, handoff))
            || difference
                .old_handoffs
                .iter()
                .any(|handoff| lacks(&outline.handoffs, handoff) && !self.only_wraps(file, handoff))
        {
            return true;
        }
        let mut eager = outline.definitions[TOP].references.iter().filter(|reference| reference.usage <= Use::Reads);
        let is_new = |reference: &Reference| !difference.old_loads.contains(reference);
        let is_broken = |reference: &Reference| is_new(reference) && self.resolve(file, reference, None).is_missing;
        let has_new_headers = difference.changed.iter().any(|(_, part)| *part == Part::Header);
        (has_new_headers && eager.any(is_broken)) || self.imports_differently(file, outline, &difference.old_loads)
    }

    /// A decorator of the repository that only wraps, checks nothing, and is given arguments that fit.
    fn is_harmless(&self, file: Node, handoff: &Handoff) -> bool {
        let found = self.resolve(file, &handoff.wrapper, None);
        let one = Arguments { positional: 1, keywords: Vec::new() };
        let fits =
            |signature: &Signature| signature.accepts(if handoff.is_factory { &handoff.arguments } else { &one });
        let is_own = self.ends(&found).next().is_some();
        (is_own || !handoff.is_factory)
            && self.only_wraps(file, handoff)
            && self.ends(&found).all(|(_, end)| end.signature.as_ref().is_some_and(fits))
    }

    fn imports_differently(&self, file: Node, outline: &Outline, before: &[Reference]) -> bool {
        let (kept, added): (Vec<_>, Vec<_>) = outline.loads().partition(|load| before.contains(load));
        let (still, removed): (Vec<_>, Vec<_>) = before.iter().partition(|load| kept.contains(load));
        let order = |loads: &[&Reference]| {
            let mut seen = HashSet::new();
            let specifiers = loads.iter().filter_map(|load| load.module.clone());
            specifiers
                .filter(|specifier| !(self.syntax.is_standard)(specifier) && seen.insert(specifier.clone()))
                .collect::<Vec<_>>()
        };
        if order(&kept) != order(&still) {
            return true;
        }
        if added.is_empty() && removed.is_empty() {
            return false;
        }
        let modules =
            |loads: &[&Reference]| loads.iter().flat_map(|load| self.loaded_by(file, load)).collect::<Vec<_>>();
        let anyway = self.closure(modules(&kept).into_iter().chain(self.graph.imported(file, PARENT)), file, true);
        let others = anyway.iter().filter_map(|module| self.outline(*module)).flat_map(Outline::loads);
        let packages: HashSet<_> = others.chain(kept.iter().copied()).filter_map(package_of).collect();
        // Nothing is known of a foreign package, not even that it is installed.
        let is_new_package = |from: Node, load: &Reference| {
            let specifier = load.module.as_deref().unwrap_or_default();
            self.loaded_by(from, load).is_empty()
                && !(self.syntax.is_standard)(specifier)
                && package_of(load).is_none_or(|name| !packages.contains(name) || self.locate(from, name).is_some())
        };
        let matters = |module: &Node| {
            self.outline(*module).is_none_or(|outline| {
                outline.effects > 0
                    || !outline.handoffs.iter().all(|handoff| self.is_harmless(*module, handoff))
                    || outline.loads().any(|load| is_new_package(*module, load))
            })
        };
        let is_deleted = |module: &Node| self.definition((*module, TOP)).is_some_and(|top| top.is_gone);
        let (gained, lost) = (self.closure(modules(&added), file, true), self.closure(modules(&removed), file, true));
        self.upsets_order(file, &kept, &added)
            || added.iter().chain(&removed).any(|load| is_new_package(file, load))
            || gained.iter().any(|module| *module != file && !anyway.contains(module) && matters(module))
            // Other files may have relied on this one to load it.
            || lost.iter().any(|module| *module != file && !anyway.contains(module) && !gained.contains(module) && (!is_deleted(module) || matters(module)))
    }

    /// The modules that an import loads, the most specific last. It may be an import that the file no longer has.
    fn loaded_by(&self, file: Node, load: &Reference) -> Vec<Node> {
        let specifier = load.module.clone().unwrap_or_default();
        let inner = load.path.first().filter(|_| self.syntax.has_submodules).map(|name| submodule(&specifier, name));
        let modules = |specifier: String| {
            let known: Vec<_> = self.graph.imported(file, &specifier).collect();
            if known.is_empty() { Vec::from_iter(self.locate(file, &specifier)) } else { known }
        };
        [specifier].into_iter().chain(inner).flat_map(modules).collect()
    }

    /// Whether, with the added imports, some module may be asked for a name while it is still loading.
    fn upsets_order(&self, file: Node, kept: &[&Reference], added: &[&Reference]) -> bool {
        if !self.closure(added.iter().filter_map(|load| self.awaited_by(file, load)), file, false).contains(&file) {
            return false;
        }
        // There is a cycle. But if the outermost package loads the file, everyone meets that cycle in the same order.
        let package = self.packages_around(file).last().unwrap_or(file);
        let replay = |own| {
            let mut replay = Replay { library: self, file, own, states: HashMap::new(), early: HashSet::new() };
            replay.load(package);
            replay
        };
        let (before, now) = (replay(Some(kept)), replay(None));
        !now.states.contains_key(&file)
            || !now.early.is_subset(&before.early)
            || (package == file && self.locate(file, "/__init__") != Some(file))
    }

    /// The file, then each package around it.
    fn packages_around(&self, file: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(file), |inner| self.graph.imported(*inner, PARENT).next()).take(64)
    }

    /// The module that must be complete for an import to succeed. A package around the file is loading already.
    fn awaited_by(&self, file: Node, load: &Reference) -> Option<Node> {
        let is_around =
            |module: &Node| load.path.is_empty() && self.packages_around(file).any(|package| package == *module);
        self.loaded_by(file, load).pop().filter(|module| !is_around(module))
    }

    /// All that loading these modules loads, without going on from `stop`.
    fn closure(&self, modules: impl IntoIterator<Item = Node>, stop: Node, with_parents: bool) -> HashSet<Node> {
        let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(modules));
        while let Some(module) = pending.pop() {
            if !seen.insert(module) || module == stop {
                continue;
            }
            for load in self.outline(module).into_iter().flat_map(Outline::loads) {
                pending.extend(if with_parents {
                    self.loaded_by(module, load)
                } else {
                    Vec::from_iter(self.awaited_by(module, load))
                });
            }
            pending.extend(self.graph.imported(module, PARENT).filter(|_| with_parents));
        }
        seen
    }
}

/// Goes through the imports in the order of their execution.
struct Replay<'a> {
    library: &'a Library<'a>,
    file: Node,
    /// The imports to take for `file`, in place of those that it has.
    own: Option<&'a [&'a Reference]>,
    /// For each module that has begun to load, whether it has finished.
    states: HashMap<Node, bool>,
    /// The imports that meet a module which has not.
    early: HashSet<(Node, &'a Reference)>,
}

impl Replay<'_> {
    fn load(&mut self, module: Node) {
        let library = self.library;
        if self.states.contains_key(&module) {
            return;
        }
        library.graph.imported(module, PARENT).take(1).for_each(|package| self.load(package));
        if self.states.contains_key(&module) {
            return;
        }
        self.states.insert(module, false);
        let own = self.own.filter(|_| module == self.file).map(<[_]>::to_vec);
        for load in own.unwrap_or_else(|| library.outline(module).into_iter().flat_map(Outline::loads).collect()) {
            library.loaded_by(module, load).into_iter().for_each(|loaded| self.load(loaded));
            if library.awaited_by(module, load).is_some_and(|awaited| self.states.get(&awaited) == Some(&false)) {
                self.early.insert((module, load));
            }
        }
        self.states.insert(module, true);
    }
}

fn package_of(load: &Reference) -> Option<&str> {
    let specifier = load.module.as_deref()?;
    specifier.split('.').next().filter(|name| !name.is_empty())
}
