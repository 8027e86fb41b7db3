//! Takes passes from the shared store, and writes to it what a run has found.
//!
//! A pass names the version of every file and the setting that it ran in. It holds for another tree if a selection for
//! the difference between the two leaves its test out. So it owes nothing to a base, a branch or a path.

mod lookup;
mod publish;
mod variables;

use std::path::PathBuf;

use anyhow::Result;
use tamiz_actors::{Plan, Selected};

use super::project::Project;
use super::{query, saved_plan, setting};
use crate::adapters;
use crate::repo::git::{Git, Listing, Versions};
use crate::store::shared::SharedStore;
use crate::store::shared::entries::Setting;
pub use lookup::{Finding, Found};
pub use publish::publish_merged;

/// The inputs of a run, as they are before it starts.
pub struct Sharing<'a> {
    project: &'a Project,
    store: &'a SharedStore,
    setting: &'a Setting,
    versions: Versions,
}

impl<'a> Sharing<'a> {
    /// `None` if there is nothing to take or to write. `outputs` are files that this command writes.
    pub fn begin(project: &'a Project, listing: &Listing, outputs: &[&Option<PathBuf>]) -> Result<Option<Self>> {
        let has_passes = |store: &SharedStore| store.catalogs().any(|(_, catalog)| !catalog.runs.is_empty());
        let store = project.shared.as_ref().filter(|store| store.writes || has_passes(store));
        // In a sparse checkout, the versions are also of files that no test finds.
        let Some(store) = store.filter(|_| listing.sparse.is_empty()) else { return Ok(None) };
        let (prefix, top) = (project.prefix(), Git::at(&project.top_level));
        let is_written = query::is_written(outputs);
        let is_input = |path: &String| {
            let file = project.top_level.join(path);
            !(is_written(&file) || (path.ends_with(".json") && saved_plan::is_document(&file)))
        };
        let untracked =
            if prefix.is_empty() { listing.untracked.clone() } else { top.untracked(&adapters::by_products())? };
        let hidden = listing.hidden_edits.iter().map(|path| format!("{prefix}{path}"));
        let versions = top.versions(untracked.into_iter().filter(is_input).chain(hidden));
        let give_up = |error: &anyhow::Error| store.warn(&format!("this run takes and shares no passes: {error:#}"));
        let Ok(versions) = versions.inspect_err(give_up) else { return Ok(None) };
        Ok(Some(Self { project, store, setting: setting::of(project)?, versions }))
    }

    pub fn setting_digest(&self) -> String {
        self.setting.digest()
    }
}

/// Why no pass is taken for this plan, whatever the store holds.
pub fn refusal(project: &Project, plan: &Plan) -> Option<String> {
    if project.config.run.reuse == Some(false) {
        return Some("`reuse` is false under [run]".into());
    }
    let is_for_all = plan.shadow || plan.all;
    let request = || super::change::request_for_all(project, plan.base.as_ref(), plan.head.as_ref(), false);
    is_for_all.then(|| "every test was asked for".into()).or_else(request)
}

fn key(test: &Selected) -> (String, String) {
    (test.adapter.clone(), test.id.clone())
}
