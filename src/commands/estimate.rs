//! `estimate`.

use anyhow::Result;

use super::Status;
use super::cli::EstimateArgs;
use crate::report::{Console, html};
use crate::workflow::documents::write_file;
use crate::workflow::estimate;
use crate::workflow::project::Project;

pub fn estimate(args: &EstimateArgs, console: &Console) -> Result<Status> {
    let estimate = estimate::estimate(Project::open()?, args.commits.get(), console)?;
    console.result(&estimate, || estimate.text(console.verbose))?;
    if let Some(path) = &args.html {
        write_file(path, &html::page(None, Some(&estimate)))?;
    }
    Ok(Status::Success)
}
