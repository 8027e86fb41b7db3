//! .NET: MSBuild's project graph, with tests listed by method and run with `dotnet test`.

mod catalog;
mod dependencies;
mod discovery;
mod facts;
mod models;
mod project;
mod results;
mod runner;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::protocol::{Ingested, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::serve::{Change, Language, Run, RunRequest, server, step_item, suite_item, test_item};
use crate::analysis::files::graph::Graph;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Repo, paths};
use discovery::Test;
use facts::Facts;
use project::Project;

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "dotnet",
    files: &["*.cs", "*.fs", "*.vb"],
    manifests: &["*.csproj", "*.fsproj", "*.vbproj", "*.sln", "*.slnx"],
    needs_manifest: true,
    by_products: &[
        "**/bin/Debug/",
        "**/bin/Release/",
        "**/obj/Debug/",
        "**/obj/Release/",
        "**/obj/project.*",
        "**/obj/*.nuget.*",
        "TestResults/",
    ],
    variables: &["DOTNET_ROOT", "DOTNET_CLI_HOME", "NUGET_PACKAGES"],
    faults: None,
    signals: &[Signal::Complexity],
    selects_names: false,
    records: false,
    skips_cases: false,
    lockfiles: &["packages.lock.json"],
    catalog: catalog::of,
    start: server::start::<Dotnet>,
};

struct Dotnet {
    sources: BTreeMap<String, Facts>,
    /// By the path of the project file.
    projects: BTreeMap<String, Project>,
    /// By id: the project file and the method's qualified name.
    tests: BTreeMap<String, Test>,
}

const SOURCES: Index<Facts> = Index { name: "dotnet", extract: |_, text| facts::of(text) };

impl Language for Dotnet {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const SYNTAX: Syntax = Syntax {
        name: "dotnet",
        reads: |path| path.ends_with(".cs"),
        summarize: facts::summarize,
        literals: |_, text| facts::of(text).literals,
    };

    fn load(repo: &Repo) -> Self {
        let files = repo.files().filter(|path| paths::has_name(ADAPTER.manifests, path) && path.ends_with("proj"));
        let projects = files.map(|path| (path.to_owned(), Project::evaluate(repo, path))).collect();
        let sources = SOURCES.facts(repo, repo.files().filter(|path| path.ends_with(".cs")));
        let mut dotnet = Self { sources, projects, tests: BTreeMap::new() };
        dotnet.tests = dotnet.discover(repo);
        dotnet
    }

    fn tests(&self) -> Vec<TestItem> {
        let item = |(id, test): (&String, &Test)| TestItem {
            group: Some(test.project.clone()),
            ..test_item(id, &test.file, paths::parent(&test.project))
        };
        let steps = self.steps().map(|(id, project)| step_item(&id, project, paths::parent(project)));
        let tested: BTreeSet<_> = self.tests.values().map(|test| test.project.as_str()).collect();
        let suite = |project| suite_item(&format!("dotnet test of {project}"), project, paths::parent(project), None);
        self.tests.iter().map(item).chain(steps).chain(tested.into_iter().map(suite)).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.projects.keys().map(|path| paths::parent(path)).collect()
    }

    fn heeds_by_comparison<'a>(repo: &Repo, changed: &'a [String]) -> Vec<&'a String> {
        let sources = changed.iter().filter(|path| path.ends_with(".cs"));
        repo.compared(sources, |_, earlier, now| facts::of(now).has_lost(&facts::of(earlier)))
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let steps: BTreeMap<_, _> = self.steps().collect();
        let by_project =
            request.by(|id| self.tests.get(id).map(|test| test.project.as_str()).or(steps.get(id).copied()));
        let invocations = by_project.into_iter().map(|(project, tests)| self.invocation(repo, project, tests, request));
        Ok(RunArgs { invocations: invocations.collect::<Result<_>>()?, ..RunArgs::default() })
    }

    fn installed(_: &Repo, _: &str) -> String {
        super::serve::version_of(&["dotnet", "--version"])
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        results::read(self, repo, run)
    }
}
