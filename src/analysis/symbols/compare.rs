//! What differs between two versions of a file: the nodes of the symbol graph at which a change starts.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::effects::Effects;
use super::graph::Part;
use super::resolve::Program;
use super::summary::{Definition, FileSummary, Kind, NameId, NameUse, Step, Syntax};
use crate::analysis::files::{Import, Label, Node};
use crate::repo::paths;

/// How much of a definition changed, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Body,
    Doc,
    BodyAndDoc,
    /// Also that it was added or removed.
    Interface,
}

#[derive(Debug, Default, PartialEq)]
pub struct Difference {
    pub definitions: BTreeMap<String, Extent>,
    /// Importing it does something else than before.
    pub has_other_effects: bool,
    /// Something was added, removed, moved or given another interface.
    pub has_other_skeleton: bool,
    /// Text changed that can keep it from compiling.
    pub has_other_code: bool,
}

impl Difference {
    pub fn is_layout_only(&self) -> bool {
        *self == Self::default()
    }

    /// The functions whose bodies changed.
    pub fn bodies(&self) -> impl Iterator<Item = Part> {
        let bodies = self.definitions.iter().filter(|(_, extent)| matches!(extent, Extent::Body | Extent::BodyAndDoc));
        bodies.map(|(name, _)| Part::Definition(NameId::of(name)))
    }

    /// The other parts that changed, apart from the text.
    pub fn beyond_bodies(&self) -> Vec<Part> {
        self.interfaces().into_iter().chain(self.docstrings()).collect()
    }

    pub fn docstrings(&self) -> impl Iterator<Item = Part> {
        let changed = self.definitions.iter().filter(|(_, extent)| matches!(extent, Extent::Doc | Extent::BodyAndDoc));
        changed.map(|(name, _)| Part::Metadata(NameId::of(name)))
    }

    /// What changed that matters before any function is called.
    pub fn interfaces(&self) -> Vec<Part> {
        let mut parts = Vec::from_iter(self.has_other_effects.then_some(Part::Effects));
        if self.has_other_skeleton {
            parts.extend([Part::Loading, Part::Collected, Part::Namespace]);
        }
        for (name, _) in self.definitions.iter().filter(|(_, extent)| **extent == Extent::Interface) {
            parts.extend([Part::Metadata, Part::Definition, Part::Interface].map(|part| part(NameId::of(name))));
        }
        parts
    }
}

/// The changed files as they were. A file that is left out counts as changed whole.
pub struct Earlier {
    /// `None` for a new file.
    pub texts: BTreeMap<String, Option<String>>,
    summaries: Vec<(String, FileSummary)>,
}

impl Earlier {
    /// It needs no graph, and so can be read while one is linked.
    pub fn new(syntax: &Syntax, texts: BTreeMap<String, Option<String>>) -> Self {
        let summarize = |(path, text): (&String, &Option<String>)| {
            let old = text.as_ref().map_or(Some(FileSummary::default()), |text| (syntax.summarize)(path, text))?;
            Some((path.clone(), old))
        };
        // Source among fixtures is mostly read as data.
        let summaries = texts.par_iter().filter(|(path, _)| !paths::is_fixture(path)).filter_map(summarize).collect();
        Self { texts, summaries }
    }
}

/// It takes the summaries out of `before`, and leaves the texts.
#[tracing::instrument(skip_all)]
pub fn compare_all(now: &Effects, before: &mut Earlier) -> BTreeMap<Node, Difference> {
    let (store, graph) = (now.program.store, now.program.graph());
    let place = |(path, old): (String, _)| Some((graph.find(&path).filter(|file| store.get(*file).is_some())?, old));
    let earlier: BTreeMap<_, _> = std::mem::take(&mut before.summaries).into_par_iter().filter_map(place).collect();
    let then = Effects::new(Program { earlier: Some(&earlier), ..now.program });
    let differ = |(&file, old): (&Node, _)| {
        let mut difference = compare(file, (&then, old), (now, store.get(file)?));
        let is_bystander = |importer: Node| {
            let mut labels = graph.imports(importer).filter(|(_, used)| *used == file).map(|(label, _)| label);
            let of_groups = [Import::Member, Import::Package].map(Label::from);
            !earlier.contains_key(&importer) && labels.any(|label| !of_groups.contains(&label))
        };
        // A new file takes the place of whatever its unchanged importers used to get.
        let path = graph.path(file)?;
        difference.has_other_effects |= before.texts[path].is_none() && graph.importers(file).any(is_bystander);
        difference.has_other_effects |= !store.repo.has(path);
        Some((file, difference))
    };
    earlier.par_iter().filter_map(differ).collect()
}

fn compare<'a, 'b>(
    file: Node,
    (then, old): (&Effects<'a>, &'a FileSummary),
    (now, new): (&Effects<'b>, &'b FileSummary),
) -> Difference {
    let has_other_skeleton = old.skeleton() != new.skeleton();
    let mut difference = Difference { has_other_skeleton, ..Difference::default() };
    let (old_order, new_order) = (ordered_steps(then, file, old), ordered_steps(now, file, new));
    let hashes = |order: &[Option<u64>]| Vec::from_iter(order.iter().flatten().copied());
    if hashes(&old_order) != hashes(&new_order) {
        let (before, after) = (then.trace(file), now.trace(file));
        difference.has_other_effects = before.events != after.events || !before.submodules.is_subset(&after.submodules);
    }
    let (old_ranks, new_ranks) = (ranks(&old_order, &new_order), ranks(&new_order, &old_order));
    // What an effect can see, and what it has done by then, depends on where a definition stands among the effects.
    let place = |definition: &Definition, ranks: &[usize]| {
        Vec::from_iter(definition.steps.iter().map(|step| ranks.get(*step as usize).copied()))
    };
    for name in BTreeSet::from_iter(old.definitions.keys().chain(new.definitions.keys())) {
        let extent = match (old.definitions.get(name), new.definitions.get(name)) {
            (Some(old), Some(new))
                if (old.kind, old.hashes.interface) == (new.kind, new.hashes.interface)
                    && place(old, &old_ranks) == place(new, &new_ranks) =>
            {
                match (old.hashes.body == new.hashes.body, old.hashes.doc == new.hashes.doc) {
                    (true, true) => continue,
                    (false, true) => Extent::Body,
                    (true, false) => Extent::Doc,
                    (false, false) => Extent::BodyAndDoc,
                }
            }
            _ => Extent::Interface,
        };
        difference.definitions.insert(name.clone(), extent);
    }
    // Nothing leads to a member that is gone, and its owner may stand in another file.
    for (owner, _) in old
        .definitions
        .keys()
        .filter(|name| !new.definitions.contains_key(*name))
        .filter_map(|name| name.rsplit_once('.'))
    {
        difference.definitions.insert(owner.into(), Extent::Interface);
    }
    difference.has_other_code = has_other_skeleton
        || old.other_text != new.other_text
        || difference.definitions.values().any(|extent| *extent != Extent::Doc);
    difference
}

/// For each step, its hash if its place in the order matters: it has an effect, imports something, or is one of several
/// that give a variable its value.
fn ordered_steps<'a>(effects: &Effects<'a>, file: Node, summary: &'a FileSummary) -> Vec<Option<u64>> {
    let variables = summary.definitions.values().filter(|it| it.kind == Kind::Value && it.steps.len() > 1);
    let assignments: FxHashSet<_> = variables.flat_map(|variable| &variable.steps).collect();
    let matters = |index, step: &'a Step| {
        assignments.contains(&index) || step.uses.iter().any(NameUse::is_import) || effects.has_effect(file, step)
    };
    (0..).zip(&summary.steps).map(|(index, step)| matters(index, step).then_some(step.hash)).collect()
}

/// For each step, how many steps before it matter and are in the other version too.
fn ranks(order: &[Option<u64>], other: &[Option<u64>]) -> Vec<usize> {
    let shared: FxHashSet<_> = other.iter().flatten().collect();
    let count = |rank: &mut usize, hash: &Option<u64>| {
        Some(std::mem::replace(rank, *rank + usize::from(hash.is_some_and(|hash| shared.contains(&hash)))))
    };
    order.iter().scan(0, count).collect()
}
