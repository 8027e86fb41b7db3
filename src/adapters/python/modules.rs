//! Finds the files that a module name can mean. `sys.path` is unknown, so every plausible root counts.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Python;
use crate::analysis::symbols::resolve::split;
use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

pub struct Modules<'a> {
    repo: &'a Repo,
    /// Each module's file, by its path without the extension; a package, by its folder.
    by_path: FxHashMap<&'a str, Vec<&'a str>>,
    /// For each top-level name, the folders in which it can be imported.
    roots: FxHashMap<&'a str, Vec<&'a str>>,
    renamed: Vec<&'a (String, String)>,
    found: Memo<String, Arc<Locations<'a>>>,
}

/// Where a dotted name may be found, whoever imports it.
struct Locations<'a> {
    all: Vec<Location<'a>>,
    renamed: Vec<String>,
    is_standard: bool,
}

/// A folder that holds something of a dotted name's first part.
struct Location<'a> {
    root: &'a str,
    /// The whole name below it.
    path: String,
    is_package: bool,
    /// Whether the first part is a module there, and whether the whole name is.
    has_top: bool,
    has_module: bool,
    /// Whether the name may load anything there. Most portions of a namespace have nothing of it.
    has_any: bool,
}

pub fn is_standard(name: &str) -> bool {
    [8, 11, 14].into_iter().any(|minor| ruff_python_stdlib::sys::is_known_standard_library(minor, name))
}

impl<'a> Modules<'a> {
    pub fn new(python: &'a Python, repo: &'a Repo) -> Self {
        let extensions =
            python.projects.values().flat_map(|project| &project.extensions).map(|(file, _)| file.as_str());
        let renamed = python.projects.values().flat_map(|project| &project.renamed).collect();
        let mut modules =
            Self { repo, by_path: FxHashMap::default(), roots: FxHashMap::default(), renamed, found: Memo::default() };
        let mut seen = FxHashSet::default();
        for file in repo.files().filter(|path| matches!(paths::extension(path), "py" | "pyx" | "pxd")).chain(extensions)
        {
            let path = Self::path_of(file);
            modules.by_path.entry(path).or_default().push(file);
            for step in paths::upwards(path).take_while(|step| !step.is_empty() && seen.insert(*step)) {
                modules.roots.entry(paths::name(step)).or_default().push(paths::parent(step));
            }
        }
        modules
    }

    /// The file's path as a module: without its extension, and a package's by its folder.
    pub fn path_of(file: &str) -> &str {
        if paths::name(file) == "__init__.py" {
            paths::parent(file)
        } else {
            file.rsplit_once('.').map_or(file, |(path, _)| path)
        }
    }

    pub fn is_package(&self, folder: &str) -> bool {
        self.repo.has_in(folder, "__init__.py")
    }

    /// The first folder above the file that is no package, which is where its dotted name starts.
    pub fn root_of<'f>(&self, file: &'f str) -> &'f str {
        paths::upwards(paths::parent(file)).find(|folder| !self.is_package(folder)).unwrap_or_default()
    }

    /// Whether the name is one of the repository's own top-level modules.
    pub fn is_top_level(&self, name: &str) -> bool {
        let is_source_root = |root: &&str| matches!(paths::name(root), "src" | "lib" | "python");
        let roots = self.roots.get(name).into_iter().flatten().copied().filter(|root| !self.is_package(root));
        roots.into_iter().any(|root| {
            is_source_root(&root) || self.is_package(&paths::child(root, name)) || paths::is_test_folder(root)
        })
    }

    pub fn files_at(&self, path: &str) -> &[&'a str] {
        self.by_path.get(path).map_or(&[], Vec::as_slice)
    }

    /// The paths that an absolute name can mean, for a file whose own roots are `near`.
    pub fn paths_of(&self, name: &str, near: &[&str]) -> Vec<String> {
        if self.renamed.is_empty() && !self.roots.contains_key(split(name).0) {
            return Vec::new();
        }
        let Locations { all, renamed, is_standard } = &*self.found.get(name, || self.find_locations(name).into());
        let is_close = |place: &&Location| place.has_top && near.contains(&place.root);
        let has_close = all.iter().any(|place| is_close(&place));
        // A package nearby hides the others, unless it is one portion of a namespace and lacks the module.
        let is_hidden = *is_standard || all.iter().filter(is_close).any(|place| place.has_module);
        let has_plain = all.iter().any(|place| !place.is_package);
        // Only a change to `sys.path` can make a package's own folder a root.
        let may_be_root = |place: &Location| {
            !place.is_package || (!has_close && place.has_module && (!has_plain || paths::is_test_folder(place.root)))
        };
        let places =
            all.iter().filter(|place| place.has_any && (is_close(place) || (!is_hidden && may_be_root(place))));
        places.map(|place| &place.path).chain(renamed).cloned().collect()
    }

    fn find_locations(&self, name: &str) -> Locations<'a> {
        let ((top, rest), relative) = (split(name), name.replace('.', "/"));
        let roots_of = |name| self.roots.get(name).map_or(&[][..], Vec::as_slice);
        let place = |root: &&'a str| {
            let (start, path) = (paths::child(root, top), paths::child(root, &relative));
            let (has_top, has_module) = (!self.files_at(&start).is_empty(), !self.files_at(&path).is_empty());
            let has_any = has_top || split(rest).0.is_empty() || roots_of(split(rest).0).contains(&start.as_str());
            Location { root, path, is_package: self.is_package(root), has_top, has_module, has_any }
        };
        let mut all = Vec::from_iter(roots_of(top).iter().map(place));
        all.sort_unstable_by_key(|place| place.root);
        let renamed =
            self.renamed.iter().filter_map(|(name, folder)| paths::join(folder, paths::within(name, &relative)?));
        Locations { all, renamed: renamed.collect(), is_standard: is_standard(top) }
    }

    /// The module at `path` or, since its last names may be attributes, the nearest of `depth` above it.
    pub fn nearest(&self, path: &str, depth: usize) -> &[&'a str] {
        paths::upwards(path)
            .take(depth)
            .map(|path| self.files_at(path))
            .find(|files| !files.is_empty())
            .unwrap_or_default()
    }

    pub fn below(&self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.repo.below(folder).filter(|path| path.ends_with(".py"))
    }
}

/// The specifier of a submodule.
pub fn submodule(specifier: &str, name: &str) -> String {
    [specifier, if specifier.ends_with('.') { "" } else { "." }, name].concat()
}
