//! The `git` command, and what tamiz reads through it.

mod blobs;
mod checkout;
mod commits;
mod diffs;
mod lines;
mod listing;
mod sparse;
mod variables;
mod versions;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::ScopedJoinHandle;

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

    /// Where git keeps this work tree's index, and then where it keeps the objects. Both are absolute.
    pub fn own_folders(&self) -> Vec<String> {
        let folders = self.line(&["rev-parse", "--git-dir", "--git-common-dir"]).unwrap_or_default();
        folders.lines().map(|folder| self.0.join(folder).to_string_lossy().into()).collect()
    }

    pub fn remote_url(&self) -> Option<String> {
        self.line(&["config", "--get", "remote.origin.url"]).ok()
    }

    /// Whether any text file in this folder holds one of the words.
    pub fn mentions_any(&self, words: &[&str]) -> bool {
        self.files_naming(words).is_none_or(|files| !files.is_empty())
    }

    /// The text files in this folder that hold one of the words. `None` if git cannot tell.
    pub fn files_naming(&self, words: &[&str]) -> Option<Vec<String>> {
        self.grep("-lzIwF", words)
    }

    /// The same for texts that may be parts of words.
    pub fn files_holding(&self, texts: &[&str]) -> Option<Vec<String>> {
        self.grep("-lzIF", texts)
    }

    fn grep(&self, flags: &str, texts: &[&str]) -> Option<Vec<String>> {
        let patterns = texts.iter().flat_map(|text| ["-e", text]);
        let args =
            Vec::from_iter(["-c", "grep.fullName=false", "grep", "--untracked", flags].into_iter().chain(patterns));
        // Status 1 alone means no match.
        let output = self.command(&args).output().ok().filter(|output| matches!(output.status.code(), Some(0 | 1)))?;
        Some(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(String::from).collect())
    }
}

/// Waits for a thread that runs beside git's commands.
pub fn joined<T>(thread: ScopedJoinHandle<T>) -> Result<T> {
    thread.join().ok().context("reading the repository ended abruptly")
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
