//! The files that a sparse checkout leaves out. Selection reads them from git, and so is the same as in a whole one.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use super::Git;
use super::blobs::next_blob;

pub struct SparseFiles {
    /// The id of each file's blob.
    blobs: HashMap<String, String>,
    git: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Git {
    /// A partial clone fetches each blob that it lacks with a request of its own.
    pub fn is_partial(&self) -> bool {
        self.output(&["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"]).is_ok()
    }

    /// `None` if there are none that can be read.
    pub fn sparse_files(&self) -> Option<SparseFiles> {
        let blob = |entry: &String| {
            let (details, path) = entry.strip_prefix("S 100")?.split_once('\t')?;
            Some((path.to_owned(), details.split(' ').nth(1)?.to_owned()))
        };
        let blobs: HashMap<_, _> =
            self.entries(&["ls-files", "-zt", "--stage"]).ok()?.iter().filter_map(blob).collect();
        if blobs.is_empty() || self.is_partial() {
            return None;
        }
        let mut command = self.command(&["cat-file", "--batch"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let answers = BufReader::new(child.stdout.take()?);
        Some(SparseFiles { blobs, git: Mutex::new((child, answers)) })
    }
}

impl SparseFiles {
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        let id = self.blobs.get(path)?;
        let (child, answers) = &mut *self.git.lock().unwrap_or_else(PoisonError::into_inner);
        writeln!(child.stdin.as_mut()?, "{id}").ok()?;
        next_blob(answers).ok()?
    }
}

impl Drop for SparseFiles {
    fn drop(&mut self) {
        // Waiting closes its input, and that ends it.
        let _ = self.git.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
    }
}
