//! The repository as an adapter sees it: a list of files, and their content now and at the base.

pub mod cache;
pub mod env;
pub mod file_cache;
pub mod files;
pub mod git;
pub mod index;
pub mod list;
pub mod memo;
pub mod paths;
pub mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tamiz_actors::protocol::HandshakeParams;

use files::{Encoding, decode_text};
use git::{Git, SparseFiles};
use list::FileList;

#[derive(Clone, Default)]
pub struct Repo {
    pub root: PathBuf,
    /// What runners have said of their tests in this run.
    pub listings: Arc<Listings>,
    /// The names, or with `*` the endings, of the files that make a folder a package of any language.
    pub manifests: Arc<[&'static str]>,
    base: Option<String>,
    /// Copies of files that stand in for the base; none if the file was absent.
    before: Arc<BTreeMap<String, Option<String>>>,
    files: Arc<FileList>,
    listed: Arc<Listed>,
}

/// A runner's answer for one suite. Paths are from the root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// `None` if the runner could not say, so that its whole command must run.
    pub tests: Option<Vec<String>>,
    /// The files that it loads for all of them.
    pub loads: Vec<String>,
}

/// By the id of the suite.
pub type Listings = BTreeMap<String, Listing>;

/// What a language read of the repository.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inputs {
    /// The version of each path that was read whole; none if it was absent.
    pub read: BTreeMap<String, Option<u64>>,
    /// By the name of the index.
    pub facts: BTreeMap<String, Digests>,
    /// The files whose facts are unknown because of their size.
    pub too_large: BTreeSet<String>,
}

/// The place in the listing and the digest of each file's facts, in order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Digests(#[serde(with = "cache::as_bytes")] Vec<[u64; 2]>);

impl Digests {
    pub fn of(&self, place: u64) -> Option<u64> {
        self.0.binary_search_by_key(&place, |[place, _]| *place).ok().map(|at| self.0[at][1])
    }
}

/// The files that exist, and what has been read of them.
#[derive(Default)]
struct Listed {
    files: Arc<FileList>,
    digest: u64,
    /// For each file, a number that changes with its content: from git's blob id, or else computed when needed.
    versions: Vec<OnceLock<Option<u64>>>,
    /// When the list and the versions were taken.
    began: Option<SystemTime>,
    inputs: Mutex<Inputs>,
    extracted: index::Extracted,
    sparse: OnceLock<Option<SparseFiles>>,
}

impl Repo {
    #[tracing::instrument(skip_all)]
    pub fn open(context: &HandshakeParams, by_products: &[&str]) -> Result<Self> {
        let root = std::env::current_dir()?.canonicalize()?;
        let dated = context.versions.as_ref().and_then(|path| std::fs::metadata(path).ok()?.modified().ok());
        let began = dated.or(Some(SystemTime::now()));
        let listing = match context.listing.as_ref().and_then(|path| std::fs::read_to_string(path).ok()) {
            Some(listing) => listing,
            None => Git::at(&root)
                .listing(by_products)?
                .files
                .into_iter()
                .filter(|path| root.join(path).exists())
                .map(|path| path + "\0")
                .collect(),
        };
        let files: Vec<String> = list::entries(&listing).filter(|path| !path.is_empty()).map(String::from).collect();
        let given = context
            .versions
            .as_ref()
            .and_then(|path| std::fs::read(path).ok())
            .filter(|bytes| bytes.len() == files.len() * 8 && files.is_sorted());
        let given = given.unwrap_or_else(|| vec![0; files.len() * 8]);
        let version =
            |bytes: &[u8; 8]| if *bytes == [0; 8] { OnceLock::new() } else { Some(u64::from_be_bytes(*bytes)).into() };
        let files = Arc::new(FileList::new(files));
        let listed = Listed {
            files: Arc::clone(&files),
            digest: cache::digest(listing.as_bytes()),
            versions: given.as_chunks().0.iter().map(version).collect(),
            began,
            ..Listed::default()
        };
        Ok(Self { root, base: context.base.clone(), files, listed: listed.into(), ..Self::default() })
    }

    pub fn listing_digest(&self) -> u64 {
        self.listed.digest
    }

    /// What `before_and_after` compares with.
    pub fn basis(&self) -> String {
        format!("{:?} {:?}", self.base, self.before)
    }

    fn place(&self, path: &str) -> Option<usize> {
        self.listed.files.place(path)
    }

    fn hash(&self, path: &str) -> Option<u64> {
        let of_sparse = || self.left_out(path).map(|bytes| cache::digest(&bytes));
        files::hash(self.root.join(path)).ok().map(cache::shorten).or_else(of_sparse)
    }

    fn bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        files::read(self.root.join(path)).or_else(|error| self.left_out(path).ok_or(error))
    }

    /// The content of a listed file that a sparse checkout leaves out.
    fn left_out(&self, path: &str) -> Option<Vec<u8>> {
        self.place(path).filter(|_| self.root.join(path).symlink_metadata().is_err())?;
        self.listed.sparse.get_or_init(|| Git::at(&self.root).sparse_files()).as_ref()?.read(path)
    }

    /// `None` for a file that cannot be read.
    pub fn version(&self, path: &str) -> Option<u64> {
        self.place(path).map_or_else(|| self.hash(path), |at| *self.listed.versions[at].get_or_init(|| self.hash(path)))
    }

    pub fn versions(&self) -> impl Iterator<Item = u64> {
        self.listed
            .files
            .iter()
            .zip(&self.listed.versions)
            .map(|(path, version)| version.get_or_init(|| self.hash(path)).unwrap_or(0))
    }

    /// Whether the file may have changed since it was listed, so that its version says nothing of its content.
    pub fn is_outdated(&self, path: &str) -> bool {
        self.listed.began.is_none_or(|began| files::changed_since(&self.root.join(path), began))
    }

    /// The text, with the version of the very bytes that it came from.
    pub fn read_versioned(&self, path: &str) -> (Option<u64>, io::Result<String>) {
        let (listed, bytes) = (self.version(path), self.bytes(path));
        let version = if self.is_outdated(path) { bytes.as_deref().ok().map(cache::digest) } else { listed };
        (version, bytes.map(decode_text))
    }

    /// The start of the text, with the file's version. That is 0, which no file has, if it changed since it was listed.
    pub fn read_start(&self, path: &str) -> (Option<u64>, io::Result<String>) {
        let listed = self.version(path);
        let bytes = files::read_start(self.root.join(path)).or_else(|error| self.left_out(path).ok_or(error));
        (listed.map(|version| if self.is_outdated(path) { 0 } else { version }), bytes.map(decode_text))
    }

    pub fn note_too_large(&self, path: &str) {
        self.noted().too_large.insert(path.into());
    }

    fn noted(&self) -> MutexGuard<'_, Inputs> {
        self.listed.inputs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn inputs(&self) -> Inputs {
        self.noted().clone()
    }

    /// Each entry is a path, the version that was read and the digest of its facts.
    pub fn note_facts<'a>(&self, index: &str, digests: impl Iterator<Item = (&'a str, u64, u64)>) {
        let mut placed = Vec::new();
        for (path, version, digest) in digests {
            let place = self.place(path);
            placed.extend(place.map(|at| [at as u64, digest]));
            if place.is_none() || self.version(path) != Some(version) {
                self.note_read(path, Some(version));
            }
        }
        placed.sort_unstable();
        self.noted().facts.insert(index.into(), Digests(placed));
    }

    pub fn at(root: &Path, files: &[String]) -> Self {
        Self { root: root.into(), files: Arc::new(FileList::new(files.into())), ..Self::default() }
    }

    #[cfg(test)]
    pub fn of(files: &[&str]) -> Self {
        Self::default().with_files(files.iter().copied())
    }

    pub fn with_files<'a>(&self, more: impl Iterator<Item = &'a str>) -> Self {
        let (mut repo, more) = (self.clone(), Vec::from_iter(more.map(String::from)));
        if !more.is_empty() {
            repo.files = FileList::new([&self.files[..], &more].concat()).into();
        }
        repo
    }

    pub fn comparing_with(self, before: &BTreeMap<String, Option<String>>) -> Self {
        Self { before: Arc::new(before.clone()), ..self }
    }

    /// The same, with this commit as the base.
    pub fn at_commit(&self, commit: Option<String>) -> Self {
        Self { base: commit, before: Arc::default(), ..self.clone() }
    }

    /// The files that differ from the base. There are none if there is no base.
    pub fn changed_files(&self) -> Vec<String> {
        let git = Git::at(&self.root);
        let changed = |base: &String| Some([git.changed_here_since(base).ok()?, git.untracked(&[]).ok()?].concat());
        self.base.as_ref().and_then(changed).unwrap_or_default()
    }

    /// The files that stand in the folder itself.
    pub fn children<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = paths::child(folder, "");
        let mut next = self.files.partition_point(|file| *file < prefix);
        std::iter::from_fn(move || {
            loop {
                let file = self.files.get(next).filter(|file| file.starts_with(&prefix))?;
                let Some(end) = file[prefix.len()..].find('/') else {
                    next += 1;
                    return Some(file.as_str());
                };
                next += self.files[next..].partition_point(|other| other.starts_with(&file[..=prefix.len() + end]));
            }
        })
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.place(path).is_some()
    }

    pub fn has_in(&self, folder: &str, name: &str) -> bool {
        self.has(&paths::child(folder, name))
    }

    /// Every file in the folder, at any depth.
    pub fn below<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.starting_with(paths::child(folder, ""))
    }

    pub fn starting_with(&self, prefix: String) -> impl Iterator<Item = &str> {
        let start = self.files.partition_point(|file| *file < prefix);
        let rest = &self.files[start..];
        rest[..rest.partition_point(|file| file.starts_with(&prefix))].iter().map(String::as_str)
    }

    pub fn is_folder(&self, folder: &str) -> bool {
        self.files.has_folder(folder)
    }

    /// The files that match a glob relative to the root.
    pub fn glob(&self, pattern: &str) -> Vec<&str> {
        let fixed = paths::parent(pattern.split(['*', '?', '[', '{']).next().unwrap_or_default());
        paths::glob(pattern)
            .map(|glob| self.below(fixed).filter(|path| glob.is_match(path)).collect())
            .unwrap_or_default()
    }

    /// The files of this name that are not test data.
    pub fn manifests<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.files().filter(move |path| paths::name(path) == name && !paths::is_fixture(path))
    }

    pub fn absolute(&self, path: &str) -> String {
        self.root.join(path).to_string_lossy().trim_end_matches('/').into()
    }

    /// A path that a runner reported, relative to the root.
    pub fn relative(&self, path: &str) -> Option<String> {
        let inside = |path: &Path| paths::join("", path.strip_prefix(&self.root).ok()?.to_str()?);
        inside(Path::new(path)).or_else(|| inside(&Path::new(path).canonicalize().ok()?))
    }

    /// Whatever is cached after this depends on the file's content.
    pub fn read(&self, path: &str) -> Option<String> {
        let (version, text) = self.read_versioned(path);
        self.note_read(path, version);
        text.ok()
    }

    pub fn note_read(&self, path: &str, version: Option<u64>) {
        let mut inputs = self.noted();
        let known = inputs.read.entry(path.into()).or_insert(version);
        // No version is 0, so what was made from two versions of a file never holds.
        if *known != version {
            *known = Some(0);
        }
    }

    pub fn read_unnoted(&self, path: &str) -> Option<String> {
        self.bytes(path).map(decode_text).ok()
    }

    /// Each file's text before the change, or `None` if it is new. A file is left out, and so counts as changed whole,
    /// if its old text cannot be had or if its two texts would hide a difference between their bytes.
    pub fn earlier_texts<'a>(&self, paths: impl Iterator<Item = &'a str>) -> BTreeMap<String, Option<String>> {
        // No encoding stands for a file that is gone.
        let encoding_now = |path: &'a str| match self.bytes(path) {
            Ok(bytes) => Some((path, Some(Encoding::of(&bytes)))),
            Err(error) => (error.kind() == io::ErrorKind::NotFound).then_some((path, None)),
        };
        let encodings: BTreeMap<_, _> =
            paths.filter(|path| !self.root.join(path).is_symlink()).filter_map(encoding_now).collect();
        let (copied, committed): (Vec<&str>, Vec<_>) =
            encodings.keys().partition(|path| self.before.contains_key(**path));
        let blobs =
            self.base.as_ref().and_then(|base| Git::at(&self.root).blobs(base, &committed).ok()).unwrap_or_default();
        let copy = |path: &str| Some((path.into(), self.before[path].as_ref().map(files::read).transpose().ok()?));
        let is_comparable = |(path, before): &(String, Option<Vec<u8>>)| match (
            before.as_deref().map(Encoding::of),
            encodings.get(path.as_str()).copied().flatten(),
        ) {
            (Some(before), Some(now)) => before == now && now != Encoding::Malformed,
            (before, now) => before.or(now).is_none_or(Encoding::is_utf8),
        };
        blobs
            .into_iter()
            .chain(copied.into_iter().filter_map(copy))
            .filter(is_comparable)
            .map(|(path, bytes)| (path, bytes.map(decode_text)))
            .collect()
    }

    /// The files of which `is_wanted` holds, given the path, the earlier text and the present one. So it does of a file
    /// whose versions cannot be compared, unless it is new or there is no base.
    pub fn compared<'a>(
        &self,
        paths: impl Iterator<Item = &'a String> + Clone,
        is_wanted: impl Fn(&str, &str, &str) -> bool + Sync,
    ) -> Vec<&'a String> {
        let earlier = self.earlier_texts(paths.clone().map(String::as_str));
        let holds = |path: &&String| match (earlier.get(*path), self.read_unnoted(path)) {
            (Some(Some(earlier)), Some(now)) => is_wanted(path, earlier, &now),
            (earlier, _) => earlier != Some(&None) && (self.base.is_some() || self.before.contains_key(*path)),
        };
        Vec::from_iter(paths).into_par_iter().filter(holds).collect()
    }

    /// A file's content before the change and now, parsed. `None` if either cannot be had.
    pub fn before_and_after<T: Send>(&self, path: &str, parse: impl Fn(&str) -> Option<T> + Sync) -> Option<(T, T)> {
        let before = self.earlier_texts([path].into_iter()).remove(path)??;
        let (before, after) = rayon::join(|| parse(&before), || parse(&self.read(path)?));
        before.zip(after)
    }
}
