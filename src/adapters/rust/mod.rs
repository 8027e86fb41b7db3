//! Rust: Cargo's packages and targets, read from the manifests and run with cargo test or nextest.
//!
//! Nothing is narrowed inside a target: a trait impl affects code that never names its module.

mod catalog;
mod dependencies;
mod discovery;
mod facts;
mod lockfile;
mod mutation;
mod package;
mod results;
mod runner;

use std::collections::BTreeMap;

use anyhow::Result;
use tamiz_actors::protocol::{Ingested, MeasureParams, Measured, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::shared::graph::Graph;
use super::shared::index::{Extractor, Index};
use super::shared::names::Syntax;
use super::shared::repo::Repo;
use super::shared::{Change, Language, Run, RunRequest, Scratch, server, test_item};
use discovery::{Target, Unit};
use facts::Facts;
use package::Package;

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "rust",
    files: &["*.rs"],
    manifests: &["Cargo.toml"],
    needs_manifest: true,
    by_products: &[
        "/target/",
        "**/target/debug/",
        "**/target/release/",
        "**/target/tmp/",
        "**/target/nextest/",
        ".rustc_info.json",
        "CACHEDIR.TAG",
    ],
    variables: &[
        "CARGO_HOME",
        "CARGO_TARGET_*",
        "CARGO_BUILD_JOBS",
        "RUSTUP_HOME",
        "RUSTUP_TOOLCHAIN",
        "RUST_TEST_THREADS",
        "NEXTEST_TEST_THREADS",
    ],
    faults: None,
    signals: &[Signal::Coverage, Signal::Complexity, Signal::Mutation],
    selects_names: false,
    lockfiles: &["Cargo.lock"],
    catalog: catalog::of,
    start: server::start::<Rust>,
};

struct Rust {
    sources: BTreeMap<String, Facts>,
    /// By folder. A virtual workspace is a package without a name.
    packages: BTreeMap<String, Package>,
    targets: Vec<Target>,
    tests: BTreeMap<String, Unit>,
}

const SOURCES: Index<Facts> = Index { name: "rust", extract: |_, text| facts::of(text) };

impl Language for Rust {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const SYNTAX: Syntax = Syntax::undivided(|path| path.ends_with(".rs"), facts::outline);

    fn load(repo: &Repo) -> Self {
        let packages = package::find_all(repo);
        let is_vendored = |path: &str| {
            path.contains("vendor/")
                && super::paths::upwards(path).any(|folder| repo.has_in(folder, package::VENDOR_MARK))
        };
        let sources = SOURCES.facts(repo, repo.files().filter(|path| path.ends_with(".rs") && !is_vendored(path)));
        let targets: Vec<_> =
            packages.values().flat_map(|package| discovery::targets(repo, package, &sources)).collect();
        let tests = discovery::units(&targets, &packages, &sources);
        Self { sources, packages, targets, tests }
    }

    fn tests(&self) -> Vec<TestItem> {
        let item = |(id, unit): (&String, &Unit)| {
            let target = &self.targets[unit.targets[0]];
            let group = if unit.is_doc { discovery::doc_id(&target.root) } else { target.root.clone() };
            TestItem { group: Some(group), ..test_item(id, &unit.file, &target.package) }
        };
        self.tests.iter().map(item).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.packages.keys().map(String::as_str).collect()
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let workspace_and_kind = |id: &str| {
            let unit = self.tests.get(id)?;
            Some((self.packages[&self.targets[unit.targets[0]].package].workspace.as_deref()?, unit.is_doc))
        };
        let invocation = |((workspace, is_doc), tests)| self.invocation(repo, workspace, is_doc, tests, request);
        Ok(RunArgs {
            invocations: request.by(workspace_and_kind).into_iter().map(invocation).collect::<Result<_>>()?,
            ..RunArgs::default()
        })
    }

    fn mutation(&self, repo: &Repo, params: &MeasureParams, scratch: &Scratch, run: Option<&Run>) -> Result<Measured> {
        mutation::measure(self, repo, params, scratch, run)
    }

    fn installed(_: &Repo, _: &str) -> String {
        super::shared::version_of(&["rustc", "--version"])
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        results::read(self, repo, run)
    }
}
