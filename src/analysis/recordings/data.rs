//! The data files that were committed between a recording and now.
//!
//! A recorder sees no folder listed and no search that fails, and without the tracer no file that C code opens. So such a
//! file may send a test through other code than it was recorded in.

use std::collections::HashMap;

use super::evidence::{Evidence, Test, content_of};
use crate::analysis::fingerprint::fingerprint;
use crate::analysis::symbols::store::SummaryStore;
use crate::repo::git::Git;
use crate::repo::paths;

/// Gives each test that names lead to from these files, with one of the files.
pub type Readers<'a> = dyn FnMut(&[&String]) -> HashMap<String, String> + 'a;

#[derive(Default)]
pub struct DataDrift {
    added: Vec<String>,
    /// The files that differ, if all of them were only edited.
    edited: Option<Vec<String>>,
    readers: HashMap<String, String>,
    /// Files came or went, and git cannot say which.
    is_unknown: bool,
}

fn is_data(store: &SummaryStore, path: &str) -> bool {
    paths::is_fixture(path) || !((store.syntax.reads)(path) || paths::is_about_the_project(path))
}

/// Differs if a data file is added or deleted.
pub fn listing(store: &SummaryStore) -> u64 {
    fingerprint(Vec::from_iter(store.repo.files().filter(|path| is_data(store, path))))
}

impl DataDrift {
    pub fn since(evidence: &Evidence, store: &SummaryStore, readers: &mut Readers) -> Self {
        let git = Git::at(&store.repo.root);
        let Some(Ok(mut changes)) = evidence.commit.as_ref().map(|commit| git.committed_since(commit)) else {
            return Self {
                is_unknown: evidence.data_files.is_some_and(|then| then != listing(store)),
                ..Self::default()
            };
        };
        // The recorded tree may have had a change before it was committed.
        let known: HashMap<_, _> = evidence.files.iter().map(|file| (&file.path, &file.content)).collect();
        let was_so = |path: &String| known.get(path).is_some_and(|content| **content == content_of(store.repo, path));
        changes.retain(|(path, _)| is_data(store, path) && !was_so(path));
        let readers = readers(&Vec::from_iter(changes.iter().map(|(path, _)| path)));
        let edited = changes.iter().map(|(path, is_added)| (!is_added && store.repo.has(path)).then(|| path.clone()));
        let edited = edited.collect();
        let added = changes.into_iter().filter(|(path, is_added)| *is_added && !paths::is_prose(path));
        Self { added: added.map(|(path, _)| path).collect(), edited, readers, is_unknown: false }
    }

    /// Why the test's evidence no longer holds.
    pub fn lapse(&self, evidence: &Evidence, id: &str, test: &Test) -> Option<String> {
        if self.is_unknown {
            return Some("files were added or deleted since a commit that this clone lacks".into());
        }
        let is_near = |added: &&String| {
            let used = test.own_stretches().flat_map(|stretch| &evidence.stretches[stretch]);
            let mut folders = used.map(|part| paths::parent(&evidence.files[evidence.parts[*part].file()].path));
            folders.any(|folder| !folder.is_empty() && paths::contains(folder, added))
        };
        let is_traced = self.edited.as_ref().is_some_and(|edited| evidence.traces_all(test, edited.iter()));
        let path = self.readers.get(id).filter(|_| !is_traced).or_else(|| self.added.iter().find(is_near))?;
        Some(format!("{path} has changed since"))
    }
}
