//! Python: imports by Ruff's parser, run with pytest, unittest or Django's `manage.py test`.

mod bumps;
mod catalog;
mod dependencies;
mod discovery;
mod django;
mod entry_points;
mod facts;
mod faults;
mod installed;
mod interpreter;
mod listing;
mod modules;
mod mutation;
mod options;
mod project;
mod pytest_config;
mod recording;
mod requirements;
mod results;
mod runner;
mod suites;
mod symbols;
mod ties;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use tamiz_actors::protocol::{CaseResult, Ingested, Invocation, MeasureParams, Measured, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::serve::{Change, Language, Run, RunRequest, Scratch, prefix, server, test_item, unclaimed_item};
use crate::analysis::files::graph::Graph;
use crate::analysis::recordings::Observed;
use crate::analysis::symbols::resolve::Resolver;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Listing, Repo, paths};
use facts::Facts;
use project::Project;
use pytest_config::PytestConfig;
use suites::{Runner, Suite};

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "python",
    files: &["*.py"],
    manifests: &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pytest.ini", "tox.ini"],
    needs_manifest: false,
    by_products: &[
        "__pycache__/",
        ".pytest_cache/",
        ".venv/",
        "/venv/",
        ".tox/",
        ".nox/",
        "*.egg-info/",
        ".coverage",
        ".hypothesis/",
    ],
    variables: &[
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "PYENV_*",
        "PYTHONPATH",
        "PYTHONHOME",
        "PYTHONUSERBASE",
        "PYTHONDONTWRITEBYTECODE",
        "PYTEST_ADDOPTS",
        "PYTEST_PLUGINS",
        "PYTEST_XDIST_AUTO_NUM_WORKERS",
        "DJANGO_TEST_PROCESSES",
    ],
    faults: Some(faults::all),
    signals: &[Signal::Coverage, Signal::Complexity, Signal::Deps, Signal::Mutation],
    selects_names: true,
    records: true,
    skips_cases: true,
    lockfiles: &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements.txt"],
    catalog: catalog::of,
    start: server::start::<Python>,
};

pub(super) struct Python {
    modules: BTreeMap<String, Facts>,
    /// Scripts, and the prose and settings files that hold examples or name modules.
    documents: BTreeMap<String, Facts>,
    /// By folder. The root is always among them.
    projects: BTreeMap<String, Project>,
    configs: BTreeMap<String, PytestConfig>,
    /// By folder, the file of pytest's that does not parse.
    unparsed_configs: BTreeMap<String, String>,
    suites: Vec<Suite>,
    /// Each test file, with the index of its suite.
    tests: BTreeMap<String, usize>,
    /// The files of which a plugin makes tests of its own kind.
    plugin_tests: BTreeMap<String, listing::PluginTest>,
    /// Sets of test files that always run together.
    ties: Vec<BTreeSet<String>>,
    unclaimed: Vec<String>,
    runner_probes: runner::Probes,
}

const SOURCES: Index<Facts> = Index { name: "python", extract: |_, text| facts::of_module(text) };
const DOCUMENTS: Index<Facts> = Index { name: "python-documents", extract: facts::of_document };

impl Language for Python {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES, &DOCUMENTS];
    const SYNTAX: Syntax = symbols::SYNTAX;
    const RESOLVER: &dyn Resolver = &symbols::PythonResolver;
    const OPTION_VARIABLES: &[&str] = &["PYTEST_ADDOPTS", "PYTEST_PLUGINS"];

    fn load(repo: &Repo) -> Self {
        let modules = SOURCES.facts(repo, repo.files().filter(|path| path.ends_with(".py")));
        let (configs, unparsed_configs) = pytest_config::find_all(repo);
        let documents = DOCUMENTS.facts(repo, discovery::documents(repo, &modules, &configs));
        let mut python = Self {
            modules,
            documents,
            projects: project::find_all(repo),
            configs,
            unparsed_configs,
            suites: Vec::new(),
            tests: BTreeMap::new(),
            plugin_tests: BTreeMap::new(),
            ties: Vec::new(),
            unclaimed: Vec::new(),
            runner_probes: Default::default(),
        };
        python.note_pytest_users();
        python.discover(repo);
        python
    }

    fn tests(&self) -> Vec<TestItem> {
        let group = |file: &String| self.ties.iter().find(|tie| tie.contains(file))?.first().cloned();
        let test = |file| TestItem { group: group(file), ..test_item(file, file, self.project_of(file)) };
        let suites = self.suites.iter().flat_map(|suite| suite.items(self.project_of_suite(suite)));
        let unclaimed = self.unclaimed.iter().map(|file| unclaimed_item(file));
        self.tests.keys().map(test).chain(suites).chain(unclaimed).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.projects.iter().filter(|(_, project)| project.is_declared).map(|(folder, _)| folder.as_str()).collect()
    }

    fn heeds(repo: &Repo, path: &str) -> bool {
        let is_in_package = || paths::upwards(paths::parent(path)).any(|folder| repo.has_in(folder, "__init__.py"));
        if path.ends_with(".py") {
            paths::name(path) == "setup.py"
        } else {
            !(paths::is_code(path) || path.ends_with(".md")) || is_in_package()
        }
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn listing_inputs(&self, repo: &Repo, suite: &str) -> Vec<String> {
        let Ok(suite) = self.suite_named(suite).map(|index| &self.suites[index]) else { return Vec::new() };
        match suite.runner {
            // The listing itself names the settings and all else that it loaded.
            Runner::Django => vec![suite.file.clone()],
            _ => self.conftests(repo, &suite.folder).collect(),
        }
    }

    fn listing_command(&self, repo: &Repo, suite: &str, args: &[String], scratch: &Scratch) -> Result<Invocation> {
        self.listing_invocation(repo, self.suite_named(suite)?, args, scratch)
    }

    fn listing(&self, repo: &Repo, suite: &str, run: &Run) -> Listing {
        self.suite_named(suite).map(|index| self.read_listing(repo, index, run)).unwrap_or_default()
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let of_step = |id: &str| self.suites.iter().position(|suite| suite.step().as_deref() == Some(id));
        let mut reply = RunArgs::default();
        for (suite, selected) in request.by(|id| self.tests.get(id).copied().or_else(|| of_step(id))) {
            let invocation = self.invocation(repo, suite, selected, request, &mut reply.warnings)?;
            reply.invocations.push(invocation);
        }
        Ok(reply)
    }

    fn observed(&self, _: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        recording::observed(run, results)
    }

    fn has_independent_cases(repo: &Repo) -> bool {
        crate::adapters::serve::setting(repo, "python", "independent_cases") == true
    }

    fn mutation(&self, repo: &Repo, params: &MeasureParams, scratch: &Scratch, run: Option<&Run>) -> Result<Measured> {
        mutation::measure(self, repo, params, scratch, run)
    }

    fn installed(repo: &Repo, folder: &str) -> String {
        // The files behind a prefix may not be the ones that are seen from here.
        let find = if prefix::entered().is_some() { interpreter::ask_installed } else { installed::all };
        find(repo, folder)
    }

    fn without_versions(repo: &Repo, folder: &str) -> Option<String> {
        prefix::entered().is_none().then(|| installed::without_versions(repo, folder))
    }

    fn without_metadata(repo: &Repo, path: &str) -> Option<String> {
        requirements::without_metadata(repo, path)
    }

    fn toolchain(repo: &Repo, folder: &str) -> String {
        Self::installed(repo, folder) + &interpreter::ask_installed(repo, folder)
    }

    fn results(&self, _: &Repo, run: &Run) -> Ingested {
        results::read(self, run)
    }
}

impl Python {
    fn project_of(&self, path: &str) -> &str {
        paths::nearest(&self.projects, path).map_or("", |(folder, _)| folder)
    }

    fn project_of_suite(&self, suite: &Suite) -> &str {
        self.project_of(&paths::child(&suite.folder, "_"))
    }

    fn suite_named(&self, id: &str) -> Result<usize> {
        self.suites.iter().position(|suite| suite.id() == id).with_context(|| format!("{id} is gone; select again"))
    }
}
