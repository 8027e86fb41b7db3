//! What the operating system saw processes do, and whether all that they used is still as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::analysis::fingerprint::fingerprint;
use crate::repo::memo::Memo;
use crate::repo::{Repo, files, paths};

/// Unless git tracks them, these hold installed packages, for which the manifests above them stand.
const PACKAGE_FOLDERS: [&str; 5] = ["node_modules", "site-packages", ".venv", "vendor", ".bundle"];
/// What these hold is made from files that are seen anyway.
const CACHE_FOLDERS: [&str; 2] = ["__pycache__", ".tamiz"];
/// These say which packages are installed, so they count whether or not a test opens them.
pub const MANIFESTS: [&str; 18] = [
    "*.lock",
    "*-lock.json",
    "*-lock.yaml",
    "Gemfile",
    "*.gemspec",
    ".ruby-version",
    "composer.json",
    "mix.exs",
    "cpanfile*",
    "Makefile.PL",
    "Build.PL",
    "DESCRIPTION",
    "Manifest.toml",
    "*.rockspec",
    "package.json",
    "pyproject.toml",
    "requirements*.txt",
    "go.mod",
];
/// Whoever reads it knows the name and the mode of every file. The tracer spells it so wherever git keeps it.
const GIT_INDEX: &str = ".git/index";
const GIT_OBJECTS: &str = ".git/objects";
/// The state of a file that changed during the run, which no later one equals.
const UNKNOWN: u64 = 0;
const ABSENT: u64 = 1;
/// The state of a path that the test writes, for as long as it is no file of the project.
const OUTPUT: u64 = 2;
const FOLDER: u64 = 3;

/// What the tracer writes of one process.
#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    /// Of the process itself, with its threads and forks.
    pub own: Uses,
    /// Of each program that it started, with all descendants.
    pub started: Vec<Uses>,
    /// One of those programs has not ended.
    pub is_running: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Uses {
    /// By path from the root.
    pub paths: BTreeMap<String, Access>,
    /// The programs and scripts outside the root that were executed.
    pub programs: BTreeSet<String>,
    /// Something that was done and that no trace can follow, worded to come after "it".
    pub doubt: Option<String>,
}

/// Of two accesses to one path, the later in this list stands for both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Missing,
    /// For a file this counts like reading it, since a cache may go by its size and time.
    Examined,
    Read,
    Listed,
    /// It was opened both to read and to write.
    Updated,
    /// It was made, replaced or removed.
    Written,
}

impl Uses {
    pub fn note(&mut self, path: String, access: Access) {
        self.paths.entry(path).and_modify(|known| *known = access.max(*known)).or_insert(access);
    }

    pub fn merge(&mut self, other: Self) {
        other.paths.into_iter().for_each(|(path, access)| self.note(path, access));
        self.programs.extend(other.programs);
        self.doubt = self.doubt.take().or(other.doubt);
    }

    pub fn union(all: impl IntoIterator<Item = Self>) -> Self {
        let mut union = Self::default();
        all.into_iter().for_each(|uses| union.merge(uses));
        union
    }

    /// The project's files among the paths.
    pub fn files<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = &'a str> {
        self.paths.keys().map(String::as_str).filter(|path| repo.has(path))
    }
}

/// The state of all that a trace names, as the store keeps it.
#[derive(Default, Serialize, Deserialize)]
pub struct Traced {
    paths: BTreeMap<String, (Access, u64)>,
    programs: BTreeMap<String, u64>,
    /// A file that was used and that git ignores. No trace shows what it was built from.
    pub built_file: Option<String>,
    pub doubt: Option<String>,
}

impl Traced {
    /// Takes the state just after a run that began at `started_ms`.
    pub fn new(mut uses: Uses, states: &States, started_ms: u64) -> Self {
        let (repo, started) = (states.repo, UNIX_EPOCH + Duration::from_millis(started_ms));
        let found = uses.paths.iter().filter(|(_, access)| **access != Access::Missing);
        let installed =
            BTreeSet::from_iter(found.filter_map(|(path, _)| untracked_folder(repo, path, &PACKAGE_FOLDERS)));
        let above = installed.into_iter().flat_map(paths::upwards).flat_map(|folder| repo.children(folder));
        let manifests = Vec::from_iter(above.filter(|path| paths::has_name(&MANIFESTS, path)).map(String::from));
        manifests.into_iter().for_each(|path| uses.note(path, Access::Examined));
        let mut traced = Self { doubt: uses.doubt, ..Self::default() };
        for (path, access) in uses.paths {
            if access == Access::Read && paths::contains(GIT_OBJECTS, &path) {
                traced.doubt.get_or_insert_with(|| "read git's history".into());
            }
            if path == GIT_INDEX {
                traced.paths.insert(path, (access, states.of(GIT_INDEX, access)));
                continue;
            }
            let is_in = |folders: &[&str]| untracked_folder(repo, &path, folders).is_some();
            if paths::contains(".git", &path) || is_in(&PACKAGE_FOLDERS) || is_in(&CACHE_FOLDERS) {
                continue;
            }
            let (full, is_own) = (repo.root.join(&path), repo.has(&path));
            let is_file = full.symlink_metadata().is_ok_and(|meta| !meta.is_dir());
            if is_file && !is_own && !matches!(access, Access::Missing | Access::Written) {
                traced.built_file.get_or_insert_with(|| path.clone());
            }
            let state = match states.of(&path, access) {
                _ if access == Access::Missing => ABSENT,
                OUTPUT => OUTPUT,
                ABSENT => UNKNOWN,
                // A folder that was moved has been read where no trace looks.
                _ if !is_file && access == Access::Written => UNKNOWN,
                _ if is_file && files::changed_since(&full, started) => UNKNOWN,
                state => state,
            };
            traced.paths.insert(path, (access, state));
        }
        // A program that is gone was made during the run, from files that were seen.
        traced.programs =
            uses.programs.into_iter().filter_map(|path| Some((path.clone(), program(path.as_ref())?))).collect();
        traced
    }

    /// The first path or program that is not as it was.
    pub fn difference(&self, states: &States) -> Option<&str> {
        let path = self.paths.keys().find(|path| self.differs(path, states));
        let other_program = || self.programs.iter().find(|(path, hash)| program(path.as_ref()) != Some(**hash));
        path.map(|path| paths::or_dot(path)).or_else(|| Some(other_program()?.0))
    }

    /// Whether the change of this file shows in what was used: the file itself, or a folder above that came, went or
    /// has other entries.
    pub fn shows(&self, changed: &str, states: &States) -> bool {
        let above = paths::upwards(paths::parent(changed)).chain([GIT_INDEX]);
        let mut affected = above.filter(|_| !states.is_edited(changed)).chain([changed]);
        affected.any(|path| self.differs(path, states))
    }

    fn differs(&self, path: &str, states: &States) -> bool {
        self.paths.get(path).is_some_and(|(access, state)| states.of(path, *access) != *state)
    }

    /// Whether a script of this file's language was read from the work tree, and not from an installed copy.
    pub fn has_run_language_of(&self, path: &str) -> bool {
        const INTERPRETED: [&str; 15] =
            ["sh", "bash", "rb", "pl", "pm", "php", "lua", "R", "js", "mjs", "cjs", "ts", "mts", "cts", "py"];
        let extension = paths::extension(path);
        INTERPRETED.contains(&extension) && self.read_files().any(|read| paths::extension(read) == extension)
    }

    pub fn read_files(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter(|(_, (access, _))| *access == Access::Read).map(|(path, _)| path.as_str())
    }
}

/// The folder of one of these names that holds the path, if git tracks nothing in it.
fn untracked_folder<'a>(repo: &Repo, path: &'a str, names: &[&str]) -> Option<&'a str> {
    let mut folders = paths::upwards(path).filter(|folder| names.contains(&paths::name(folder)));
    folders.find(|folder| !repo.is_folder(folder) && !repo.has(folder))
}

/// A fingerprint of a program, which is hashed once for as long as it stays the same.
pub fn program(path: &Path) -> Option<u64> {
    static KNOWN: Mutex<BTreeMap<[i64; 4], u64>> = Mutex::new(BTreeMap::new());
    let meta = path.metadata().ok()?;
    let identity = [meta.dev().cast_signed(), meta.ino().cast_signed(), meta.ctime(), meta.ctime_nsec()];
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let hash = known.get(&identity).copied().or_else(|| Some(fingerprint(files::hash(path).ok()?.as_bytes())))?;
    Some(*known.entry(identity).or_insert(hash))
}

/// The present state of paths, each of which is looked at once.
pub struct States<'a> {
    repo: &'a Repo,
    /// The changed files that are known to have been there before.
    edited: BTreeSet<String>,
    known: Memo<(String, bool), u64>,
}

impl<'a> States<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, edited: BTreeSet::new(), known: Memo::default() }
    }

    pub fn with_change(repo: &'a Repo, changed: &[String]) -> Self {
        let earlier = repo.earlier_texts(changed.iter().map(String::as_str));
        let edited = earlier.into_iter().filter(|(path, text)| text.is_some() && repo.has(path));
        Self { edited: edited.map(|(path, _)| path).collect(), ..Self::new(repo) }
    }

    pub fn is_edited(&self, path: &str) -> bool {
        self.edited.contains(path)
    }

    fn of(&self, path: &str, access: Access) -> u64 {
        if access >= Access::Updated && path != GIT_INDEX && !self.repo.has(path) && !self.repo.is_folder(path) {
            return OUTPUT;
        }
        let is_listed = access == Access::Listed;
        self.known.get(&(path.to_owned(), is_listed), || self.look_at(path, is_listed))
    }

    fn look_at(&self, path: &str, is_listed: bool) -> u64 {
        let full = self.repo.root.join(path);
        match full.symlink_metadata() {
            _ if path == GIT_INDEX => {
                let mode = |path| self.repo.root.join(path).symlink_metadata().ok().map(|meta| meta.mode() & 0o100);
                fingerprint(Vec::from_iter(self.repo.files().map(|path| (path, mode(path)))))
            }
            Err(_) => ABSENT,
            Ok(meta) if meta.is_symlink() => fingerprint(full.read_link().ok().as_deref().and_then(Path::to_str)),
            Ok(meta) if meta.is_dir() && is_listed => fingerprint(self.entries(path)),
            Ok(meta) if meta.is_dir() => FOLDER,
            Ok(meta) => fingerprint((files::hash(&full).ok().map(|hash| *hash.as_bytes()), meta.mode() & 0o100)),
        }
    }

    /// In a folder of the project, what git ignores is left out: logs and caches come and go with every run.
    /// A listing also tells the type of each entry.
    fn entries(&self, folder: &str) -> BTreeMap<String, Option<(bool, bool)>> {
        let full = self.repo.root.join(folder);
        let typed = |name: String| {
            let kind = full.join(&name).symlink_metadata().ok().map(|meta| (meta.is_dir(), meta.is_symlink()));
            (name, kind)
        };
        if self.repo.is_folder(folder) {
            let below = self.repo.below(folder).filter_map(|path| paths::within(folder, path)?.split('/').next());
            return BTreeSet::from_iter(below).into_iter().map(|name| typed(name.into())).collect();
        }
        let entries = full.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| typed(entry.file_name().to_string_lossy().into())).collect()
    }
}
