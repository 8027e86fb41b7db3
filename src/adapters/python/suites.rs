//! The suites: one runner in one folder each, with what reading leaves in doubt.

use tamiz_actors::protocol::TestItem;

use super::Python;
use super::pytest_config::{self, PytestConfig};
use crate::adapters::serve::{step_item, suite_item};
use crate::formats::values::{items, parse_toml};
use crate::repo::{Repo, paths};

/// Distributions that make tests of files as soon as they are installed, with no option that shows it.
const COLLECTING_PLUGINS: [&str; 8] = [
    "pytest-cpp",
    "pytest-doctestplus",
    "pytest-markdown",
    "pytest-mypy-plugins",
    "pytest-mypy-testing",
    "pytest-notebook",
    "pytest-workflow",
    "tavern",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runner {
    Pytest,
    /// The project shows no sign of pytest, which still runs its tests where it is installed and would run them alike.
    Unittest,
    Django,
}

pub struct Suite {
    pub runner: Runner,
    /// Where the runner starts.
    pub folder: String,
    /// What configures it.
    pub file: String,
    pub doubt: Option<String>,
    /// The runner could not list its tests, so nothing may be left out.
    pub runs_whole: bool,
    /// Files that the runner loads although they hold no tests and no test needs them.
    pub only_loaded: Vec<String>,
    /// Plugins that the runner loads for all tests.
    pub plugins: Vec<String>,
}

impl Suite {
    pub fn new(runner: Runner, folder: &str, file: String) -> Self {
        let (only_loaded, plugins) = Default::default();
        Self { runner, folder: folder.into(), file, doubt: None, runs_whole: false, only_loaded, plugins }
    }

    pub fn id(&self) -> String {
        let runner = match self.runner {
            Runner::Pytest => "pytest",
            Runner::Unittest => "unittest",
            Runner::Django => "manage.py test",
        };
        format!("{runner} in {}", paths::or_dot(&self.folder))
    }

    /// The id of the work that the runner does whichever tests are selected, if that can fail by itself.
    pub fn step(&self) -> Option<String> {
        let work = match self.runner {
            _ if self.runs_whole => "all",
            Runner::Django => "system checks",
            _ if self.only_loaded.is_empty() => return None,
            _ => "collection",
        };
        Some(format!("{} ({work})", self.id()))
    }

    pub fn items(&self, project: &str) -> impl Iterator<Item = TestItem> {
        let step = self.step().map(|id| step_item(&id, &self.file, project));
        step.into_iter().chain([suite_item(&self.id(), &self.file, &self.folder, self.doubt.clone())])
    }
}

impl Python {
    pub(super) fn config_of(&self, suite: &Suite) -> Option<&PytestConfig> {
        paths::nearest(&self.configs, &paths::child(&suite.folder, "_")).map(|(_, config)| config)
    }

    pub(super) fn tests_of(&self, suite: usize) -> impl Iterator<Item = &str> {
        self.tests.iter().filter(move |(_, own)| **own == suite).map(|(test, _)| test.as_str())
    }

    /// Every `conftest.py` in the folder, below it or above it.
    pub(super) fn conftests<'a>(&self, repo: &'a Repo, folder: &'a str) -> impl Iterator<Item = String> + use<'a> {
        let above = paths::upwards(folder).skip(1).map(|folder| paths::child(folder, "conftest.py"));
        let below = repo.below(folder).filter(|path| paths::name(path) == "conftest.py").map(String::from);
        above.filter(|path| repo.has(path)).chain(below)
    }

    /// Why only the runner can tell which tests the suite has.
    pub(super) fn doubt(&self, repo: &Repo, suite: &Suite, has_args: bool) -> Option<String> {
        if suite.runner == Runner::Django {
            return Some("Django's settings choose the runner".into());
        }
        let config = self.config_of(suite);
        let unparsed = paths::upwards(&suite.folder).find_map(|folder| self.unparsed_configs.get(folder));
        let by_option = || Some(format!("addopts has {}", config?.unknown_option()?));
        let shapes = |path: &String| self.modules.get(path).is_some_and(|facts| facts.shapes_collection);
        let by_hook = || {
            let hooks = self.conftests(repo, &suite.folder).find(shapes)?;
            Some(format!("{hooks} can change what pytest collects"))
        };
        let by_plugin = || {
            let project = &self.projects[self.project_of_suite(suite)];
            let own = project.entry_points.iter().find(|entry| entry.group == "pytest11").map(|entry| &entry.name[..]);
            let plugin =
                own.or_else(|| COLLECTING_PLUGINS.into_iter().find(|name| project.requires.contains(*name)))?;
            Some(format!("the plugin {plugin} can change what pytest collects"))
        };
        unparsed
            .map(|file| format!("{file} does not parse"))
            .or_else(by_option)
            .or_else(by_hook)
            .or_else(by_plugin)
            .or_else(|| has_args.then(|| "tamiz.toml gives it `args`".into()))
    }

    /// The file that configures pytest in the folder, or else the project's manifest.
    pub(super) fn config_file(&self, repo: &Repo, folder: &str) -> Option<String> {
        let own = self.configs.get(folder).map(|config| config.file.clone());
        let names = pytest_config::FILE_NAMES.into_iter().chain(["setup.py", "Pipfile", "requirements.txt"]);
        own.or_else(|| names.map(|name| paths::child(folder, name)).find(|path| repo.has(path)))
    }
}

/// Whether the user gives the runner arguments, which can name other tests than its configuration does.
pub fn has_user_args(repo: &Repo) -> bool {
    let config = repo.read("tamiz.toml").and_then(|text| parse_toml(&text)).unwrap_or_default();
    items(&config["adapters"]["python"]["args"]).next().is_some()
}
