use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FinishedRun, ListParams, MeasureParams, Recording, is_default};

/// One line from the host to an adapter.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "command", content = "params", rename_all = "kebab-case")]
pub(crate) enum Request {
    Handshake(HandshakeParams),
    Discover {},
    StaticDeps(StaticDepsParams),
    Fingerprint {
        files: Vec<String>,
    },
    RunArgs(RunArgsParams),
    Ingest(IngestParams),
    /// Extension: sent only for the suites that `discover` gave a `doubt`.
    List(ListParams),
    /// Extension: sent only for the signals that the handshake declares.
    Measure(MeasureParams),
    /// Sent only to adapters of titi's dialect.
    Shutdown {},
}

impl Request {
    pub(crate) fn command(&self) -> &'static str {
        match self {
            Self::Handshake(_) => "handshake",
            Self::Discover {} => "discover",
            Self::StaticDeps(_) => "static-deps",
            Self::Fingerprint { .. } => "fingerprint",
            Self::RunArgs(_) => "run-args",
            Self::Ingest(_) => "ingest",
            Self::List(_) => "list",
            Self::Measure(_) => "measure",
            Self::Shutdown {} => "shutdown",
        }
    }
}

/// The parameters of `handshake`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HandshakeParams {
    /// Extension: the commit that the change is measured against.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    /// Extension: a file that lists every file of the project, each path ended by NUL.
    #[serde(skip_serializing_if = "is_default")]
    pub listing: Option<String>,
    /// Extension: a file with eight bytes for each path of `listing`: the start of its blob id, or zeros if that is unknown.
    /// Its modification time is when the files were listed, so an id does not hold for a file that is newer.
    /// The host may rewrite both before any `discover`.
    #[serde(skip_serializing_if = "is_default")]
    pub versions: Option<String>,
    /// Extension: the host knows the `role` of a test, so `discover` may list more than tests.
    #[serde(skip_serializing_if = "is_default")]
    pub roles: bool,
    /// Extension: a folder that lasts until the host ends, so that what `list` found outlives a restart of the adapter.
    #[serde(skip_serializing_if = "is_default")]
    pub answers: Option<String>,
}

/// The parameters of `static-deps`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StaticDepsParams {
    /// Paths relative to the root. Deleted files are among them.
    pub changed_files: Vec<String>,
    /// Extension: changed files that the user declares inert. Only code that names them counts.
    #[serde(skip_serializing_if = "is_default")]
    pub declared_inert: Vec<String>,
    /// Extension: what is affected without having changed. Edges point at each one's `path`.
    #[serde(skip_serializing_if = "is_default")]
    pub affected: Vec<Affected>,
    /// Extension: the host adds up all replies since the one for `changed_files`, so a reply about `affected` may leave out
    /// the tests and files that those named.
    #[serde(skip_serializing_if = "is_default")]
    pub only_news: bool,
    /// Extension: a test needs edges to no more than this many of the files that affect it.
    #[serde(skip_serializing_if = "is_default")]
    pub most_causes: Option<usize>,
    /// Extension: other adapters are listening, so the reply should fill `reached`.
    #[serde(skip_serializing_if = "is_default")]
    pub report_reached: bool,
    /// Extension: compare the files with the base, and select by the definitions that differ.
    #[serde(skip_serializing_if = "is_default")]
    pub by_name: bool,
    /// Extension: for some changed files, a copy to compare with in place of the base; null if the file was absent.
    #[serde(skip_serializing_if = "is_default")]
    pub before: BTreeMap<String, Option<String>>,
    /// Extension: the adapter's own recordings that bear on the change, newest first.
    #[serde(skip_serializing_if = "is_default")]
    pub recordings: Vec<Recording>,
    /// Extension: the reply should fill `environment`.
    #[serde(skip_serializing_if = "is_default")]
    pub report_environment: bool,
    /// Extension: each edge's `links` should include its imports, even where that means reading more files.
    #[serde(skip_serializing_if = "is_default")]
    pub report_imports: bool,
    /// Extension: the paths and programs that the user declares to make no dependency.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_edges: Vec<IgnoredEdges>,
    /// Extension: globs of the tests that are not run, and so cannot settle a load check.
    #[serde(skip_serializing_if = "is_default")]
    pub exclude: Vec<String>,
    /// Extension: the same for the tests whose failure does not count.
    #[serde(skip_serializing_if = "is_default")]
    pub quarantine: Vec<String>,
}

/// Code in the files of `from` names those of `to`, but no test depends on them that way. Both are lists of globs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IgnoredEdges {
    pub from: Vec<String>,
    pub to: Vec<String>,
}

/// Something that a change affects by way of another adapter or of widening.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Affected {
    pub path: String,
    pub kind: AffectedKind,
    /// The names under which this file can be started as a program.
    #[serde(skip_serializing_if = "is_default")]
    pub programs: Vec<String>,
}

/// What the `path` of an [`Affected`] names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AffectedKind {
    #[default]
    File,
    /// A component's folder: anything in it may have changed.
    Component,
    /// A glob over the files of an adapter that failed: any of them, and any program, may be affected.
    Pattern,
}

/// The parameters of `run-args`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunArgsParams {
    /// Node ids, exactly as `discover` gave them.
    pub selected: Vec<String>,
    /// The same ids, under the name that titi reads.
    pub test_ids: Vec<String>,
    /// Extension: an empty folder for reports and helper files, removed after the run.
    #[serde(skip_serializing_if = "is_default")]
    pub scratch: Option<String>,
    /// Extension: on a retry, the ids of the results that failed. Their tests should run whole, since a case can depend
    /// on those before it.
    #[serde(skip_serializing_if = "is_default")]
    pub cases: Vec<String>,
    /// Extension: the ids of cases that need not run.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped_cases: Vec<String>,
    /// Extension: how many workers a parallel runner may use.
    #[serde(skip_serializing_if = "is_default")]
    pub workers: Option<usize>,
    /// Extension: the user's own arguments, for an adapter that answers with `invocations` to place.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Extension: record what each test executes, if the runner can.
    #[serde(skip_serializing_if = "is_default")]
    pub record: bool,
    /// Extension: also measure coverage.
    #[serde(skip_serializing_if = "is_default")]
    pub coverage: bool,
    /// Extension: run only the cases with this in their names.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
}

/// The parameters of `ingest`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IngestParams {
    /// The collection file if this run wrote it, else the runner's console output.
    /// Empty when `run` is given.
    pub run_output: String,
    /// The report's path, under the name that titi reads.
    #[serde(skip_serializing_if = "is_default")]
    pub trx_path: Option<String>,
    /// A coverage report's path, under the name that titi reads.
    #[serde(skip_serializing_if = "is_default")]
    pub cobertura_path: Option<String>,
    /// Extension: sent to adapters that answered `run-args` with `invocations`.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<FinishedRun>,
}
