//! What a CI job compares with.

use serde_json::{Value, json};

use crate::support::Repo;

const ENGINE: [(&str, &str); 1] = [("GITLAB_CI", "true")];

/// Its runner's leavings are ignored, or no run would be of the commit alone.
fn toy() -> Repo {
    let repo = Repo::toy("healthy", "");
    repo.write(".git/info/exclude", "target\n");
    repo
}

/// Commits an edit, and returns the commit.
fn push(repo: &Repo, path: &str, text: &str) -> String {
    repo.write(path, text);
    repo.commit();
    repo.git("rev-parse HEAD")
}

fn base(repo: &Repo, env: &[(&str, &str)]) -> Value {
    repo.tamiz_with(env, "select --json").exits(0).json()["base"].take()
}

#[test]
fn the_base_moves_on_with_each_green_run_and_no_other() {
    let repo = toy();
    repo.tamiz_with(&ENGINE, "run").exits(0).says("no earlier commit is known");
    let second = push(&repo, "src/b.foo", "edited");
    repo.tamiz_with(&ENGINE, "run").exits(0).says("1 of 2");
    repo.tamiz_with(&ENGINE, "select --exit-code").exits(10).says("HEAD has passed before");
    push(&repo, "src/a.foo", "FAIL");
    repo.tamiz_with(&ENGINE, "run").exits(1);
    push(&repo, "README.md", "Prose.");
    assert_eq!(base(&repo, &ENGINE), json!(second));

    repo.tamiz("store export .git/history").exits(0);
    std::fs::remove_dir_all(repo.path(".tamiz")).unwrap();
    repo.tamiz("store import .git/history").exits(0);
    assert_eq!(base(&repo, &ENGINE), json!(second));
}

#[test]
fn a_run_of_less_than_the_commit_verifies_nothing() {
    let repo = toy();
    let before = push(&repo, "src/b.foo", "edited");
    let env = [ENGINE[0], ("CI_COMMIT_BEFORE_SHA", &before)];
    push(&repo, "README.md", "Prose.");
    repo.tamiz_with(&env, "run").exits(0).says("taken to have passed");
    for args in ["--base HEAD~2", "--files src/a.foo src/b.foo", "--all --shard 1/2", "--all -- tests/a_test.foo"] {
        repo.tamiz_with(&env, &format!("run {args}")).exits(0);
    }
    repo.write("src/a.foo", "edited");
    repo.tamiz_with(&env, "run --all").exits(0);
    repo.commit();
    repo.tamiz_with(&env, "select --exit-code").exits(10).says("no ancestor has a complete green run");
}

#[test]
fn shards_verify_a_commit_together() {
    let repo = toy();
    repo.tamiz_with(&ENGINE, "select -o .git/plan").exits(0);
    for index in [1, 2] {
        repo.tamiz(&format!("run --plan .git/plan --shard {index}/2 -o .git/{index}")).exits(0);
    }
    let first = repo.git("rev-parse HEAD");
    push(&repo, "src/a.foo", "edited");
    repo.tamiz("merge --plan .git/plan .git/1").exits(3);
    assert_eq!(base(&repo, &ENGINE), Value::Null);
    repo.tamiz("merge --plan .git/plan .git/1 .git/2").exits(0);
    assert_eq!(base(&repo, &ENGINE), json!(first));
}

#[test]
fn each_engine_names_the_target_of_a_pull_request() {
    let repo = toy();
    repo.git("checkout -q -b release");
    let release = push(&repo, "src/a.foo", "edited");
    repo.git("checkout -q -b queue");
    let ahead = push(&repo, "src/a.foo", "ahead");
    push(&repo, "src/b.foo", "edited");
    let event = json!({"merge_group": {"base_ref": "refs/heads/release", "base_sha": ahead}});
    repo.write(".git/event", &event.to_string());
    let jobs = [
        "GITHUB_EVENT_PATH=.git/event".into(),
        format!(
            "CI_MERGE_REQUEST_EVENT_TYPE=merge_train CI_MERGE_REQUEST_TARGET_BRANCH_NAME=release CI_MERGE_REQUEST_TARGET_BRANCH_SHA={ahead}"
        ),
        format!("BUILDKITE_MERGE_QUEUE_BASE_BRANCH=release BUILDKITE_MERGE_QUEUE_BASE_COMMIT={ahead}"),
        format!("BITBUCKET_PR_DESTINATION_BRANCH=unfetched BITBUCKET_PR_DESTINATION_COMMIT={release:.12}"),
        "SYSTEM_PULLREQUEST_TARGETBRANCH=refs/heads/release".into(),
        "CODEBUILD_WEBHOOK_BASE_REF=refs/heads/release".into(),
        "TRAVIS_BRANCH=release TRAVIS_PULL_REQUEST_BRANCH=queue".into(),
        "DRONE_TARGET_BRANCH=release DRONE_PULL_REQUEST=7".into(),
        "CI_COMMIT_TARGET_BRANCH=release CI_PIPELINE_EVENT=pull_request".into(),
        "CHANGE_TARGET=release".into(),
    ];
    for job in jobs {
        let env: Vec<_> = job.split(' ').filter_map(|pair| pair.split_once('=')).chain([("CI", "true")]).collect();
        assert_eq!(base(&repo, &env), json!(release), "{job}");
    }
    assert_eq!(base(&repo, &[("TRAVIS", "true"), ("TRAVIS_BRANCH", "queue")]), json!(repo.git("rev-parse main")));
}

#[test]
fn head_is_no_base_in_ci_unless_there_are_edits() {
    let repo = toy();
    repo.write("NOTES.md", "Left by a step.");
    for engine in [("CI", "1"), ("BUILD_NUMBER", "7"), ("TEAMCITY_VERSION", "2026.1")] {
        for args in ["", "--base main", "--base HEAD"] {
            repo.tamiz_with(&[engine], &format!("select --exit-code {args}")).exits(10);
        }
    }
    repo.tamiz_with(&[("CI", "false")], "select --exit-code").exits(20);
    repo.write("generated.go", "package generated");
    assert_eq!(base(&repo, &[("CI", "true")]), Value::Null);
    std::fs::remove_file(repo.path("generated.go")).unwrap();
    repo.write("src/a.foo", "edited");
    repo.tamiz_with(&[("CI", "true")], "select").says("1 of 2");
    repo.tamiz_with(&ENGINE, "select --base HEAD").says("1 of 2");
    repo.tamiz_with(&ENGINE, "select --base main").says("2 of 2");
}

#[test]
fn an_old_position_of_the_default_branch_is_not_trusted() {
    let repo = toy();
    repo.git("update-ref refs/remotes/origin/main main");
    push(&repo, "README.md", "Prose.");
    assert_eq!(base(&repo, &[("CIRCLECI", "true"), ("CIRCLE_BRANCH", "main")]), Value::Null);
    assert_eq!(base(&repo, &[("JENKINS_URL", "jenkins"), ("GIT_BRANCH", "origin/main")]), Value::Null);
}
