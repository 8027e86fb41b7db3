//! Python: imports by Ruff's parser, run with pytest or unittest.

mod bumps;
mod catalog;
mod dependencies;
mod discovery;
mod facts;
mod faults;
mod modules;
mod mutation;
mod outline;
mod project;
mod pytest_config;
mod recording;
mod requirements;
mod results;
mod runner;
mod variables;

use std::collections::BTreeMap;

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Ingested, MeasureParams, Measured, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::shared::graph::Graph;
use super::shared::index::{Extractor, Index};
use super::shared::names::{Observed, Syntax};
use super::shared::repo::Repo;
use super::shared::{Change, Language, Run, RunRequest, Scratch, paths, server, test_item};
use facts::Facts;
use project::Project;
use pytest_config::PytestConfig;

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
    ],
    faults: Some(faults::all),
    signals: &[Signal::Coverage, Signal::Complexity, Signal::Deps, Signal::Mutation],
    selects_names: true,
    lockfiles: &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements.txt"],
    catalog: catalog::of,
    start: server::start::<Python>,
};

struct Python {
    modules: BTreeMap<String, Facts>,
    /// Prose and settings files that hold examples or name modules.
    documents: BTreeMap<String, Facts>,
    /// By folder. The root is always among them.
    projects: BTreeMap<String, Project>,
    configs: BTreeMap<String, PytestConfig>,
    /// Each test file, with the folder that its runner starts in.
    tests: BTreeMap<String, String>,
    runner_probes: runner::Probes,
}

const SOURCES: Index<Facts> = Index { name: "python", extract: |_, text| facts::of_module(text) };
const DOCUMENTS: Index<Facts> = Index { name: "python-documents", extract: facts::of_document };

impl Language for Python {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES, &DOCUMENTS];
    const SYNTAX: Syntax = outline::SYNTAX;

    fn load(repo: &Repo) -> Self {
        let modules = SOURCES.facts(repo, repo.files().filter(|path| path.ends_with(".py")));
        let configs = pytest_config::find_all(repo);
        let documents = DOCUMENTS.facts(repo, discovery::documents(repo, &modules, &configs));
        let mut python = Self {
            modules,
            documents,
            projects: project::find_all(repo),
            configs,
            tests: BTreeMap::new(),
            runner_probes: Default::default(),
        };
        python.note_pytest_users();
        python.tests = python.discover(repo);
        python
    }

    fn tests(&self) -> Vec<TestItem> {
        self.tests.keys().map(|file| test_item(file, file, self.project_of(file))).collect()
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

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let invocations = request
            .by(|id| self.tests.get(id))
            .into_iter()
            .map(|(folder, tests)| self.invocation(repo, folder, tests, request));
        Ok(RunArgs { invocations: invocations.collect::<Result<_>>()?, ..RunArgs::default() })
    }

    fn observed(run: &Run, results: &[CaseResult]) -> Option<Observed> {
        recording::observed(run, results)
    }

    fn mutation(&self, repo: &Repo, params: &MeasureParams, scratch: &Scratch, run: Option<&Run>) -> Result<Measured> {
        mutation::measure(self, repo, params, scratch, run)
    }

    fn installed(repo: &Repo, folder: &str) -> String {
        recording::installed(repo, folder)
    }

    fn results(&self, _: &Repo, run: &Run) -> Ingested {
        results::read(self, run)
    }
}

impl Python {
    fn project_of(&self, path: &str) -> &str {
        paths::nearest(&self.projects, path).map_or("", |(folder, _)| folder)
    }
}
