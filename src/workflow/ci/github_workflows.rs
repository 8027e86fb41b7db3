//! Tells which changes to the workflows of GitHub Actions cannot affect a test.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::formats::shell;
use crate::formats::values::{entries, items, parse_yaml, strings};
use crate::repo::git::Git;
use crate::repo::{files, paths};
use crate::workflow::project::Project;

#[derive(Deserialize)]
struct WithoutTests {
    commands: Vec<String>,
    actions: Vec<String>,
}

/// Of the changed paths, the workflows in which no job that can run tests differs from `base`. They start at the top
/// of the work tree.
pub fn harmless<'a>(project: &Project, base: &str, changed: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
    let is_workflow =
        |path: &&str| paths::parent(path) == ".github/workflows" && matches!(paths::extension(path), "yml" | "yaml");
    let workflows: Vec<_> = changed.map(String::as_str).filter(is_workflow).collect();
    if workflows.is_empty() {
        return Ok(Vec::new());
    }
    let known: WithoutTests = toml::from_str(include_str!("without_tests.toml"))?;
    let testing = |bytes: Option<Vec<u8>>| match bytes {
        Some(bytes) => known.testing_part(&parse_yaml(&files::decode_text(bytes))?),
        None => Some(Value::Null),
    };
    let is_harmless = |(path, before): (String, _)| {
        let full = project.top_level.join(&path);
        let now = if full.exists() { Some(files::read(full).ok()?) } else { None };
        (testing(before)? == testing(now)?).then_some(path)
    };
    Ok(Git::at(&project.top_level).blobs(base, &workflows)?.into_iter().filter_map(is_harmless).collect())
}

impl WithoutTests {
    /// All of a workflow that can shape a test's run. It is null if no job can run one, and `None` if it has no jobs.
    fn testing_part(&self, workflow: &Value) -> Option<Value> {
        let jobs: BTreeMap<_, _> = entries(workflow.get("jobs")?).collect();
        // Its caller may be a job that waits for what it builds.
        let is_called = workflow["on"].to_string().contains("workflow_call");
        let mut pending: Vec<_> =
            jobs.keys().copied().filter(|name| is_called || self.can_run_tests(jobs[name])).collect();
        let mut names = BTreeSet::new();
        while let Some(name) = pending.pop() {
            pending.extend(
                jobs.get(name).filter(|_| names.insert(name)).into_iter().flat_map(|job| strings(&job["needs"])),
            );
        }
        let inputs = ["workflow_call", "workflow_dispatch"].map(|event| &workflow["on"][event]);
        let jobs = BTreeMap::from_iter(names.into_iter().map(|name| (name, jobs[name])));
        Some(if jobs.is_empty() { Value::Null } else { json!([jobs, inputs, workflow["env"], workflow["defaults"]]) })
    }

    fn can_run_tests(&self, job: &Value) -> bool {
        let actions = || items(&job["steps"]).filter_map(|step| Some(step["uses"].as_str()?.to_lowercase()));
        let is_known = |action: &str| self.actions.iter().any(|start| action.starts_with(start));
        let scripts = || items(&job["steps"]).filter_map(|step| step["run"].as_str());
        let has_code = scripts().next().is_some()
            || actions()
                .any(|action| action.starts_with('.') || action.contains("checkout") || action.contains("download"));
        !job["steps"].is_array()
            || scripts().any(|script| !self.runs_no_test(script))
            || (has_code && actions().any(|action| !is_known(&action)))
    }

    fn runs_no_test(&self, script: &str) -> bool {
        // GitHub replaces these before a shell sees them.
        let mut pieces = script.split("${{");
        let start = pieces.next().unwrap_or_default().to_owned();
        let script =
            pieces.fold(start, |text, piece| text + "$value" + piece.split_once("}}").map_or(piece, |it| it.1));
        let is_known =
            |line: &Vec<&str>| self.commands.iter().any(|start| line.starts_with(&Vec::from_iter(start.split(' '))));
        shell::all_command_lines(&script).is_some_and(|lines| lines.iter().all(is_known))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_can_run_tests_unless_each_of_its_steps_is_known_not_to() {
        let known: WithoutTests = toml::from_str(include_str!("without_tests.toml")).unwrap();
        let cases = [
            ("steps: [{uses: someone/labeler@v1}]", false),
            ("steps: [{uses: actions/checkout@v4}, {uses: github/codeql-action/init@v3}]", false),
            ("steps: [{run: 'pip install ruff && ruff check ${{ inputs.path }} | tee log'}]", false),
            ("steps: [{uses: actions/checkout@v4}, {uses: cypress-io/github-action@v6}]", true),
            ("steps: [{uses: ./.github/actions/check}]", true),
            ("uses: ./.github/workflows/tests.yml", true),
            ("steps: [{run: 'echo \"$(pytest)\"'}]", true),
            ("steps: [{run: 'ls | xargs pytest'}]", true),
            ("steps: [{run: '${{ matrix.command }}'}]", true),
            ("steps: [{run: 'go test ./...'}]", true),
            ("steps: [{run: 'echo \"open'}]", true),
        ];
        for (job, expected) in cases {
            assert_eq!(known.can_run_tests(&parse_yaml(job).unwrap()), expected, "{job}");
        }
    }
}
