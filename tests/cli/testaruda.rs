//! testaruda's own adapters under tamiz, tamiz's under testaruda, and its configuration.

use crate::python::PYTEST;
use crate::support::{Done, FAULTY_ADAPTER, PASSING, Repo, TAMIZ, column, outcomes};

const TESTARUDA: &str = "testaruda --version";

fn python_project(name: &str, config: &str) -> Repo {
    let test = "import outer\n\ndef test_value():\n    assert outer.VALUE == 1\n";
    Repo::new(&[
        (name, config),
        (".gitignore", ".testaruda/\ntarget/\n"),
        ("conftest.py", ""),
        ("inner.py", "VALUE = 1\n"),
        ("outer.py", "from inner import VALUE\n"),
        ("tests/test_value.py", test),
        ("tests/test_other.py", PASSING),
    ])
}

#[test]
#[ignore = "testaruda must be compiled; use tests/run -- --include-ignored"]
fn its_python_adapter_selects_runs_and_ingests() {
    needs!(TESTARUDA, PYTEST);
    let repo = python_project("tamiz.toml", "[adapters.python]\ncommand = 'testaruda-adapter-python'\n");
    repo.write("inner.py", "VALUE = 22\n");
    let record = repo.run("", 1);
    assert!(record["plan"]["fallbacks"][0]["reason"].as_str().unwrap().contains("direct imports only"));
    assert_eq!(column(&record["results"], "outcome"), ["passed", "failed"]);
    assert_eq!(column(&record["results"], "file"), ["tests/test_other.py", "tests/test_value.py"]);
}

#[test]
#[ignore = "testaruda must be compiled; use tests/run -- --include-ignored"]
fn its_rust_adapter_selects_runs_and_ingests() {
    needs!(TESTARUDA);
    let repo = Repo::new(&[
        ("tamiz.toml", "[adapters.rust]\ncommand = 'testaruda-adapter-rust'\n"),
        ("Cargo.toml", "[package]\nname = 'sums'\nversion = '0.1.0'\nedition = '2021'\n"),
        (
            "src/lib.rs",
            "pub const ONE: u8 = 1;\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() { assert_eq!(super::ONE, 1); }\n    #[test]\n    fn small() { assert!(super::ONE < 9); }\n}\n",
        ),
    ]);
    repo.replace("src/lib.rs", "u8 = 1", "u8 = 2");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed tests::one", "passed tests::small"]);
}

#[test]
#[ignore = "testaruda must be compiled; use tests/run -- --include-ignored"]
fn it_selects_through_a_built_in_adapter() {
    needs!(TESTARUDA, PYTEST);
    let repo = python_project("README.md", "");
    let testaruda = |args: &str| Done::of(&mut repo.command("testaruda", args));
    testaruda("init").exits(0);
    repo.write(
        "testaruda.toml",
        &format!("confidence_threshold = 0.0\n[adapters.extensions]\n'.py' = \"'{TAMIZ}' adapter python\"\n"),
    );
    repo.commit();
    // It runs every test that has no history.
    testaruda("exec --files inner.py");
    repo.write("inner.py", "VALUE = 22\n");
    let done = testaruda("select --agent --files inner.py");
    assert_eq!(column(&done.json()["selected"], "node_id"), ["tests/test_value.py"]);
}

#[test]
fn its_configuration_is_read_when_there_is_no_other() {
    let config = format!(
        "confidence_threshold = 0.5\n[adapters]\ntimeout_ms = 20000\ndefault = 'testaruda-adapter-python'\n\
         [adapters.extensions]\n'.py' = 'testaruda-adapter-python'\n'.foo' = \"python3 '{FAULTY_ADAPTER}' healthy\"\n\
         [discover]\nexclude = ['legacy']\n[must_run]\n'config/*' = ['tests/test_other.py']\n"
    );
    let repo = python_project("testaruda.toml", &config);
    ["src/a.foo", "tests/a_test.foo", "tests/b_test.foo", "legacy/test_old.py"]
        .iter()
        .for_each(|path| repo.write(path, "import inner"));
    repo.commit();
    assert_eq!(repo.selected("--files inner.py,src/a.foo"), ["tests/test_value.py", "tests/a_test.foo"]);
    assert_eq!(repo.selected("--files config/deep/x.yaml"), ["tests/test_other.py"]);
    repo.tamiz("exec --json --head HEAD").exits(0).says("no effect: confidence_threshold");
}
