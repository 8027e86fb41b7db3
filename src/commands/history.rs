use anyhow::Result;
use serde_json::json;

use crate::Status;
use crate::cli::StoreCommand;
use crate::report::{self, Console, count};
use crate::store::Store;
use crate::workflow::project::Project;

pub fn stats(console: &Console) -> Result<Status> {
    let mut warnings = Vec::new();
    let stats = Store::with_existing(&Project::open()?.root, &mut warnings, |store| store.stats())?.unwrap_or_default();
    warnings.iter().for_each(|warning| console.warning(warning));
    console.result(&stats, || report::stats::text(&stats))?;
    Ok(Status::Success)
}

pub fn transfer(command: &StoreCommand, console: &Console) -> Result<Status> {
    let mut warnings = Vec::new();
    let (verb, runs) = Store::with(&Project::open()?.root, &mut warnings, |store| match command {
        StoreCommand::Export { file } => Ok(("Exported", store.export(file)?)),
        StoreCommand::Import { file } => Ok(("Imported", store.import(file)?)),
    })?;
    warnings.iter().for_each(|warning| console.warning(warning));
    console.result(&json!({"schema": 1, "runs": runs}), || format!("{verb} {}.\n", count(runs, "run")))?;
    Ok(Status::Success)
}
