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
fn a_file_that_does_not_parse_is_a_failure_of_its_users_only() {
    needs!(PYTEST);
    let repo = shop();
    repo.write("src/shop/tax.py", "RATE = (\n");
    repo.tamiz("select").exits(0).says("does not parse");
    assert_eq!(outcomes(&repo.run("--all", 1)), ["passed tests/test_other.py::test_ok", "failed tests/test_tax.py"]);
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
        ["passed checks/check_-k [1].py::test_ok", "skipped checks/check_broken.py", "passed lib/units.py::units.km"]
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
