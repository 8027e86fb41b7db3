//! Facts about files, extracted in parallel and cached by content. The cache is disposable.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::repo::{Repo, decode_text};
use crate::state;

/// A file this fresh could be written again without its timestamps moving.
const SETTLED_SECONDS: i64 = 2;

type Stamp = (u64, u64, i64, i64, i64);

#[derive(Serialize, Deserialize)]
struct Entry<F> {
    stamp: Option<Stamp>,
    hash: [u8; 16],
    facts: F,
}

/// `extract` must depend on nothing but the path and the text. Files that are absent are left out.
#[tracing::instrument(skip(repo, paths, extract))]
pub fn facts<'a, F>(
    repo: &Repo,
    cache: &str,
    paths: impl Iterator<Item = &'a str>,
    extract: impl Fn(&str, &str) -> F + Sync,
) -> BTreeMap<String, F>
where
    F: Serialize + DeserializeOwned + Send,
{
    let file = state::folder(&repo.root).join("cache").join(cache);
    let mut cached: HashMap<String, Entry<F>> =
        std::fs::read(&file).ok().and_then(|bytes| unseal(&bytes)).unwrap_or_default();
    let work: Vec<_> = paths.map(|path| (path, cached.remove(path))).collect();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs().cast_signed());
    let refresh = |(path, known): (&'a str, Option<Entry<F>>)| {
        let full = repo.root.join(path);
        let meta = full.metadata().ok().filter(|meta| meta.is_file())?;
        let stamp = (meta.ctime() + SETTLED_SECONDS < now)
            .then(|| (meta.ino(), meta.len(), meta.mtime(), meta.ctime(), meta.ctime_nsec()));
        if stamp.is_some() && known.as_ref().is_some_and(|known| known.stamp == stamp) {
            return Some((path, known?, false));
        }
        let bytes = std::fs::read(full).unwrap_or_default();
        let hash = *blake3::hash(&bytes).as_bytes().first_chunk()?;
        let facts = known
            .filter(|known| known.hash == hash)
            .map_or_else(|| extract(path, &decode_text(bytes)), |known| known.facts);
        Some((path, Entry { stamp, hash, facts }, true))
    };
    let fresh: Vec<_> = work.into_par_iter().filter_map(refresh).collect();
    // Rewriting a large cache costs more than reading a few files again.
    let outdated = cached.len() + fresh.iter().filter(|(.., was_read)| *was_read).count();
    if outdated > fresh.len() / 200
        && state::create(&repo.root).is_ok()
        && let Ok(body) =
            postcard::to_stdvec(&fresh.iter().map(|(path, entry, _)| (*path, entry)).collect::<HashMap<_, _>>())
    {
        let _ = state::replace(&file, &[seal(&body).as_bytes(), &body[..]].concat());
    }
    fresh.into_iter().map(|(path, entry, _)| (path.to_owned(), entry.facts)).collect()
}

/// Covers the code's version too, so one check rejects both a damaged and an outdated cache.
fn seal(body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(env!("TAMIZ_CACHE_VERSION").as_bytes()).update(body).finalize()
}

fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (hash, body) = bytes.split_first_chunk()?;
    (seal(body) == *hash).then(|| postcard::from_bytes(body).ok())?
}
