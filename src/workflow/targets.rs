//! Targets: the packages of each language, with their source files.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::Plan;
use tamiz_actors::internal::Suite;

use crate::adapters;
use crate::repo::paths;

pub struct Target {
    pub adapter: String,
    /// `.` for the root.
    pub root: String,
    pub files: Vec<String>,
}

impl Target {
    pub fn name(&self) -> String {
        format!("{}:{}", self.adapter, self.root)
    }

    pub fn folder(&self) -> &str {
        if self.root == "." { "" } else { &self.root }
    }

    /// Whether the change may bear on it. Any widening counts.
    pub fn is_affected(&self, plan: &Plan) -> bool {
        let is_own = |adapter: &String| *adapter == self.adapter;
        plan.work().any(|test| is_own(&test.adapter) && test.component == self.root)
            || plan.changed.iter().any(|path| {
                path == "tamiz.toml"
                    || (paths::contains(self.folder(), path)
                        && !plan.inert.contains(path)
                        && adapters::covering(path).is_none_or(|name| name == self.adapter))
            })
            || plan.fallbacks.iter().any(|fallback| {
                fallback.adapter.as_ref().is_none_or(is_own)
                    && fallback.component.as_ref().is_none_or(|folder| *folder == self.root)
            })
    }
}

/// `all` is a plan of every test, whose components are packages too.
pub fn find(suites: &[Suite], files: &[String], all: &Plan) -> Vec<Target> {
    let mut targets = Vec::new();
    for suite in suites {
        let built_in = adapters::find(&suite.name).filter(|_| suite.built_in);
        let declared = files
            .iter()
            .filter(|path| built_in.is_some_and(|built_in| built_in.is_manifest(path)))
            .map(|path| paths::or_dot(paths::parent(path)));
        let tested: BTreeSet<_> =
            all.selected.iter().filter(|test| test.adapter == suite.name).map(|test| test.component.as_str()).collect();
        // C files are often a part of another language's package.
        if suite.name == "cmake" && suite.built_in && tested.is_empty() {
            continue;
        }
        let declared = declared.filter(|_| suite.name != "cmake");
        let roots: BTreeSet<_> = declared.chain(tested.iter().copied()).collect();
        let mut owned: BTreeMap<_, Vec<_>> = tested.into_iter().map(|root| (root, Vec::new())).collect();
        for path in files.iter().filter(|path| suite.files.matches(path) && !paths::is_fixture(path)) {
            let root = paths::upwards(paths::parent(path)).find(|folder| roots.contains(folder)).unwrap_or(".");
            owned.entry(root).or_default().push(path.clone());
        }
        targets.extend(owned.into_iter().map(|(root, files)| Target {
            adapter: suite.name.clone(),
            root: root.into(),
            files,
        }));
    }
    targets
}
