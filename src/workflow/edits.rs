//! How the working tree differs from the commit that is checked out. A plan notes it, and so can tell of later edits.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::project::Project;
use crate::repo::files;
use crate::repo::git::Listing;

/// A fingerprint of each file, by its path from the top of the work tree.
pub type Edits = BTreeMap<String, String>;

/// `tracked` are those that `git diff` names, relative to the top of the work tree. The listing holds the rest.
pub fn fingerprint(project: &Project, tracked: Vec<String>, listing: &Listing) -> Edits {
    let prefix = project.prefix();
    let listed = listing.untracked.iter().chain(&listing.hidden_edits);
    let paths = tracked.into_iter().chain(listed.map(|path| format!("{prefix}{path}")));
    paths.map(|path| (path.clone(), of_file(&project.top_level.join(path)))).collect()
}

/// The keys whose values are not the same in both.
pub fn differing<'a>(then: &'a Edits, now: &'a Edits) -> BTreeSet<&'a str> {
    then.keys().chain(now.keys()).filter(|path| then.get(*path) != now.get(*path)).map(String::as_str).collect()
}

fn of_file(path: &Path) -> String {
    let Ok(meta) = path.symlink_metadata() else { return "absent".into() };
    if let Ok(target) = path.read_link() {
        return format!("link to {}", target.display());
    }
    // Every selection pays for this, so a huge file goes by its size.
    if meta.len() > files::LARGEST {
        return format!("{} bytes", meta.len());
    }
    let mode = if meta.permissions().mode() & 0o100 == 0 { "" } else { " executable" };
    files::hash(path).map_or_else(|_| "unreadable".into(), |hash| format!("{:.32}{mode}", hash.to_hex().as_str()))
}
