//! The `[suites.NAME]` tables, which declare tests that have no adapter.

use anyhow::{Result, ensure};
use serde::Deserialize;
use tamiz_actors::internal::Patterns;

use super::Words;
use crate::repo::paths;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteConfig {
    pub tests: Patterns,
    pub command: Words,
    pub inputs: Option<Patterns>,
    pub junit: Option<Inside>,
    /// Where the command starts.
    #[serde(default)]
    pub folder: Inside,
    /// The name of the adapter that serves it.
    #[serde(skip)]
    pub adapter: String,
}

/// A path from the root that does not leave it.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Inside(pub String);

impl TryFrom<String> for Inside {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let inside = paths::join("", &text).filter(|_| !text.starts_with('/'));
        inside.map(Self).ok_or_else(|| format!("`{text}` is outside the root; give a path from the root"))
    }
}

impl SuiteConfig {
    pub(super) fn validate(&self, name: &str) -> Result<()> {
        let is_plain = name.starts_with(char::is_alphanumeric) && !name.contains(|c: char| c.is_control() || c == '=');
        ensure!(is_plain, "name it by a word such as `ruby`");
        let words = &self.command.0;
        let (one, several) = (words.iter().any(|word| word.contains("{test}")), words.iter().any(|it| it == "{tests}"));
        ensure!(
            words.iter().all(|word| word == "{tests}" || !word.contains("{tests}")) && words[0] != "{tests}",
            "{{tests}} must be an argument of its own in `command`; for a shell, write `sh -c 'run \"$@\"' sh {{tests}}`"
        );
        ensure!(one != several, "`command` needs either {{test}}, for one file at a time, or {{tests}}, for several");
        let is_operator = |word: &&String| ["&&", "||", "|", ";", ">", ">>", "<", "2>&1"].contains(&word.as_str());
        let sets_variable = Some(&words[0]).filter(|word| word.contains('='));
        if let Some(word) = words.iter().find(is_operator).or(sets_variable) {
            anyhow::bail!("`command` runs without a shell, so `{word}` has no effect; use `env`, or a script");
        }
        ensure!(!self.tests.sources().is_empty(), "`tests` is empty; give the patterns of the test files");
        let is_glob = |junit: &Inside| !junit.0.is_empty() && paths::glob(&junit.0).is_some();
        ensure!(self.junit.as_ref().is_none_or(is_glob), "`junit` is no valid glob; write it like out/*.xml");
        Ok(())
    }
}
