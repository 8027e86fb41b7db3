//! A work tree in a temporary folder that borrows another repository's objects, and leaves that one as it is.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Git;

pub struct Checkout {
    pub top_level: PathBuf,
    git: Git,
    _folder: tempfile::TempDir,
}

impl Checkout {
    pub fn borrowing_from(source: &Git) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("tamiz-checkout-").tempdir()?;
        let top_level = folder.path().canonicalize()?;
        let (git, own) = (Git::at(&top_level), top_level.join(".git"));
        let is_sha256 = source.line(&["config", "extensions.objectformat"]).is_ok_and(|format| format == "sha256");
        let format = Vec::from_iter(is_sha256.then_some("--object-format=sha256"));
        git.output(&[&["init", "--quiet", "--template="], &format[..]].concat())?;
        let in_source = |name| source.line(&["rev-parse", "--git-path", name]).map(|path| source.0.join(path));
        fs::write(own.join("objects/info/alternates"), in_source("objects")?.as_os_str().as_encoded_bytes())?;
        if source.is_shallow() {
            fs::copy(in_source("shallow")?, own.join("shallow"))?;
        }
        // Hooks and filters, such as that of Git LFS, would run programs and use the network.
        fs::create_dir_all(own.join("info"))?;
        fs::write(own.join("info/attributes"), "* -filter\n")?;
        for (key, value) in [
            ("core.hooksPath", "/dev/null"),
            ("core.fsmonitor", "false"),
            ("core.sparseCheckout", "true"),
            ("core.sparseCheckoutCone", "false"),
            ("submodule.recurse", "false"),
        ] {
            git.output(&["config", key, value])?;
        }
        Ok(Self { top_level, git, _folder: folder })
    }

    /// Returns the files that it leaves out because a partial clone lacks their content.
    pub fn switch_to(&self, commit: &str) -> Result<Vec<String>> {
        let objects = self.git.line(&["rev-list", "--objects", "--quiet", "--missing=print", "--no-walk", commit])?;
        let missing: HashSet<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
        let entries = if missing.is_empty() { Vec::new() } else { self.git.entries(&["ls-tree", "-rz", commit])? };
        let is_missing = |details: &str| details.rsplit(' ').next().is_some_and(|id| missing.contains(id));
        let entries = entries.iter().filter_map(|entry| entry.split_once('\t'));
        let lacking: Vec<_> =
            entries.filter(|(details, _)| is_missing(details)).map(|(_, path)| path.to_owned()).collect();
        let pattern = |path: &String| format!("!/{}\n", path.replace(['*', '[', '\\', '\n'], "?"));
        fs::write(
            self.top_level.join(".git/info/sparse-checkout"),
            "/*\n".to_owned() + &String::from_iter(lacking.iter().map(pattern)),
        )?;
        self.git
            .output(&["checkout", "--quiet", "--force", "--detach", commit])
            .context("cannot check out an earlier commit in a temporary folder; free some space, or set TMPDIR")?;
        Ok(lacking)
    }
}
