//! The variables that git sets for a hook or an alias.
//!
//! They tie every git command below to one repository, and take the current folder for its top. That misleads tamiz in
//! a subfolder, and makes a test that runs git write to the user's repository.

use std::env::{remove_var, set_var, var_os};
use std::path::{Path, PathBuf};
use std::process::Command;

const OF_ONE_REPOSITORY: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_PREFIX",
    "GIT_INTERNAL_SUPER_PREFIX",
];
/// The user may set these too, so they go only if git started tamiz.
const OF_ONE_COMMAND: [&str; 3] = ["GIT_CONFIG_PARAMETERS", "GIT_REFLOG_ACTION", "GIT_AUTHOR_DATE"];
/// A repository that git cannot find by itself, under names that only tamiz and its adapters read.
pub const KEPT: [&str; 2] = ["TAMIZ_GIT_DIR", "TAMIZ_GIT_WORK_TREE"];

/// Takes them out of this process's environment. `folder` is where tamiz is to work.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn leave_hook(folder: &Path) {
    let mut names = OF_ONE_REPOSITORY.to_vec();
    if var_os("GIT_PREFIX").is_some() {
        names.extend(OF_ONE_COMMAND);
        names.extend((var_os("GIT_EDITOR") == Some(":".into())).then_some("GIT_EDITOR"));
        // `git commit` sets the author alone. Whoever sets an identity on purpose sets the committer too.
        let identity = [("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), ("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL")];
        names.extend(
            identity.into_iter().filter(|(_, committer)| var_os(committer).is_none()).map(|(author, _)| author),
        );
    }
    let kept = separate_repository(folder);
    // SAFETY: The caller has no other thread that could read the environment.
    unsafe {
        names.into_iter().for_each(|name| remove_var(name));
        KEPT.into_iter().zip(kept.into_iter().flatten()).for_each(|(name, path)| set_var(name, path));
    }
}

/// The git folder and the work tree, if only the variables connect them.
fn separate_repository(folder: &Path) -> Option<[PathBuf; 2]> {
    let git_folder = Path::new(&var_os("GIT_DIR")?).canonicalize().ok()?;
    let named = var_os("GIT_WORK_TREE").map(PathBuf::from);
    let work_tree = named.as_deref().unwrap_or(folder).canonicalize().ok()?;
    // A relative path is stale once a hook has entered a subfolder, so a repository further up wins over it.
    let depth = if named.is_some_and(|path| path.is_absolute()) { 1 } else { usize::MAX };
    let is_found = work_tree.ancestors().take(depth).any(|folder| folder.join(".git").exists());
    (!is_found).then_some([git_folder, work_tree])
}

/// Points a git command in `folder` at the repository that was kept, if it lies there.
pub(super) fn locate(command: &mut Command, folder: &Path) {
    if let [Some(git_folder), Some(work_tree)] = KEPT.map(var_os)
        && folder.starts_with(&work_tree)
    {
        command.env("GIT_DIR", git_folder).env("GIT_WORK_TREE", work_tree);
    }
}
