//! The history survives crashes, company and bad disks.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use serde_json::json;

use crate::support::{Done, Repo, TAMIZ};

const STORE: &str = ".tamiz/store.db";

/// With one run in its history, in which `a` failed.
fn with_a_failure() -> Repo {
    let repo = Repo::toy("healthy", "");
    repo.write("src/a.foo", "FAIL");
    repo.commit();
    repo.run("--all", 1);
    repo
}

fn number(repo: &Repo, query: &str) -> i64 {
    Connection::open(repo.path(STORE)).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn sigkill_during_ingest_leaves_whole_runs_only() {
    const TESTS: i64 = 4000;
    let repo = with_a_failure();
    let mut record = repo.run("", 1);
    record["results"] = (0..TESTS).map(|id| json!({"id": id.to_string(), "test": id.to_string(), "file": "", "adapter": "big", "outcome": "passed", "duration_ms": 1})).collect();
    repo.write("target/plan.json", &record["plan"].to_string());
    let journal = repo.path(".tamiz/store.db-journal");
    let (mut seed, mut torn) = (7u64, 0);
    for round in 0..12 {
        record["id"] = json!(format!("big-{round}"));
        repo.write("target/run.json", &record.to_string());
        let mut merge = repo
            .command(TAMIZ, "merge --plan target/plan.json target/run.json")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // The journal exists while the transaction is open.
        while !journal.exists() && merge.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let moment = Instant::now() + Duration::from_micros(if round == 0 { 0 } else { (seed >> 33) % 120_000 });
        std::thread::sleep(moment.saturating_duration_since(Instant::now()));
        merge.kill().unwrap();
        merge.wait().unwrap();
        torn += u32::from(journal.exists());

        assert_eq!(repo.selected(""), ["tests/a_test.foo"]);
        assert_eq!(
            number(&repo, "SELECT count(*) FROM outcomes WHERE adapter = 'big'"),
            TESTS * number(&repo, "SELECT count(*) FROM runs WHERE id LIKE 'big-%'")
        );
        // SQLite leaves a journal that holds nothing yet where it is.
        let _ = std::fs::remove_file(&journal);
    }
    assert!(torn > 0, "no kill fell within a transaction");
    assert_eq!(number(&repo, "SELECT count(*) FROM runs WHERE id NOT LIKE 'big-%'"), 2);
}

#[test]
fn eight_processes_share_one_checkout() {
    needs!(crate::python::PYTEST);
    let repo = Repo::new(&[("test_a.py", crate::support::FAILING)]);
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| assert!(!repo.tamiz("run --all").exits(1).stderr.contains("warning")))))
    });
    assert_eq!(number(&repo, "SELECT count(*) FROM runs"), 8);
}

#[test]
fn a_full_or_read_only_disk_loses_nothing_and_hides_no_failure() {
    needs!("unshare -rm true");
    let repo = with_a_failure();
    let fill = "cp -R .tamiz target/kept && mount -t tmpfs -o size=256k none .tamiz && cp -R target/kept/. .tamiz && ! cat /dev/zero >.tamiz/filler";
    for mount in [fill, "mount --bind .tamiz .tamiz && mount -o remount,ro,bind .tamiz"] {
        repo.write("target/script", &format!("{mount} || exit 99\n'{TAMIZ}' run; code=$?\n'{TAMIZ}' select --list tests\ncmp {STORE} target/kept/store.db && exit $code"));
        let done =
            Done::of(&mut repo.command("unshare", "-rm sh target/script")).exits(1).says("not added to the history");
        assert!(done.stdout.ends_with("\ntests/a_test.foo\n"), "{}", done.stdout);
    }
    let passing = Repo::toy("healthy", "");
    passing.tamiz("run --all --junit /dev/full").exits(2).says("cannot write /dev/full");
    passing.tamiz_with(&[("TMPDIR", "/nonexistent")], "run --all").exits(3).says("TMPDIR");
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let repo = with_a_failure();
    Connection::open(repo.path(STORE)).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(repo.path(STORE)).unwrap();
    for command in ["select", "run", "stats"] {
        repo.tamiz(command).exits(2).says("newer release");
    }
    assert_eq!(std::fs::read(repo.path(STORE)).unwrap(), before);
}

#[test]
fn a_damaged_store_is_set_aside_and_nothing_is_skipped_until_a_full_run() {
    let repo = with_a_failure();
    let damage = "not a database, but long enough to hold the header of one".repeat(9);
    repo.write(STORE, &damage);
    repo.tamiz("select").exits(0).says("it is kept as").says("2 of 2");
    let kept = std::fs::read_dir(repo.path(".tamiz"))
        .unwrap()
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().contains("damaged"));
    assert_eq!(std::fs::read_to_string(kept.unwrap().path()).unwrap(), damage);
    repo.tamiz("run").exits(1);
    assert_eq!(repo.selected(""), ["tests/a_test.foo"]);
}

#[test]
fn an_export_imports_once_and_a_bad_one_harms_nothing() {
    let (source, target) = (with_a_failure(), Repo::toy("healthy", ""));
    let file = target.path("history.md").display().to_string();
    source.tamiz(&format!("store export '{file}'")).exits(0);
    source.tamiz(&format!("store export '{file}'")).exits(2).says("exists already");
    target.tamiz("store import history.md").exits(0).says("1 run");
    target.tamiz("store import history.md").exits(0).says("0 runs");
    target.tamiz("store import tamiz.toml").exits(2).says("not a history");
    assert_eq!(target.selected(""), ["tests/a_test.foo"]);
}

#[test]
fn retention_drops_old_runs_but_not_what_selection_needs() {
    let repo = with_a_failure();
    repo.write("tamiz.toml", &format!("keep_runs = 1\nexclude = ['a_test.foo']\n{}", repo.read("tamiz.toml")));
    repo.run("--all", 0);
    assert_eq!((number(&repo, "SELECT count(*) FROM runs"), number(&repo, "SELECT count(*) FROM outcomes")), (1, 1));
    assert_eq!(number(&repo, "SELECT count(*) FROM tests WHERE failing"), 1);
}

#[test]
fn a_store_that_was_cut_short_is_damaged() {
    let repo = with_a_failure();
    let whole = std::fs::read(repo.path(STORE)).unwrap();
    for length in [0, 1, 100, 4096, whole.len() / 2, whole.len() - 1] {
        std::fs::write(repo.path(STORE), &whole[..length]).unwrap();
        repo.tamiz("select").exits(0).says("it is kept as").says("2 of 2");
    }
}
