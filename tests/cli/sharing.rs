//! What machines take from one another through a shared store, and what they must not.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::python::PYTEST;
use crate::support::{Done, PASSING, Repo, column};

pub const TAX: &str = "test_tax.py";
pub const NAME: &str = "test_name.py";
pub const NONE: [&str; 0] = [];
pub const WRITE: (&str, &str) = ("TAMIZ_SHARED_MODE", "write");
const SHOP: &str = "def rate():\n    return 2\n\ndef name():\n    return 'shop'\n";

/// Its last commit changes both functions, each of which has a test file.
pub fn shop(files: &[(&str, &str)]) -> Repo {
    let usual = [
        ("shop.py", SHOP),
        (TAX, "from shop import rate\n\ndef test_rate():\n    assert rate() == 2\n"),
        (NAME, "from shop import name\n\ndef test_name():\n    assert name() == 'shop'\n"),
    ];
    let repo = Repo::new(&[&usual, files].concat());
    repo.replace("shop.py", "return 2", "return 1 + 1");
    repo.replace("shop.py", "'shop'", "'sh' + 'op'");
    repo.commit();
    repo
}

pub fn clone(repo: &Repo) -> Repo {
    let copy = Repo::without_git();
    copy.git(&format!("clone -q {} .", repo.path("").display()));
    copy
}

/// The files that really ran.
pub fn ran(done: Done) -> Vec<String> {
    let mut record = done.json();
    record["results"].as_array_mut().unwrap().retain(|result| result["cached"] != true);
    let mut files = column(&record["results"], "file");
    files.dedup();
    files
}

struct Store(tempfile::TempDir);

impl Store {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn tamiz(&self, repo: &Repo, env: &[(&str, &str)], args: &str) -> Done {
        let url = format!("file://{}", self.0.path().display());
        repo.tamiz_with(&[&[("CI", "true"), ("TAMIZ_SHARED_URL", &url)], env].concat(), args)
    }

    /// Runs on a new machine, which must end green, and returns the files that ran.
    #[track_caller]
    fn job(&self, repo: &Repo, env: &[(&str, &str)], args: &str) -> Vec<String> {
        ran(self.tamiz(&clone(repo), env, &format!("run --json {args}")).exits(0))
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (_, bytes) in self.files() {
            let _ = flate2::read::GzDecoder::new(&bytes[..]).read_to_string(&mut text);
        }
        text
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        fn below(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
            match path.read_dir() {
                Ok(entries) => entries.flat_map(|entry| below(&entry.unwrap().path())).collect(),
                Err(_) => vec![(path.into(), std::fs::read(path).unwrap())],
            }
        }
        below(self.0.path())
    }
}

#[test]
fn a_pass_holds_in_any_history_until_something_that_it_uses_changes() {
    needs!(PYTEST);
    let (store, repo) = (Store::new(), shop(&[]));
    assert_eq!(store.job(&repo, &[], "--base HEAD~1"), [NAME, TAX]);
    assert!(store.files().is_empty());
    assert_eq!(store.job(&repo, &[WRITE], "--base HEAD~1"), [NAME, TAX]);
    let first = store.files();

    let unrelated = Repo::new(
        &["shop.py", TAX, NAME].map(|name| (name, repo.read(name))).each_ref().map(|(name, text)| (*name, &text[..])),
    );
    let record = store.tamiz(&unrelated, &[], "run --json").exits(0).json();
    assert!(record["results"].as_array().unwrap().iter().all(|it| it["cached"] == true && it["shared"] == true));
    assert_eq!(store.job(&repo, &[("TAMIZ_ALL", "1")], "--base HEAD~1"), [NAME, TAX]);
    assert_eq!(store.job(&repo, &[], "--base HEAD~1 --no-reuse"), [NAME, TAX]);

    repo.replace("shop.py", "1 + 1", "3 - 1");
    repo.commit();
    let why = |test: &str| store.tamiz(&repo, &[], &format!("explain {test} --base HEAD~2")).exits(0);
    why(NAME).says("A shared pass is taken: it passed at");
    why(TAX).says("No shared pass is taken: against the tree that it passed on").says("rate");
    assert_eq!(store.job(&repo, &[WRITE], "--base HEAD~2"), [TAX]);
    assert!(first.iter().all(|file| store.files().contains(file)));

    repo.replace("shop.py", "3 - 1", "3");
    assert_eq!(ran(store.tamiz(&repo, &[], "run --json --base HEAD~2").exits(1)), [TAX]);
}

#[test]
fn a_variable_counts_unless_it_is_of_the_job_and_no_file_of_the_test_names_it() {
    needs!(PYTEST);
    let reads =
        "import os\nfrom shop import name\n\ndef test_name():\n    assert name() and os.environ['GITHUB_JOB']\n";
    let (store, repo) = (Store::new(), shop(&[(NAME, reads), ("release.sh", "echo $GITHUB_RUN_ID\n")]));
    let secret = ("SHOP_PASSWORD", "open-sesame");
    let first = [("GITHUB_JOB", "first-job"), ("GITHUB_RUN_ID", "1"), ("HOSTNAME", "one"), secret];
    store.job(&repo, &[&first[..], &[WRITE]].concat(), "--base HEAD~1");
    let job = |other| store.job(&repo, &[&first[..], other].concat(), "--base HEAD~1");
    assert_eq!(job(&[("GITHUB_RUN_ID", "2"), ("HOSTNAME", "two")]), NONE);
    assert_eq!(job(&[("GITHUB_JOB", "other")]), [NAME]);
    assert_eq!(job(&[("SHOP_MODE", "strict")]), [NAME, TAX]);

    let why = |other| store.tamiz(&repo, &[&first[..], &[other]].concat(), &format!("explain {NAME} --base HEAD~1"));
    why(("GITHUB_JOB", "other")).says("test_name.py names the variable GITHUB_JOB, which differs");
    why(("SHOP_MODE", "strict")).says("the shared runs differ in the variable SHOP_MODE.");
    let stored = store.text();
    assert!(stored.contains(secret.0) && !stored.contains(secret.1) && !stored.contains("first-job"));
}

#[test]
fn a_pull_request_or_branch_serves_only_itself_and_a_merge_queue_serves_all() {
    needs!(PYTEST);
    let (store, repo) = (Store::new(), shop(&[]));
    let job = |env: &[(&str, &str)]| store.job(&repo, &[&[WRITE], env].concat(), "--base HEAD~1");
    let pull = |number| [("CHANGE_TARGET", "main"), ("CHANGE_ID", number)];
    assert_eq!(job(&pull("1")), [NAME, TAX]);
    assert_eq!(job(&pull("1")), NONE);
    assert_eq!(job(&pull("2")), [NAME, TAX]);
    assert_eq!(job(&[("GITHUB_REF", "refs/heads/origin/main")]), [NAME, TAX]);
    assert_eq!(job(&[("BUILDKITE_BRANCH", "main"), ("BUILDKITE_TAG", "main")]), [NAME, TAX]);
    assert_eq!(job(&[("GITHUB_REF", "refs/heads/main"), ("TAMIZ_SHARED_MODE", "read")]), [NAME, TAX]);
    assert_eq!(job(&[("BUILDKITE_MERGE_QUEUE_BASE_BRANCH", "main")]), [NAME, TAX]);
    assert_eq!(job(&[("GITHUB_REF", "refs/heads/main")]), NONE);
    assert_eq!(job(&pull("3")), NONE);
}

#[test]
fn only_a_whole_pass_at_the_first_try_on_files_that_stood_still_is_shared() {
    needs!(PYTEST);
    let flaky = "import os\n\ndef test_flaky():\n    if not os.path.exists('.tamiz/tried'):\n        os.mkdir('.tamiz/tried')\n        assert False\n";
    let skips = format!("import pytest\n{PASSING}\ndef test_later():\n    pytest.skip()\n");
    let edits = "from pathlib import Path\n\ndef test_edits():\n    file = Path('count.txt')\n    file.write_text(file.read_text())\n";
    let files = [("test_flaky.py", flaky), ("test_skips.py", &skips), ("test_edits.py", edits), ("count.txt", "1")];
    let (store, repo) = (Store::new(), shop(&files));
    store.job(&repo, &[WRITE], "--all -- -k rate");
    assert!(store.files().is_empty());
    store.job(&repo, &[WRITE], "--all --retries 1");
    for _ in 0..2 {
        let done = store.tamiz(&clone(&repo), &[WRITE], "run --json --retries 1 --files .").exits(0);
        assert!(
            done.stdout.contains("\"id\": \"test_skips.py::test_later")
                && !done.stdout.contains("\"id\": \"test_skips.py::test_ok")
        );
        assert_eq!(ran(done), ["test_edits.py", "test_flaky.py", "test_skips.py"]);
    }
}

#[test]
fn a_new_machine_finds_its_base_its_durations_and_a_recording() {
    needs!(PYTEST);
    let calls = |name| format!("import shop\n\ndef test_it():\n    assert getattr(shop, '{name}'.lower())()\n");
    let (store, repo) = (Store::new(), shop(&[(TAX, &calls("RATE")), (NAME, &calls("NAME"))]));
    store.job(&repo, &[WRITE], "--all --record");
    let verified = repo.git("rev-parse HEAD");
    repo.replace("shop.py", "1 + 1", "0");
    repo.commit();
    store.tamiz(&clone(&repo), &[WRITE], "run").exits(1);
    let red = repo.git("rev-parse HEAD");
    repo.commit();

    let plan = |env: &[(&str, &str)], args: &str| -> Value {
        let env = [&[("CI_COMMIT_BEFORE_SHA", &red[..])], env].concat();
        store.tamiz(&clone(&repo), &env, &format!("select --json {args}")).exits(0).json()
    };
    let found = plan(&[], "");
    assert_eq!((&found["base"], column(&found["selected"], "file")), (&verified.into(), vec![TAX.into()]));
    assert!(found["selected"][0]["duration_ms"].is_u64());
    assert_eq!(column(&plan(&[], "--level name")["selected"], "file"), [NAME, TAX]);
    assert!(plan(&[("SHOP_MODE", "another job of the matrix")], "")["base"].is_null());
    assert!(plan(&[("TAMIZ_SHARED_URL", "file://not-mounted")], "")["base"].is_null());
}

#[test]
fn shards_share_their_passes_and_merge_the_verdict_on_the_commit() {
    needs!(PYTEST);
    let (store, repo) = (Store::new(), shop(&[]));
    store.tamiz(&repo, &[], "select --output plan.json").exits(0);
    let shard = |index| format!("run --json --plan plan.json --shard {index}/2 --output run-{index}.json");
    for expected in [1, 0] {
        for index in [1, 2] {
            assert_eq!(ran(store.tamiz(&repo, &[WRITE], &shard(index)).exits(0)).len(), expected);
        }
    }
    store.tamiz(&repo, &[WRITE], "merge --plan plan.json run-1.json run-2.json").exits(0);
    let next = clone(&repo);
    next.commit();
    assert_eq!(store.tamiz(&next, &[], "select --json").json()["base"], repo.git("rev-parse HEAD"));
}

#[test]
fn damage_to_any_file_costs_a_warning_and_the_next_write_mends_it() {
    needs!(PYTEST);
    let (store, repo) = (Store::new(), shop(&[]));
    store.job(&repo, &[WRITE], "--base HEAD~1");
    repo.write("README.md", "");
    repo.commit();
    for (path, bytes) in store.files() {
        std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
        let done = store.tamiz(&clone(&repo), &[], "run --json --base HEAD~2");
        assert_eq!(ran(done.exits(0).says("the shared store has a damaged entry")), [NAME, TAX]);
        std::fs::write(&path, bytes).unwrap();
    }
    store.files().iter().for_each(|(path, _)| std::fs::write(path, "../x").unwrap());
    assert_eq!(store.job(&repo, &[WRITE], "--base HEAD~2"), [NAME, TAX]);
    assert_eq!(store.job(&repo, &[], "--base HEAD~2"), NONE);
}

#[test]
fn a_bad_address_or_mode_is_an_error_that_names_the_mend() {
    let repo = Repo::new(&[]);
    repo.tamiz_with(&[("TAMIZ_SHARED_URL", "bucket/tamiz")], "select").exits(2).says("like s3://bucket/tamiz");
    repo.tamiz_with(&[("TAMIZ_SHARED_MODE", "rw")], "select").exits(2).says("read, write or off");
}

#[test]
fn a_pass_is_not_handed_on_to_a_tree_that_failed_to_load() {
    needs!(PYTEST);
    let store = Store::new();
    for env in [&[WRITE][..], &[("TAMIZ_SHARED_MODE", "off"), ("CI", "false")]] {
        let repo = shop(&[]);
        let run = |code| store.tamiz(&repo, env, "run --json --base HEAD~1").exits(code);
        run(0);
        repo.write("shop.py", &(repo.read("shop.py") + "\ndef unused(x: Nope):\n    pass\n"));
        let loaders = ran(run(1));
        assert_eq!(loaders.len(), 1);
        std::fs::remove_file(repo.path(&loaders[0])).unwrap();
        run(1);
    }
}

#[test]
fn a_failure_outweighs_earlier_passes_and_a_verified_commit_until_the_test_passes() {
    needs!(PYTEST);
    let outside = tempfile::tempdir().unwrap();
    let outage = outside.path().join("outage");
    let calls = format!("import os\n\ndef test_it():\n    assert not os.path.exists({outage:?})\n");
    let (store, repo) = (Store::new(), shop(&[("test_service.py", &calls)]));
    store.job(&repo, &[WRITE], "--all");
    std::fs::write(&outage, "").unwrap();
    store.tamiz(&clone(&repo), &[WRITE], "run --all").exits(1);
    repo.commit();
    assert_eq!(ran(store.tamiz(&clone(&repo), &[], "run --json").exits(1)), ["test_service.py"]);
    std::fs::remove_file(outage).unwrap();
    assert_eq!(store.job(&repo, &[WRITE], ""), ["test_service.py"]);
    assert_eq!(store.job(&repo, &[], ""), NONE);
}

#[test]
fn what_shapes_a_run_from_outside_its_code_counts() {
    needs!(PYTEST);
    let data = ("limits.conf", "limit = ${CI_JOB_NAME}\n");
    let config = ("tamiz.toml", "[environment]\nprefix = 'sh enter.sh'\nfiles = ['*.local']\n");
    let enter = ("enter.sh", "MODE=$CI_NODE_INDEX exec \"$@\"\n");
    let (store, repo) = (Store::new(), shop(&[data, config, enter, (".gitignore", "*.local\n")]));
    store.job(&repo, &[WRITE], "--base HEAD~1");
    assert_eq!(store.job(&repo, &[("CI_JOB_ID", "2")], "--base HEAD~1"), NONE);
    for name in ["CI_JOB_NAME", "CI_NODE_INDEX"] {
        assert_eq!(store.job(&repo, &[(name, "2")], "--base HEAD~1"), [NAME, TAX], "{name}");
    }
    let (with_file, converted) = (clone(&repo), Repo::without_git());
    with_file.write("tools.local", "");
    converted.git(&format!("clone -q -c core.eol=crlf -c core.autocrlf=true {} .", repo.path("").display()));
    converted.replace("enter.sh", "\r", "");
    for machine in [with_file, converted] {
        assert_eq!(ran(store.tamiz(&machine, &[], "run --json --base HEAD~1").exits(0)), [NAME, TAX]);
    }
}

#[test]
fn a_recording_whose_cases_are_named_after_a_variable_stays_on_its_machine() {
    needs!(PYTEST);
    let test = "import os, pytest\n\n@pytest.mark.parametrize('host', [os.environ['TARGET']])\ndef test_it(host):\n    assert host\n";
    let (store, repo) = (Store::new(), shop(&[(TAX, test)]));
    store.job(&repo, &[WRITE, ("TARGET", "inner-host")], "--all --record");
    assert!(store.text().contains(TAX) && !store.text().contains("inner-host"));
}
