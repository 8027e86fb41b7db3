//! Reads each runner's report.

use std::collections::BTreeSet;

use serde_json::Value;
use tamiz_actors::internal::Problem;
use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::amend::{EVENTS, JUNIT, TAP};
use super::command::Runner;
use super::{Node, tap};
use crate::adapters::serve::Run;
use crate::formats::junit;
use crate::formats::reports::json_lines;
use crate::formats::results::{case, ingested};
use crate::formats::values::{items, strings};
use crate::repo::{Listing, Repo, paths};

/// Between the names of a test and of the suites around it.
const NAME_SEPARATOR: &str = " > ";
/// How Playwright says that it lacks a browser, or a library that the browser needs.
const NO_BROWSER: [&str; 3] = ["Executable doesn't exist", "Host system is missing dependencies", "' is not found at "];

fn events(run: &Run) -> impl Iterator<Item = Value> {
    run.reports.iter().filter(|(path, _)| path.ends_with(EVENTS)).flat_map(|(_, text)| json_lines(text))
}

/// A file outside the repository is built or generated, so nothing shows what it depends on.
pub fn listing(repo: &Repo, run: &Run) -> Listing {
    let events: Vec<_> = events(run).collect();
    let listed = |key: &'static str| {
        events
            .iter()
            .flat_map(move |event| strings(&event[key]))
            .map(|path| repo.relative(path).filter(|path| repo.has(path)))
    };
    let is_answer = run.exit_code == Some(0) && events.iter().any(|event| event["collected"].is_array());
    let tests: Option<BTreeSet<_>> = listed("collected").collect();
    Listing {
        tests: tests.filter(|_| is_answer).map(Vec::from_iter),
        loads: Vec::from_iter(BTreeSet::from_iter(listed("loads").flatten())),
    }
}

pub fn read(node: &Node, repo: &Repo, run: &Run) -> Ingested {
    let reader = Reader { node, repo, run };
    let events: Vec<_> = events(run).collect();
    let mut results: Vec<_> =
        events.iter().filter(|event| event["status"].is_string()).map(|event| reader.event(event)).collect();
    let ava_files = reader.files_of(Runner::Ava);
    for (path, text) in &run.reports {
        match paths::name(path) {
            JUNIT => results.extend(junit::cases(text).iter().map(|case| reader.bun_case(case))),
            TAP => results.extend(tap::results(text.lines(), &ava_files)),
            name if name == EVENTS || name.ends_with(".seen") => {}
            _ => results.extend(
                items(&serde_json::from_str::<Value>(text).unwrap_or_default()["testResults"])
                    .flat_map(|file| reader.jest_file(file)),
            ),
        }
    }
    if !ava_files.is_empty() && !run.reports.iter().any(|(path, _)| path.ends_with(TAP)) {
        results.extend(tap::results(run.console.lines(), &ava_files));
    }

    // A file with no result in a run that went well has no cases, or none that the script's filter lets through.
    let loaded: BTreeSet<_> =
        events.iter().flat_map(|event| strings(&event["loaded"])).filter_map(|path| repo.relative(path)).collect();
    let went_well = run.exit_code == Some(0) && !results.is_empty();
    run.skip_rest(&mut results, |test| node.tests.contains(test) && (went_well || loaded.contains(test)));

    let is_whole = |id: &str| node.scripts.iter().any(|script| script.whole.as_deref() == Some(id));
    let lacks_browser = reader.note_missing_browser(&mut results);
    let has_failures = results.iter().any(|result| result.outcome == Outcome::Failed);
    let outcome = match run.exit_code {
        Some(0) => Outcome::Passed,
        // Its cases say what failed, but they belong to no test of the plan, and so would be forgotten.
        Some(_) if !lacks_browser || has_failures => Outcome::Failed,
        _ => Outcome::Missing,
    };
    results.extend(run.tests.iter().filter(|id| is_whole(id)).map(|id| case(id, "", outcome)));
    let error = events
        .iter()
        .find_map(|event| event["error"].as_str())
        .map(|error| format!("an error outside the tests: {error}"));
    let threshold = run
        .console
        .lines()
        .find(|line| tells_of_threshold(line))
        .map(|line| format!("{}: {line}", Problem::UNMET_THRESHOLD));
    let runner_error = error.or(threshold).filter(|_| run.exit_code != Some(0) && !lacks_browser);
    Ingested { runner_error, ..ingested(results) }
}

/// Jest, Vitest, Node, c8 and nyc all say it in nearly the same words.
fn tells_of_threshold(line: &str) -> bool {
    ["overage", "threshold"].iter().all(|word| line.contains(word))
        && ["not met", "does not meet"].iter().any(|words| line.contains(words))
}

struct Reader<'a> {
    node: &'a Node,
    repo: &'a Repo,
    run: &'a Run,
}

impl Reader<'_> {
    /// The run's files that belong to this runner.
    fn files_of(&self, runner: Runner) -> Vec<&str> {
        let files = self
            .node
            .suites()
            .filter(|suite| suite.command.runner == runner)
            .flat_map(|suite| suite.files.iter().flatten());
        let files: BTreeSet<_> = files.collect();
        self.run.tests.iter().filter(|test| files.contains(test)).map(String::as_str).collect()
    }

    fn result(&self, file: &str, name: &str, status: &str, duration: &Value, text: String) -> CaseResult {
        let reported = file.trim_start_matches("file://");
        let file = self.repo.relative(reported).unwrap_or_else(|| reported.into());
        let outcome = match status {
            "passed" => Outcome::Passed,
            "failed" => Outcome::Failed,
            "flaky" => Outcome::Flaky,
            "missing" => Outcome::Missing,
            _ => Outcome::Skipped,
        };
        CaseResult {
            node_id: Some(file.clone()).filter(|file| self.node.tests.contains(file)),
            duration_ms: duration.as_f64().map(|ms| ms.round() as u64),
            error_text: Some(text),
            ..case(&file, name, outcome)
        }
    }

    fn jest_file(&self, file: &Value) -> Vec<CaseResult> {
        let path = file["name"].as_str().unwrap_or_default();
        let one = |test: &Value| {
            let names: Vec<_> = strings(&test["ancestorTitles"])
                .filter(|name| !name.is_empty())
                .chain(test["title"].as_str())
                .collect();
            let text = strings(&test["failureMessages"]).collect::<Vec<_>>().join("\n");
            self.result(
                path,
                &names.join(NAME_SEPARATOR),
                test["status"].as_str().unwrap_or_default(),
                &test["duration"],
                text,
            )
        };
        let mut results: Vec<_> = items(&file["assertionResults"]).map(one).collect();
        let failed_as_a_whole =
            file["status"] == "failed" && !results.iter().any(|result| result.outcome == Outcome::Failed);
        if failed_as_a_whole || results.is_empty() {
            let status = if failed_as_a_whole { "failed" } else { "skipped" };
            results.push(self.result(
                path,
                "",
                status,
                &Value::Null,
                file["message"].as_str().unwrap_or_default().into(),
            ));
        }
        results
    }

    /// Reads what tamiz's own reporters write.
    fn event(&self, event: &Value) -> CaseResult {
        let (file, name) = (
            event["file"].as_str().unwrap_or_default(),
            strings(&event["names"]).collect::<Vec<_>>().join(NAME_SEPARATOR),
        );
        // Node reports a file that fails to load, or has no tests, as a test named by its path.
        let is_file = file.ends_with(&format!("/{}", name.trim_start_matches('/')));
        let (name, text) =
            if is_file { ("", "") } else { (name.as_str(), event["cause"].as_str().unwrap_or_default()) };
        self.result(file, name, event["status"].as_str().unwrap_or_default(), &event["duration"], text.into())
    }

    /// Bun gives paths from the folder that it ran in.
    fn bun_case(&self, found: &junit::Case) -> CaseResult {
        let path = found.file.as_deref().unwrap_or(&found.suite);
        let folders =
            self.node.suites().filter(|suite| suite.command.runner == Runner::Bun).map(|suite| &suite.command.folder);
        let file = folders.filter_map(|folder| paths::join(folder, path)).find(|file| self.run.tests.contains(file));
        let names: Vec<_> = [found.class.as_str(), &found.name].into_iter().filter(|name| !name.is_empty()).collect();
        let result = found.result(file.as_deref().unwrap_or(path));
        CaseResult {
            test_id: format!("{}::{}", file.as_deref().unwrap_or(path), names.join(NAME_SEPARATOR)),
            node_id: file,
            ..result
        }
    }

    /// A test that had no browser has neither passed nor failed. Returns whether there was one.
    fn note_missing_browser(&self, results: &mut Vec<CaseResult>) -> bool {
        let says_so = |text: &str| NO_BROWSER.iter().any(|words| text.contains(words)) && text.contains("browserType.");
        let is_stranded = |result: &CaseResult| {
            result.outcome == Outcome::Failed && result.error_text.as_deref().is_some_and(says_so)
        };
        let mut stranded: BTreeSet<_> =
            results.iter().filter(|result| is_stranded(result)).filter_map(|result| result.node_id.clone()).collect();
        // The browser may be started before any test, and then only the console tells.
        let reported: BTreeSet<_> = results.iter().filter_map(|result| result.node_id.clone()).collect();
        let silent: Vec<_> =
            self.run.tests.iter().filter(|test| self.node.tests.contains(*test) && !reported.contains(*test)).collect();
        let never_began = self.run.exit_code != Some(0) && says_so(&self.run.console);
        stranded.extend(silent.iter().filter(|_| never_began).map(|test| (*test).clone()));
        if stranded.is_empty() && !results.iter().any(is_stranded) {
            return false;
        }
        let message = format!(
            "a browser is missing; run `npx playwright install --with-deps`, or turn these tests off in tamiz.toml with exclude = {:?}",
            Vec::from_iter(self.patterns_for(&stranded))
        );
        let missing =
            |result: CaseResult| CaseResult { outcome: Outcome::Missing, error_text: Some(message.clone()), ..result };
        results.iter_mut().filter(|result| is_stranded(result)).for_each(|result| *result = missing(result.clone()));
        results
            .extend(silent.into_iter().filter(|_| never_began).map(|test| missing(case(test, "", Outcome::Missing))));
        true
    }

    /// Patterns that cover the suites of these files, and no other suite's tests.
    fn patterns_for(&self, stranded: &BTreeSet<String>) -> BTreeSet<String> {
        let of_suites = self.node.suites().filter_map(|suite| suite.files.as_ref());
        let files: BTreeSet<_> =
            of_suites.filter(|files| files.iter().any(|file| stranded.contains(file))).flatten().collect();
        let others: BTreeSet<_> = self
            .node
            .tests
            .iter()
            .filter(|test| !files.contains(test))
            .flat_map(|test| paths::upwards(test))
            .chain([""])
            .collect();
        let widest = |file: &&String| {
            paths::upwards(file).take_while(|path| !others.contains(path)).last().map(|path| format!("/{path}"))
        };
        files.iter().filter_map(widest).collect()
    }
}
