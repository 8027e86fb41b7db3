use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::patterns::Patterns;
use crate::protocol::dialect::Dialect;
use crate::protocol::{Affected, Edge, Fingerprint, IgnoredEdges, Recording, StaticDeps, TestItem};

/// A change to select tests for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Query {
    /// Paths relative to the root, with `/`.
    pub changed: BTreeSet<String>,
    /// Those of `changed` that are not files now, because they were deleted.
    pub absent: BTreeSet<String>,
    /// Select every test.
    pub all: bool,
    #[doc(hidden)]
    pub base: Option<String>,
    #[doc(hidden)]
    pub base_name: Option<String>,
    #[doc(hidden)]
    pub head: Option<String>,
    #[doc(hidden)]
    pub edits: Option<BTreeMap<String, String>>,
    #[doc(hidden)]
    pub verifies: bool,
    /// Reasons, known before any adapter is asked, why nothing can be skipped.
    #[doc(hidden)]
    pub doubts: Vec<String>,
    #[doc(hidden)]
    pub warnings: Vec<String>,
    #[doc(hidden)]
    pub shadow: bool,
    #[doc(hidden)]
    pub lists_skipped: bool,
    #[doc(hidden)]
    pub by_name: bool,
    #[doc(hidden)]
    pub wants_environments: bool,
    #[doc(hidden)]
    pub explains: bool,
    /// If there are any, only the tests under these paths are wanted.
    #[doc(hidden)]
    pub only: Vec<String>,
    #[doc(hidden)]
    pub before: BTreeMap<String, Option<String>>,
    #[doc(hidden)]
    pub rules: Rules,
    #[doc(hidden)]
    pub history: History,
}

impl Query {
    /// Asks what a change to these files affects.
    pub fn changed<S: Into<String>>(files: impl IntoIterator<Item = S>) -> Self {
        Self { changed: files.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub always_run: Patterns,
    pub inert: Patterns,
    pub rules: Vec<Rule>,
    /// Tests that are not to be listed at all.
    pub exclude: Patterns,
    /// Tests whose failure would prove nothing.
    pub quarantine: Patterns,
    pub ignore_edges: Vec<EdgeRule>,
    /// The defaults yield to whatever the user says of a file.
    pub default_inert: Patterns,
    pub default_rules: Vec<Rule>,
    /// Files that a default rule names, but whose change was read and cannot affect a test.
    pub harmless: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub when: Patterns,
    pub run: Patterns,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EdgeRule {
    pub from: Patterns,
    pub to: Patterns,
}

impl From<&EdgeRule> for IgnoredEdges {
    fn from(rule: &EdgeRule) -> Self {
        Self { from: rule.from.clone().into(), to: rule.to.clone().into() }
    }
}

impl Rules {
    pub fn is_inert(&self, path: &str) -> bool {
        self.inert.verdict(path).unwrap_or_else(|| self.default_inert.matches(path) || self.harmless.contains(path))
    }

    pub(super) fn fired_by(&self, path: &str) -> Vec<&Rule> {
        let mut fired: Vec<_> = self.rules.iter().filter(|rule| rule.when.matches(path)).collect();
        if fired.is_empty() && !self.inert.matches(path) && !self.harmless.contains(path) {
            fired.extend(self.default_rules.iter().filter(|rule| rule.when.matches(path)));
        }
        fired
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// By adapter, then by test.
    pub tests: BTreeMap<String, BTreeMap<String, TestHistory>>,
    pub edges: Vec<LearnedEdge>,
    /// By adapter.
    pub recordings: BTreeMap<String, Vec<Recording>>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct TestHistory {
    pub failing: bool,
    pub duration_ms: Option<u64>,
}

/// A dependency that a run revealed. It only ever adds tests.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LearnedEdge {
    pub adapter: String,
    pub test: String,
    pub path: String,
}

/// What selection needs to know of an adapter before it answers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Suite {
    pub name: String,
    pub files: Patterns,
    /// Overrides what the adapter's dialect implies.
    pub direct_imports_only: Option<bool>,
    pub has_fallback_command: bool,
    /// Known to be cross-language even if it never gets to say so.
    pub built_in: bool,
    /// The user has declared what its tests can depend on, so a file that nothing accounts for does not widen it.
    pub is_declared: bool,
}

/// All that one adapter has said about one change.
#[derive(Debug, Clone, Default)]
pub(crate) struct Answer {
    pub dialect: Dialect,
    pub cross_language: bool,
    /// `None` if discovery never succeeded.
    pub tests: Option<Vec<TestItem>>,
    pub rounds: Vec<StaticDeps>,
    pub asked: BTreeSet<Affected>,
    pub fingerprints: Vec<Fingerprint>,
    pub failure: Option<String>,
}

impl Answer {
    pub fn tests(&self) -> &[TestItem] {
        self.tests.as_deref().unwrap_or_default()
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.rounds.iter().flat_map(|round| &round.edges)
    }

    /// A test that has an edge although discovery did not list it.
    pub fn unlisted_test(&self) -> Option<&str> {
        let known: FxHashSet<_> = self.tests().iter().map(|test| test.node_id.as_str()).collect();
        self.edges().map(|edge| edge.from.as_str()).find(|test| !known.contains(test))
    }
}
