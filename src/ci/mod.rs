//! What CI engines say about a job through their environment variables.

mod job;
mod shard;

pub use job::{Job, Target};
pub use shard::shard;

/// Each is set by one engine.
const ENGINES: [&str; 18] = [
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "BUILDKITE",
    "CIRCLECI",
    "JENKINS_URL",
    "TF_BUILD",
    "BITBUCKET_BUILD_NUMBER",
    "TRAVIS",
    "DRONE",
    "CI_PIPELINE_EVENT",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
    "APPVEYOR",
    "BITRISE_IO",
    "CIRRUS_CI",
    "SEMAPHORE",
    "CF_BUILD_ID",
    "bamboo_agentId",
];

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether an engine that tamiz knows runs this job.
pub fn is_engine() -> bool {
    ENGINES.into_iter().any(|name| variable(name).is_some())
}

/// Whether any engine does.
pub fn is_ci() -> bool {
    let is_on = |value: String| value != "0" && !value.eq_ignore_ascii_case("false");
    is_engine() || ["CI", "CONTINUOUS_INTEGRATION"].into_iter().filter_map(variable).any(is_on)
}
