//! Reads each runner's report.

use serde_json::Value;
use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::Node;
use super::runner::NAME_SEPARATOR;
use super::script::Runner;
use crate::adapters::shared::repo::{Repo, items, strings};
use crate::adapters::shared::{Run, case, ingested, json_lines};

pub fn read(node: &Node, repo: &Repo, run: &Run) -> Ingested {
    let suites: Vec<_> = run
        .tests
        .first()
        .and_then(|test| node.tests.get(test))
        .into_iter()
        .flatten()
        .map(|index| &node.suites[*index])
        .collect();
    if suites.iter().any(|suite| suite.command.runner == Runner::Script) {
        let outcome = run.exit_code.map(|code| if code == 0 { Outcome::Passed } else { Outcome::Failed });
        return ingested(run.tests.iter().filter_map(|test| Some(case(test, "", outcome?))).collect());
    }
    let text = run.reports.iter().find(|(path, _)| !path.ends_with(".seen")).map_or("", |(_, text)| text);
    let document: Value = serde_json::from_str(text).unwrap_or_default();
    let reader = Reader { node, repo };
    let (mut results, is_complete) = if document["testResults"].is_array() {
        let is_guess = suites.iter().flat_map(|suite| &suite.projects).any(|project| project.is_guess);
        (items(&document["testResults"]).flat_map(|file| reader.jest_file(file)).collect(), is_guess)
    } else if document["stats"].is_object() {
        (reader.mocha(&document), true)
    } else {
        (json_lines(text).map(|event| reader.node_event(&event)).collect::<Vec<_>>(), !text.is_empty())
    };
    // Where a runner reports by case, a file without cases leaves no trace in a run that went well.
    let ran_out = run.exit_code == Some(0) || (run.exit_code.is_some() && document.is_object());
    run.skip_rest(&mut results, |_| is_complete && ran_out);
    ingested(results)
}

struct Reader<'a> {
    node: &'a Node,
    repo: &'a Repo,
}

impl Reader<'_> {
    fn result(&self, file: &Value, name: &str, status: &str, duration: &Value, text: String) -> CaseResult {
        let reported = file.as_str().unwrap_or_default().trim_start_matches("file://");
        let file = self.repo.relative(reported).unwrap_or_else(|| reported.into());
        let outcome = match status {
            "passed" => Outcome::Passed,
            "failed" => Outcome::Failed,
            _ => Outcome::Skipped,
        };
        let node_id = Some(file.clone()).filter(|file| self.node.tests.contains_key(file));
        CaseResult {
            node_id,
            duration_ms: duration.as_f64().map(|ms| ms.round() as u64),
            error_text: Some(text),
            ..case(&file, name, outcome)
        }
    }

    /// Vitest writes Jest's format too.
    fn jest_file(&self, file: &Value) -> Vec<CaseResult> {
        let one = |test: &Value| {
            let names: Vec<_> = strings(&test["ancestorTitles"])
                .filter(|name| !name.is_empty())
                .chain(test["title"].as_str())
                .collect();
            let text = strings(&test["failureMessages"]).collect::<Vec<_>>().join("\n");
            self.result(
                &file["name"],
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
                &file["name"],
                "",
                status,
                &Value::Null,
                file["message"].as_str().unwrap_or_default().into(),
            ));
        }
        results
    }

    fn mocha(&self, report: &Value) -> Vec<CaseResult> {
        let lists = [("passes", "passed"), ("failures", "failed"), ("pending", "skipped")];
        let tests = lists.into_iter().flat_map(|(list, status)| items(&report[list]).map(move |test| (test, status)));
        let one = |(test, status): (&Value, &str)| {
            let text = test["err"]["stack"].as_str().or(test["err"]["message"].as_str()).unwrap_or_default();
            self.result(
                &test["file"],
                test["fullTitle"].as_str().unwrap_or_default(),
                status,
                &test["duration"],
                text.into(),
            )
        };
        tests.map(one).collect()
    }

    fn node_event(&self, event: &Value) -> CaseResult {
        let name = strings(&event["names"]).collect::<Vec<_>>().join(NAME_SEPARATOR);
        // A file that fails to load, or has no tests, is reported as a test named by its path.
        let is_file =
            event["file"].as_str().is_some_and(|file| file.ends_with(&format!("/{}", name.trim_start_matches('/'))));
        let (name, text) =
            if is_file { ("", "") } else { (name.as_str(), event["cause"].as_str().unwrap_or_default()) };
        self.result(&event["file"], name, event["status"].as_str().unwrap_or_default(), &event["duration"], text.into())
    }
}
