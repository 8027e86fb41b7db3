//! Go: packages and their definitions under all build tags, run with `go test -json`.

mod catalog;
mod dependencies;
mod facts;
mod methods;
mod models;
mod module;
mod recording;
mod resolver;
mod results;
mod runner;
mod shared_state;
mod steps;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Ingested, RunArgs, Signal, TestItem};

use super::serve::{Change, Language, Run, RunRequest, server, step_item, suite_item, test_item};
use super::syntax::Source;
use super::{BuiltIn, Fault, syntax_faults};
use crate::analysis::files::graph::Graph;
use crate::analysis::recordings::Observed;
use crate::analysis::symbols::resolve::Resolver;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Repo, paths};
use facts::Facts;
use module::ModFile;
use steps::{Kind, Step};

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "go",
    files: &["*.go"],
    manifests: &["go.mod", "go.work"],
    needs_manifest: true,
    by_products: &[],
    variables: &[
        "GOROOT",
        "GOPATH",
        "GOMODCACHE",
        "GOCACHE",
        "GOFLAGS",
        "GOWORK",
        "GOTOOLCHAIN",
        "GOOS",
        "GOARCH",
        "CGO_ENABLED",
        "GOEXPERIMENT",
        "GOENV",
    ],
    faults: Some(faults),
    signals: &[Signal::Coverage, Signal::Complexity],
    selects_names: false,
    records: true,
    skips_cases: false,
    lockfiles: &["go.sum", "go.work.sum"],
    catalog: catalog::of,
    start: server::start::<Go>,
};

fn faults(_: &str, text: &str) -> Vec<Fault> {
    let source = Source::parse(tree_sitter_go::LANGUAGE, text);
    source.map(|source| syntax_faults::all(&source, " if true { panic(\"seeded\") };")).unwrap_or_default()
}

struct Go {
    sources: BTreeMap<String, Facts>,
    /// Both by folder.
    modules: BTreeMap<String, ModFile>,
    workspaces: BTreeMap<String, ModFile>,
    steps: BTreeMap<String, Step>,
}

const SOURCES: Index<Facts> = Index { name: "go", extract: facts::of };

impl Language for Go {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const RESOLVER: &dyn Resolver = &resolver::GoResolver;
    const SYNTAX: Syntax = Syntax {
        name: "go",
        reads: |path| path.ends_with(".go"),
        summarize: summary::summarize,
        literals: |path, text| facts::of(path, text).literals,
    };

    fn load(repo: &Repo) -> Self {
        let read_all = |name| {
            let files = repo.files().filter(move |path| paths::name(path) == name && !path.contains("testdata/"));
            files.filter_map(|path| Some((paths::parent(path).to_owned(), ModFile::parse(&repo.read(path)?)))).collect()
        };
        let mut go = Self {
            sources: BTreeMap::new(),
            modules: read_all("go.mod"),
            workspaces: read_all("go.work"),
            steps: BTreeMap::new(),
        };
        go.sources = SOURCES.facts(repo, repo.files().filter(|path| go.is_compiled(path)));
        go.steps = go.find_steps(repo);
        go
    }

    fn tests(&self) -> Vec<TestItem> {
        let item = |file: &str| TestItem {
            group: Some(paths::or_dot(paths::parent(file)).into()),
            ..test_item(file, file, self.module_of(file))
        };
        let step = |(id, step): (&String, &Step)| step_item(id, &step.file, self.module_of(&step.file));
        let suite = |step: &Step| {
            let module = paths::parent(&step.file);
            suite_item(&format!("go test in {}", paths::or_dot(module)), &step.file, module, None)
        };
        let suites = self.steps.values().filter(|step| step.kind == Kind::Module).map(suite);
        self.test_files().map(item).chain(self.steps.iter().map(step)).chain(suites).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.modules.keys().map(String::as_str).collect()
    }

    fn heeds(repo: &Repo, path: &str) -> bool {
        !path.ends_with(".go")
            || paths::is_fixture(path)
            || repo.read_unnoted(path).is_none_or(|text| facts::is_ignored(path, &text))
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        Ok(RunArgs { invocations: self.invocations(repo, request)?, ..RunArgs::default() })
    }

    fn observed(&self, repo: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        self.read_recording(repo, run, results)
    }

    fn installed(_: &Repo, _: &str) -> String {
        super::serve::version_of(&["go", "version"])
    }

    fn toolchain(_: &Repo, _: &str) -> String {
        super::serve::version_of(&[
            "go",
            "env",
            "GOVERSION",
            "GOFLAGS",
            "GOEXPERIMENT",
            "GOOS",
            "GOARCH",
            "CGO_ENABLED",
        ])
    }

    fn results(&self, _: &Repo, run: &Run) -> Ingested {
        results::read(self, run)
    }
}

impl Go {
    fn module_of(&self, path: &str) -> &str {
        paths::nearest(&self.modules, path).map_or("", |(folder, _)| folder)
    }

    /// Whether `./...` in its module takes in the file's folder.
    fn is_matched(&self, file: &str) -> bool {
        let Some((module, manifest)) = paths::nearest(&self.modules, file) else { return false };
        let folder = paths::within(module, paths::parent(file)).unwrap_or_default();
        !manifest.ignores(folder)
            && !paths::parent(folder).split('/').any(|part| part == "vendor")
            && folder.split('/').all(|part| part != "testdata" && !part.starts_with(['_', '.']))
    }

    fn is_compiled(&self, path: &str) -> bool {
        let is_in_module = || paths::nearest(&self.modules, path).is_some() || path.contains("vendor/");
        path.ends_with(".go") && is_in_module() && !paths::name(path).starts_with(['_', '.'])
    }

    /// Those that `./...` matches.
    fn test_files(&self) -> impl Iterator<Item = &str> {
        self.sources
            .iter()
            .filter(|(_, facts)| !facts.tests.is_empty() || facts.hides_tests)
            .map(|(path, _)| path.as_str())
            .filter(|path| self.is_matched(path))
    }

    fn test_files_in<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        self.files_in(folder)
            .filter(|(_, facts)| !facts.tests.is_empty() || facts.hides_tests)
            .map(|(file, _)| file.as_str())
    }

    /// Whether the repository's own code in the tests of these packages can start a program.
    fn may_start_programs<'a>(&'a self, folders: impl IntoIterator<Item = &'a str>) -> bool {
        let mut pending = Vec::from_iter(folders.into_iter().map(|folder| (folder.to_owned(), true)));
        let mut seen = BTreeSet::new();
        while let Some((folder, with_tests)) = pending.pop() {
            let files = self.files_in(&folder).filter(|(file, _)| with_tests || !file.ends_with("_test.go"));
            for import in files.flat_map(|(_, facts)| &facts.imports).filter(|import| seen.insert((*import).clone())) {
                if matches!(import.as_str(), "os/exec" | "C") || import.contains("testscript") {
                    return true;
                }
                let places = self.modules.iter().map(|(root, module)| (root, paths::within(&module.path, import)));
                pending.extend(places.filter_map(|(root, rest)| Some((paths::join(root, rest?)?, false))));
            }
        }
        false
    }

    fn files_in<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a String, &'a Facts)> {
        let below =
            self.sources.range(paths::child(folder, "")..).take_while(move |(path, _)| paths::contains(folder, path));
        below.filter(move |(path, _)| paths::parent(path) == folder)
    }

    /// The workspace that governs a module, with the folders of its modules.
    fn workspace_of(&self, module: &str) -> Option<(&str, Vec<String>)> {
        let (folder, work) = paths::nearest(&self.workspaces, &paths::child(module, "go.mod"))?;
        Some((folder, work.uses.iter().filter_map(|used| paths::join(folder, used)).collect()))
    }
}
