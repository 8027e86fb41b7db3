//! Adds runs to the store.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{Connection, params};
use tamiz_actors::internal::{RunOutcome, RunRecord, TestResult};
use tamiz_actors::protocol::Outcome;

use super::{Store, integer, recordings};

const MOST_VERIFIED: i64 = 1000;

pub fn is_full_run(record: &RunRecord) -> bool {
    let is_whole = record.shard.is_none() && !record.filtered && record.plan.selected.len() == record.plan.total;
    is_whole
        && record.outcome != RunOutcome::Incomplete
        && record.results.iter().all(|result| result.outcome != Outcome::Missing && !result.cached)
        && record.plan.selected.iter().all(|test| test.skipped_cases.is_empty())
}

/// The commit that the run shows to pass all its tests.
pub fn verified_by(record: &RunRecord) -> Option<&str> {
    let is_complete = record.shard.is_none_or(|shard| shard.count == 1)
        && !record.filtered
        && record.results.iter().chain(&record.steps).all(|result| !result.cached || result.shared);
    record.plan.head.as_deref().filter(|_| record.plan.verifies && is_complete && record.outcome == RunOutcome::Passed)
}

impl Store {
    /// Adds the records that are new, all or none, and keeps the latest `keep_runs`. Together they make up `whole`.
    #[tracing::instrument(skip_all)]
    pub fn ingest(&mut self, whole: &RunRecord, records: &[&RunRecord], keep_runs: usize) -> Result<()> {
        self.write(|connection| {
            if is_full_run(whole) {
                note_milestone(connection, "full_run", whole.started_at)?;
            }
            if let Some(commit) = verified_by(whole) {
                add_verified(connection, commit, whole.started_at)?;
            }
            for record in records {
                if add_run(connection, record)? {
                    add_tests(connection, record)?;
                    add_evidence(connection, record)?;
                    recordings::add(connection, record)?;
                }
            }
            let oldest =
                "DELETE FROM runs WHERE id IN (SELECT id FROM runs ORDER BY started_at DESC LIMIT -1 OFFSET ?1)";
            connection.execute(oldest, [integer(keep_runs)])?;
            Ok(())
        })
    }
}

fn add_verified(connection: &Connection, commit: &str, time: u64) -> Result<()> {
    connection.execute("INSERT OR REPLACE INTO verified_commits VALUES (?, ?)", params![commit, integer(time)])?;
    let oldest = "DELETE FROM verified_commits
                  WHERE id IN (SELECT id FROM verified_commits ORDER BY verified_at DESC LIMIT -1 OFFSET ?)";
    connection.execute(oldest, [MOST_VERIFIED])?;
    Ok(())
}

pub(super) fn note_milestone(connection: &Connection, name: &str, time: u64) -> Result<()> {
    let upsert = "INSERT INTO milestones VALUES (?1, ?2) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)";
    connection.execute(upsert, params![name, integer(time)])?;
    Ok(())
}

/// Returns whether the run is new.
fn add_run(connection: &Connection, record: &RunRecord) -> Result<bool> {
    let plan = &record.plan;
    let shard = record.shard.map_or(1, |shard| shard.index);
    // Every shard carries the whole plan, so only the first counts its saving.
    let saved_ms =
        record.shadow.as_ref().map_or(if shard == 1 { plan.skipped_ms } else { 0 }, |shadow| shadow.saved_ms);
    let row = params![
        record.id,
        integer(record.started_at),
        integer(record.duration_ms),
        record.outcome.as_str(),
        plan.head,
        integer(shard),
        integer(plan.total),
        integer(plan.selected.iter().filter(|test| !test.is_shadow()).count()),
        integer(plan.fallbacks.len()),
        integer(saved_ms),
        plan.shadow,
    ];
    Ok(connection.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)? == 1)
}

fn add_tests(connection: &Connection, record: &RunRecord) -> Result<()> {
    let mut outcomes = connection.prepare("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?)")?;
    // A null leaves the stored value as it is. An older run can mark a test as failing but not as mended.
    let mut tests = connection.prepare(
        "INSERT INTO tests VALUES (?1, ?2, coalesce(?3, 0), ?4, ?5) ON CONFLICT DO UPDATE
         SET failing = coalesce(?3, failing), duration_ms = coalesce(?4, duration_ms), updated_at = max(updated_at, ?5)
         WHERE ?5 >= updated_at OR ?3",
    )?;
    let partial = record.plan.selected.iter().filter(|test| !test.skipped_cases.is_empty());
    let partial: BTreeSet<_> = partial.map(|test| (test.adapter.as_str(), test.id.as_str())).collect();
    // A runner that timed out or failed vouches for none of its tests, whatever it reported before that.
    let troubled = record.problems.iter().filter_map(|problem| Some((problem.adapter.as_deref()?, &problem.tests)));
    let troubled: BTreeSet<_> =
        troubled.flat_map(|(adapter, tests)| tests.iter().map(move |test| (adapter, test.as_str()))).collect();
    for ((adapter, test), results) in record.by_test().into_iter().filter(|(_, results)| !results[0].cached) {
        let outcome = results.iter().map(|result| result.outcome).max().unwrap_or_default();
        let duration = integer(results.iter().map(|result| u128::from(result.duration_ms)).sum::<u128>());
        let is_whole = !record.filtered
            && !partial.contains(&(adapter, test))
            && results.iter().all(|result| result.outcome != Outcome::Missing);
        let was_cut_off = outcome == Outcome::Missing && record.outcome == RunOutcome::Failed;
        let failed =
            results.iter().any(|result| result.fails_the_run()) || was_cut_off || troubled.contains(&(adapter, test));
        outcomes.execute(params![record.id, adapter, test, outcome.as_str(), duration])?;
        tests.execute(params![
            adapter,
            test,
            (failed || is_whole).then_some(failed),
            is_whole.then_some(duration),
            integer(record.started_at)
        ])?;
    }
    Ok(())
}

fn add_evidence(connection: &Connection, record: &RunRecord) -> Result<()> {
    let mut incidents = connection.prepare("INSERT OR IGNORE INTO incidents VALUES (?, ?, ?, ?)")?;
    let mut incident =
        |kind: &str, result: &TestResult| incidents.execute(params![record.id, kind, result.adapter, result.id]);
    let mut edges = connection.prepare("INSERT OR IGNORE INTO edges VALUES (?, ?, ?, ?)")?;
    for result in record.results.iter().filter(|result| result.outcome == Outcome::Flaky) {
        incident("flaky", result)?;
    }
    for miss in record.shadow.iter().flat_map(|shadow| &shadow.misses) {
        incident("miss", miss)?;
        // Any of the changed files may be the one that broke it.
        for path in &record.plan.changed {
            edges.execute(params![path, miss.adapter, miss.test, "miss"])?;
        }
    }
    for edge in &record.runtime_edges {
        edges.execute(params![edge.path, edge.adapter, edge.test, "runtime"])?;
    }
    let mut fingerprints = connection.prepare("INSERT INTO fingerprints VALUES (?, ?, ?, ?)")?;
    for (adapter, files) in &record.plan.fingerprints {
        for (file, fingerprint) in files {
            fingerprints.execute(params![record.id, adapter, file, fingerprint])?;
        }
    }
    Ok(())
}
