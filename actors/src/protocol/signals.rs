//! Extension: the quality signals of `tamiz check`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that can be measured and held against a budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Signal {
    #[default]
    Test,
    Coverage,
    Size,
    Complexity,
    Deps,
    Mutation,
}

impl Signal {
    /// The name that the protocol and the configuration use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Coverage => "coverage",
            Self::Size => "size",
            Self::Complexity => "complexity",
            Self::Deps => "deps",
            Self::Mutation => "mutation",
        }
    }
}

/// For each signal that an adapter supports, its selectors: any of `file`, `package` and `name`.
pub type Signals = BTreeMap<String, Vec<String>>;

/// What a run with `coverage` showed of one file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileCoverage {
    pub file: String,
    /// Each line that holds code, and whether it ran.
    pub lines: Vec<(u32, bool)>,
    /// Each branch, by an id that is the same in every run, and whether it was taken. Absent if the tool has none.
    pub branches: Option<Vec<(String, bool)>>,
}
