//! The content of files at a commit.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result};

use super::Git;

impl Git {
    /// `None` for a file that the commit lacks. One that it has but that cannot be read, as in a partial clone, is left out.
    pub fn blobs(&self, commit: &str, paths: &[&str]) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
        let paths: Vec<_> = paths.iter().filter(|path| !path.contains(['\n', '\r'])).collect();
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut child = self
            .command(&["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut stdin = child.stdin.take().context("git has no input")?;
        let requests: String = paths.iter().map(|path| format!("{commit}:./{path}\n")).collect();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(requests.as_bytes()));
            child.wait_with_output()
        })?;
        let (mut blobs, mut rest) = (BTreeMap::new(), &output.stdout[..]);
        for path in paths {
            let Some(end) = rest.iter().position(|byte| *byte == b'\n') else { break };
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            match header.rsplit(' ').next().and_then(|size| size.parse::<usize>().ok()) {
                Some(size) => {
                    let (content, after) = rest.split_at_checked(size + 1).context("git's answer was cut short")?;
                    blobs.extend(header.contains(" blob ").then(|| (path.to_string(), Some(content[..size].to_vec()))));
                    rest = after;
                }
                None => _ = blobs.insert(path.to_string(), None),
            }
        }
        // git calls both a path that is not there and a blob that is not here "missing".
        let missing: Vec<_> = blobs.iter().filter(|(_, blob)| blob.is_none()).map(|(path, _)| path.clone()).collect();
        for paths in missing.chunks(1000) {
            let args: Vec<_> = ["--literal-pathspecs", "ls-tree", "-z", "--name-only", commit, "--"]
                .into_iter()
                .chain(paths.iter().map(String::as_str))
                .collect();
            self.entries(&args)?.iter().for_each(|path| drop(blobs.remove(path)));
        }
        Ok(blobs)
    }
}
