//! Execution: turns a plan into runner invocations, runs them within a budget, and accounts for
//! every selected test.

mod attempt;
mod batching;
mod executor;
mod job;
mod lifecycle;
mod list;
mod measure;
mod prepare;
mod retry;
mod runner;
mod shard;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

pub use shard::{merge, shards_for};

use crate::patterns::Patterns;
use crate::plan::Selected;
use crate::shard::Shard;

#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    /// How many cores all runners together may use.
    pub jobs: usize,
    /// For each invocation.
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub fail_fast: bool,
    pub record: bool,
    /// The adapters whose runners also measure coverage.
    pub coverage: BTreeSet<String>,
    pub name: Option<String>,
    /// By adapter, the tests that have passed as they are, and are not run.
    pub cached: BTreeMap<String, BTreeSet<String>>,
    /// Tests and steps that a saved plan lacks, because only their runners know of them. The first shard runs them.
    pub added: Vec<Selected>,
    /// By adapter, the tests of a saved plan that their runner does not list.
    pub disowned: BTreeMap<String, BTreeSet<String>>,
    pub quarantine: Patterns,
    pub shard: Option<Shard>,
    /// Whether every shard was given this same plan, and so can balance by its durations.
    pub shared_plan: bool,
    /// Set for every runner.
    pub env: BTreeMap<String, String>,
    /// Give each runner a temporary folder of its own.
    pub private_tmp: bool,
    /// A command that each runner is started through.
    pub wrapper: Vec<String>,
    /// Words that enter the environment of the runners, unless their adapter has its own.
    pub prefix: Vec<String>,
    /// Where the temporary files go, if not where the system keeps them.
    pub scratch: Option<PathBuf>,
    /// By adapter.
    pub runners: BTreeMap<String, RunnerSettings>,
}

#[derive(Debug, Clone, Default)]
pub struct RunnerSettings {
    pub args: Vec<String>,
    pub max_jobs: Option<usize>,
    pub build_command: Option<Vec<String>>,
    pub fallback_command: Option<Vec<String>>,
    pub prefix: Option<Vec<String>>,
}

impl RunOptions {
    fn settings(&self, adapter: &str) -> RunnerSettings {
        self.runners.get(adapter).cloned().unwrap_or_default()
    }

    fn prefix_of(&self, adapter: &str) -> &[String] {
        self.runners.get(adapter).and_then(|settings| settings.prefix.as_ref()).unwrap_or(&self.prefix)
    }

    /// How many cores one adapter's runners may use together.
    fn cap(&self, adapter: &str) -> usize {
        let own = self.runners.get(adapter).and_then(|settings| settings.max_jobs);
        own.unwrap_or(usize::MAX).min(self.jobs).max(1)
    }
}
