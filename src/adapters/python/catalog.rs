//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use super::runner::interpreter;
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::tools::{LIZARD, Needed, Tool};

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
    [PYTHON, PYTEST, COVERAGE, COSMIC_RAY]
        .map(|tool| in_environment(repo, folder, tool))
        .into_iter()
        .chain([LIZARD.into()])
        .collect()
}
