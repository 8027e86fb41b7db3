//! Tells which changes to the files of GitHub Actions cannot affect a test.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::formats::shell;
use crate::formats::values::{entries, items, parse_yaml, strings};
use crate::repo::git::Git;
use crate::repo::{files, paths};

const WORKFLOWS: &str = ".github/workflows";
const ACTIONS: &str = ".github/actions";

#[derive(Deserialize)]
struct WithoutTests {
    commands: Vec<String>,
    actions: Vec<String>,
    inputs_with_commands: Vec<String>,
}

struct Reader<'a> {
    top_level: &'a Path,
    known: WithoutTests,
}

/// All of a workflow that can shape a test's run. It is empty if no job can run one.
#[derive(Default, PartialEq)]
struct TestingPart {
    jobs: BTreeMap<String, Value>,
    settings: Value,
}

/// Of the changed paths, the workflows in which no job that can run tests differs from `base`, and the local actions
/// and settings that no such job names. They start at the top of the work tree.
pub fn harmless<'a>(top_level: &Path, base: &str, changed: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
    let changed: Vec<_> = changed.map(String::as_str).filter(|path| path.starts_with(".github/")).collect();
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let reader = Reader::new(top_level)?;
    let workflows: Vec<_> = changed.iter().copied().filter(|path| is_workflow(path)).collect();
    let is_harmless = |(path, before): (String, Option<Vec<u8>>)| {
        let before = before.map_or(Some(TestingPart::default()), |bytes| reader.testing_part(bytes))?;
        (before == reader.read(&path)?).then_some(path)
    };
    let mut harmless: Vec<_> =
        Git::at(top_level).blobs(base, &workflows)?.into_iter().filter_map(is_harmless).collect();
    let others: Vec<_> = changed.iter().filter_map(|path| Some((*path, name_in_workflows(path)?))).collect();
    if !others.is_empty()
        && let Some(text) = reader.text_of_testing_parts()
    {
        harmless.extend(others.into_iter().filter(|(_, name)| !text.contains(name)).map(|(path, _)| path.into()));
    }
    Ok(harmless)
}

fn is_workflow(path: &str) -> bool {
    paths::parent(path) == WORKFLOWS && matches!(paths::extension(path), "yml" | "yaml")
}

/// What a workflow must spell to use the file: the folder of its local action, or the name of a file of settings.
fn name_in_workflows(path: &str) -> Option<&str> {
    let is_settings = paths::parent(path) == ".github" && matches!(paths::extension(path), "yml" | "yaml" | "json");
    if is_settings { Some(paths::name(path)) } else { Some(paths::within(ACTIONS, path)?.split_once('/')?.0) }
}

impl<'a> Reader<'a> {
    fn new(top_level: &'a Path) -> Result<Self> {
        Ok(Self { top_level, known: toml::from_str(include_str!("without_tests.toml"))? })
    }

    /// `None` if the file is there, but is no workflow that can be read.
    fn read(&self, path: &str) -> Option<TestingPart> {
        let full = self.top_level.join(path);
        if full.exists() { self.testing_part(files::read(full).ok()?) } else { Some(TestingPart::default()) }
    }

    fn testing_part(&self, bytes: Vec<u8>) -> Option<TestingPart> {
        let workflow = parse_yaml(&files::decode_text(bytes))?;
        let jobs: BTreeMap<_, _> = entries(workflow.get("jobs")?).collect();
        // Its caller may be a job that waits for what it builds.
        let is_called = workflow["on"].to_string().contains("workflow_call");
        let mut pending: Vec<_> =
            jobs.keys().copied().filter(|name| is_called || self.can_run_tests(jobs[name])).collect();
        let mut part = TestingPart::default();
        while let Some(name) = pending.pop() {
            let job = jobs.get(name).filter(|job| part.jobs.insert(name.into(), (**job).clone()).is_none());
            pending.extend(job.into_iter().flat_map(|job| strings(&job["needs"])));
        }
        if !part.jobs.is_empty() {
            let inputs = ["workflow_call", "workflow_dispatch"].map(|event| &workflow["on"][event]);
            part.settings = json!([inputs, workflow["env"], workflow["defaults"]]);
        }
        Some(part)
    }

    /// With the local actions that they use. `None` if one cannot be read, or if those actions use further ones.
    fn text_of_testing_parts(&self) -> Option<String> {
        let mut text = String::new();
        for entry in std::fs::read_dir(self.top_level.join(WORKFLOWS)).into_iter().flatten().flatten() {
            let path = paths::child(WORKFLOWS, &entry.file_name().to_string_lossy());
            let part = if is_workflow(&path) { self.read(&path)? } else { continue };
            let steps = part.jobs.values().flat_map(|job| items(&job["steps"]));
            let inner: Vec<_> = steps.filter_map(|step| self.local_steps(step)).flatten().collect();
            if inner.iter().any(|step| self.local_steps(step).is_some()) {
                return None;
            }
            text += &json!([part.jobs, part.settings, inner]).to_string();
        }
        Some(text)
    }

    /// The steps of the composite action that a step uses, if that is one of this repository.
    fn local_steps(&self, step: &Value) -> Option<Vec<Value>> {
        let folder = self.top_level.join(paths::join("", step["uses"].as_str()?.strip_prefix("./")?)?);
        let bytes = ["action.yml", "action.yaml"].iter().find_map(|name| files::read(folder.join(name)).ok())?;
        parse_yaml(&files::decode_text(bytes))?["runs"]["steps"].as_array().cloned()
    }

    fn can_run_tests(&self, job: &Value) -> bool {
        let expand = |step: &Value| self.local_steps(step).unwrap_or_else(|| vec![step.clone()]);
        let steps: Vec<_> = items(&job["steps"]).flat_map(expand).collect();
        let actions = || steps.iter().filter_map(|step| Some(step["uses"].as_str()?.to_lowercase()));
        let is_known = |action: &str| self.known.actions.iter().any(|start| action.starts_with(start));
        let takes_command = |step: &Value| {
            let script = step["with"]["script"].as_str().unwrap_or_default();
            self.known.inputs_with_commands.iter().any(|input| !step["with"][input].is_null())
                || ["exec", "require(", "import("].iter().any(|call| script.contains(call))
        };
        let scripts = || steps.iter().filter_map(|step| step["run"].as_str());
        let has_code = scripts().next().is_some()
            || actions()
                .any(|action| action.starts_with('.') || action.contains("checkout") || action.contains("download"));
        !job["steps"].is_array()
            || scripts().any(|script| !self.runs_no_test(script))
            || (has_code && (actions().any(|action| !is_known(&action)) || steps.iter().any(takes_command)))
    }

    fn runs_no_test(&self, script: &str) -> bool {
        // GitHub replaces these before a shell sees them.
        let mut pieces = script.split("${{");
        let start = pieces.next().unwrap_or_default().to_owned();
        let script =
            pieces.fold(start, |text, piece| text + "$value" + piece.split_once("}}").map_or(piece, |it| it.1));
        let commands = &self.known.commands;
        let is_known =
            |line: &Vec<&str>| commands.iter().any(|start| line.starts_with(&Vec::from_iter(start.split(' '))));
        shell::all_command_lines(&script).is_some_and(|lines| lines.iter().all(is_known))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_can_run_tests_unless_each_of_its_steps_is_known_not_to() {
        let reader = Reader::new(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
        let cases = [
            ("steps: [{uses: someone/labeler@v1}]", false),
            ("steps: [{uses: actions/checkout@v4}, {uses: github/codeql-action/init@v3}]", false),
            ("steps: [{run: 'pip install ruff && ruff check ${{ inputs.path }} | tee log'}]", false),
            ("steps: [{uses: actions/checkout@v4}, {uses: cypress-io/github-action@v6}]", true),
            (
                "steps: [{uses: actions/checkout@v4}, {uses: gradle/actions/setup-gradle@v3, with: {arguments: test}}]",
                true,
            ),
            (
                "steps: [{uses: actions/checkout@v4}, {uses: actions/github-script@v7, with: {script: exec.exec(a)}}]",
                true,
            ),
            ("steps: [{uses: ./.github/actions/check}]", true),
            ("uses: ./.github/workflows/tests.yml", true),
            ("steps: [{run: 'echo \"$(pytest)\"'}]", true),
            ("steps: [{run: 'ls | xargs pytest'}]", true),
            ("steps: [{run: '${{ matrix.command }}'}]", true),
            ("steps: [{run: 'go test ./...'}]", true),
            ("steps: [{run: 'echo \"open'}]", true),
        ];
        for (job, expected) in cases {
            assert_eq!(reader.can_run_tests(&parse_yaml(job).unwrap()), expected, "{job}");
        }
    }
}
