//! Which files each runner would collect, and from which folder.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Python;
use super::facts::Facts;
use super::pytest_config::{self, NamePattern, PytestConfig};
use super::suites::{self, Runner, Suite};
use crate::analysis::files::scripts::{self, Interpreter};
use crate::repo::{Repo, paths};

pub const EXAMPLE_RUNNERS: [&str; 6] = ["doctest", "xdoctest", "sybil", "mktestdocs", "pytest_examples", "phmdoctest"];

/// Other files that hold Python, settings that may name modules, and prose if anything runs its examples.
pub fn documents<'a>(
    repo: &'a Repo,
    modules: &BTreeMap<String, Facts>,
    configs: &BTreeMap<String, PytestConfig>,
) -> impl Iterator<Item = &'a str> {
    let runs_prose = configs.values().any(|config| config.has_own_doctest_files)
        || modules.values().any(|facts| facts.imports_any(&EXAMPLE_RUNNERS));
    let scripts = scripts::all(repo);
    repo.files().filter(move |path| match paths::extension(path) {
        _ if scripts.get(*path) == Some(&Interpreter::Python) => true,
        "pyx" | "pxd" | "ipynb" => true,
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

    /// Finds the suites and their tests by reading, then takes the word of each runner that has been asked.
    pub(super) fn discover(&mut self, repo: &Repo) {
        let default = PytestConfig::new(repo, "", &Value::Null);
        let has_args = suites::has_user_args(repo);
        for ((folder, runner), tests) in self.read_suites(repo, &default) {
            let is_plain = !tests.is_empty() && tests.iter().all(|test| self.follows_unittest(test));
            let file = match runner {
                Runner::Django => Some(paths::child(&folder, "manage.py")),
                _ => self.config_file(repo, &folder).or_else(|| tests.first().cloned()),
            };
            let runner = if runner == Runner::Pytest && is_plain { Runner::Unittest } else { runner };
            let mut suite = Suite::new(runner, &folder, file.unwrap_or_default());
            suite.doubt = self.doubt(repo, &suite, has_args);
            if tests.is_empty() {
                suite.doubt.get_or_insert_with(|| "reading finds no tests in it".into());
            }
            self.tests.extend(tests.into_iter().map(|test| (test, self.suites.len())));
            self.suites.push(suite);
        }
        let unread: Vec<_> = self.modules.keys().filter(|path| self.is_overlooked(path, &default)).cloned().collect();
        for index in 0..self.suites.len() {
            if let Some(listing) = repo.listings.get(&self.suites[index].id()) {
                self.apply_listing(index, listing);
            }
        }
        self.unclaimed = unread.into_iter().filter(|path| !self.tests.contains_key(path)).collect();
        (0..self.suites.len()).for_each(|index| self.complete_suite(repo, index, &default));
    }

    /// The test files by the folder that their runner starts in.
    fn read_suites(&self, repo: &Repo, default: &PytestConfig) -> BTreeMap<(String, Runner), Vec<String>> {
        let django = self.django_folders(repo);
        let mut suites: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, facts) in self.modules.iter().chain(&self.documents) {
            let managed = paths::upwards(paths::parent(path)).find(|folder| django.contains(folder));
            let owner = match managed {
                Some(folder) if self.is_discovered(repo, folder, path) => Some((folder, Runner::Django)),
                // Another runner would start Django's tests without its settings.
                Some(_) if self.follows_unittest(path) || facts.imports_any(&["django"]) => None,
                _ if self.holds_tests(path, facts, self.config_for(path, default)) => {
                    self.start_folder(path, default).map(|folder| (folder, Runner::Pytest))
                }
                _ => None,
            };
            if let Some((folder, runner)) = owner {
                suites.entry((folder.to_owned(), runner)).or_default().push(path.clone());
            }
        }
        // A `manage.py` without tests is often a sample, unless it stands for the project.
        for folder in django.into_iter().filter(|folder| self.projects.contains_key(*folder)) {
            if paths::side_folder("", &paths::child(folder, "manage.py")).is_none() {
                suites.entry((folder.into(), Runner::Django)).or_default();
            }
        }
        // A configuration can name tests that reading does not find.
        let is_for_pytest = |file: &String| repo.read(file).is_some_and(|text| text.contains("pytest"));
        let unparsed = self.unparsed_configs.iter().filter(|(_, file)| is_for_pytest(file)).map(|(folder, _)| folder);
        let configured: BTreeSet<_> = self.configs.keys().chain(unparsed).collect();
        for folder in configured.into_iter().rev().filter(|folder| !folder.contains("{{")) {
            if !suites.values().flatten().any(|test| paths::contains(folder, test)) {
                suites.entry((folder.clone(), Runner::Pytest)).or_default();
            }
        }
        suites
    }

    /// Notes what the suite needs beyond its list of tests.
    fn complete_suite(&mut self, repo: &Repo, index: usize, default: &PytestConfig) {
        let suite = &self.suites[index];
        if suite.runner != Runner::Pytest {
            return;
        }
        let tests: Vec<_> = self.tests_of(index).collect();
        let options = self.config_of(suite).map_or(&[][..], |config| &config.addopts);
        let imports_by_path = pytest_config::values_of(options, &["--import-mode"]).last() == Some("importlib");
        // Other collectors do not import their files.
        let modules: Vec<_> =
            tests.iter().copied().filter(|test| self.config_for(test, default).names_test_module(test)).collect();
        let mut ties = if imports_by_path { Vec::new() } else { self.namesakes(repo, &modules) };
        ties.extend(Some(self.ordered_files(&tests)).filter(|files| files.len() > 1));
        let is_idle = |conftest: &String| {
            !tests.iter().any(|test| paths::contains(paths::parent(conftest), test))
                && self.start_folder(conftest, default) == Some(&suite.folder)
        };
        let idle: Vec<_> = self.conftests(repo, &suite.folder).filter(is_idle).collect();
        self.suites[index].only_loaded.extend(idle);
        self.ties.extend(ties);
    }

    fn config_for<'a>(&'a self, path: &str, default: &'a PytestConfig) -> &'a PytestConfig {
        paths::nearest(&self.configs, path).map_or(default, |(_, config)| config)
    }

    /// The folder from which pytest gets to the file, if it does.
    fn start_folder<'a>(&'a self, path: &str, default: &'a PytestConfig) -> Option<&'a str> {
        let project = self.project_of(path);
        let (folder, config) = paths::nearest(&self.configs, path).unwrap_or((project, default));
        // `testpaths` applies only when pytest starts beside it. A nested project starts in its own folder.
        let (cwd, start) = match config.testpath_of(path) {
            Some(testpath) => (folder, testpath),
            None if project.len() > folder.len() => {
                (project, if paths::is_among_tests(project) { folder } else { project })
            }
            None if config.has_testpaths() => return None,
            None => (folder, folder),
        };
        config.reaches(start, path).then_some(cwd)
    }

    /// Whether the file looks like a test that no runner collects, and nothing shows that this is meant.
    fn is_overlooked(&self, path: &str, default: &PytestConfig) -> bool {
        let (name, facts) = (paths::name(path), &self.modules[path]);
        (name.starts_with("test_") || name.ends_with("_test.py") || name == "tests.py")
            && (facts.has_plain_tests || facts.has_test_cases)
            && !self.tests.contains_key(path)
            && !paths::is_fixture(path)
            && paths::side_folder(self.project_of(path), path).is_none()
            && self.config_for(path, default).reaches("", path)
    }

    fn holds_tests(&self, path: &str, facts: &Facts, config: &PytestConfig) -> bool {
        match paths::name(path) {
            _ if !path.ends_with(".py") => facts.has_examples && NamePattern::any(&config.doctest_files, path),
            // It stands for the tests that its hook makes of other files.
            "conftest.py" => facts.collects_files || facts.imports_any(&["sybil"]),
            "setup.py" | "__main__.py" => false,
            _ if config.names_test_module(path) || (config.doctest_modules && facts.has_examples) => true,
            _ => self.suits_unittest(path) && self.follows_unittest(path),
        }
    }
}
