//! JavaScript and TypeScript: imports by oxc, run with Vitest, Jest, Mocha or node:test.

mod catalog;
mod dependencies;
mod discovery;
mod evaluate;
mod facts;
mod faults;
mod lockfiles;
mod named;
mod outline;
mod package;
mod probe;
mod recording;
mod resolve;
mod results;
mod runner;
mod script;
mod tsconfig;

use std::collections::BTreeMap;

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Ingested, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::shared::graph::Graph;
use super::shared::index::{Extractor, Index};
use super::shared::names::{Observed, Syntax};
use super::shared::repo::Repo;
use super::shared::{Change, Language, Run, RunRequest, paths, server, test_item};
use discovery::Suite;
use facts::Facts;
use package::Package;

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "node",
    files: &["*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.mts", "*.cts", "*.vue", "*.svelte"],
    manifests: &["package.json"],
    needs_manifest: true,
    by_products: &["node_modules/"],
    variables: &["NODE_PATH", "NODE_OPTIONS", "NVM_DIR", "VOLTA_HOME"],
    faults: Some(faults::all),
    signals: &[Signal::Coverage, Signal::Complexity, Signal::Deps],
    selects_names: false,
    lockfiles: &["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"],
    catalog: catalog::of,
    start: server::start::<Node>,
};

struct Node {
    sources: BTreeMap<String, Facts>,
    /// By folder.
    packages: BTreeMap<String, Package>,
    suites: Vec<Suite>,
    /// Each test, with the indexes of the suites that run it.
    tests: BTreeMap<String, Vec<usize>>,
}

fn is_source(path: &str) -> bool {
    (super::has_name(ADAPTER.files, path) || matches!(paths::extension(path), "astro" | "mdx"))
        && !path.contains("node_modules/")
        && !path.contains(".yarn/")
}

const SOURCES: Index<Facts> = Index { name: "node", extract: facts::of };

impl Language for Node {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const SYNTAX: Syntax = outline::SYNTAX;

    fn load(repo: &Repo) -> Self {
        let packages = package::find_all(repo);
        let bins = packages.values().flat_map(Package::bins).map(|(_, path)| path);
        let bare_bins: Vec<_> = bins.filter(|path| paths::extension(path).is_empty()).collect();
        let sources = SOURCES
            .facts(repo, repo.files().filter(|path| is_source(path)).chain(bare_bins.iter().map(String::as_str)));
        let mut node = Self { sources, packages, suites: Vec::new(), tests: BTreeMap::new() };
        node.discover(repo);
        node
    }

    fn tests(&self) -> Vec<TestItem> {
        self.tests.keys().map(|file| test_item(file, file, self.folder_of(file))).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.packages.keys().map(String::as_str).collect()
    }

    fn heeds(_: &Repo, path: &str) -> bool {
        !is_source(path) && (!(paths::is_code(path) || path.ends_with(".md")) || paths::is_among_tests(path))
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let mut reply = RunArgs { warnings: self.stale_output(repo, &request.params.selected), ..RunArgs::default() };
        for index in 0..self.suites.len() {
            for tests in request.by(|id| self.tests.get(id)?.contains(&index).then_some(())).into_values() {
                reply.invocations.push(self.invocation(repo, index, tests, request)?);
            }
        }
        Ok(reply)
    }

    fn observed(run: &Run, results: &[CaseResult]) -> Option<Observed> {
        recording::observed(run, results)
    }

    fn installed(repo: &Repo, folder: &str) -> String {
        recording::installed(repo, folder)
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        results::read(self, repo, run)
    }
}

impl Node {
    /// The folder of the file's package.
    fn folder_of(&self, path: &str) -> &str {
        paths::nearest(&self.packages, path).map_or("", |(folder, _)| folder)
    }

    /// The file's package and those around it, the nearest first.
    fn packages_above<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a Package> {
        paths::upwards(paths::parent(path)).filter_map(|folder| self.packages.get(folder))
    }
}
