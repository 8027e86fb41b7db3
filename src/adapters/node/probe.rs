//! Finds the file that a path means, by oxc's resolver, over the listing instead of the disk.
//! So deleted files still resolve, and nothing needs to be installed.

use std::io;
use std::path::{Path, PathBuf};

use oxc_resolver::{FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric};

use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

const EXTENSIONS: [&str; 12] =
    [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json", ".vue", ".svelte", ".d.ts"];
/// What TypeScript lets each written extension stand for.
const COMPILED_FROM: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".js", ".jsx", ".d.ts"]),
    (".jsx", &[".tsx", ".jsx"]),
    (".mjs", &[".mts", ".mjs"]),
    (".cjs", &[".cts", ".cjs"]),
];

/// The repository's root is `/`.
#[derive(Default)]
struct Listing(Repo);

impl FileSystem for Listing {
    fn new() -> Self {
        Self::default()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    // Only manifests are read. Their entry points are followed elsewhere, under every condition at once.
    fn read_to_string(&self, _: &Path) -> io::Result<String> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let (repo, path) = (&self.0, path.to_str().unwrap_or_default().trim_start_matches('/'));
        match (repo.has(path), repo.is_folder(path)) {
            (false, false) => Err(io::ErrorKind::NotFound.into()),
            (is_file, is_folder) => Ok(FileMetadata::new(is_file, is_folder, false)),
        }
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> Result<PathBuf, ResolveError> {
        Err(io::Error::from(io::ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }
}

pub struct Probe {
    repo: Repo,
    resolver: ResolverGeneric<Listing>,
    known: Memo<String, Vec<String>>,
}

impl Probe {
    pub fn new(repo: &Repo) -> Self {
        let owned = |list: &[&str]| list.iter().map(|text| (*text).to_owned()).collect();
        let options = ResolveOptions {
            extensions: owned(&EXTENSIONS),
            extension_alias: COMPILED_FROM.iter().map(|(written, meant)| ((*written).into(), owned(meant))).collect(),
            symlinks: false,
            ..ResolveOptions::default()
        };
        let resolver = ResolverGeneric::new_with_file_system(Listing(repo.clone()), options);
        Self { resolver, repo: repo.clone(), known: Memo::default() }
    }

    pub fn files(&self, path: &str) -> Vec<String> {
        self.known.get(path, || self.look_for(path))
    }

    /// Tools disagree on which of `a.ts` and `a.js` wins, and some prefer `a.native.js`, so all count.
    fn look_for(&self, path: &str) -> Vec<String> {
        let resolved = self.resolver.resolve("/", &format!("./{path}")).ok();
        let found =
            resolved.as_ref().and_then(|found| found.path().to_str()).map(|found| found.trim_start_matches('/'));
        let mut files = Vec::from_iter(found.into_iter().chain(self.repo.has(path).then_some(path)).map(String::from));
        let stem = found
            .filter(|found| super::is_source(found))
            .and_then(|found| found.rsplit_once('.'))
            .map_or(path, |(stem, _)| stem);
        let is_variant = |file: &&str| {
            let rest = file[stem.len() + 1..].rsplit_once('.').map_or("", |(middle, _)| middle);
            super::is_source(file)
                && paths::parent(file) == paths::parent(stem)
                && matches!(rest, "" | "native" | "ios" | "android" | "web" | "node" | "browser")
        };
        files.extend(self.repo.starting_with(format!("{stem}.")).filter(is_variant).map(String::from));
        files.sort();
        files.dedup();
        files
    }
}
