//! A job: one invocation with the tests that it must account for, and its retries.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch;

use super::attempt::attempt;
use super::{Covered, Problem, RunOptions, RunOutcome, RunnerRecord, TestResult};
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
    scratch: tempfile::TempDir,
    folders_made: AtomicUsize,
    /// Set to end all runners, by an interrupt or by `fail_fast`.
    pub halt: watch::Sender<bool>,
}

impl Context {
    pub fn new(shared: &Arc<Shared>, options: RunOptions) -> Result<Arc<Self>, String> {
        let scratch = tempfile::Builder::new()
            .prefix("tamiz-")
            .tempdir()
            .map_err(|error| format!("cannot create a temporary folder: {error}; free some space, or set TMPDIR"))?;
        let (shared, halt) = (Arc::clone(shared), watch::Sender::new(false));
        Ok(Arc::new(Self { shared, options, scratch, folders_made: 0.into(), halt }))
    }

    pub fn new_folder(&self) -> Result<PathBuf, String> {
        let folder = self.scratch.path().join(self.folders_made.fetch_add(1, Ordering::Relaxed).to_string());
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
    pub steps: Vec<TestResult>,
    /// The command ended by itself, with status 0.
    pub succeeded: bool,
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
        self.explain_failures(&mut report, context).await;
        self.judge_steps(&mut report);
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

    /// A step has passed if its command ran to a good end. After a failed test, it may not have run at all.
    fn judge_steps(&self, report: &mut Report) {
        let outcome = match report.problems.iter().map(|problem| problem.outcome).max() {
            Some(RunOutcome::Failed) => Outcome::Failed,
            None if report.succeeded => Outcome::Passed,
            _ => Outcome::Missing,
        };
        let steps = self.tests.iter().filter(|test| test.is_step);
        report.steps.extend(steps.map(|step| TestResult::whole(step, outcome, None)));
    }
}
