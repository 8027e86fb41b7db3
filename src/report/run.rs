//! Failures and the closing summary of a run, for a person.

use std::fmt::Write;

use tamiz_actors::internal::{Problem, RunOutcome, RunRecord, TestResult};
use tamiz_actors::protocol::Outcome;

use super::{Console, Style, clean, clean_lines, count, duration};

/// Beyond this many, a runner's failures are named but not shown, unless the run is verbose.
const DETAILED_FAILURES: usize = 10;
const LISTED: usize = 50;

pub fn show_failures(results: &[TestResult], problems: &[Problem], console: &Console) {
    let mut text = String::new();
    let mut block = |style, heading: &str, subject: &str, output: &str| {
        let _ = writeln!(text, "\n{} {}", console.err.paint(style, heading), clean(subject));
        // The bar keeps a runner's line from being taken for a command to the CI engine.
        text.extend(clean_lines(output).iter().map(|line| format!("  │ {line}\n")));
    };
    let failures: Vec<_> = results.iter().filter(|result| result.outcome == Outcome::Failed).collect();
    let shown = if console.verbose { usize::MAX } else { DETAILED_FAILURES };
    for failure in failures.iter().take(shown) {
        block(Style::Red, label(failure), &failure.id, failure.message.as_deref().unwrap_or_default());
    }
    if failures.len() > shown {
        block(
            Style::Red,
            "FAILED",
            &format!("{} more; -v shows them, and .tamiz/last-run.json holds them", failures.len() - shown),
            "",
        );
    }
    for problem in problems {
        block(Style::Red, "PROBLEM", &problem.message, &problem.output);
    }
    if !text.is_empty() {
        console.note("error", "", &text);
    }
}

pub fn label(result: &TestResult) -> &'static str {
    match result.outcome {
        Outcome::Failed if result.quarantined => "QUARANTINED",
        Outcome::Failed => "FAILED",
        Outcome::Flaky => "FLAKY",
        Outcome::Missing => "MISSING",
        Outcome::Passed if result.cached => "STILL GREEN",
        Outcome::Passed => "PASSED",
        Outcome::Skipped => "SKIPPED",
    }
}

/// The results that need a look, the worst first.
pub fn notable(record: &RunRecord) -> Vec<&TestResult> {
    let mut notable: Vec<_> = record.results.iter().filter(|result| result.outcome > Outcome::Passed).collect();
    notable.sort_by_key(|result| std::cmp::Reverse((result.fails_the_run(), result.outcome)));
    notable
}

pub fn tally(results: &[TestResult]) -> String {
    let counted = ["FAILED", "MISSING", "PASSED", "STILL GREEN", "FLAKY", "QUARANTINED", "SKIPPED"]
        .into_iter()
        .filter_map(|kind| {
            let number = results.iter().filter(|result| label(result) == kind).count();
            (number > 0).then(|| format!("{number} {}", kind.to_lowercase()))
        });
    Some(counted.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty()).unwrap_or_else(|| "no results".into())
}

pub fn shadow_line(record: &RunRecord) -> Option<String> {
    let shadow = record.shadow.as_ref()?;
    let (skipped, missed) = (count(shadow.skipped.len(), "test"), count(shadow.misses.len(), "failure"));
    Some(format!("Selection would have skipped {skipped}, saved {} and missed {missed}.", duration(shadow.saved_ms)))
}

pub fn summary(record: &RunRecord, console: &Console) -> String {
    if record.results.is_empty()
        && record.steps.is_empty()
        && record.runners.is_empty()
        && record.outcome == RunOutcome::Passed
    {
        return "Nothing to run.\n".into();
    }
    let mut text = String::new();
    let notable = notable(record);
    let shown = if console.verbose { usize::MAX } else { LISTED };
    for result in notable.iter().take(shown) {
        let style = if result.fails_the_run() { Style::Red } else { Style::Yellow };
        let _ = writeln!(text, "{} {}", console.out.paint(style, label(result)), clean(&result.id));
    }
    if notable.len() > shown {
        let _ = writeln!(text, "and {} more; -v lists them", notable.len() - shown);
    }
    for problem in &record.problems {
        let _ = writeln!(text, "{} {}", console.out.paint(Style::Red, "PROBLEM"), clean(&problem.message));
    }
    if record.results.iter().any(|result| result.cached) {
        let place = if record.results.iter().any(|result| result.shared) { "in a shared run" } else { "before" };
        let _ = writeln!(
            text,
            "Test files that are still green passed {place}, and nothing that they depend on has changed; --no-reuse runs them."
        );
    }
    text.extend(shadow_line(record).map(|line| line + "\n"));
    for miss in record.shadow.iter().flat_map(|shadow| &shadow.misses) {
        let _ = writeln!(
            text,
            "{} {} (now tied to the changed files)",
            console.out.paint(Style::Red, "MISSED"),
            clean(&miss.id)
        );
    }
    let verdict = match record.outcome {
        RunOutcome::Passed => console.out.paint(Style::Green, "Passed:"),
        RunOutcome::Incomplete => console.out.paint(Style::Yellow, "Incomplete:"),
        RunOutcome::Failed => console.out.paint(Style::Red, "Failed:"),
    };
    let steps = (!record.steps.is_empty()).then(|| count(record.steps.len(), "other step"));
    let tests = (steps.is_none() || !record.results.is_empty()).then(|| tally(&record.results));
    let done: Vec<_> = tests.into_iter().chain(steps).collect();
    format!("{text}{verdict} {} in {}.\n", done.join(", and "), duration(record.duration_ms))
}
