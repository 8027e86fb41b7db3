//! Finds the folders that CMake has configured, and reads their caches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::analysis::recordings::program;
use crate::repo::{Repo, files, paths};

const CACHE: &str = "CMakeCache.txt";
/// As deep as `out/build/PRESET`.
const DEEPEST: usize = 3;

pub struct BuildFolder {
    pub path: PathBuf,
    /// The folder of the project that it builds, from the root.
    pub source: String,
    cache: BTreeMap<String, String>,
}

impl BuildFolder {
    /// `None` unless it has tests, and was configured by hand for a project of this checkout.
    pub fn open(repo: &Repo, path: &Path) -> Option<Self> {
        let text = files::read_text(path.join(CACHE)).ok().filter(|_| path.join("CTestTestfile.cmake").is_file())?;
        let entries = text.lines().filter(|line| !line.starts_with(['#', '/'])).filter_map(|it| it.split_once('='));
        let cache: BTreeMap<String, String> =
            entries.filter_map(|(key, value)| Some((key.rsplit_once(':')?.0.into(), value.into()))).collect();
        let source = repo.relative(cache.get("CMAKE_HOME_DIRECTORY")?)?;
        let own = PathBuf::from(cache.get("CMAKE_CACHEFILE_DIR")?);
        // A wheel is built with tools that are gone afterwards.
        let is_usable = own.canonicalize().ok() == path.canonicalize().ok() && !cache.contains_key("SKBUILD");
        (is_usable && repo.has_in(&source, super::LISTS)).then_some(Self { path: own, source, cache })
    }

    /// The build folders near a folder, the one to prefer first: that named `build`, or else the last to be configured.
    pub fn near(repo: &Repo, folder: &str) -> Vec<Self> {
        let (mut found, mut pending) = (Vec::new(), vec![(repo.root.join(folder), 0)]);
        while let Some((path, depth)) = pending.pop() {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let own = Self::open(repo, &path);
            if depth == 0 || (own.is_none() && depth < DEEPEST && (name.contains("build") || name == "out")) {
                let children = path.read_dir().into_iter().flatten().flatten();
                let folders = children.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
                pending.extend(folders.map(|entry| (entry.path(), depth + 1)));
            }
            found.extend(own);
        }
        found.sort_by_cached_key(|it| (!it.path.ends_with("build"), std::cmp::Reverse(modified(it.path.join(CACHE)))));
        found
    }

    pub fn text(&self) -> String {
        self.path.to_string_lossy().into()
    }

    /// Where tamiz keeps what it has learned of this build.
    pub fn note(&self, name: &str) -> PathBuf {
        self.path.join("Testing/tamiz").join(name)
    }

    /// For a generator that has several, the configuration to build and test.
    pub fn configuration(&self) -> Option<&str> {
        let generator = self.cache.get("CMAKE_GENERATOR")?;
        let has_several = generator.contains("Multi-Config") || generator == "Xcode";
        self.cache.get("CMAKE_CONFIGURATION_TYPES").filter(|_| has_several)?.split(';').next()
    }

    /// Its path from the root, if it lies there and holds nothing but what the build wrote.
    pub fn inside(&self, repo: &Repo) -> Option<String> {
        repo.relative(&self.text()).filter(|own| !paths::contains(own, &self.source))
    }

    /// Whether a file of the project was written by the build, as where git does not ignore this folder.
    pub fn holds(&self, repo: &Repo, path: &str) -> bool {
        self.inside(repo).is_some_and(|own| paths::contains(&own, path))
    }

    /// Its options and compilers, alike in any checkout.
    pub fn settings(&self, repo: &Repo) -> String {
        let compilers = self.cache.iter().filter(|(key, _)| key.ends_with("_COMPILER"));
        let compilers = Vec::from_iter(compilers.map(|(_, path)| program(path.as_ref())));
        format!("{:?} {compilers:?}", self.cache).replace(&repo.absolute(""), "")
    }

    pub fn options(&self) -> &BTreeMap<String, String> {
        &self.cache
    }
}

pub fn modified(path: impl AsRef<Path>) -> Option<SystemTime> {
    path.as_ref().metadata().ok()?.modified().ok()
}

/// A path that CMake or a compiler wrote: from the root if it lies there, and else absolute.
pub fn locate(repo: &Repo, start: &Path, path: &str) -> String {
    let full = start.join(path).to_string_lossy().into_owned();
    repo.relative(&full).unwrap_or(full)
}
