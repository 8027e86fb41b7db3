//! Reads what a suite's command left: its exit status, perhaps JUnit reports, and perhaps a trace.

use tamiz_actors::protocol::{CaseResult, FinishedRun, Ingested, Outcome, Recording};

use super::Suite;
use super::selection::{Evidence, FORMAT};
use crate::adapters::serve::Run;
use crate::adapters::tracer;
use crate::analysis::recordings::{States, Traced, Uses};
use crate::formats::junit;
use crate::formats::results::{case, ingested};
use crate::repo::paths;

pub fn read(suite: &Suite, mut finished: FinishedRun) -> Ingested {
    let is_junit = |path: &str| suite.repo.relative(path).is_some_and(|path| suite.is_report(&path));
    finished.reports.retain(|path| path.ends_with(tracer::REPORT) || is_junit(path));
    let run = Run::read(finished);
    let reports = Vec::from_iter(run.reports.iter().filter(|(path, _)| is_junit(path)));
    let cases = reports.iter().flat_map(|(_, text)| junit::cases(text));
    let mut results: Vec<_> = cases.map(|case| result(suite, &run.tests, &case)).collect();
    // The run of all files together has only to show that they still pass so.
    results.retain(|result| !run.tests.is_empty() || result.outcome == Outcome::Failed);
    let has_named_failure = results.iter().any(|result| result.outcome == Outcome::Failed && result.node_id.is_some());
    let whole = |test: &String| match (run.exit_code, &suite.declaration.junit) {
        (Some(0), Some(junit)) if reports.is_empty() => Some(CaseResult {
            error_text: Some(format!("the command wrote no report to {junit}; mend `junit` or `command`")),
            ..case(test, "", Outcome::Missing)
        }),
        (Some(0), _) => Some(case(test, "", Outcome::Passed)),
        (Some(_), _) if !has_named_failure => Some(case(test, "", Outcome::Failed)),
        _ => None,
    };
    let is_silent = |test: &&String| !results.iter().any(|result| result.node_id.as_ref() == Some(test));
    let rest = Vec::from_iter(run.tests.iter().filter(is_silent).filter_map(whole));
    let mut ingested = ingested([results, rest].concat());
    if run.tests.is_empty() && run.exit_code.is_some_and(|code| code != 0) {
        ingested.runner_error = Some("the run of all its files together failed".into());
    }
    run.account_for_unreadable(&mut ingested);
    ingested.recording = recording(suite, &run, &ingested.per_test_results);
    ingested
}

fn result(suite: &Suite, tests: &[String], case: &junit::Case) -> CaseResult {
    let test = if let [only] = tests { Some(only) } else { test_of(suite, tests, case) };
    let mut result = case.result(test.map_or(&case.class, |test| test));
    // Two classes of one file may each have a case of this name.
    if test.is_some_and(|test| !letters(test).contains(&letters(&case.class))) {
        result.test_id = format!("{}::{}::{}", result.node_id.as_deref().unwrap_or_default(), case.class, case.name);
    }
    CaseResult { node_id: test.cloned(), ..result }
}

/// Runners name a case's file in an attribute, or turn its path into the name of the suite or the class.
fn test_of<'a>(suite: &Suite, tests: &'a [String], case: &junit::Case) -> Option<&'a String> {
    let in_root = |file: &String| suite.repo.relative(file).or_else(|| paths::join(&suite.declaration.folder, file));
    let file = case.file.as_ref().and_then(in_root);
    let names = [&case.suite, &case.class].map(|name| letters(name));
    let is_named = |test: &&String| {
        let without_extension = test.rsplit_once('.').map_or(test.as_str(), |(stem, _)| stem);
        let spellings = [letters(test), letters(without_extension)];
        names.iter().any(|name| !name.is_empty() && spellings.iter().any(|spelling| spelling.ends_with(name)))
    };
    let mut named = tests.iter().filter(is_named);
    tests.iter().find(|test| file.as_ref() == Some(test)).or_else(|| named.next().filter(|_| named.next().is_none()))
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn recording(suite: &Suite, run: &Run, results: &[CaseResult]) -> Option<Recording> {
    let ([test], trace) = (&run.tests[..], tracer::read(run)?) else { return None };
    let mut uses = Uses::union(trace.started.into_iter().chain([trace.own]));
    if run.exit_code != Some(0) || results.iter().any(|result| result.outcome != Outcome::Passed) {
        uses.doubt = Some("failed, or skipped a case".into());
    }
    // A client may hand the work to a server by means that the tracer does not know.
    if !uses.paths.contains_key(test) && !suite.repo.root.join(test).is_symlink() {
        uses.doubt.get_or_insert_with(|| "was never opened by its command".into());
    }
    let traced = Traced::new(uses, &States::new(&suite.repo), run.recording_started_ms()?);
    let evidence = Evidence { format: FORMAT.into(), environment: suite.environment(paths::parent(test)), traced };
    let data = serde_json::to_string(&evidence).ok()?;
    Some(Recording { tests: vec![test.clone()], files: vec![paths::ANY_FILE.into()], is_partial: false, data })
}
