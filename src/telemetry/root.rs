//! The root span of a command, with what the CI engine and git say of the run.

use anyhow::Result;
use opentelemetry::KeyValue;
use opentelemetry::trace::Status as SpanStatus;
use tamiz_actors::Plan;
use tamiz_actors::internal::TraceContext;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{cases, context, logs, metrics};
use crate::report::plan::fallback_text;
use crate::workflow::interrupt::Interrupted;
use crate::workflow::project::Project;
use crate::{Status, ci};

/// Each attribute, with the variables in which engines give it.
const FROM_CI: [(&str, &[&str]); 6] = [
    (
        "cicd.pipeline.name",
        &["GITHUB_WORKFLOW", "CI_PIPELINE_NAME", "CI_PROJECT_PATH", "BUILDKITE_PIPELINE_SLUG", "JOB_NAME"],
    ),
    (
        "cicd.pipeline.run.id",
        &["GITHUB_RUN_ID", "CI_PIPELINE_ID", "BUILDKITE_BUILD_ID", "CIRCLE_WORKFLOW_ID", "BUILD_ID"],
    ),
    ("cicd.pipeline.task.name", &["GITHUB_JOB", "CI_JOB_NAME", "BUILDKITE_LABEL", "CIRCLE_JOB", "STAGE_NAME"]),
    ("cicd.pipeline.task.run.id", &["CI_JOB_ID", "BUILDKITE_JOB_ID", "CIRCLE_WORKFLOW_JOB_ID", "SLURM_JOB_ID"]),
    ("cicd.pipeline.task.run.url.full", &["CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"]),
    ("vcs.change.id", &["CI_MERGE_REQUEST_IID", "CIRCLE_PR_NUMBER", "BITBUCKET_PR_ID", "CHANGE_ID"]),
];
const BRANCHES: [&str; 4] = ["GITHUB_HEAD_REF", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH", "CIRCLE_BRANCH"];

/// Runs a command under its root span. `of_plan` is the trace that a saved plan carries.
pub fn traced(
    command: &str,
    project: &Project,
    of_plan: &TraceContext,
    work: impl FnOnce() -> Result<Status>,
) -> Result<Status> {
    let root = tracing::info_span!("command", otel.name = format!("tamiz {command}"));
    let _ = root.set_parent(context::parent(of_plan));
    logs::set_root(&root);
    if cases::TRACER.get().is_some() {
        attributes(project).into_iter().for_each(|(key, value)| root.set_attribute(key, value));
    }
    let outcome = root.in_scope(work);
    let (result, problem) = match &outcome {
        Ok(Status::Failed) => ("failure", Some("tests failed".into())),
        Ok(Status::Incomplete) => ("error", Some("selected work has no result".into())),
        Ok(Status::BadInput) => ("error", Some("an output could not be written".into())),
        Ok(_) => ("success", None),
        Err(error) if error.is::<Interrupted>() => ("cancellation", Some(error.to_string())),
        Err(error) => ("error", Some(format!("{error:#}"))),
    };
    root.set_attribute("cicd.pipeline.task.run.result", result);
    root.set_status(problem.map_or(SpanStatus::Ok, SpanStatus::error));
    outcome
}

/// Adds the outcome of a selection to the span that is open.
pub fn describe_plan(plan: &Plan) {
    let span = tracing::Span::current();
    let counts = [
        ("tamiz.files.changed", plan.changed.len()),
        ("tamiz.tests.total", plan.total),
        ("tamiz.tests.selected", plan.selected.len()),
        ("tamiz.fallbacks", plan.fallbacks.len()),
    ];
    counts.into_iter().for_each(|(key, count)| span.set_attribute(key, count as i64));
    for (key, value) in [("vcs.ref.base.name", &plan.base_name), ("vcs.ref.base.revision", &plan.base)] {
        value.iter().for_each(|value| span.set_attribute(key, value.clone()));
    }
    for fallback in &plan.fallbacks {
        span.add_event("fallback", vec![KeyValue::new("tamiz.reason", fallback_text(fallback))]);
    }
    metrics::count_plan(plan);
}

fn attributes(project: &Project) -> Vec<(&'static str, String)> {
    let remote = project.git.remote_url().and_then(|url| public_url(&url));
    let place = remote.clone().unwrap_or_else(|| project.top_level.to_string_lossy().into());
    let pull_request = ci::variable("GITHUB_REF")
        .and_then(|name| Some(name.strip_prefix("refs/pull/")?.split('/').next()?.to_owned()));
    let from_ci = FROM_CI.map(|(key, names)| (key, names.iter().find_map(|name| ci::variable(name))));
    let others = [
        ("cicd.pipeline.task.type", Some("test".into())),
        ("vcs.change.id", pull_request),
        ("vcs.repository.name", place.rsplit('/').next().map(str::to_owned)),
        ("vcs.repository.url.full", remote),
        ("vcs.ref.head.name", BRANCHES.into_iter().find_map(ci::variable).or_else(|| project.git.branch())),
        ("vcs.ref.head.revision", project.git.commit("HEAD")),
    ];
    from_ci.into_iter().chain(others).filter_map(|(key, value)| Some((key, value?))).collect()
}

/// A remote's address without its user, password or query. `None` for a local path.
pub(super) fn public_url(url: &str) -> Option<String> {
    let (scheme, rest) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.to_owned()),
        None if url.contains(':') => ("ssh", url.rsplit('@').next()?.replacen(':', "/", 1)),
        None => return None,
    };
    // A password may hold any character, so everything up to the last `@` goes.
    let address = rest.rsplit('@').next()?.split(['?', '#']).next()?.trim_end_matches('/');
    Some(format!("{scheme}://{}", address.strip_suffix(".git").unwrap_or(address)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_loses_its_credentials() {
        for (url, public) in [
            ("https://bot:p/a@ss@example.com/team/app.git", "https://example.com/team/app"),
            ("https://token@example.com/app?private_token=abc", "https://example.com/app"),
            ("git@example.com:team/app.git", "ssh://example.com/team/app"),
        ] {
            assert_eq!(super::public_url(url).as_deref(), Some(public));
        }
        assert_eq!(super::public_url("../app"), None);
    }
}
