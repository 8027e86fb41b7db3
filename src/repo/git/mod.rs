//! The `git` command, and what tamiz reads through it.

mod blobs;
mod checkout;
mod commits;
mod lines;
mod listing;
mod sparse;
mod variables;
mod versions;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use checkout::Checkout;
pub use commits::Commit;
pub use listing::Listing;
pub use sparse::SparseFiles;
pub use variables::{KEPT as VARIABLES, leave_hook};
pub use versions::{UNKNOWN, Versions, blob_of};

/// It brought `--pathspec-from-file`, the newest option that tamiz uses.
const OLDEST_VERSION: (u32, u32) = (2, 25);
/// git tries each of these against each entry, so beyond this many it is quicker to look at the whole tree.
const MOST_PATHSPECS: usize = 100;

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
        variables::locate(&mut command, &self.0);
        command
    }

    pub fn output(&self, args: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(args).output().context("cannot start git; install it, or put it on PATH")?;
        if !output.status.success() {
            // A quiet status 1 is an answer. Any other failure may be an option that this git lacks.
            if !output.stderr.is_empty() {
                check_version()?;
            }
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

    pub fn remote_url(&self) -> Option<String> {
        self.line(&["config", "--get", "remote.origin.url"]).ok()
    }

    /// The tracked files that differ from `commit`, relative to the top level. A rename counts as both its names.
    pub fn changed_since(&self, commit: &str) -> Result<Vec<String>> {
        self.differing(&[commit, "--"])
    }

    /// The same for `head`, given the files that differ from `base`. Only those that can differ are looked at.
    pub fn edited(&self, head: &str, base: &str, changed: &[String]) -> Result<Vec<String>> {
        if base == head {
            return Ok(changed.into());
        }
        let mut candidates = self.differing(&[base, head, "--"])?;
        candidates.extend_from_slice(changed);
        candidates.sort_unstable();
        candidates.dedup();
        if candidates.len() > MOST_PATHSPECS || candidates.iter().any(|path| path.contains(char::REPLACEMENT_CHARACTER))
        {
            return self.changed_since(head);
        }
        let pathspecs: Vec<_> = candidates.iter().map(|path| format!(":(top,literal){path}")).collect();
        self.differing(&Vec::from_iter([head, "--"].into_iter().chain(pathspecs.iter().map(String::as_str))))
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

    fn differing(&self, sides: &[&str]) -> Result<Vec<String>> {
        let settings = ["-c", "diff.autoRefreshIndex=true", "-c", "diff.relative=false"];
        let exactly = ["--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none"];
        self.entries(&[&settings[..], &["diff"], &exactly, sides].concat())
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

fn check_version() -> Result<()> {
    let output = Command::new("git").arg("version").stdin(Stdio::null()).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split_whitespace().nth(2).unwrap_or_default();
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    if numbers.next().flatten().zip(numbers.next().flatten()).is_some_and(|found| found < OLDEST_VERSION) {
        bail!("git {version} is too old; install {}.{} or newer", OLDEST_VERSION.0, OLDEST_VERSION.1);
    }
    Ok(())
}
