//! Joins the records of a plan's shards into one run.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use tamiz_actors::Plan;
use tamiz_actors::internal::{self, RunRecord};

use super::documents::read_record;
use super::history::{self, Finished};
use super::observer::Observer;
use super::project::Project;
use super::{check, sharing};

pub fn merge(project: &Project, plan: &Plan, paths: &[PathBuf], observer: &impl Observer) -> Result<Finished> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), read_record(path)?));
    let records: Vec<(String, RunRecord)> = paths.iter().map(read).collect::<Result<_>>()?;
    let mut merged = internal::merge(plan, &records).map_err(|error| anyhow!(error))?;
    if !merged.coverage.is_empty() {
        check::hold_coverage(project, &mut merged, observer)?;
    } else if plan.all && project.config.checks.coverage.is_some() {
        observer.warning("no shard ran with --coverage, so [checks.coverage] is not judged");
    }
    project.shared.iter().for_each(|store| sharing::publish_merged(store, &merged));
    history::keep_parts(project, merged, &Vec::from_iter(records.iter().map(|(_, record)| record)))
}
