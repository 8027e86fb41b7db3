//! Reads `models.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

/// The test below fails if they do not parse.
pub static MODELS: LazyLock<Models> = LazyLock::new(|| toml::from_str(include_str!("models.toml")).unwrap_or_default());

/// Each is a list of words.
#[derive(Default, Deserialize)]
pub struct Models {
    pub scanners: String,
    pub called_by_syntax: String,
    pub for_all_tests: String,
    pub build_packages: String,
}

#[test]
fn the_models_parse() {
    assert!(toml::from_str::<Models>(include_str!("models.toml")).unwrap().scanners.contains("WebApplication"));
}
