//! JavaScript and TypeScript: imports by oxc, run by each package's own test script.

mod amend;
mod catalog;
mod command;
mod dependencies;
mod discovery;
mod evaluate;
mod facts;
mod faults;
mod lockfiles;
mod named;
mod package;
mod prerequisites;
mod probe;
mod projects;
mod recording;
mod resolve;
mod results;
mod runner;
mod sass;
mod scratch;
mod script;
mod stale;
mod starters;
mod steps;
mod suite;
mod symbols;
mod tap;
mod test_links;
mod tsconfig;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use tamiz_actors::protocol::{CaseResult, Ingested, Invocation, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::serve::{Change, Language, Run, RunRequest, Scratch, server};
use crate::analysis::files::graph::Graph;
use crate::analysis::files::scripts::{self, Interpreter};
use crate::analysis::recordings::Observed;
use crate::analysis::symbols::resolve::Resolver;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Listing, Repo, paths};
use discovery::TestScript;
use facts::Facts;
use package::Package;
use suite::Suite;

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
    records: true,
    skips_cases: false,
    lockfiles: &["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"],
    catalog: catalog::of,
    start: server::start::<Node>,
};

pub(super) struct Node {
    sources: BTreeMap<String, Facts>,
    /// By folder.
    packages: BTreeMap<String, Package>,
    scripts: Vec<TestScript>,
    /// The test files of all scripts.
    tests: BTreeSet<String>,
}

fn is_source(path: &str) -> bool {
    (paths::has_name(ADAPTER.files, path) || matches!(paths::extension(path), "astro" | "mdx")) && !is_installed(path)
}

fn is_installed(path: &str) -> bool {
    path.contains("node_modules/") || path.contains(".yarn/")
}

/// The source files whose names do not show it. A manifest's `bin` counts even with no `#!` line, as `node` runs it.
fn programs(repo: &Repo, packages: &BTreeMap<String, Package>) -> BTreeSet<String> {
    let bins = packages.values().flat_map(Package::bins).map(|(_, path)| path);
    let scripts = scripts::all(repo).into_iter().filter(|(_, interpreter)| *interpreter == Interpreter::Node);
    let scripts = scripts.map(|(path, _)| path).filter(|path| !is_installed(path));
    scripts.chain(bins.filter(|path| paths::extension(path).is_empty())).collect()
}

const SOURCES: Index<Facts> = Index { name: "node", extract: facts::of };

impl Language for Node {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES, &sass::LOADED, &lockfiles::INSTALLED];
    const SYNTAX: Syntax = symbols::SYNTAX;
    const RESOLVER: &dyn Resolver = &symbols::NodeResolver;

    fn load(repo: &Repo) -> Self {
        let packages = package::find_all(repo);
        let programs = programs(repo, &packages);
        let sources = SOURCES.facts(repo, repo.files().filter(|path| is_source(path) || programs.contains(*path)));
        let mut node = Self { sources, packages, scripts: Vec::new(), tests: BTreeSet::new() };
        node.scripts = node.discover(repo);
        node.tests = node.scripts.iter().flat_map(|script| &script.tests).cloned().collect();
        node
    }

    fn tests(&self) -> Vec<TestItem> {
        self.items()
    }

    fn components(&self) -> Vec<&str> {
        self.packages.keys().map(String::as_str).collect()
    }

    fn heeds(_: &Repo, path: &str) -> bool {
        !is_source(path) && (!(paths::is_code(path) || path.ends_with(".md")) || paths::is_among_tests(path))
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
        sass::link(repo, graph);
    }

    fn listing_inputs(&self, _: &Repo, suite: &str) -> Vec<String> {
        let projects = || self.suites().filter(|other| other.id == suite).flat_map(|suite| &suite.projects);
        // Playwright loads its files to list them, and in-source tests show only in a file's text.
        let reads_sources = self.suites().filter(|other| other.id == suite).any(|suite| {
            suite.command.runner == command::Runner::Playwright || suite.settings_text().contains("includeSource")
        });
        let sources = self.sources.keys().filter(|file| reads_sources || named::is_config(file));
        projects().flat_map(|project| &project.config_files).chain(sources).cloned().collect()
    }

    fn listing_command(&self, repo: &Repo, suite: &str, args: &[String], scratch: &Scratch) -> Result<Invocation> {
        let script = self.scripts.iter().find(|script| script.suites.iter().any(|other| other.id == suite));
        self.listing_invocation(repo, script.with_context(|| format!("{suite} is not known"))?, suite, args, scratch)
    }

    fn listing(&self, repo: &Repo, _: &str, run: &Run) -> Listing {
        results::listing(repo, run)
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        self.invocations(repo, request)
    }

    fn observed(&self, _: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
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
    fn suites(&self) -> impl Iterator<Item = &Suite> {
        self.scripts.iter().flat_map(|script| &script.suites)
    }

    /// Whether anything that runs can fail over a type. Any step of a script may be a compiler.
    fn checks_types(&self) -> bool {
        self.scripts
            .iter()
            .any(|script| script.step.is_some() || script.whole.is_some() || !script.prerequisites.is_empty())
            || self.suites().flat_map(|suite| &suite.projects).any(|project| project.checks_types)
    }

    /// The folder of the file's package.
    fn folder_of(&self, path: &str) -> &str {
        paths::nearest(&self.packages, path).map_or("", |(folder, _)| folder)
    }

    /// The file's package and those around it, the nearest first.
    fn packages_above<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a Package> {
        paths::upwards(paths::parent(path)).filter_map(|folder| self.packages.get(folder))
    }
}
