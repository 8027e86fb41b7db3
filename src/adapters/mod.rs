//! The built-in adapters. Each language describes itself with a `BuiltIn`, and `registry` lists them.

mod cmake;
mod dotnet;
mod go;
mod imports;
mod jvm;
mod node;
#[cfg(test)]
mod properties;
mod python;
mod registry;
mod rust;
mod serve;
mod suites;
mod syntax;
mod syntax_faults;
pub mod tracer;
mod unknown;

use tamiz_actors::Adapter;
use tamiz_actors::protocol::{Signal, Signals};

use crate::repo::{Repo, paths};
pub use registry::{
    BUILT_IN, WITH_PACKAGES, by_products, covering, find, has_manifest, is_needed_manifest, names, serve,
    toolchain_variables,
};
pub use serve::faults::{Fault, FaultKind};
pub use serve::prefix::enter;
pub use serve::tools::Needed;
pub use suites::{Declaration, proposals};
pub use unknown::unknown_tests;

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
    by_products: &'static [&'static str],
    /// Environment variables that locate its toolchain.
    variables: &'static [&'static str],
    /// From a file's path and text, the faults that an audit can seed in it.
    pub faults: Option<fn(&str, &str) -> Vec<Fault>>,
    /// The signals that it measures, beside `test` and `size`.
    signals: &'static [Signal],
    /// Whether it can run the cases that have a name.
    selects_names: bool,
    /// Whether it has a recorder.
    pub records: bool,
    /// Whether it can leave single cases of a test out.
    pub skips_cases: bool,
    pub lockfiles: &'static [&'static str],
    /// The tools that the package in a folder needs.
    pub catalog: fn(&Repo, &str) -> Vec<Needed>,
    start: fn(serve::server::Setup) -> Box<dyn Adapter>,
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
        paths::has_name(self.manifests, path) && !paths::is_fixture(path)
    }

    pub fn has_work_in(&self, files: &[String]) -> bool {
        let signs = if self.needs_manifest { self.manifests } else { self.files };
        // A language that is absent is looked for in every path. Most paths are ruled out by their last two letters.
        let tail = |name: &str| name.as_bytes().last_chunk::<2>().copied().filter(|tail| !tail.contains(&b'*'));
        let tails: Option<Vec<_>> = signs.iter().map(|sign| tail(sign)).collect();
        let may_fit = |path: &&String| tails.as_ref().zip(tail(path)).is_none_or(|(tails, own)| tails.contains(&own));
        let is_sign = |path: &String| paths::has_name(signs, path) && !(self.needs_manifest && paths::is_fixture(path));
        files.iter().filter(may_fit).any(is_sign)
    }
}
