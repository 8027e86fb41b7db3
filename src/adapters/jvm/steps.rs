//! What a build's test command does besides running tests, and which builds have one.

use std::collections::{BTreeMap, BTreeSet};

use super::{Jvm, Tool};
use crate::adapters::serve::nesting::is_nested;
use crate::repo::{Repo, paths};

pub struct Step {
    pub module: String,
    pub file: String,
    /// It only has the tool read its build files, which may be broken in ways that touch no module.
    pub only_reads: bool,
}

impl Tool {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Maven => "maven",
            Self::Gradle => "gradle",
        }
    }

    fn manifest(self, repo: &Repo, folder: &str) -> String {
        let names = match self {
            Self::Maven => &["pom.xml"][..],
            Self::Gradle => &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
        };
        paths::child(folder, names.iter().find(|name| repo.has_in(folder, name)).unwrap_or(&names[0]))
    }
}

impl Jvm {
    pub(super) fn build_of(&self, module: &str) -> (Tool, &str) {
        (self.modules[module].tool, &self.modules[module].build_root)
    }

    /// The roots of the Maven builds that no enclosing POM lists, and that cannot be built without its modules.
    pub(super) fn unlisted_builds(&self) -> BTreeSet<&str> {
        let is_stranded = |folder: &&String| {
            let (tool, root) = self.build_of(folder);
            let is_outside = |other: &str| self.modules.get(other).is_some_and(|other| other.build_root != root);
            tool == Tool::Maven
                && paths::upwards(root).skip(1).any(|above| self.poms.all.contains_key(above))
                && self.modules[*folder].uses.iter().any(|used| is_outside(&used.module))
        };
        self.modules.keys().filter(is_stranded).map(|folder| self.build_of(folder).1).collect()
    }

    /// By id.
    pub(super) fn find_steps(&self, repo: &Repo) -> BTreeMap<String, Step> {
        let tested: BTreeSet<_> = self.tests.values().map(|test| test.module.as_str()).collect();
        let with_tests: BTreeSet<_> = tested.iter().map(|module| self.build_of(module)).collect();
        let mut steps = BTreeMap::new();
        for (folder, module) in &self.modules {
            if !with_tests.contains(&self.build_of(folder)) && is_nested(repo, &module.build_root) {
                continue;
            }
            let step =
                |only_reads| Step { module: folder.clone(), file: module.tool.manifest(repo, folder), only_reads };
            if *folder == module.build_root {
                steps.insert(format!("read {}", step(true).file), step(true));
            }
            steps.insert(format!("build module {}", paths::or_dot(folder)), step(false));
        }
        steps
    }

    pub(super) fn suite_id(&self, root: &str) -> String {
        let Some(module) = self.modules.get(root) else { return paths::or_dot(root).into() };
        let rival = self.rivals.get(root).map(|rival| format!(" (not {})", rival.name())).unwrap_or_default();
        format!("{}{rival} in {}", module.tool.name(), paths::or_dot(root))
    }
}
