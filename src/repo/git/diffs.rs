//! Which tracked files differ between a commit, the index and the work tree.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use super::{Git, MOST_PATHSPECS};

impl Git {
    /// The tracked files that differ from `commit`, relative to the top level. A rename counts as both its names.
    pub fn changed_since(&self, commit: &str) -> Result<Vec<String>> {
        self.differing(&[commit, "--"])
    }

    /// Of those, the ones below this folder, relative to it.
    pub fn changed_here_since(&self, commit: &str) -> Result<Vec<String>> {
        self.differing(&["--relative", commit, "--"])
    }

    /// The same as `changed_since`, from what `staged_since` and `unstaged` gave. Only files that are in both are compared
    /// again, unless they are many.
    pub fn net_changes(&self, commit: &str, staged: Vec<String>, unstaged: &[String]) -> Result<Vec<String>> {
        let (staged, unstaged) = (BTreeSet::from_iter(staged), BTreeSet::from_iter(unstaged.iter().cloned()));
        // An edit may undo what was staged.
        let pathspecs: Vec<_> = staged.intersection(&unstaged).map(|path| format!(":(top,literal){path}")).collect();
        if pathspecs.len() > MOST_PATHSPECS || pathspecs.iter().any(|path| path.contains(char::REPLACEMENT_CHARACTER)) {
            return self.changed_since(commit);
        }
        let mut changed = &staged ^ &unstaged;
        if !pathspecs.is_empty() {
            let sides = [commit, "--"].into_iter().chain(pathspecs.iter().map(String::as_str));
            changed.extend(self.differing(&Vec::from_iter(sides))?);
        }
        Ok(changed.into_iter().collect())
    }

    /// The files below this folder that differ between `commit` and HEAD, each with whether it was added.
    pub fn committed_since(&self, commit: &str) -> Result<Vec<(String, bool)>> {
        let flags = ["-r", "-z", "--name-status", "--relative", "--end-of-options"];
        let entries = self.entries(&[&["diff-tree"], &flags[..], &[commit, "HEAD", "--"]].concat())?;
        Ok(entries.as_chunks().0.iter().map(|[status, path]| (path.clone(), status == "A")).collect())
    }

    /// The tracked files that differ from `commit` in the index.
    pub fn staged_since(&self, commit: &str) -> Result<Vec<String>> {
        self.differing(&["--cached", commit, "--"])
    }

    /// The tracked files that differ from the index.
    pub fn unstaged(&self) -> Result<Vec<String>> {
        self.differing(&[])
    }

    /// Tells whether git has written the index since this call.
    pub fn watch_index(&self) -> Result<impl Fn() -> bool + use<>> {
        let index = self.0.join(self.line(&["rev-parse", "--git-path", "index"])?);
        let stamp = move || index.metadata().ok().map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()));
        let first = stamp();
        Ok(move || stamp() != first)
    }

    fn differing(&self, sides: &[&str]) -> Result<Vec<String>> {
        let settings = ["-c", "diff.autoRefreshIndex=true", "-c", "diff.relative=false"];
        let exactly = ["--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none"];
        self.entries(&[&settings[..], &["diff"], &exactly, sides].concat())
    }
}
