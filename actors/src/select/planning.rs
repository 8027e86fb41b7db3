//! Gives each test its reasons, and writes the plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Answer, Merge, Suite};
use crate::plan::{Fallback, Plan, Reason, ReasonKind, SCHEMA, Selected};
use crate::protocol::{CERTAIN, Edge, Reached, Role, TestItem};

/// More reasons than this say nothing new, and make plans of large changes huge.
const MOST_REASONS: usize = 5;

impl Merge<'_> {
    pub fn plan(&self) -> Plan {
        let query = self.query;
        let mut plan = Plan {
            schema: SCHEMA,
            base: query.base.clone(),
            base_name: query.base_name.clone(),
            head: query.head.clone(),
            edits: query.edits.clone(),
            verifies: query.verifies,
            changed: query.changed.iter().cloned().collect(),
            fallbacks: self.fallbacks(),
            warnings: query.warnings.iter().chain(&self.accounts.warnings).cloned().collect(),
            all: query.all,
            shadow: query.shadow,
            ..Plan::default()
        };
        let causes = self.causes();
        let mut files = FxHashSet::default();
        let learned: FxHashSet<_> = query.history.edges.iter().map(|edge| edge.test.as_str()).collect();
        for (index, (suite, answer)) in self.suites.iter().zip(self.answers).enumerate() {
            let mut edge_reasons = self.edge_reasons(suite, answer, &causes);
            let listed = answer.tests().iter().filter(|test| {
                matches!(test.role, Role::Test | Role::Step) && !query.rules.exclude.matches(&test.file)
            });
            let tests: BTreeMap<_, _> = listed.map(|test| (test.node_id.as_str(), test)).collect();
            plan.total += tests.values().filter(|test| test.role == Role::Test).count();
            let mut spared = spared_cases(answer);
            plan.unreached.extend(answer.rounds.iter().flat_map(|round| &round.unreached).cloned());
            plan.environments
                .extend(answer.rounds.iter().find_map(|round| Some((suite.name.clone(), round.environment.clone()?))));
            let history = query.history.tests.get(&suite.name);
            let past_of = |id: &str| history.and_then(|tests| tests.get(id)).copied().unwrap_or_default();
            let reasons_of = |(id, test): (&&'_ str, &&TestItem)| {
                let mut reasons = edge_reasons.remove(*id).unwrap_or_default();
                reasons.extend(past_of(id).failing.then(|| Reason::new(ReasonKind::Failed, None)));
                self.complete_reasons(index, test, reasons)
            };
            let all_reasons = tests.keys().copied().zip(tests.iter().map(reasons_of));
            let mut all_reasons: FxHashMap<_, _> = all_reasons.filter(|(_, reasons)| !reasons.is_empty()).collect();
            let is_selected =
                |id: &str| all_reasons.get(id).into_iter().flatten().any(|reason| reason.kind != ReasonKind::Shadow);
            files.reserve(tests.len());
            for (id, reason) in self.loaders(index, &tests, is_selected) {
                all_reasons.insert(id, vec![reason]);
            }
            let checks = answer.rounds.iter().flat_map(|round| &round.load_checks).cloned();
            plan.load_checks.insert(suite.name.clone(), checks.collect());
            for (id, test) in tests {
                files.extend((test.role == Role::Test).then_some(if test.file.is_empty() { id } else { &test.file }));
                let (past, reasons) = (past_of(id), all_reasons.remove(id).unwrap_or_default());
                if reasons.is_empty() {
                    plan.skipped_ms = plan.skipped_ms.saturating_add(past.duration_ms.unwrap_or(0));
                    if query.lists_skipped && test.role == Role::Test {
                        plan.skipped.entry(suite.name.clone()).or_default().push(id.into());
                    }
                    continue;
                }
                let has_only_edges =
                    reasons.iter().all(|reason| matches!(reason.kind, ReasonKind::Static | ReasonKind::Runtime));
                let is_whole = !has_only_edges
                    || learned.contains(id)
                    || query.all
                    || query.shadow
                    || self.is_widened(index)
                    || !self.other_reasons(index, test).is_empty()
                    || past.failing;
                let list = if test.role == Role::Step { &mut plan.steps } else { &mut plan.selected };
                list.push(Selected {
                    skipped_cases: spared.remove(id).filter(|_| !is_whole).unwrap_or_default(),
                    id: id.into(),
                    file: test.file.clone(),
                    adapter: suite.name.clone(),
                    component: self.accounts.component_of(test).into(),
                    reasons,
                    is_step: test.role == Role::Step,
                    group: test.group.clone(),
                    duration_ms: past.duration_ms,
                });
            }
            for row in &answer.fingerprints {
                plan.fingerprints
                    .entry(suite.name.clone())
                    .or_default()
                    .insert(row.file.clone(), row.fingerprint.clone());
            }
        }
        plan.total_files = files.len();
        plan.selected.sort_by(|a, b| (&a.adapter, &a.id).cmp(&(&b.adapter, &b.id)));
        self.add_suites(&mut plan);
        let blamed: BTreeSet<_> = plan
            .selected
            .iter()
            .chain(&plan.steps)
            .flat_map(|test| &test.reasons)
            .filter_map(|reason| reason.path.as_deref())
            .collect();
        // Another language's tests, or a rule's, may be what tests it.
        let is_unseen = |reason: &&Reason| {
            reason.definitions.is_empty() && reason.kind != ReasonKind::Fallback && !reason.is_load_check
        };
        let covered: BTreeSet<_> = plan
            .selected
            .iter()
            .flat_map(|test| &test.reasons)
            .filter(is_unseen)
            .filter_map(|reason| reason.path.as_deref())
            .collect();
        plan.unreached
            .retain(|definition| definition.rsplit_once("::").is_some_and(|(path, _)| !covered.contains(path)));
        plan.inert =
            self.accounts.inert.iter().filter(|path| !blamed.contains(**path)).map(|path| (*path).into()).collect();
        plan.widened_by = self.accounts.widened_by.iter().map(|path| (*path).into()).collect();
        self.keep_only_asked(&mut plan);
        plan
    }

    fn edge_reasons<'s>(
        &'s self,
        suite: &Suite,
        answer: &'s Answer,
        causes: &BTreeMap<&str, &Reached>,
    ) -> FxHashMap<&'s str, Vec<Reason>> {
        let mut reasons: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for edge in answer.edges() {
            reasons.entry(edge.from.as_str()).or_default().extend(self.trace(edge, answer, causes));
        }
        for edge in &self.query.history.edges {
            if edge.adapter == suite.name && self.query.changed.contains(&edge.path) {
                reasons.entry(&edge.test).or_default().push(Reason::new(ReasonKind::Runtime, Some(&edge.path)));
            }
        }
        reasons
    }

    /// Follows an edge back, across adapters, to the changed file behind it.
    fn trace(&self, edge: &Edge, answer: &Answer, causes: &BTreeMap<&str, &Reached>) -> Option<Reason> {
        let (mut path, mut via, mut links) = (edge.to.as_str(), edge.via.clone(), edge.links.clone());
        while !self.query.changed.contains(path) {
            match causes.get(path) {
                Some(reached) if !via.iter().any(|step| step == path) => {
                    via.insert(0, path.into());
                    links.splice(..0, reached.links.iter().cloned());
                    path = &reached.cause;
                }
                // A plain adapter may describe more of its graph than was asked for.
                _ if !answer.cross_language => return None,
                _ => {
                    return Some(Reason {
                        via,
                        ..Reason::new(ReasonKind::Fallback, self.accounts.components.get(path).copied())
                    });
                }
            }
        }
        let kind = if edge.origin == "runtime" { ReasonKind::Runtime } else { ReasonKind::Static };
        Some(Reason {
            kind,
            path: Some(path.into()),
            via,
            definitions: edge.definitions.clone(),
            links,
            is_load_check: false,
            confidence: f64::from(edge.weight.min(CERTAIN)) / f64::from(CERTAIN),
        })
    }

    pub(super) fn is_widened(&self, adapter: usize) -> bool {
        !self.accounts.everything.is_empty() || self.accounts.suites[adapter].is_some()
    }

    /// The reasons that come from rules and from widening by package.
    fn other_reasons(&self, adapter: usize, test: &TestItem) -> Vec<Reason> {
        let accounts = &self.accounts;
        let naming = accounts.rules.iter().filter(|(rule, _)| rule.run.matches_test(&test.node_id, &test.file));
        let always = self
            .query
            .rules
            .always_run
            .matches_test(&test.node_id, &test.file)
            .then(|| Reason::new(ReasonKind::AlwaysRun, None));
        let widened = accounts
            .components
            .get(accounts.component_of(test))
            .filter(|_| !self.suites[adapter].is_declared)
            .map(|path| Reason::new(ReasonKind::Fallback, Some(path)));
        naming.map(|(_, path)| Reason::new(ReasonKind::Rule, Some(path))).chain(always).chain(widened).collect()
    }

    fn complete_reasons(&self, adapter: usize, test: &TestItem, mut reasons: Vec<Reason>) -> Vec<Reason> {
        let query = self.query;
        if query.changed.contains(&test.file) {
            reasons.retain(|reason| reason.path.as_ref() != Some(&test.file));
            reasons.push(Reason::new(ReasonKind::Changed, Some(&test.file)));
        }
        reasons.extend(self.other_reasons(adapter, test));
        if reasons.is_empty() {
            let last_resorts = [
                (query.all, ReasonKind::All),
                (self.is_widened(adapter), ReasonKind::Fallback),
                (query.shadow, ReasonKind::Shadow),
            ];
            reasons.extend(last_resorts.iter().find(|(applies, _)| *applies).map(|(_, kind)| Reason::new(*kind, None)));
        }
        reasons.sort_by(|a, b| (a.kind, &a.path, a.via.len(), &a.via).cmp(&(b.kind, &b.path, b.via.len(), &b.via)));
        reasons.dedup_by(|a, b| (a.kind, &a.path) == (b.kind, &b.path));
        // The scheduler looks for a past failure, so that reason survives the cut.
        let mut seen = 0;
        reasons.retain(|reason| {
            seen += 1;
            seen <= MOST_REASONS || reason.kind == ReasonKind::Failed
        });
        reasons
    }

    fn fallbacks(&self) -> Vec<Fallback> {
        let accounts = &self.accounts;
        let general = |reason: String| Fallback { adapter: None, component: None, reason, unlisted: false };
        let mut fallbacks: Vec<_> = accounts.everything.iter().cloned().map(general).collect();
        fallbacks.extend(accounts.components.iter().map(|(component, path)| Fallback {
            component: Some((*component).into()),
            ..general(format!("nothing shows which tests depend on {path}"))
        }));
        let needs_all = self.query.all || self.query.shadow || !accounts.everything.is_empty();
        for ((suite, answer), doubt) in self.suites.iter().zip(self.answers).zip(&accounts.suites) {
            let (lists_none, names_unlisted) = (answer.tests().is_empty(), answer.unlisted_test().is_some());
            let may_lack_tests = answer.dialect.may_overlook_tests() || lists_none || names_unlisted;
            let by_command = may_lack_tests && suite.has_fallback_command && (needs_all || doubt.is_some());
            let unlisted = answer.tests.is_none() || by_command || (lists_none && names_unlisted);
            if let Some(reason) = doubt.clone().or(unlisted.then(|| "its list of tests may be incomplete".into())) {
                fallbacks.push(Fallback { adapter: Some(suite.name.clone()), unlisted, ..general(reason) });
            }
        }
        fallbacks.sort();
        fallbacks
    }
}

/// For each test, the cases that all its edges spare.
fn spared_cases(answer: &Answer) -> HashMap<&str, Vec<String>> {
    let mut spared: HashMap<_, Vec<_>> = HashMap::new();
    for edge in answer.edges() {
        let own: BTreeSet<_> = edge.spares.iter().collect();
        spared.entry(edge.from.as_str()).or_insert_with(|| edge.spares.clone()).retain(|case| own.contains(case));
    }
    spared
}
