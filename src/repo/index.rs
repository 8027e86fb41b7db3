//! Facts about files, extracted in parallel and cached by version.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::memo::Memo;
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
        self.digest_of(repo, path, Repo::read_versioned)
    }
}

impl<F: Serialize> Extractor for StartIndex<F> {
    fn name(&self) -> &'static str {
        self.0.name
    }

    fn digest(&self, repo: &Repo, path: &str) -> Option<u64> {
        self.0.digest_of(repo, path, Repo::read_start)
    }
}

/// The facts that were extracted for their digests, so that no file is parsed again if the index is then needed. By the
/// index and the path, each is the version that was read and the encoded facts.
pub type Extracted = Memo<(&'static str, String), Option<(u64, Arc<[u8]>)>>;

impl<F: Serialize> Index<F> {
    fn digest_of(&self, repo: &Repo, path: &str, read: Reader) -> Option<u64> {
        let extract = || {
            let (version, text) = read(repo, path);
            Some((version?, postcard::to_stdvec(&(self.extract)(path, &text.ok()?)).ok()?.into()))
        };
        repo.listed.extracted.get(&(self.name, path.into()), extract).map(|(_, bytes)| cache::digest(&bytes))
    }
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
            if let Some(Some((version, bytes))) = repo.listed.extracted.known(&(self.name, path.into()))
                && let Ok(facts) = postcard::from_bytes(&bytes)
            {
                return Some((path, version, facts, Some(bytes.to_vec())));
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
        // Rewriting a large cache costs more than reading a few files again.
        let outdated =
            fresh.iter().filter(|(.., bytes)| bytes.is_some()).count() + cached.len().saturating_sub(fresh.len());
        let is_worth_writing = outdated > fresh.len() / 2000;
        let digests = encoded.iter().map(|(path, (version, bytes))| (*path, *version, cache::digest(bytes)));
        rayon::join(
            || repo.note_facts(self.name, digests),
            || is_worth_writing.then(|| cache::write(&repo.root, self.name, &encoded)),
        );
        fresh.into_iter().map(|(path, _, facts, _)| (path.to_owned(), facts)).collect()
    }
}
