//! Extension: asking a runner which tests it has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FinishedRun, Invocation, is_default};

/// The parameters of `list`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListParams {
    /// The node id of a suite that is in doubt.
    pub suite: String,
    /// An empty folder for reports and helper files.
    pub scratch: String,
    /// The user's own arguments for the runner.
    pub args: Vec<String>,
    /// A fingerprint of the variables that the runner gets.
    pub variables: String,
    /// In the second request, what the invocation of the first reply left.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<FinishedRun>,
}

/// The `result` of `list`. Without an invocation the suite is settled, and `discover` shows the answer from now on.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Listed {
    /// A command for the host to run, before it asks again.
    #[serde(skip_serializing_if = "is_default")]
    pub invocation: Option<Invocation>,
    /// Things that the user should know, such as that the runner could not say.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}
