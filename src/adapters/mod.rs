//! The built-in adapters. This registry is the one place to touch when adding a language.

mod dotnet;
mod go;
mod jvm;
mod nesting;
mod node;
mod python;
mod rust;
mod serve;
mod syntax;
mod unknown;

use std::path::Path;

use anyhow::{Context, Result};
use tamiz_actors::Adapter;
use tamiz_actors::protocol::{Signal, Signals};

use crate::repo::{Repo, paths};
pub use serve::faults::{Fault, FaultKind};
pub use serve::tools::Needed;
pub use unknown::unknown_tests;

pub const BUILT_IN: &[BuiltIn] =
    &[dotnet::ADAPTER, go::ADAPTER, jvm::ADAPTER, node::ADAPTER, python::ADAPTER, rust::ADAPTER];

/// Variables in which runners and their plugins look for a seed.
pub const SEED_VARIABLES: &[&str] = &["PYTHONHASHSEED", "PROPTEST_RNG_SEED"];

pub struct BuiltIn {
    pub name: &'static str,
    /// Its source files, each as `*.extension`.
    pub files: &'static [&'static str],
    /// The names, or with `*` the endings, of the files that make a folder a package.
    manifests: &'static [&'static str],
    /// Whether its sources can be tested where there is no manifest.
    needs_manifest: bool,
    /// Untracked files that its tools leave behind, as ignore patterns.
    pub by_products: &'static [&'static str],
    /// Environment variables that locate its toolchain.
    variables: &'static [&'static str],
    /// From a file's path and text, the faults that an audit can seed in it.
    pub faults: Option<fn(&str, &str) -> Vec<Fault>>,
    /// The signals that it measures, beside `test` and `size`.
    signals: &'static [Signal],
    /// Whether it can run the cases that have a name.
    selects_names: bool,
    pub lockfiles: &'static [&'static str],
    /// The tools that the package in a folder needs.
    pub catalog: fn(&Repo, &str) -> Vec<Needed>,
    start: fn(&'static str) -> Box<dyn Adapter>,
}

impl BuiltIn {
    pub fn signals(&self) -> Signals {
        let selectors = |signal: &Signal| match signal {
            Signal::Test if self.selects_names => &["file", "package", "name"][..],
            _ => &["file", "package"],
        };
        let named =
            |signal: &Signal| (signal.as_str().into(), selectors(signal).iter().map(|name| (*name).into()).collect());
        [Signal::Test, Signal::Size].iter().chain(self.signals).map(named).collect()
    }

    pub fn is_manifest(&self, path: &str) -> bool {
        has_name(self.manifests, path) && !paths::is_fixture(path)
    }

    pub fn has_work_in(&self, files: &[String]) -> bool {
        let signs = if self.needs_manifest { self.manifests } else { self.files };
        files.iter().any(|path| has_name(signs, path) && !(self.needs_manifest && paths::is_fixture(path)))
    }
}

fn has_name(names: &[&str], path: &str) -> bool {
    let own = paths::name(path);
    names.iter().any(|name| name.strip_prefix('*').map_or(own == *name, |ending| own.ends_with(ending)))
}

pub fn find(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|built_in| built_in.name == name)
}

pub fn names() -> String {
    BUILT_IN.iter().map(|built_in| built_in.name).collect::<Vec<_>>().join(", ")
}

/// The adapter that answers for a file of this name.
pub fn covering(path: &str) -> Option<&'static str> {
    let covers = |built_in: &&BuiltIn| has_name(built_in.files, path) || has_name(built_in.manifests, path);
    BUILT_IN.iter().find(covers).map(|built_in| built_in.name)
}

/// Whether the command starts one of testaruda's adapters for a language that is built in.
pub fn replaces_command(command: &str) -> bool {
    let program = paths::name(command.split(' ').next().unwrap_or_default());
    matches!(program, "testaruda-adapter-python" | "testaruda-adapter-rust" | "testaruda-adapter-typescript" | "titi")
}

/// Whether an adapter finds no tests without a file of this name.
pub fn is_needed_manifest(path: &str) -> bool {
    BUILT_IN.iter().any(|built_in| built_in.needs_manifest && built_in.is_manifest(path))
}

pub fn has_manifest(folder: &Path) -> bool {
    let is_manifest = |name: &str| BUILT_IN.iter().any(|built_in| has_name(built_in.manifests, name));
    folder.read_dir().into_iter().flatten().flatten().any(|entry| is_manifest(&entry.file_name().to_string_lossy()))
}

pub fn toolchain_variables() -> impl Iterator<Item = &'static str> {
    let others = ["JULIA_DEPOT_PATH", "JULIA_PROJECT", "JULIA_LOAD_PATH", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR"];
    BUILT_IN.iter().flat_map(|built_in| built_in.variables).copied().chain(others)
}

pub fn serve(name: &str) -> Result<()> {
    let built_in =
        find(name).with_context(|| format!("there is no built-in adapter `{name}`; choose one of {}", names()))?;
    // Parsers and the walks over their trees recurse as deeply as the source nests.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(512 << 20).build()?;
    pool.install(|| {
        let mut adapter = (built_in.start)(built_in.name);
        let served = tamiz_actors::serve(adapter.as_mut(), std::io::stdin().lock(), std::io::stdout().lock());
        // Freeing a large graph piece by piece would only keep the host waiting.
        std::mem::forget(adapter);
        Ok(served?)
    })
}
