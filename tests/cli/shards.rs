//! Saved plans, shards and `merge`.

use serde_json::json;

use crate::support::{Repo, outcomes};

fn sharded(count: usize) -> Repo {
    let repo = Repo::toy("healthy", "");
    repo.write("src/a.foo", "FAIL");
    repo.write("src/b.foo", "edited");
    repo.tamiz("select -o target/plan.json").exits(0);
    for index in 1..=count {
        repo.tamiz(&format!("run --plan target/plan.json --shard {index}/{count} -o target/{index}.json"));
    }
    repo
}

#[test]
fn merge_joins_the_shards_and_ingests_once() {
    let repo = sharded(3);
    for _ in 0..2 {
        let merged = repo
            .tamiz("merge --json --plan target/plan.json target/3.json target/1.json target/2.json")
            .exits(1)
            .json();
        assert_eq!(outcomes(&merged), ["failed tests/a_test.foo", "passed tests/b_test.foo"]);
    }
    assert_eq!(repo.tamiz("stats --json").json()["runs"], 1);
    repo.commit();
    assert_eq!(repo.selected(""), ["tests/a_test.foo"]);
}

#[test]
fn merge_finds_missing_repeated_and_foreign_shards() {
    let repo = sharded(2);
    let merge = |records: &str| repo.tamiz(&format!("merge --plan target/plan.json {records}"));
    let passing = if repo.read("target/1.json").contains("\"failed\"") { 2 } else { 1 };
    merge(&format!("target/{passing}.json")).exits(3).says(&format!("shard {}/2 is missing", 3 - passing));
    merge("").exits(3);
    merge("target/1.json target/2.json target/1.json").exits(2).says("repeated");
    merge("target/plan.json").exits(2).says("not a run record");
    repo.tamiz("run --files src/b.foo -o target/other.json").exits(0);
    merge("target/other.json").exits(2).says("another plan");
}

#[test]
fn a_plan_for_another_commit_is_refused() {
    let repo = sharded(0);
    repo.commit();
    repo.tamiz("run --plan target/plan.json").exits(2).says("was made for commit");
}

#[test]
fn the_shard_can_come_from_the_engine() {
    let record = sharded(0)
        .tamiz_with(
            &[("CIRCLE_NODE_INDEX", "1"), ("CIRCLE_NODE_TOTAL", "2")],
            "run --json --plan target/plan.json --shard auto",
        )
        .json();
    assert_eq!((&record["shard"], outcomes(&record).len()), (&json!({"index": 2, "count": 2}), 1));
}

#[test]
fn the_matrix_is_sized_to_the_target() {
    let repo = sharded(0);
    let mut plan = repo.plan("");
    (0..2).for_each(|index| plan["selected"][index]["duration_ms"] = json!(240_000));
    repo.write("target/plan.json", &plan.to_string());
    assert_eq!(repo.tamiz("matrix --plan target/plan.json --target 5m").stdout, "{\"shard\":[\"1/2\",\"2/2\"]}\n");
    assert_eq!(repo.tamiz("matrix --plan target/plan.json --target 10m").json(), json!({"shard": ["1/1"]}));
}

#[test]
fn a_plan_is_refused_after_a_further_edit() {
    let repo = sharded(0);
    for (path, text) in [("src/b.foo", "again"), ("src/b.foo", ""), ("tests/a_test.foo", "edited"), ("new.py", "")] {
        let before = repo.read(path);
        repo.write(path, text);
        repo.tamiz("run --plan target/plan.json").exits(2).says(&format!("{path} has changed since"));
        repo.write(path, &before);
    }
}

#[test]
fn what_a_job_leaves_in_the_tree_outdates_a_plan_only_if_a_test_uses_it() {
    let repo = Repo::new(&[("test_a.py", "open('data/late.csv')")]);
    repo.tamiz("select -o plan.json").exits(0);
    repo.tamiz("run --plan plan.json --shard 1/2 -o 1.json --junit 1.xml").exits(0);
    repo.tamiz("run --plan plan.json --shard 2/2 -o 2.json").exits(0);
    repo.write("data/late.csv", "");
    repo.tamiz("run --plan plan.json").exits(2).says("data/late.csv has changed since");
}

#[test]
fn a_plan_of_the_first_release_still_runs() {
    let repo = sharded(0);
    let mut plan = repo.plan("");
    plan.as_object_mut().unwrap().remove("edits").unwrap();
    repo.write("target/plan.json", &plan.to_string());
    assert_eq!(outcomes(&repo.run("--plan target/plan.json", 1)).len(), 2);
}

#[test]
fn merge_holds_the_coverage_of_all_shards_together_against_the_budget() {
    needs!(crate::python::PYTEST, "python3 -m coverage --version");
    let repo = crate::sharing::shop(&[("tamiz.toml", "[checks.coverage]\nlines = 100\n"), (".gitignore", "*.json\n")]);
    let merge = |second_flags: &str| {
        repo.tamiz("select --all --output plan.json").exits(0);
        repo.tamiz("run --plan plan.json --shard 1/2 --output 1.json --coverage").exits(0);
        repo.tamiz(&format!("run --plan plan.json --shard 2/2 --output 2.json {second_flags}")).exits(0);
        repo.tamiz("merge --plan plan.json 1.json 2.json")
    };
    merge("--coverage").exits(0).says("coverage of python:.: lines 100% of 100% needed");
    merge("").exits(3).says("was not measured");
    repo.write("shop.py", &(repo.read("shop.py") + "\ndef unused():\n    return 0\n"));
    merge("--coverage").exits(1).says("lines 83.3% of 100% needed");
    repo.tamiz("run --all --coverage").exits(1).says("lines 83.3%");
    repo.tamiz("run --coverage").exits(2).says("select with --all");
}
