//! Reads `models.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::repo::paths;

/// Without its models the analysis is only less precise, and the test below would fail.
pub static MODELS: LazyLock<Models> = LazyLock::new(|| toml::from_str(include_str!("models.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
pub struct Models {
    standard_library: Words,
    registering: Words,
    calls_any_method: Words,
    pure_calls: Words,
    standard_methods: Words,
    libraries: BTreeMap<String, Words>,
}

#[derive(Default, Deserialize)]
#[serde(from = "String")]
struct Words(BTreeSet<String>);

impl From<String> for Words {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }
}

impl Words {
    fn covers(&self, import: &str) -> bool {
        paths::upwards(import).any(|above| self.0.contains(above))
    }
}

impl Models {
    pub fn imports_without_effect(&self, import: &str) -> bool {
        self.standard_library.covers(import) && !self.registering.covers(import)
    }

    pub fn is_pure_call(&self, callee: &str) -> bool {
        self.pure_calls.0.contains(callee)
    }

    pub fn may_call_any_method(&self, import: &str) -> bool {
        let is_known =
            self.standard_library.covers(import) || paths::upwards(import).any(|it| self.libraries.contains_key(it));
        !is_known || self.calls_any_method.covers(import)
    }

    /// Whether some library that has a model calls methods of this name.
    pub fn calls_method(&self, name: &str) -> bool {
        self.libraries.values().chain([&self.standard_methods]).any(|methods| methods.0.contains(name))
    }
}

#[test]
fn the_models_parse() {
    assert!(toml::from_str::<Models>(include_str!("models.toml")).unwrap().calls_method("String"));
}
