//! What the two memories of passes, this checkout's and the shared one, have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use rayon::prelude::*;
use tamiz_actors::Plan;
use tamiz_actors::internal::{RunOutcome, RunRecord};
use tamiz_actors::protocol::{LoadCheck, Outcome};

use super::project::Project;
use crate::repo::files;
use crate::repo::git::Git;
use crate::{adapters, config};

/// By adapter, the ids of tests.
pub type Tests = BTreeMap<String, BTreeSet<String>>;

/// The passes that still hold, and what must be loaded again because it has changed since them.
#[derive(Default)]
pub struct Reused {
    pub passed: Tests,
    pub load_checks: Vec<(String, Vec<LoadCheck>)>,
}

impl Reused {
    /// The tests of the plan that need not run.
    pub fn settle(&self, plan: &Plan) -> Tests {
        let mut passed = self.passed.clone();
        for (adapter, checks) in &self.load_checks {
            let Some(passed) = passed.get_mut(adapter) else { continue };
            checks.iter().for_each(|check| keep_a_loader(plan, adapter, check, passed));
        }
        passed
    }

    /// Whether the passes may be handed on as passes of this tree. They hold for it only once its modules have loaded.
    pub fn are_confirmed_by(&self, record: &RunRecord) -> bool {
        let passed = record.results.iter().filter(|result| result.outcome == Outcome::Passed && !result.cached);
        let loaded = BTreeSet::from_iter(passed.filter_map(|result| Some((&result.adapter, result.test.as_ref()?))));
        let is_settled = |(adapter, checks): &(String, Vec<LoadCheck>)| {
            checks.iter().all(|check| check.tests.iter().any(|test| loaded.contains(&(adapter, test))))
        };
        (record.outcome == RunOutcome::Passed && record.shard.is_none() && !record.partial)
            || self.load_checks.iter().all(is_settled)
    }
}

/// A module that changed since a pass must be loaded again, by a test that is in the plan.
fn keep_a_loader(plan: &Plan, adapter: &str, check: &LoadCheck, passed: &mut BTreeSet<String>) {
    let is_planned = |id: &&String| {
        plan.selected.binary_search_by(|test| (test.adapter.as_str(), &test.id).cmp(&(adapter, id))).is_ok()
    };
    let loaders: Vec<_> = check.tests.iter().filter(is_planned).collect();
    match loaders.first() {
        Some(first) if loaders.iter().all(|id| passed.contains(*id)) => _ = passed.remove(*first),
        Some(_) => {}
        // A check names only some of the loaders, and the plan may have chosen others.
        None => {
            let planned = plan.load_checks.get(adapter).into_iter().flatten().filter(|it| it.module == check.module);
            planned.flat_map(|check| &check.tests).for_each(|id| _ = passed.remove(id));
        }
    }
}

/// Files that shape a run although git may ignore them, or selection takes them for inert.
pub fn unseen_files(project: &Project) -> BTreeSet<String> {
    let patterns = || project.config.environments().map(|environment| &environment.files);
    let entries = project.root.read_dir().into_iter().flatten().flatten();
    let in_root = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let is_wanted = |name: &String| name.starts_with(".env") || patterns().any(|files| files.matches(name));
    let named = patterns().flat_map(|files| files.sources()).map(|name| name.trim_start_matches('/'));
    in_root.filter(is_wanted).chain(named.chain(config::FILE_NAMES).map(String::from)).collect()
}

/// The files that were written, made or removed since `listed` were listed. `None` if that cannot be told.
pub fn changed_meanwhile<'a>(
    project: &Project,
    listed: impl Iterator<Item = &'a String>,
    began: SystemTime,
) -> Option<Vec<String>> {
    let root = &project.root;
    let mut settings = unseen_files(project).into_iter().map(|name| root.join(name));
    if settings.any(|path| path.is_file() && files::changed_since(&path, began)) {
        return None;
    }
    let identity = |path: &Path| path.metadata().ok().map(|meta| (meta.dev(), meta.ino()));
    let own_output = ["/dev/stdout", "/dev/stderr"].map(|stream| identity(Path::new(stream)));
    let is_own_output = |path: &Path| identity(path).is_some_and(|file| own_output.contains(&Some(file)));
    let now = Git::at(root).listing(&adapters::by_products()).ok()?.files;
    let paths: BTreeSet<_> = listed.cloned().chain(now).collect();
    let has_changed = |path: &String| {
        let full = root.join(path);
        // A submodule's folder changes with every file that a test leaves in it.
        let is_folder = || full.symlink_metadata().is_ok_and(|meta| meta.is_dir());
        files::changed_since(&full, began) && !is_folder() && !is_own_output(&full)
    };
    Some(paths.into_par_iter().filter(has_changed).collect())
}
