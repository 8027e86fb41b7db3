//! Splitting a plan over machines, and joining their records.

use std::collections::BTreeMap;
use std::time::Duration;

use super::batching::{Estimates, balance, group_of, groups};
use crate::plan::{Plan, Selected};
use crate::record::{Problem, RunOutcome, RunRecord, Step};
use crate::shard::Shard;

impl Shard {
    /// This shard's tests, balanced by the plan's durations.
    pub fn of_shared_plan(self, plan: &Plan) -> Vec<&Selected> {
        let (groups, weights) = weighed_groups(plan);
        balance(&weights, self.count)
            .swap_remove(self.index - 1)
            .into_iter()
            .flat_map(|group| groups[group].clone())
            .collect()
    }

    /// This shard's tests, by name alone: machines that select for themselves may differ in history.
    pub fn of_own_plan(self, plan: &Plan) -> Vec<&Selected> {
        let is_mine = |test: &&Selected| {
            let [a, b, c, d, ..] = *blake3::hash(group_of(test).1.as_bytes()).as_bytes();
            u32::from_le_bytes([a, b, c, d]) as usize % self.count == self.index - 1
        };
        plan.work().filter(is_mine).collect()
    }
}

fn weighed_groups(plan: &Plan) -> (Vec<Vec<&Selected>>, Vec<u64>) {
    let (groups, estimates) = (groups(plan.work()), Estimates::new(plan.work()));
    let weights = groups.iter().map(|group| estimates.total(group.iter().copied())).collect();
    (groups, weights)
}

/// The fewest shards, up to `most`, of which none is expected to outlast `target` needlessly.
pub fn shards_for(plan: &Plan, target: Duration, most: usize) -> usize {
    if plan.is_empty() {
        return 0;
    }
    let (_, weights) = weighed_groups(plan);
    let goal = target.as_millis().max(weights.iter().copied().max().unwrap_or(1).into());
    let most = most.min(weights.len()).max(1);
    let load = |bin: &Vec<usize>| bin.iter().map(|&group| u128::from(weights[group])).sum::<u128>();
    (1..most).find(|&count| balance(&weights, count).iter().all(|bin| load(bin) <= goal)).unwrap_or(most)
}

/// Joins the records of a plan's shards. Each comes with a name for error messages.
pub fn merge(plan: &Plan, records: &[(String, RunRecord)]) -> Result<RunRecord, String> {
    let mut merged = RunRecord::of(plan);
    let mut seen: BTreeMap<usize, (&str, &RunRecord)> = BTreeMap::new();
    let shard_of = |record: &RunRecord| record.shard.unwrap_or(Shard { index: 1, count: 1 });
    let count = records.first().map(|(_, record)| shard_of(record).count);
    for (name, record) in records {
        let shard = shard_of(record);
        Shard::new(shard.index, shard.count).map_err(|error| format!("{name}: {error}"))?;
        if record.plan != merged.plan {
            return Err(format!("{name} is the record of another plan; give the plan that the shards ran"));
        }
        if Some(shard.count) != count {
            return Err(format!(
                "{name} is shard {shard}, but {} has another number of shards; merge one split at a time",
                records[0].0
            ));
        }
        if let Some((other, _)) = seen.insert(shard.index, (name, record)) {
            return Err(format!("shard {shard} is repeated, in {other} and {name}; give each shard once"));
        }
    }
    let mut id = blake3::Hasher::new();
    for (&index, (_, record)) in &seen {
        merged.timeline.extend(record.timeline.iter().map(|step| Step { shard: Some(index), ..step.clone() }));
        id.update(record.id.as_bytes());
        merged.results.extend_from_slice(&record.results);
        merged.steps.extend_from_slice(&record.steps);
        merged.problems.extend_from_slice(&record.problems);
        merged.runners.extend_from_slice(&record.runners);
        merged.coverage.extend_from_slice(&record.coverage);
        merged.receipts.extend_from_slice(&record.receipts);
        merged.runtime_edges.extend_from_slice(&record.runtime_edges);
        merged.duration_ms = merged.duration_ms.max(record.duration_ms);
        merged.filtered |= record.filtered;
    }
    merged.id = id.finalize().to_hex()[..32].into();
    merged.started_at = records.iter().map(|(_, record)| record.started_at).min().unwrap_or(0);
    // Sorting puts `delivered` first, so the weakest receipt of any shard stands for all.
    merged.receipts.sort();
    merged.receipts.dedup_by(|a, b| (&a.constraint, &a.value) == (&b.constraint, &b.value));
    let incomplete = |message: String| Problem::new(None, RunOutcome::Incomplete, message);
    match count {
        None if plan.is_empty() => {}
        None => merged.problems.push(incomplete("no run record was given".into())),
        Some(count) => merged.problems.extend(
            (1..=count)
                .filter(|index| !seen.contains_key(index))
                .map(|index| incomplete(format!("shard {index}/{count} is missing"))),
        ),
    }
    merged.reconcile(plan.work());
    merged.outcome = records.iter().map(|(_, record)| record.outcome).fold(merged.outcome, Ord::max);
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::Outcome;
    use crate::record::TestResult;

    fn any_plan() -> impl Strategy<Value = Plan> {
        let duration = prop_oneof![Just(None), (0..60_000u64).prop_map(Some), Just(Some(u64::MAX))];
        prop::collection::vec(("[ab]", prop::option::of("[x-z]"), duration), 0..40).prop_map(|tests| {
            let test = |(id, (adapter, group, duration_ms)): (usize, _)| Selected {
                id: id.to_string(),
                adapter,
                group,
                duration_ms,
                ..Selected::default()
            };
            Plan { selected: tests.into_iter().enumerate().map(test).collect(), ..Plan::default() }
        })
    }

    fn passing(plan: &Plan, shard: Shard) -> (String, RunRecord) {
        let results =
            shard.of_shared_plan(plan).iter().map(|test| TestResult::whole(test, Outcome::Passed, None)).collect();
        (
            shard.to_string(),
            RunRecord {
                plan: plan.clone(),
                shard: Some(shard),
                results,
                outcome: RunOutcome::Passed,
                ..RunRecord::default()
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 128, failure_persistence: None, ..Default::default() })]

        #[test]
        fn shards_partition_any_plan(plan in any_plan(), count in 1..12usize) {
            for split in [Shard::of_shared_plan, Shard::of_own_plan] {
                let parts: Vec<_> = (1..=count).map(|index| split(Shard { index, count }, &plan)).collect();
                let mut ids: Vec<usize> = parts.iter().flatten().map(|test| test.id.parse().unwrap()).collect();
                ids.sort_unstable();
                prop_assert_eq!(ids, Vec::from_iter(0..plan.selected.len()));
                let pieces: usize = parts.into_iter().map(|part| groups(part).len()).sum();
                prop_assert_eq!(pieces, groups(&plan.selected).len());
            }
        }

        #[test]
        fn dropping_any_shard_leaves_the_merge_incomplete(plan in any_plan(), count in 2..9usize) {
            let records: Vec<_> = (1..=count).map(|index| passing(&plan, Shard { index, count })).collect();
            prop_assert_eq!(merge(&plan, &records).unwrap().outcome, RunOutcome::Passed);
            for dropped in 0..count {
                let mut rest = records.clone();
                rest.remove(dropped);
                prop_assert_eq!(merge(&plan, &rest).unwrap().outcome, RunOutcome::Incomplete);
            }
        }
    }
}
