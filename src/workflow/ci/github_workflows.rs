//! Tells which changes to the workflows of GitHub Actions cannot affect a test.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::formats::shell;
use crate::formats::values::{entries, items, parse_yaml, strings};
use crate::repo::git::Git;
use crate::repo::{files, paths};
use crate::workflow::project::Project;

const WORKFLOWS: &str = ".github/workflows";
const ACTIONS: &str = ".github/actions";

#[derive(Deserialize)]
struct WithoutTests {
    #[serde(skip)]
    top_level: PathBuf,
    commands: Vec<String>,
    actions: Vec<String>,
}

/// Of the changed paths, the workflows in which no job that can run tests differs from `base`, and the files of the
/// local actions that no such job uses. They start at the top of the work tree.
pub fn harmless<'a>(project: &Project, base: &str, changed: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
    let changed: Vec<_> = changed.map(String::as_str).filter(|path| path.starts_with(".github/")).collect();
    let workflows: Vec<_> = changed.iter().copied().filter(|path| is_workflow(path)).collect();
    let of_actions: Vec<_> = changed.iter().filter_map(|path| Some((*path, action_of(path)?))).collect();
    if workflows.is_empty() && of_actions.is_empty() {
        return Ok(Vec::new());
    }
    let mut known: WithoutTests = toml::from_str(include_str!("without_tests.toml"))?;
    known.top_level.clone_from(&project.top_level);
    let testing = |bytes: Option<Vec<u8>>| match bytes {
        Some(bytes) => known.testing_part(&parse_yaml(&files::decode_text(bytes))?),
        None => Some(Value::Null),
    };
    let is_harmless = |(path, before): (String, _)| {
        let full = project.top_level.join(&path);
        let now = if full.exists() { Some(files::read(full).ok()?) } else { None };
        (testing(before)? == testing(now)?).then_some(path)
    };
    let mut harmless: Vec<_> =
        Git::at(&project.top_level).blobs(base, &workflows)?.into_iter().filter_map(is_harmless).collect();
    if !of_actions.is_empty() {
        let all = std::fs::read_dir(project.top_level.join(WORKFLOWS)).into_iter().flatten().flatten();
        let all = all.filter(|entry| is_workflow(&paths::child(WORKFLOWS, &entry.file_name().to_string_lossy())));
        let parts: Option<Vec<_>> = all.map(|entry| testing(Some(files::read(entry.path()).ok()?))).collect();
        let is_unused = |name: &str| parts.as_ref().is_some_and(|parts| !known.uses_action(parts, name));
        harmless.extend(of_actions.into_iter().filter(|(_, name)| is_unused(name)).map(|(path, _)| path.into()));
    }
    Ok(harmless)
}

fn is_workflow(path: &str) -> bool {
    paths::parent(path) == WORKFLOWS && matches!(paths::extension(path), "yml" | "yaml")
}

/// The name of the folder of the local action that holds the file.
fn action_of(path: &str) -> Option<&str> {
    Some(paths::within(ACTIONS, path)?.split_once('/')?.0)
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

    /// The steps of the composite action that a step uses, if that is one of this repository.
    fn local_steps(&self, step: &Value) -> Option<Vec<Value>> {
        let folder = self.top_level.join(paths::join("", step["uses"].as_str()?.strip_prefix("./")?)?);
        let bytes = ["action.yml", "action.yaml"].iter().find_map(|name| files::read(folder.join(name)).ok())?;
        parse_yaml(&files::decode_text(bytes))?["runs"]["steps"].as_array().cloned()
    }

    /// Whether these parts of workflows may use the local action, by its name or through another.
    fn uses_action(&self, parts: &[Value], name: &str) -> bool {
        let jobs = parts.iter().flat_map(|part| entries(&part[0]));
        let steps = jobs.flat_map(|(_, job)| items(&job["steps"]));
        let inner: Vec<_> = steps.filter_map(|step| self.local_steps(step)).flatten().collect();
        inner.iter().any(|step| self.local_steps(step).is_some())
            || parts.iter().chain(&inner).any(|part| part.to_string().contains(name))
    }

    fn can_run_tests(&self, job: &Value) -> bool {
        let expand = |step: &Value| self.local_steps(step).unwrap_or_else(|| vec![step.clone()]);
        let steps: Vec<_> = items(&job["steps"]).flat_map(expand).collect();
        let actions = || steps.iter().filter_map(|step| Some(step["uses"].as_str()?.to_lowercase()));
        let is_known = |action: &str| self.actions.iter().any(|start| action.starts_with(start));
        let scripts = || steps.iter().filter_map(|step| step["run"].as_str());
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
