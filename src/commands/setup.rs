//! Commands that look at a project's tools and write its settings.

use anyhow::Result;
use serde_json::json;

use super::{Status, text};
use crate::adapters;
use crate::report::{Console, clean, count};
use crate::workflow::environment::{self, LOCK};
use crate::workflow::project::Project;
use crate::workflow::{doctor, init};

pub fn doctor(console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let (found, plan) = doctor::examine(&project, console)?;
    let mut document = json!(found);
    (document["suites"], document["unclaimed"]) = (json!(plan.suites), json!(plan.unclaimed));
    console.result(&document, || {
        let none = || format!("No language was found. The built-in adapters are {}.\n", adapters::names());
        Some(text::doctor::text(&found, &plan, console)).filter(|text| !text.is_empty()).unwrap_or_else(none)
    })?;
    let stale = environment::verify_lock(&project).inspect_err(|error| console.error(&format!("{error:#}")));
    Ok(if found.missing().next().is_some() || stale.is_err() { Status::Failed } else { Status::Success })
}

pub fn lock(console: &Console) -> Result<Status> {
    let found = environment::write_lock(&Project::open()?, console)?;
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
    let path = init::init(&Project::open()?)?;
    console.result(&json!({"schema": 1, "path": path.to_string_lossy()}), || {
        format!("Wrote {}.\n", clean(&path.to_string_lossy()))
    })?;
    Ok(Status::Success)
}
