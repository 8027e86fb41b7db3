//! What the languages have in common. A language supplies facts; this code turns them into answers.

pub mod assets;
mod cache;
mod console;
pub mod coverage;
pub mod excerpt;
pub mod faults;
pub mod graph;
pub mod index;
pub mod junit;
mod linked;
pub mod listing;
pub mod literals;
pub mod lockfile;
pub mod measure;
mod mentions;
pub mod names;
pub mod nesting;
pub mod options;
pub mod paths;
mod plain_host;
pub mod repo;
mod reports;
mod selection;
pub mod server;
mod snapshot;
mod spread;
pub mod syntax;
pub mod tools;
pub mod xml;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use tamiz_actors::protocol::{
    CaseResult, Ingested, Invocation, MeasureParams, Measured, Outcome, Role, RunArgs, RunArgsParams, TestItem,
};

use graph::Graph;
use repo::Repo;
pub use reports::json_lines;

pub trait Language: Send + 'static {
    const SYNTAX: names::Syntax;
    /// Every index that `load` takes facts from.
    const INDEXES: &[&dyn index::Extractor];
    /// Variables that give its runners options. While one is set, every suite is in doubt.
    const OPTION_VARIABLES: &[&str] = &[];

    /// Reads the repository. What cannot be read or parsed must widen the selection, not fail.
    fn load(repo: &Repo) -> Self;

    /// Its tests, and with them its steps, its suites and the files that no runner claims.
    fn tests(&self) -> Vec<TestItem>;

    /// The folders of its packages; the root is the empty string.
    fn components(&self) -> Vec<&str>;

    /// Whether `link` needs to know that this file changed. The graph of any other change is the same, and is cached.
    fn heeds(_repo: &Repo, path: &str) -> bool {
        !(Self::SYNTAX.reads)(path) || paths::is_fixture(path)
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
    fn listing(&self, _: &Repo, _suite: &str, _: &Run) -> listing::Listing {
        listing::Listing::default()
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs>;

    fn results(&self, repo: &Repo, run: &Run) -> Ingested;

    /// Mutates the given lines with a tool. With `run`, reads what that tool left.
    fn mutation(&self, _: &Repo, _: &MeasureParams, _: &Scratch, _run: Option<&Run>) -> Result<Measured> {
        anyhow::bail!("there is no mutation tool for this language")
    }

    /// What its recorder saw, if the run had one.
    fn observed(_run: &Run, _results: &[CaseResult]) -> Option<names::Observed> {
        None
    }

    /// Text that differs if the tools or packages that run the tests of a folder do.
    fn installed(repo: &Repo, folder: &str) -> String;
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

pub struct RunRequest {
    pub params: RunArgsParams,
    pub scratch: PathBuf,
}

impl RunRequest {
    /// The selected tests, gathered by whatever `key` gives for each known one.
    pub fn by<K: Ord>(&self, key: impl Fn(&str) -> Option<K>) -> BTreeMap<K, Vec<String>> {
        let mut groups: BTreeMap<K, Vec<String>> = BTreeMap::new();
        for id in &self.params.selected {
            if let Some(key) = key(id) {
                groups.entry(key).or_default().push(id.clone());
            }
        }
        groups
    }

    /// How many workers the runner must keep to, if that is fewer than it would take by itself.
    pub fn worker_limit(&self) -> Option<usize> {
        self.params
            .workers
            .filter(|workers| *workers < std::thread::available_parallelism().map_or(usize::MAX, usize::from))
    }

    /// A new folder for one invocation's helpers and reports.
    pub fn new_folder(&self) -> Result<Scratch> {
        let folder = tempfile::tempdir_in(&self.scratch)
            .with_context(|| format!("cannot write in {}", self.scratch.display()))?;
        Ok(Scratch(folder.keep()))
    }
}

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn path(&self, name: &str) -> String {
        self.0.join(name).to_string_lossy().into()
    }

    /// A new folder for a recorder's files.
    pub fn recordings(&self) -> Result<String> {
        std::fs::create_dir(self.0.join("recorded")).with_context(|| format!("cannot write in {}", self.path("")))?;
        Ok(self.path("recorded"))
    }

    pub fn write(&self, name: &str, content: &str) -> Result<String> {
        std::fs::write(self.0.join(name), content).with_context(|| format!("cannot write {}", self.path(name)))?;
        Ok(self.path(name))
    }
}

/// What one invocation left behind.
pub struct Run {
    pub tests: Vec<String>,
    /// The end of the console output. `console_lines` has all of it.
    pub console: String,
    console_file: PathBuf,
    /// Each report's path and content.
    pub reports: Vec<(String, String)>,
    pub exit_code: Option<i32>,
    /// Each report file that could not be read, with the reason.
    unread: Vec<(String, String)>,
}

impl Run {
    /// The whole console output, line by line. It may be larger than memory, so keep only a bounded part.
    pub fn console_lines(&self) -> impl Iterator<Item = String> + use<> {
        console::lines(&self.console_file)
    }

    /// Gives each test that has no result a skipped one, where the runner is known to have passed it over.
    pub fn skip_rest(&self, results: &mut Vec<CaseResult>, was_passed_over: impl Fn(&str) -> bool) {
        let reported: BTreeSet<_> = results.iter().filter_map(|result| result.node_id.clone()).collect();
        let rest = self.tests.iter().filter(|test| !reported.contains(*test) && was_passed_over(test));
        results.extend(rest.map(|test| case(test, "", Outcome::Skipped)));
    }
}

/// The result of the case `name` of a test; with no name, of the test as a whole.
pub fn case(test: &str, name: &str, outcome: Outcome) -> CaseResult {
    let test_id = if name.is_empty() { test.into() } else { format!("{test}::{name}") };
    CaseResult { test_id, outcome, node_id: Some(test.into()), ..CaseResult::default() }
}

pub fn ingested(per_test_results: Vec<CaseResult>) -> Ingested {
    Ingested { per_test_results, ..Ingested::default() }
}

pub fn test_item(id: &str, file: &str, component: &str) -> TestItem {
    TestItem {
        node_id: id.into(),
        suite_kind: "unit".into(),
        file: file.into(),
        component: Some(paths::or_dot(component).into()),
        ..TestItem::default()
    }
}

/// Work of the project's test command that is no test. `file` is the manifest or the source that it is about.
pub fn step_item(id: &str, file: &str, component: &str) -> TestItem {
    TestItem { role: Role::Step, ..test_item(id, file, component) }
}

/// A runner whose tests lie in `folder`. Its id reads like `pytest in api`, and `file` is what configures it.
pub fn suite_item(id: &str, file: &str, folder: &str, doubt: Option<String>) -> TestItem {
    TestItem { role: Role::Suite, doubt, ..test_item(id, file, folder) }
}

pub fn unclaimed_item(file: &str) -> TestItem {
    TestItem { role: Role::Unclaimed, component: None, ..test_item(file, file, "") }
}

/// An invocation of a runner that is parallel by itself, or the reason why it cannot start.
pub fn invocation(argv: Vec<String>, cwd: &str, tests: Vec<String>) -> Invocation {
    let program = argv.first().filter(|program| !program.contains('/') && !is_on_path(program));
    let unavailable = program.map(|program| format!("{program} is not on PATH; install it"));
    Invocation { argv, cwd: cwd.into(), tests, parallel: true, unavailable, ..Invocation::default() }
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    which::which(program).ok()
}

pub fn is_on_path(program: &str) -> bool {
    find_on_path(program).is_some()
}

/// All that a command prints, asked once. Empty if it cannot be started.
pub fn version_of(argv: &[&str]) -> String {
    static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let ask = || {
        let output = Command::new(argv[0]).args(&argv[1..]).stdin(Stdio::null()).output();
        output
            .map(|output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
            .unwrap_or_default()
    };
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(argv.join(" ")).or_insert_with(ask).clone()
}
