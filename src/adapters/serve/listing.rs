//! What runners say of their own tests, and the cache of those answers.

use std::path::Path;

use anyhow::{Context, Result};
use tamiz_actors::protocol::ListParams;

use super::Run;
use crate::analysis::files::file_graph::FileGraph;
use crate::repo::{Listing, Listings, Repo, cache, paths, state};

/// The answers of this run so far.
pub(super) fn answers(folder: Option<&str>, adapter: &str) -> Listings {
    let bytes = folder.and_then(|folder| std::fs::read(Path::new(folder).join(adapter)).ok());
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

pub(super) fn add_answer(folder: Option<&str>, adapter: &str, suite: &str, listing: Listing) -> Result<()> {
    let path = Path::new(folder.context("the host gave no folder for the runners' answers")?).join(adapter);
    let mut all = answers(folder, adapter);
    all.insert(suite.into(), listing);
    state::replace(&path, &serde_json::to_vec(&all)?).with_context(|| format!("cannot write {}", path.display()))
}

/// A fingerprint of all that an answer depends on. Of the source files, that is `settings` and what they import: the
/// others count by their names alone.
pub(super) fn key(repo: &Repo, graph: &FileGraph, params: &ListParams, settings: &[String], installed: &str) -> u64 {
    let imported = graph.with_imports(settings.iter().filter_map(|path| graph.find(path)));
    let mut code: Vec<_> =
        imported.iter().filter_map(|node| graph.path(node)).chain(settings.iter().map(String::as_str)).collect();
    code.sort_unstable();
    let data = repo.files().filter(|path| !paths::is_code(path) && !paths::is_prose(path));
    let versions: Vec<_> = code.into_iter().chain(data).map(|path| repo.version(path)).collect();
    let key = (repo.listing_digest(), versions, &params.args, &params.variables, installed);
    cache::digest(&postcard::to_stdvec(&key).unwrap_or_default())
}

fn cache_name(suite: &str) -> String {
    format!("listings/{:016x}", cache::digest(suite.as_bytes()))
}

pub(super) fn cached(repo: &Repo, suite: &str, key: u64) -> Option<Listing> {
    let (known, versions, listing): (u64, Vec<Option<u64>>, Listing) =
        postcard::from_bytes(&cache::read(&repo.root, &cache_name(suite))?).ok()?;
    (known == key && versions == loaded_versions(repo, &listing)).then_some(listing)
}

/// A failure may have a passing cause, so it is not kept. Nor is an answer for files that changed while the runner read them.
pub(super) fn remember(repo: &Repo, suite: &str, key: u64, listing: &Listing) {
    let mut read = repo.files().chain(listing.loads.iter().map(String::as_str));
    if listing.tests.is_some() && !read.any(|path| repo.is_outdated(path)) {
        cache::write(&repo.root, &cache_name(suite), &(key, loaded_versions(repo, listing), listing));
    }
}

fn loaded_versions(repo: &Repo, listing: &Listing) -> Vec<Option<u64>> {
    listing.loads.iter().map(|path| repo.version(path)).collect()
}

pub(super) fn warning(suite: &str, run: &Run) -> String {
    let is_error = |line: &String| line.to_lowercase().contains("error");
    let words = run.console_lines().find(is_error).filter(|_| run.exit_code != Some(0));
    let words = words.map(|line| format!(" ({:.200})", line.trim())).unwrap_or_default();
    format!("{suite} gave no list of files in the repository{words}, so its whole command runs")
}
