//! What selection and `stats` read from the store.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use rusqlite::{OptionalExtension, Row};
use serde::Serialize;
use tamiz_actors::internal::{History, LearnedEdge, TestHistory};

use super::Store;

pub struct Past {
    pub history: History,
    pub last_full_run: Option<SystemTime>,
    /// The store was set aside, and no full run has happened since.
    pub was_lost: bool,
}

#[derive(Default)]
pub struct Verified {
    pub commits: BTreeSet<String>,
    /// Whether any run is known to have happened, whatever came of it.
    pub has_runs: bool,
}

#[derive(Serialize)]
pub struct Stats {
    schema: u32,
    pub runs: u64,
    pub shadow_runs: u64,
    pub tests_known: u64,
    pub tests_selected: u64,
    pub saved_ms: u64,
    /// What shadow runs would have saved.
    pub shadow_saved_ms: u64,
    pub fallback_rate: f64,
    pub misses: Vec<Counted>,
    pub flakiest: Vec<Counted>,
    pub slowest: Vec<Timed>,
}

#[derive(Serialize)]
pub struct Counted {
    adapter: String,
    pub id: String,
    pub runs: u64,
}

#[derive(Serialize)]
pub struct Timed {
    adapter: String,
    pub id: String,
    pub duration_ms: u64,
}

impl Default for Stats {
    fn default() -> Self {
        let (misses, flakiest, slowest) = Default::default();
        Self {
            schema: 1,
            runs: 0,
            shadow_runs: 0,
            tests_known: 0,
            tests_selected: 0,
            saved_ms: 0,
            shadow_saved_ms: 0,
            fallback_rate: 0.0,
            misses,
            flakiest,
            slowest,
        }
    }
}

fn amount(row: &Row, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, f64>(column)? as u64)
}

impl Store {
    pub fn past(&self, changed: &BTreeSet<String>, with_recordings: bool) -> Result<Past> {
        let mut history = History::default();
        if with_recordings {
            history.recordings = self.recordings(changed)?;
        }
        let mut tests = self.0.prepare("SELECT adapter, test, failing, duration_ms FROM tests")?;
        let mut rows = tests.query([])?;
        while let Some(row) = rows.next()? {
            let past = TestHistory { failing: row.get(2)?, duration_ms: amount(row, 3).ok() };
            history.tests.entry(row.get(0)?).or_default().insert(row.get(1)?, past);
        }
        let mut edges = self.0.prepare("SELECT adapter, test FROM edges WHERE path = ?")?;
        for path in changed {
            for edge in edges.query_map([path], |row| {
                Ok(LearnedEdge { adapter: row.get(0)?, test: row.get(1)?, path: path.clone() })
            })? {
                history.edges.push(edge?);
            }
        }
        let milestone = |name: &str| {
            self.0.query_row("SELECT time FROM milestones WHERE name = ?", [name], |row| amount(row, 0)).optional()
        };
        let full_run = milestone("full_run")?;
        let last_full_run = full_run.and_then(|ms| UNIX_EPOCH.checked_add(Duration::from_millis(ms)));
        Ok(Past { history, last_full_run, was_lost: milestone("history_lost")? > full_run })
    }

    pub fn verified(&self) -> Result<Verified> {
        let mut commits = self.0.prepare("SELECT id FROM verified_commits")?;
        let has_runs = "SELECT EXISTS (SELECT * FROM runs) OR EXISTS (SELECT * FROM milestones)";
        Ok(Verified {
            commits: commits.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?,
            has_runs: self.0.query_row(has_runs, [], |row| row.get(0))?,
        })
    }

    pub fn stats(&self) -> Result<Stats> {
        let totals = "SELECT total(shard = 1), total(shadow AND shard = 1), total(total * (shard = 1)), total(selected * (shard = 1)),
                             total(saved_ms * NOT shadow), total(saved_ms * shadow), total(fallbacks > 0 AND shard = 1) FROM runs";
        let mut stats = self.0.query_row(totals, [], |row| {
            Ok(Stats {
                runs: amount(row, 0)?,
                shadow_runs: amount(row, 1)?,
                tests_known: amount(row, 2)?,
                tests_selected: amount(row, 3)?,
                saved_ms: amount(row, 4)?,
                shadow_saved_ms: amount(row, 5)?,
                fallback_rate: row.get::<_, f64>(6)? / row.get::<_, f64>(0)?.max(1.0),
                ..Stats::default()
            })
        })?;
        let mut incidents = self.0.prepare(
            "SELECT adapter, test, count(*) FROM incidents WHERE kind = ? GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT ?",
        )?;
        let counted = |row: &Row| Ok(Counted { adapter: row.get(0)?, id: row.get(1)?, runs: amount(row, 2)? });
        stats.misses = incidents.query_map(("miss", -1), counted)?.collect::<Result<_, _>>()?;
        stats.flakiest = incidents.query_map(("flaky", 10), counted)?.collect::<Result<_, _>>()?;
        let mut slowest = self.0.prepare(
            "SELECT adapter, test, duration_ms FROM tests WHERE duration_ms > 0 ORDER BY 3 DESC, 2 LIMIT 10",
        )?;
        let timed = |row: &Row| Ok(Timed { adapter: row.get(0)?, id: row.get(1)?, duration_ms: amount(row, 2)? });
        stats.slowest = slowest.query_map([], timed)?.collect::<Result<_, _>>()?;
        Ok(stats)
    }
}
