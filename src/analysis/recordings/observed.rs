//! What a recorder saw, and which definitions that was.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::protocol::{CaseResult, Outcome};

use super::evidence::{Case, Ending, Test};
use super::trace::Uses;
use crate::analysis::symbols::summary::{FileSummary, Kind};

/// What happened during one stretch of a run, such as its start or one case.
#[derive(Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(default)]
pub struct Seen {
    /// By file, the first line of each function that was entered. Line 0 is the file's own code.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// By file, the names of the functions that were not entered. Any other may have been.
    pub idle: BTreeMap<String, BTreeSet<String>>,
    /// Beside `idle`, the names of those that were.
    pub busy: BTreeMap<String, BTreeSet<String>>,
    pub opened: BTreeSet<String>,
    /// The files whose times or permissions it set.
    pub touched: BTreeSet<String>,
    pub written: BTreeSet<String>,
    /// What the tracer saw of the programs that were started.
    pub started: Vec<Uses>,
    /// Something ran that could not be watched.
    pub is_blind: bool,
    pub reads_docstrings: bool,
    /// They did so before the tests started, and perhaps only their own.
    pub libraries_read_docstrings: bool,
    /// It asked what a package of the repository says of itself, such as its version.
    pub reads_metadata: bool,
}

/// One or more processes.
#[derive(Default)]
pub struct Observed {
    pub started_ms: u64,
    /// The recorder sees every module that is loaded.
    pub sees_imports: bool,
    /// The recorder sees every class that is loaded.
    pub sees_classes: bool,
    /// The files that shaped the build of every test, beside the settings above each.
    pub build_inputs: Vec<String>,
    pub stretches: Vec<Seen>,
    /// Their environments and settings are still to be filled in.
    pub tests: BTreeMap<String, Test>,
    /// Some cases did not run.
    pub is_partial: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Entered,
    MayHaveBeen,
}

impl Observed {
    /// Adds a test whose cases were recorded together. `own` has the indexes of the stretches in which they ran.
    pub fn add_whole(&mut self, id: &str, own: Vec<usize>, results: &[CaseResult]) {
        let mut of_cases = results.iter().filter(|result| result.node_id.as_deref() == Some(id)).peekable();
        let has_passed = of_cases.peek().is_some() && of_cases.all(|result| result.outcome == Outcome::Passed);
        let case = Case { stretches: Vec::new(), ending: if has_passed { Ending::Proven } else { Ending::Unproven } };
        if !own.is_empty() {
            self.tests.insert(id.into(), Test { own, cases: [(id.into(), case)].into(), ..Test::default() });
        }
    }
}

impl Seen {
    /// Notes that the file was loaded, and perhaps a line that ran in it.
    pub fn add_line(&mut self, path: &str, line: Option<u32>) {
        self.lines.entry(path.into()).or_default().extend(line.into_iter().chain([0]));
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.lines.keys().chain(self.idle.keys()).map(String::as_str)
    }

    /// The functions of one file that are not known to have been idle.
    pub(super) fn functions<'a>(&self, path: &str, summary: &'a FileSummary) -> Vec<(&'a str, Certainty)> {
        let (lines, idle, busy) = (self.lines.get(path), self.idle.get(path), self.busy.get(path));
        let mut found = Vec::new();
        for (name, function) in summary.definitions.iter().filter(|(_, it)| it.kind == Kind::Function) {
            let (owner, own_name) = name.rsplit_once('.').unwrap_or(("", name));
            let is_busy = busy.is_some_and(|busy| busy.contains(own_name));
            // V8 lists no idle method of a class whose fields were never set up.
            let is_unlisted = |idle: &BTreeSet<String>| {
                idle.contains("<instance_members_initializer>")
                    && summary.definitions.get(owner).is_some_and(|owner| owner.kind == Kind::Class)
            };
            let has_line =
                |lines: &BTreeSet<u32>| function.lines.iter().any(|span| lines.range(span.clone()).next().is_some());
            if is_busy || lines.is_some_and(has_line) {
                found.push((name.as_str(), Certainty::Entered));
            } else if idle.is_some_and(|idle| !idle.contains(own_name) && !is_unlisted(idle)) {
                found.push((name, Certainty::MayHaveBeen));
            }
        }
        found
    }
}
