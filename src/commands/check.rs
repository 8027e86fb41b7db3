use anyhow::{Result, bail};
use serde::Serialize;
use tamiz_actors::internal::{RunOutcome, RunRecord};

use super::{run, write_file};
use crate::cli::{CheckArgs, RunArgs};
use crate::repo::state;
use crate::report::{self, Console};
use crate::workflow::check::row::{Row, Verdict};
use crate::workflow::check::{Check, Focus, targets};
use crate::workflow::project::Project;
use crate::workflow::session::{self, Session};
use crate::workflow::{environment, query};
use crate::{Status, telemetry};

#[derive(Serialize)]
struct CheckRecord {
    #[serde(flatten)]
    run: RunRecord,
    /// It left out signals or targets that a whole check has.
    focused: bool,
    signals: Vec<Row>,
}

pub fn check(args: &CheckArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let focus = focus(args, &project)?;
    environment::verify_lock(&project)?;
    telemetry::traced("check", &project, &Default::default(), || {
        let record = measure(args, &project, &focus, console)?;
        let document = report::json(&record)?;
        let name = if record.focused { "last-focused-check.json" } else { "last-check.json" };
        if let Err(error) =
            state::create(&project.root).and_then(|folder| state::replace(&folder.join(name), document.as_bytes()))
        {
            console.warning(&format!("cannot write .tamiz/{name}: {error}"));
        }
        console.result(&record, || report::check::text(&record.signals, console))?;
        args.output.iter().try_for_each(|path| write_file(path, &document))?;
        Ok(match record.run.outcome {
            RunOutcome::Passed => Status::Success,
            RunOutcome::Incomplete => Status::Incomplete,
            RunOutcome::Failed => Status::Failed,
        })
    })
}

fn focus(args: &CheckArgs, project: &Project) -> Result<Focus> {
    let enabled: Vec<_> = project.config.checks.enabled().into_iter().map(|(signal, _)| signal).collect();
    if enabled.is_empty() {
        bail!("no signal is enabled; add a table such as [checks.test] to tamiz.toml, or start from `tamiz init`");
    }
    let mut focus = Focus { name: args.name.clone(), ..Focus::default() };
    for name in &args.signal {
        let Some(signal) = enabled.iter().find(|signal| signal.as_str() == name) else {
            bail!("the signal {name} is not enabled; give it a budget under [checks.{name}] in tamiz.toml");
        };
        focus.signals.push(*signal);
    }
    let from_root = |paths: &[String]| paths.iter().map(|path| query::from_root(project, path)).collect::<Result<_>>();
    (focus.files, focus.packages) = (from_root(&args.file)?, from_root(&args.package)?);
    Ok(focus)
}

fn measure(args: &CheckArgs, project: &Project, focus: &Focus, console: &Console) -> Result<CheckRecord> {
    let mut options =
        run::options(&RunArgs { jobs: args.jobs, timeout: args.timeout, ..RunArgs::default() }, &project.config)?;
    let receipts = project.config.repeatable.apply(&mut options)?;
    let (mut query, listing) = query::gather(project, &args.change, &[&args.output])?;
    let session = Session::for_selection(project, &mut query, &listing, args.change.transcript.as_deref())?;
    let suites: Vec<_> = project
        .adapters(|built_in| built_in.has_work_in(&listing.files))?
        .into_iter()
        .map(|(suite, _)| suite)
        .collect();
    let (mut run, signals) = session.run(console, async |engine, interrupt| {
        let mut everything = query.clone();
        everything.all = true;
        let (affected, all) = (
            session::select_to_run(engine, interrupt, query, &options).await?,
            session::select_to_run(engine, interrupt, everything, &options).await?,
        );
        affected.warnings.iter().for_each(|warning| console.warning(warning));
        let targets = targets::find(&suites, &listing.files, &all);
        Check { project, focus, targets: &targets, affected: &affected, all: &all, is_for_all: args.change.all }
            .run(engine, options, interrupt)
            .await
    })?;
    let of_rows = signals.iter().map(|row| match row.outcome {
        Verdict::Fail => RunOutcome::Failed,
        Verdict::Missing => RunOutcome::Incomplete,
        Verdict::Pass | Verdict::Warn => RunOutcome::Passed,
    });
    (run.outcome, run.receipts) = (of_rows.fold(run.outcome, Ord::max), receipts);
    Ok(CheckRecord { run, focused: focus.is_narrow() || !args.change.files.is_empty(), signals })
}
