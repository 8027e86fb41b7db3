//! Reads what the recording plugin wrote.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use tamiz_actors::protocol::{CaseResult, Outcome};

use crate::adapters::serve::Run;
use crate::analysis::recordings::{Case, Ending, Observed, Seen};

/// A process that ran one test file, or several that must run together. `tamiz_stretches.py` writes it.
#[derive(Deserialize)]
struct Process {
    started_ms: u64,
    stretches: BTreeMap<String, Seen>,
    /// For each case, the names of the stretches that are its alone or its fixtures'.
    cases: BTreeMap<String, BTreeSet<String>>,
    /// The cases that ended as they were expected to, by failing.
    expected_failures: BTreeSet<String>,
    /// How it went in this process, which may not be the one that gave the results.
    failures: BTreeSet<String>,
    skips: BTreeSet<String>,
    spared: Vec<String>,
    is_by_case: bool,
}

pub fn observed(run: &Run, results: &[CaseResult]) -> Option<Observed> {
    let mut observed = Observed { started_ms: u64::MAX, sees_imports: true, ..Observed::default() };
    let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
    results.iter().for_each(|result| by_file.entry(file_of(&result.test_id)).or_default().push(result));
    for (_, text) in run.reports.iter().filter(|(path, _)| path.ends_with(".seen")) {
        let process: Process = serde_json::from_str(text).ok()?;
        observed.started_ms = observed.started_ms.min(process.started_ms);
        let indexes: BTreeMap<_, _> =
            process.stretches.keys().map(String::as_str).zip(observed.stretches.len()..).collect();
        let named = |names: &[&str]| Vec::from_iter(names.iter().filter_map(|name| indexes.get(name).copied()));
        for file in BTreeSet::from_iter(process.cases.keys().map(|case| file_of(case))) {
            // Django may run the cases of one file in several processes.
            let mut test = observed.tests.remove(file).unwrap_or_default();
            test.own.extend(named(&["start", "tests"]));
            test.ambient.extend(named(&["collection"]));
            for result in by_file.get(file).into_iter().flatten() {
                let (id, own) = (&result.test_id, process.cases.get(&result.test_id));
                let Some(own) = own else {
                    test.cases.entry(id.clone()).or_default();
                    continue;
                };
                let ending = match result.outcome {
                    _ if process.failures.contains(id) => Ending::Unproven,
                    Outcome::Passed if process.skips.contains(id) => Ending::Unproven,
                    Outcome::Passed => Ending::Proven,
                    Outcome::Skipped if process.expected_failures.contains(id) => Ending::Proven,
                    Outcome::Skipped => Ending::Skipped,
                    _ => Ending::Unproven,
                };
                let stretches = named(&Vec::from_iter(own.iter().map(String::as_str)));
                test.cases.insert(id.clone(), Case { stretches, ending });
            }
            let mut spared = process.spared.iter().filter(|case| file_of(case) == file).peekable();
            // What a file uses as a whole shows only when all of it runs.
            if process.is_by_case || spared.peek().is_none() {
                observed.is_partial |= spared.peek().is_some();
                test.cases.extend(spared.map(|case| (case.clone(), Case::default())));
                observed.tests.insert(file.into(), test);
            }
        }
        observed.stretches.extend(process.stretches.into_values());
    }
    (!observed.tests.is_empty()).then_some(observed)
}

fn file_of(case: &str) -> &str {
    case.split_once("::").map_or(case, |(file, _)| file)
}
