//! Holds the affected targets against the budgets of their quality signals.

mod focus;
mod judge;
pub mod row;
mod tasks;
mod whole_run;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tamiz_actors::internal::{RunOutcome, RunRecord};

use super::change::Change;
use super::observer::Observer;
use super::options::{self, Overrides};
use super::project::Project;
use super::query;
use super::session::{self, Session};
use super::targets;
use crate::repo::state;
use crate::report;
pub use focus::Focus;
use row::{Row, Verdict};
use tasks::Check;
pub use whole_run::{covered_adapters, hold_coverage};

#[derive(Serialize)]
pub struct CheckRecord {
    #[serde(flatten)]
    pub run: RunRecord,
    /// It left out signals or targets that a whole check has.
    pub focused: bool,
    pub signals: Vec<Row>,
}

/// `output` is where the record will be saved, and so is no part of the change.
pub fn check(
    project: &Project,
    change: &Change,
    focus: &Focus,
    overrides: &Overrides,
    output: &Option<PathBuf>,
    observer: &impl Observer,
) -> Result<CheckRecord> {
    let (mut options, receipts) = options::resolve(overrides, project)?;
    // A check keeps no history.
    options.record = false;
    let (mut query, listing) = query::gather(project, change, &[output])?;
    let session = Session::for_selection(project, &mut query, &listing, change.transcript.as_deref())?;
    let suites: Vec<_> = project
        .adapters(|built_in| built_in.has_work_in(&listing.files))?
        .into_iter()
        .map(|(suite, _)| suite)
        .collect();
    let (mut run, signals) = session.run(observer, async |engine, interrupt| {
        let mut everything = query.clone();
        everything.all = true;
        let (affected, all) = (
            session::select_to_run(engine, interrupt, query, &options).await?,
            session::select_to_run(engine, interrupt, everything, &options).await?,
        );
        affected.warnings.iter().for_each(|warning| observer.warning(warning));
        let targets = targets::find(&suites, &listing.files, &all);
        Check { project, focus, targets: &targets, affected: &affected, all: &all, is_for_all: change.all }
            .run(engine, options, interrupt)
            .await
    })?;
    let of_rows = signals.iter().map(|row| match row.outcome {
        Verdict::Fail => RunOutcome::Failed,
        Verdict::Missing => RunOutcome::Incomplete,
        Verdict::Pass | Verdict::Warn => RunOutcome::Passed,
    });
    run.coverage.clear();
    (run.outcome, run.receipts) = (of_rows.fold(run.outcome, Ord::max), receipts);
    Ok(CheckRecord { run, focused: focus.is_narrow() || !change.files.is_empty(), signals })
}

/// Saves the record as the last of its kind, and returns it as JSON.
pub fn keep(project: &Project, record: &CheckRecord, observer: &impl Observer) -> Result<String> {
    let document = report::json(record)?;
    let name = if record.focused { "last-focused-check.json" } else { "last-check.json" };
    if let Err(error) =
        state::create(&project.root).and_then(|folder| state::replace(&folder.join(name), document.as_bytes()))
    {
        observer.warning(&format!("cannot write .tamiz/{name}: {error}"));
    }
    Ok(document)
}
