//! What the host tells an adapter of a command that has ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one invocation left behind.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FinishedRun {
    /// The node ids that it was meant to run.
    pub tests: Vec<String>,
    /// The file that holds its standard output and standard error, in order.
    pub console: String,
    /// The report files that it wrote. Older ones are left out.
    pub reports: Vec<String>,
    /// Absent when a signal ended it.
    pub exit_code: Option<i32>,
}
