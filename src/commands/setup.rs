//! Commands that look at a project's tools and write its settings.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, bail};
use serde_json::json;

use super::write_file;
use crate::environment::{self, Environment, LOCK};
use crate::project::Project;
use crate::report::{Console, Style, clean, count};
use crate::{Status, adapters, config};

pub fn doctor(console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let found = Environment::probe(&project)?;
    console.result(&found, || {
        let mut text = String::new();
        for target in &found.targets {
            let _ = writeln!(
                text,
                "{} ({})",
                console.out.paint(Style::Bold, &clean(&target.target)),
                count(target.files, "file")
            );
            for tool in &target.tools {
                let missing = || {
                    console.out.paint(
                        Style::Red,
                        &format!("missing, and needed for {}; {}", tool.signal.as_str(), tool.how_to_get),
                    )
                };
                let _ = writeln!(text, "  {:<12} {}", tool.name, tool.version.as_deref().map_or_else(missing, clean));
            }
        }
        if text.is_empty() {
            format!("No language was found. The built-in adapters are {}.\n", adapters::names())
        } else {
            text
        }
    })?;
    let stale = environment::verify_lock(&project).inspect_err(|error| console.error(&format!("{error:#}")));
    Ok(if found.missing().next().is_some() || stale.is_err() { Status::Failed } else { Status::Success })
}

pub fn lock(console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let found = Environment::probe(&project)?;
    for (target, tool) in found.missing() {
        console.warning(&format!(
            "{} is missing for {}, and is locked as absent; {}",
            tool.name, target.target, tool.how_to_get
        ));
    }
    write_file(&project.root.join(LOCK), &found.lock_text()?)?;
    console.result(&found, || {
        format!(
            "Wrote {LOCK}, for {} and {}.\n",
            count(found.targets.len(), "target"),
            count(found.lockfiles.len(), "lockfile")
        )
    })?;
    Ok(Status::Success)
}

pub fn init(console: &Console) -> Result<Status> {
    let project = Project::open()?;
    if let Some(name) = config::FILE_NAMES.iter().find(|name| project.root.join(name).exists()) {
        bail!("{name} exists already, and is left as it is; edit it, or move it away first");
    }
    let found: BTreeSet<_> = Environment::probe(&project)?.targets.into_iter().map(|target| target.adapter).collect();
    let supporting = |signal: &str| {
        json!(Vec::from_iter(
            found
                .iter()
                .filter(|name| adapters::find(name).is_some_and(|built_in| built_in.signals().contains_key(signal)))
        ))
        .to_string()
    };
    let text = include_str!("../config/template.toml")
        .replace(
            "{found}",
            &if found.is_empty() { "none".into() } else { Vec::from_iter(found.iter().cloned()).join(", ") },
        )
        .replace("{coverage}", &supporting("coverage"))
        .replace("{deps}", &supporting("deps"));
    let path = project.root.join(config::FILE_NAMES[0]);
    write_file(&path, &text)?;
    console.result(&json!({"schema": 1, "path": path.to_string_lossy()}), || {
        format!("Wrote {}.\n", clean(&path.to_string_lossy()))
    })?;
    Ok(Status::Success)
}
