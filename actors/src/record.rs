//! The run record: what happened to every test of a plan.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Plan, SCHEMA, Selected};
use crate::process::Exit;
use crate::protocol::{FileCoverage, Outcome, Recording, is_default};
use crate::select::LearnedEdge;
use crate::shard::Shard;

/// From best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Passed,
    #[default]
    Incomplete,
    Failed,
}

impl RunOutcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
        }
    }
}

/// What happened to every test of a plan, or of one shard of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunRecord {
    pub schema: u32,
    pub outcome: RunOutcome,
    pub plan: Plan,
    pub results: Vec<TestResult>,
    /// One result for each step of the plan. A step that failed has a problem that says why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<TestResult>,
    /// Unique to this run.
    pub id: String,
    /// Milliseconds since the Unix epoch.
    pub started_at: u64,
    pub duration_ms: u64,
    /// What went wrong apart from the tests' own failures.
    pub problems: Vec<Problem>,
    pub runners: Vec<RunnerRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shard: Option<Shard>,
    /// The command line passed arguments to a runner, which may have left cases out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filtered: bool,
    /// Affected tests outside the plan's `only` were left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub receipts: Vec<Receipt>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub runtime_edges: Vec<LearnedEdge>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: Option<Shadow>,
    /// For each adapter, the tests that selection left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline: Vec<Step>,
    /// For each adapter, the evidence of a run with `--record`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recordings: BTreeMap<String, Vec<Recording>>,
    /// What the runners of a run with `--coverage` measured.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<Covered>,
}

/// The coverage that one runner reported.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Covered {
    pub adapter: String,
    pub tests: Vec<String>,
    pub files: Vec<FileCoverage>,
}

/// A stretch of the run's time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// `changes`, `select`, `request`, `restart` or `runner`.
    pub kind: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub adapter: Option<String>,
    /// Microseconds since the Unix epoch.
    pub start_us: u64,
    pub duration_us: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shard: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub id: String,
    pub file: String,
    pub adapter: String,
    pub outcome: Outcome,
    pub duration_ms: u64,
    /// The id, in the plan, of the test that this case belongs to.
    #[serde(default)]
    pub test: Option<String>,
    /// The runner's own words on a failure, or why there is no result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quarantined: bool,
    /// It was not run, because it has passed with all that it depends on as it is now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached: bool,
    /// That pass came from the shared store.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: bool,
    /// Milliseconds since the Unix epoch, if the runner tells.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_at: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub adapter: Option<String>,
    /// The best outcome that the run can still have.
    pub outcome: RunOutcome,
    pub message: String,
    /// The end of the runner's output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
    /// The ids, in the plan, of the tests and steps that the runner was given. Its results do not vouch for them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerRecord {
    pub adapter: String,
    pub command: Vec<String>,
    pub cwd: String,
    pub exit: Option<Exit>,
    pub duration_ms: u64,
}

/// How far one constraint of a repeatable run was met.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub constraint: String,
    pub value: String,
    pub tier: Tier,
    /// The mechanism, or the variables that carried the value.
    pub by: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// Passed in the environment; a test can ignore it.
    Delivered,
    /// Imposed by the operating system.
    Enforced,
}

/// What selection would have done in a run of everything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shadow {
    pub skipped: Vec<String>,
    pub saved_ms: u64,
    /// Failures among the skipped tests.
    pub misses: Vec<TestResult>,
}

impl TestResult {
    /// A result for a planned test as a whole.
    pub(crate) fn whole(test: &Selected, outcome: Outcome, message: Option<String>) -> Self {
        let (id, file, adapter) = (test.id.clone(), test.file.clone(), test.adapter.clone());
        Self { test: Some(id.clone()), id, file, adapter, outcome, message, ..Self::default() }
    }

    pub fn fails_the_run(&self) -> bool {
        self.outcome == Outcome::Failed && !self.quarantined
    }

    fn key(&self) -> Option<(&str, &str)> {
        Some((&self.adapter, self.test.as_deref()?))
    }
}

impl Problem {
    pub(crate) fn new(adapter: Option<&str>, outcome: RunOutcome, message: impl Into<String>) -> Self {
        Self {
            adapter: adapter.map(str::to_owned),
            outcome,
            message: message.into(),
            output: String::new(),
            tests: Vec::new(),
        }
    }
}

impl RunRecord {
    pub(crate) fn of(plan: &Plan) -> Self {
        let mut plan = plan.clone();
        Self { skipped: std::mem::take(&mut plan.skipped), partial: !plan.only.is_empty(), plan, ..Self::default() }
    }

    /// The results of each planned test and step, by adapter and id.
    pub fn by_test(&self) -> BTreeMap<(&str, &str), Vec<&TestResult>> {
        let mut tests: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for result in self.results.iter().chain(&self.steps) {
            if let Some(key) = result.key() {
                tests.entry(key).or_default().push(result);
            }
        }
        tests
    }

    /// Marks each expected test that has no result as missing, and derives the outcome.
    pub(crate) fn reconcile<'a>(&mut self, expected: impl IntoIterator<Item = &'a Selected>) {
        let reported: BTreeSet<_> = self.results.iter().chain(&self.steps).filter_map(TestResult::key).collect();
        let silent = expected.into_iter().filter(|test| !reported.contains(&(test.adapter.as_str(), test.id.as_str())));
        let (steps, tests): (Vec<_>, Vec<_>) = silent.partition(|test| test.is_step);
        let missing = |test: &Selected| TestResult::whole(test, Outcome::Missing, None);
        self.results.extend(tests.into_iter().map(missing));
        self.steps.extend(steps.into_iter().map(missing));
        self.results.sort_by(|a, b| (&a.adapter, &a.id).cmp(&(&b.adapter, &b.id)));

        let of_results = self.results.iter().chain(&self.steps).map(|result| match result.outcome {
            Outcome::Missing => RunOutcome::Incomplete,
            _ if result.fails_the_run() => RunOutcome::Failed,
            _ => RunOutcome::Passed,
        });
        self.outcome =
            of_results.chain(self.problems.iter().map(|problem| problem.outcome)).max().unwrap_or(RunOutcome::Passed);
        self.schema = SCHEMA;
        self.shadow = self.plan.shadow.then(|| self.compare_with_selection());
    }

    fn compare_with_selection(&self) -> Shadow {
        let by_test = self.by_test();
        let mut shadow = Shadow::default();
        for test in self.plan.selected.iter().filter(|test| test.is_shadow()) {
            let Some(results) = by_test.get(&(test.adapter.as_str(), test.id.as_str())) else { continue };
            shadow.skipped.push(test.id.clone());
            shadow.saved_ms =
                results.iter().fold(shadow.saved_ms, |sum, result| sum.saturating_add(result.duration_ms));
            shadow
                .misses
                .extend(results.iter().filter(|result| result.fails_the_run()).map(|result| (*result).clone()));
        }
        shadow
    }
}
