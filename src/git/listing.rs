//! The files of a project: those tracked, and those untracked but not ignored.

use anyhow::{Result, anyhow};

use super::Git;
use crate::adapters;

#[derive(Default)]
pub struct Listing {
    /// Sorted, and relative to the folder that git was run in.
    pub files: Vec<String>,
    pub untracked: Vec<String>,
    pub symlinks: Vec<String>,
    pub submodules: Vec<String>,
}

impl Git {
    /// What runners and installers leave behind is no change, even where nothing ignores it.
    pub fn untracked(&self) -> Result<Vec<String>> {
        let by_products =
            adapters::BUILT_IN.iter().flat_map(|built_in| built_in.by_products).chain(&[".tamiz/", ".testaruda/"]);
        let excludes = by_products.flat_map(|glob| ["-x", glob]);
        let args: Vec<_> = ["ls-files", "-z", "--others", "--exclude-standard"].into_iter().chain(excludes).collect();
        Ok(self.entries(&args)?.into_iter().map(|path| path.trim_end_matches('/').into()).collect())
    }

    pub fn listing(&self) -> Result<Listing> {
        let (staged, untracked) = std::thread::scope(|scope| {
            let untracked = scope.spawn(|| self.untracked());
            (self.entries(&["ls-files", "-z", "--stage"]), untracked.join())
        });
        let untracked = untracked.map_err(|_| anyhow!("listing the untracked files failed"))??;
        let mut listing = Listing { files: untracked.clone(), untracked, ..Listing::default() };
        for entry in staged? {
            let Some((details, path)) = entry.split_once('\t') else { continue };
            match details.split(' ').next() {
                Some("160000") => listing.submodules.push(path.into()),
                Some("120000") => listing.symlinks.push(path.into()),
                _ => {}
            }
            listing.files.push(path.into());
        }
        listing.files.sort();
        listing.files.dedup();
        Ok(listing)
    }
}
