//! Reads the events of `go test -json`.

use std::collections::BTreeMap;

use serde_json::Value;
use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::Go;
use crate::adapters::shared::{Run, case, ingested, paths};

#[derive(Default)]
struct Entry {
    outcome: Outcome,
    seconds: f64,
    output: String,
}

pub fn read(go: &Go, run: &Run) -> Ingested {
    // By import path, then by test. The package's own events are under the empty name.
    let mut packages: BTreeMap<String, BTreeMap<String, Entry>> = BTreeMap::new();
    let (mut console, mut build_output) = (String::new(), String::new());
    for line in run.console.lines() {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let output = if event.is_object() {
            event["Output"].as_str().unwrap_or_default().to_owned()
        } else {
            format!("{line}\n")
        };
        console += &output;
        let Some(package) = event["Package"].as_str() else {
            build_output += &output;
            continue;
        };
        let entry = packages
            .entry(package.into())
            .or_default()
            .entry(event["Test"].as_str().unwrap_or_default().into())
            .or_default();
        entry.output += if output.starts_with("=== ") { "" } else { &output };
        entry.seconds = event["Elapsed"].as_f64().unwrap_or(entry.seconds);
        entry.outcome = match event["Action"].as_str() {
            Some("fail") => Outcome::Failed,
            Some("pass") if entry.outcome != Outcome::Failed => Outcome::Passed,
            Some("skip") => Outcome::Skipped,
            _ => entry.outcome,
        };
    }
    let import_path = |test: &str| {
        let module = go.module_of(test);
        paths::join(&go.modules.get(module)?.path, paths::within(module, paths::parent(test))?)
    };
    let mut results = Vec::new();
    let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
    run.tests.iter().for_each(|test| by_package.entry(import_path(test).unwrap_or_default()).or_default().push(test));
    let mut finished = Vec::new();
    for (tests, entries) in by_package.iter().filter_map(|(package, tests)| Some((tests, packages.get(package)?))) {
        let folder = paths::parent(tests[0]);
        let whole = entries.get("").map_or(Outcome::Missing, |entry| entry.outcome);
        let holders: BTreeMap<_, _> = go
            .files_in(folder)
            .flat_map(|(file, facts)| facts.tests.iter().map(move |name| (name.as_str(), file)))
            .collect();
        for (name, entry) in entries.iter().filter(|(name, _)| !name.is_empty()) {
            let function = name.split('/').next().unwrap_or(name);
            // A test that was running when its program died is what failed.
            let outcome = if entry.outcome == Outcome::Missing && whole == Outcome::Failed {
                Outcome::Failed
            } else {
                entry.outcome
            };
            let error_text = (outcome == Outcome::Failed).then(|| entry.output.clone());
            // A function's time includes its subtests'.
            let duration_ms = (function == name).then(|| (entry.seconds * 1000.0).round() as u64);
            results.push(CaseResult {
                duration_ms,
                error_text,
                ..case(holders.get(function).unwrap_or(&tests[0]), name, outcome)
            });
        }
        let own_output = entries.get("").map_or("", |entry| &entry.output);
        // The testing package prints this line last, so a panic or an exit leaves it out.
        let ran_out =
            matches!(whole, Outcome::Passed | Outcome::Skipped) || own_output.lines().any(|line| line == "FAIL");
        let names_failure = entries.iter().any(|(name, entry)| !name.is_empty() && entry.outcome > Outcome::Passed);
        if whole == Outcome::Failed && !(ran_out && names_failure) {
            let error_text = Some(format!("{build_output}{own_output}"));
            // After one test's panic, any file may have tests that never started.
            let outcome = if names_failure { Outcome::Missing } else { Outcome::Failed };
            results.extend(
                tests.iter().map(|test| CaseResult { error_text: error_text.clone(), ..case(test, "", outcome) }),
            );
        }
        finished.extend(ran_out.then_some(folder));
    }
    let was_left_out = |test: &str| {
        run.exit_code.is_some()
            && go.may_be_excluded(paths::parent(test))
            && import_path(test).is_some_and(|package| !packages.contains_key(&package))
    };
    run.skip_rest(&mut results, |test| finished.contains(&paths::parent(test)) || was_left_out(test));
    Ingested { console: Some(console), ..ingested(results) }
}
