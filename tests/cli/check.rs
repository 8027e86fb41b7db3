//! `check` on the real tools' output, `doctor`, `lock` and `init`.

use serde_json::Value;

use crate::polyglot::{NODE_RUNNERS, add_maven, link_node_runners};
use crate::python::PYTEST;
use crate::support::{Repo, column};

/// Each language has a function with two branches, of which its test takes one.
fn add_python(repo: &Repo) {
    repo.write("py/pyproject.toml", "");
    repo.write("py/db.py", "ZERO = 0\n");
    repo.write("py/sign.py", "from db import ZERO\ndef sign(n):\n    if n > ZERO:\n        return 1\n    return 0\n");
    repo.write(
        "py/test_sign.py",
        "from sign import sign\ndef test_up():\n    assert sign(5) == 1\ndef test_again():\n    assert sign(6) == 1\n",
    );
}

fn add_rust(repo: &Repo) {
    repo.write("rs/Cargo.toml", "[package]\nname = 'sign'\nversion = '0.1.0'\nedition = '2021'\n");
    repo.write("rs/src/lib.rs", "pub fn sign(n: i8) -> u8 {\n    if n > 0 {\n        return 1;\n    }\n    0\n}\n#[test]\nfn up() {\n    assert_eq!(sign(5), 1);\n}\n");
}

fn polyglot() -> Repo {
    let repo = Repo::new(&[]);
    link_node_runners(&repo);
    add_python(&repo);
    add_rust(&repo);
    let body = "function sign(n) {\n  if (n > db.zero) {\n    return 1;\n  }\n  return 0;\n}\n";
    let test = "test('up', () => { if (sign(5) !== 1) throw new Error('no'); });";
    for (name, script, prelude) in [
        ("jest", "jest", ""),
        ("node", "node --test", "const { test } = require('node:test');"),
        ("vitest", "vitest run", ""),
    ] {
        let is_module = name == "vitest";
        let [db, source, spec] = match is_module {
            true => [
                "export const zero = 0;".into(),
                format!("import * as db from './db.js';\nexport {body}"),
                format!("import {{ test }} from 'vitest'; import {{ sign }} from './sign.js'; {test}"),
            ],
            false => [
                "exports.zero = 0;".into(),
                format!("const db = require('./db.js');\n{body}exports.sign = sign;"),
                format!("{prelude} const {{ sign }} = require('./sign.js'); {test}"),
            ],
        };
        let files = [
            ("package.json", format!(r#"{{"scripts": {{"test": "{script}"}}}}"#)),
            ("db.js", db),
            ("sign.js", source),
            ("sign.test.js", spec),
        ];
        files.iter().for_each(|(file, text)| repo.write(&format!("{name}/{file}"), text));
    }
    repo.write("go/go.mod", "module example.com/m\n\ngo 1.22\n");
    repo.write("go/sign.go", "package m\n\nfunc Sign(n int) int {\n\tif n > 0 {\n\t\treturn 1\n\t}\n\treturn 0\n}\n");
    repo.write("go/sign_test.go", "package m\n\nimport \"testing\"\n\nfunc TestUp(t *testing.T) { _ = 1 / Sign(5) }\n");
    add_maven(&repo);
    for name in ["value", "other"] {
        let method = "public static int sign(int n) {\nif (n > 0) {\nreturn 1;\n}\nreturn 0;\n}";
        repo.replace(&format!("mvn/{name}/src/main/java/p/Value.java"), "41; }", &format!("41;\n{method} }}"));
        repo.replace(&format!("mvn/{name}/src/test/java/p/ValueTest.java"), "41, Value.value", "1, Value.sign(5)");
    }
    repo.write("cs/Sign.csproj", "<Project Sdk=\"Microsoft.NET.Sdk\"></Project>");
    repo.write("cs/Sign.cs", "class S {\nint Sign(int n) {\nif (n > 0) {\nreturn 1;\n}\nreturn 0;\n}\n}\n");
    repo.write(".gitignore", "node_modules\nCargo.lock\ntarget\ntamiz.toml\n");
    repo.commit();
    repo
}

#[track_caller]
fn check(repo: &Repo, settings: &str, args: &str, code: i32) -> Value {
    repo.write("tamiz.toml", settings);
    let done = repo.tamiz(&format!("check --json {args}"));
    let signals = done.json()["signals"].take();
    assert_eq!(done.code, code, "{}{signals}", done.stderr);
    signals
}

/// For one signal, how many rows have the outcome.
fn rows(signals: &Value, signal: &str, outcome: &str) -> usize {
    signals.as_array().unwrap().iter().filter(|row| row["signal"] == signal && row["outcome"] == outcome).count()
}

#[test]
fn every_supported_signal_passes_and_fails_in_every_language() {
    needs!(
        PYTEST,
        NODE_RUNNERS,
        "go version",
        "mvn --version",
        "lizard --version",
        "cargo llvm-cov --version",
        "python3 -m coverage --version"
    );
    let repo = polyglot();
    let settings = |lines: u8, size: u8, complexity: u8, to: &str| {
        format!(
            "[checks.test]\n[checks.size]\nmax_lines = {size}\n[checks.complexity]\nmax = {complexity}\n\
            [checks.coverage]\nlines = {lines}\nadapters = ['python', 'node', 'rust', 'go', 'jvm']\n\
            [checks.deps]\nadapters = ['python', 'node']\nforbid = [{{ from = ['sign.*'], to = ['{to}'] }}]\n"
        )
    };
    let expected = [("coverage", 8), ("size", 9), ("complexity", 9), ("deps", 4)];
    let passed = check(&repo, &settings(30, 50, 2, "ui.*"), "--all", 0);
    assert_eq!(expected.map(|(signal, _)| (signal, rows(&passed, signal, "pass"))), expected, "{passed:#}");
    assert_eq!(rows(&passed, "test", "pass"), 8);
    let failed = check(&repo, &settings(100, 3, 1, "db.*"), "--all", 1);
    assert_eq!(expected.map(|(signal, _)| (signal, rows(&failed, signal, "fail"))), expected, "{failed:#}");
    let sources = [
        "py/sign.py",
        "rs/src/lib.rs",
        "jest/sign.js",
        "node/sign.js",
        "vitest/sign.js",
        "go/sign.go",
        "mvn/value/src/main/java/p/Value.java",
    ];
    sources.iter().for_each(|file| repo.replace(file, "return 1", "return 0"));
    assert_eq!(rows(&check(&repo, "[checks.test]", "", 1), "test", "fail"), 7);
}

#[test]
fn one_run_serves_tests_and_coverage_whose_budgets_are_judged_apart() {
    needs!(PYTEST, "python3 -m coverage --version", "go version", NODE_RUNNERS);
    let repo = polyglot();
    repo.replace("py/sign.py", "return 1", "return 2 - 1");
    let coverage = |budget: &str, code| check(&repo, &format!("[checks.test]\n[checks.coverage]\n{budget}"), "", code);
    assert_eq!(column(&coverage("lines = 80\nbranches = 50\nchanged_lines = 100", 0), "target"), ["python:py"; 2]);
    assert_eq!(repo.read(".tamiz/last-check.json").matches("\"command\"").count(), 1);
    assert_eq!(coverage("lines = 80\nbranches = 51", 1)[1]["measurement"]["branches"], 50.0);
    repo.replace("py/sign.py", "return 0", "return -1");
    let offender = coverage("changed_lines = 51", 1)[1]["offenders"][0].take();
    assert_eq!((&offender["path"], &offender["line"]), (&"py/sign.py".into(), &5.into()));

    let complete = repo.read(".tamiz/last-check.json");
    repo.tamiz(offender["recheck"].as_str().unwrap().trim_start_matches("tamiz "))
        .exits(1)
        .says("py/sign.py:5: no test runs 1 changed line");
    assert_eq!(repo.read(".tamiz/last-check.json"), complete);
    assert!(
        check(&repo, "[checks.coverage]\nbranches = 1", "--package go", 1)[0]["message"]
            .as_str()
            .unwrap()
            .contains("no branches")
    );
}

#[test]
fn mutation_keeps_to_the_changed_lines() {
    needs!(PYTEST, "python3 -c 'import cosmic_ray'");
    let repo = Repo::new(&[(".gitignore", "tamiz.toml\n")]);
    add_python(&repo);
    repo.commit();
    repo.replace("py/sign.py", "return 1", "return +1");
    let passed = check(&repo, "[checks.mutation]\ncaught = 20", "", 0);
    assert!(passed[0]["measurement"]["caught"].as_f64() >= Some(20.0), "{passed:#}");
    repo.replace("py/sign.py", "return 0", "return 7");
    let failed = check(&repo, "[checks.mutation]\ncaught = 100", "", 1);
    assert_eq!(rows(&failed, "mutation", "fail"), 1, "{failed:#}");
    assert!(failed[0]["offenders"].as_array().unwrap().iter().all(|mutant| mutant["line"].as_u64() >= Some(4)));
}

#[test]
#[ignore = "cargo-mutants must be compiled; use tests/run -- --include-ignored"]
fn mutation_of_rust_passes_and_fails() {
    needs!("cargo mutants --version");
    let repo = Repo::new(&[(".gitignore", "Cargo.lock\ntarget\ntamiz.toml\n")]);
    add_rust(&repo);
    repo.commit();
    repo.replace("rs/src/lib.rs", "n > 0", "0 < n");
    let passed = check(&repo, "[checks.mutation]\ncaught = 20", "", 0);
    assert!(passed[0]["measurement"]["caught"].as_f64() >= Some(20.0), "{passed:#}");
    let failed = check(&repo, "[checks.mutation]\ncaught = 100", "", 1);
    assert_eq!(rows(&failed, "mutation", "fail"), 1, "{failed:#}");
}

#[test]
fn what_cannot_be_measured_is_refused_or_missing() {
    needs!(PYTEST);
    let repo = Repo::new(&[("go/go.mod", "module m\n"), ("go/a.go", "package m\n"), (".gitignore", "bin\n")]);
    add_python(&repo);
    let with = |settings: &str, args: &str| {
        repo.write("tamiz.toml", settings);
        repo.tamiz_with(
            &[("PATH", &format!("{}:{}", repo.path("bin").display(), std::env::var("PATH").unwrap()))],
            &format!("check {args}"),
        )
    };
    with("", "").exits(2).says("no signal is enabled");
    with("[checks.complexity]", "").exits(2).says("missing field `max`");
    with("[checks.coverage]", "").exits(2).says("has no budget");
    with("[checks.test]", "--signal size").exits(2).says("not enabled");
    with("[checks.test]\n[checks.mutation]\ncaught = 1", "--all")
        .exits(2)
        .says("adapter go does not support the signal mutation");
    with("[checks.size]\nmax_lines = 9", "--name up").exits(2).says("does not take --name");
    assert!(!repo.path("py/__pycache__").exists());
    with("[checks.test]", "--name up --package py").exits(0).says("passed 1");
    with("[checks.size]\nmax_lines = 9\nwarn_lines = 4", "--package py")
        .exits(0)
        .says("py/sign.py: its number of lines is 5, above 4");

    let install = |script: &str| {
        repo.write("bin/lizard", &format!("#!/bin/sh\n{script}\n"));
        assert!(repo.command("chmod", "+x bin/lizard").status().unwrap().success());
    };
    install("exit 127");
    with("[checks.complexity]\nmax = 9", "--all").exits(3).says("lizard is not installed; run `pipx install lizard`");
    install("echo 1.0; for last; do :; done; [ $# = 1 ] || echo garbage >\"$last\"");
    with("[checks.complexity]\nmax = 9", "--all").exits(3).says("lizard's report cannot be read");
}

#[test]
fn a_lock_refuses_another_environment() {
    needs!(PYTEST);
    let repo = Repo::new(&[
        ("py/uv.lock", "version = 1\n"),
        ("web/package.json", r#"{"devDependencies": {"jest": "29"}}"#),
        ("web/a.js", ""),
    ]);
    add_python(&repo);
    repo.tamiz("doctor")
        .exits(1)
        .says("pytest in py")
        .says("missing, and needed for test; install the packages of package.json");
    repo.git("rm -rq web py/uv.lock");
    repo.write("py/requirements.txt", "pytest\n");
    repo.tamiz("init").exits(0);
    repo.tamiz("init").exits(2).says("exists already");
    assert!(repo.read("tamiz.toml").contains("Languages found: python."));
    repo.tamiz("lock").exits(0);
    repo.write("tamiz.lock", &format!("\u{feff}{}", repo.read("tamiz.lock").replace('\n', "\r\n")));
    repo.tamiz("check").exits(0);
    repo.tamiz("doctor").exits(0);
    repo.replace("tamiz.lock", "pytest = \"", "pytest = \"1");
    repo.write("py/requirements.txt", "pytest\nrich\n");
    for command in ["run", "check"] {
        repo.tamiz(command)
            .exits(2)
            .says("tamiz.lock is stale")
            .says("pytest for python:py is")
            .says("py/requirements.txt is digest");
    }
}
