//! Reads the events that the helpers beside this file write while the runner works.

use std::collections::{BTreeMap, HashSet};

use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::Python;
use crate::adapters::serve::Run;
use crate::formats::reports::json_lines;
use crate::formats::results::ingested;
use crate::formats::values::strings;
use crate::repo::paths;

/// Each text is short already, but a case can have any number of subtests.
const LONGEST_MESSAGE: usize = 64 << 10;

pub fn read(python: &Python, run: &Run) -> Ingested {
    let mut cases: BTreeMap<String, CaseResult> = BTreeMap::new();
    let mut rerun = HashSet::new();
    let mut is_collected = false;
    let blank = |id: &str| CaseResult { test_id: id.into(), node_id: test_of(python, id), ..CaseResult::default() };
    for event in run.reports.iter().filter(|(path, _)| !path.ends_with(".seen")).flat_map(|(_, text)| json_lines(text))
    {
        is_collected |= event["complete"] == true;
        for id in strings(&event["collected"]) {
            cases.entry(id.into()).or_insert_with(|| blank(id));
        }
        let Some(id) = event["id"].as_str() else { continue };
        let case = cases.entry(id.into()).or_insert_with(|| blank(id));
        if event["outcome"] == "rerun" {
            // A plugin gives the case another try, and only the last one counts.
            case.outcome = Outcome::Missing;
            rerun.insert(id.to_owned());
        } else if let Ok(outcome) = serde_json::from_value(event["outcome"].clone())
            // Set-up, call and tear-down report apart, and one failure among them stands.
            && case.outcome != Outcome::Failed
        {
            case.outcome = if outcome == Outcome::Passed && rerun.contains(id) { Outcome::Flaky } else { outcome };
        }
        case.started_at = case.started_at.or(event["start"].as_f64().map(|seconds| (seconds * 1000.0) as u64));
        let milliseconds = (event["seconds"].as_f64().unwrap_or(0.0) * 1000.0).round() as u64;
        case.duration_ms = Some(case.duration_ms.unwrap_or(0).saturating_add(milliseconds));
        match (event["text"].as_str().filter(|text| !text.is_empty()), &mut case.error_text) {
            (Some(text), None) => case.error_text = Some(text.into()),
            (Some(text), Some(earlier)) if earlier.len() + text.len() < LONGEST_MESSAGE => earlier.extend(["\n", text]),
            _ => {}
        }
    }
    let mut results: Vec<_> = cases.into_values().collect();
    let failures = || results.iter().filter(|case| case.outcome == Outcome::Failed);
    let runner_error = run.exit_code.and_then(|code| runner_error(code, failures().next().is_some()));
    // A folder that failed to load hid the files in it.
    let broken: Vec<_> = failures().filter(|case| case.node_id.is_none()).map(|case| case.test_id.clone()).collect();
    run.skip_rest(&mut results, |test| {
        let is_hidden = broken.iter().any(|folder| folder == "." || paths::contains(folder, test));
        is_collected && !is_hidden && python.tests.contains_key(test)
    });
    Ingested { runner_error, ..ingested(results) }
}

/// Failed cases explain status 1, and status 2, with which pytest stops after them.
fn runner_error(code: i32, has_failures: bool) -> Option<String> {
    match code {
        0 => None,
        1 | 2 if has_failures => None,
        3 => Some("the runner stopped with exit status 3, which pytest gives for an internal error".into()),
        4 => Some("the runner stopped with exit status 4; check its options, configuration and conftest.py".into()),
        5 => Some("the runner found no tests (exit status 5); check its configuration".into()),
        _ if has_failures => Some(format!("the runner stopped with exit status {code}")),
        _ => Some(format!("the command failed (exit status {code}) without naming a failed test")),
    }
}

fn test_of(python: &Python, id: &str) -> Option<String> {
    let ends = std::iter::once(id.len()).chain(id.match_indices("::").map(|(at, _)| at));
    let own = ends.map(|end| id[..end].to_owned());
    let file = id.split_once("::").map_or("", |(file, _)| file);
    let collectors = paths::upwards(paths::parent(file)).map(|folder| paths::child(folder, "conftest.py"));
    let collectors = collectors.filter(|path| python.modules.get(path).is_some_and(|facts| facts.collects_files));
    own.chain(collectors).find(|test| python.tests.contains_key(test))
}
