//! Every native runner, for real.

use serde_json::Value;

use crate::compiled::{add_rates, check_rates};
use crate::python::PYTEST;
use crate::support::{PASSING, Repo, column, outcomes};

pub const NODE_RUNNERS: &str = "test -d .tools/node/node_modules && node --version";
const SEED: &str = "= 41";
const FAULT: &str = "= 400";

pub fn link_node_runners(repo: &Repo) {
    repo.write(".gitignore", "node_modules\nCargo.lock\n");
    std::os::unix::fs::symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/node/node_modules"),
        repo.path("node_modules"),
    )
    .unwrap();
}

/// Each `add_*` writes a value, a test of it and a test of nothing, and returns the value's file.
fn add_node(repo: &Repo, runner: &str) -> String {
    let (script, prelude) = match runner {
        "vitest" => ("vitest run", "import { test as it } from 'vitest';"),
        "node" => ("node --test", "const { it } = require('node:test');"),
        "mocha" => ("mocha", ""),
        _ => ("jest", ""),
    };
    repo.write(
        &format!("{runner}/package.json"),
        &format!(r#"{{"scripts": {{"test": "{script}"}}, "mocha": {{"spec": "*.test.js"}}}}"#),
    );
    repo.write(&format!("{runner}/value.js"), "exports.value = 41;");
    repo.write(
        &format!("{runner}/-[v] (1).test.js"),
        &format!("{prelude} it('value (a+b)', () => require('node:assert').equal(require('./value.js').value, 41));"),
    );
    repo.write(&format!("{runner}/other.test.js"), &format!("{prelude} it('other', () => {{}});"));
    format!("{runner}/value.js")
}

fn add_python(repo: &Repo) -> String {
    repo.write("py/pyproject.toml", "");
    repo.write("py/value.py", "VALUE = 41");
    repo.write("py/test_value.py", "import value\ndef test_value():\n    assert value.VALUE == 41\n");
    repo.write("py/test_other.py", PASSING);
    "py/value.py".into()
}

fn add_rust(repo: &Repo) -> String {
    repo.write("rs/Cargo.toml", "[workspace]\nmembers = ['value', 'other']\nresolver = '2'\n");
    for name in ["value", "other"] {
        repo.write(&format!("rs/{name}/Cargo.toml"), &format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[[test]]\nname = 'bare'\nharness = false\n"));
        repo.write(
            &format!("rs/{name}/src/lib.rs"),
            &format!("/// ```\n/// assert_eq!({name}::VALUE, 41);\n/// ```\npub const VALUE: u32 = 41;\nmod inner;\n"),
        );
        repo.write(
            &format!("rs/{name}/src/inner.rs"),
            "#[test]\nfn value() { assert_eq!(crate::VALUE, 41); }\n#[test]\n#[ignore]\nfn slow() {}\n",
        );
        repo.write(
            &format!("rs/{name}/tests/bare.rs"),
            &format!(
                "fn main() {{ if !std::env::args().any(|arg| arg == \"--list\") {{ assert_eq!({name}::VALUE, 41); }} }}"
            ),
        );
    }
    "rs/value/src/lib.rs".into()
}

fn add_go(repo: &Repo) -> String {
    repo.write("go/go.mod", "module example.com/m\n\ngo 1.22\n");
    for name in ["value", "other"] {
        repo.write(&format!("go/{name}/value.go"), "package p\n\nconst Value = 41\n");
        repo.write(&format!("go/{name}/value_test.go"), "package p\n\nimport \"testing\"\n\nfunc TestValue(t *testing.T) {\n\tif Value != 41 {\n\t\tt.Fatal(Value)\n\t}\n}\n");
    }
    repo.write("go/tagged/tagged_test.go", "//go:build nightly\n\npackage p\n\nimport (\n\t\"testing\"\n\tp \"example.com/m/value\"\n)\n\nfunc TestNightly(t *testing.T) { t.Fatal(p.Value) }\n");
    "go/value/value.go".into()
}

fn add_java_sources(repo: &Repo, root: &str) -> String {
    for name in ["value", "other"] {
        repo.write(
            &format!("{root}/{name}/src/main/java/p/Value.java"),
            "package p; public class Value { public static int value = 41; }",
        );
        repo.write(&format!("{root}/{name}/src/test/java/p/ValueTest.java"), "package p; public class ValueTest { @org.junit.Test public void value() { org.junit.Assert.assertEquals(41, Value.value); } }");
    }
    repo.write(&format!("{root}/value/src/test/java/p/SignTest.java"), "package p; public class SignTest { @org.junit.Test public void sign() { org.junit.Assert.assertTrue(Value.value > 0); } }");
    format!("{root}/value/src/main/java/p/Value.java")
}

pub fn add_maven(repo: &Repo) -> String {
    let coordinates = "<groupId>p</groupId><artifactId>root</artifactId><version>1</version>";
    repo.write("mvn/pom.xml", &format!(
        "<project><modelVersion>4.0.0</modelVersion>{coordinates}<packaging>pom</packaging><modules><module>value</module><module>other</module></modules>
         <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency></dependencies>
         <build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version></plugin></plugins></build></project>"));
    for name in ["value", "other"] {
        repo.write(&format!("mvn/{name}/pom.xml"), &format!("<project><modelVersion>4.0.0</modelVersion><parent>{coordinates}</parent><artifactId>{name}</artifactId></project>"));
    }
    add_java_sources(repo, "mvn")
}

/// Commits, seeds the faults, and runs with one retry, so that each runner is started a second time too.
fn run_with_faults(repo: &Repo, files: &[String]) -> Value {
    repo.commit();
    files.iter().for_each(|file| repo.replace(file, SEED, FAULT));
    let record = repo.run("--jobs 4 --retries 1", 1);
    assert_eq!(record["problems"], serde_json::json!([]));
    record
}

#[test]
fn seven_runners_side_by_side_each_catch_their_fault() {
    needs!(PYTEST, NODE_RUNNERS, "go version", "mvn --version");
    let repo = Repo::new(&[]);
    link_node_runners(&repo);
    let files = [
        add_python(&repo),
        add_node(&repo, "vitest"),
        add_node(&repo, "jest"),
        add_node(&repo, "node"),
        add_rust(&repo),
        add_go(&repo),
        add_maven(&repo),
    ];
    let expected = [
        "skipped go/tagged/tagged_test.go",
        "failed go/value/value_test.go::TestValue",
        "passed mvn/value/src/test/java/p/SignTest.java::sign",
        "failed mvn/value/src/test/java/p/ValueTest.java::value",
        "failed jest/-[v] (1).test.js::value (a+b)",
        "failed node/-[v] (1).test.js::value (a+b)",
        "failed vitest/-[v] (1).test.js::value (a+b)",
        "failed py/test_value.py::test_value",
        "skipped rs/value/src/inner.rs::inner::slow",
        "failed rs/value/src/inner.rs::inner::value",
        "failed rs/value/src/lib.rs (doc)::VALUE (line 1)",
        "failed rs/value/tests/bare.rs",
    ];
    let record = run_with_faults(&repo, &files);
    assert_eq!(outcomes(&record), expected);
    for failure in record["results"].as_array().unwrap().iter().filter(|result| result["outcome"] == "failed") {
        assert!(failure["message"].as_str().unwrap().contains("400"), "{failure}");
    }

    files.iter().for_each(|file| repo.replace(file, FAULT, SEED));
    assert_eq!(repo.plan("")["changed"], serde_json::json!([]), "the runners' leavings are no change");
    let whole = repo.run("--all --jobs 4", 0);
    assert_eq!(column(&whole["results"], "outcome").iter().filter(|outcome| *outcome == "passed").count(), 19);
}

#[test]
fn cargo_builds_with_the_workspaces_features_and_runs_only_what_is_selected() {
    let package =
        |name: &str, rest: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{rest}");
    let repo = Repo::new(&[
        (".gitignore", "Cargo.lock\n"),
        ("Cargo.toml", "[workspace]\nmembers = ['keys', 'editor']\nresolver = '2'\n"),
        (
            "keys/Cargo.toml",
            &package(
                "keys",
                "[features]\nordered = []\nrare = []\n[[test]]\nname = 'rare'\nrequired-features = ['rare']\n",
            ),
        ),
        ("keys/src/lib.rs", "#[cfg(test)]\nmod tests;"),
        ("keys/src/tests.rs", "#[test]\nfn unified() { assert!(cfg!(feature = \"ordered\")); }"),
        ("keys/tests/rare.rs", "#[test]\nfn rare() { panic!() }"),
        (
            "editor/Cargo.toml",
            &package("editor", "[dependencies]\nkeys = { path = '../keys', features = ['ordered'] }\n"),
        ),
        ("editor/src/lib.rs", "#[test]\nfn unselected() { panic!() }"),
    ]);
    let record = repo.run("--files keys/src/tests.rs keys/tests/rare.rs", 0);
    assert_eq!(outcomes(&record), ["passed keys/src/tests.rs::tests::unified", "skipped keys/tests/rare.rs"]);

    repo.write("keys/src/tests.rs", "#[test]\nfn broken() { undefined() }");
    repo.tamiz("run").exits(1).says("cannot find function `undefined`");
}

#[test]
fn mocha_runs_only_the_selected_file() {
    needs!(NODE_RUNNERS);
    let repo = Repo::new(&[]);
    link_node_runners(&repo);
    assert_eq!(
        outcomes(&run_with_faults(&repo, &[add_node(&repo, "mocha")])),
        ["failed mocha/-[v] (1).test.js::value (a+b)"]
    );
}

#[test]
fn an_unknown_runner_is_one_unit_and_stale_output_is_reported() {
    needs!("npm --version");
    let repo = Repo::new(&[
        (".gitignore", "dist/\n"),
        ("app/package.json", r#"{"scripts": {"test": "node check.js"}, "dependencies": {"lib": "file:../lib"}}"#),
        ("app/check.js", "require('node:assert').equal(require('../lib').value, 41);"),
        ("lib/package.json", r#"{"name": "lib", "main": "dist/index.js"}"#),
        ("lib/src/index.js", "exports.value = 41;"),
    ]);
    repo.tamiz("run --files lib/src/index.js").exits(1).says("lib has not been built");
    repo.write("tamiz.toml", "[adapters.node]\nbuild_command = 'cp -R lib/src lib/dist'\n");
    let done = repo.tamiz("run --json --files lib/src/index.js").exits(0);
    assert_eq!(outcomes(&done.json()), ["passed app/package.json"]);
    assert!(!done.stderr.contains("warning"), "{}", done.stderr);
}

#[test]
fn nextest_runs_where_the_project_uses_it_and_doctests_too() {
    needs!("cargo nextest --version");
    let repo = Repo::new(&[(".gitignore", "Cargo.lock\n"), ("rs/.config/nextest.toml", "")]);
    let record = run_with_faults(&repo, &[add_rust(&repo)]);
    assert!(record["runners"].to_string().contains("\"nextest\""));
    let results = outcomes(&record);
    assert!(
        results.contains(&"failed rs/value/src/inner.rs::inner::value".into())
            && results.contains(&"failed rs/value/src/lib.rs (doc)::VALUE (line 1)".into()),
        "{results:?}"
    );
    assert!(results.iter().all(|result| result.contains("rs/value/")), "{results:?}");
}

#[test]
fn gradle_runs_and_records_the_selected_classes() {
    needs!("gradle --version", "mvn -q -B dependency:get -Dartifact=junit:junit:4.13.2");
    let repo = Repo::new(&[
        ("gr/settings.gradle", "include 'value', 'other'\n"),
        (
            "gr/build.gradle",
            "subprojects {\n  apply plugin: 'java'\n  repositories { mavenLocal() }\n  dependencies { testImplementation 'junit:junit:4.13.2' }\n}\n",
        ),
    ]);
    let value = add_java_sources(&repo, "gr");
    add_rates(&repo, "gr/other");
    repo.commit();
    assert_eq!(outcomes(&repo.run("--record --files gr/other/src/main/java/p/Rates.java", 0)).len(), 3);
    check_rates(&repo, "gr/other");
    assert_eq!(
        outcomes(&run_with_faults(&repo, &[value])),
        [
            "passed gr/value/src/test/java/p/SignTest.java::sign",
            "failed gr/value/src/test/java/p/ValueTest.java::value"
        ]
    );
}

#[test]
fn a_go_panic_or_build_error_is_a_failure_with_its_words() {
    needs!("go version");
    let repo = Repo::new(&[]);
    let value = add_go(&repo);
    repo.write("go/value/idle_test.go", "package p\n\nimport \"testing\"\n\nfunc TestIdle(t *testing.T) {}\n");
    repo.commit();
    repo.write(&value, "package p\n\nconst Value = undefined\n");
    repo.tamiz("run --json").exits(1).says("undefined: undefined").says(r#""file": "go/value/idle_test.go""#);
    repo.write(&value, "package p\n\nconst Value = 41\n\nfunc init() { panic(\"at start\") }\n");
    repo.tamiz("run").exits(1).says("panic: at start");
}

#[test]
fn results_are_read_from_before_and_after_a_flood_of_output() {
    needs!("go version");
    let go = "package p\n\nimport (\n\t\"fmt\"\n\t\"testing\"\n)\n\nfunc TestA(t *testing.T) {}\n\nfunc TestB(t *testing.T) {\n\tfor i := 0; i < 5000; i++ {\n\t\tfmt.Printf(\"%01000d\\n\", i)\n\t}\n\tt.Fatal(\"last words\")\n}\n";
    let rust = "#[test]\nfn a() {}\n#[test]\nfn b() { (0..5000).for_each(|i| println!(\"{i:01000}\")); panic!(\"last words\") }";
    let repo = Repo::new(&[
        ("go/go.mod", "module m\n\ngo 1.22\n"),
        ("go/p_test.go", go),
        ("rs/Cargo.toml", "[package]\nname = 'p'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("rs/src/lib.rs", rust),
    ]);
    let record = repo.run("--all", 1);
    assert_eq!(
        outcomes(&record),
        [
            "passed go/p_test.go::TestA",
            "failed go/p_test.go::TestB",
            "passed rs/src/lib.rs::a",
            "failed rs/src/lib.rs::b"
        ]
    );
    for failure in [1, 3] {
        let message = record["results"][failure]["message"].as_str().unwrap();
        assert!(message.contains("last words") && message.len() < 64 << 10);
    }
}

#[test]
fn a_build_without_tests_has_steps_only_if_it_is_a_project_of_its_own() {
    let repo =
        Repo::new(&[("android/build.gradle", ""), ("tool/go.mod", "module m\n"), ("tool/main.go", "package main\n")]);
    let expected = ["compile package tool", "read tool/go.mod", "build module android", "read android/build.gradle"];
    assert_eq!(column(&repo.plan("--all")["steps"], "id"), expected);
    repo.write("package.json", "{}");
    assert!(repo.plan("--all")["steps"].is_null());
}

#[test]
fn a_missing_runner_is_named_and_the_others_still_run() {
    needs!(PYTEST);
    let repo = Repo::new(&[]);
    add_python(&repo);
    add_node(&repo, "vitest");
    repo.tamiz("run").exits(3).says("vitest is not installed; run `npm install`").says("2 missing, 2 passed");
}
