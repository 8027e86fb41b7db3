use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use tamiz_actors::Plan;
use tamiz_actors::internal::{self, Problem, RunOptions, RunOutcome, RunRecord, RunnerSettings};

use super::stale::StaleOutputs;
use super::{read_plan, read_record, write_file};
use crate::cli::{MergeArgs, Outputs, RunArgs};
use crate::config::Config;
use crate::repo::state;
use crate::report::{self, Console, github, html, junit};
use crate::store::{self, Store};
use crate::workflow::pass_cache::PassCache;
use crate::workflow::project::Project;
use crate::workflow::session::{self, Session};
use crate::workflow::{environment, query, saved_plan, sparse};
use crate::{Status, adapters, ci, telemetry};

const DEFAULT_KEEP_RUNS: usize = 500;

pub fn run(args: &RunArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    environment::verify_lock(&project)?;
    let saved = args.plan.as_ref().map(|path| read_saved(path, &project)).transpose()?;
    let trace = saved.as_ref().map(|plan| plan.trace.clone()).unwrap_or_default();
    telemetry::traced("run", &project, &trace, || select_and_run(args, &project, saved, console))
}

fn select_and_run(args: &RunArgs, project: &Project, saved: Option<Plan>, console: &Console) -> Result<Status> {
    let mut options = options(args, &project.config)?;
    let receipts = project.config.repeatable.apply(&mut options)?;
    let is_filtered = !(args.passed_through.is_empty() && args.runner_arg.is_empty());
    let mut green = None;
    let Outputs { output, junit, html, summary, .. } = &args.outputs;
    let outputs = [output, junit, html, summary];
    let (session, source, listing) = match saved {
        Some(plan) => {
            let listing = project.git.listing()?;
            let untracked = saved_plan::check_edits(&plan, project, &listing, &outputs)?;
            let specs = project.adapters(|_| true)?.into_iter().map(|(_, spec)| spec).collect();
            (Session::new(&project.root, specs), Source::Saved(plan.into(), untracked), listing)
        }
        None => {
            let (mut query, listing) = query::gather(project, &args.change, &outputs)?;
            query.lists_skipped = true;
            let reuses = project.config.run.reuse.unwrap_or_else(|| !ci::is_ci());
            if reuses
                && !(args.no_reuse || args.record || is_filtered)
                && args.change.files.is_empty()
                && args.change.transcript.is_none()
            {
                green = PassCache::before_run(&project.root, &query, &listing, &format!("{:?}", options.timeout));
            }
            query.wants_environments = green.is_some();
            (
                Session::for_selection(project, &mut query, &listing, args.change.transcript.as_deref())?,
                Source::Selected(query.into()),
                listing,
            )
        }
    };
    // A run that is killed gets no chance to do this later.
    StaleOutputs::of_run(&args.outputs, &args.plan).remove();
    let mut lacking = BTreeSet::new();
    let mut record = session.run(console, async |engine, interrupt| {
        let plan = match source {
            Source::Saved(plan, untracked) => {
                interrupt.unless(saved_plan::check_untracked(&plan, untracked, project, engine)).await??;
                lacking = sparse::needed(&plan, &listing, &project.config.selection_rules()?);
                session::settle_saved(engine, interrupt, &plan, project.config.selection_rules()?, &mut options)
                    .await?;
                *plan
            }
            Source::Selected(query) => {
                if !listing.sparse.is_empty() {
                    let by_reading = interrupt.unless(engine.select((*query).clone())).await??;
                    lacking = sparse::needed(&by_reading, &listing, &query.rules);
                }
                let mut plan = session::select_to_run(engine, interrupt, (*query).clone(), &options).await?;
                sparse::leave_out(&mut plan, &lacking);
                if let Some(green) = &mut green {
                    options.green = interrupt.unless(green.among(&plan, &query, engine)).await?;
                }
                plan
            }
        };
        pass_through(&args.passed_through, &plan, &mut options)?;
        // Lets the selection's own events be shown before the plan.
        tokio::task::yield_now().await;
        report::plan::announce(&plan, options.shard, console);
        Ok(engine.run(&plan, options, interrupt.happened()).await)
    })?;
    for message in sparse::complaint(&lacking).into_iter().chain(lost_manifest(project, &record.plan)) {
        let (outcome, output, tests) = (RunOutcome::Incomplete, String::new(), Vec::new());
        record.problems.push(Problem { adapter: None, outcome, message, output, tests });
        record.outcome = record.outcome.max(outcome);
    }
    // A saved plan stays as it is, or `merge` would not know it.
    if record.plan.verifies && args.plan.is_none() {
        record.plan.verifies = is_unedited(project, &record.plan);
    }
    record.receipts = receipts;
    record.timeline = telemetry::timeline::take();
    telemetry::metrics::count_run(&record);
    record.filtered = is_filtered;
    green.into_iter().for_each(|green| green.after_run(&record));
    // The shards of a saved plan are ingested by `merge`, on the machine that keeps the history.
    let to_ingest = if args.plan.is_some() && record.shard.is_some() { Vec::new() } else { vec![&record] };
    conclude(project, &record, &to_ingest, &args.outputs, console)
}

/// A runner fails without its manifest, while tamiz would just find nothing to run.
fn lost_manifest(project: &Project, plan: &Plan) -> Option<String> {
    if plan.total > 0 || !plan.is_empty() {
        return None;
    }
    let lost =
        plan.changed.iter().find(|path| adapters::is_needed_manifest(path) && !project.root.join(path).exists())?;
    Some(format!("the change deletes {lost}, and no tests are found without it; restore it"))
}

/// Whether the tracked files are still those of the plan's commit.
fn is_unedited(project: &Project, plan: &Plan) -> bool {
    plan.head.as_ref().is_some_and(|head| project.git.changed_since(head).is_ok_and(|edited| edited.is_empty()))
}

enum Source {
    /// With the untracked files that changed since it was made.
    Saved(Box<Plan>, Vec<String>),
    Selected(Box<tamiz_actors::Query>),
}

pub fn merge(args: &MergeArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let plan = read_plan(&args.plan)?;
    telemetry::traced("merge", &project, &plan.trace, || merge_records(args, &project, &plan, console))
}

fn merge_records(args: &MergeArgs, project: &Project, plan: &Plan, console: &Console) -> Result<Status> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), read_record(path)?));
    let records: Vec<(String, RunRecord)> = args.records.iter().map(read).collect::<Result<_>>()?;
    let merged = internal::merge(plan, &records).map_err(|error| anyhow!(error))?;
    report::run::show_failures(&merged.results, &merged.problems, console);
    conclude(project, &merged, &records.iter().map(|(_, record)| record).collect::<Vec<_>>(), &args.outputs, console)
}

fn read_saved(path: &Path, project: &Project) -> Result<Plan> {
    let plan = read_plan(path)?;
    saved_plan::check_commit(&plan, path, project)?;
    match Store::with_existing(&project.root, &mut Vec::new(), |_| Ok(())) {
        Err(error) if error.is::<store::Newer>() => Err(error),
        _ => Ok(plan),
    }
}

pub(super) fn options(args: &RunArgs, config: &Config) -> Result<RunOptions> {
    let mut options = RunOptions {
        jobs: args
            .jobs
            .or(config.run.jobs)
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, usize::from),
        timeout: args.timeout.or(config.run.timeout.map(|span| span.0)),
        retries: args.retries.unwrap_or(config.run.retries),
        fail_fast: args.fail_fast,
        record: args.record,
        quarantine: config.quarantine.clone(),
        shard: args.shard.as_deref().map(|text| ci::shard(text, ci::variable)).transpose()?,
        shared_plan: args.plan.is_some(),
        ..RunOptions::default()
    };
    for (name, adapter) in &config.adapters {
        let settings = RunnerSettings {
            args: adapter.args.clone(),
            max_jobs: adapter.max_jobs.map(usize::from),
            build_command: adapter.build_command.clone().map(|words| words.0),
            fallback_command: adapter.fallback_command.clone().map(|words| words.0),
        };
        options.runners.insert(name.clone(), settings);
    }
    for pair in &args.runner_arg {
        let is_known = |(name, _): &(&str, &str)| config.adapters.contains_key(*name) || adapters::find(name).is_some();
        let (name, arg) = pair
            .split_once('=')
            .filter(is_known)
            .with_context(|| format!("--runner-arg {pair} does not start with an adapter's name; write ADAPTER=ARG"))?;
        options.runners.entry(name.into()).or_default().args.push(arg.into());
    }
    Ok(options)
}

pub(super) fn pass_through(args: &[String], plan: &Plan, options: &mut RunOptions) -> Result<()> {
    let adapters: BTreeSet<_> = plan.work().map(|test| test.adapter.as_str()).collect();
    if adapters.len() > 1 && !args.is_empty() {
        bail!(
            "the arguments after -- suit one runner, but the tests belong to {}; use --runner-arg ADAPTER=ARG",
            Vec::from_iter(adapters).join(", ")
        );
    }
    for adapter in adapters {
        options.runners.entry(adapter.into()).or_default().args.extend_from_slice(args);
    }
    Ok(())
}

/// Stores and reports a run. One output that cannot be written costs none of the others.
pub(super) fn conclude(
    project: &Project,
    record: &RunRecord,
    to_ingest: &[&RunRecord],
    outputs: &Outputs,
    console: &Console,
) -> Result<Status> {
    let mut errors = Vec::new();
    let mut warnings = Vec::new();
    let keep_runs = project.config.keep_runs.map_or(DEFAULT_KEEP_RUNS, usize::from);
    if !to_ingest.is_empty() {
        let _span = tracing::info_span!("store").entered();
        match Store::with(&project.root, &mut warnings, |store| store.ingest(record, to_ingest, keep_runs)) {
            Err(error) if error.is::<store::Newer>() => errors.push(error),
            Err(error) => warnings.push(format!("this run was not added to the history: {error:#}")),
            Ok(()) => {}
        }
    }
    let document = report::json(record)?;
    let last_run = state::create(&project.root)
        .and_then(|folder| state::replace(&folder.join(state::LAST_RUN), document.as_bytes()));
    warnings.extend(last_run.err().map(|error| format!("cannot write .tamiz/last-run.json: {error}")));
    warnings.iter().for_each(|warning| console.warning(warning));

    let step_summary = ci::variable("GITHUB_STEP_SUMMARY").filter(|_| outputs.github).map(PathBuf::from);
    errors.extend(outputs.output.iter().filter_map(|path| write_file(path, &document).err()));
    errors.extend(
        outputs.junit.iter().filter_map(|path| junit::xml(record).and_then(|xml| write_file(path, &xml)).err()),
    );
    errors.extend(outputs.html.iter().filter_map(|path| write_file(path, &html::page(record)).err()));
    errors.extend(
        outputs.summary.iter().chain(&step_summary).filter_map(|path| append(path, &github::summary(record)).err()),
    );
    if outputs.github {
        console.verbatim(&github::annotations(record, &project.prefix()));
    }
    errors.extend(console.print(&if console.json { document } else { report::run::summary(record, console) }).err());
    errors.iter().for_each(|error| console.error(&format!("{error:#}")));
    Ok(match record.outcome {
        RunOutcome::Failed => Status::Failed,
        RunOutcome::Incomplete => Status::Incomplete,
        RunOutcome::Passed if errors.is_empty() => Status::Success,
        RunOutcome::Passed => Status::BadInput,
    })
}

fn append(path: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
