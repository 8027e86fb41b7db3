//! What counts as the change.

use serde_json::json;

use crate::support::{Done, Repo, TAMIZ, column};

const BOTH: [&str; 2] = ["test_a.py", "test_b.py"];
const FILES: [(&str, &str); 4] = [
    ("a.py", "A = 1\n"),
    ("b.py", "B = 1\n"),
    ("test_a.py", "import a\nassert a.A\n"),
    ("test_b.py", "import b\nassert b.B\n"),
];

fn on_a_branch() -> Repo {
    let repo = Repo::new(&FILES);
    repo.git("checkout -q -b topic");
    repo.write("a.py", "A = 2\n");
    repo.commit();
    repo
}

#[test]
fn the_change_is_measured_from_the_merge_base() {
    let repo = on_a_branch();
    let fork = repo.git("rev-parse main");
    repo.git("checkout -q main");
    repo.write("b.py", "B = 2\n");
    repo.commit();
    repo.git("checkout -q topic");

    let plan = repo.plan("");
    assert_eq!((&plan["base"], &plan["changed"], &plan["total"]), (&json!(fork), &json!(["a.py"]), &json!(2)));
    assert_eq!(
        plan["selected"][0]["reasons"],
        json!([{"kind": "static", "path": "a.py", "via": [], "definitions": ["a.py::A", "test_a.py"], "confidence": 1.0,
                "links": [{"file": "test_a.py", "line": 2, "kind": "uses", "target": "a.py::A"}]}])
    );
    repo.tamiz("select").says("since main").says("1 of 2 test files");
}

#[test]
fn renames_staged_edits_and_odd_untracked_names_count() {
    let repo = Repo::new(&FILES);
    repo.git("mv a.py c.py");
    repo.write("test_é \"*\n-.py", "");
    repo.write("__pycache__/a.pyc", "");
    assert_eq!(repo.plan("")["changed"], json!(["a.py", "c.py", "test_é \"*\n-.py"]));
    assert_eq!(repo.selected(""), ["test_a.py", "test_é \"*\n-.py"]);
}

#[test]
fn only_the_work_tree_counts_whatever_is_staged() {
    let repo = on_a_branch();
    let changed_and_edited = || {
        let plan = repo.plan("");
        json!([plan["changed"], Vec::from_iter(plan["edits"].as_object().unwrap().keys())])
    };
    repo.write("b.py", "B = 2\n");
    repo.git("add b.py");
    assert_eq!(changed_and_edited(), json!([["a.py", "b.py"], ["b.py"]]));
    repo.write("b.py", "B = 3\n");
    assert_eq!(changed_and_edited(), json!([["a.py", "b.py"], ["b.py"]]));
    // One edit undoes what was staged, and the other what was committed.
    repo.write("b.py", "B = 1\n");
    repo.write("a.py", "A = 1\n");
    assert_eq!(changed_and_edited(), json!([[], ["a.py"]]));
}

#[test]
fn a_checkout_with_other_line_endings_does_not_misplace_a_literal() {
    let padding = "\n".repeat(40);
    let module = format!(
        "import h\n{padding}def a():\n    return open('data/x.txt')\ndef b():\n    return h.h(), '{:60}'\n",
        ""
    );
    let repo = Repo::new(&[
        ("m.py", &module),
        ("h.py", "def h():\n    return 1\n"),
        ("data/x.txt", "1"),
        ("test_a.py", "from m import a\ndef test_a():\n    a()\n"),
        ("test_b.py", "from m import b\ndef test_b():\n    b()\n"),
    ]);
    // This caches the summary of m.py, but not the places of its literals.
    repo.replace("h.py", "1", "2");
    assert_eq!(repo.selected("--base HEAD"), ["test_b.py"]);
    repo.git("config core.autocrlf true");
    std::fs::remove_file(repo.path("m.py")).unwrap();
    repo.git("checkout -q m.py h.py");
    repo.write("data/x.txt", "2");
    assert_eq!(repo.selected("--base HEAD"), ["test_a.py"]);
}

#[test]
fn files_alone_asks_what_if_and_with_a_base_limits_the_change() {
    let repo = on_a_branch();
    assert_eq!(repo.selected("--files b.py"), ["test_b.py"]);
    assert_eq!(repo.selected("--files a.py,b.py"), BOTH);
    assert_eq!(repo.selected("--base main --files a.py b.py"), ["test_a.py"]);
    repo.tamiz("select --files ../elsewhere").exits(2).says("outside the root");
}

#[test]
fn a_plan_saved_in_the_tree_is_no_change() {
    let repo = on_a_branch();
    Done::of(repo.command(TAMIZ, "select --json").stdout(std::fs::File::create(repo.path("plan.json")).unwrap()))
        .exits(0);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&repo.read("plan.json")).unwrap()["changed"], json!(["a.py"]));
}

#[test]
fn the_root_can_be_a_subfolder_of_the_work_tree() {
    let repo = Repo::new(&[
        ("app/pyproject.toml", ""),
        ("app/a.py", ""),
        ("app/test_a.py", "from a import A"),
        ("app/test_b.py", "open('../vectors/1.json')"),
        ("other/c.py", ""),
    ]);
    repo.write("app/a.py", "A = 2");
    repo.write("other/c.py", "C = 2");
    assert_eq!(repo.selected("-C app"), ["test_a.py"]);
    repo.write("vectors/1.json", "[]");
    assert_eq!(repo.selected("-C app"), BOTH);
}

#[test]
fn a_linked_work_tree_has_its_own_change() {
    let (repo, linked) = (Repo::new(&FILES), Repo::without_git());
    repo.git(&format!("worktree add -q -b topic '{}'", linked.path("").display()));
    linked.write("b.py", "B = 2\n");
    assert_eq!((linked.selected(""), repo.selected("")), (vec!["test_b.py".into()], vec![]));
}

#[test]
fn a_submodule_bump_widens() {
    let (repo, library) = (Repo::new(&FILES), Repo::new(&[("x", "")]));
    repo.git(&format!("submodule -q add '{}' library", library.path("").display()));
    repo.commit();
    assert!(repo.selected("").is_empty());
    repo.git("-C library commit -q --allow-empty -m bump");
    assert_eq!(repo.selected(""), BOTH);
    repo.tamiz("select").says("submodule library");
}

#[test]
fn a_file_changes_under_the_names_that_links_give_it() {
    let repo = Repo::new(&[("real/b.py", ""), ("test_a.py", ""), ("test_b.py", "import alias; print(alias.B)")]);
    std::os::unix::fs::symlink("real/b.py", repo.path("alias.py")).unwrap();
    repo.commit();
    repo.write("real/b.py", "B = 2");
    assert_eq!(repo.selected(""), ["test_b.py"]);
}

#[test]
fn a_shallow_clone_selects_everything_and_says_how_to_mend_it() {
    let (origin, clone) = (on_a_branch(), Repo::without_git());
    clone.git(&format!("clone -q --depth 1 --no-single-branch 'file://{}' .", origin.path("").display()));
    let done =
        clone.tamiz_with(&[("GITHUB_BASE_REF", "main")], "select --json --exit-code").exits(10).says("--unshallow");
    assert_eq!(column(&done.json()["selected"], "file"), BOTH);
    clone.git("fetch -q --unshallow");
    assert_eq!(
        column(&clone.tamiz_with(&[("GITHUB_BASE_REF", "main")], "select --json").json()["selected"], "file"),
        ["test_a.py"]
    );
}

#[test]
fn the_only_branch_of_a_shallow_clone_is_not_its_own_base() {
    let (origin, clone) = (on_a_branch(), Repo::without_git());
    clone.git(&format!("clone -q --depth 1 'file://{}' .", origin.path("").display()));
    clone.git("remote remove origin");
    clone.tamiz("select --exit-code").exits(10).says("--unshallow");
}

#[test]
fn a_push_to_the_default_branch_is_compared_with_what_came_before() {
    let repo = Repo::new(&FILES);
    let before = repo.git("rev-parse HEAD");
    repo.write("b.py", "B = 2\n");
    repo.commit();
    let selected = |env: &[(&str, &str)]| column(&repo.tamiz_with(env, "select --json").json()["selected"], "file");
    assert_eq!(selected(&[("GITLAB_CI", "true"), ("CI_COMMIT_BEFORE_SHA", &before)]), ["test_b.py"]);
    assert_eq!(selected(&[("GITLAB_CI", "true")]), BOTH);
    repo.tamiz("select --exit-code").exits(20);
}

#[test]
fn a_repository_with_no_commit_selects_everything() {
    let repo = Repo::without_git();
    repo.tamiz("select").exits(2).says("git init");
    repo.git("init -q");
    FILES.iter().for_each(|(path, text)| repo.write(path, text));
    assert_eq!(repo.selected(""), BOTH);
}

#[test]
fn a_base_or_head_that_is_wrong_is_an_error() {
    let repo = on_a_branch();
    repo.tamiz("select --base nope").exits(2).says("nope names no revision");
    repo.tamiz("select --base=--output=x").exits(2);
    repo.tamiz("select --base main --head main").exits(2).says("checked out");
    assert_eq!(repo.selected("--base main --head topic"), ["test_a.py"]);
}

#[test]
fn a_repository_that_only_variables_locate_is_found() {
    let (repo, elsewhere) = (Repo::new(&FILES), Repo::without_git());
    std::fs::rename(repo.path(".git"), elsewhere.path("git")).unwrap();
    repo.write("b.py", "B = 2\n");
    let folder = elsewhere.path("git").display().to_string();
    let plan = repo.tamiz_with(&[("GIT_DIR", &folder), ("GIT_WORK_TREE", ".")], "select --json").exits(0).json();
    assert_eq!(plan["selected"][0]["reasons"][0]["definitions"], json!(["b.py::B", "test_b.py"]));
}

#[test]
fn a_git_that_is_too_old_is_named() {
    let repo = Repo::new(&FILES);
    repo.write(
        "bin/git",
        "#!/bin/sh\n[ $1 = version ] && echo git version 2.14.1 && exit\necho Unknown option >&2; exit 129",
    );
    Done::of(&mut repo.command("chmod", "+x bin/git")).exits(0);
    let path = repo.path("bin").display().to_string();
    repo.tamiz_with(&[("PATH", &path)], "select").exits(2).says("git 2.14.1 is too old; install 2.25");
}

#[test]
fn a_sparse_checkout_is_incomplete_only_if_it_lacks_an_affected_test() {
    needs!(crate::python::PYTEST);
    let test = |module: &str| format!("import {module}\ndef test_it():\n    assert {module}.N\n");
    let repo = Repo::new(&[
        ("conftest.py", ""),
        ("a.py", "N = 1"),
        ("b.py", "N = 1"),
        ("here/test_a.py", &test("a")),
        ("away/test_b.py", &test("b")),
    ]);
    repo.git("config uploadpack.allowFilter true");
    let partial = Repo::without_git();
    partial.git(&format!("clone -q --sparse --filter=blob:none 'file://{}' .", repo.path("").display()));
    for clone in [&repo, &partial] {
        clone.git("sparse-checkout set --cone here");
        clone.write("README.md", "Prose.");
        clone.run("", 0);
        clone.write("a.py", "N = 2");
    }
    assert_eq!(column(&repo.run("", 0)["results"], "file"), ["here/test_a.py"]);
    partial.tamiz("run").exits(3).says("partial clone");
    partial.git("checkout -q .");
    partial.run("--all", 3);
    repo.write("b.py", "N = 2");
    assert_eq!(repo.selected(""), ["away/test_b.py", "here/test_a.py"]);
    repo.tamiz("run").exits(3).says("such as away/test_b.py");
}
