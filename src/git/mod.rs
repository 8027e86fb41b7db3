//! The `git` command, and what tamiz reads through it.

mod base;
mod blobs;
mod lines;
mod listing;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use base::Base;
pub use listing::Listing;

/// Runs git in one folder.
#[derive(Clone)]
pub struct Git(PathBuf);

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self(folder.into())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        // Optional locks would make concurrent runs, and the user's own git, fail on index.lock.
        command.arg("--no-optional-locks").args(args).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    pub fn output(&self, args: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(args).output().context("cannot start git; install it, or put it on PATH")?;
        if !output.status.success() {
            bail!("git {} failed: {}", args.join(" "), String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(output.stdout)
    }

    fn line(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(args)?).trim_end_matches('\n').into())
    }

    /// The entries of output that `-z` separated.
    fn entries(&self, args: &[&str]) -> Result<Vec<String>> {
        let output = self.output(args)?;
        Ok(output
            .split(|byte| *byte == 0)
            .filter(|entry| !entry.is_empty())
            .map(|entry| String::from_utf8_lossy(entry).into())
            .collect())
    }

    pub fn top_level(&self) -> Result<PathBuf> {
        let top = self.line(&["rev-parse", "--show-toplevel"]).map_err(|error| {
            if error.to_string().contains("not a git repository") {
                anyhow::anyhow!(
                    "{} is not in a git repository; run `git init`, or name one with -C DIR",
                    self.0.display()
                )
            } else {
                error
            }
        })?;
        Path::new(&top).canonicalize().with_context(|| format!("cannot open {top}"))
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        self.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
    }

    pub fn branch(&self) -> Option<String> {
        self.line(&["symbolic-ref", "--quiet", "--short", "HEAD"]).ok()
    }

    pub fn remote_url(&self) -> Option<String> {
        self.line(&["config", "--get", "remote.origin.url"]).ok()
    }

    /// The tracked files that differ from `commit`, relative to the top level. A rename counts as both its names.
    pub fn changed_since(&self, commit: &str) -> Result<Vec<String>> {
        self.differing(&[commit, "--"])
    }

    /// The same for the index, in place of the working tree.
    pub fn staged_since(&self, commit: &str) -> Result<Vec<String>> {
        self.differing(&["--cached", commit, "--"])
    }

    /// The tracked files that differ from the index.
    pub fn unstaged(&self) -> Result<Vec<String>> {
        self.differing(&[])
    }

    fn differing(&self, sides: &[&str]) -> Result<Vec<String>> {
        let exactly = ["--no-renames", "--no-relative", "--no-ext-diff", "--ignore-submodules=none"];
        self.entries(
            &[&["-c", "diff.autoRefreshIndex=true", "diff", "--name-only", "-z"], &exactly[..], sides].concat(),
        )
    }

    /// Whether any text file in this folder holds one of the words.
    pub fn mentions_any(&self, words: &[&str]) -> bool {
        let patterns = words.iter().flat_map(|word| ["-e", word]);
        let args: Vec<_> = ["grep", "--untracked", "-qIwF"].into_iter().chain(patterns).collect();
        // Status 1 alone means no match; after any other failure the answer is unknown.
        let status = self.command(&args).stderr(Stdio::null()).status();
        !status.is_ok_and(|status| status.code() == Some(1))
    }
}
