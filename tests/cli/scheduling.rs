//! The budget, retries, timeouts, interrupts, and the accounting for every test.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::python::PYTEST;
use crate::support::{FAILING, PASSING, Repo, TAMIZ, column, outcomes, survivors, wait_until};

/// Passes one test, then starts descendants that leave the process group, and stalls.
const STALLING: &str = "import os, subprocess, time\ndef test_first():\n    pass\ndef test_stalls():\n\
    \x20   child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n\
    \x20   daemon = subprocess.check_output('sleep 600 >/dev/null 2>&1 & echo $!', shell=True, start_new_session=True, text=True)\n\
    \x20   open('pids', 'w').write(f'{os.getpid()} {child.pid} {daemon}')\n    time.sleep(600)\n";

/// One project for each test, so that each has a runner of its own.
fn projects(config: &str, tests: &[&str]) -> Repo {
    let repo = Repo::new(&[("tamiz.toml", config), (".gitignore", "log\nmark*\npids\n")]);
    for (index, test) in tests.iter().enumerate() {
        repo.write(&format!("p{index}/pyproject.toml"), "");
        repo.write(&format!("p{index}/test_it.py"), test);
    }
    repo.commit();
    repo
}

#[test]
fn runners_overlap_up_to_the_budget_and_the_cap() {
    needs!(PYTEST);
    // Each waits for the other, so both pass only side by side.
    let meets = "import glob, os, time\ndef test_meets():\n    open(f'../mark{os.getpid()}', 'w')\n    while len(glob.glob('../mark*')) < 2:\n        time.sleep(0.01)\n";
    projects("", &[meets, meets]).run("--all --jobs 2 --timeout 100s", 0);

    let logs = "import time\ndef test_logs():\n    print('in', file=open('../log', 'a'))\n    time.sleep(0.3)\n    print('out', file=open('../log', 'a'))\n";
    let repo = projects("[adapters.python]\nmax_jobs = 1", &[logs; 3]);
    repo.run("--all --jobs 3", 0);
    assert_eq!(repo.read("log"), "in\nout\n".repeat(3));
}

#[test]
fn past_failures_go_first_then_the_longest_and_fail_fast_stops_the_rest() {
    needs!(PYTEST);
    let repo = projects("", &[PASSING, "import time\ndef test_slow():\n    time.sleep(0.5)\n", FAILING]);
    repo.run("--all", 1);
    assert_eq!(column(&repo.run("--all --jobs 1", 1)["runners"], "cwd"), ["p2", "p1", "p0"]);
    assert_eq!(
        outcomes(&repo.run("--all --jobs 1 --fail-fast", 1)),
        ["missing p0/test_it.py", "missing p1/test_it.py", "failed p2/test_it.py::test_sum"]
    );
}

#[test]
fn a_retry_runs_the_failed_file_whole_and_a_pass_is_flaky() {
    needs!(PYTEST);
    let test = "import os\ndef test_steady():\n    print('ran', file=open('../log', 'a'))\ndef test_flaky():\n    seen = os.path.exists('../mark')\n    open('../mark', 'w')\n    assert seen\n";
    let repo = projects("", &[test]);
    assert_eq!(
        outcomes(&repo.run("--all --retries 2", 0)),
        ["flaky p0/test_it.py::test_flaky", "passed p0/test_it.py::test_steady"]
    );
    assert_eq!(repo.read("log"), "ran\nran\n");
    assert_eq!(column(&repo.tamiz("stats --json").json()["flakiest"], "id"), ["p0/test_it.py::test_flaky"]);
    assert_eq!(projects("", &[FAILING]).run("--all --retries 2", 1)["runners"].as_array().unwrap().len(), 3);
}

#[test]
fn a_quarantined_failure_is_reported_but_excuses_no_other() {
    needs!(PYTEST);
    let quarantine = "quarantine = ['p0/test_it.py::test_sum']";
    projects(quarantine, &[FAILING]).tamiz("run --all").exits(0).says("QUARANTINED p0/test_it.py::test_sum");
    projects(quarantine, &[FAILING, FAILING]).tamiz("run --all").exits(1);
}

#[test]
fn arguments_reach_the_runner_and_a_filtered_run_clears_no_failure() {
    needs!(PYTEST);
    let repo = projects("", &[&format!("{PASSING}{FAILING}")]);
    repo.run("--all", 1);
    assert_eq!(outcomes(&repo.run("-- -k ok", 0)), ["passed p0/test_it.py::test_ok"]);
    assert_eq!(outcomes(&repo.run("--runner-arg python=-ksum", 1)), ["failed p0/test_it.py::test_sum"]);
}

#[test]
fn a_green_partial_report_is_never_a_pass() {
    needs!(PYTEST);
    let leaving = |how: &str| projects("", &[&format!("import os\n{PASSING}def test_leaves():\n    {how}\n")]);
    let expected = ["missing p0/test_it.py::test_leaves", "passed p0/test_it.py::test_ok"];
    assert_eq!(outcomes(&leaving("os._exit(0)").run("--all", 3)), expected);
    let crashing = leaving("os.kill(os.getpid(), 9)");
    assert_eq!(outcomes(&crashing.run("--all", 1)), expected);
    assert!(crashing.read(".tamiz/last-run.json").contains("signal 9") && !crashing.selected("").is_empty());
    assert_eq!(outcomes(&leaving("import atexit; atexit.register(os._exit, 7)").run("--all", 1)).len(), 2);
}

#[test]
fn a_stale_report_is_not_read() {
    let repo = Repo::toy("healthy", "");
    repo.run("--all", 0);
    repo.write("tamiz.toml", &(repo.read("tamiz.toml") + "args = ['--help']"));
    assert_eq!(outcomes(&repo.run("--all", 3)), ["missing tests/a_test.foo", "missing tests/b_test.foo"]);
}

#[test]
fn thousands_of_tests_do_not_overflow_the_command_line() {
    let repo = Repo::toy("healthy", "");
    for index in 0..1500 {
        repo.write(&format!("src/{index:0>200}.foo"), "");
        repo.write(&format!("tests/{index:0>200}_test.foo"), "");
    }
    let record = repo.run("--all", 0);
    assert_eq!(record["results"].as_array().unwrap().len(), 1502);
    assert!(record["runners"].as_array().unwrap().iter().all(|runner| runner["command"].to_string().len() < 128 << 10));
}

#[test]
fn a_timeout_ends_the_process_tree_and_keeps_the_results_so_far() {
    needs!(PYTEST, "test -d /proc/self");
    let repo = projects("", &[STALLING]);
    let done = repo.tamiz("run --all --json --timeout 8s").exits(3).says("timed out after 8s");
    assert_eq!(outcomes(&done.json()), ["passed p0/test_it.py::test_first", "missing p0/test_it.py::test_stalls"]);
    assert_eq!(survivors(&repo.path("p0/pids")), [0; 0]);
}

#[test]
fn an_interrupt_does_the_same() {
    needs!(PYTEST, "test -d /proc/self");
    for signal in [Signal::INT, Signal::TERM] {
        let repo = projects("", &[STALLING]);
        let tamiz =
            repo.command(TAMIZ, "run --all --json").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| repo.read("p0/pids").ends_with('\n'));
        kill_process(Pid::from_child(&tamiz), signal).unwrap();
        let output = tamiz.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert_eq!(outcomes(&serde_json::from_slice(&output.stdout).unwrap())[0], "passed p0/test_it.py::test_first");
        assert_eq!(survivors(&repo.path("p0/pids")), [0; 0]);
    }
}

#[test]
fn a_shadow_run_finds_a_miss_that_then_cannot_recur() {
    needs!(PYTEST);
    let hidden = "def test_hidden():\n    assert open('../' + 'dm.seton'[::-1]).read() == ''\n";
    let repo = projects("", &[hidden, PASSING]);
    repo.write("notes.md", "edited");
    assert!(repo.selected("").is_empty());
    let record = repo.run("--shadow", 1);
    assert_eq!(
        (record["shadow"]["skipped"].as_array().unwrap().len(), column(&record["shadow"]["misses"], "file")),
        (2, vec!["p0/test_it.py".into()])
    );

    repo.write("notes.md", "");
    repo.run("", 0);
    assert_eq!(repo.plan("--files notes.md")["selected"][0]["reasons"][0]["kind"], "runtime");
    repo.tamiz("stats").says("Misses         1");
}

#[test]
fn a_periodic_full_run_happens_once_in_its_period() {
    let repo = Repo::toy("healthy", "");
    repo.write("tamiz.toml", &format!("full_run_every = '1h'\n{}", repo.read("tamiz.toml")));
    repo.tamiz("run").exits(0).says("a full run is due").says("2 passed");
    repo.tamiz("run").exits(0).says("Nothing to run");
}
