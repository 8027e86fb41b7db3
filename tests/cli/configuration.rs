//! tamiz.toml, the default rules, and `explain`.

use crate::support::{Repo, column};

fn project(config: &str) -> Repo {
    Repo::new(&[
        ("tamiz.toml", config),
        ("a.py", ""),
        ("b.py", "import a"),
        ("api/test_api.py", "import b"),
        ("smoke/test_up.py", ""),
        ("test_other.py", ""),
    ])
}

#[test]
fn rules_always_run_and_inert_shape_the_plan() {
    let repo =
        project("always_run = ['smoke/**']\ninert = ['design/**']\n[[rules]]\nwhen = ['proto/**']\nrun = ['api/**']\n");
    assert_eq!(repo.selected("--files design/logo.ai"), ["smoke/test_up.py"]);
    assert_eq!(repo.selected("--files proto/a.proto"), ["api/test_api.py", "smoke/test_up.py"]);
    assert_eq!(repo.selected("--files unknown.bin").len(), 3);
}

#[test]
fn a_ci_definition_widens_unless_the_project_says_otherwise() {
    assert_eq!(project("").selected("--files .github/workflows/ci.yml").len(), 3);
    assert!(project("inert = ['.github/']").selected("--files .github/workflows/ci.yml").is_empty());
}

#[test]
fn a_bad_key_or_value_is_pointed_at() {
    let cases = [
        ("\nalways_runs = []", "always_runs"),
        ("[adapters.foo]\ntimeout = 'soon'\ncommand = 'x'", "`soon` is not a duration"),
        ("\ninert = ['a[']", "not a valid glob"),
        ("\n[adapters.pyhton]\nmax_jobs = 1", "needs a `command`"),
        ("[adapters.foo]\ncommand = 'a \"b'", "split into words"),
        ("[adapters.jvm]\nbuild_tool = 'ant'", "expected `maven` or `gradle`"),
        ("\n[adapters.go]\nall_packages = true", "put it under [adapters.rust]"),
    ];
    for (config, cause) in cases {
        project(config).tamiz("select").exits(2).says("tamiz.toml").says("line 2").says(cause);
    }
}

#[test]
fn explain_gives_the_chain_the_absence_and_the_reach() {
    let repo = project("");
    repo.write("a.py", "print(1)");
    repo.tamiz("explain api/test_api.py::test_x").exits(0).says("is selected").says("a.py → b.py");
    repo.tamiz("explain test_other.py").exits(0).says("is not selected");
    assert_eq!(column(&repo.tamiz("explain b.py --json").json()["reaches"], "id"), ["api/test_api.py"]);
    repo.tamiz("explain nothing").exits(2).says("neither a test nor a file");
}

#[test]
fn tests_in_an_unknown_language_are_reported() {
    let repo = Repo::new(&[("gem/spec/cart_spec.rb", "")]);
    repo.tamiz("select").exits(0).says("no adapter knows the .rb tests in gem/spec");
    repo.write("tamiz.toml", "exclude = ['gem/']");
    assert_eq!(repo.tamiz("select").stderr, "");
}

#[test]
fn a_damaged_parse_cache_is_rebuilt() {
    let repo = project("");
    let clean = repo.plan("--files a.py");
    let mut cache = std::fs::read(repo.path(".tamiz/cache/python")).unwrap();
    cache.iter_mut().skip(60).for_each(|byte| *byte ^= 1);
    std::fs::write(repo.path(".tamiz/cache/python"), cache).unwrap();
    assert_eq!(repo.plan("--files a.py"), clean);
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_crowd_with_one_reason_takes_one_line() {
    let names: Vec<_> = (0..20).map(|index| format!("test_{index}.py")).collect();
    let repo = Repo::new(&names.iter().map(|name| (name.as_str(), "import lib")).collect::<Vec<_>>());
    repo.write("tamiz.toml", "[[rules]]\nwhen = ['*.proto']\nrun = ['test_*']");
    assert!(!repo.tamiz("select --files a.proto").says("20 tests; -v lists them").stdout.contains("test_7.py"));
    repo.tamiz("select --files a.proto -v").says("test_7.py");
    repo.write("lib.py", "");
    repo.tamiz("explain lib.py").says("selects 20 tests").says("and 5 more");
}
