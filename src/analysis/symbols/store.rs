//! The summaries of files and the places of their literals, made when they are first needed.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::summary::{FileSummary, Syntax};
use crate::analysis::files::Node;
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::literals::Places;
use crate::repo::Repo;
use crate::repo::file_cache::FileCache;

/// The summaries that are in memory, by node. They hold for one file graph, and for as long as no file changes.
#[derive(Default)]
pub struct Summaries(OnceLock<Vec<OnceLock<Option<Box<FileSummary>>>>>);

pub struct SummaryStore<'a> {
    pub repo: &'a Repo,
    pub graph: &'a FileGraph,
    pub syntax: &'a Syntax,
    loaded: &'a [OnceLock<Option<Box<FileSummary>>>],
    summary_cache: FileCache<'a>,
    literal_cache: FileCache<'a>,
}

fn summary_cache<'a>(repo: &'a Repo, syntax: &Syntax) -> FileCache<'a> {
    FileCache::new(repo, format!("{}-summaries", syntax.name))
}

/// Makes the summaries that a store is sure to need, before there is a graph for it.
pub fn cache_summaries(repo: &Repo, syntax: &Syntax, paths: &[&str]) {
    let cache = summary_cache(repo, syntax);
    paths.par_iter().for_each(|path| _ = cache.get(path, |text| (syntax.summarize)(path, text)));
    cache.save();
}

impl<'a> SummaryStore<'a> {
    pub fn new(repo: &'a Repo, graph: &'a FileGraph, syntax: &'a Syntax, loaded: &'a Summaries) -> Self {
        let loaded = loaded.0.get_or_init(|| std::iter::repeat_with(OnceLock::new).take(graph.len()).collect());
        let literal_cache = FileCache::new(repo, format!("{}-literals", syntax.name));
        Self { repo, graph, syntax, loaded, summary_cache: summary_cache(repo, syntax), literal_cache }
    }

    /// `None` for a group, and for a file that cannot be divided, of which any part may use anything that it imports.
    pub fn get(&self, file: Node) -> Option<&FileSummary> {
        let load = || self.load(self.source(file)?).map(Box::new);
        self.loaded[file.index()].get_or_init(load).as_deref()
    }

    fn source(&self, file: Node) -> Option<&str> {
        self.graph.path(file).filter(|path| (self.syntax.reads)(path))
    }

    fn load(&self, path: &str) -> Option<FileSummary> {
        // A file that the change deleted defines nothing.
        if self.repo.version(path).is_none() {
            return (!self.repo.has(path)).then(FileSummary::default);
        }
        self.summary_cache.get(path, |text| (self.syntax.summarize)(path, text))?
    }

    /// It is empty for a file that this language does not parse.
    pub fn literals(&self, file: Node) -> Places {
        let of_source = |path| self.literal_cache.get(path, |text| (self.syntax.literals)(path, text).places(text));
        self.source(file).and_then(of_source).unwrap_or_default()
    }

    /// Writes what is new to the cache.
    pub fn save(self) {
        rayon::join(|| self.summary_cache.save(), || self.literal_cache.save());
    }
}
