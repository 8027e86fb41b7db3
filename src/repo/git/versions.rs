//! The version of every file in the work tree, in words that are the same in every clone.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use rayon::prelude::*;

use super::{Git, MOST_PATHSPECS};

/// For each path, its mode, the id of its blob and its size on disk.
pub type Versions = BTreeMap<String, String>;

/// The version of a file whose content is not known. It differs even from itself.
pub const UNKNOWN: &str = "unknown";

/// The id of the blob, if the version is of a regular file.
pub fn blob_of(version: &str) -> Option<&str> {
    let id = version.strip_prefix("100")?.split(' ').nth(1)?;
    (id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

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
        // One blob can be checked out in several ways: with other line endings, or as the pointer to a large file.
        // A submodule has the size 1 if it is checked out.
        versions.par_iter_mut().filter(|(_, version)| *version != UNKNOWN).for_each(|(path, version)| {
            let file = self.0.join(path);
            let size = match file.symlink_metadata() {
                Ok(meta) if meta.is_dir() => file.join(".git").exists().into(),
                meta => meta.map_or(0, |meta| meta.len()),
            };
            *version += &format!(" {size}");
        });
        Ok(versions)
    }

    /// The content of each blob that this clone has.
    pub fn contents_of(&self, ids: &[Option<&str>]) -> Result<Vec<Option<Vec<u8>>>> {
        // A partial clone would ask its remote for each blob that it lacks.
        let is_partial = self.is_partial();
        self.contents(&Vec::from_iter(ids.iter().map(|id| id.filter(|_| !is_partial).unwrap_or(""))))
    }
}
