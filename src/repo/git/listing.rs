//! The files of a project: those tracked, and those untracked but not ignored.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Git, MOST_PATHSPECS, joined};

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
        let (staged, untracked) = std::thread::scope(|scope| {
            let untracked = scope.spawn(|| self.untracked(by_products));
            (self.output(&["ls-files", "-z", "--stage", "-v"]), joined(untracked))
        });
        let untracked = untracked??;
        let mut entries: Vec<_> = untracked.iter().map(|path| (path.clone(), 0)).collect();
        let mut listing = Listing { began, untracked, ..Listing::default() };
        let (staged, mut overlooked) = (staged?, Vec::new());
        let staged = String::from_utf8_lossy(&staged);
        for entry in staged.split('\0') {
            let Some((details, path)) = entry.split_once('\t') else { continue };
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
        entries.sort();
        entries.dedup_by(|later, first| later.0 == first.0);
        (listing.files, listing.versions) = entries.into_iter().unzip();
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
