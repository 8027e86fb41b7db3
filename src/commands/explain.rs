//! `explain`.

use anyhow::Result;

use super::cli::ExplainArgs;
use super::{Status, flags, text};
use crate::report::Console;
use crate::workflow::explain;
use crate::workflow::project::Project;

pub fn explain(args: &ExplainArgs, console: &Console) -> Result<Status> {
    let (explanation, actual) =
        explain::explain(&Project::open()?, &args.subject, &flags::change(&args.change), console)?;
    console.result(&explanation, || text::explain::text(&explanation, &actual, console.verbose))?;
    Ok(Status::Success)
}
