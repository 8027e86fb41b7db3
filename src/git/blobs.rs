//! The content of files at a commit.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result};

use super::{Git, MOST_PATHSPECS};

impl Git {
    /// `None` for a file that the commit lacks. One that it has but that cannot be read, as in a partial clone, is left out.
    pub fn blobs(&self, commit: &str, paths: &[&str]) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let pathspecs = if paths.len() <= MOST_PATHSPECS { paths } else { &[] };
        let entries = self.entries(&[&["--literal-pathspecs", "ls-tree", "-rz", commit, "--"], pathspecs].concat())?;
        let ids: HashMap<_, _> = entries
            .iter()
            .filter_map(|entry| entry.split_once('\t'))
            .filter_map(|(details, path)| Some((path, details.rsplit(' ').next()?)))
            .collect();
        let (listed, absent): (Vec<&str>, Vec<&str>) = paths.iter().partition(|path| ids.contains_key(**path));
        let contents = self.contents(listed.iter().map(|path| ids[path]))?;
        let read = listed.into_iter().zip(contents).filter(|(_, content)| content.is_some());
        Ok(read.chain(absent.into_iter().map(|path| (path, None))).map(|(path, blob)| (path.into(), blob)).collect())
    }

    /// For each id, its content if it is a blob that is here.
    fn contents<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<Vec<Option<Vec<u8>>>> {
        let requests: String = ids.flat_map(|id| [id, "\n"]).collect();
        let mut command = self.command(&["cat-file", "--batch"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut stdin = child.stdin.take().context("git has no input")?;
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(requests.as_bytes()));
            child.wait_with_output()
        })?;
        let (mut contents, mut rest) = (Vec::new(), &output.stdout[..]);
        while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            let Some(size) = header.rsplit(' ').next().and_then(|size| size.parse::<usize>().ok()) else {
                contents.push(None);
                continue;
            };
            let (content, after) = rest.split_at_checked(size + 1).context("git's answer was cut short")?;
            contents.push(header.contains(" blob ").then(|| content[..size].to_vec()));
            rest = after;
        }
        Ok(contents)
    }
}
