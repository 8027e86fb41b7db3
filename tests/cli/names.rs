//! What builds on selection by name: passes that are reused, the levels, and the audit.

use crate::python::PYTEST;
use crate::support::{Repo, column};

fn two_functions() -> Repo {
    let test = |name: &str| format!("import lib\ndef test_it():\n    assert lib.{name}() == 1\n");
    Repo::new(&[
        ("lib.py", "def f():\n    return 1\ndef g():\n    return 1\n"),
        ("test_f.py", &test("f")),
        ("test_g.py", &test("g")),
    ])
}

#[test]
fn what_is_still_green_does_not_run_again() {
    needs!(PYTEST);
    let repo = two_functions();
    let reused = |environment: &[(&str, &str)], args: &str, code| {
        let record =
            repo.tamiz_with(&[&[("CI", "")], environment].concat(), &format!("run --json {args}")).exits(code).json();
        let cached = record["results"].as_array().unwrap().iter().filter(|result| result["cached"] == true);
        column(&cached.cloned().collect(), "file")
    };
    repo.write("lib.py", "def f():\n    return 2 - 1\ndef g():\n    return 2\n");
    assert!(reused(&[], "", 1).is_empty());
    repo.replace("lib.py", "g():\n    return 2", "g():\n    return 3 - 2");
    assert_eq!(reused(&[], "", 0), ["test_f.py"]);
    assert_eq!(reused(&[], "", 0), ["test_f.py", "test_g.py"]);
    assert!(reused(&[], "--no-reuse", 0).is_empty() && reused(&[("CI", "true")], "", 0).is_empty());
    repo.replace("lib.py", "2 - 1", "2 - 2");
    assert_eq!(reused(&[], "", 1), ["test_g.py"]);
    assert!(reused(&[("APP_MODE", "other")], "", 1).is_empty());
}

#[test]
fn select_names_what_no_test_reaches_and_one_setting_returns_to_files() {
    let repo = two_functions();
    repo.write("lib.py", &(repo.read("lib.py") + "def h():\n    return 1\n"));
    repo.tamiz("select").says("No test reaches lib.py::h").says("shows that lib.py still loads").says("1 of 2");
    repo.write("tamiz.toml", "level = 'file'");
    assert_eq!(repo.selected(""), ["test_f.py", "test_g.py"]);
}

#[test]
fn the_audit_measures_each_level_and_explains_a_miss() {
    needs!(PYTEST);
    let repo = two_functions();
    let findings = repo.tamiz("audit --json --faults 3").exits(0).json();
    let shares = findings["levels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|level| (level["safe"].as_u64().unwrap(), level["share"].as_f64().unwrap()));
    assert_eq!(Vec::from_iter(shares), [(3, 1.0), (3, 0.5), (3, 0.5)]);
    assert_eq!(repo.git("status --short"), "");

    repo.write("test_hidden.py", "import sys\ndef test_it():\n    assert vars(list(m for n, m in sys.modules.items() if n[::-1] == 'bil')[0])['f']() == 1\n");
    repo.write("tamiz.toml", "[run]\njobs = 1");
    repo.tamiz("audit --faults 4 --files lib.py").exits(1).says("MISSED lib.py:2").says("test_hidden.py::test_it");
}
