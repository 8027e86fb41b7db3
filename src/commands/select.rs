use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use tamiz_actors::internal::{Transcript, shards_for};
use tamiz_actors::{Plan, Query};

use super::stale::StaleOutputs;
use super::{read_plan, write_file};
use crate::cli::{MatrixArgs, SelectArgs};
use crate::report::{self, Console};
use crate::workflow::project::Project;
use crate::workflow::query;
use crate::workflow::session::{self, Session};
use crate::{Status, telemetry};

pub fn select(args: &SelectArgs, console: &Console) -> Result<Status> {
    if args.list.is_some() && console.json {
        bail!("--list prints plain lines; leave out either it or --format json");
    }
    if let Some(path) = &args.replay {
        let (session, query) = replay(path)?;
        return answer(args, session, query, console);
    }
    let project = Project::open()?;
    telemetry::traced("select", &project, &Default::default(), || {
        let (mut query, listing) = query::gather(&project, &args.change, &[&args.output])?;
        StaleOutputs::new([&args.output], None).remove();
        query.lists_skipped = args.output.is_some();
        let session = Session::for_selection(&project, &mut query, &listing, args.change.transcript.as_deref())?;
        answer(args, session, query, console)
    })
}

fn answer(args: &SelectArgs, session: Session, query: Query, console: &Console) -> Result<Status> {
    let plan = session.run(console, async |engine, interrupt| session::select(engine, interrupt, query).await)?;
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

fn replay(path: &Path) -> Result<(Session, Query)> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let transcript = Transcript::parse(&text)
        .map_err(|error| anyhow!("{} is not a transcript, as --transcript writes it: {error}", path.display()))?;
    Ok((Session::new(&transcript.root, transcript.adapters), transcript.query))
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
