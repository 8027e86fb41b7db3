//! Export and import. An export is a store in one file, so the same migrations serve it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::Connection;

use super::{Newer, Store, recordings};

const MERGE: &str = "
    INSERT OR IGNORE INTO outcomes SELECT * FROM other.outcomes;
    INSERT OR IGNORE INTO incidents SELECT * FROM other.incidents;
    INSERT OR IGNORE INTO fingerprints SELECT * FROM other.fingerprints;
    INSERT OR IGNORE INTO edges SELECT * FROM other.edges;
    INSERT OR IGNORE INTO recordings SELECT * FROM other.recordings;
    INSERT OR IGNORE INTO recorded_tests SELECT * FROM other.recorded_tests;
    INSERT OR IGNORE INTO recorded_files SELECT * FROM other.recorded_files;
    INSERT OR IGNORE INTO verified_commits SELECT * FROM other.verified_commits;
    INSERT INTO tests SELECT * FROM other.tests WHERE true ON CONFLICT DO UPDATE
        SET failing = excluded.failing, duration_ms = coalesce(excluded.duration_ms, duration_ms), updated_at = excluded.updated_at
        WHERE excluded.updated_at > updated_at;
    INSERT INTO milestones SELECT * FROM other.milestones WHERE true ON CONFLICT DO UPDATE SET time = max(time, excluded.time);";

impl Store {
    /// Returns how many runs the export holds.
    pub fn export(&self, file: &Path) -> Result<usize> {
        if file.exists() {
            bail!("{} exists already; remove it, or choose another name", file.display());
        }
        self.0
            .execute("VACUUM INTO ?", [std::path::absolute(file)?.to_string_lossy()])
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(self.0.query_row("SELECT count(*) FROM runs", [], |row| row.get::<_, u32>(0))? as usize)
    }

    /// Returns how many runs were new.
    pub fn import(&mut self, file: &Path) -> Result<usize> {
        // Migrated as a copy, so that the user's file stays as it is.
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join("import.db");
        std::fs::write(&copy, std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?)?;
        // Errors become text here, or damage to the import would be taken for damage to the store.
        check(&copy).map_err(|error| match error.is::<Newer>() {
            true => Newer(file.into()).into(),
            false => anyhow!("{} is not a history, as `tamiz store export` writes it: {error}", file.display()),
        })?;
        self.0.execute("ATTACH ? AS other", [copy.to_string_lossy()])?;
        self.write(|connection| {
            let added = connection.execute("INSERT OR IGNORE INTO runs SELECT * FROM other.runs", [])?;
            connection.execute_batch(MERGE)?;
            recordings::drop_superseded(connection)?;
            Ok(added)
        })
    }
}

fn check(path: &Path) -> Result<()> {
    let connection = Connection::open(path)?;
    if connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? == 0 {
        bail!("it has no schema version");
    }
    let verdict: String = connection.pragma_query_value(None, "integrity_check", |row| row.get(0))?;
    if verdict != "ok" {
        bail!("{verdict}");
    }
    Store::open(path).map(drop)
}
