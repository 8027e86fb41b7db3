//! Which cases the evidence lets a change pass by.
//!
//! Evidence adds a test whenever the test ran or opened something that changed. It spares a case only while the
//! environment, and all that the test loaded apart from the bodies of functions, are as they were when it was recorded.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tamiz_actors::protocol::{Edge, Recording, StaticDepsParams};

use super::evidence::{Evidence, File, Part, Test, content_of, has_bit, skeleton_of};
use crate::analysis::files::Node;
use crate::analysis::symbols::compare::{Difference, Extent};
use crate::analysis::symbols::store::SummaryStore;
use crate::analysis::symbols::summary::FileSummary;
use crate::repo::paths;

/// What the evidence is held against, beside the files.
pub struct Surroundings<'a> {
    /// A fingerprint of the tools and packages that run the tests of a folder.
    pub installed: &'a dyn Fn(&str) -> String,
    /// Whether there still is a test with this id.
    pub is_test: &'a dyn Fn(&str) -> bool,
}

/// Holds evidence against the working tree.
pub struct EvidenceChecker<'a> {
    store: &'a SummaryStore<'a>,
    differences: &'a BTreeMap<Node, Difference>,
    /// Newest first.
    recordings: Vec<(&'a Recording, Evidence)>,
    changed: BTreeSet<&'a str>,
    surroundings: &'a Surroundings<'a>,
    contents: RefCell<HashMap<String, String>>,
    environments: RefCell<HashMap<String, String>>,
}

/// What the recordings of one test say together.
#[derive(Default)]
struct Verdict {
    /// A changed file that it ran or opened, with the function if it was one.
    cause: Option<(String, Option<String>)>,
    spared: BTreeSet<String>,
    /// Every case that the newest recording knows, if that recording holds.
    cases: Option<BTreeSet<String>>,
    is_judged: bool,
}

impl<'a> EvidenceChecker<'a> {
    pub fn new(
        store: &'a SummaryStore<'a>,
        differences: &'a BTreeMap<Node, Difference>,
        before: &BTreeMap<String, Option<String>>,
        params: &'a StaticDepsParams,
        surroundings: &'a Surroundings<'a>,
    ) -> Self {
        let read = |recording: &'a Recording| Some((recording, Evidence::read(&recording.data, store, before)?));
        Self {
            store,
            differences,
            recordings: params.recordings.iter().filter_map(read).collect(),
            changed: params.changed_files.iter().map(String::as_str).collect(),
            surroundings,
            contents: RefCell::default(),
            environments: RefCell::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.recordings.is_empty()
    }

    fn tests<'s>(
        &'s self,
        (recording, evidence): &'s (&Recording, Evidence),
    ) -> impl Iterator<Item = (&'s str, &'s Test)> {
        let known = recording.tests.iter().filter(|id| (self.surroundings.is_test)(id));
        known.filter_map(|id| Some((id.as_str(), evidence.tests.get(id)?)))
    }

    /// The files in which a test was seen to run a function that has changed. That test runs, and loads them.
    pub fn entered_files(&self) -> HashSet<Node> {
        let causes =
            self.recordings.iter().flat_map(|pair| self.tests(pair).filter_map(|(_, test)| self.cause(&pair.1, test)));
        causes.filter_map(|(path, function)| function.and(self.store.graph.find(&path))).collect()
    }

    /// Amends the edges, by test. The tests in `opaque` may also read or start what changed. Those in `beyond_bodies`
    /// depend on more of the change than evidence can speak of.
    pub fn amend(&self, edges: &mut BTreeMap<String, Edge>, opaque: &HashSet<String>, beyond_bodies: &HashSet<String>) {
        let mut verdicts: BTreeMap<&str, Verdict> = BTreeMap::new();
        for pair @ (_, evidence) in &self.recordings {
            let starts_alike = !opaque.is_empty() && self.starts_alike(evidence);
            for (id, test) in self.tests(pair) {
                let verdict = verdicts.entry(id).or_default();
                verdict.cause = verdict.cause.take().or_else(|| self.cause(evidence, test));
                let is_newest = !std::mem::replace(&mut verdict.is_judged, true);
                if (edges.contains_key(id) || verdict.cause.is_some())
                    && (starts_alike || !opaque.contains(id))
                    && self.has_environment(id, test)
                    && self.holds(evidence, test)
                {
                    self.spare(evidence, test, is_newest, verdict);
                }
            }
        }
        for (id, verdict) in verdicts {
            if let Some((path, function)) = &verdict.cause {
                let definitions = Vec::from_iter(function.iter().map(|name| format!("{path}::{name}")));
                edges.insert(id.into(), Edge { origin: "runtime".into(), definitions, ..Edge::new(id, path) });
            }
            let (Some(cases), Some(edge)) = (verdict.cases.filter(|_| !beyond_bodies.contains(id)), edges.get_mut(id))
            else {
                continue;
            };
            edge.spares = cases.intersection(&verdict.spared).filter(|case| *case != id).cloned().collect();
            if cases.is_subset(&verdict.spared) {
                edges.remove(id);
            }
        }
    }

    /// A changed file that the test was seen to run or open, with the function if it was one.
    fn cause(&self, evidence: &Evidence, test: &Test) -> Option<(String, Option<String>)> {
        let mut parts = test.parts.iter().map(|part| &evidence.parts[*part]).enumerate();
        let (_, Part(file, function)) =
            parts.find(|(bit, part)| has_bit(&test.seen, *bit) && self.is_in_change(evidence, part))?;
        Some((evidence.files[*file].path.clone(), function.as_ref().map(|(name, _)| name.clone())))
    }

    /// Whether plugins, and whatever else runs before the cases, would do as they did.
    fn starts_alike(&self, evidence: &Evidence) -> bool {
        let is_same = |loading: &Test| self.holds(evidence, loading) && self.differing(evidence, loading).is_empty();
        evidence.loading.as_ref().is_some_and(is_same)
    }

    /// The bits of the parts that are not as they were.
    fn differing(&self, evidence: &Evidence, test: &Test) -> Vec<usize> {
        let differs = |part: &Part| self.is_in_change(evidence, part) || !self.is_as_recorded(evidence, part);
        (0..test.parts.len()).filter(|bit| differs(&evidence.parts[test.parts[*bit]])).collect()
    }

    fn spare(&self, evidence: &Evidence, test: &Test, is_newest: bool, verdict: &mut Verdict) {
        if is_newest {
            verdict.cases = Some(test.cases.keys().chain(&test.unproven).cloned().collect());
        }
        let differing = self.differing(evidence, test);
        let is_spared = |(case, bits): &(&String, &String)| {
            !test.unproven.contains(*case) && !differing.iter().any(|bit| has_bit(bits, *bit))
        };
        verdict.spared.extend(test.cases.iter().filter(is_spared).map(|(case, _)| case.clone()));
    }

    fn has_environment(&self, id: &str, test: &Test) -> bool {
        let folder = paths::parent(id);
        *self.environments.borrow_mut().entry(folder.into()).or_insert_with(|| (self.surroundings.installed)(folder))
            == test.environment
    }

    fn holds(&self, evidence: &Evidence, test: &Test) -> bool {
        let is_compared =
            |file: &File| !self.changed.contains(file.path.as_str()) || self.difference(&file.path).is_some();
        let has_skeleton = |file: &File| {
            let now = self.summary(&file.path).and_then(|summary| skeleton_of(self.store.repo, &file.path, summary));
            now.is_some() && now == file.skeleton
        };
        let files = |indexes: &'_ [usize]| indexes.iter().map(|file| &evidence.files[*file]).collect::<Vec<_>>();
        files(&test.unseen).into_iter().all(|file| self.is_same(file) && !self.changed.contains(file.path.as_str()))
            && files(&test.watched)
                .into_iter()
                .all(|file| is_compared(file) && (self.is_same(file) || has_skeleton(file)))
    }

    fn is_in_change(&self, evidence: &Evidence, Part(file, function): &Part) -> bool {
        let path = &evidence.files[*file].path;
        match function.as_ref().zip(self.difference(path)) {
            Some(((name, _), difference)) => {
                difference.definitions.get(name).is_some_and(|extent| *extent != Extent::Doc)
            }
            None => self.changed.contains(path.as_str()),
        }
    }

    fn is_as_recorded(&self, evidence: &Evidence, Part(file, function): &Part) -> bool {
        let file = &evidence.files[*file];
        self.is_same(file)
            || function.as_ref().is_some_and(|(name, body)| {
                let definition = self.summary(&file.path).and_then(|summary| summary.definitions.get(name));
                definition.is_some_and(|definition| definition.hashes.body == *body)
            })
    }

    fn is_same(&self, file: &File) -> bool {
        *self.contents.borrow_mut().entry(file.path.clone()).or_insert_with(|| content_of(self.store.repo, &file.path))
            == file.content
    }

    fn summary(&self, path: &str) -> Option<&FileSummary> {
        self.store.get(self.store.graph.find(path)?)
    }

    fn difference(&self, path: &str) -> Option<&Difference> {
        self.differences.get(&self.store.graph.find(path)?)
    }
}
