//! C and C++: the targets of a CMake build folder, and the tests that CTest runs there.

mod bindings;
mod build_folder;
mod ctest;
mod dependencies;
mod depfiles;
mod facts;
mod includes;
mod project;
mod results;
mod runner;
mod script;
mod targets;

use anyhow::{Context, Result};
use tamiz_actors::protocol::{Ingested, Invocation, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::serve::tools::LIZARD;
use super::serve::{Change, Language, Run, RunRequest, Scratch, server, version_of};
use crate::analysis::files::graph::Graph;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::Extractor;
use crate::repo::{Listing, Repo};
use project::Project;

const LISTS: &str = "CMakeLists.txt";

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "cmake",
    files: &["*.c", "*.cc", "*.cpp", "*.cxx", "*.h", "*.hh", "*.hpp", "*.hxx"],
    manifests: &[LISTS],
    needs_manifest: true,
    by_products: &["CMakeFiles/", "**/Testing/Temporary/"],
    variables: &[],
    faults: None,
    signals: &[Signal::Complexity],
    selects_names: false,
    records: false,
    skips_cases: false,
    lockfiles: &[],
    catalog: |_, _| vec![LIZARD.into()],
    start: server::start::<CMake>,
};

struct CMake {
    projects: Vec<Project>,
}

impl CMake {
    fn project(&self, suite: &str) -> Option<&Project> {
        self.projects.iter().find(|project| project.suite() == suite)
    }
}

impl Language for CMake {
    const INDEXES: &[&dyn Extractor] = &[&facts::SOURCES];
    const IS_CACHED: bool = false;
    const SYNTAX: Syntax =
        Syntax { name: "cmake", reads: |_| false, summarize: |_, _| None, literals: |_, _| Default::default() };

    fn load(repo: &Repo) -> Self {
        Self { projects: project::find(repo) }
    }

    fn tests(&self) -> Vec<TestItem> {
        self.projects.iter().flat_map(Project::items).collect()
    }

    /// A CMake project often lies in or around another language's package, whose widening it must not take over.
    fn components(&self) -> Vec<&str> {
        Vec::new()
    }

    fn warnings(&self) -> Vec<String> {
        self.projects.iter().filter_map(Project::warning).collect()
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(&self.projects, repo, change, graph);
    }

    fn listing_command(&self, _: &Repo, suite: &str, _: &[String], _: &Scratch) -> Result<Invocation> {
        let folder = self.project(suite).and_then(|project| project.build_folder.as_ref());
        Ok(runner::listing(folder.with_context(|| format!("{suite} has no build folder"))?))
    }

    fn listing(&self, repo: &Repo, suite: &str, run: &Run) -> Listing {
        let project = self.project(suite).filter(|_| run.exit_code == Some(0));
        Listing { tests: project.and_then(|project| project.note_listed(repo)), loads: Vec::new() }
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        runner::run_args(repo, request)
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        // The project may have been listed since it was loaded.
        let projects = project::find(repo);
        let project = projects.iter().find(|project| run.tests.iter().any(|id| project.knows(id)));
        project.and_then(|project| results::read(project, repo, run)).unwrap_or_default()
    }

    fn installed(_: &Repo, _: &str) -> String {
        version_of(&["cmake", "--version"])
    }

    fn toolchain(repo: &Repo, folder: &str) -> String {
        let folders = project::build_folders(repo).into_values();
        folders.fold(Self::installed(repo, folder), |all, folder| all + &folder.settings(repo))
    }
}
