//! Suites that tamiz.toml declares, and the tracer.

use serde_json::Value;

use crate::support::{Done, Repo, TAMIZ, column, outcomes};

const SUITE: &str = "[suites.shell]\ntests = ['spec/*.sh']\n";

fn suite(settings: &str, files: &[(&str, &str)]) -> Repo {
    Repo::new(&[&[("tamiz.toml", &*format!("{SUITE}{settings}"))], files].concat())
}

fn sorted_outcomes(record: &Value) -> Vec<String> {
    let mut all = outcomes(record);
    all.sort();
    all
}

#[test]
fn a_bad_declaration_names_its_line_and_the_mend() {
    let cases = [
        ("command = 'make check'", "needs either {test}"),
        ("command = 'run {test} {tests}'", "needs either {test}"),
        ("command = 'sh -c \"run {tests}\"'", "an argument of its own"),
        ("command = 'cd spec && sh {test}'", "without a shell"),
        ("command = 'A=1 sh {test}'", "use `env`"),
        ("command = 'sh {test}'\njunit = '../out.xml'", "outside the root"),
        ("command = 'sh {test}'\ninput = []", "unknown field `input`"),
    ];
    let repo = Repo::new(&[]);
    for (settings, words) in cases {
        repo.write("tamiz.toml", &format!("{SUITE}{settings}"));
        repo.tamiz("select").exits(2).says("line ").says(words);
    }
}

#[test]
fn a_name_stays_text() {
    let files = [("spec/a b; touch made.sh", "true"), ("spec/-x.sh", "true")];
    let repo = suite("command = 'sh {test}'\nfolder = 'spec'", &files);
    let record = repo.run("--all --record", 0);
    assert_eq!(sorted_outcomes(&record), ["passed spec/-x.sh", "passed spec/a b; touch made.sh"]);
    repo.write("tamiz.toml", &format!("{SUITE}command = 'sh -c \". ./{{test}}\"'"));
    repo.tamiz("run --all").exits(3).says("would be read as code");
    assert!(!repo.path("made.sh").exists());
}

#[test]
fn junit_reports_give_the_cases_to_their_files() {
    let runner = r#"mkdir -p out; for test; do echo "<testsuite><testcase name='case' file='./$test'>$(cat "$test")</testcase></testsuite>" >"out/${test#*/}.xml"; done"#;
    let files = [("run", runner), ("spec/a.sh", ""), ("spec/b.sh", "<failure>wrong</failure>")];
    let repo = suite("command = 'sh run {tests}'\njunit = 'out/*.xml'", &files);
    assert_eq!(sorted_outcomes(&repo.run("--all", 1)), ["failed spec/b.sh::case", "passed spec/a.sh::case"]);
    // The reports of the last run are neither a change nor a result.
    assert_eq!(repo.selected("--base HEAD"), ["spec/b.sh"]);
    repo.write("run", "true");
    repo.tamiz("run --all").exits(3).says("wrote no report to out/*.xml");
}

#[test]
fn shards_and_retries_work_as_for_any_adapter() {
    let flaky = "[ -e .git/tried ] || { touch .git/tried; false; }";
    let repo = suite("command = 'sh {test}'", &[("spec/a.sh", "true"), ("spec/b.sh", flaky)]);
    repo.tamiz("select --all --output .git/plan.json").exits(0);
    let shard = |index| outcomes(&repo.run(&format!("--plan .git/plan.json --shard {index}/2 --retries 1"), 0));
    let mut both = [shard(1), shard(2)];
    both.sort();
    assert_eq!(both, [["flaky spec/b.sh"], ["passed spec/a.sh"]]);
}

#[test]
fn a_trace_reaches_another_clone_through_the_shared_store() {
    let store = tempfile::tempdir().unwrap();
    let settings =
        format!("command = 'sh {{test}}'\n[shared]\nurl = 'file://{}'\nmode = 'write'", store.path().display());
    let repo = suite(&settings, &[("spec/a.sh", "cat a"), ("spec/b.sh", "cat b"), ("a", ""), ("b", "")]);
    repo.run("--all --record", 0);
    let clone = Repo::without_git();
    clone.git(&format!("clone -q {} .", repo.path("").display()));
    clone.write("b", "edited");
    assert_eq!(clone.selected("--base HEAD"), ["spec/b.sh"]);
}

#[test]
fn where_tracing_is_refused_the_inputs_decide() {
    let repo = suite("command = 'sh {test}'", &[("spec/a.sh", "true"), ("data", "")]);
    // A process can have only one tracer. The outer one then runs its command again, which the mark prevents.
    let script = format!("[ -e .git/ran ] || {{ touch .git/ran; \"{TAMIZ}\" run --all --record; }}");
    repo.tamiz(&format!("trace-files --root . -- sh -c '{script}'")).exits(0).says("shell cannot be traced here");
    repo.write("data", "edited");
    assert_eq!(repo.selected("--base HEAD"), ["spec/a.sh"]);
}

#[test]
fn a_traced_command_behaves_as_a_plain_one() {
    let repo = Repo::without_git();
    let traced = |script: &str| Done::of(repo.command(TAMIZ, "trace-files --root . -- sh -c").arg(script));
    traced("exit 7").exits(7);
    traced("kill -s USR1 $$").exits(-1);
    let stops = "sh -c ': >before; kill -s STOP $$; : >after' & until [ -e before ]; do :; done; sleep 0.3";
    traced(&format!("{stops}; [ ! -e after ] || exit 1; until [ -e after ]; do kill -s CONT $!; done; true")).exits(0);
    // The end of each child sends a signal, which must not interrupt the next look at a file.
    traced("for i in $(seq 200); do /bin/true & [ -f /etc/passwd ] || exit 1; done; wait").exits(0);
}

#[test]
fn init_proposes_a_suite_for_each_runner_that_it_sees() {
    let tests = [
        "api/spec/models/a_spec.rb",
        "bin/a.bats",
        "gem/test/test_a.rb",
        "mix/test/a_test.exs",
        "t/a.t",
        "web/tests/Unit/ATest.php",
    ];
    let others = ["api/Gemfile", "gem/test/test_helper.rb", "vendor/x/t/b.t"];
    let repo = Repo::new(&Vec::from_iter(tests.iter().chain(&others).map(|path| (*path, ""))));
    repo.tamiz("init").exits(0);
    assert!(repo.read("tamiz.toml").contains("command = \"bundle exec rspec {tests}\"\nfolder = \"api\""));
    let mut listed = column(&repo.plan("--all")["selected"], "file");
    listed.sort();
    assert_eq!(listed, tests);
}
