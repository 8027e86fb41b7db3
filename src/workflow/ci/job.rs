//! What a job builds: a pull request, an entry of a merge queue, or a push to a branch.

use serde_json::Value;

use crate::repo::env::variable;
use crate::repo::files;

/// These are set for pull requests and merge queues only.
const TARGET_BRANCHES: [&str; 12] = [
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "BUILDKITE_MERGE_QUEUE_BASE_BRANCH",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "CHANGE_TARGET",
    "ghprbTargetBranch",
    "CODEBUILD_WEBHOOK_BASE_REF",
    "BITRISEIO_GIT_BRANCH_DEST",
    "CF_PULL_REQUEST_TARGET",
];
/// Each first variable names the target only if the second, which a push lacks, is set.
const TARGET_BRANCHES_IF: [(&str, &str); 6] = [
    ("TRAVIS_BRANCH", "TRAVIS_PULL_REQUEST_BRANCH"),
    ("DRONE_TARGET_BRANCH", "DRONE_PULL_REQUEST"),
    ("CI_COMMIT_TARGET_BRANCH", "CI_PIPELINE_EVENT"),
    ("APPVEYOR_REPO_BRANCH", "APPVEYOR_PULL_REQUEST_NUMBER"),
    ("CIRRUS_BASE_BRANCH", "CIRRUS_PR"),
    ("SEMAPHORE_GIT_BRANCH", "SEMAPHORE_GIT_PR_BRANCH"),
];
const GITLAB_TARGET_COMMITS: [&str; 2] = ["CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"];
const TARGET_COMMITS: [&str; 2] = ["BUILDKITE_MERGE_QUEUE_BASE_COMMIT", "BITBUCKET_PR_DESTINATION_COMMIT"];
const SOURCE_COMMITS: [&str; 3] =
    ["CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "SYSTEM_PULLREQUEST_SOURCECOMMITID", "TRAVIS_PULL_REQUEST_SHA"];
const BRANCHES: [&str; 16] = [
    "GITHUB_REF",
    "CI_COMMIT_BRANCH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "BUILD_SOURCEBRANCH",
    "BITBUCKET_BRANCH",
    "TRAVIS_BRANCH",
    "DRONE_BRANCH",
    "CODEBUILD_WEBHOOK_HEAD_REF",
    "APPVEYOR_REPO_BRANCH",
    "BITRISE_GIT_BRANCH",
    "CIRRUS_BRANCH",
    "SEMAPHORE_GIT_BRANCH",
    "CF_BRANCH",
    "BRANCH_NAME",
    "GIT_BRANCH",
];
const DEFAULT_BRANCHES: [&str; 4] =
    ["CI_DEFAULT_BRANCH", "CI_REPO_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH", "DRONE_REPO_BRANCH"];
const COMMITS_BEFORE_PUSH: [&str; 3] = ["CI_COMMIT_BEFORE_SHA", "DRONE_COMMIT_BEFORE", "CODEBUILD_WEBHOOK_PREV_COMMIT"];
/// Each has the number or the address of a pull request. For a push, some are `false`.
const PULL_REQUESTS: [&str; 17] = [
    "_PR_NUMBER",
    "CI_MERGE_REQUEST_IID",
    "CI_EXTERNAL_PULL_REQUEST_IID",
    "BUILDKITE_PULL_REQUEST",
    "CIRCLE_PULL_REQUEST",
    "BITBUCKET_PR_ID",
    "SYSTEM_PULLREQUEST_PULLREQUESTID",
    "CHANGE_ID",
    "ghprbPullId",
    "TRAVIS_PULL_REQUEST",
    "DRONE_PULL_REQUEST",
    "CI_COMMIT_PULL_REQUEST",
    "APPVEYOR_PULL_REQUEST_NUMBER",
    "BITRISE_PULL_REQUEST",
    "CIRRUS_PR",
    "SEMAPHORE_GIT_PR_NUMBER",
    "CF_PULL_REQUEST_NUMBER",
];
const TAGS: [&str; 7] =
    ["CI_COMMIT_TAG", "BUILDKITE_TAG", "CIRCLE_TAG", "TRAVIS_TAG", "DRONE_TAG", "BITBUCKET_TAG", "TAG_NAME"];
const LAST_GREEN_COMMITS: [&str; 2] = ["GIT_PREVIOUS_SUCCESSFUL_COMMIT", "CIRRUS_LAST_GREEN_CHANGE"];

/// One way to find what a pull request is to be merged into.
pub enum Target {
    Branch(String),
    Commit(String),
    /// The engine merged this commit, the pull request's own, and so the other parent is the target.
    MergedWith(String),
}

pub struct Job {
    /// The best first. Empty unless the job builds a pull request or an entry of a merge queue.
    pub targets: Vec<Target>,
    /// For a tag, its full name.
    pub branch: Option<String>,
    pub default_branch: Option<String>,
    /// Where the branch stood before the push that started the job.
    pub before_push: Option<String>,
    /// The commit of this job's last successful build.
    pub last_green: Option<String>,
    /// What tells its pull request from the others.
    pub pull_request: Option<String>,
    /// The branch whose merge queue it builds an entry of.
    pub queued_for: Option<String>,
}

impl Job {
    pub fn current() -> Self {
        let event = variable("GITHUB_EVENT_PATH").and_then(|path| files::read(path).ok());
        let event: Value = event.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let targets = targets(&event);
        let travis_start = || Some(variable("TRAVIS_COMMIT_RANGE")?.split_once("..")?.0.to_owned());
        let before_push = first(&COMMITS_BEFORE_PUSH).or_else(travis_start).or_else(|| field(&event, "/before"));
        let number = PULL_REQUESTS.into_iter().filter_map(variable).find(|number| number != "false");
        let of_event = ["/pull_request/number", "/issue/number", "/workflow_run/id"].map(|it| event.pointer(it));
        let train = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").filter(|_| is_train());
        let queue = || variable("BUILDKITE_MERGE_QUEUE_BASE_BRANCH").or_else(|| field(&event, "/merge_group/base_ref"));
        Self {
            pull_request: number
                .or_else(|| of_event.into_iter().flatten().next().map(Value::to_string))
                .or_else(|| first(&["GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"])),
            queued_for: train.or_else(queue).map(short),
            branch: first(&TAGS).map(|tag| format!("refs/tags/{tag}")).or_else(branch),
            default_branch: first(&DEFAULT_BRANCHES).or_else(|| field(&event, "/repository/default_branch")),
            before_push: before_push.filter(|_| targets.is_empty()),
            last_green: first(&LAST_GREEN_COMMITS),
            targets,
        }
    }
}

fn targets(event: &Value) -> Vec<Target> {
    let conditional = || TARGET_BRANCHES_IF.into_iter().find_map(|(name, sign)| variable(sign).and(variable(name)));
    let branch = first(&TARGET_BRANCHES).or_else(conditional).or_else(|| field(event, "/merge_group/base_ref"));
    let mut targets: Vec<_> = GITLAB_TARGET_COMMITS.into_iter().filter_map(variable).map(Target::Commit).collect();
    // In a queue, the commit is the entry ahead, which has not passed yet. The branch takes in that entry's change too.
    if let Some(branch) = branch {
        targets.insert(if is_train() { 0 } else { targets.len() }, Target::Branch(short(branch)));
    }
    // This event checks out the default branch, of which the pull request's commits say nothing.
    if variable("GITHUB_EVENT_NAME").as_deref() != Some("pull_request_target") {
        let source = first(&SOURCE_COMMITS).or_else(|| field(event, "/pull_request/head/sha"));
        let of_event = || field(event, "/pull_request/base/sha").or_else(|| field(event, "/merge_group/base_sha"));
        targets.extend(source.map(Target::MergedWith));
        targets.extend(first(&TARGET_COMMITS).or_else(of_event).map(Target::Commit));
    }
    targets
}

/// A branch may itself be named `origin/main`, so a start is cut only where the engine has added it.
fn branch() -> Option<String> {
    let (name, value) = BRANCHES.into_iter().find_map(|name| Some((name, variable(name)?)))?;
    let start = match name {
        "GITHUB_REF" | "BUILD_SOURCEBRANCH" | "CODEBUILD_WEBHOOK_HEAD_REF" => "refs/heads/",
        "GIT_BRANCH" => "origin/",
        _ => "",
    };
    Some(value.strip_prefix(start).unwrap_or(&value).into())
}

fn is_train() -> bool {
    variable("CI_MERGE_REQUEST_EVENT_TYPE").as_deref() == Some("merge_train")
}

fn first(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| variable(name))
}

fn field(event: &Value, pointer: &str) -> Option<String> {
    Some(event.pointer(pointer)?.as_str()?.into())
}

fn short(branch: String) -> String {
    branch.strip_prefix("refs/heads/").unwrap_or(&branch).into()
}
