//! `select`, and `matrix`, which divides a saved plan.

use anyhow::{Result, bail};
use serde_json::json;
use tamiz_actors::Plan;
use tamiz_actors::internal::shards_for;

use super::cli::{MatrixArgs, SelectArgs};
use super::stale::StaleOutputs;
use super::trace::traced;
use super::{Status, flags};
use crate::report::{self, Console};
use crate::workflow::change::Change;
use crate::workflow::documents::{read_plan, write_file};
use crate::workflow::project::Project;
use crate::workflow::select::Selection;

pub fn select(args: &SelectArgs, console: &Console) -> Result<Status> {
    if args.list.is_some() && console.json {
        bail!("--list prints plain lines; leave out either it or --format json");
    }
    if let Some(path) = &args.replay {
        return show(args, Selection::of_transcript(path)?.plan(console)?, console);
    }
    let project = Project::open()?;
    traced("select", &project, &Default::default(), || {
        let change = Change { only: args.only.clone(), ..flags::change(&args.change) };
        let selection = Selection::of_change(&project, &change, &args.output)?;
        StaleOutputs::new([&args.output], None).remove();
        show(args, selection.plan(console)?, console)
    })
}

fn show(args: &SelectArgs, plan: Plan, console: &Console) -> Result<Status> {
    plan.warnings.iter().for_each(|warning| console.warning(warning));
    if let Some(path) = &args.output {
        write_file(path, &report::json(&plan)?)?;
    }
    match args.list {
        Some(listing) => {
            for adapter in plan.unlisted() {
                console.warning(&format!("the list is incomplete: the whole suite of adapter {adapter} must run too"));
            }
            console.print(&report::plan::list(&plan, listing, args.null))?;
        }
        None => console.result(&plan, || report::plan::text(&plan, console))?,
    }
    Ok(if args.exit_code { exit_code(&plan, args.change.all) } else { Status::Success })
}

fn exit_code(plan: &Plan, all: bool) -> Status {
    let widened_to_all = plan.selected.len() == plan.total && (all || plan.shadow || !plan.fallbacks.is_empty());
    if plan.is_empty() {
        Status::NothingToRun
    } else if widened_to_all || plan.unlisted().next().is_some() {
        Status::RunEverything
    } else {
        Status::Success
    }
}

pub fn matrix(args: &MatrixArgs, console: &Console) -> Result<Status> {
    // GitHub rejects an empty matrix, so an empty plan gets one shard with nothing to do.
    let count = shards_for(&read_plan(&args.plan)?, args.target, args.max.into()).max(1);
    let shards: Vec<_> = (1..=count).map(|index| format!("{index}/{count}")).collect();
    console.print(&format!("{}\n", json!({"shard": shards})))?;
    Ok(Status::Success)
}
