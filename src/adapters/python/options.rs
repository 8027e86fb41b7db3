//! What a runner's options mean for how it may be started.

use serde_json::Value;

use super::pytest_config::{PytestConfig, parse_ini, values_of};
use crate::formats::values::parse_toml;
use crate::repo::{Repo, paths};

/// The starts of the options with which every run writes to the same place.
const WRITING_OPTIONS: [&str; 7] = ["--basetemp", "--cov", "--html", "--json", "--junit", "--report", "--log-file"];
/// Where coverage.py looks for its settings.
const COVERAGE_FILES: [&str; 5] = [".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml"];

/// In the order in which pytest reads them, so that the last one wins.
pub struct Options(Vec<String>);

impl Options {
    pub fn new(config: Option<&PytestConfig>, args: &[String]) -> Self {
        let variable = std::env::var("PYTEST_ADDOPTS").ok().and_then(|line| shell_words::split(&line).ok());
        Self([config.map_or(&[][..], |config| &config.addopts), &variable.unwrap_or_default(), args].concat())
    }

    fn has(&self, start: &str) -> bool {
        self.0.iter().any(|word| word.starts_with(start))
    }

    /// Whether pytest-xdist or Django spreads the tests over processes.
    pub fn is_parallel(&self) -> bool {
        let by_xdist = values_of(&self.0, &["-n", "--numprocesses"]).last().is_some_and(|count| count != "0");
        by_xdist || self.has("--tx") || self.has("--parallel")
    }

    pub fn shares_files(&self) -> bool {
        WRITING_OPTIONS.iter().any(|start| self.has(start))
    }

    /// Whether they could leave no test at all, which fails a full run.
    pub fn deselects(&self) -> bool {
        values_of(&self.0, &["-k", "-m", "--deselect"]).next().is_some()
    }

    pub fn has_coverage_threshold(&self, repo: &Repo, folder: &str) -> bool {
        let is_measured = self.0.iter().any(|word| word == "--cov" || word.starts_with("--cov="));
        let sets_it = |name: &str| {
            let text = paths::join(folder, name).and_then(|path| repo.read_unnoted(&path)).unwrap_or_default();
            let file = if name.ends_with(".toml") { parse_toml(&text).unwrap_or_default() } else { parse_ini(&text) };
            let sections: [&Value; 3] =
                [&file["report"], &file["coverage:report"], &file["tool"]["coverage"]["report"]];
            sections.iter().any(|section| !section["fail_under"].is_null())
        };
        let mut files = values_of(&self.0, &["--cov-config"]).chain(COVERAGE_FILES);
        is_measured
            && !self.0.iter().any(|word| word == "--no-cov")
            && (self.has("--cov-fail-under") || files.any(sets_it))
    }
}
