//! Reads `models.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

/// The test below fails if they do not parse.
pub static MODELS: LazyLock<Models> = LazyLock::new(|| toml::from_str(include_str!("models.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
pub struct Models {
    pub scanners: Prefixes,
    pub plain_annotations: Prefixes,
    pub registering: Prefixes,
    pub code_readers: Prefixes,
    pub build_tools: Prefixes,
}

#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Prefixes(pub Vec<String>);

impl From<String> for Prefixes {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }
}

impl Prefixes {
    pub fn covers(&self, name: &str) -> bool {
        self.0.iter().any(|prefix| name.starts_with(prefix))
    }
}

#[test]
fn the_models_parse() {
    assert!(toml::from_str::<Models>(include_str!("models.toml")).unwrap().scanners.covers("io.quarkus.test.junit"));
}
