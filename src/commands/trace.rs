//! Runs a command under the root span of its trace.

use anyhow::Result;
use tamiz_actors::internal::TraceContext;

use super::Status;
use crate::telemetry::{Ending, Root};
use crate::workflow::interrupt::Interrupted;
use crate::workflow::project::Project;

/// `of_plan` is the trace that a saved plan carries.
pub fn traced(
    command: &str,
    project: &Project,
    of_plan: &TraceContext,
    work: impl FnOnce() -> Result<Status>,
) -> Result<Status> {
    let root = Root::open(command, &project.git, &project.top_level, of_plan);
    let outcome = root.in_scope(work);
    root.close(match &outcome {
        Ok(Status::Failed) => Ending::Failure("tests failed".into()),
        Ok(Status::Incomplete) => Ending::Error("selected work has no result".into()),
        Ok(Status::BadInput) => Ending::Error("an output could not be written".into()),
        Ok(_) => Ending::Success,
        Err(error) if error.is::<Interrupted>() => Ending::Cancellation(error.to_string()),
        Err(error) => Ending::Error(format!("{error:#}")),
    });
    outcome
}
