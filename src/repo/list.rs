//! A sorted list of paths. Linking looks up several for each import, so lookups go by hash.

use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::OnceLock;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::paths;

#[derive(Default)]
pub struct FileList {
    paths: Vec<String>,
    places: PathTable,
    folders: OnceLock<FxHashSet<Box<str>>>,
}

impl FileList {
    pub fn new(mut paths: Vec<String>) -> Self {
        paths.sort();
        Self { paths, ..Self::default() }
    }

    pub fn place(&self, path: &str) -> Option<usize> {
        self.places.find(path, self.paths.len(), |at| &self.paths[at])
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        let all = || {
            let mut folders = FxHashSet::default();
            for path in &self.paths {
                let mut above = paths::upwards(paths::parent(path));
                while let Some(folder) = above.next().filter(|folder| !folders.contains(*folder)) {
                    folders.insert(folder.into());
                }
            }
            folders
        };
        self.folders.get_or_init(all).contains(folder)
    }
}

impl Deref for FileList {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.paths
    }
}

/// The parts of a text that each end with NUL; what follows the last is dropped. On long lists this takes a third of the
/// time of `split_terminator`.
pub fn entries(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    memchr::memchr_iter(0, text.as_bytes()).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Finds a path's place among paths that are kept elsewhere. It is filled on first use.
#[derive(Default)]
pub struct PathTable(OnceLock<HashTable<u32>>);

impl PathTable {
    /// `count` and `path_at` must be the same in every call.
    pub fn find<'a>(&self, path: &str, count: usize, path_at: impl Fn(usize) -> &'a str) -> Option<usize> {
        let hash = |at: &u32| FxBuildHasher.hash_one(path_at(*at as usize));
        let fill = || {
            let mut table = HashTable::with_capacity(count);
            (0..count as u32).for_each(|at| _ = table.insert_unique(hash(&at), at, hash));
            table
        };
        let found = self.0.get_or_init(fill).find(FxBuildHasher.hash_one(path), |at| path_at(*at as usize) == path);
        found.map(|at| *at as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_files_and_the_folders_above_them() {
        let list = FileList::new(["b/c/d", "a", "b/e"].map(String::from).into());
        assert_eq!(["a", "b/e", "b", ""].map(|path| list.place(path)), [Some(0), Some(2), None, None]);
        assert_eq!(["", "b", "b/c", "a", "c"].map(|path| list.has_folder(path)), [true, true, true, false, false]);
    }
}
