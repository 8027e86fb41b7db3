//! Commands that look at a project's tools and write its settings.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::json;

use super::write_file;
use crate::cli::{ChangeArgs, RunArgs};
use crate::report::{self, Console, clean, count};
use crate::workflow::environment::{self, Environment, LOCK};
use crate::workflow::project::Project;
use crate::workflow::query;
use crate::workflow::session::{self, Session};
use crate::{Status, adapters, config};

pub fn doctor(console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let found = Environment::probe(&project)?;
    let (mut query, listing) = query::gather(&project, &ChangeArgs { all: true, ..ChangeArgs::default() }, &[])?;
    let mut options = super::run::options(&RunArgs::default(), &project.config)?;
    project.config.repeatable.apply(&mut options)?;
    let session = Session::for_selection(&project, &mut query, &listing, None)?;
    let warnings = std::mem::take(&mut query.warnings);
    let plan = session
        .run(console, async |engine, interrupt| session::select_to_run(engine, interrupt, query, &options).await)?;
    warnings.iter().for_each(|warning| console.warning(warning));
    let mut document = json!(found);
    (document["suites"], document["unclaimed"]) = (json!(plan.suites), json!(plan.unclaimed));
    console.result(&document, || {
        let none = || format!("No language was found. The built-in adapters are {}.\n", adapters::names());
        Some(report::doctor::text(&found, &plan, console)).filter(|text| !text.is_empty()).unwrap_or_else(none)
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
