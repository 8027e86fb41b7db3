//! The sums of an audit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;
use tamiz_actors::Plan;
use tamiz_actors::internal::{RunRecord, TestResult};

use crate::adapters::{Fault, FaultKind};
use crate::config::Level;
use crate::report::{clean, count};

#[derive(Serialize)]
pub struct Findings {
    schema: u32,
    seeded: usize,
    /// The faults that made some test fail. Every share is a mean over these.
    pub caught: usize,
    /// The share of test files that failed.
    ideal_share: f64,
    levels: Vec<Measure>,
    pub misses: Vec<Miss>,
    /// How many cases each test has.
    #[serde(skip)]
    cases: BTreeMap<String, usize>,
}

#[derive(Serialize)]
struct Measure {
    level: Level,
    /// The faults for which every failing case was selected, or of the files that failed to load at least one.
    safe: usize,
    share: f64,
    case_share: f64,
}

#[derive(Serialize)]
pub struct Miss {
    level: Level,
    place: String,
    fault: FaultKind,
    replacement: String,
    cases: Vec<String>,
    explanation: &'static str,
}

impl Findings {
    pub fn new(baseline: &RunRecord, levels: &[Level]) -> Self {
        let cases = baseline.by_test().into_iter().map(|((_, test), results)| (test.into(), results.len())).collect();
        let levels =
            levels.iter().map(|level| Measure { level: *level, safe: 0, share: 0.0, case_share: 0.0 }).collect();
        Self { schema: 1, seeded: 0, caught: 0, ideal_share: 0.0, levels, misses: Vec::new(), cases }
    }

    /// `plans` has one plan for each level. Returns a few words on the outcome.
    pub fn add(&mut self, place: &str, fault: &Fault, failures: &[&TestResult], plans: &[Plan]) -> String {
        self.seeded += 1;
        if failures.is_empty() {
            return "no test fails".into();
        }
        self.caught += 1;
        let add_to_mean = |mean: &mut f64, part: usize, whole: usize| {
            *mean += (part as f64 / whole.max(1) as f64 - *mean) / self.caught as f64
        };
        let failing: BTreeSet<_> = failures.iter().map(|failure| &failure.test).collect();
        add_to_mean(&mut self.ideal_share, failing.len(), self.cases.len());
        let known_misses = self.misses.len();
        for (measure, plan) in self.levels.iter_mut().zip(plans) {
            let runs = |failure: &TestResult| {
                plan.selected
                    .iter()
                    .any(|test| failure.test.as_ref() == Some(&test.id) && !test.skipped_cases.contains(&failure.id))
            };
            // Where a module no longer loads, a plan promises only one of the tests that fail to load it.
            let is_of_loading = |failure: &TestResult| failure.test.as_ref() == Some(&failure.id);
            let shows_loading = failures.iter().any(|failure| is_of_loading(failure) && runs(failure));
            let is_missed = |failure: &&&TestResult| !(runs(failure) || (shows_loading && is_of_loading(failure)));
            let cases: Vec<_> = failures.iter().filter(is_missed).map(|failure| failure.id.clone()).collect();
            let selected = plan
                .selected
                .iter()
                .map(|test| self.cases.get(&test.id).map_or(0, |all| all.saturating_sub(test.skipped_cases.len())));
            add_to_mean(&mut measure.case_share, selected.sum(), self.cases.values().sum());
            add_to_mean(&mut measure.share, plan.selected.len(), self.cases.len());
            measure.safe += usize::from(cases.is_empty());
            // A finer level inherits the misses of a coarser one.
            if !cases.is_empty() && self.misses.len() == known_misses {
                let (level, replacement) = (measure.level, fault.replacement.clone());
                self.misses.push(Miss {
                    level,
                    place: place.into(),
                    fault: fault.kind,
                    replacement,
                    cases,
                    explanation: explain(level),
                });
            }
        }
        format!(
            "fails {}{}",
            count(failing.len(), "test file"),
            if self.misses.len() > known_misses { "; MISSED" } else { "" }
        )
    }

    pub fn text(&self) -> String {
        let mut text = format!(
            "Tests caught {} of {}. {:.1}% of test files failed, on average.\n\n",
            self.caught,
            count(self.seeded, "seeded fault"),
            self.ideal_share * 100.0
        );
        text += "level       recall   files selected   cases selected\n";
        for Measure { level, safe, share, case_share } in &self.levels {
            let (level, recall) = (format!("{level:?}").to_lowercase(), format!("{safe}/{}", self.caught));
            let _ = writeln!(text, "{level:<9}{recall:>9}{:>16.1}%{:>16.1}%", share * 100.0, case_share * 100.0);
        }
        for miss in &self.misses {
            let _ = writeln!(
                text,
                "\n{}",
                clean(&format!(
                    "MISSED {} ({:?}: {})",
                    miss.place,
                    miss.fault,
                    miss.replacement.trim().lines().next().unwrap_or_default()
                ))
            );
            let _ = writeln!(
                text,
                "  {}, such as {}\n  {}",
                count(miss.cases.len(), "failing case"),
                clean(&miss.cases[0]),
                miss.explanation
            );
        }
        text
    }
}

fn explain(level: Level) -> &'static str {
    match level {
        Level::File => {
            "No import, path or program leads from the test to this file. Unless the test is flaky, or uses state that another test leaves, add a rule."
        }
        Level::Name => {
            "The test imports this file, but no name that it uses leads to the change. Unless it uses state that another test leaves, add a rule or set level = \"file\"."
        }
        Level::Recorded => {
            "Names lead to the change, but the recorded run of the case did not enter it. Unless it uses state that another test leaves, set level = \"name\"."
        }
    }
}
