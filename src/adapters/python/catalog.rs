//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use super::interpreter::interpreter;
use super::pytest_config;
use crate::adapters::serve::tools::{LIZARD, Needed, Tool};
use crate::repo::{Repo, paths};

const PYTHON: Tool = Tool {
    name: "python",
    signal: Signal::Test,
    probe: &["--version"],
    how_to_get: "install Python 3.8 or later, or activate the project's environment",
};
const PYTEST: Tool = Tool {
    name: "pytest",
    signal: Signal::Test,
    probe: &["-c", "import importlib.metadata as m; print(m.version('pytest'))"],
    how_to_get: "run `pip install pytest` in the project's environment",
};
const DJANGO: Tool = Tool {
    name: "django",
    signal: Signal::Test,
    probe: &["-m", "django", "--version"],
    how_to_get: "run `pip install django` in the project's environment",
};
pub const COVERAGE: Tool = Tool {
    name: "coverage",
    signal: Signal::Coverage,
    probe: &["-c", "import importlib.metadata as m; print(m.version('coverage'))"],
    how_to_get: "run `pip install coverage` in the project's environment",
};
pub const COSMIC_RAY: Tool = Tool {
    name: "cosmic-ray",
    signal: Signal::Mutation,
    probe: &["-c", "import importlib.metadata as m; print(m.version('cosmic-ray'))"],
    how_to_get: "run `pip install cosmic-ray` in the project's environment",
};

pub fn in_environment(repo: &Repo, folder: &str, tool: Tool) -> Needed {
    Needed { tool, launcher: interpreter(repo, folder).unwrap_or_else(|| vec!["python3".into()]) }
}

pub fn of(repo: &Repo, folder: &str) -> Vec<Needed> {
    let script = paths::child(folder, "manage.py");
    let is_run_by_django = repo.read(&script).is_some_and(|text| text.contains("DJANGO_SETTINGS_MODULE"))
        && !repo.below(folder).any(|path| paths::name(path) == "conftest.py")
        && paths::nearest(&pytest_config::find_all(repo).0, &script).is_none();
    [PYTHON, if is_run_by_django { DJANGO } else { PYTEST }, COVERAGE, COSMIC_RAY]
        .map(|tool| in_environment(repo, folder, tool))
        .into_iter()
        .chain([LIZARD.into()])
        .collect()
}
