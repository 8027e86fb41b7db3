//! Adds runs to the history, and reads, exports and imports it.

use std::path::Path;

use anyhow::{Error, Result};
use tamiz_actors::internal::RunRecord;

use super::documents::read_record;
use super::observer::Observer;
use super::project::Project;
use crate::repo::state;
use crate::report;
use crate::store::shared::SharedStore;
use crate::store::{self, Stats, Store};

const DEFAULT_KEEP_RUNS: usize = 500;

/// A run that has ended. Trouble in keeping it must not cost its report, so that is told beside the record.
pub struct Finished {
    pub record: RunRecord,
    /// The record as JSON.
    pub document: String,
    pub warnings: Vec<String>,
    /// How later runs could be faster.
    pub advice: Option<String>,
    /// The history comes from a newer release, and was left as it is.
    pub error: Option<Error>,
}

/// Adds the run to the history, and saves it as the last run.
pub fn keep(project: &Project, record: RunRecord) -> Result<Finished> {
    let mut warnings = Vec::new();
    let error = ingest(project, &record, &[&record], &mut warnings);
    save_as_last(project, record, warnings, error)
}

/// Saves the run as the last one, and adds only these parts of it to the history.
pub fn keep_parts(project: &Project, record: RunRecord, parts: &[&RunRecord]) -> Result<Finished> {
    let mut warnings = Vec::new();
    let error = if parts.is_empty() { None } else { ingest(project, &record, parts, &mut warnings) };
    save_as_last(project, record, warnings, error)
}

fn ingest(project: &Project, record: &RunRecord, parts: &[&RunRecord], warnings: &mut Vec<String>) -> Option<Error> {
    let _span = tracing::info_span!("store").entered();
    let keep_runs = project.config.keep_runs.map_or(DEFAULT_KEEP_RUNS, usize::from);
    let error = Store::with(&project.root, warnings, |store| store.ingest(record, parts, keep_runs)).err()?;
    if error.is::<store::Newer>() {
        return Some(error);
    }
    warnings.push(format!("this run was not added to the history: {error:#}"));
    None
}

fn save_as_last(
    project: &Project,
    record: RunRecord,
    mut warnings: Vec<String>,
    error: Option<Error>,
) -> Result<Finished> {
    let document = report::json(&record)?;
    warnings.extend(project.shared.iter().flat_map(SharedStore::take_warnings));
    let saved = state::create(&project.root)
        .and_then(|folder| state::replace(&folder.join(state::LAST_RUN), document.as_bytes()));
    warnings.extend(saved.err().map(|error| format!("cannot write .tamiz/last-run.json: {error}")));
    Ok(Finished { record, document, warnings, advice: None, error })
}

pub fn last_run(project: &Project) -> Result<Option<RunRecord>> {
    let path = state::folder(&project.root).join(state::LAST_RUN);
    path.exists().then(|| read_record(&path)).transpose()
}

pub fn stats(project: &Project, observer: &impl Observer) -> Result<Stats> {
    let stats =
        with_warnings(observer, |warnings| Store::with_existing(&project.root, warnings, |store| store.stats()))?;
    Ok(stats.unwrap_or_default())
}

/// Returns how many runs were written.
pub fn export(project: &Project, file: &Path, observer: &impl Observer) -> Result<usize> {
    with_warnings(observer, |warnings| Store::with(&project.root, warnings, |store| store.export(file)))
}

/// Returns how many runs were added.
pub fn import(project: &Project, file: &Path, observer: &impl Observer) -> Result<usize> {
    with_warnings(observer, |warnings| Store::with(&project.root, warnings, |store| store.import(file)))
}

/// Passes on the warnings of `work`, if it succeeds.
fn with_warnings<T>(observer: &impl Observer, work: impl FnOnce(&mut Vec<String>) -> Result<T>) -> Result<T> {
    let mut warnings = Vec::new();
    let outcome = work(&mut warnings)?;
    warnings.iter().for_each(|warning| observer.warning(warning));
    Ok(outcome)
}
