//! Tells a project of its own from a part of another.

use crate::repo::{Repo, paths};

/// Whether a folder above has a manifest of any language. No test command enters such a package if it has no tests: it is a
/// sample, a tool, or the Android shell of an app.
pub fn is_nested(repo: &Repo, folder: &str) -> bool {
    let mut above = paths::upwards(folder).skip(1).flat_map(|above| repo.children(above));
    above.any(|file| paths::has_name(&repo.manifests, file))
}
