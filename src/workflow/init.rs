//! Writes a first `tamiz.toml`, for the languages that the project has.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::documents::write_file;
use super::environment::Environment;
use super::project::Project;
use crate::repo::Repo;
use crate::{adapters, config};

const SUITES: &str = "# Tests that have no adapter. Check that each command is the one that you use.\n";

/// Returns the path of the file.
pub fn init(project: &Project) -> Result<PathBuf> {
    if let Some(name) = config::FILE_NAMES.iter().find(|name| project.root.join(name).exists()) {
        bail!("{name} exists already, and is left as it is; edit it, or move it away first");
    }
    let found: BTreeSet<_> = Environment::probe(project)?.targets.into_iter().map(|target| target.adapter).collect();
    let supporting = |signal: &str| {
        json!(Vec::from_iter(
            found
                .iter()
                .filter(|name| adapters::find(name).is_some_and(|built_in| built_in.signals().contains_key(signal)))
        ))
        .to_string()
    };
    let suites = adapters::proposals(&Repo::at(&project.root, &project.git.listing(&adapters::by_products())?.files));
    let text = include_str!("../config/template.toml")
        .replace(
            "{found}",
            &if found.is_empty() { "none".into() } else { Vec::from_iter(found.iter().cloned()).join(", ") },
        )
        .replace("{coverage}", &supporting("coverage"))
        .replace("{deps}", &supporting("deps"))
        .replace("{suites}", &if suites.is_empty() { suites } else { format!("{SUITES}{suites}") });
    let path = project.root.join(config::FILE_NAMES[0]);
    write_file(&path, &text)?;
    Ok(path)
}
