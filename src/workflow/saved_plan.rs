//! Checks that a saved plan is for this commit and this working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use serde::Deserialize;
use tamiz_actors::{Engine, Plan, Query, ReasonKind};

use super::documents::read_plan;
use super::project::Project;
use super::{edits, query};
use crate::repo::git::Listing;
use crate::repo::{files, paths};
use crate::store::{self, Store};

/// Reads a plan that is to run here.
pub fn read(path: &Path, project: &Project) -> Result<Plan> {
    let plan = read_plan(path)?;
    check_commit(&plan, path, project)?;
    match Store::with_existing(&project.root, &mut Vec::new(), |_| Ok(())) {
        Err(error) if error.is::<store::Newer>() => Err(error),
        _ => Ok(plan),
    }
}

fn check_commit(plan: &Plan, path: &Path, project: &Project) -> Result<()> {
    let head = project.git.commit("HEAD");
    if plan.head != head {
        let name = |commit: &Option<String>| commit.clone().unwrap_or_else(|| "none".into());
        bail!(
            "{} was made for commit {}, but {} is checked out; check that commit out, or select again",
            path.display(),
            name(&plan.head),
            name(&head)
        );
    }
    Ok(())
}

/// Refuses a plan if code or a tracked file has changed since. `outputs` are files that this command writes.
///
/// Jobs leave reports and downloads in the tree, so the other files that changed are returned for `check_untracked`.
pub fn check_edits(
    plan: &Plan,
    project: &Project,
    listing: &Listing,
    outputs: &[&Option<PathBuf>],
) -> Result<Vec<String>> {
    let (Some(then), Some(head)) = (&plan.edits, &plan.head) else { return Ok(Vec::new()) };
    let prefix = project.prefix();
    let now = edits::fingerprint(project, project.git.changed_since(head)?, listing);
    let is_written = query::is_written(outputs);
    let mut others = Vec::new();
    for path in edits::differing(then, &now) {
        let file = project.top_level.join(path);
        if is_written(&file) || is_document(&file) {
            continue;
        }
        let is_tracked = |inside: &str| {
            listing.files.iter().any(|file| file == inside) && !listing.untracked.iter().any(|file| file == inside)
        };
        match path.strip_prefix(&prefix) {
            Some(inside) if !is_tracked(inside) && !paths::is_code(inside) => others.push(inside.into()),
            _ => return Err(outdated(path)),
        }
    }
    Ok(others)
}

/// Refuses a plan that leaves out a test which is known to use one of the files.
pub async fn check_untracked(plan: &Plan, files: Vec<String>, project: &Project, engine: &Engine) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut query = Query::changed(files);
    query.absent = query.changed.iter().filter(|path| !project.root.join(path).is_file()).cloned().collect();
    query.rules = project.config.selection_rules()?;
    let whole = plan.work().filter(|test| test.skipped_cases.is_empty());
    let planned: BTreeSet<_> = whole.map(|test| (&test.adapter, &test.id)).collect();
    let since = engine.select(query).await?;
    let left_out = since.work().filter(|test| !planned.contains(&(&test.adapter, &test.id)));
    let mut reasons = left_out.flat_map(|test| &test.reasons).filter(|reason| reason.kind != ReasonKind::Fallback);
    reasons.find_map(|reason| reason.path.as_deref()).map_or(Ok(()), |path| Err(outdated(path)))
}

fn outdated(path: &str) -> Error {
    anyhow!("{path} has changed since the plan was made; select again, or undo the change, or have git ignore the file")
}

/// Whether it is a plan or a run record, such as another shard's.
pub fn is_document(file: &Path) -> bool {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Document {
        Record { plan: Box<Plan> },
        Plan(Box<Plan>),
    }
    let document = files::read_text(file).ok().and_then(|text| serde_json::from_str(&text).ok());
    document.is_some_and(|(Document::Record { plan } | Document::Plan(plan))| plan.schema > 0)
}
