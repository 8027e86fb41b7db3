//! The content of files at a commit.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Stdio;

use anyhow::{Context, Result};

use super::{Git, MOST_PATHSPECS};
use crate::repo::files;

impl Git {
    /// `None` for a file that the commit lacks. One that it has but that is too large, or that a partial clone
    /// cannot fetch, is left out.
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
        let contents = self.contents(&Vec::from_iter(listed.iter().map(|path| ids[path])))?;
        let read = listed.into_iter().zip(contents).filter(|(_, content)| content.is_some());
        Ok(read.chain(absent.into_iter().map(|path| (path, None))).map(|(path, blob)| (path.into(), blob)).collect())
    }

    pub(super) fn contents(&self, ids: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let requests: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        let mut command = self.command(&["cat-file", "--batch"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("git has no pipes")?;
        let contents = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(requests.as_bytes()));
            let mut answers = BufReader::new(stdout);
            ids.iter().map(|_| next_blob(&mut answers)).collect::<io::Result<_>>()
        });
        child.wait()?;
        Ok(contents?)
    }
}

/// Reads one answer of `git cat-file --batch`. `None` if the object is missing, is no blob or is too large to hold.
pub(super) fn next_blob(answers: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let Some(size) = header.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok()) else {
        return Ok(None);
    };
    // A newline follows the content.
    let mut answer = answers.take(size + 1);
    if size > files::LARGEST || !header.contains(" blob ") {
        return io::copy(&mut answer, &mut io::sink()).map(|_| None);
    }
    let mut content = vec![0; size as usize + 1];
    answer.read_exact(&mut content)?;
    content.pop();
    Ok(Some(content))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_blob_is_passed_over() {
        let header = format!("a blob {}\n", files::LARGEST + 1);
        let huge = header.as_bytes().chain(io::repeat(0).take(files::LARGEST + 1));
        let mut answers = BufReader::new(huge.chain(&b"\nb missing\nc blob 2\nhi\nd blob 9\ncut"[..]));
        let blobs = [(); 4].map(|()| next_blob(&mut answers).ok());
        assert_eq!(blobs, [Some(None), Some(None), Some(Some(b"hi".into())), None]);
    }
}
