//! What each release wrote, which every later one must open. The fixtures never change.

use crate::support::{Repo, column, outcomes};

const FIRST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/released/0.1.0");

#[test]
fn the_store_opens_whole() {
    let repo = Repo::new(&[("lib.py", ""), ("test_a.py", ""), ("test_b.py", "")]);
    repo.write(".tamiz/.gitignore", "*");
    std::fs::copy(format!("{FIRST}/store.db"), repo.path(".tamiz/store.db")).unwrap();
    let stats = repo.tamiz("stats --json").exits(0).json();
    assert_eq!((&stats["runs"], &stats["tests_known"]), (&2.into(), &4.into()));
    assert_eq!(repo.selected(""), ["test_b.py"]);
    repo.tamiz("select --files lib.py --transcript .git/transcript").exits(0);
    assert!(repo.read(".git/transcript").contains(r#""recordings":{"python":[{"#));
    Repo::new(&[]).tamiz(&format!("store import '{FIRST}/store.db'")).exits(0).says("Imported 2 runs");
}

#[test]
fn plans_and_run_records_are_read() {
    let repo = Repo::new(&[]);
    let merged = repo.tamiz(&format!("merge --json --plan '{FIRST}/plan.json' '{FIRST}/run.json'")).exits(1).json();
    assert_eq!(outcomes(&merged), ["failed test_b.py::test_g"]);
    assert_eq!(column(&merged["plan"]["selected"], "id"), ["test_b.py"]);
    repo.tamiz(&format!("graph --plan '{FIRST}/plan.json'")).exits(0).says("lib.py");
    repo.tamiz(&format!("report '{FIRST}/run.json'")).exits(0);
}
