//! Commands that show a run or a plan in another form.

use anyhow::{Result, bail};
use serde_json::json;

use super::cli::{GraphArgs, Notation, ReportArgs};
use super::{Status, flags};
use crate::repo::state;
use crate::report::graph::Graph;
use crate::report::{Console, clean, html, timeline};
use crate::workflow::documents::{read_plan, read_record, write_file};
use crate::workflow::project::Project;
use crate::workflow::select::Selection;
use crate::workflow::{estimate, history};

pub fn report(args: &ReportArgs, console: &Console) -> Result<Status> {
    let estimate = Project::open().ok().filter(|_| args.record.is_none()).and_then(|project| estimate::last(&project));
    let record = match &args.record {
        Some(path) => Some(read_record(path)?),
        None => history::last_run(&Project::open()?)?,
    };
    if record.is_none() && (estimate.is_none() || args.perfetto.is_some()) {
        bail!("there is no run to report here; use `tamiz run` first, or name a run record");
    }
    let page = match &args.output {
        Some(path) => path.clone(),
        // A saved record can be read outside any repository.
        None => match Project::open() {
            Ok(project) => state::create(&project.root)?.join("report.html"),
            Err(_) => "tamiz-report.html".into(),
        },
    };
    write_file(&page, &html::page(record.as_ref(), estimate.as_ref()))?;
    if let Some((path, record)) = args.perfetto.as_ref().zip(record) {
        write_file(path, &timeline::perfetto(&record).to_string())?;
    }
    let page = page.to_string_lossy();
    let perfetto = args.perfetto.as_ref().map(|path| path.to_string_lossy());
    let lines = || [&page].into_iter().chain(&perfetto).map(|path| clean(path) + "\n").collect();
    console.result(&json!({"schema": 1, "html": page, "perfetto": perfetto}), lines)?;
    Ok(Status::Success)
}

pub fn graph(args: &GraphArgs, console: &Console) -> Result<Status> {
    let plan = match &args.plan {
        Some(path) => read_plan(path)?,
        None => Selection::of_change(&Project::open()?, &flags::change(&args.change), &None)?.plan(console)?,
    };
    plan.warnings.iter().for_each(|warning| console.warning(warning));
    let graph = Graph::of(&plan);
    console.result(&graph, || match args.notation {
        Notation::Dot => graph.dot(),
        Notation::Mermaid => graph.mermaid(),
    })?;
    Ok(Status::Success)
}
