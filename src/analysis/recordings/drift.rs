//! How the working tree differs from the one that was recorded.

use std::collections::{BTreeMap, HashSet};

use super::evidence::{Evidence, File};
use crate::analysis::files::Node;
use crate::analysis::symbols::compare::{Difference, Earlier, compare_all};
use crate::analysis::symbols::effects::Effects;
use crate::analysis::symbols::graph::{Part, Symbol};
use crate::repo::files::{self, Encoding};

/// A difference between two trees, as a walk by names starts from it.
#[derive(Default)]
pub struct Drift {
    /// The paths whose bytes differ.
    pub paths: HashSet<String>,
    /// Of those, the ones that could not be compared by their parts.
    pub whole: HashSet<String>,
    /// These matter only if they were entered.
    pub bodies: Vec<Symbol>,
    /// These matter only if docstrings were read.
    pub docstrings: Vec<Symbol>,
    /// Interfaces, effects and texts, which matter to all that uses them.
    pub others: Vec<Symbol>,
}

impl Drift {
    pub fn new(effects: &Effects, paths: HashSet<String>, differences: &BTreeMap<Node, Difference>) -> Self {
        let mut drift = Self::default();
        for path in &paths {
            let file = effects.program.graph().find(path);
            let parts = match file.and_then(|file| Some((file, differences.get(&file)?))) {
                Some((file, difference)) => {
                    drift.bodies.extend(difference.bodies().map(|part| part.of(file)));
                    drift.docstrings.extend(difference.docstrings().map(|part| part.of(file)));
                    difference.interfaces()
                }
                None => {
                    drift.whole.insert(path.clone());
                    vec![Part::Effects]
                }
            };
            drift.others.extend(parts.into_iter().chain([Part::Text]).filter_map(|part| Some(part.of(file?))));
        }
        drift.others.sort_unstable();
        drift.bodies.sort_unstable();
        Self { paths, ..drift }
    }

    /// `at_base` has the changed files' texts at the base, and `differs` tells a file that is not as it was.
    pub fn since(
        evidence: &Evidence,
        effects: &Effects,
        at_base: &BTreeMap<String, Option<String>>,
        differs: impl Fn(&File) -> bool,
    ) -> Self {
        let (store, graph) = (effects.program.store, effects.program.graph());
        let differing: Vec<_> = evidence.files.iter().filter(|file| differs(file)).collect();
        let sources = || differing.iter().filter(|file| (store.syntax.reads)(&file.path));
        let recorded = |file: &File, text: Option<&String>| {
            let encoding =
                files::read(store.repo.root.join(&file.path)).map_or(Encoding::Utf8, |now| Encoding::of(&now));
            let text = text.filter(|text| encoding.is_utf8() && file.had(text, encoding != Encoding::Utf8))?;
            Some((file.path.clone(), Some(text.clone())))
        };
        let at_hand = |file: &&File| {
            recorded(file, file.text.as_ref()).or_else(|| recorded(file, at_base.get(&file.path)?.as_ref()))
        };
        let mut before: BTreeMap<_, _> = sources().filter_map(at_hand).collect();
        let lacking = sources().map(|file| file.path.as_str()).filter(|path| !before.contains_key(*path));
        let committed = store.repo.at_commit(evidence.commit.clone()).earlier_texts(lacking);
        before.extend(sources().filter_map(|file| recorded(file, committed.get(&file.path)?.as_ref())));

        // What the tests can import now, and could not then, counts as new.
        let known: HashSet<_> =
            evidence.files.iter().map(|file| &file.path).chain(&evidence.unloaded).map(String::as_str).collect();
        let importable = graph.with_imports(evidence.tests.keys().filter_map(|id| graph.run_of(id)));
        let new: Vec<_> =
            importable.iter().filter_map(|file| graph.path(file)).filter(|path| !known.contains(path)).collect();
        before.extend(new.iter().filter(|path| (store.syntax.reads)(path)).map(|path| ((*path).into(), None)));
        let gone = evidence.unloaded.iter().map(String::as_str).filter(|path| !store.repo.has(path));
        let paths = differing.iter().map(|file| file.path.as_str()).chain(new).chain(gone).map(String::from).collect();
        let mut drift = Self::new(effects, paths, &compare_all(effects, &mut Earlier::new(store.syntax, before)));
        // Each test has its own fingerprints of these, so they matter here only to those that opened them.
        let manifests = evidence.tests.values().flat_map(|test| test.manifests.keys());
        let manifests: HashSet<_> = manifests.filter_map(|path| graph.find(path)).collect();
        drift.others.retain(|start| !manifests.contains(&start.file));
        drift
    }

    pub fn files(&self) -> impl Iterator<Item = Node> {
        self.bodies.iter().chain(&self.docstrings).chain(&self.others).map(|symbol| symbol.file)
    }
}
