//! One attempt at a job: run it, ingest what it left, and hold that against its exit status.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::job::{Context, Job, Report, Source};
use super::runner::{self, Ending, Finished, read_tail};
use crate::excerpt::cap_messages;
use crate::process::Exit;
use crate::protocol::dialect::{NodeMatcher, PlainRun};
use crate::protocol::{CaseResult, IngestParams, Ingested, Outcome};
use crate::record::{Covered, Problem, RunOutcome, RunnerRecord, TestResult};
use crate::select::LearnedEdge;
use crate::trace::FinishedRunner;

const LONGEST_RUN_OUTPUT: u64 = 64 << 20;
const LONGEST_SHOWN_OUTPUT: usize = 32 << 10;
/// How long the results so far may take to be read once the run is halted.
const HALTED_INGEST: Duration = Duration::from_secs(3);

pub(super) async fn attempt(job: &Job, context: &Context) -> Report {
    let mut report = Report::default();
    let finished = match &job.invocation.unavailable {
        Some(cause) => Err(cause.clone()),
        None => runner::run(job, context).await,
    };
    match finished {
        Ok(finished) => {
            judge(job, &finished, context, &mut report).await;
            let setup = &context.shared.setup;
            let texts = report.results.iter_mut().flat_map(|result| [Some(&mut result.id), result.message.as_mut()]);
            texts.flatten().for_each(|text| *text = setup.secrets.redact(text));
            setup.tracing.add_results(&FinishedRunner {
                context: &finished.trace,
                started: finished.started,
                elapsed: finished.elapsed,
                tests: &job.tests,
                results: &report.results,
            });
        }
        Err(cause) => report.problems.push(problem(job, RunOutcome::Incomplete, &cause)),
    }
    report
}

fn problem(job: &Job, outcome: RunOutcome, message: &str) -> Problem {
    let tests = job.tests.iter().map(|test| test.id.clone()).collect();
    Problem { tests, ..Problem::new(Some(&job.adapter), outcome, format!("{}: {message}", job.label())) }
}

async fn judge(job: &Job, finished: &Finished, context: &Context, report: &mut Report) {
    let duration_ms = finished.elapsed.as_millis() as u64;
    let (command, cwd) = (job.invocation.argv.clone(), job.invocation.cwd.clone());
    report.runners.push(RunnerRecord { adapter: job.adapter.clone(), command, cwd, exit: finished.exit, duration_ms });

    let patience_over = async {
        context.halted().await;
        tokio::time::sleep(HALTED_INGEST).await;
    };
    let ingested = tokio::select! {
        ingested = ingest(job, finished, context) => ingested,
        () = patience_over => Err("the run was stopped".into()),
    };
    let mut ingested = ingested.unwrap_or_else(|cause| {
        report.problems.push(problem(job, RunOutcome::Incomplete, &format!("the results could not be read: {cause}")));
        Ingested::default()
    });
    let output = ingested.console.take().unwrap_or_else(|| read_tail(&finished.console, LONGEST_SHOWN_OUTPUT as u64));
    let output = &output[output.ceil_char_boundary(output.len().saturating_sub(LONGEST_SHOWN_OUTPUT))..];
    cap_messages(&mut ingested.per_test_results);
    let runner_error = ingested.runner_error.take();
    let tests = job.tests.iter().map(|test| test.id.clone()).collect();
    report.coverage = ingested.coverage.take().map(|files| Covered { adapter: job.adapter.clone(), tests, files });
    let recording = ingested.recording.take();
    attribute(job, ingested, context, report);

    let results = &mut report.results;
    if results.iter().all(|result| result.duration_ms == 0)
        && matches!(job.source, Source::Text(_) | Source::ExitStatus)
    {
        let each = duration_ms / results.len().max(1) as u64;
        results.iter_mut().for_each(|result| result.duration_ms = each);
    }
    if let Some(wordless) =
        results.iter_mut().find(|result| result.outcome == Outcome::Failed && result.message.is_none())
    {
        wordless.message = Some(output.into());
    }
    let has_failures = results.iter().any(|result| result.outcome == Outcome::Failed);
    let reported: HashSet<_> = results.iter().filter_map(|result| result.test.as_ref()).collect();
    let silent = job.tests.iter().filter(|test| !test.is_step && !reported.contains(&test.id)).count();
    let lack =
        results.iter().filter(|result| result.outcome == Outcome::Missing).find_map(|result| result.message.clone());
    report.succeeded = matches!(finished.ending, Ending::ByItself) && finished.exit == Some(Exit::Code(0));
    let verdict = match (&finished.ending, finished.exit, runner_error) {
        (Ending::Halted, ..) => None,
        (Ending::TimedOut(limit), ..) => {
            Some((RunOutcome::Incomplete, format!("the runner timed out after {}", humantime::format_duration(*limit))))
        }
        (_, _, Some(error)) => Some((RunOutcome::Failed, error)),
        (_, None, _) => Some((RunOutcome::Incomplete, "the runner's exit status is unknown".into())),
        (_, Some(exit @ Exit::Signal(_)), _) => Some((RunOutcome::Failed, format!("the runner crashed ({exit})"))),
        // The tests that a failure cut off are missing, unless a later run gets to them.
        _ if has_failures && !report.succeeded => None,
        _ if let Some(lack) = lack => Some((RunOutcome::Incomplete, lack)),
        (_, Some(exit), _) if exit != Exit::Code(0) => {
            Some((RunOutcome::Failed, format!("the command failed ({exit}) without naming a failed test")))
        }
        _ if silent > 0 && report.problems.is_empty() => {
            Some((RunOutcome::Incomplete, format!("the runner gave no result for {silent} of its tests")))
        }
        _ => None,
    };
    // A runner that misbehaved cannot vouch for anything.
    report.recording = recording
        .filter(|_| verdict.is_none() && matches!(finished.ending, Ending::ByItself))
        .map(|recording| (job.adapter.clone(), recording));
    report
        .problems
        .extend(verdict.map(|(outcome, message)| Problem { output: output.into(), ..problem(job, outcome, &message) }));
}

async fn ingest(job: &Job, finished: &Finished, context: &Context) -> Result<Ingested, String> {
    let tests = &job.invocation.tests;
    let succeeded = finished.exit == Some(Exit::Code(0));
    let ran_out = matches!(finished.ending, Ending::ByItself);
    let (handle, requests) = match &job.source {
        Source::ExitStatus => {
            let outcome = if succeeded { Outcome::Passed } else { Outcome::Failed };
            let case = |id: &String| CaseResult {
                test_id: id.clone(),
                node_id: Some(id.clone()),
                outcome,
                ..CaseResult::default()
            };
            let per_test_results =
                job.tests.iter().filter(|test| ran_out && !test.is_step).map(|test| case(&test.id)).collect();
            return Ok(Ingested { per_test_results, ..Ingested::default() });
        }
        Source::Files(handle) => {
            let run = finished.describe(tests);
            (handle, vec![IngestParams { run: Some(run), ..IngestParams::default() }])
        }
        Source::Text(handle) => {
            let run = PlainRun {
                tests,
                console: &finished.console,
                reports: &finished.reports,
                succeeded: succeeded && ran_out,
            };
            (
                handle,
                context
                    .shared
                    .dialect(handle.adapter)
                    .ingest_requests(&run, |path| read_tail(path, LONGEST_RUN_OUTPUT)),
            )
        }
    };
    let mut all = Ingested::default();
    for params in requests {
        let part = handle.ask(params).await?;
        all.per_test_results.extend(part.per_test_results);
        all.runtime_edges.extend(part.runtime_edges);
        all.recording = part.recording.or(all.recording);
        all.coverage = part.coverage.or(all.coverage);
        all.console = part.console.or(all.console);
        all.runner_error = part.runner_error.or(all.runner_error);
    }
    Ok(all)
}

/// Ties each case, and each runtime edge, to its test in the plan.
fn attribute(job: &Job, ingested: Ingested, context: &Context, report: &mut Report) {
    let planned: HashMap<_, _> = job.tests.iter().map(|test| (test.id.as_str(), test)).collect();
    let mut matcher = NodeMatcher::new(&job.invocation.tests);
    // An adapter that names nodes itself is not second-guessed where it names none.
    let names_nodes = ingested.per_test_results.iter().any(|case| case.node_id.is_some());
    for case in ingested.per_test_results {
        let node = if names_nodes { case.node_id.as_deref() } else { matcher.node_of(&case.test_id) };
        let named_file = case.test_id.split_once("::").map(|(file, _)| file).filter(|file| file.contains('.'));
        let file = node
            .and_then(|node| planned.get(node))
            .map(|test| test.file.as_str())
            .or(named_file)
            .or_else(|| node.filter(|node| context.shared.root.join(node).is_file()))
            .unwrap_or_default()
            .to_owned();
        report.results.push(TestResult {
            quarantined: context.options.quarantine.matches_test(&case.test_id, &file),
            test: node.map(str::to_owned),
            id: case.test_id,
            file,
            adapter: job.adapter.clone(),
            outcome: case.outcome,
            started_at: case.started_at,
            cached: false,
            shared: false,
            duration_ms: case.duration_ms.unwrap_or(0),
            message: case.error_text.filter(|text| !text.trim().is_empty()),
        });
    }
    for edge in ingested.runtime_edges {
        let learned = |test: &str| LearnedEdge { adapter: job.adapter.clone(), test: test.into(), path: edge.to };
        report.runtime_edges.extend(matcher.node_of(&edge.from).map(learned));
    }
}
