//! What `go test ./...` does besides running tests.

use std::collections::{BTreeMap, BTreeSet};

use super::Go;
use crate::adapters::serve::nesting::is_nested;
use crate::repo::{Repo, paths};

pub struct Step {
    pub kind: Kind,
    pub file: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Compiles and vets a package with its tests, initialises it, and runs its `TestMain` if it has one.
    Package,
    /// Has Go read a go.mod, which may be broken in ways that touch no package.
    Module,
    Workspace,
}

impl Go {
    /// By id.
    pub(super) fn find_steps(&self, repo: &Repo) -> BTreeMap<String, Step> {
        let with_tests: BTreeSet<_> = self.test_files().map(|file| self.module_of(file)).collect();
        let is_entered = |module: &&str| {
            with_tests.contains(module)
                || self.workspace_of(module).is_some_and(|(_, members)| members.iter().any(|member| member == module))
                || !(is_nested(repo, module) || paths::is_fixture(&paths::child(module, "go.mod")))
        };
        let modules: BTreeSet<_> = self.modules.keys().map(String::as_str).filter(is_entered).collect();
        let mut steps = BTreeMap::new();
        for (file, facts) in &self.sources {
            let folder = paths::parent(file);
            if !facts.is_ignored && modules.contains(self.module_of(file)) && self.is_matched(file) {
                let step = || Step { kind: Kind::Package, file: file.clone() };
                steps.entry(format!("compile package {}", paths::or_dot(folder))).or_insert_with(step);
            }
        }
        let of_modules = modules.iter().map(|module| (Kind::Module, paths::child(module, "go.mod")));
        let of_workspaces = self.workspaces.keys().map(|folder| (Kind::Workspace, paths::child(folder, "go.work")));
        for (kind, file) in of_modules.chain(of_workspaces.filter(|(_, file)| !paths::is_fixture(file))) {
            steps.insert(format!("read {file}"), Step { kind, file });
        }
        steps
    }

    /// The folder of the package that a test or a step is about.
    pub(super) fn package_of<'a>(&'a self, id: &'a str) -> Option<&'a str> {
        match self.steps.get(id) {
            Some(step) => (step.kind == Kind::Package).then(|| paths::parent(&step.file)),
            None => Some(paths::parent(id)),
        }
    }
}
