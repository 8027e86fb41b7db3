//! Recorded evidence. Its content is the adapter's; the store knows only which tests and files it speaks of.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::{Connection, params};
use tamiz_actors::internal::RunRecord;
use tamiz_actors::protocol::Recording;

use super::{Store, integer};
use crate::repo::paths::ANY_FILE;

/// A test's recordings go back to its last whole one. Beyond this many, the oldest partial ones go.
const MOST_PARTIAL: i64 = 8;

pub(super) fn add(connection: &Connection, record: &RunRecord) -> Result<()> {
    let mut tests = connection.prepare("INSERT OR IGNORE INTO recorded_tests VALUES (?, ?, ?)")?;
    let mut files = connection.prepare("INSERT OR IGNORE INTO recorded_files VALUES (?, ?)")?;
    for (adapter, recordings) in record.recordings.iter().filter(|_| !record.filtered) {
        for (number, recording) in recordings.iter().enumerate() {
            let id = format!("{} {adapter} {number}", record.id);
            let row = params![id, integer(record.started_at), recording.is_partial, recording.data];
            connection.execute("INSERT OR IGNORE INTO recordings VALUES (?, ?, ?, ?)", row)?;
            recording.tests.iter().try_for_each(|test| tests.execute(params![adapter, test, id]).map(drop))?;
            recording.files.iter().try_for_each(|path| files.execute(params![path, id]).map(drop))?;
        }
    }
    if record.recordings.is_empty() { Ok(()) } else { drop_superseded(connection) }
}

pub(super) fn drop_superseded(connection: &Connection) -> Result<()> {
    connection.execute(
        "DELETE FROM recorded_tests WHERE (adapter, test, recording) IN (
            SELECT adapter, test, id FROM (
                SELECT adapter, test, id, partial, total(NOT partial) OVER newer AS whole, count(*) OVER newer AS any
                FROM recorded_tests JOIN recordings ON id = recording
                WINDOW newer AS (PARTITION BY adapter, test ORDER BY recorded_at DESC, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
            WHERE whole > 0 OR (partial AND any >= ?))",
        [MOST_PARTIAL],
    )?;
    connection.execute("DELETE FROM recordings WHERE id NOT IN (SELECT recording FROM recorded_tests)", [])?;
    Ok(())
}

impl Store {
    /// By adapter and newest first, the recordings of the tests that have met one of these files.
    pub fn recordings(&self, changed: &BTreeSet<String>) -> Result<BTreeMap<String, Vec<Recording>>> {
        let mut statement = self.0.prepare(
            "SELECT adapter, json_group_array(test), partial, data FROM recorded_tests JOIN recordings ON id = recording
             WHERE (adapter, test) IN (SELECT adapter, test FROM recorded_tests WHERE recording IN (
                 SELECT recording FROM recorded_files WHERE path IN (SELECT value FROM json_each(?))))
             GROUP BY id ORDER BY recorded_at DESC, id",
        )?;
        let mut recordings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let paths = Vec::from_iter(changed.iter().map(String::as_str).chain(changed.first().map(|_| ANY_FILE)));
        let mut rows = statement.query([serde_json::to_string(&paths)?])?;
        while let Some(row) = rows.next()? {
            let tests = serde_json::from_str(&row.get::<_, String>(1)?)?;
            recordings.entry(row.get(0)?).or_default().push(Recording {
                tests,
                is_partial: row.get(2)?,
                data: row.get(3)?,
                files: Vec::new(),
            });
        }
        Ok(recordings)
    }
}
