//! The plan: what to run, and why.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::{Link, LoadCheck, is_default};

pub(crate) const SCHEMA: u32 = 1;

/// The tests to run for one change. The same inputs give the same bytes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Plan {
    pub schema: u32,
    /// The commit that the change was measured against, if any.
    pub base: Option<String>,
    /// How the base was chosen, such as `origin/main`.
    #[serde(default)]
    pub base_name: Option<String>,
    /// The commit that was checked out.
    #[serde(default)]
    pub head: Option<String>,
    /// A fingerprint of each file that differed from `head`, by its path from the top of the work tree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edits: Option<BTreeMap<String, String>>,
    /// A complete green run of this plan shows that `head` passes all its tests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verifies: bool,
    pub changed: Vec<String>,
    /// If there are any, the plan is partial: of the affected tests, it has only those under these paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only: Vec<String>,
    /// How many tests are known.
    pub total: usize,
    /// How many files hold them.
    #[serde(default)]
    pub total_files: usize,
    pub selected: Vec<Selected>,
    /// Other work of the projects' test commands that is affected, such as a type check. `total` does not count it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Selected>,
    /// The runners that were found, and whether their tests are known for certain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suites: Vec<SuiteReport>,
    /// Files that look like tests, and that no runner claims.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unclaimed: Vec<String>,
    /// Where more was selected than an analysis would have asked for.
    pub fallbacks: Vec<Fallback>,
    pub adapters: Vec<AdapterReport>,
    /// Changed files that reach no test and are declared unable to.
    #[serde(default)]
    pub inert: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The recorded duration of the tests that were left out.
    #[serde(default)]
    pub skipped_ms: u64,
    /// Everything was asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
    /// Everything is selected, so that the selection can be compared with the results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: bool,
    /// For each adapter, its fingerprints of the changed files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fingerprints: BTreeMap<String, BTreeMap<String, String>>,
    /// For each adapter, the tests that were left out. Only in a plan that is saved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: BTreeMap<String, Vec<String>>,
    /// Changed definitions that no test reaches, each as `path::name`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreached: Vec<String>,
    /// For each adapter, the sets of tests of which one must run to show that a module loads.
    #[doc(hidden)]
    #[serde(skip)]
    pub load_checks: BTreeMap<String, Vec<LoadCheck>>,
    /// The changed files that widened the selection, and that the configuration says nothing of.
    #[doc(hidden)]
    #[serde(skip)]
    pub widened_by: Vec<String>,
    /// For each adapter, a fingerprint of its tools and packages. Only where passes may be reused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environments: BTreeMap<String, String>,
    /// A fingerprint of the tools and variables that it was made with. Only where a shared store may learn that `head` passes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub setting: Option<String>,
    /// The W3C context of the trace in which the plan was made, for its shards to join.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: BTreeMap<String, String>,
}

/// A test to run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Selected {
    pub id: String,
    pub file: String,
    pub adapter: String,
    pub component: String,
    pub reasons: Vec<Reason>,
    /// It is a step, and no test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_step: bool,
    /// Tests of one adapter and group stay in one shard.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// How long it took when it last ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
    /// Its cases that a recorded run shows to be unaffected. They are not run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped_cases: Vec<String>,
}

/// One reason to run a test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reason {
    pub kind: ReasonKind,
    /// The changed file that is to blame, if one is.
    pub path: Option<String>,
    /// The files between `path` and the test, starting next to `path`.
    pub via: Vec<String>,
    pub confidence: f64,
    /// The same chain by definition, each as `path::name`, starting with the one that changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definitions: Vec<String>,
    /// The places in the code that make that chain, in the same order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub links: Vec<Link>,
    /// The test runs only to show that a module still loads: the last of `via`, or else `path`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_load_check: bool,
}

/// The kinds of reason, the most specific first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasonKind {
    /// The test's own file changed.
    Changed,
    /// It depends on a changed file.
    Static,
    /// A recorded run showed that it depends on a changed file.
    Runtime,
    /// A rule names it.
    Rule,
    /// It failed when it last ran.
    Failed,
    AlwaysRun,
    /// The selection was widened; `fallbacks` says why.
    Fallback,
    /// Everything was asked for.
    All,
    /// It would have been skipped, but this is a shadow run.
    Shadow,
}

/// A widening of the selection.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fallback {
    /// Null when every adapter is concerned.
    pub adapter: Option<String>,
    /// Null when every component is concerned.
    pub component: Option<String>,
    pub reason: String,
    /// The adapter's tests could not all be listed, so its `fallback_command` must run them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlisted: bool,
}

/// One runner with its settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SuiteReport {
    pub id: String,
    pub adapter: String,
    /// The folder that its tests lie in.
    pub component: String,
    /// Why reading cannot tell for certain which tests it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: Option<String>,
    /// Its runner cannot tell either, so its whole command is one test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_whole: bool,
    /// It is in doubt and the change may reach its tests, so a run asks the runner for them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ask: bool,
}

/// How an adapter behaved during selection.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AdapterReport {
    pub name: String,
    pub restarts: u32,
    pub failures: Vec<String>,
}

impl Plan {
    /// Whether there is nothing to run.
    pub fn is_empty(&self) -> bool {
        self.work().next().is_none() && self.unlisted().next().is_none() && !self.suites.iter().any(|suite| suite.ask)
    }

    /// The selected tests, and then the steps.
    pub fn work(&self) -> impl Iterator<Item = &Selected> + Clone {
        self.selected.iter().chain(&self.steps)
    }

    /// The adapters whose whole suite is needed but could not be listed.
    pub fn unlisted(&self) -> impl Iterator<Item = &str> {
        self.fallbacks.iter().filter(|fallback| fallback.unlisted).filter_map(|fallback| fallback.adapter.as_deref())
    }
}

impl Selected {
    /// Whether the test is in the plan only because of a shadow run.
    pub fn is_shadow(&self) -> bool {
        self.reasons.iter().any(|reason| reason.kind == ReasonKind::Shadow)
    }
}

impl Reason {
    pub(crate) fn new(kind: ReasonKind, path: Option<&str>) -> Self {
        Self {
            kind,
            path: path.map(str::to_owned),
            via: Vec::new(),
            confidence: 1.0,
            definitions: Vec::new(),
            links: Vec::new(),
            is_load_check: false,
        }
    }
}
