//! A job: one invocation with the tests that it must account for.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch;

use super::RunOptions;
use crate::actor::Shared;
use crate::actor::handle::AdapterHandle;
use crate::event::Event;
use crate::plan::Selected;
use crate::protocol::{Invocation, Recording};
use crate::record::{Covered, Problem, RunnerRecord, TestResult};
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
            .tempdir_in(options.scratch.clone().unwrap_or_else(std::env::temp_dir))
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
    Files(AdapterHandle),
    /// The adapter is sent the report or the console output, as plain protocol 1 has it.
    Text(AdapterHandle),
    /// A configured command, known by its exit status alone.
    ExitStatus,
}

pub(super) struct Job {
    pub adapter: String,
    pub tests: Vec<Selected>,
    pub invocation: Invocation,
    pub source: Source,
    pub slots: usize,
    /// Its adapter often starts a command for each test, so the test tells one job from the next.
    pub is_named_by_test: bool,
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
        match (&self.tests[..], self.invocation.cwd.as_str()) {
            ([test], _) if self.is_named_by_test => test.id.clone(),
            (_, "" | ".") => self.adapter.clone(),
            (_, cwd) => format!("{} in {cwd}", self.adapter),
        }
    }
}
