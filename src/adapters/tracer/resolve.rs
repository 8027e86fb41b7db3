//! Follows a path as the kernel will for a traced task. A path outside the root may lead into it through a link.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

#[derive(Default)]
pub struct Resolver {
    /// Most paths lead through the same few folders.
    folders: FxHashSet<OsString>,
}

pub struct Resolved {
    /// The links on the way.
    pub links: Vec<PathBuf>,
    /// Where the way ended.
    pub path: PathBuf,
    pub kind: Kind,
    /// It ended early, at a name that is absent or no folder.
    pub is_cut_short: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Absent,
    Folder,
    File,
}

impl Resolver {
    /// `start` has no links in it.
    pub fn resolve(&mut self, task: i32, start: PathBuf, path: &[u8], follows_last: bool) -> Resolved {
        let (start, path) = self.shortcut(path).unwrap_or((start, path));
        let mut end = Resolved { links: Vec::new(), path: start, kind: Kind::Folder, is_cut_short: false };
        let mut rest = names_backwards(path);
        while let Some(name) = rest.pop() {
            if end.kind != Kind::Folder {
                return Resolved { is_cut_short: true, ..end };
            }
            match name.as_bytes() {
                b".." => _ = end.path.pop(),
                b"self" | b"thread-self" if end.path == Path::new("/proc") => end.path.push(task.to_string()),
                _ => end.path.push(name),
            }
            if self.folders.contains(end.path.as_os_str()) {
                continue;
            }
            let follows = (follows_last || !rest.is_empty()) && end.links.len() < MOST_LINKS;
            match end.path.symlink_metadata() {
                Err(_) => end.kind = Kind::Absent,
                Ok(meta) if meta.is_dir() => _ = self.folders.insert(end.path.clone().into()),
                Ok(meta)
                    if meta.is_symlink()
                        && follows
                        && let Ok(target) = end.path.read_link() =>
                {
                    end.links.push(end.path.clone());
                    end.path.pop();
                    end.path.extend(target.is_absolute().then_some("/"));
                    rest.extend(names_backwards(target.as_os_str().as_bytes()));
                }
                Ok(_) => end.kind = Kind::File,
            }
        }
        end
    }

    /// Splits an absolute path at its parent folder, if that is known to be free of links, as it mostly is.
    fn shortcut<'a>(&self, path: &'a [u8]) -> Option<(PathBuf, &'a [u8])> {
        let (folder, name) = path.split_at(path.iter().rposition(|byte| *byte == b'/')?);
        self.folders.get(OsStr::from_bytes(folder)).map(|folder| (folder.into(), name))
    }

    /// For when a folder is about to be moved or removed.
    pub fn forget(&mut self) {
        self.folders.clear();
    }
}

fn names_backwards(path: &[u8]) -> Vec<OsString> {
    let names = path.rsplit(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_path_ends_where_the_kernel_ends_it(
            names in prop::collection::vec(prop::sample::select(&["a", "b", "file", "up", "in", "loop", "..", "no"][..]), 1..5),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().canonicalize().unwrap();
            std::fs::create_dir_all(root.join("a/b")).unwrap();
            std::fs::write(root.join("a/file"), "").unwrap();
            symlink("../file", root.join("a/b/up")).unwrap();
            symlink(root.join("a/b"), root.join("in")).unwrap();
            symlink("loop", root.join("loop")).unwrap();
            let (mut resolver, relative) = (Resolver::default(), PathBuf::from(names.join("/")));
            // The second way leads through folders that the first has made known.
            for (start, path) in [(root.clone(), relative.clone()), ("/".into(), root.join(&relative))] {
                let end = resolver.resolve(1, start, path.as_os_str().as_bytes(), true);
                let is_found = end.kind != Kind::Absent && !end.is_cut_short && end.links.len() < MOST_LINKS;
                prop_assert_eq!(is_found.then_some(end.path), root.join(&relative).canonicalize().ok());
            }
        }
    }
}
