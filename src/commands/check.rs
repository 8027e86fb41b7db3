//! `check`.

use anyhow::Result;
use tamiz_actors::internal::RunOutcome;

use super::cli::CheckArgs;
use super::trace::traced;
use super::{Status, flags, text};
use crate::report::Console;
use crate::workflow::check::{self, Focus};
use crate::workflow::documents::write_file;
use crate::workflow::environment;
use crate::workflow::options::Overrides;
use crate::workflow::project::Project;

pub fn check(args: &CheckArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let focus = Focus::new(&project, &args.signal, &args.file, &args.package, args.name.clone())?;
    environment::verify_lock(&project)?;
    traced("check", &project, &Default::default(), || {
        let overrides = Overrides { jobs: args.jobs, timeout: args.timeout, ..Overrides::default() };
        let record = check::check(&project, &flags::change(&args.change), &focus, &overrides, &args.output, console)?;
        let document = check::keep(&project, &record, console)?;
        console.result(&record, || text::check::text(&record.signals, console))?;
        args.output.iter().try_for_each(|path| write_file(path, &document))?;
        Ok(match record.run.outcome {
            RunOutcome::Passed => Status::Success,
            RunOutcome::Incomplete => Status::Incomplete,
            RunOutcome::Failed => Status::Failed,
        })
    })
}
