//! What a language supplies.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;
use tamiz_actors::protocol::{CaseResult, Ingested, Invocation, MeasureParams, Measured, RunArgs, TestItem};

use super::run::{Run, RunRequest, Scratch};
use crate::analysis::files::graph::Graph;
use crate::analysis::recordings::Observed;
use crate::analysis::symbols::resolve::{Resolver, Undivided};
use crate::analysis::symbols::summary::Syntax;
use crate::formats::values::{entries, parse_toml};
use crate::repo::index::Extractor;
use crate::repo::{Listing, Repo, paths};

pub trait Language: Send + 'static {
    const SYNTAX: Syntax;
    const RESOLVER: &dyn Resolver = &Undivided;
    /// Every index that `load` takes facts from.
    const INDEXES: &[&dyn Extractor];
    /// Variables that give its runners options. While one is set, every suite is in doubt.
    const OPTION_VARIABLES: &[&str] = &[];
    /// Whether all that `load` reads comes through `Repo`, so that its tests, graph and listings can be cached.
    const IS_CACHED: bool = true;

    /// Reads the repository. What cannot be read or parsed must widen the selection, not fail.
    fn load(repo: &Repo) -> Self;

    /// Its tests, and with them its steps, its suites and the files that no runner claims.
    fn tests(&self) -> Vec<TestItem>;

    /// The folders of its packages; the root is the empty string.
    fn components(&self) -> Vec<&str>;

    /// What the user should know of any selection. Only a language that is not cached is asked.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether `link` needs to know that this file changed. The graph of any other change is the same, and is cached.
    fn heeds(_repo: &Repo, path: &str) -> bool {
        !(Self::SYNTAX.reads)(path) || paths::is_fixture(path)
    }

    /// Of the changed files that it does not heed otherwise, those that `link` needs to know of for what they were.
    fn heeds_by_comparison<'a>(_: &Repo, _changed: &'a [String]) -> Vec<&'a String> {
        Vec::new()
    }

    /// Adds what depends on what. `change` has the files that it heeds and those that were deleted. Here `repo` also lists the deleted files.
    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph);

    /// The source files that shape the list of a suite that is in doubt. What they import counts too.
    fn listing_inputs(&self, _: &Repo, _suite: &str) -> Vec<String> {
        Vec::new()
    }

    /// The command that makes the runner of a suite that is in doubt list its tests. `args` are the user's.
    fn listing_command(&self, _: &Repo, suite: &str, _args: &[String], _: &Scratch) -> Result<Invocation> {
        anyhow::bail!("{suite} is no suite that is in doubt")
    }

    /// Reads what that command left. The next `load` finds the answer in `Repo::listings`.
    fn listing(&self, _: &Repo, _suite: &str, _: &Run) -> Listing {
        Listing::default()
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs>;

    fn results(&self, repo: &Repo, run: &Run) -> Ingested;

    /// Mutates the given lines with a tool. With `run`, reads what that tool left.
    fn mutation(&self, _: &Repo, _: &MeasureParams, _: &Scratch, _run: Option<&Run>) -> Result<Measured> {
        anyhow::bail!("there is no mutation tool for this language")
    }

    /// What its recorder saw, if the run had one.
    fn observed(&self, _: &Repo, _: &Run, _results: &[CaseResult]) -> Option<Observed> {
        None
    }

    /// Whether the user has said that no case needs what another of its file leaves behind.
    fn has_independent_cases(_: &Repo) -> bool {
        false
    }

    /// Text that differs if the tools or packages that run the tests of a folder do.
    fn installed(repo: &Repo, folder: &str) -> String;

    /// `installed` without the versions of the repository's own packages. Only a language whose recorder sees a test ask
    /// for such a version can give it.
    fn without_versions(_: &Repo, _folder: &str) -> Option<String> {
        None
    }

    /// A manifest without its version and its other metadata. This too needs a recorder that sees a test ask for those.
    fn without_metadata(_: &Repo, _path: &str) -> Option<String> {
        None
    }

    /// What must be the same for a pass to be reused. Beyond `installed`, it sees behind a version manager, and has the
    /// options that the tools take from outside the repository.
    fn toolchain(repo: &Repo, folder: &str) -> String {
        Self::installed(repo, folder)
    }
}

#[derive(Default)]
pub struct Change {
    pub files: BTreeSet<String>,
    pub declared_inert: BTreeSet<String>,
}

impl Change {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// The changed files that a package may read without naming them.
    pub fn possible_data(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|path| {
            !self.declared_inert.contains(*path) && (paths::is_fixture(path) || !paths::is_about_the_project(path))
        })
    }
}

/// Whether some adapter has a `build_command`, which may install a program from sources that no test is seen to read.
pub fn has_build_command(repo: &Repo) -> bool {
    let config = repo.read_unnoted("tamiz.toml").and_then(|text| parse_toml(&text)).unwrap_or_default();
    entries(&config["adapters"]).any(|(_, adapter)| adapter["build_command"].is_string())
}

/// The value of a key under `[adapters.NAME]` in tamiz.toml, which the host has already checked.
pub fn setting(repo: &Repo, adapter: &str, key: &str) -> Value {
    let config = repo.read("tamiz.toml").and_then(|text| parse_toml(&text)).unwrap_or_default();
    config["adapters"][adapter][key].clone()
}
