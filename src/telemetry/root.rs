//! The root span of a command, with what the CI engine and git say of the run.

use std::path::Path;

use opentelemetry::KeyValue;
use opentelemetry::trace::Status;
use tamiz_actors::internal::TraceContext;
use tamiz_actors::{Fallback, Plan};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{TRACER, context, logs, metrics};
use crate::repo::env;
use crate::repo::git::Git;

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

pub struct Root(Span);

/// How a command ended.
pub enum Ending {
    Success,
    Failure(String),
    Error(String),
    Cancellation(String),
}

impl Root {
    /// `of_plan` is the trace that a saved plan carries.
    pub fn open(command: &str, git: &Git, top_level: &Path, of_plan: &TraceContext) -> Self {
        let root = tracing::info_span!("command", otel.name = format!("tamiz {command}"));
        let _ = root.set_parent(context::parent(of_plan));
        logs::set_root(&root);
        if TRACER.get().is_some() {
            attributes(git, top_level).into_iter().for_each(|(key, value)| root.set_attribute(key, value));
        }
        Self(root)
    }

    pub fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.in_scope(work)
    }

    pub fn close(self, ending: Ending) {
        let (result, status) = match ending {
            Ending::Success => ("success", Status::Ok),
            Ending::Failure(problem) => ("failure", Status::error(problem)),
            Ending::Error(problem) => ("error", Status::error(problem)),
            Ending::Cancellation(problem) => ("cancellation", Status::error(problem)),
        };
        self.0.set_attribute("cicd.pipeline.task.run.result", result);
        self.0.set_status(status);
    }
}

/// Adds the outcome of a selection to the span that is open.
pub fn describe_plan(plan: &Plan, fallback_text: fn(&Fallback) -> String) {
    let span = Span::current();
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

fn attributes(git: &Git, top_level: &Path) -> Vec<(&'static str, String)> {
    let remote = git.remote_url().and_then(|url| public_url(&url));
    let place = remote.clone().unwrap_or_else(|| top_level.to_string_lossy().into());
    let pull_request = env::variable("GITHUB_REF")
        .and_then(|name| Some(name.strip_prefix("refs/pull/")?.split('/').next()?.to_owned()));
    let from_ci = FROM_CI.map(|(key, names)| (key, names.iter().find_map(|name| env::variable(name))));
    let others = [
        ("cicd.pipeline.task.type", Some("test".into())),
        ("vcs.change.id", pull_request),
        ("vcs.repository.name", place.rsplit('/').next().map(str::to_owned)),
        ("vcs.repository.url.full", remote),
        ("vcs.ref.head.name", BRANCHES.into_iter().find_map(env::variable).or_else(|| git.branch())),
        ("vcs.ref.head.revision", git.commit("HEAD")),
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
