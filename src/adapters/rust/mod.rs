//! Rust: Cargo's packages and targets, read from the manifests and run with cargo test or nextest.

mod catalog;
mod dependencies;
mod discovery;
mod facts;
mod faults;
mod lockfile;
mod mutation;
mod package;
mod recording;
mod results;
mod runner;
mod steps;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Ingested, MeasureParams, Measured, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::serve::{
    Change, Language, Run, RunRequest, Scratch, server, step_item, suite_item, test_item, unclaimed_item,
};
use crate::analysis::files::graph::Graph;
use crate::analysis::recordings::Observed;
use crate::analysis::symbols::resolve::Resolver;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Repo, paths};
use discovery::{Target, Unit};
use facts::Facts;
use package::Package;
use steps::Step;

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
        "default_*.profraw",
        ".rustc_info.json",
        "CACHEDIR.TAG",
    ],
    variables: &[
        "CARGO_HOME",
        "CARGO_TARGET_*",
        "CARGO_BUILD_JOBS",
        "CARGO_BUILD_TARGET",
        "LLVM_COV",
        "LLVM_PROFDATA",
        "LLVM_PROFILE_FILE",
        "RUSTC_WORKSPACE_WRAPPER",
        "RUSTUP_HOME",
        "RUSTUP_TOOLCHAIN",
        "RUST_TEST_THREADS",
        "NEXTEST_TEST_THREADS",
    ],
    faults: Some(faults::all),
    signals: &[Signal::Coverage, Signal::Complexity, Signal::Mutation],
    selects_names: false,
    records: true,
    skips_cases: false,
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
    steps: BTreeMap<String, Step>,
}

const SOURCES: Index<Facts> = Index { name: "rust", extract: |_, text| facts::of(text) };

impl Language for Rust {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const RESOLVER: &dyn Resolver = &summary::RustResolver;
    const SYNTAX: Syntax = Syntax {
        name: "rust",
        reads: |path| path.ends_with(".rs"),
        summarize: summary::summarize,
        literals: |_, text| facts::of(text).literals,
    };

    fn load(repo: &Repo) -> Self {
        let packages = package::find_all(repo);
        let is_vendored = |path: &str| {
            path.contains("vendor/") && paths::upwards(path).any(|folder| repo.has_in(folder, package::VENDOR_MARK))
        };
        let sources = SOURCES.facts(repo, repo.files().filter(|path| path.ends_with(".rs") && !is_vendored(path)));
        let targets: Vec<_> =
            packages.values().flat_map(|package| discovery::targets(repo, package, &sources)).collect();
        let tests = discovery::units(&targets, &packages, &sources);
        let mut rust = Self { sources, packages, targets, tests, steps: BTreeMap::new() };
        rust.steps = rust.find_steps(repo);
        rust
    }

    fn tests(&self) -> Vec<TestItem> {
        let item = |(id, unit): (&String, &Unit)| {
            let target = &self.targets[unit.targets[0]];
            let group = if unit.is_doc { discovery::doc_id(&target.root) } else { target.root.clone() };
            TestItem { group: Some(group), ..test_item(id, &unit.file, &target.package) }
        };
        let step = |(id, step): (&String, &Step)| match step {
            Step::Manifests(root) | Step::Tests(root) => step_item(id, &paths::child(root, "Cargo.toml"), root),
            Step::Library(index) | Step::Example(index) => {
                step_item(id, &self.targets[*index].root, &self.targets[*index].package)
            }
        };
        let suite = |root: &str| {
            let flag = if self.takes_all_members(root) { " --workspace" } else { "" };
            suite_item(
                &format!("cargo test{flag} in {}", paths::or_dot(root)),
                &paths::child(root, "Cargo.toml"),
                root,
                None,
            )
        };
        let left_out = self.targets.iter().filter(|target| !self.packages[&target.package].is_tested);
        let unclaimed: BTreeSet<_> = left_out
            .flat_map(|target| target.files.keys())
            .filter(|file| self.sources[*file].has_tests && !self.tests.contains_key(*file) && !paths::is_fixture(file))
            .collect();
        let others = self.workspaces().map(suite).chain(unclaimed.into_iter().map(|file| unclaimed_item(file)));
        self.tests.iter().map(item).chain(self.steps.iter().map(step)).chain(others).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.packages.keys().map(String::as_str).collect()
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        self.invocations(repo, request)
    }

    fn observed(&self, repo: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        self.read_recording(repo, run, results)
    }

    fn mutation(&self, repo: &Repo, params: &MeasureParams, scratch: &Scratch, run: Option<&Run>) -> Result<Measured> {
        mutation::measure(self, repo, params, scratch, run)
    }

    fn installed(_: &Repo, _: &str) -> String {
        super::serve::version_of(&["rustc", "--version"])
    }

    fn toolchain(repo: &Repo, folder: &str) -> String {
        Self::installed(repo, folder) + &runner::cargo_config(repo, folder)
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        results::read(self, repo, run)
    }
}
