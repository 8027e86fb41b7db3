//! Adds the tests that show whether the changed modules still load.

use std::collections::{BTreeMap, HashMap};

use super::Merge;
use crate::plan::{Reason, ReasonKind};
use crate::protocol::TestItem;

impl Merge<'_> {
    /// For each of an adapter's load checks that no selected test settles, its cheapest test with the reason.
    pub(super) fn loaders<'t>(
        &self,
        adapter: usize,
        tests: &BTreeMap<&'t str, &TestItem>,
        is_selected: impl Fn(&str) -> bool,
    ) -> HashMap<&'t str, Reason> {
        let (rules, past) = (&self.query.rules, self.query.history.tests.get(&self.suites[adapter].name));
        let cost = |id: &&str| past.and_then(|tests| tests.get(*id)?.duration_ms).unwrap_or(u64::MAX);
        let mut checks: Vec<_> = self.answers[adapter].rounds.iter().flat_map(|round| &round.load_checks).collect();
        // A test that is the only choice for one module may do for others too.
        checks.sort_by_key(|check| check.tests.len());
        let mut added = HashMap::new();
        for check in checks {
            let listed = check.tests.iter().filter_map(|id| tests.get_key_value(id.as_str()));
            let candidates =
                listed.filter(|(id, test)| !rules.quarantine.matches_test(id, &test.file)).map(|(id, _)| *id);
            if candidates.clone().any(|id| added.contains_key(id) || is_selected(id)) {
                continue;
            }
            if let Some(id) = candidates.min_by_key(cost) {
                let via = Vec::from_iter((check.module != check.cause).then(|| check.module.clone()));
                added.insert(
                    id,
                    Reason { via, is_load_check: true, ..Reason::new(ReasonKind::Static, Some(&check.cause)) },
                );
            }
        }
        added
    }
}
