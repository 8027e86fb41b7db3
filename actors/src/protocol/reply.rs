use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CERTAIN, FileCoverage, Signals, VERSION, is_default};

/// The `result` of `handshake`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Handshake {
    pub name: String,
    #[serde(default)]
    pub version: String,
    pub protocol: u64,
    #[serde(default)]
    pub languages: Vec<String>,
    /// `file`, `symbol` or `method`.
    #[serde(default)]
    pub granularity: String,
    #[serde(default)]
    pub capabilities: Capabilities,
}

impl Handshake {
    /// The handshake of a file-level adapter for the language `name`.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            protocol: VERSION,
            languages: vec![name.into()],
            granularity: "file".into(),
            capabilities: Capabilities::default(),
        }
    }
}

/// What an adapter can do.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capabilities {
    pub symbol_model_complete: bool,
    pub fingerprinting: bool,
    pub runtime_edges: bool,
    /// Extension: it wants every changed file, follows `affected`, and fills `analysed`.
    #[serde(skip_serializing_if = "is_default")]
    pub cross_language: bool,
    /// Extension: the signals that it supports beyond `test` and `size`, or with more selectors.
    #[serde(skip_serializing_if = "is_default")]
    pub signals: Signals,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            symbol_model_complete: false,
            fingerprinting: true,
            runtime_edges: false,
            cross_language: false,
            signals: Signals::new(),
        }
    }
}

/// One entry in the `result` of `discover`: the smallest thing that can be selected.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestItem {
    pub node_id: String,
    #[serde(default)]
    pub suite_kind: String,
    /// The source file that holds the test.
    #[serde(default)]
    pub file: String,
    /// Extension: the folder of the package that holds it, or `.`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub component: Option<String>,
    /// Extension: tests with the same group are built and run as one, so shards keep them together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// Extension: what the entry is, if it is no test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Role,
    /// Extension: for a suite, why only its runner can tell which tests it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: Option<String>,
    /// Extension: for a suite that is in doubt, that its runner cannot tell either, so its whole command is one test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_whole: bool,
}

/// What an entry of `discover` is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    #[default]
    Test,
    /// Other work of the project's test command, such as compiling a package that has no tests. It is selected and run
    /// like a test, and the exit status of its invocation is its result.
    Step,
    /// One runner with its settings. Its tests lie in the folder that `component` names.
    Suite,
    /// A file that looks like a test, and that no runner claims.
    Unclaimed,
}

/// The test `from` depends on the file `to`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// Confidence in parts per million.
    #[serde(default = "certain")]
    pub weight: u32,
    /// `static`, `runtime` or `manual`.
    #[serde(default)]
    pub origin: String,
    /// Extension: the files between the two, starting next to `to`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub via: Vec<String>,
    /// Extension: the chain by definition, each as `path::name`, starting with the one that changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definitions: Vec<String>,
    /// Extension: the places in the code that make that chain, in the same order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub links: Vec<Link>,
    /// Extension: the ids of the test's cases that this dependency is known not to affect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spares: Vec<String>,
}

/// One place in the code that makes a dependency.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub file: String,
    pub line: u32,
    /// What the code does there, such as `calls` or `imports`.
    pub kind: String,
    /// A file, or a definition as `path::name`.
    pub target: String,
    /// The path or the program's name, with `*` for computed parts, if the code names its target by one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub literal: Option<String>,
}

/// Tests of which one must run, because only running it shows that a module still loads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LoadCheck {
    pub module: String,
    /// The changed file that may keep it from loading.
    pub cause: String,
    pub tests: Vec<String>,
}

fn certain() -> u32 {
    CERTAIN
}

impl Edge {
    /// A certain, static edge.
    pub fn new(test: impl Into<String>, file: impl Into<String>) -> Self {
        Self { from: test.into(), to: file.into(), ..Self::default() }
    }
}

impl Default for Edge {
    fn default() -> Self {
        Self {
            from: String::new(),
            to: String::new(),
            weight: CERTAIN,
            origin: "static".into(),
            via: Vec::new(),
            definitions: Vec::new(),
            links: Vec::new(),
            spares: Vec::new(),
        }
    }
}

/// The top-level fields of the reply to `static-deps`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StaticDeps {
    /// Never used to select: several adapters put every test here.
    pub candidates: Vec<String>,
    pub edges: Vec<Edge>,
    /// Changed files whose effect the adapter cannot tell.
    pub unresolved: Vec<String>,
    pub symbol_edges: Vec<serde_json::Value>,
    /// Extension: changed files whose whole effect is in `edges`, even if that is none.
    #[serde(skip_serializing_if = "is_default")]
    pub analysed: Vec<String>,
    /// Extension: the folders of the adapter's packages.
    #[serde(skip_serializing_if = "is_default")]
    pub components: Vec<String>,
    /// Extension: affected files that other adapters' tests may read or start.
    #[serde(skip_serializing_if = "is_default")]
    pub reached: Vec<Reached>,
    /// Extension: unless one of its tests is selected anyway, the host adds the cheapest of each.
    #[serde(skip_serializing_if = "is_default")]
    pub load_checks: Vec<LoadCheck>,
    /// Extension: changed definitions that no test reaches, each as `path::name`.
    #[serde(skip_serializing_if = "is_default")]
    pub unreached: Vec<String>,
    /// Extension: if asked for, a fingerprint of the tools and packages that the tests run with.
    #[serde(skip_serializing_if = "is_default")]
    pub environment: Option<String>,
    /// Extension: things that the user should know.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

/// A file that depends on something changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reached {
    pub path: String,
    /// The entry of `changed_files` or `affected` that reaches it.
    pub cause: String,
    /// The names under which it can be started as a program.
    #[serde(skip_serializing_if = "is_default")]
    pub programs: Vec<String>,
    /// The paths and programs by which the change gets to it.
    #[serde(skip_serializing_if = "is_default")]
    pub links: Vec<Link>,
}

/// One entry of the top-level `fingerprints` in the reply to `fingerprint`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    pub file: String,
    pub fingerprint: String,
    #[serde(default)]
    pub symbol: Option<String>,
}

/// The `result` of `run-args`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunArgs {
    /// The command, run in the root without a shell.
    pub runner_args: Vec<String>,
    /// Where the command writes its report.
    pub collection_path: Option<String>,
    /// Extension: several commands, which take the place of the two fields above.
    #[serde(skip_serializing_if = "is_default")]
    pub invocations: Vec<Invocation>,
    /// Extension: things that the user should know.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

/// One start of a test runner.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Invocation {
    pub argv: Vec<String>,
    /// Relative to the root.
    pub cwd: String,
    /// Added to the user's environment.
    pub env: BTreeMap<String, String>,
    /// Put before the current value of a `:`-separated variable.
    pub prepend: BTreeMap<String, String>,
    /// The node ids that it runs.
    pub tests: Vec<String>,
    /// Files, or folders of files, in which it reports. Absolute or relative to the root.
    pub reports: Vec<String>,
    /// Invocations that name the same lock never overlap.
    pub lock: Option<String>,
    /// The runner uses several cores by itself, so it is given `workers` and is not split.
    pub parallel: bool,
    /// It ends before any other invocation of the adapter starts, and none starts if it fails.
    #[serde(skip_serializing_if = "is_default")]
    pub prepares: bool,
    /// Why these tests cannot be run, and how to mend it. Nothing is started.
    pub unavailable: Option<String>,
}

/// The `result` of `ingest`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ingested {
    pub runtime_edges: Vec<Edge>,
    pub per_test_results: Vec<CaseResult>,
    pub external_inputs: Vec<serde_json::Value>,
    /// Extension: the console output as a person should read it, when it is machine-readable.
    #[serde(skip_serializing_if = "is_default")]
    pub console: Option<String>,
    /// Extension: a failure of the runner itself, which no retry or quarantine may excuse.
    #[serde(skip_serializing_if = "is_default")]
    pub runner_error: Option<String>,
    /// Extension: what a run with `record` showed.
    #[serde(skip_serializing_if = "is_default")]
    pub recording: Option<Recording>,
    /// Extension: what a run with `coverage` showed. Absent if its report is missing or cannot be read.
    #[serde(skip_serializing_if = "is_default")]
    pub coverage: Option<Vec<FileCoverage>>,
}

/// Evidence that the host stores unread, and gives back when one of its files changes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Recording {
    /// The node ids that it speaks for.
    pub tests: Vec<String>,
    /// The files that it depends on. Not given back.
    pub files: Vec<String>,
    /// Some cases did not run, so it adds to earlier recordings of these tests and replaces none.
    pub is_partial: bool,
    pub data: String,
}

/// The result of one test case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub test_id: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_text: Option<String>,
    /// Extension: the node that the case belongs to. Without it the host matches ids loosely.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_id: Option<String>,
    /// Extension: when it began, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_at: Option<u64>,
}

/// How a test ended, from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Skipped,
    Passed,
    /// Failed, then passed on a retry.
    Flaky,
    /// Selected, but left without a result.
    #[default]
    Missing,
    Failed,
}

impl Outcome {
    /// The name that the protocol and the run record use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Missing => "missing",
            Self::Failed => "failed",
        }
    }
}
