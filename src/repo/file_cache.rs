//! What was made of single files, when it was first needed. It is cached by the file's version.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Repo, cache, paths};

pub struct FileCache<'a> {
    repo: &'a Repo,
    name: String,
    /// Each folder has a cache file of its own, so that a selection reads and writes only those near the change.
    folders: Mutex<FxHashMap<String, Arc<Mutex<Option<Folder>>>>>,
}

/// A file's version and its size on disk. One blob can be checked out with other line endings, which moves all offsets.
type State = (u64, Option<u64>);

#[derive(Default)]
struct Folder {
    /// By path: the file's state, and what was made of it, encoded.
    entries: BTreeMap<String, (State, Arc<[u8]>)>,
    is_changed: bool,
}

impl<'a> FileCache<'a> {
    pub fn new(repo: &'a Repo, name: String) -> Self {
        Self { repo, name, folders: Mutex::default() }
    }

    /// `make` is given the text, and may depend on nothing else but the path. `None` if the file cannot be read.
    pub fn get<T: Serialize + DeserializeOwned>(&self, path: &str, make: impl FnOnce(&str) -> T) -> Option<T> {
        let size = self.repo.root.join(path).metadata().ok().map(|meta| meta.len());
        let state = (self.repo.version(path)?, size);
        let cached = self.in_folder(path, |folder| folder.entries.get(path).cloned());
        if let Some((_, bytes)) = cached.filter(|(known, _)| *known == state)
            && let Ok(made) = postcard::from_bytes(&bytes)
        {
            return Some(made);
        }
        let (version, text) = self.repo.read_versioned(path);
        let made = make(&text.ok()?);
        let entry = ((version?, size), postcard::to_stdvec(&made).ok()?.into());
        self.in_folder(path, |folder| {
            folder.entries.insert(path.into(), entry);
            folder.is_changed = true;
        });
        Some(made)
    }

    fn in_folder<T>(&self, path: &str, act: impl FnOnce(&mut Folder) -> T) -> T {
        let name = paths::parent(path);
        let folder =
            Arc::clone(self.folders.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_default());
        let read = || {
            let bytes = cache::read(&self.repo.root, &self.cache_name(name)).unwrap_or_default();
            let entries: Vec<(&str, (State, &[u8]))> = postcard::from_bytes(&bytes).unwrap_or_default();
            let owned = entries.into_iter().map(|(path, (state, bytes))| (path.into(), (state, bytes.into())));
            Folder { entries: owned.collect(), is_changed: false }
        };
        act(folder.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(read))
    }

    fn cache_name(&self, folder: &str) -> String {
        format!("{}/{:016x}", self.name, cache::digest(folder.as_bytes()))
    }

    /// Writes the new entries.
    pub fn save(self) {
        let folders = std::mem::take(&mut *self.folders.lock().unwrap_or_else(PoisonError::into_inner));
        folders.into_par_iter().for_each(|(name, folder)| {
            let folder = folder.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
            let present = folder.entries.iter().filter(|(path, _)| self.repo.has(path));
            if folder.is_changed {
                cache::write(&self.repo.root, &self.cache_name(&name), &Vec::from_iter(present));
            }
        });
    }
}
