//! `watch`.

use anyhow::Result;

use super::cli::{Outputs, WatchArgs};
use super::{Status, outputs};
use crate::report::Console;
use crate::workflow::change::Change;
use crate::workflow::options::Overrides;
use crate::workflow::watch;

pub fn watch(args: &WatchArgs, console: &Console) -> Result<Status> {
    let change = Change { base: args.base.clone(), level: args.level, ..Change::default() };
    let overrides = Overrides { jobs: args.jobs, passed_through: args.passed_through.clone(), ..Overrides::default() };
    watch::watch(&change, &overrides, console, &|project, run| {
        outputs::write(project, run, &Outputs::default(), console);
    })?;
    Ok(Status::Success)
}
