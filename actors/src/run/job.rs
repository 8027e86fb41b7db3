//! A job: one invocation with the tests that it must account for, and its retries.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch;

use super::attempt::attempt;
use super::prepare::Request;
use super::{Covered, Problem, RunOptions, RunnerRecord, TestResult};
use crate::actor::Shared;
use crate::actor::selection::Line;
use crate::event::Event;
use crate::plan::Selected;
use crate::protocol::{Invocation, Outcome, Recording};
use crate::select::LearnedEdge;

/// What all jobs of one run share.
pub(super) struct Context {
    pub shared: Arc<Shared>,
    pub options: RunOptions,
    pub scratch: PathBuf,
    pub folders_made: AtomicUsize,
    /// Set to end all runners, by an interrupt or by `fail_fast`.
    pub halt: watch::Sender<bool>,
}

impl Context {
    pub fn new_folder(&self) -> Result<PathBuf, String> {
        let folder = self.scratch.join(self.folders_made.fetch_add(1, Ordering::Relaxed).to_string());
        match std::fs::create_dir(&folder) {
            Ok(()) => Ok(folder),
            Err(error) => Err(format!("cannot create {}: {error}; free some space, or set TMPDIR", folder.display())),
        }
    }

    pub fn emit(&self, event: Event) {
        self.shared.setup.events.emit(event);
    }

    pub async fn halted(&self) {
        let _ = self.halt.subscribe().wait_for(|halted| *halted).await;
    }
}

/// Where a job's results come from.
#[derive(Clone)]
pub(super) enum Source {
    /// The adapter reads the files that the invocation left.
    Files(Line),
    /// The adapter is sent the report or the console output, as plain protocol 1 has it.
    Text(Line),
    /// A configured command, known by its exit status alone.
    ExitStatus,
}

pub(super) struct Job {
    pub adapter: String,
    pub tests: Vec<Selected>,
    pub invocation: Invocation,
    pub source: Source,
    pub slots: usize,
}

#[derive(Default)]
pub(super) struct Report {
    pub results: Vec<TestResult>,
    pub problems: Vec<Problem>,
    pub runners: Vec<RunnerRecord>,
    pub runtime_edges: Vec<LearnedEdge>,
    pub recording: Option<(String, Recording)>,
    pub coverage: Option<Covered>,
}

impl Job {
    pub fn label(&self) -> String {
        match self.invocation.cwd.as_str() {
            "" | "." => self.adapter.clone(),
            cwd => format!("{} in {cwd}", self.adapter),
        }
    }

    #[tracing::instrument(name = "job", skip_all, fields(otel.name = self.label(), tamiz.adapter = self.adapter, tamiz.tests = self.tests.len() as i64))]
    pub async fn run(&self, context: &Context) -> Report {
        let secrets = &context.shared.setup.secrets;
        let command = self.invocation.argv.iter().map(|word| secrets.redact(word)).collect();
        context.emit(Event::RunnerStarted { label: self.label(), command });
        let mut report = attempt(self, context).await;
        for _ in 0..context.options.retries {
            let failures = report.results.iter().filter(|result| result.fails_the_run()).count();
            if failures == 0 || *context.halt.borrow() {
                break;
            }
            context.emit(Event::Retrying { label: self.label(), failures });
            self.retry(&mut report, context).await;
        }
        let problems = report.problems.iter_mut().flat_map(|problem| [&mut problem.message, &mut problem.output]);
        for text in problems.chain(report.runners.iter_mut().flat_map(|runner| &mut runner.command)) {
            *text = secrets.redact(text);
        }
        context.emit(Event::RunnerFinished {
            label: self.label(),
            tests: self.tests.len(),
            runners: report.runners.clone(),
            results: report.results.clone(),
            problems: report.problems.clone(),
        });
        report
    }

    async fn retry(&self, report: &mut Report, context: &Context) {
        let (Source::Files(line) | Source::Text(line)) = &self.source else {
            return absorb_retry(report, attempt(self, context).await);
        };
        let failed = || report.results.iter().filter(|result| result.fails_the_run());
        let ids: BTreeSet<_> = failed().map(|result| result.test.as_deref()).collect();
        // A failure that belongs to no known test can be met again only by running them all.
        let tests: Vec<_> =
            self.tests.iter().filter(|test| ids.contains(&Some(test.id.as_str())) || ids.contains(&None)).collect();
        let is_whole_test = |result: &TestResult| result.test.as_ref().is_none_or(|test| *test == result.id);
        let cases =
            if failed().any(is_whole_test) { Vec::new() } else { failed().map(|result| result.id.clone()).collect() };
        let request = Request { line, adapter: &self.adapter, slots: Some(self.slots), cases };
        for job in request.jobs(tests, context).await.unwrap_or_default() {
            absorb_retry(report, attempt(&job, context).await);
        }
    }
}

/// Turns the failures that `retry` saw pass into flaky results.
fn absorb_retry(report: &mut Report, retry: Report) {
    report.runners.extend(retry.runners);
    // A runner that misbehaved cannot vouch for anything.
    if !retry.problems.is_empty() {
        return;
    }
    for failure in report.results.iter_mut().filter(|result| result.fails_the_run()) {
        let is_whole_test = failure.test.as_ref() == Some(&failure.id);
        let again = retry
            .results
            .iter()
            .filter(|again| again.id == failure.id || (is_whole_test && again.test == failure.test));
        if matches!(again.map(|again| again.outcome).max(), Some(Outcome::Passed | Outcome::Flaky)) {
            failure.outcome = Outcome::Flaky;
        }
    }
}
