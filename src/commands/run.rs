//! `run`, and `merge`, which joins the runs of several shards.

use anyhow::Result;

use super::cli::{MergeArgs, Outputs, RunArgs};
use super::stale::StaleOutputs;
use super::trace::traced;
use super::{Status, flags, outputs};
use crate::report::{self, Console};
use crate::workflow::change::Change;
use crate::workflow::documents::read_plan;
use crate::workflow::project::Project;
use crate::workflow::run::Run;
use crate::workflow::{environment, merge, saved_plan};

pub fn run(args: &RunArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    environment::verify_lock(&project)?;
    let saved = args.plan.as_ref().map(|path| saved_plan::read(path, &project)).transpose()?;
    let trace = saved.as_ref().map(|plan| plan.trace.clone()).unwrap_or_default();
    traced("run", &project, &trace, || {
        let Outputs { output, junit, html, summary, .. } = &args.outputs;
        let (overrides, written) = (flags::overrides(args), [output, junit, html, summary]);
        let change = Change { only: args.only.clone(), is_shard: args.shard.is_some(), ..flags::change(&args.change) };
        let run = match saved {
            Some(plan) => Run::of_saved_plan(&project, plan, &overrides, &written)?,
            None => Run::of_change(&project, &change, &overrides, &written)?,
        };
        // A run that is killed gets no chance to do this later.
        StaleOutputs::of_run(&args.outputs, &args.plan).remove();
        Ok(outputs::write(&project, run.execute(console)?, &args.outputs, console))
    })
}

pub fn merge(args: &MergeArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let plan = read_plan(&args.plan)?;
    traced("merge", &project, &plan.trace, || {
        let merged = merge::merge(&project, &plan, &args.records, console)?;
        report::run::show_failures(&merged.record.results, &merged.record.problems, console);
        Ok(outputs::write(&project, merged, &args.outputs, console))
    })
}
