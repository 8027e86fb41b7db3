//! Reads the events that the helpers beside this file write while the runner works.

use std::collections::BTreeMap;

use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::Python;
use crate::adapters::shared::repo::strings;
use crate::adapters::shared::{Run, ingested, json_lines, paths};

pub fn read(python: &Python, run: &Run) -> Ingested {
    let mut cases: BTreeMap<String, CaseResult> = BTreeMap::new();
    let mut is_collected = false;
    let blank = |id: &str| CaseResult { test_id: id.into(), node_id: test_of(python, id), ..CaseResult::default() };
    for event in run.reports.iter().filter(|(path, _)| !path.ends_with(".seen")).flat_map(|(_, text)| json_lines(text))
    {
        is_collected |= event["collected"].is_array();
        for id in strings(&event["collected"]) {
            cases.entry(id.into()).or_insert_with(|| blank(id));
        }
        let Some(id) = event["id"].as_str() else { continue };
        let case = cases.entry(id.into()).or_insert_with(|| blank(id));
        // Set-up, call and tear-down report apart, and one failure among them stands.
        if let Ok(outcome) = serde_json::from_value(event["outcome"].clone())
            && case.outcome != Outcome::Failed
        {
            case.outcome = outcome;
        }
        case.started_at = case.started_at.or(event["start"].as_f64().map(|seconds| (seconds * 1000.0) as u64));
        case.duration_ms =
            Some(case.duration_ms.unwrap_or(0) + (event["seconds"].as_f64().unwrap_or(0.0) * 1000.0).round() as u64);
        if let Some(text) = event["text"].as_str().filter(|text| !text.is_empty()) {
            case.error_text =
                Some(case.error_text.take().map_or_else(|| text.into(), |earlier| format!("{earlier}\n{text}")));
        }
    }
    let mut results: Vec<_> = cases.into_values().collect();
    // A folder that failed to load hid the files in it.
    let broken: Vec<_> = results
        .iter()
        .filter(|case| case.outcome == Outcome::Failed && case.node_id.is_none())
        .map(|case| case.test_id.clone())
        .collect();
    run.skip_rest(&mut results, |test| {
        is_collected && !broken.iter().any(|folder| folder == "." || paths::contains(folder, test))
    });
    let runner_error = run
        .exit_code
        .filter(|code| (2..=4).contains(code))
        .map(|code| format!("pytest stopped with exit status {code}"));
    Ingested { runner_error, ..ingested(results) }
}

fn test_of(python: &Python, id: &str) -> Option<String> {
    let ends = std::iter::once(id.len()).chain(id.match_indices("::").map(|(at, _)| at));
    let own = ends.map(|end| id[..end].to_owned());
    let file = id.split_once("::").map_or("", |(file, _)| file);
    let collectors = paths::upwards(paths::parent(file)).map(|folder| paths::child(folder, "conftest.py"));
    own.chain(collectors).find(|test| python.tests.contains_key(test))
}
