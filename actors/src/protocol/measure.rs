//! Extension: asking an adapter to measure a signal.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FinishedRun, Invocation, Signal, is_default};

/// The parameters of `measure`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MeasureParams {
    pub signal: Signal,
    /// The folder of the package, or `.`.
    pub component: String,
    pub files: Vec<String>,
    /// For `mutation`: the lines of each file to keep to. Without an entry, all of them.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// An empty folder for reports and helper files.
    pub scratch: String,
    /// In the second request, what the invocation of the first reply left.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<FinishedRun>,
}

/// The `result` of `measure`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Measured {
    /// A tool for the host to run, before it asks again.
    #[serde(skip_serializing_if = "is_default")]
    pub invocation: Option<Invocation>,
    /// Why there is no measurement, and how to mend that.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    pub items: Vec<MeasuredItem>,
}

/// A function with its complexity; an import, named by its target; or a mutant, with 1 if it was caught and 0 if not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MeasuredItem {
    pub file: String,
    pub line: Option<u32>,
    pub name: String,
    pub value: u64,
}
