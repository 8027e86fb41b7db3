//! Reads the plans and run records that earlier commands saved, and writes files.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use tamiz_actors::Plan;
use tamiz_actors::internal::RunRecord;

use crate::repo::{files, state};

/// Reads a plan or a run record; `what` says which, and what writes one.
fn read_document<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let name = path.display();
    let text = files::decode_text(std::fs::read(path).with_context(|| format!("cannot read {name}"))?);
    let document: serde_json::Value = serde_json::from_str(&text).with_context(|| format!("{name} is not {what}"))?;
    if document["schema"].as_u64().is_some_and(|schema| schema > 1) {
        bail!("{name} comes from a newer release of tamiz; use the same release on every machine");
    }
    serde_json::from_value(document).with_context(|| format!("{name} is not {what}"))
}

pub fn read_plan(path: &Path) -> Result<Plan> {
    read_document(path, "a plan, as `tamiz select --output` writes it")
}

pub fn read_record(path: &Path) -> Result<RunRecord> {
    read_document(path, "a run record, as `tamiz run --output` writes it")
}

pub fn write_file(path: &Path, content: &str) -> Result<()> {
    state::replace(path, content.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}
