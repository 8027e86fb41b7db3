//! `tamiz.toml`, and the default rules.

pub mod checks;
pub mod repeatable;
pub mod shared;
pub mod suites;
mod testaruda;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ruff_source_file::LineIndex;
use serde::Deserialize;
use tamiz_actors::internal::{EdgeRule, Patterns, Rule, Rules};

use checks::Checks;
use repeatable::Repeatable;

pub const FILE_NAMES: [&str; 2] = ["tamiz.toml", "testaruda.toml"];
const DEFAULTS: &str = include_str!("defaults.toml");

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub level: Level,
    pub always_run: Patterns,
    pub inert: Patterns,
    pub exclude: Patterns,
    pub quarantine: Patterns,
    pub rules: Vec<Rule>,
    pub ignore_edges: Vec<EdgeRule>,
    pub full_run_every: Option<Span>,
    pub keep_runs: Option<NonZeroUsize>,
    pub run: RunConfig,
    pub repeatable: Repeatable,
    pub adapters: BTreeMap<String, AdapterConfig>,
    pub suites: BTreeMap<String, suites::SuiteConfig>,
    pub checks: Checks,
    pub shared: shared::Shared,
    pub environment: Environment,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub jobs: Option<NonZeroUsize>,
    pub timeout: Option<Span>,
    pub retries: u32,
    pub reuse: Option<bool>,
    pub record: bool,
}

/// The environment that runners are started in.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    pub prefix: Option<Words>,
    /// The files that identify it.
    pub files: Patterns,
}

/// How finely tests are selected.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    File,
    Name,
    #[default]
    Recorded,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdapterConfig {
    pub command: Option<Words>,
    pub files: Option<Patterns>,
    pub timeout: Option<Span>,
    pub fallback_command: Option<Words>,
    pub build_command: Option<Words>,
    pub args: Vec<String>,
    pub max_jobs: Option<NonZeroUsize>,
    pub pass_env: Vec<String>,
    pub direct_imports_only: Option<bool>,
    pub enabled: Option<bool>,
    /// Takes the place of the project's.
    pub environment: Option<Environment>,
    /// The adapters that these belong to read them from the file.
    pub build_tool: Option<BuildTool>,
    pub all_packages: Option<bool>,
    pub independent_cases: Option<bool>,
    pub build_folders: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuildTool {
    Maven,
    Gradle,
}

/// A duration such as `30s`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| format!("`{text}` is not a duration above zero; write it like 500ms, 30s or 10m"))
}

/// A command, split like shell words.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Words(pub Vec<String>);

impl TryFrom<String> for Words {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match shell_words::split(&text) {
            Ok(words) if words.is_empty() => Err("the command is empty".into()),
            Ok(words) => Ok(Self(words)),
            Err(error) => Err(format!("the command cannot be split into words: {error}")),
        }
    }
}

/// What a configuration must be checked against.
pub struct BuiltInAdapters {
    pub names: Vec<&'static str>,
    /// The globs of their source files.
    pub files: Vec<&'static str>,
    /// Names the one that answers for a file.
    pub covering: fn(&str) -> Option<&'static str>,
}

impl Config {
    pub fn load(root: &Path, built_in: &BuiltInAdapters) -> Result<Self> {
        let [own, foreign] = FILE_NAMES;
        if let Some(text) = read(root, own)? {
            return Self::parse(&text, built_in).with_context(|| format!("{own} is not valid"));
        }
        let converted = read(root, foreign)?
            .map(|text| testaruda::convert(&text, built_in).with_context(|| format!("{foreign} is not valid")));
        converted.unwrap_or_else(|| Ok(Self::default()))
    }

    fn parse(text: &str, built_in: &BuiltInAdapters) -> Result<Self> {
        let mut config: Self = toml::from_str(text)?;
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Names {
            adapters: BTreeMap<toml::Spanned<String>, toml::Value>,
            suites: BTreeMap<toml::Spanned<String>, toml::Value>,
        }
        let (names, lines) = (toml::from_str::<Names>(text)?, LineIndex::from_source_text(text));
        for (name, suite) in names.suites.into_keys().zip(config.suites.values_mut()) {
            let (line, name) = (lines.line_index(name.span().start.try_into()?), name.into_inner());
            suite.validate(&name).with_context(|| format!("line {line}: in [suites.{name}]"))?;
            let is_external = config.adapters.get(&name).is_some_and(|adapter| adapter.command.is_some());
            suite.adapter =
                if is_external || built_in.names.contains(&&*name) { format!("{name}-suite") } else { name };
        }
        for name in names.adapters.into_keys() {
            let adapter = &config.adapters[name.get_ref()];
            let line = lines.line_index(name.span().start.try_into()?);
            let is_served = built_in.names.contains(&name.get_ref().as_str()) || config.suite(name.get_ref()).is_some();
            if adapter.command.is_none() && !is_served {
                return Err(anyhow!(
                    "line {line}: adapter `{name}` needs a `command`, since it is none of the built-in ones: {}",
                    built_in.names.join(", ")
                ));
            }
            for (key, owner, is_set) in [
                ("build_tool", "jvm", adapter.build_tool.is_some()),
                ("all_packages", "rust", adapter.all_packages.is_some()),
                ("independent_cases", "python", adapter.independent_cases.is_some()),
                ("build_folders", "cmake", adapter.build_folders.is_some()),
            ] {
                ensure!(
                    !is_set || name.get_ref() == owner,
                    "line {line}: `{key}` is no key of `{name}`; put it under [adapters.{owner}]"
                );
            }
        }
        config.checks.validate()?;
        Ok(config)
    }

    /// The suite that an adapter serves, with its key.
    pub fn suite(&self, adapter: &str) -> Option<(&String, &suites::SuiteConfig)> {
        self.suites.iter().find(|(_, suite)| suite.adapter == adapter)
    }

    /// The words that go before an adapter's runners.
    pub fn prefix(&self, adapter: &str) -> &[String] {
        let own = self.adapters.get(adapter).and_then(|config| config.environment.as_ref());
        own.unwrap_or(&self.environment).prefix.as_ref().map_or(&[], |words| &words.0)
    }

    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        self.adapters.values().filter_map(|config| config.environment.as_ref()).chain([&self.environment])
    }

    /// Whether an earlier text of the file has other prefixes.
    pub fn has_other_prefixes(&self, earlier: &str) -> bool {
        let prefixes = |config: &Self| {
            let words = |environment: &Environment| environment.prefix.clone().map(|words| words.0);
            let own =
                config.adapters.iter().filter_map(|(name, it)| Some((name.clone(), words(it.environment.as_ref()?))));
            (words(&config.environment), Vec::from_iter(own))
        };
        prefixes(&toml::from_str(earlier).unwrap_or_default()) != prefixes(self)
    }

    pub fn selection_rules(&self) -> Result<Rules> {
        let defaults: Self = toml::from_str(DEFAULTS)?;
        let everything = Patterns::new(["**"]).map_err(|error| anyhow!(error))?;
        let identified = self.environments().filter(|environment| !environment.files.sources().is_empty());
        let of_environments = identified.map(|it| Rule { when: it.files.clone(), run: everything.clone() });
        Ok(Rules {
            always_run: self.always_run.clone(),
            quarantine: self.quarantine.clone(),
            inert: self.inert.clone(),
            rules: self.rules.iter().cloned().chain(of_environments).collect(),
            exclude: self.exclude.clone(),
            default_inert: defaults.inert,
            default_rules: defaults.rules,
            ignore_edges: self.ignore_edges.clone(),
            harmless: Default::default(),
        })
    }
}

fn read(root: &Path, name: &str) -> Result<Option<String>> {
    match crate::repo::files::read(root.join(name)) {
        Ok(bytes) => Ok(Some(crate::repo::files::decode_text(bytes))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}
