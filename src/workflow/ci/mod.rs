//! What CI engines say about a job, and what their definitions say about tests.

pub mod github_workflows;
mod job;
mod scope;
mod shard;

use crate::repo::env::variable;
pub use job::{Job, Target};
pub use scope::scope;
pub use shard::shard;

/// Each is set by one engine.
const ENGINES: [&str; 22] = [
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
    "GO_PIPELINE_LABEL",
    "HUDSON_URL",
    "HARNESS_BUILD_ID",
    "BUILDER_OUTPUT",
];

/// Whether an engine that tamiz knows runs this job.
pub fn is_engine() -> bool {
    ENGINES.into_iter().any(|name| variable(name).is_some())
}

/// Whether any engine does.
pub fn is_ci() -> bool {
    let is_on = |value: String| value != "0" && !value.eq_ignore_ascii_case("false");
    let flag = ["CI", "CONTINUOUS_INTEGRATION"].into_iter().find_map(variable);
    // An engine that sets neither still numbers its builds.
    is_engine() || flag.map_or_else(|| variable("BUILD_NUMBER").is_some(), is_on)
}
