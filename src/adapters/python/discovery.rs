//! Which files the runner would collect, and from which folder.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Python;
use super::facts::Facts;
use super::pytest_config::{self, NamePattern, PytestConfig};
use crate::adapters::shared::paths;
use crate::adapters::shared::repo::Repo;

pub const EXAMPLE_RUNNERS: [&str; 6] = ["doctest", "xdoctest", "sybil", "mktestdocs", "pytest_examples", "phmdoctest"];

/// Other files that hold Python, settings that may name modules, and prose if anything runs its examples.
pub fn documents<'a>(
    repo: &'a Repo,
    modules: &BTreeMap<String, Facts>,
    configs: &BTreeMap<String, PytestConfig>,
) -> impl Iterator<Item = &'a str> {
    let runs_prose = configs.values().any(|config| config.has_own_doctest_files)
        || modules.values().any(|facts| facts.imports_any(&EXAMPLE_RUNNERS));
    repo.files().filter(move |path| match paths::extension(path) {
        "pyx" | "pxd" | "ipynb" => true,
        "" => matches!(paths::name(paths::parent(path)), "bin" | "scripts" | "tools"),
        "yaml" | "yml" | "ini" | "cfg" | "toml" => {
            !path.starts_with('.')
                && !pytest_config::FILE_NAMES.contains(&paths::name(path))
                && !path.contains("-lock.")
        }
        "txt" => runs_prose || paths::name(path).starts_with("test"),
        _ => runs_prose && paths::is_prose(path),
    })
}

impl Python {
    pub(super) fn note_pytest_users(&mut self) {
        let is_sign = |(path, facts): &(&String, &Facts)| {
            paths::name(path) == "conftest.py"
                || facts.imports_any(&["pytest"])
                || (facts.has_plain_tests && paths::name(path).starts_with("test_"))
        };
        let users: Vec<String> =
            self.modules.iter().filter(is_sign).map(|(path, _)| self.project_of(path).into()).collect();
        for folder in users {
            self.projects.entry(folder).or_default().uses_pytest = true;
        }
    }

    /// Whether the file's project shows no sign of pytest, so that unittest's rules apply.
    pub(super) fn follows_unittest(&self, path: &str) -> bool {
        !self.projects[self.project_of(path)].uses_pytest && paths::nearest(&self.configs, path).is_none()
    }

    pub(super) fn discover(&self, repo: &Repo) -> BTreeMap<String, String> {
        let default = PytestConfig::new(repo, "", &Value::Null);
        let collected = |(path, facts): (&String, &Facts)| {
            let project = self.project_of(path);
            let (folder, config) = paths::nearest(&self.configs, path).unwrap_or((project, &default));
            if !self.holds_tests(path, facts, config) {
                return None;
            }
            // `testpaths` applies only when pytest starts beside it. A nested project starts in its own folder.
            let (cwd, start) = match config.testpath_of(path) {
                Some(testpath) => (folder, testpath),
                None if project.len() > folder.len() => {
                    (project, if paths::is_among_tests(project) { folder } else { project })
                }
                None if config.has_testpaths() => return None,
                None => (folder, folder),
            };
            config.reaches(start, path).then(|| (path.clone(), cwd.to_owned()))
        };
        self.modules.iter().chain(&self.documents).filter_map(collected).collect()
    }

    fn holds_tests(&self, path: &str, facts: &Facts, config: &PytestConfig) -> bool {
        match paths::name(path) {
            _ if !path.ends_with(".py") => facts.has_examples && NamePattern::any(&config.doctest_files, path),
            // It stands for the tests that its hook makes of other files.
            "conftest.py" => facts.collects_files || facts.imports_any(&["sybil"]),
            "setup.py" | "__main__.py" => false,
            _ if config.names_test_module(path) || (config.doctest_modules && facts.has_examples) => true,
            name => name.starts_with("test") && facts.has_test_cases && self.follows_unittest(path),
        }
    }
}
