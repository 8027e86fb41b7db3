//! The files of a project: those tracked, and those untracked but not ignored.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Git, MOST_PATHSPECS, joined};
use crate::repo::list;

#[derive(Default)]
pub struct Listing {
    /// Sorted, and relative to the folder that git was run in.
    pub files: Vec<String>,
    /// For each of `files`, the start of the id of its blob in git's index; 0 if the file may differ from that.
    pub versions: Vec<u64>,
    /// When git was asked. What it said does not hold for a file that changed later.
    pub began: Option<std::time::SystemTime>,
    pub untracked: Vec<String>,
    /// The files that differ from the index although `git diff` is told not to look, as by `assume-unchanged`.
    pub hidden_edits: Vec<String>,
    pub symlinks: Vec<String>,
    pub submodules: Vec<String>,
    /// Those of `files` that a sparse checkout leaves out.
    pub sparse: BTreeSet<String>,
    /// Whether git lacks their content too.
    pub is_partial: bool,
}

impl Listing {
    pub fn forget_versions<'a>(&mut self, paths: impl Iterator<Item = &'a str>) {
        paths
            .filter_map(|path| self.files.binary_search_by(|file| file.as_str().cmp(path)).ok())
            .for_each(|at| self.versions[at] = 0);
    }

    pub fn remove(&mut self, paths: &BTreeSet<String>) {
        if !paths.is_empty() {
            let entries = std::mem::take(&mut self.files).into_iter().zip(std::mem::take(&mut self.versions));
            (self.files, self.versions) = entries.filter(|(path, _)| !paths.contains(path)).unzip();
        }
    }
}

/// The sorted paths and their versions. A path in conflict is there several times, and keeps its least version.
fn by_path(mut entries: Vec<(String, u64)>) -> (Vec<String>, Vec<u64>) {
    entries.sort();
    entries.dedup_by(|later, first| later.0 == first.0);
    entries.into_iter().unzip()
}

impl Git {
    /// What runners and installers leave behind is no change, even where nothing ignores it. `by_products` are the
    /// ignore patterns for that.
    pub fn untracked(&self, by_products: &[&str]) -> Result<Vec<String>> {
        let excludes = by_products.iter().chain(&[".tamiz/", ".testaruda/"]).flat_map(|glob| ["-x", glob]);
        let args: Vec<_> = ["ls-files", "-z", "--others", "--exclude-standard"].into_iter().chain(excludes).collect();
        Ok(self.entries(&args)?.into_iter().map(|path| path.trim_end_matches('/').into()).collect())
    }

    pub fn listing(&self, by_products: &[&str]) -> Result<Listing> {
        let began = Some(std::time::SystemTime::now());
        // Searching the folders takes longest, so the index is read and parsed meanwhile.
        let (tracked, untracked) = std::thread::scope(|scope| {
            let untracked = scope.spawn(|| self.untracked(by_products));
            (self.tracked(), joined(untracked))
        });
        let mut listing = Listing { began, untracked: untracked??, ..tracked? };
        if !listing.untracked.is_empty() {
            let tracked = std::mem::take(&mut listing.files).into_iter().zip(std::mem::take(&mut listing.versions));
            let untracked = listing.untracked.iter().map(|path| (path.clone(), 0));
            (listing.files, listing.versions) = by_path(tracked.chain(untracked).collect());
        }
        Ok(listing)
    }

    fn tracked(&self) -> Result<Listing> {
        let staged = self.output(&["ls-files", "-z", "--stage", "-v"])?;
        let (staged, _) = encoding_rs::UTF_8.decode_without_bom_handling(&staged);
        let (mut listing, mut overlooked) = (Listing::default(), Vec::new());
        let mut entries = Vec::with_capacity(list::entries(&staged).count());
        for entry in list::entries(&staged) {
            let Some(tab) = memchr::memchr(b'\t', entry.as_bytes()) else { continue };
            let (details, path) = (&entry[..tab], &entry[tab + 1..]);
            match details.get(2..8) {
                Some("160000") => listing.submodules.push(path.into()),
                Some("120000") => listing.symlinks.push(path.into()),
                _ => {}
            }
            let is_sparse = details.starts_with(['S', 's']) && self.0.join(path).symlink_metadata().is_err();
            if is_sparse {
                listing.is_partial |= listing.sparse.is_empty() && self.is_partial();
                listing.sparse.insert(path.into());
            }
            let is_regular = details.get(2..5) == Some("100");
            if is_regular && !is_sparse && details.starts_with(['h', 'S', 's']) {
                overlooked.extend(details.split(' ').nth(2).map(|blob| (path, blob)));
            }
            // Any other tag marks a conflict, or a file that git was told not to look at.
            let is_as_staged = details.starts_with('H') || (is_sparse && !listing.is_partial);
            let blob = details.get(9..25).filter(|_| is_as_staged && is_regular);
            entries.push((path.into(), blob.and_then(|id| u64::from_str_radix(id, 16).ok()).unwrap_or(0)));
        }
        (listing.files, listing.versions) = by_path(entries);
        listing.hidden_edits = overlooked.chunks(MOST_PATHSPECS).flat_map(|files| self.unlike_blobs(files)).collect();
        Ok(listing)
    }

    /// Of the paths, each given with the id of a blob, those that are not known to hold that blob.
    fn unlike_blobs(&self, files: &[(&str, &str)]) -> Vec<String> {
        let (present, gone): (Vec<_>, Vec<_>) =
            files.iter().copied().partition(|(path, _)| self.0.join(path).is_file());
        let args: Vec<_> = ["hash-object", "--"].into_iter().chain(present.iter().map(|(path, _)| *path)).collect();
        let ids = self.line(&args).unwrap_or_default();
        let mut ids = ids.lines();
        let edited = present.into_iter().filter(|(_, blob)| ids.next() != Some(blob));
        edited.chain(gone).map(|(path, _)| path.into()).collect()
    }
}
