//! The history, in SQLite. It is the user's data: versioned, written in transactions, never deleted.

mod ingest;
mod read;
mod recordings;
pub mod shared;
mod transfer;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

pub use ingest::{is_full_run, verified_by};
pub use read::{Stats, Verified};

use crate::repo::state;

/// Entry N takes the schema from version N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql"), include_str!("v2.sql")];
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Newer(PathBuf);

impl std::fmt::Display for Newer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} comes from a newer release of tamiz and is left untouched; upgrade tamiz, or move the file away",
            self.0.display()
        )
    }
}

impl std::error::Error for Newer {}

pub struct Store(Connection);

impl Store {
    /// Opens or creates the store for `work`. A damaged one is set aside, and `work` is done on a new one.
    pub fn with<T>(root: &Path, warnings: &mut Vec<String>, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let folder = state::folder(root);
        let path = folder.join(state::STORE);
        // A read-only checkout can still be read from.
        if let Err(error) = state::create(root)
            && !path.exists()
        {
            return Err(error).with_context(|| format!("cannot create {}", folder.display()));
        }
        // Shared while in use, exclusive while the file is moved.
        let lock = File::open(&folder)?;
        let _ = lock.lock_shared();
        let attempt = || work(&mut Self::open(&path)?);
        let outcome = match attempt() {
            Err(error) if is_damage(&error) => {
                let _ = lock.lock();
                // Another process may have mended it while this one waited.
                match attempt() {
                    Err(error) if is_damage(&error) => set_aside(&path, warnings).and_then(|()| attempt()),
                    outcome => outcome,
                }
            }
            outcome => outcome,
        };
        outcome.map_err(|error| {
            if error.is::<rusqlite::Error>() { error.context(format!("cannot use {}", path.display())) } else { error }
        })
    }

    pub fn with_existing<T>(
        root: &Path,
        warnings: &mut Vec<String>,
        work: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        state::folder(root).join(state::STORE).exists().then(|| Self::with(root, warnings, work)).transpose()
    }

    fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            create(path)?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        check_length(&connection, path)?;
        migrate(&mut connection, MIGRATIONS, path)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self(connection))
    }

    fn write<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let done = work(&transaction)?;
        transaction.commit()?;
        Ok(done)
    }
}

/// A store appears with its schema in place, so an empty file is never a new one.
fn create(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    migrate(&mut Connection::open(file.path())?, MIGRATIONS, path)?;
    match file.persist_noclobber(path) {
        Err(error) if !path.exists() => Err(error.error).with_context(|| format!("cannot create {}", path.display())),
        _ => Ok(()),
    }
}

/// SQLite takes an empty file for a new database, and fills a page that was cut short with zeros.
fn check_length(connection: &Connection, path: &Path) -> Result<()> {
    let setting = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    if setting("user_version")? == 0 || !path.metadata()?.len().is_multiple_of(setting("page_size")?.into()) {
        let damage = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        return Err(rusqlite::Error::SqliteFailure(damage, Some("the file was cut short".into())).into());
    }
    Ok(())
}

fn migrate(connection: &mut Connection, migrations: &[&str], path: &Path) -> Result<()> {
    let pending = |connection: &Connection| -> Result<&[&str]> {
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        migrations.get(version as usize..).ok_or_else(|| Newer(path.into()).into())
    };
    if pending(connection)?.is_empty() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock: another process may have got here first.
    for migration in pending(&transaction)? {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(transaction.commit()?)
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn set_aside(path: &Path, warnings: &mut Vec<String>) -> Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64;
    let aside = path.with_added_extension(format!("damaged-{now}"));
    fs::rename(path, &aside).with_context(|| format!("{} is damaged, and cannot be moved aside", path.display()))?;
    let _ = fs::rename(format!("{}-journal", path.display()), format!("{}-journal", aside.display()));
    warnings.push(format!("the store was damaged; it is kept as {}, and a new one is begun", aside.display()));
    Store::open(path)?.write(|connection| ingest::note_milestone(connection, "history_lost", now))
}

/// SQLite's integers are signed.
fn integer(value: impl TryInto<i64>) -> i64 {
    // Far below the limit, so that sums cannot overflow.
    value.try_into().unwrap_or(i64::MAX).min(1 << 48)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_rows_and_a_failed_one_changes_nothing() {
        let mut connection = Connection::open_in_memory().unwrap();
        let path = Path::new("store.db");
        migrate(&mut connection, MIGRATIONS, path).unwrap();
        connection.execute("INSERT INTO milestones VALUES ('full_run', 7)", []).unwrap();

        let next = "ALTER TABLE milestones ADD COLUMN note TEXT";
        assert!(migrate(&mut connection, &[MIGRATIONS, &[next, "not sql"]].concat(), path).is_err());
        migrate(&mut connection, &[MIGRATIONS, &[next]].concat(), path).unwrap();

        let time: i64 =
            connection.query_row("SELECT time FROM milestones WHERE note IS NULL", [], |row| row.get(0)).unwrap();
        assert_eq!(time, 7);
        assert!(migrate(&mut connection, MIGRATIONS, path).unwrap_err().is::<Newer>());
    }
}
