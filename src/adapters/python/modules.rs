//! Finds the files that a module name can mean. `sys.path` is unknown, so every plausible root counts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Python;
use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

pub struct Modules<'a> {
    repo: &'a Repo,
    /// Each module's file, by its path without the extension; a package, by its folder.
    by_path: FxHashMap<&'a str, Vec<&'a str>>,
    /// For each top-level name, the folders in which it can be imported.
    roots: FxHashMap<&'a str, Vec<&'a str>>,
    renamed: Vec<&'a (String, String)>,
    found: Memo<String, Vec<String>>,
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
        if self.renamed.is_empty() && !self.roots.contains_key(name.split('.').next().unwrap_or_default()) {
            return Vec::new();
        }
        self.found.get(&[&[name], near].concat().join("\0"), || self.find_paths(name, near))
    }

    fn find_paths(&self, name: &str, near: &[&str]) -> Vec<String> {
        let top = name.split('.').next().unwrap_or_default();
        let relative = name.replace('.', "/");
        let renamed =
            self.renamed.iter().filter_map(|(name, folder)| paths::join(folder, paths::within(name, &relative)?));
        let Some(all) = self.roots.get(top) else { return renamed.collect() };
        let holds = |root: &str, path: &str| !self.files_at(&paths::child(root, path)).is_empty();
        let close: Vec<_> = near.iter().copied().filter(|root| holds(root, top)).collect();
        // A package nearby hides the others, unless it is one portion of a namespace and lacks the module.
        let is_hidden = is_standard(top) || close.iter().any(|root| holds(root, &relative));
        let far = all.iter().copied().filter(|_| !is_hidden);
        let (inside_packages, plain): (Vec<_>, Vec<_>) = far.partition(|root| self.is_package(root));
        // Only a change to `sys.path` can make a package's own folder a root.
        let unusual = inside_packages.into_iter().filter(|root| {
            close.is_empty() && (paths::is_test_folder(root) || plain.is_empty()) && holds(root, &relative)
        });
        let mut roots: Vec<_> = unusual.chain(close.iter().chain(&plain).copied()).collect();
        roots.sort_unstable();
        roots.dedup();
        roots.into_iter().map(|root| paths::child(root, &relative)).chain(renamed).collect()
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
