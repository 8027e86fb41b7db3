//! `audit`.

use anyhow::Result;

use super::Status;
use super::cli::AuditArgs;
use crate::report::Console;
use crate::workflow::audit;
use crate::workflow::project::Project;

pub fn audit(args: &AuditArgs, console: &Console) -> Result<Status> {
    let request = audit::Request { faults: args.faults, seed: args.seed, files: args.files.clone() };
    let findings = audit::audit(&Project::open()?, &request, console)?;
    console.result(&findings, || findings.text())?;
    Ok(match (findings.misses.is_empty(), findings.caught) {
        (false, _) => Status::Failed,
        (true, 0) => Status::Incomplete,
        (true, _) => Status::Success,
    })
}
