//! Reads CTest's report, and the files that a trace saw each test open.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::protocol::{CaseResult, Edge, Ingested, Outcome};

use super::project::{Build, Project};
use super::runner::{BUILD_FAILED, JUNIT, NAMES};
use crate::adapters::serve::Run;
use crate::adapters::tracer;
use crate::analysis::recordings::Uses;
use crate::formats::results::{case, ingested};
use crate::formats::xml;
use crate::repo::{Repo, paths};

pub fn read(project: &Project, repo: &Repo, run: &Run) -> Option<Ingested> {
    let report = |name| run.reports.iter().find(|(path, _)| paths::name(path) == name).map(|(_, text)| text.as_str());
    if report(BUILD_FAILED).is_some() {
        return Some(Ingested { runner_error: Some("the build failed".into()), ..Ingested::default() });
    }
    // The build may have added cases.
    let build = project.read_build(repo);
    // Two folders may each have a test of one name, which then belongs to both their files.
    let mut files = BTreeMap::<&str, Vec<&str>>::new();
    for (file, test) in build.iter().flat_map(|build| &build.tests) {
        test.names.iter().for_each(|name| files.entry(name).or_default().push(file));
    }
    let document = report(JUNIT).and_then(|text| xml::document(text).ok());
    let cases = document.iter().flat_map(|document| document.descendants()).filter(|it| it.has_tag_name("testcase"));
    let mut results = Vec::new();
    for node in cases {
        let name = node.attribute("name").unwrap_or_default();
        let files = files.get(name).map(Vec::as_slice).unwrap_or_default();
        let mut owners = Vec::from_iter(files.iter().copied().filter(|it| run.tests.iter().any(|id| id == it)));
        let (is_selected, lists) = (!owners.is_empty(), project.lists());
        owners.extend((!is_selected).then(|| files.last().copied().unwrap_or(&lists)));
        let own = owners.into_iter().map(|file| result(file, name, node));
        results.extend(own.filter(|result| is_selected || result.outcome != Outcome::Skipped));
    }
    // The user's own filters may leave a file no case, and so may the build.
    let listed = report(NAMES)?.lines().filter_map(|line| line.trim_start().strip_prefix("Test ")?.split_once(": "));
    let listed = BTreeSet::from_iter(listed.map(|(_, name)| name));
    let has_no_case = |id: &str| {
        let has_case =
            |build: &Build| build.tests.get(id).is_some_and(|it| it.names.iter().any(|name| listed.contains(&**name)));
        repo.has(id) && run.exit_code == Some(0) && build.as_ref().is_some_and(|build| !has_case(build))
    };
    run.skip_rest(&mut results, has_no_case);
    let started = tracer::read(run).map(|trace| trace.started).unwrap_or_default();
    let edges = build.iter().flat_map(|build| started.iter().flat_map(|uses| observed(build, repo, run, uses)));
    Some(Ingested { runtime_edges: edges.collect(), ..ingested(results) })
}

fn result(file: &str, name: &str, node: roxmltree::Node) -> CaseResult {
    let child = |tag| node.children().find(|child| child.has_tag_name(tag));
    let reason = child("skipped").or(child("failure")).and_then(|child| child.attribute("message")).unwrap_or_default();
    let outcome = match node.attribute("status") {
        Some("run") => Outcome::Passed,
        Some("disabled") => Outcome::Skipped,
        // CTest also writes as skipped a test that it could not start, and counts that as a failure.
        Some("notrun") if reason.starts_with("SKIP_") => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    let output = child("system-out").and_then(|child| child.text()).filter(|text| !text.trim().is_empty());
    let seconds = node.attribute("time").and_then(|time| time.parse::<f64>().ok());
    CaseResult {
        duration_ms: seconds.map(|seconds| (seconds * 1000.0).round() as u64),
        error_text: (outcome == Outcome::Failed).then(|| output.unwrap_or(reason).into()),
        ..case(file, name, outcome)
    }
}

/// Edges to the files that one of CTest's children used, from the tests that it may have been.
fn observed(build: &Build, repo: &Repo, run: &Run, uses: &Uses) -> Vec<Edge> {
    let was_started = |path: &String| {
        uses.programs.contains(path) || repo.relative(path).is_some_and(|path| uses.paths.contains_key(&path))
    };
    let is_it = |id: &&String| {
        build.tests.get(*id).is_some_and(|test| {
            let mut artifacts = test.targets.iter().flat_map(|target| &build.model.targets[*target].artifacts);
            if test.is_script && repo.has(id) { uses.paths.contains_key(*id) } else { artifacts.any(was_started) }
        })
    };
    let edge = |id: &String, path: &str| Edge { origin: "runtime".into(), ..Edge::new(id, path) };
    run.tests.iter().filter(is_it).flat_map(|id| uses.files(repo).map(move |path| edge(id, path))).collect()
}
