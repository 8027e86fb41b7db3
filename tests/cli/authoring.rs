//! The tools for the authors of adapters.

use crate::support::{FAULTY_ADAPTER, PASSING, Repo, TAMIZ, outcomes};

#[test]
fn check_adapter_explains_each_deviation() {
    let check = |mode: &str| Repo::toy(mode, "").tamiz(&format!("check-adapter python3 '{FAULTY_ADAPTER}' {mode}"));
    check("healthy").exits(0);
    let deviations = [
        ("titi-dialect", "lacks `candidates`, `edges`"),
        ("crlf", "CRLF"),
        ("escape-path", "outside the root"),
        ("wrong-protocol", "protocol 2"),
        ("malformed", "not a JSON object"),
    ];
    for (mode, words) in deviations {
        check(mode).exits(1).says(words);
    }
}

#[test]
fn a_built_in_adapter_conforms() {
    Repo::new(&[("test_a.py", PASSING)]).tamiz(&format!("check-adapter '{TAMIZ}' adapter python")).exits(0);
}

#[test]
fn schemas_come_from_the_types() {
    let repo = Repo::without_git();
    assert_eq!(repo.tamiz("schema discover").json()["$defs"]["TestItem"]["required"][0], "node_id");
    repo.tamiz("schema nope").exits(2).says("static-deps");
}

#[test]
fn the_adapter_in_the_manual_works() {
    let page = include_str!("../../docs/adding-a-language.md");
    let section = page.split("## A whole adapter").nth(1).unwrap();
    let block =
        |language: &str| section.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let repo = Repo::new(&[
        ("tools/sh_adapter.py", block("python")),
        ("tamiz.toml", block("toml")),
        ("lib.sh", ""),
        ("a.test.sh", ". ./lib.sh"),
        ("b.test.sh", "true"),
    ]);
    repo.tamiz("check-adapter python3 tools/sh_adapter.py").exits(0);
    repo.write("lib.sh", "false");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed a.test.sh"]);
}

#[test]
fn the_termverify_example_selects_and_runs_terminal_tests() {
    needs!(".tools/termverify/bin/python3 -c 'import termverify'");
    let (project, repo) = (env!("CARGO_MANIFEST_DIR"), Repo::new(&[]));
    for entry in std::fs::read_dir(format!("{project}/docs/termverify")).unwrap().flatten() {
        let _ = std::fs::copy(entry.path(), repo.path("").join(entry.file_name()));
    }
    repo.commit();
    let path = format!("{project}/.tools/termverify/bin:{}", std::env::var("PATH").unwrap());
    repo.replace("counter.py", "Count:", "Total:");
    let done = repo.tamiz_with(&[("PATH", &path)], "--format json run").exits(1).says("Total: 2");
    assert_eq!(outcomes(&done.json()), ["failed counter.test.toml"]);
    repo.replace("counter.py", "Total:", "Count:");
    repo.write("control.py", &(repo.read("control.py") + "# An edit.\n"));
    repo.tamiz_with(&[("PATH", &path)], "run").exits(0).says("2 passed");
}
