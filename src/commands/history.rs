//! `stats`, and the commands under `store`.

use anyhow::Result;
use serde_json::json;

use super::cli::StoreCommand;
use super::{Status, text};
use crate::report::{Console, count};
use crate::workflow::history;
use crate::workflow::project::Project;

pub fn stats(console: &Console) -> Result<Status> {
    let stats = history::stats(&Project::open()?, console)?;
    console.result(&stats, || text::stats::text(&stats))?;
    Ok(Status::Success)
}

pub fn transfer(command: &StoreCommand, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let (verb, runs) = match command {
        StoreCommand::Export { file } => ("Exported", history::export(&project, file, console)?),
        StoreCommand::Import { file } => ("Imported", history::import(&project, file, console)?),
    };
    console.result(&json!({"schema": 1, "runs": runs}), || format!("{verb} {}.\n", count(runs, "run")))?;
    Ok(Status::Success)
}
