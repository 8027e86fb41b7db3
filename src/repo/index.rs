//! Facts about files, extracted in parallel and cached by version.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Repo, cache};

/// One kind of fact. `extract` must depend on nothing but the path and the text.
pub struct Index<F> {
    pub name: &'static str,
    pub extract: fn(&str, &str) -> F,
}

/// An index whose facts depend only on how a file starts, so that the rest is not read.
pub struct StartIndex<F>(pub Index<F>);

/// An index, whatever its facts are.
pub trait Extractor: Sync {
    fn name(&self) -> &'static str;

    /// A fingerprint of a file's facts. `None` if it cannot be read.
    fn digest(&self, repo: &Repo, path: &str) -> Option<u64>;
}

impl<F: Serialize> Extractor for Index<F> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn digest(&self, repo: &Repo, path: &str) -> Option<u64> {
        Some(digest(&(self.extract)(path, &repo.read_unnoted(path)?)))
    }
}

impl<F: Serialize> Extractor for StartIndex<F> {
    fn name(&self) -> &'static str {
        self.0.name
    }

    fn digest(&self, repo: &Repo, path: &str) -> Option<u64> {
        Some(digest(&(self.0.extract)(path, &repo.read_start(path).1.ok()?)))
    }
}

fn digest(facts: &impl Serialize) -> u64 {
    cache::digest(&postcard::to_stdvec(facts).unwrap_or_default())
}

impl<F: Serialize + DeserializeOwned + Send> StartIndex<F> {
    pub fn facts<'a>(&self, repo: &Repo, paths: impl Iterator<Item = &'a str>) -> BTreeMap<String, F> {
        self.0.read_facts(repo, paths, Repo::read_start)
    }
}

/// Gives a file's version and text.
type Reader = fn(&Repo, &str) -> (Option<u64>, io::Result<String>);

impl<F: Serialize + DeserializeOwned + Send> Index<F> {
    /// Files that are absent are left out. One that is too large to read has the facts of an empty one.
    pub fn facts<'a>(&self, repo: &Repo, paths: impl Iterator<Item = &'a str>) -> BTreeMap<String, F> {
        self.read_facts(repo, paths, Repo::read_versioned)
    }

    #[tracing::instrument(name = "facts", skip_all, fields(index = self.name))]
    fn read_facts<'a>(&self, repo: &Repo, paths: impl Iterator<Item = &'a str>, read: Reader) -> BTreeMap<String, F> {
        let stored = cache::read(&repo.root, self.name).unwrap_or_default();
        let cached: FxHashMap<&str, (u64, &[u8])> = postcard::from_bytes(&stored).unwrap_or_default();
        let refresh = |path: &'a str| {
            let Some(version) = repo.version(path) else {
                // What is made without the file must not outlive its absence.
                repo.note_read(path, None);
                return None;
            };
            if let Some((_, bytes)) = cached.get(path).filter(|(known, _)| *known == version)
                && let Ok(facts) = postcard::from_bytes(bytes)
            {
                return Some((path, version, facts, None));
            }
            let (version, text) = match read(repo, path) {
                (version, Ok(text)) => (version?, text),
                // No file has version 0, so these facts are never taken from the cache.
                (_, Err(error)) if error.kind() == ErrorKind::FileTooLarge => {
                    repo.note_too_large(path);
                    (0, String::new())
                }
                (version, Err(_)) => {
                    repo.note_read(path, version);
                    return None;
                }
            };
            let facts = (self.extract)(path, &text);
            let bytes = postcard::to_stdvec(&facts).unwrap_or_default();
            Some((path, version, facts, Some(bytes)))
        };
        let fresh: Vec<_> = Vec::from_iter(paths).into_par_iter().filter_map(refresh).collect();
        let encoded: Vec<_> = fresh
            .iter()
            .map(|(path, version, _, bytes)| (*path, (*version, bytes.as_deref().unwrap_or_else(|| cached[path].1))))
            .collect();
        repo.note_facts(
            self.name,
            encoded.iter().map(|(path, (version, bytes))| (*path, *version, cache::digest(bytes))),
        );
        // Rewriting a large cache costs more than reading a few files again.
        let outdated =
            fresh.iter().filter(|(.., bytes)| bytes.is_some()).count() + cached.len().saturating_sub(fresh.len());
        if outdated > fresh.len() / 2000 {
            cache::write(&repo.root, self.name, &encoded);
        }
        fresh.into_iter().map(|(path, _, facts, _)| (path.to_owned(), facts)).collect()
    }
}
