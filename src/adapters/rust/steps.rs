//! What `cargo test` does besides running tests.

use std::collections::{BTreeMap, BTreeSet};

use super::Rust;
use super::discovery::Kind;
use crate::adapters::serve::nesting::is_nested;
use crate::repo::{Repo, paths};

pub enum Step {
    /// Has Cargo read the manifests of the workspace in this folder.
    Manifests(String),
    /// Builds a library as its users get it, which its own tests do not.
    Library(usize),
    Example(usize),
    /// Builds the test programs of the package in this folder, since evidence may spare them all from running.
    Tests(String),
}

impl Rust {
    /// The indexes of the targets that a step builds.
    pub(super) fn built_by(&self, step: &Step) -> Vec<usize> {
        match step {
            Step::Manifests(_) => Vec::new(),
            Step::Library(target) | Step::Example(target) => vec![*target],
            Step::Tests(package) => {
                let own = self.targets.iter().enumerate().filter(|(_, it)| it.package == *package && it.is_tested);
                own.map(|(index, _)| index).collect()
            }
        }
    }

    /// By id.
    pub(super) fn find_steps(&self, repo: &Repo) -> BTreeMap<String, Step> {
        let workspace_of = |index: &usize| self.packages[&self.targets[*index].package].workspace.as_deref();
        let with_tests: BTreeSet<_> =
            self.tests.values().flat_map(|unit| &unit.targets).filter_map(workspace_of).collect();
        let is_entered = |root: &&str| with_tests.contains(root) || !is_nested(repo, root);
        let tested = self.packages.values().filter(|package| package.is_tested);
        let roots: BTreeSet<_> = tested.filter_map(|package| package.workspace.as_deref()).filter(is_entered).collect();
        let manifests =
            |root: &&str| (format!("read {}", paths::child(root, "Cargo.toml")), Step::Manifests((*root).into()));
        let mut steps: BTreeMap<_, _> = roots.iter().map(manifests).collect();
        for package in
            self.tests.values().filter(|unit| !unit.is_doc).map(|unit| &self.targets[unit.targets[0]].package)
        {
            steps.insert(format!("compile tests of {}", paths::or_dot(package)), Step::Tests(package.clone()));
        }
        let documented: BTreeSet<_> =
            self.tests.values().filter(|unit| unit.is_doc).flat_map(|unit| &unit.targets).collect();
        for (index, target) in self.targets.iter().enumerate() {
            let step = match target.kind {
                Kind::Lib if target.has_doctests && !documented.contains(&index) => Step::Library(index),
                Kind::Example if !target.is_tested => Step::Example(index),
                _ => continue,
            };
            if self.packages[&target.package].is_tested && workspace_of(&index).is_some_and(|root| roots.contains(root))
            {
                steps.insert(format!("compile {}", target.root), step);
            }
        }
        steps
    }

    /// The folders of the workspaces that are tested.
    pub(super) fn workspaces(&self) -> impl Iterator<Item = &str> {
        self.steps.values().filter_map(|step| match step {
            Step::Manifests(root) => Some(root.as_str()),
            _ => None,
        })
    }
}
