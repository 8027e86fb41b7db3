//! Reads `models.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::analysis::symbols::models::{Models, NameSet};

/// Without its models the analysis is only less precise, and the tests below would fail.
pub static MODELS: LazyLock<PythonModels> =
    LazyLock::new(|| toml::from_str(include_str!("../models.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
pub struct PythonModels {
    #[serde(flatten)]
    pub shared: Models,
    pub syntax: SyntaxModels,
    pub runners: RunnerModels,
}

#[derive(Default, Deserialize)]
pub struct SyntaxModels {
    pub takes_attribute: NameSet,
    pub may_stop: NameSet,
}

#[derive(Default, Deserialize)]
pub struct RunnerModels {
    pub hooks: NameSet,
    pub own_fixtures: NameSet,
    pub asked_by_plugins: Vec<String>,
    pub plugins: NameSet,
    pub fixture_lookups: NameSet,
}

#[test]
fn the_models_parse() {
    toml::from_str::<PythonModels>(include_str!("../models.toml")).unwrap();
}
