//! Reads testaruda's configuration as the nearest tamiz one.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tamiz_actors::internal::{Patterns, Rule};
use toml::{Table, Value};

use super::{AdapterConfig, BuiltInAdapters, Config, Span, Words};
use crate::repo::paths;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Testaruda {
    adapters: Adapters,
    discover: Discover,
    must_run: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    other: Table,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Adapters {
    extensions: BTreeMap<String, String>,
    default: Option<String>,
    timeout_ms: Option<u64>,
    /// Older files put the extensions here.
    #[serde(flatten)]
    other: Table,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Discover {
    exclude: Vec<String>,
    #[serde(flatten)]
    other: Table,
}

pub fn convert(text: &str, built_in: &BuiltInAdapters) -> Result<Config> {
    let Testaruda { mut adapters, discover, must_run, other } = toml::from_str(text)?;
    let mut unused: Vec<_> =
        other.keys().cloned().chain(discover.other.keys().map(|key| format!("discover.{key}"))).collect();
    for (key, value) in std::mem::take(&mut adapters.other) {
        match value {
            Value::String(command) if key.starts_with('.') => drop(adapters.extensions.insert(key, command)),
            _ => unused.push(format!("adapters.{key}")),
        }
    }
    let mut config = Config { exclude: patterns(discover.exclude)?, ..Config::default() };
    for (glob, tests) in must_run {
        // testaruda's `*` also matches `/`.
        let deep = glob.contains("/*") && !glob.contains("**");
        let when = if deep { glob.replace("/*", "/**/*") } else { glob };
        config.rules.push(Rule { when: patterns(vec![when])?, run: patterns(tests)? });
    }
    let timeout = adapters.timeout_ms.filter(|ms| *ms > 0).map(|ms| Span(Duration::from_millis(ms)));
    for name in &built_in.names {
        config.adapters.insert((*name).into(), AdapterConfig { timeout, ..AdapterConfig::default() });
    }
    for (command, globs) in external_commands(&adapters, built_in, &mut unused) {
        let words = Words::try_from(command.clone())
            .map_err(|error| anyhow!(error))
            .with_context(|| format!("in `{command}`"))?;
        let program = words.0[0].rsplit('/').next().unwrap_or_default().to_owned();
        let name = if config.adapters.contains_key(&program) { command } else { program };
        config.adapters.insert(
            name,
            AdapterConfig { command: Some(words), files: Some(patterns(globs)?), timeout, ..AdapterConfig::default() },
        );
    }
    if !unused.is_empty() {
        config.warnings.push(format!("testaruda.toml is in use; these keys have no effect: {}", unused.join(", ")));
    }
    Ok(config)
}

/// The commands that no built-in adapter replaces, each with the globs of its files.
fn external_commands(
    adapters: &Adapters,
    built_in: &BuiltInAdapters,
    unused: &mut Vec<String>,
) -> BTreeMap<String, Vec<String>> {
    let mut commands: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut replaced = Vec::new();
    for (extension, command) in &adapters.extensions {
        match (built_in.covering)(&format!("file{extension}")) {
            Some(name) => {
                unused.push(format!("\"{extension}\" (the built-in {name} adapter is used)"));
                replaced.push(command);
            }
            None => commands.entry(command.clone()).or_default().push(format!("*{extension}")),
        }
    }
    match &adapters.default {
        Some(command) if replaced.contains(&command) || is_replaced(command) => {
            unused.push("adapters.default (a built-in adapter is used)".into());
        }
        Some(command) => {
            let of_others = adapters
                .extensions
                .iter()
                .filter(|(_, other)| *other != command)
                .map(|(extension, _)| format!("!*{extension}"));
            let of_built_in = built_in.files.iter().map(|glob| format!("!{glob}"));
            commands.insert(command.clone(), ["**".into()].into_iter().chain(of_others).chain(of_built_in).collect());
        }
        None => {}
    }
    commands
}

/// Whether the command starts one of testaruda's adapters for a language that is built in.
fn is_replaced(command: &str) -> bool {
    let program = paths::name(command.split(' ').next().unwrap_or_default());
    matches!(program, "testaruda-adapter-python" | "testaruda-adapter-rust" | "testaruda-adapter-typescript" | "titi")
}

fn patterns(globs: Vec<String>) -> Result<Patterns> {
    // Node ids may hold characters that make no valid glob.
    Patterns::new(globs.clone())
        .or_else(|_| Patterns::new(globs.iter().map(|glob| globset::escape(glob))))
        .map_err(|error| anyhow!(error))
}
