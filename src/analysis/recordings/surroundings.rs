//! What shapes a run beside its code: the installed packages and the manifests.
//!
//! A release changes both, and yet matters only to the tests that ask for the version. So each has a second
//! fingerprint, which leaves the version out.

use crate::repo::memo::Memo;

pub struct Surroundings<'a> {
    /// By folder, a fingerprint of the tools and packages that run its tests.
    pub installed: Fingerprints<'a, String>,
    /// The same without the versions of the repository's own packages, if the language can tell those.
    pub without_versions: Fingerprints<'a, Option<String>>,
    /// By path, a fingerprint of a manifest without its metadata, such as its version. `None` if all of the file counts.
    pub without_metadata: Fingerprints<'a, Option<String>>,
    /// Whether the user has said that no case needs what another of its file leaves behind.
    pub has_independent_cases: bool,
}

/// Computes the fingerprint of each path once.
pub struct Fingerprints<'a, T> {
    compute: Box<dyn Fn(&str) -> T + 'a>,
    known: Memo<String, T>,
}

impl<'a, T: Clone> Fingerprints<'a, T> {
    pub fn new(compute: impl Fn(&str) -> T + 'a) -> Self {
        Self { compute: Box::new(compute), known: Memo::default() }
    }

    pub fn of(&self, path: &str) -> T {
        self.known.get(path, || (self.compute)(path))
    }
}
