//! Notices workspace packages whose built output is missing or older than their source.

use std::collections::BTreeSet;
use std::path::Path;

use super::Node;
use crate::repo::{Repo, paths};

impl Node {
    /// A warning for each such package that the tests may load.
    pub(super) fn stale_output(&self, repo: &Repo, tests: &[String]) -> Vec<String> {
        let mut pending: Vec<_> = BTreeSet::from_iter(tests.iter().map(|test| self.folder_of(test)))
            .into_iter()
            .filter_map(|folder| self.packages.get(folder))
            .collect();
        let (mut seen, mut warnings) = (BTreeSet::new(), Vec::new());
        let modified = |path: &str| Path::new(&repo.absolute(path)).metadata().and_then(|meta| meta.modified()).ok();
        while let Some(user) = pending.pop() {
            for package in
                self.packages.values().filter(|package| user.declares(package.name()) && seen.insert(&package.folder))
            {
                pending.push(package);
                let declared = super::package::leaves(&package.manifest["exports"])
                    .into_iter()
                    .chain(package.manifest["main"].as_str());
                let outputs = declared
                    .filter_map(|path| paths::join(&package.folder, path.split('*').next()?))
                    .filter(|path| !repo.is_folder(path) && repo.starting_with(path.clone()).next().is_none());
                let on_disk = |path: String| {
                    std::fs::read_dir(repo.absolute(&path)).map_or_else(
                        |_| modified(&path),
                        |files| files.flatten().filter_map(|file| file.metadata().ok()?.modified().ok()).max(),
                    )
                };
                let Some(built) = outputs.map(on_disk).max() else { continue };
                let sources = repo.below(&package.folder).filter(|file| {
                    super::is_source(file) && !self.tests.contains(*file) && !paths::is_among_tests(file)
                });
                if built < sources.filter_map(modified).max() {
                    let state = if built.is_none() { "has not been built" } else { "has changed since it was built" };
                    warnings.push(format!("{} {state}, and tests may load its output; build it, or set `build_command` under [adapters.node]", package.name()));
                }
            }
        }
        warnings
    }
}
