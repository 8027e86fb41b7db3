use anyhow::Result;

use crate::Status;
use crate::cli::AuditArgs;
use crate::report::Console;
use crate::workflow::project::Project;
use crate::workflow::{audit, session};

pub fn audit(args: &AuditArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let findings = session::interruptible(async |interrupt| audit::audit(&project, args, interrupt, console).await)?;
    console.result(&findings, || findings.text())?;
    Ok(match (findings.misses.is_empty(), findings.caught) {
        (false, _) => Status::Failed,
        (true, 0) => Status::Incomplete,
        (true, _) => Status::Success,
    })
}
