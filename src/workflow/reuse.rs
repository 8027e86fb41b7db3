//! What the two memories of passes, this checkout's and the shared one, have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use rayon::prelude::*;
use tamiz_actors::Plan;
use tamiz_actors::protocol::LoadCheck;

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
    pub fn settle(mut self, plan: &Plan) -> Tests {
        for (adapter, checks) in self.load_checks {
            let Some(passed) = self.passed.get_mut(&adapter) else { continue };
            checks.iter().for_each(|check| keep_a_loader(plan, &adapter, check, passed));
        }
        self.passed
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

/// Settings that git may ignore, or that are taken for inert.
pub fn settings_files(project: &Project) -> Vec<String> {
    let usual = config::FILE_NAMES.into_iter().chain([".env", ".env.local", ".env.test"]);
    let of_environments = project.config.environments().flat_map(|environment| environment.files.sources());
    usual.chain(of_environments.map(|name| name.trim_start_matches('/'))).map(String::from).collect()
}

/// The files that were written, made or removed since `listed` were listed. `None` if that cannot be told.
pub fn changed_meanwhile<'a>(
    project: &Project,
    listed: impl Iterator<Item = &'a String>,
    began: SystemTime,
) -> Option<Vec<String>> {
    let root = &project.root;
    let mut settings = settings_files(project).into_iter().map(|name| root.join(name));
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
