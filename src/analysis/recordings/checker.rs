//! Holds the evidence against a change.
//!
//! Evidence adds a test if the change reaches something that the test used. It spares one if nothing that the test used
//! differs from when it passed, whatever the base is.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rayon::prelude::*;
use tamiz_actors::protocol::{Edge, Recording, StaticDepsParams};

use super::data::{DataDrift, Readers};
use super::drift::Drift;
use super::evidence::{Ending, Evidence, File, Test, content_of};
use super::footprint::{Ground, Hit, functions_in};
use super::surroundings::Surroundings;
use super::trace::States;
use super::upgrade;
use crate::analysis::files::{Import, Node};
use crate::analysis::symbols::compare::Difference;
use crate::analysis::symbols::effects::Effects;
use crate::analysis::symbols::graph::Part;
use crate::analysis::symbols::propagate::Propagator;
use crate::analysis::symbols::summary::NameId;
use crate::repo::memo::Memo;
use crate::repo::paths;

pub struct Change<'a> {
    pub paths: &'a [String],
    /// The texts of the changed source files at the base.
    pub before: &'a BTreeMap<String, Option<String>>,
    pub differences: &'a BTreeMap<Node, Difference>,
    /// The modules of which only all their loaders can show that they still load.
    pub unproven: &'a [Node],
    /// The tests that also depend on the change other than by its names.
    pub naming: &'a HashSet<String>,
    /// What `compare_data` gave.
    pub data: &'a [DataDrift],
}

pub struct EvidenceChecker<'a> {
    effects: &'a Effects<'a>,
    /// Newest first.
    recordings: Vec<(&'a Recording, Evidence)>,
    surroundings: &'a Surroundings<'a>,
    contents: Memo<String, String>,
    states: States<'a>,
}

/// What one recording says of one test.
#[derive(Default)]
struct Verdict {
    /// An edge from the change, with whether the test was seen to use the very thing that changed.
    edge: Option<(Edge, bool)>,
    spared: BTreeSet<String>,
    /// Why it spares nothing, where the change is not to blame.
    lapse: Option<String>,
}

impl<'a> EvidenceChecker<'a> {
    pub fn new(effects: &'a Effects<'a>, params: &'a StaticDepsParams, surroundings: &'a Surroundings<'a>) -> Self {
        let recordings: Vec<_> =
            params.recordings.par_iter().filter_map(|it| Some((it, upgrade::read(&it.data)?))).collect();
        let has_traces = recordings.iter().flat_map(|(_, it)| it.tests.values()).any(|test| test.traced.is_some());
        let states =
            States::with_change(effects.program.store.repo, if has_traces { &params.changed_files } else { &[] });
        Self { effects, recordings, surroundings, contents: Memo::default(), states }
    }

    /// The tests whose traces can tell whether these changed files of other languages matter to them.
    pub fn tests_that_trace(&self, paths: &[&String]) -> BTreeSet<String> {
        let are_edits = !paths.is_empty() && paths.iter().all(|path| self.states.is_edited(path));
        let (mut tracing, mut others) = (BTreeSet::new(), BTreeSet::new());
        for (recording, evidence) in self.recordings.iter().filter(|_| are_edits) {
            for (id, test) in recording.tests.iter().filter_map(|id| Some((id, evidence.tests.get(id)?))) {
                let list = if evidence.traces_all(test, paths.iter().copied()) { &mut tracing } else { &mut others };
                list.insert(id.clone());
            }
        }
        &tracing - &others
    }

    /// Whether the file is a manifest that some evidence can judge.
    pub fn is_judged_manifest(&self, path: &str) -> bool {
        let mut tests = self.recordings.iter().flat_map(|(_, evidence)| evidence.tests.values());
        tests.any(|test| test.manifests.contains_key(path))
    }

    /// Whether each recording of the test lapses with a change to the manifest that could matter to it.
    pub fn lapses_with(&self, id: &str, path: &str) -> bool {
        let is_watching = |evidence: &Evidence, test: &Test| {
            test.manifests.contains_key(path) || test.settings.iter().any(|file| evidence.files[*file].path == path)
        };
        self.recordings.iter().all(|(_, it)| it.tests.get(id).is_none_or(|test| is_watching(it, test)))
    }

    /// For each recording, how the data files differ. One that could spare none of the selected tests is passed over.
    pub fn compare_data(&self, edges: &BTreeMap<String, Edge>, readers: &mut Readers) -> Vec<DataDrift> {
        let drift_of = |(recording, evidence): &(&Recording, Evidence)| {
            let is_needed = recording.tests.iter().any(|id| edges.contains_key(id));
            if is_needed {
                DataDrift::since(evidence, self.effects.program.store, readers)
            } else {
                DataDrift::default()
            }
        };
        self.recordings.iter().map(drift_of).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.recordings.is_empty()
    }

    /// Amends the edges, by test. Returns a line that says why recordings were not used, if some were not.
    #[tracing::instrument(skip_all)]
    pub fn amend(
        &self,
        edges: &mut BTreeMap<String, Edge>,
        change: &Change,
        propagator: &mut Propagator,
    ) -> Option<String> {
        let mut verdicts: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (id, test, verdict) in self.verdicts(edges, change, propagator) {
            verdicts.entry(id).or_default().push((test, verdict));
        }
        let mut lapses = Vec::new();
        for (id, verdicts) in verdicts {
            match verdicts.iter().find_map(|(_, verdict)| verdict.edge.clone()) {
                Some((edge, is_direct)) if is_direct || !edges.contains_key(id) => _ = edges.insert(id.into(), edge),
                _ => {}
            }
            let Some(edge) = edges.get_mut(id) else { continue };
            let spared: BTreeSet<_> = verdicts.iter().flat_map(|(_, verdict)| &verdict.spared).collect();
            let counted =
                verdicts.iter().enumerate().filter(|(age, (_, verdict))| *age == 0 || !verdict.spared.is_empty());
            let mut cases = counted.flat_map(|(_, (test, _))| test.cases.keys());
            edge.spares = spared.iter().filter(|case| **case != id).map(|case| (*case).clone()).collect();
            if spared.is_empty() {
                lapses.extend(verdicts[0].1.lapse.clone().filter(|_| !edge.to.is_empty()));
            } else if cases.all(|case| spared.contains(case)) {
                edges.remove(id);
            }
        }
        unused_recordings(lapses)
    }

    fn verdicts<'s>(
        &'s self,
        edges: &BTreeMap<String, Edge>,
        change: &Change,
        propagator: &mut Propagator,
    ) -> Vec<(&'s str, &'s Test, Verdict)> {
        let (program, files) = (self.effects.program, self.effects.program.graph());
        let unproven = || change.unproven.iter().map(|module| Part::Effects.of(*module));
        let mut of_change = Drift::new(self.effects, change.paths.iter().cloned().collect(), change.differences);
        let drift_of = |(recording, evidence): &(&Recording, Evidence)| {
            let is_needed = recording.tests.iter().any(|id| edges.contains_key(id));
            let mut drift =
                is_needed.then(|| Drift::since(evidence, self.effects, change.before, |file| self.differs(file)))?;
            drift.others.extend(unproven());
            Some(drift)
        };
        let drifts: Vec<_> = self.recordings.iter().map(drift_of).collect();
        of_change.others.extend(unproven().filter(|start| change.differences.contains_key(&start.file)));
        let starts = BTreeSet::from_iter(drifts.iter().flatten().chain([&of_change]).flat_map(Drift::files));
        let (scope, graph) = propagator.graph_around(&Vec::from_iter(starts));
        let (functions, mut verdicts) = (functions_in(program, &scope), Vec::new());
        for (((recording, evidence), drift), data) in self.recordings.iter().zip(&drifts).zip(change.data) {
            let ground = Ground::new(program, graph, &functions, evidence);
            let tests =
                recording.tests.iter().filter_map(|id| Some((id.as_str(), evidence.tests.get(id)?, files.run_of(id)?)));
            let by_case = self.surroundings.has_independent_cases;
            let judge = |(id, test, run): (&'s str, &'s Test, Node)| {
                let lapse = self.lapse(evidence, id, test).or_else(|| data.lapse(evidence, id, test));
                // A recorder that may miss a module cannot tell that a file was not read as text, or for its types.
                let is_seen = evidence.sees_imports || !change.naming.contains(id);
                let is_executed = files.imported(run, Import::Context).next().is_some();
                let since =
                    drift.as_ref().filter(|_| edges.contains_key(id) && is_seen && is_executed && lapse.is_none());
                let verdict = Trial { ground: &ground, effects: self.effects, id, test, run, change: &of_change }
                    .verdict(since, by_case);
                let shown = change.paths.iter().find(|path| test.traced.iter().any(|it| it.shows(path, &self.states)));
                let traced = shown.map(|path| (Edge { origin: "runtime".into(), ..Edge::new(id, path) }, true));
                let lapse = lapse.or(verdict.lapse).filter(|_| traced.is_none());
                (id, test, Verdict { lapse, edge: verdict.edge.or(traced), spared: verdict.spared })
            };
            verdicts.extend(tests.map(judge));
        }
        verdicts
    }

    /// Why nothing that the evidence says of the test still holds.
    fn lapse(&self, evidence: &Evidence, id: &str, test: &Test) -> Option<String> {
        let (folder, Surroundings { installed, without_versions, without_metadata, .. }) =
            (paths::parent(id), self.surroundings);
        if without_versions.of(folder).as_ref() != Some(&test.environment) && installed.of(folder) != test.environment {
            return Some("other tools or packages are installed".into());
        }
        let changed = test.settings.iter().map(|file| &evidence.files[*file]).find(|file| self.differs(file));
        let manifest = || test.manifests.iter().find(|(path, then)| without_metadata.of(path).as_ref() != Some(then));
        let changed = changed.map(|file| &*file.path).or_else(|| manifest().map(|(path, _)| path.as_str()));
        let changed = changed.or_else(|| test.traced.as_ref()?.difference(&self.states));
        changed.map(|path| format!("{path} has changed since"))
    }

    fn differs(&self, file: &File) -> bool {
        let repo = self.effects.program.store.repo;
        self.contents.get(&file.path, || content_of(repo, &file.path)) != file.content
    }
}

/// One line from the reasons why the recordings of some tests were not used.
pub fn unused_recordings(lapses: Vec<String>) -> Option<String> {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    lapses.iter().for_each(|lapse| *counts.entry(lapse).or_default() += 1);
    let (reason, _) = counts.iter().max_by_key(|(_, count)| **count)?;
    let tests = if lapses.len() == 1 { "1 test".into() } else { format!("{} tests", lapses.len()) };
    let mostly = if counts.len() > 1 { "mostly " } else { "" };
    Some(format!("the recording of {tests} was not used, {mostly}because {reason}"))
}

/// One test of one recording, and the change.
struct Trial<'a> {
    ground: &'a Ground<'a>,
    effects: &'a Effects<'a>,
    id: &'a str,
    test: &'a Test,
    run: Node,
    change: &'a Drift,
}

impl Trial<'_> {
    /// `since` is how the tree differs from the recorded one. Without it, nothing is spared.
    fn verdict(&self, since: Option<&Drift>, by_case: bool) -> Verdict {
        let (test, importable) = (self.test, self.effects.program.graph().with_imports([self.run]));
        let all = Vec::from_iter(BTreeSet::from_iter(test.own_stretches()));
        let whole = self.ground.footprint(self.run, &importable, test, &all);
        let edge = whole.cause(self.change).map(|hit| (self.edge(&hit), hit.is_direct));
        let Some(since) = since else { return Verdict { edge, ..Verdict::default() } };
        let proven = test.cases.iter().filter(|(_, case)| case.ending == Ending::Proven);
        let is_whole = test.cases.values().all(|case| case.ending != Ending::Unproven);
        let (spared, lapse) = match whole.doubt(since) {
            None if is_whole || by_case => (proven.map(|(id, _)| id.clone()).collect(), None),
            None => {
                (BTreeSet::new(), Some("a case did not pass, or started a program that could not be followed".into()))
            }
            Some(_) if by_case => {
                let mut known = HashMap::new();
                let is_clear = |stretches: &[usize]| {
                    let own = [&test.own, stretches].concat();
                    self.ground.footprint(self.run, &importable, test, &own).doubt(since).is_none()
                };
                let clear = proven
                    .filter(|(_, case)| *known.entry(&case.stretches).or_insert_with(|| is_clear(&case.stretches)));
                (clear.map(|(id, _)| id.clone()).collect(), None)
            }
            Some(hit) => (BTreeSet::new(), edge.is_none().then(|| format!("{} has changed since", hit.path))),
        };
        Verdict { edge, spared, lapse }
    }

    fn edge(&self, hit: &Hit) -> Edge {
        let summary = self.effects.program.graph().find(hit.path).and_then(|file| self.effects.program.summary(file));
        let names = summary.into_iter().flat_map(|summary| summary.definitions.keys());
        let definitions =
            names.filter(|name| Some(NameId::of(name)) == hit.name).map(|name| format!("{}::{name}", hit.path));
        Edge { origin: "runtime".into(), definitions: definitions.collect(), ..Edge::new(self.id, hit.path) }
    }
}
