//! The summaries of files, made when they are first needed and cached by the file's version.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::summary::{FileSummary, Syntax};
use crate::analysis::files::Node;
use crate::analysis::files::file_graph::FileGraph;
use crate::repo::{Repo, cache, paths};

pub struct SummaryStore<'a> {
    pub repo: &'a Repo,
    pub graph: &'a FileGraph,
    pub syntax: &'a Syntax,
    summaries: Vec<OnceLock<Option<Box<FileSummary>>>>,
    /// Each folder has a cache file of its own, so that a selection reads and writes only those near the change.
    folders: Mutex<FxHashMap<String, Arc<Mutex<Option<Folder>>>>>,
}

#[derive(Default)]
struct Folder {
    /// By path: the file's version, and its encoded summary.
    entries: BTreeMap<String, (u64, Arc<[u8]>)>,
    is_changed: bool,
}

impl<'a> SummaryStore<'a> {
    pub fn new(repo: &'a Repo, graph: &'a FileGraph, syntax: &'a Syntax) -> Self {
        let summaries = std::iter::repeat_with(OnceLock::new).take(graph.len()).collect();
        Self { repo, graph, syntax, summaries, folders: Mutex::default() }
    }

    /// `None` for a group, and for a file that cannot be divided, of which any part may use anything that it imports.
    pub fn get(&self, file: Node) -> Option<&FileSummary> {
        let load = || self.load(self.graph.path(file).filter(|path| (self.syntax.reads)(path))?).map(Box::new);
        self.summaries[file.index()].get_or_init(load).as_deref()
    }

    fn load(&self, path: &str) -> Option<FileSummary> {
        // A file that the change deleted defines nothing.
        let Some(version) = self.repo.version(path) else { return (!self.repo.has(path)).then(FileSummary::default) };
        let cached = self.in_folder(path, |folder| folder.entries.get(path).cloned());
        if let Some((_, bytes)) = cached.filter(|(known, _)| *known == version)
            && let Ok(summary) = postcard::from_bytes(&bytes)
        {
            return summary;
        }
        let (version, text) = self.repo.read_versioned(path);
        let summary = (self.syntax.summarize)(path, &text.ok()?);
        let entry = (version?, postcard::to_stdvec(&summary).ok()?.into());
        self.in_folder(path, |folder| {
            folder.entries.insert(path.into(), entry);
            folder.is_changed = true;
        });
        summary
    }

    fn in_folder<T>(&self, path: &str, act: impl FnOnce(&mut Folder) -> T) -> T {
        let name = paths::parent(path);
        let folder =
            Arc::clone(self.folders.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_default());
        let read = || {
            let bytes = cache::read(&self.repo.root, &self.cache_name(name)).unwrap_or_default();
            let entries: Vec<(&str, (u64, &[u8]))> = postcard::from_bytes(&bytes).unwrap_or_default();
            let owned = entries.into_iter().map(|(path, (version, bytes))| (path.into(), (version, bytes.into())));
            Folder { entries: owned.collect(), is_changed: false }
        };
        act(folder.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(read))
    }

    fn cache_name(&self, folder: &str) -> String {
        format!("{}-summaries/{:016x}", self.syntax.name, cache::digest(folder.as_bytes()))
    }

    /// Writes the new summaries to the cache.
    pub fn save(self) {
        let folders = std::mem::take(&mut *self.folders.lock().unwrap_or_else(PoisonError::into_inner));
        folders.into_par_iter().for_each(|(name, folder)| {
            let folder = folder.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
            let present = folder.entries.iter().filter(|(path, _)| self.repo.has(path));
            if folder.is_changed {
                cache::write(&self.repo.root, &self.cache_name(&name), &Vec::from_iter(present));
            }
        });
        // Freeing them takes long enough to delay the answer.
        rayon::spawn(move || drop(self.summaries));
    }
}
