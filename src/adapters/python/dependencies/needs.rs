//! Finds the files that a module's imports and dotted names can load.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use super::Linker;
use crate::adapters::python::Python;
use crate::adapters::python::facts::{self, Facts, OWN_NAME, OWN_PACKAGE};
use crate::adapters::python::modules::{Modules, submodule};
use crate::analysis::files::literals::{HERE, UNKNOWN};
use crate::analysis::files::{Import, Label};
use crate::repo::{Repo, paths};

/// What a file needs.
#[derive(Default)]
pub struct Needs<'a> {
    pub files: Vec<(Label, &'a str)>,
    /// The imports that name nothing, so that any module of its project may be meant.
    pub whole_project: Vec<Label>,
}

impl<'a> Needs<'a> {
    fn add(&mut self, how: Import, files: impl IntoIterator<Item = impl Borrow<&'a str>>) {
        self.files.extend(files.into_iter().map(|file| (how.into(), *file.borrow())));
    }
}

/// The package or module that a name spells out, and whether more of it is computed.
fn known_part(name: &str) -> (&str, bool) {
    name.split_once(['*', '\u{2}'])
        .map_or((name, false), |(start, _)| (start.rsplit_once('.').map_or("", |(package, _)| package), true))
}

pub fn added_roots<'a>(python: &'a Python, repo: &'a Repo) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut roots: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (file, facts) in &python.modules {
        for added in &facts.import_paths {
            let places = paths::upwards(paths::parent(file))
                .filter_map(|base| paths::join(base, added.trim_start_matches(HERE).trim_start_matches(UNKNOWN)));
            let folders = places
                .take(if added.starts_with(HERE) { 1 } else { usize::MAX })
                .filter_map(|place| Some(&repo.below(&place).next()?[..place.len()]));
            roots.entry(python.project_of(file)).or_default().extend(folders);
        }
    }
    roots
}

impl<'a> Linker<'a> {
    pub fn add_examples(&self, file: &str, facts: &Facts, is_test: bool, needs: &mut Needs<'a>) {
        if facts.example_imports.is_empty() {
            return;
        }
        let (near, mut own) = (self.roots_of(file), Needs::default());
        facts.example_imports.iter().for_each(|import| self.add_import(file, import, &near, &mut own));
        let relabel = |(label, used)| (if is_test { label } else { Import::Example.into() }, used);
        needs.files.extend(own.files.into_iter().map(relabel));
    }

    pub fn needs(&self, file: &str, facts: &Facts) -> Needs<'a> {
        let near = self.roots_of(file);
        let mut needs = Needs::default();
        if file.ends_with(".py") {
            let above =
                paths::upwards(paths::parent(Modules::path_of(file))).find(|folder| self.modules.is_package(folder));
            needs.add(Import::Parent, above.map_or(&[][..], |package| self.modules.files_at(package)));
        }
        for import in &facts.imports {
            self.add_import(file, import, &near, &mut needs);
        }
        for name in &facts.dotted_names {
            // A string that only looks like a name proves nothing, so it never widens.
            let named = self.loaded(file, name, &near);
            // A summary follows the name down from its package. Where that is no file, it takes the whole module.
            let top = name.split('.').next().unwrap_or_default();
            let package = if named.is_empty() { Vec::new() } else { self.loaded(file, top, &near) };
            needs.add(Import::Text(top), &package);
            needs.add(if package.is_empty() { Import::Call(name) } else { Import::Text(name) }, named);
        }
        for name in facts.loaded.iter().chain(&facts.plugins) {
            needs.add(Import::Call(name), self.loaded(file, name, &near));
            needs.whole_project.extend((known_part(name) == ("", true)).then(|| Label::from(Import::Call(name))));
        }
        for name in &facts.loaded_by_variable {
            needs.add(Import::Call(UNKNOWN), self.loaded(file, name, &near));
            needs.whole_project.extend((known_part(name) == ("", true)).then(|| Label::from(Import::Call(UNKNOWN))));
        }
        let groups = self.groups.loaded_by(facts);
        if !groups.is_empty() {
            needs.add(Import::Call("entry points"), self.entry_points(|_, group| groups.contains(group)));
        }
        needs
    }

    fn add_import(&self, file: &str, import: &facts::Import, near: &[&str], needs: &mut Needs<'a>) {
        let specifier = import.specifier();
        let bases = match import.level {
            0 => self.modules.paths_of(&import.module, near),
            level => Vec::from_iter(paths::join(
                file,
                &format!("{}{}", "../".repeat(level as usize), import.module.replace('.', "/")),
            )),
        };
        let depth = import.module.split('.').count() + usize::from(import.level > 0);
        for base in bases {
            // Of a module that is not in the repository, its package is still loaded.
            let label =
                if self.modules.files_at(&base).is_empty() { Import::Implied } else { Import::Specifier(&specifier) };
            needs.add(label, self.modules.nearest(&base, depth));
            if import.names.is_empty() && depth > 1 {
                // `import a.b` binds `a`.
                let top = import.module.split('.').next().unwrap_or_default();
                needs.add(
                    Import::Specifier(top),
                    paths::upwards(&base).nth(depth - 1).map_or(&[][..], |folder| self.modules.files_at(folder)),
                );
            }
            for name in &import.names {
                if name == "*" {
                    // `__all__` may list submodules.
                    needs.add(
                        Import::Implied,
                        self.modules.below(&base).filter(|module| paths::parent(Modules::path_of(module)) == base),
                    );
                } else {
                    needs.add(
                        Import::Specifier(&submodule(&specifier, name)),
                        self.modules.files_at(&paths::child(&base, name)),
                    );
                }
            }
        }
        // With namespace portions in several roots, the package that is found first may lack the submodule.
        for name in import.names.iter().filter(|_| import.level == 0).map(|name| submodule(&specifier, name)) {
            let paths = self.modules.paths_of(&name, near);
            let found = paths.iter().flat_map(|path| self.modules.files_at(path));
            needs.add(
                Import::Specifier(&name),
                found.filter(|found| !near.iter().any(|root| *root == self.modules.root_of(found))),
            );
        }
    }

    /// What a name that is given as a string, perhaps with computed parts, can load.
    pub fn loaded(&self, file: &str, name: &str, near: &[&str]) -> Vec<&'a str> {
        let (known, is_computed) = known_part(name);
        let relative = |base: &str, rest: &str| Vec::from_iter(paths::join(base, &rest.replace('.', "/")));
        let paths = match (known.strip_prefix(OWN_PACKAGE), known.strip_prefix(OWN_NAME)) {
            (Some(rest), _) => relative(paths::parent(file), rest),
            // `__name__` is often cut down to its package before use.
            (_, Some(rest)) => [relative(Modules::path_of(file), rest), relative(paths::parent(file), rest)].concat(),
            _ => self.modules.paths_of(known, near),
        };
        let at = |path: &String| {
            let nearest = self.modules.nearest(path, known.split('.').count()).iter().copied();
            nearest.chain(self.modules.below(path).take_while(|_| is_computed))
        };
        paths.iter().flat_map(at).collect()
    }

    pub fn named(&self, name: &str, near: &[&str]) -> Vec<&'a str> {
        self.loaded("", name, near)
    }

    pub fn entry_points(&self, is_wanted: impl Fn(&str, &str) -> bool) -> Vec<&'a str> {
        let mut files = Vec::new();
        for (folder, project) in &self.python.projects {
            let wanted = project.entry_points.iter().filter(|entry| is_wanted(folder, &entry.group));
            files.extend(wanted.flat_map(|entry| self.named(&entry.module, &self.project_roots(folder))));
        }
        files
    }

    pub fn project_roots(&self, project: &str) -> Vec<&'a str> {
        self.python.projects[project].roots.iter().map(String::as_str).collect()
    }

    /// The folders that are likely to be on `sys.path` when the file runs.
    pub fn roots_of<'f>(&self, file: &'f str) -> Vec<&'f str>
    where
        'a: 'f,
    {
        let configured =
            paths::nearest(&self.python.configs, file).into_iter().flat_map(|(_, config)| &config.pythonpath);
        let of_conftests = paths::upwards(paths::parent(file))
            .filter(|folder| self.repo.has_in(folder, "conftest.py") && !self.modules.is_package(folder));
        let own = self.project_roots(self.python.project_of(file));
        let added = self.added_roots.get(self.python.project_of(file)).into_iter().flatten().copied();
        own.into_iter()
            .chain(added)
            .chain(configured.map(String::as_str))
            .chain(of_conftests)
            .chain([self.modules.root_of(file)])
            .collect()
    }
}
