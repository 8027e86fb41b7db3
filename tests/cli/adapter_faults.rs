//! Whatever an adapter does, tamiz ends, leaves no process, and skips no test.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Done, FAULTY_ADAPTER, Repo, TAMIZ, column, outcomes, survivors, wait_until};

const EXACT: [&str; 6] = ["healthy", "titi-dialect", "crash-once", "crlf", "stderr-flood", "escape-path"];
const WIDENED: [&str; 9] = [
    "crash",
    "malformed",
    "error-reply",
    "missing-arrays",
    "partial-line",
    "endless-line",
    "orphan",
    "invalid-utf8",
    "unresolved",
];
const UNLISTED: [&str; 3] = ["crash-at-handshake", "wrong-protocol", "missing-result"];
const STALLING: [&str; 3] = ["hang", "deaf", "ignore-term"];
const BOTH: [&str; 2] = ["tests/a_test.foo", "tests/b_test.foo"];
/// Prints, after tamiz's own stderr, the peak memory of the largest process.
const MEASURED: &str = "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); \
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss; \
    print(peak // (1024 if sys.platform == \"darwin\" else 1), file=sys.stderr); sys.exit(code)";

/// The command that was run, and its peak memory in KiB.
fn select_measured(repo: &Repo) -> (Done, u64) {
    repo.write("src/a.foo", "edited");
    let done = Done::of(&mut repo.command("python3", &format!("-c '{MEASURED}' '{TAMIZ}' select --json"))).exits(0);
    let peak = done.stderr.lines().last().unwrap().parse().unwrap();
    (done, peak)
}

fn plan_under(repo: &Repo) -> Value {
    // Most of a debug build's memory is its own code, so a fault is held against a healthy adapter.
    static HEALTHY: LazyLock<u64> = LazyLock::new(|| select_measured(&Repo::toy("healthy", "")).1);
    let (done, peak) = select_measured(repo);
    assert!(peak < *HEALTHY + (48 << 10), "{peak} KiB, against {} KiB", *HEALTHY);
    assert_eq!(survivors(&repo.path("target/state/pids")), [0; 0]);
    done.json()
}

#[test]
fn sound_adapters_select_exactly() {
    for mode in EXACT {
        let plan = plan_under(&Repo::toy(mode, ""));
        assert_eq!(column(&plan["selected"], "id"), BOTH[..1], "{mode}");
        assert_eq!(plan["adapters"][0]["restarts"], u32::from(mode == "crash-once"), "{mode}");
        assert_eq!(plan["warnings"].to_string().contains("outside the root"), mode == "escape-path");
    }
}

#[test]
fn faulty_adapters_select_their_whole_suite() {
    for mode in WIDENED {
        let plan = plan_under(&Repo::toy(mode, ""));
        assert_eq!(column(&plan["selected"], "id"), BOTH, "{mode}");
        assert_eq!(plan["fallbacks"][0]["adapter"], "foo", "{mode}");
    }
    // The spare reply may arrive before or after the next request.
    assert!(column(&plan_under(&Repo::toy("double-reply", ""))["selected"], "id").contains(&BOTH[0].into()));
}

#[test]
fn a_failure_names_its_command_its_status_and_its_last_words() {
    let plan = plan_under(&Repo::toy("crash", ""));
    assert_eq!(plan["adapters"][0]["restarts"], 2);
    let expected = "adapter foo failed on static-deps: it ended without a complete reply (exit status 1); its stderr ends: crashing on purpose";
    assert_eq!(plan["fallbacks"][0]["reason"], expected);
}

#[test]
fn stalling_adapters_time_out() {
    for mode in STALLING {
        let repo = Repo::toy(mode, "timeout = '2s'");
        // More than a pipe holds, so that the write to a deaf adapter blocks.
        (0..3000)
            .filter(|_| mode == "deaf")
            .for_each(|index| repo.write(&format!("src/one-of-many-changed-files-{index}.foo"), ""));
        let plan = plan_under(&repo);
        assert_eq!(column(&plan["selected"], "id"), BOTH, "{mode}");
        let failure = plan["adapters"][0]["failures"][0].as_str().unwrap();
        assert!(
            failure.contains("flush") && failure.contains(if mode == "ignore-term" { "signal 9" } else { "signal 15" }),
            "{failure}"
        );
        assert_eq!(plan["adapters"][0]["restarts"], 1, "{mode}");
    }
}

#[test]
fn an_adapter_that_never_shakes_hands_needs_its_fallback_command() {
    for mode in UNLISTED {
        let repo = Repo::toy(mode, "");
        assert_eq!(plan_under(&repo)["fallbacks"][0]["unlisted"], true, "{mode}");
        repo.tamiz("run").exits(3).says("fallback_command");
    }
    Repo::toy("crash-at-handshake", "fallback_command = 'true'").tamiz("run").exits(0);
    Repo::toy("crash-at-handshake", "fallback_command = \"sh -c 'echo broken; exit 7'\"")
        .tamiz("run")
        .exits(1)
        .says("broken");
}

#[test]
fn an_adapter_that_cannot_select_can_still_run() {
    let repo = Repo::toy("crash", "");
    repo.write("src/a.foo", "FAIL");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed tests/a_test.foo", "passed tests/b_test.foo"]);
}

#[test]
fn direct_imports_only_widens() {
    assert_eq!(Repo::toy("healthy", "direct_imports_only = true").selected("--files src/a.foo"), BOTH);
}

#[test]
fn sigterm_during_selection_ends_the_adapter() {
    let repo = Repo::toy("hang", "timeout = '10m'");
    let mut tamiz = repo.command(TAMIZ, "select --files src/a.foo").stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| repo.read("target/state/pids").ends_with('\n'));
    kill_process(Pid::from_child(&tamiz), Signal::TERM).unwrap();
    assert_eq!(tamiz.wait().unwrap().code(), Some(3));
    assert_eq!(survivors(&repo.path("target/state/pids")), [0; 0]);
}

#[test]
fn secrets_reach_an_adapter_only_by_leave_and_are_never_kept() {
    let repo = Repo::toy("healthy", "pass_env = ['GIVEN_*']");
    repo.write("leaky.sh", &format!("env >target-env; echo $GIVEN_TOKEN >&2; exec python3 '{FAULTY_ADAPTER}' crash"));
    repo.replace("tamiz.toml", &format!("python3 '{FAULTY_ADAPTER}' healthy"), "sh leaky.sh");
    let env = [("GIVEN_TOKEN", "s3cret-given"), ("OTHER_TOKEN", "s3cret-other")];
    let done =
        repo.tamiz_with(&env, "run --json --files src/a.foo --transcript transcript").exits(0).says("[redacted]");

    assert!(repo.read("target-env").contains("s3cret-given") && !repo.read("target-env").contains("s3cret-other"));
    let kept = ["transcript", ".tamiz/store.db", ".tamiz/last-run.json"]
        .map(|path| String::from_utf8_lossy(&std::fs::read(repo.path(path)).unwrap()).into_owned());
    assert!(kept.iter().chain([&done.stdout, &done.stderr]).all(|text| !text.contains("s3cret")));
}

#[test]
fn a_transcript_replays_to_the_same_plan_without_adapter_or_repository() {
    for mode in ["crash-once", "crash", "titi-dialect", "escape-path"] {
        let (repo, elsewhere) = (Repo::toy(mode, ""), Repo::without_git());
        repo.write("src/a.foo", "edited");
        let plan = repo
            .tamiz(&format!("select --json --transcript '{}'", elsewhere.path("t.jsonl").display()))
            .exits(0)
            .stdout;
        drop(repo);
        assert_eq!(
            elsewhere.tamiz_with(&[("PATH", "")], "select --json --replay t.jsonl").exits(0).stdout,
            plan,
            "{mode}"
        );
    }
}
