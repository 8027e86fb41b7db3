//! The version of every file in the work tree, in words that are the same in every clone.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

use super::{Git, MOST_PATHSPECS};

/// For each path, its mode and the id of its blob.
pub type Versions = BTreeMap<String, String>;

/// The version of a file whose content is not known. It differs even from itself.
pub const UNKNOWN: &str = "unknown";

impl Git {
    /// Call it at the top level. `others` are the files of which the index knows nothing, or nothing true.
    pub fn versions(&self, others: impl Iterator<Item = String>) -> Result<Versions> {
        let entry = |entry: &String| {
            let (details, path) = entry.split_once('\t')?;
            Some((path.to_owned(), details.rsplit_once(' ')?.0.to_owned()))
        };
        let mut versions: Versions = self.entries(&["ls-files", "-z", "--stage"])?.iter().filter_map(entry).collect();
        let mut regular = Vec::new();
        for path in BTreeSet::from_iter(others.chain(self.unstaged()?)) {
            let file = self.0.join(&path);
            match (file.symlink_metadata(), file.read_link()) {
                (Ok(meta), _) if meta.is_file() => {
                    regular.push((path, if meta.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" }))
                }
                (_, Ok(target)) => {
                    versions.insert(path, format!("120000 to {}", blake3::hash(target.as_os_str().as_encoded_bytes())));
                }
                (Err(_), _) if !path.contains(char::REPLACEMENT_CHARACTER) => _ = versions.remove(&path),
                _ => _ = versions.insert(path, UNKNOWN.into()),
            }
        }
        for files in regular.chunks(MOST_PATHSPECS) {
            let paths = files.iter().map(|(path, _)| path.as_str());
            let ids = self.line(&Vec::from_iter(["hash-object", "--"].into_iter().chain(paths)))?;
            versions
                .extend(files.iter().zip(ids.lines()).map(|((path, mode), id)| (path.clone(), format!("{mode} {id}"))));
        }
        Ok(versions)
    }

    /// The content of each version, if it is of a regular file and this clone has it.
    pub fn contents_of(&self, versions: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let is_id = |id: &&str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let ids = versions.iter().map(|version| version.strip_prefix("100")?.split(' ').nth(1).filter(is_id));
        // A partial clone would ask its remote for each blob that it lacks.
        let is_partial = self.is_partial();
        self.contents(&Vec::from_iter(ids.map(|id| id.filter(|_| !is_partial).unwrap_or(""))))
    }

    /// The text files below this folder that hold one of the words. `None` if git cannot tell.
    pub fn files_naming(&self, words: &[&str]) -> Option<Vec<String>> {
        let patterns = words.iter().flat_map(|word| ["-e", word]);
        let args = Vec::from_iter(["grep", "--untracked", "-lzIwF"].into_iter().chain(patterns));
        let output = self.command(&args).output().ok().filter(|output| matches!(output.status.code(), Some(0 | 1)))?;
        Some(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(String::from).collect())
    }
}
