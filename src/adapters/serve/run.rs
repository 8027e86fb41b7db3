//! A request to run tests, and what that run left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use tamiz_actors::protocol::{CaseResult, FinishedRun, Ingested, Outcome, RunArgsParams};

use crate::formats::results::case;
use crate::formats::{console, reports};
use crate::repo::paths;

/// A file beside a recorder's folder, which is written just before the run.
const START_MARK: &str = "started";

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

pub struct Scratch(pub(super) PathBuf);

impl Scratch {
    pub fn path(&self, name: &str) -> String {
        self.0.join(name).to_string_lossy().into()
    }

    /// A new folder for a recorder's files.
    pub fn recordings(&self) -> Result<String> {
        std::fs::create_dir(self.0.join("recorded")).with_context(|| format!("cannot write in {}", self.path("")))?;
        self.write(START_MARK, "")?;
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
    pub(super) console_file: PathBuf,
    /// Each report's path and content.
    pub reports: Vec<(String, String)>,
    pub exit_code: Option<i32>,
    /// Each report file that could not be read, with the reason.
    pub(super) unread: Vec<(String, String)>,
}

impl Run {
    pub fn read(run: FinishedRun) -> Self {
        let (mut reports, mut unread) = (Vec::new(), Vec::new());
        for path in run.reports {
            let text = reports::read(&path).inspect_err(|cause| unread.push((path.clone(), cause.clone())));
            reports.push((path, text.unwrap_or_default()));
        }
        let console_file = PathBuf::from(run.console);
        let console = console::tail(&console_file);
        Self { console, console_file, tests: run.tests, reports, exit_code: run.exit_code, unread }
    }

    /// A failure may stand in the part of a report that cannot be read, so such a run never passes.
    pub fn account_for_unreadable(&self, ingested: &mut Ingested) {
        let of_results = self.reports.iter().filter(|(path, _)| reports::holds_results(path));
        let unparsed = of_results.filter_map(|(path, text)| Some((path.clone(), reports::fault(path, text)?)));
        let mut faults = self.unread.iter().filter(|(path, _)| reports::holds_results(path)).cloned().chain(unparsed);
        let Some((path, cause)) = faults.next() else { return };
        let name = paths::name(&path);
        let message = format!("the report {name} cannot be read ({cause}), so results may be lost");
        match self.exit_code {
            Some(0) => ingested.per_test_results.push(CaseResult {
                test_id: name.into(),
                outcome: Outcome::Missing,
                error_text: Some(message),
                ..CaseResult::default()
            }),
            Some(_) => _ = ingested.runner_error.get_or_insert(message),
            // The runner was ended, which explains the report and is told by the host.
            None => {}
        }
    }

    /// The whole console output, line by line. It may be larger than memory, so keep only a bounded part.
    pub fn console_lines(&self) -> impl Iterator<Item = String> + use<> {
        console::lines(&self.console_file)
    }

    /// What a recorder wrote: each file's name without its ending, and its content.
    pub fn recorded(&self) -> impl Iterator<Item = (&str, &str)> {
        self.reports.iter().filter_map(|(path, text)| Some((paths::name(path).strip_suffix(".seen")?, text.as_str())))
    }

    /// Milliseconds since the Unix epoch. `None` if nothing was recorded.
    pub fn recording_started_ms(&self) -> Option<u64> {
        let (path, _) = self.reports.iter().find(|(path, _)| paths::name(paths::parent(path)) == "recorded")?;
        let mark = Path::new(path).ancestors().nth(2)?.join(START_MARK).metadata().ok()?;
        Some(mark.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64 + 1)
    }

    /// Gives each test that has no result a skipped one, where the runner is known to have passed it over.
    pub fn skip_rest(&self, results: &mut Vec<CaseResult>, was_passed_over: impl Fn(&str) -> bool) {
        let reported: BTreeSet<_> = results.iter().filter_map(|result| result.node_id.clone()).collect();
        let rest = self.tests.iter().filter(|test| !reported.contains(*test) && was_passed_over(test));
        results.extend(rest.map(|test| case(test, "", Outcome::Skipped)));
    }
}
