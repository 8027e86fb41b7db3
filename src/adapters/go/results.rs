//! Reads the events of `go test -json`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::Go;
use crate::adapters::serve::Run;
use crate::formats::excerpt::Excerpt;
use crate::formats::results::{case, ingested};
use crate::repo::paths;

#[derive(Default)]
struct Entry {
    outcome: Outcome,
    seconds: f64,
    output: Excerpt,
    /// The testing package prints `FAIL` last, so a panic or an exit leaves it out.
    says_fail: bool,
}

pub fn read(go: &Go, run: &Run) -> Ingested {
    // By import path, then by test. The package's own events are under the empty name.
    let mut packages: BTreeMap<String, BTreeMap<String, Entry>> = BTreeMap::new();
    let (mut console, mut build_output) = (Excerpt::default(), Excerpt::default());
    for line in run.console_lines() {
        let event: Value = serde_json::from_str(&line).unwrap_or_default();
        let output = if event.is_object() {
            event["Output"].as_str().unwrap_or_default().to_owned()
        } else {
            format!("{line}\n")
        };
        console.push(&output);
        let Some(package) = event["Package"].as_str() else {
            build_output.push(&output);
            continue;
        };
        let entry = packages
            .entry(package.into())
            .or_default()
            .entry(event["Test"].as_str().unwrap_or_default().into())
            .or_default();
        entry.output.push(if output.starts_with("=== ") { "" } else { &output });
        entry.says_fail |= output.trim_end() == "FAIL";
        entry.seconds = event["Elapsed"].as_f64().unwrap_or(entry.seconds);
        entry.outcome = match event["Action"].as_str() {
            Some("fail") => Outcome::Failed,
            Some("pass") if entry.outcome != Outcome::Failed => Outcome::Passed,
            Some("skip") => Outcome::Skipped,
            _ => entry.outcome,
        };
        if matches!(entry.outcome, Outcome::Passed | Outcome::Skipped) {
            entry.output = Excerpt::default();
        }
    }
    let import_path = |test: &str| {
        let module = go.module_of(test);
        paths::join(&go.modules.get(module)?.path, paths::within(module, paths::parent(test))?)
    };
    let mut results = Vec::new();
    let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for test in run.tests.iter().filter(|test| go.sources.contains_key(*test)) {
        by_package.entry(import_path(test).unwrap_or_default()).or_default().push(test.as_str());
    }
    // Where a package fails before any test has started, as when it does not compile, all its test files have failed.
    for folder in BTreeSet::from_iter(run.tests.iter().filter_map(|id| go.package_of(id))) {
        let files = Vec::from_iter(go.test_files_in(folder));
        let Some(package) = files.first().and_then(|file| import_path(file)) else { continue };
        if packages
            .get(&package)
            .is_some_and(|entries| entries.iter().all(|(name, it)| name.is_empty() && it.outcome == Outcome::Failed))
        {
            by_package.insert(package, files);
        }
    }
    let mut finished = BTreeMap::new();
    for (tests, entries) in by_package.iter().filter_map(|(package, tests)| Some((tests, packages.get(package)?))) {
        let folder = paths::parent(tests[0]);
        let whole = entries.get("").map_or(Outcome::Missing, |entry| entry.outcome);
        let holders: BTreeMap<_, _> = go
            .files_in(folder)
            .flat_map(|(file, facts)| facts.tests.iter().map(move |name| (name.as_str(), file.as_str())))
            .collect();
        for (name, entry) in entries.iter().filter(|(name, _)| !name.is_empty()) {
            let function = name.split('/').next().unwrap_or(name);
            // A test that was running when its program died is what failed.
            let outcome = if entry.outcome == Outcome::Missing && whole == Outcome::Failed {
                Outcome::Failed
            } else {
                entry.outcome
            };
            let error_text = (outcome == Outcome::Failed).then(|| entry.output.text());
            // A function's time includes its subtests'.
            let duration_ms = (function == name).then(|| (entry.seconds * 1000.0).round() as u64);
            results.push(CaseResult {
                duration_ms,
                error_text,
                ..case(holders.get(function).unwrap_or(&tests[0]), name, outcome)
            });
        }
        let own = entries.get("");
        let ran_out = matches!(whole, Outcome::Passed | Outcome::Skipped) || own.is_some_and(|entry| entry.says_fail);
        let names_failure = entries.iter().any(|(name, entry)| !name.is_empty() && entry.outcome > Outcome::Passed);
        if whole == Outcome::Failed && !(ran_out && names_failure) {
            let error_text = own.map(|entry| build_output.text() + &entry.output.text());
            // After one test's panic, some files have tests that never started.
            let outcome = if names_failure { Outcome::Missing } else { Outcome::Failed };
            let has_ended = |test: &str| {
                let facts = &go.sources[test];
                names_failure && !facts.hides_tests && facts.tests.iter().all(|name| entries.contains_key(name))
            };
            let cut_off = tests.iter().filter(|test| !has_ended(test));
            results
                .extend(cut_off.map(|test| CaseResult { error_text: error_text.clone(), ..case(test, "", outcome) }));
        }
        finished.extend(ran_out.then_some((folder, whole)));
    }
    let was_passed_over = |test: &str| {
        let (Some(facts), folder) = (go.sources.get(test), paths::parent(test)) else { return false };
        match finished.get(folder) {
            // With `-failfast`, a failure cuts off the files after it.
            Some(Outcome::Failed) => {
                go.may_be_excluded(test) || !facts.tests.iter().any(|name| name.starts_with("Test"))
            }
            Some(_) => true,
            None => {
                run.exit_code.is_some_and(|code| code == 0 || !finished.is_empty())
                    && go.may_be_empty(folder)
                    && import_path(test).is_some_and(|package| !packages.contains_key(&package))
            }
        }
    };
    run.skip_rest(&mut results, was_passed_over);
    Ingested { console: Some(console.text()), ..ingested(results) }
}
