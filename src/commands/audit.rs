use anyhow::Result;

use crate::cli::AuditArgs;
use crate::project::Project;
use crate::report::Console;
use crate::{Status, audit, session};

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
