//! The store that machines share. Whatever goes wrong with it costs a warning and a bounded wait.

mod backend;
pub mod entries;
mod http;
mod s3;
mod scope;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;

use crate::repo::{env, files, state};
use backend::{Backend, side_by_side};
use entries::Catalog;
pub use scope::Object;
use scope::{Damaged, Scope, checked_name};

/// The scope that every job reads.
pub const TRUSTED: &str = "trusted";
const FORMAT: &str = "v1";

pub struct Options<'a> {
    pub url: &'a str,
    pub timeout: Duration,
    pub writes: bool,
    /// The scope that this job writes to, and reads beside the trusted one.
    pub scope: String,
    /// The project's path within its repository.
    pub project: &'a str,
}

pub struct SharedStore {
    pub writes: bool,
    /// The job's own comes first.
    scopes: Vec<Scope>,
    timeout: Duration,
    root: PathBuf,
    catalogs: OnceLock<Vec<Option<Catalog>>>,
    is_down: AtomicBool,
    is_damaged: AtomicBool,
    warnings: Mutex<BTreeSet<String>>,
}

/// An object's name, and the index of its scope.
pub type Address = (usize, String);

impl SharedStore {
    /// Nothing is reached yet.
    pub fn new(root: &Path, options: Options) -> Result<Self> {
        let backend = Arc::new(Backend::at(options.url, root, options.timeout)?);
        let project = blake3::hash(options.project.as_bytes()).to_hex();
        let scope =
            |name: &str| Scope { backend: Arc::clone(&backend), folder: format!("{FORMAT}/{name}/{project:.8}") };
        let mut names = vec![options.scope.as_str(), TRUSTED];
        names.dedup();
        let (catalogs, is_down, is_damaged, warnings) = Default::default();
        let (scopes, Options { writes, timeout, .. }) = (names.into_iter().map(scope).collect(), &options);
        Ok(Self {
            writes: *writes,
            scopes,
            timeout: *timeout,
            root: root.into(),
            catalogs,
            is_down,
            is_damaged,
            warnings,
        })
    }

    /// Each with the index of its scope. They are read once.
    pub fn catalogs(&self) -> impl Iterator<Item = (usize, &Catalog)> + Clone {
        let read = || {
            let (scopes, writes) = (self.scopes.clone(), self.writes);
            let all = self.bounded(move || {
                writes.then(|| scopes[0].backend.prepare_to_write()).transpose()?;
                side_by_side(&scopes, |scope| unless_damaged(scope.catalog()))
            });
            all.into_iter().flatten().map(|catalog| self.noting_damage(catalog)).collect()
        };
        self.catalogs.get_or_init(read).iter().enumerate().filter_map(|(scope, it)| Some((scope, it.as_ref()?)))
    }

    /// Whether a run has been written, or it cannot be told.
    pub fn may_have_runs(&self) -> bool {
        self.catalogs().next().is_some()
            || self.is_down.load(Ordering::Relaxed)
            || self.is_damaged.load(Ordering::Relaxed)
    }

    /// `None` for each that has expired or cannot be had.
    pub fn read<T: DeserializeOwned>(&self, addresses: &[Address]) -> Vec<Option<T>> {
        self.fetch(addresses).iter().map(|object| self.value(object.as_ref()?)).collect()
    }

    /// The same for large objects that are needed again and again. Copies of just these stay in `.tamiz`.
    pub fn read_and_keep<T: DeserializeOwned>(&self, addresses: &[Address]) -> Vec<Option<T>> {
        let folder = state::folder(&self.root).join("cache/shared");
        let copy = |(_, name): &Address| {
            Object { name: name.clone(), bytes: files::read(folder.join(checked_name(name).ok()?)).ok()? }.value().ok()
        };
        let mut values = Vec::from_iter(addresses.iter().map(copy));
        let lacking = Vec::from_iter((0..values.len()).filter(|at| values[*at].is_none()));
        let fetched = self.fetch(&Vec::from_iter(lacking.iter().map(|at| addresses[*at].clone())));
        for (at, object) in lacking.into_iter().zip(fetched).filter_map(|(at, object)| Some((at, object?))) {
            values[at] = self.value(&object);
            let _ = state::create(&self.root).and_then(|_| state::replace(&folder.join(&object.name), &object.bytes));
        }
        let is_needed =
            |entry: &std::fs::DirEntry| addresses.iter().any(|(_, name)| entry.file_name() == name.as_str());
        let copies = folder.read_dir().into_iter().flatten().flatten();
        copies.filter(|entry| !is_needed(entry)).for_each(|entry| _ = std::fs::remove_file(entry.path()));
        values
    }

    /// Adds to the job's own scope. The objects go first, so a write that is cut off leaves nothing that is read.
    pub fn write(&self, objects: Vec<Object>, news: Catalog) {
        let scope = self.scopes[0].clone();
        self.bounded(move || {
            scope.backend.prepare_to_write()?;
            side_by_side(&objects, |object| scope.add_object(object))?;
            scope.append(&news)
        });
    }

    /// Each is told once.
    pub fn take_warnings(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn fetch(&self, addresses: &[Address]) -> Vec<Option<Object>> {
        let wanted = Vec::from_iter(addresses.iter().map(|(scope, name)| (self.scopes[*scope].clone(), name.clone())));
        let fetch = move || side_by_side(&wanted, |(scope, name)| unless_damaged(scope.object(name)));
        let mut fetched = (!addresses.is_empty()).then(|| self.bounded(fetch)).flatten().into_iter().flatten();
        addresses.iter().map(|_| self.noting_damage(fetched.next()?)).collect()
    }

    fn value<T: DeserializeOwned>(&self, object: &Object) -> Option<T> {
        self.noting_damage(object.value().map(Some))
    }

    fn noting_damage<T>(&self, read: Result<Option<T>, Damaged>) -> Option<T> {
        if read.is_err() && !self.is_damaged.swap(true, Ordering::Relaxed) {
            self.warn("the shared store has a damaged entry, which is not used; the next run that writes replaces it");
        }
        read.ok().flatten()
    }

    /// Even a folder can hang, so the work gets a thread that is left behind. After one failure no more is tried.
    fn bounded<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Option<T> {
        if self.is_down.load(Ordering::Relaxed) {
            return None;
        }
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(work()).ok());
        let too_slow = |_| {
            let limit = humantime::format_duration(self.timeout);
            Err(anyhow!("it took more than {limit}, the `timeout` under [shared]"))
        };
        let give_up = |error: &Error| {
            self.is_down.store(true, Ordering::Relaxed);
            self.warn(&format!("going on without the shared store: {error:#}"));
        };
        receiver.recv_timeout(self.timeout).unwrap_or_else(too_slow).inspect_err(give_up).ok()
    }

    pub fn warn(&self, message: &str) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(env::secrets().redact(message));
    }
}

/// Tells damage, which costs one entry, from a failure of the store.
fn unless_damaged<T>(read: Result<T>) -> Result<Result<T, Damaged>> {
    match read {
        Err(error) if error.is::<Damaged>() => Ok(Err(Damaged)),
        read => read.map(Ok),
    }
}
