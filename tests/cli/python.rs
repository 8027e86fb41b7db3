//! Real pytest and unittest.

use crate::support::{Done, FAILING, PASSING, Repo, outcomes};

pub const PYTEST: &str = "python3 -m pytest --version";

fn shop() -> Repo {
    Repo::new(&[
        ("pyproject.toml", "[project]\nname = 'shop'\n"),
        ("README.md", ""),
        ("src/shop/__init__.py", ""),
        ("src/shop/tax.py", "RATE = 20\n"),
        (
            "tests/test_tax.py",
            "from shop import tax\n\nclass TestTax:\n    def test_rate(self):\n        assert tax.RATE == 20\n",
        ),
        ("tests/test_other.py", PASSING),
    ])
}

#[test]
fn a_fault_is_shown_and_its_test_runs_again_until_it_passes() {
    needs!(PYTEST);
    let repo = shop();
    repo.write("README.md", "words");
    repo.tamiz("run").exits(0).says("Nothing to run");

    repo.write("src/shop/tax.py", "RATE = 210\n");
    let done = repo.tamiz("run").exits(1).says("assert 210 == 20").says("1 of 2 test files");
    assert!(done.stdout.starts_with("FAILED tests/test_tax.py::TestTax::test_rate\n") && !done.stderr.contains('\x1b'));
    repo.commit();
    assert_eq!(repo.plan("")["selected"][0]["reasons"][0]["kind"], "failed");

    repo.git("revert --no-edit HEAD");
    assert_eq!(outcomes(&repo.run("", 0)), ["passed tests/test_tax.py::TestTax::test_rate"]);
    assert!(repo.selected("").is_empty());
}

#[test]
fn a_file_that_does_not_parse_fails_its_users_and_cuts_the_others_off() {
    needs!(PYTEST);
    let repo = shop();
    repo.write("src/shop/tax.py", "RATE = (\n");
    repo.tamiz("select").exits(0).says("does not parse");
    assert_eq!(outcomes(&repo.run("--all", 1)), ["missing tests/test_other.py::test_ok", "failed tests/test_tax.py"]);
}

#[test]
fn the_projects_own_collection_settings_hold() {
    needs!(PYTEST);
    let repo = Repo::new(&[
        (
            "pytest.ini",
            "[pytest]\ntestpaths = checks lib\npython_files = check_*.py\nnorecursedirs = old\naddopts = --doctest-modules\n",
        ),
        ("checks/conftest.py", "collect_ignore = ['check_broken.py']\n"),
        ("checks/check_-k [1].py", PASSING),
        ("checks/check_broken.py", FAILING),
        ("checks/old/check_old.py", FAILING),
        ("checks/test_unlisted.py", FAILING),
        ("lib/units.py", "def km(m):\n    '''\n    >>> km(1000)\n    1.0\n    '''\n    return m / 1000\n"),
    ]);
    assert_eq!(
        outcomes(&repo.run("--all", 0)),
        ["passed checks/check_-k [1].py::test_ok", "passed lib/units.py::units.km"]
    );
    assert_eq!(outcomes(&repo.run("--files lib/units.py", 0)), ["passed lib/units.py::units.km"]);
}

#[test]
fn xdist_workers_report_once() {
    needs!("python3 -c 'import xdist'");
    let repo = Repo::new(&[
        ("pytest.ini", "[pytest]\naddopts = -n auto\n"),
        ("test_a.py", PASSING),
        ("test_b.py", FAILING),
        ("test_c.py", FAILING),
    ]);
    assert_eq!(
        outcomes(&repo.run("--jobs 2 --files test_a.py test_b.py", 1)),
        ["passed test_a.py::test_ok", "failed test_b.py::test_sum"]
    );
}

#[test]
fn without_pytest_unittest_runs_what_it_can_and_the_rest_is_incomplete() {
    needs!("python3 -m venv --help");
    let case = "import unittest\n\nclass Sums(unittest.TestCase):\n    def test_ok(self):\n        self.assertEqual(2, 2)\n    def test_bad(self):\n        with self.subTest():\n            self.assertEqual(2, 3)\n";
    let repo = Repo::new(&[("app/__init__.py", ""), ("app/tests.py", case)]);
    Done::of(&mut repo.command("python3", "-m venv --without-pip .venv")).exits(0);
    assert_eq!(
        outcomes(&repo.run("--all", 1)),
        ["failed app/tests.py::Sums::test_bad", "passed app/tests.py::Sums::test_ok"]
    );

    repo.write("test_plain.py", PASSING);
    repo.tamiz("run --files test_plain.py").exits(3).says("pip install pytest");
}

#[test]
fn a_runner_that_leaves_early_with_status_zero_has_not_passed() {
    needs!(PYTEST);
    let hook = "import pytest\n\ndef pytest_collectstart():\n    pytest.exit('enough', returncode=0)\n";
    let repo = Repo::new(&[("conftest.py", hook), ("test_a.py", PASSING)]);
    assert_eq!(outcomes(&repo.run("--all", 3)), ["missing test_a.py"]);
}

#[test]
fn what_a_bail_cuts_off_is_missing() {
    needs!(PYTEST);
    let repo = Repo::new(&[("pytest.ini", "[pytest]\naddopts = -x\n"), ("test_a.py", FAILING), ("test_b.py", PASSING)]);
    assert_eq!(outcomes(&repo.run("--all", 1)), ["failed test_a.py::test_sum", "missing test_b.py::test_ok"]);
}

#[test]
fn a_long_message_keeps_its_start_and_its_end() {
    needs!(PYTEST);
    let test = "def test_loud():\n    print('x' * 3_000_000, 'the ' + 'end')\n    assert 1 == 2\n";
    let record = Repo::new(&[("test_a.py", test)]).run("--all", 1);
    let message = record["results"][0]["message"].as_str().unwrap();
    assert!(message.len() < 40_000 && message.contains("assert 1 == 2") && message.contains("the end"));
}

#[test]
fn the_plan_says_which_suites_are_in_doubt_and_which_files_nobody_runs() {
    let repo = Repo::new(&[
        ("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = -ra -m 'not slow' --strict-markers --ignore=old\n"),
        ("tests/test_a.py", PASSING),
        ("old/test_b.py", PASSING),
        ("tools/test_c.py", PASSING),
    ]);
    let plan = repo.plan("--all");
    assert_eq!((&plan["suites"][0]["id"], plan["suites"][0]["doubt"].as_str()), (&"pytest in .".into(), None));
    assert_eq!(plan["unclaimed"], serde_json::json!(["tools/test_c.py"]));

    repo.write("tests/conftest.py", "collect_ignore = ['test_a.py']\n");
    assert_eq!(repo.plan("--all")["suites"][0]["doubt"], "tests/conftest.py can change what pytest collects");
}

#[test]
fn under_unittest_a_failed_set_up_cuts_its_cases_off_and_a_skipped_one_skips_them() {
    needs!("python3 -m venv --help");
    let class = |name: &str, error: &str| {
        format!(
            "class {name}(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls):\n        raise {error}\n    def test_it(self):\n        pass\n"
        )
    };
    let file = format!("import unittest\n{}{}", class("Broken", "OSError()"), class("Unfit", "unittest.SkipTest()"));
    let repo = Repo::new(&[("test_a.py", &file)]);
    Done::of(&mut repo.command("python3", "-m venv --without-pip .venv")).exits(0);
    assert_eq!(
        outcomes(&repo.run("--all", 1)),
        ["failed test_a.py", "missing test_a.py::Broken::test_it", "skipped test_a.py::Unfit::test_it"]
    );
}
