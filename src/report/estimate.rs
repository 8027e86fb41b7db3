//! What the last commits would have selected.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::{clean, count};

/// The text shows no more causes than this, unless it is verbose.
const SHOWN: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Estimate {
    pub schema: u32,
    /// The mean share of the tests that a commit selects.
    pub share: f64,
    /// The newest first.
    pub commits: Vec<Replayed>,
    /// The costliest first.
    pub causes: Vec<Cause>,
}

#[derive(Serialize, Deserialize)]
pub struct Replayed {
    pub commit: String,
    pub subject: String,
    pub selected: usize,
    pub total: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Cause {
    pub path: String,
    pub kind: CauseKind,
    /// In how many commits it brought many tests.
    pub commits: usize,
    /// About how much of the estimate's `share` is due to it.
    pub share: f64,
    pub reason: String,
    /// Lines that can be appended to `tamiz.toml`.
    pub suggestion: String,
    pub risk: String,
    /// Those of the suggestion's `when` or `to`.
    #[serde(skip)]
    pub globs: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    UnknownFile,
    Workflow,
    /// A path or a program's name in the code.
    Literal,
    Hub,
}

impl Estimate {
    pub fn summary(&self) -> String {
        let having = |is_so: fn(&Replayed) -> bool| self.commits.iter().filter(|it| it.total > 0 && is_so(it)).count();
        let extremes = [
            ("no test", having(|commit| commit.selected == 0)),
            ("more than half", having(|commit| commit.selected * 2 > commit.total)),
        ];
        let extremes = extremes.into_iter().filter(|(_, commits)| *commits > 0);
        let extremes =
            Vec::from_iter(extremes.map(|(part, commits)| format!("{part} for {}", count(commits, "commit"))));
        let mean = format!(
            "Over {}, tamiz would have run {:.0}% of the tests on average, and skipped {:.0}%.",
            count(self.commits.len(), "commit"),
            self.share * 100.0,
            100.0 - self.share * 100.0,
        );
        if extremes.is_empty() { mean } else { format!("{mean} It would have run {}.", extremes.join(", and ")) }
    }

    pub fn text(&self, verbose: bool) -> String {
        let mut text = self.summary() + "\n";
        let causes = &self.causes[..self.causes.len().min(if verbose { usize::MAX } else { SHOWN })];
        if !causes.is_empty() {
            text += "\n share  commits  cause of wide selections\n";
        }
        for Cause { path, commits, share, reason, .. } in causes {
            let _ = writeln!(text, "{:>5.0}%{commits:>9}  {}", share * 100.0, clean(&format!("{path}: {reason}")));
        }
        if causes.iter().any(|cause| cause.kind != CauseKind::Hub) {
            text += "\nThese lines of tamiz.toml would remove them. Keep those that are true, and estimate again.\n";
        }
        for kind in [CauseKind::UnknownFile, CauseKind::Workflow, CauseKind::Literal] {
            let alike: Vec<_> = causes.iter().filter(|cause| cause.kind == kind).collect();
            let Some(first) = alike.first() else { continue };
            let globs = Vec::from_iter(BTreeSet::from_iter(alike.iter().flat_map(|cause| cause.globs.clone())));
            let lines = match kind {
                CauseKind::Literal => alike.iter().map(|cause| cause.suggestion.as_str()).collect(),
                _ => format!("[[rules]]\nwhen = {}\nrun = []", toml::Value::from(globs)),
            };
            let _ = writeln!(text, "\n# Risk: {}", first.risk);
            text.extend(lines.lines().map(|line| clean(line) + "\n"));
        }
        text
    }
}
