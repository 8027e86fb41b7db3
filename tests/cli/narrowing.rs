//! What a user can do about a selection: estimate it, explain it, cut an edge, limit it, or ask for everything.

use serde_json::json;

use crate::support::{FAILING, PASSING, Repo, column};

/// Two of three tests reach a function that names the folder of pages, and one of them reads it.
fn site() -> Repo {
    let importing = |name| format!("from site_map import {name}\ndef test_it():\n    assert {name}()\n");
    Repo::new(&[
        ("site_map.py", "def title():\n    return 'x'\n\ndef address():\n    return 'pages/home.json'\n"),
        ("pages/home.json", "{}"),
        ("tests/test_title.py", &importing("title")),
        ("tests/test_address.py", &importing("address")),
        ("checks/test_page.py", "def test_it():\n    assert open('pages/home.json').read()\n"),
    ])
}

fn commit(repo: &Repo, path: &str, text: &str) {
    repo.write(path, text);
    repo.commit();
}

#[test]
fn explain_shows_the_literal_and_ignore_edges_cuts_it() {
    let repo = site();
    repo.write("pages/home.json", "[]");
    assert_eq!(repo.selected(""), ["checks/test_page.py", "tests/test_address.py"]);
    let edge = "site_map.py:5 names pages/home.json with \"pages/home.json\"";
    repo.tamiz("explain tests/test_address.py").exits(0).says(edge).says("tests/test_address.py:1 ");
    repo.tamiz("explain tests/test_title.py --level file").exits(0).says("tests/test_title.py:1 imports site_map.py");
    repo.tamiz("explain pages/home.json").exits(0).says(edge);

    repo.write("tamiz.toml", "[[ignore_edges]]\nfrom = ['site_map.py']\nto = ['pages/']\n");
    assert_eq!(repo.selected(""), ["checks/test_page.py"]);
    repo.write("tamiz.toml", "[[ignore_edges]]\nfrom = ['site_map.py']\nto = ['other/']\n");
    assert_eq!(repo.selected("").len(), 2);
    repo.write("tamiz.toml", "[[ignore_edges]]\nfrom = ['site_map.py']\n");
    repo.tamiz("select").exits(2).says("missing field `to`");
}

#[test]
fn ignore_edges_leaves_imports_alone() {
    let repo = site();
    commit(&repo, "tamiz.toml", "[[ignore_edges]]\nfrom = ['**']\nto = ['**']\n");
    repo.replace("site_map.py", "'x'", "'y'");
    assert_eq!(repo.selected(""), ["tests/test_title.py"]);
}

#[test]
fn what_estimate_suggests_removes_the_causes() {
    let repo = site();
    commit(&repo, "pages/home.json", "[]");
    commit(&repo, "design/a [1].sketch", "");
    commit(&repo, "README.md", "");
    repo.write("site_map.py", "unsaved = 1\n");
    repo.git("add site_map.py");
    let state = || (repo.git("status --porcelain"), std::fs::read(repo.path(".git/index")).unwrap());
    let before = state();

    let done = repo.tamiz_with(&[("TAMIZ_ALL", "1")], "estimate --format json").exits(0).says("[3/3]");
    let estimate = done.json();
    assert_eq!(state(), before);
    assert_eq!(estimate["commits"][0]["commit"], repo.git("rev-parse HEAD"));
    let commits = estimate["commits"].as_array().unwrap();
    assert_eq!(
        json!(Vec::from_iter(commits.iter().map(|it| [&it["selected"], &it["total"]]))),
        json!([[0, 3], [3, 3], [2, 3]])
    );
    assert!((estimate["share"].as_f64().unwrap() - 5.0 / 9.0).abs() < 1e-9);
    assert_eq!(column(&estimate["causes"], "path"), ["design/a [1].sketch", "checks/test_page.py", "site_map.py"]);

    let text = repo.tamiz("estimate").exits(0).says("56%").stdout;
    for lines in [column(&estimate["causes"], "suggestion").concat(), text[text.find("# Risk").unwrap()..].into()] {
        repo.write("tamiz.toml", &lines);
        assert_eq!(repo.tamiz("estimate --json").exits(0).json()["share"], 0.0, "{lines}");
    }
}

#[test]
fn estimate_says_what_it_lacks() {
    let repo = site();
    repo.tamiz("estimate").exits(2).says("it takes two commits");
    repo.tamiz("estimate --commits 0").exits(2).says("--commits");
    commit(&repo, "pages/home.json", "[]");
    commit(&repo, "pages/home.json", "[1]");
    repo.git(&format!("clone -q --depth 2 file://{} target/shallow", repo.path("").display()));
    let done = repo.tamiz("-C target/shallow estimate --json").exits(0).says("git fetch --deepen");
    assert_eq!(done.json()["commits"].as_array().unwrap().len(), 1);
}

#[test]
fn only_limits_a_run_and_marks_it_partial() {
    needs!("python3 -m pytest --version");
    let repo = Repo::new(&[("a/test_a.py", PASSING), ("ab/test_b.py", FAILING), ("docs/index.md", "")]);
    let record = repo.run("--all --only a", 0);
    assert_eq!(column(&record["results"], "file"), ["a/test_a.py"]);
    assert_eq!((&record["partial"], &record["plan"]["only"]), (&json!(true), &json!(["a"])));
    assert!(record["plan"]["verifies"].is_null());
    assert!(repo.selected("--only a").is_empty());
    repo.tamiz("select --all --only a ab/test_b.py").exits(0).says("2 of 2").says("partial");
    repo.tamiz("select --all --only docs").exits(0).says("holds no test");
    repo.tamiz("run --all --only typo").exits(2).says("--only typo names no file");
}

#[test]
fn a_variable_or_a_commit_message_selects_everything() {
    let repo = site();
    repo.tamiz_with(&[("TAMIZ_ALL", "1")], "select").exits(0).says("TAMIZ_ALL is set").says("3 of 3");
    repo.tamiz_with(&[("TAMIZ_ALL", "0")], "select").exits(0).says("0 of 3");
    repo.git("commit -q --allow-empty -m Tidy -m 'To be safe: [Tamiz All]'");
    repo.commit();
    repo.tamiz("select --base HEAD~2").exits(0).says("says [tamiz all]").says("3 of 3");
    assert!(repo.selected("--base HEAD~1").is_empty());
}

#[test]
fn a_quarantined_test_does_not_settle_whether_a_module_loads() {
    let repo = Repo::new(&[
        ("cart.py", "def total():\n    return 1\n"),
        ("test_eager.py", "import cart\ndef test_it():\n    pass\n"),
        ("test_lazy.py", "def test_it():\n    from cart import total\n    assert total()\n"),
    ]);
    repo.replace("cart.py", "def total", "def other(a=missing):\n    pass\ndef total");
    assert_eq!(repo.selected(""), ["test_eager.py"]);
    for setting in ["quarantine", "exclude"] {
        repo.write("tamiz.toml", &format!("{setting} = ['test_eager.py']\n"));
        assert!(repo.selected("").contains(&"test_lazy.py".into()), "{setting}");
    }
}
