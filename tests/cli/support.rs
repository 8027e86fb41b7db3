//! A temporary git repository, and tamiz run in it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const TAMIZ: &str = env!("CARGO_BIN_EXE_tamiz");
pub const FAULTY_ADAPTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/faulty_adapter.py");
pub const PASSING: &str = "def test_ok():\n    assert 1 + 1 == 2\n";
pub const FAILING: &str = "def test_sum():\n    assert 1 + 1 == 3\n";

/// Leaves the test, loudly, unless every command succeeds. With CI=true it fails instead.
macro_rules! needs {
    ($($command:expr),+) => {
        if !($($crate::support::is_available($command))&&+) {
            return;
        }
    };
}

pub fn is_available(command: &str) -> bool {
    let works = Command::new("sh")
        .args(["-c", command])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .is_ok_and(|output| output.status.success());
    if !works {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "`{command}` fails; tests/run installs what it can");
        // Past the harness, which hides what a passing test prints.
        let _ = writeln!(
            std::io::stderr(),
            "SKIPPED {}: `{command}` fails",
            std::thread::current().name().unwrap_or("a test")
        );
    }
    works
}

pub struct Repo(tempfile::TempDir);

pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Repo {
    pub fn without_git() -> Self {
        Self(tempfile::Builder::new().prefix("repo").tempdir().unwrap())
    }

    /// With these files committed on `main`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self::without_git();
        repo.git("init -q -b main");
        files.iter().for_each(|(path, text)| repo.write(path, text));
        repo.commit();
        repo
    }

    /// The faulty adapter's language, with the tests `a` and `b`. `settings` follow the adapter's own.
    pub fn toy(mode: &str, settings: &str) -> Self {
        let config = format!(
            "[adapters.foo]\ncommand = \"python3 '{FAULTY_ADAPTER}' {mode}\"\nfiles = [\"**/*.foo\"]\n{settings}"
        );
        Self::new(&[
            ("tamiz.toml", &config),
            ("src/a.foo", ""),
            ("src/b.foo", ""),
            ("tests/a_test.foo", ""),
            ("tests/b_test.foo", ""),
        ])
    }

    /// One test, `many`, whose runner reports this many cases. The first fails, with `message`.
    pub fn with_cases(cases: usize, name: &str, message: &str) -> Self {
        let case = |index| serde_json::json!({"test_id": format!("tests/many_test.foo::{name}{index}"), "outcome": if index == 0 { "failed" } else { "passed" }, "duration_ms": 1, "error_text": (index == 0).then_some(message)});
        let results: String = (0..cases).map(|index| format!("{}\n", case(index))).collect();
        let wrapper = format!(
            "import runpy\nadapter = runpy.run_path({FAULTY_ADAPTER:?})\nanswer = adapter['answer']\n\
            def replaced(command, params):\n    return {{'result': {{'runner_args': ['cat', 'results']}}}} if command == 'run-args' else answer(command, params)\n\
            answer.__globals__['answer'] = replaced\nadapter['serve']()\n"
        );
        let config = "[adapters.foo]\ncommand = 'python3 adapter healthy'\nfiles = ['*.foo']\n";
        let repo = Self::new(&[
            ("tamiz.toml", config),
            ("adapter", &wrapper),
            ("results", &results),
            ("src/many.foo", ""),
            ("tests/many_test.foo", ""),
            ("tests/other_test.foo", ""),
        ]);
        repo.write("src/many.foo", "edited");
        repo
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{path} lacks {old}");
        self.write(path, &self.read(path).replace(old, new));
    }

    /// A command that sees neither the user's git settings nor the CI engine's variables.
    pub fn command(&self, program: &str, args: &str) -> Command {
        // A script's background job ignores SIGINT, and a tamiz that inherited that could not be interrupted.
        // SAFETY: The tests install no handler of their own.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        let mut command = Command::new(program);
        command.args(shell_words::split(args).unwrap()).current_dir(self.0.path()).stdin(Stdio::null());
        let is_foreign = |name: &str| {
            [
                "GITHUB_",
                "GIT_DIR",
                "GIT_INDEX",
                "GITLAB_",
                "CI_",
                "BUILDKITE",
                "CIRCLE",
                "CARGO_TARGET_DIR",
                "VIRTUAL_ENV",
                "NEXTEST",
                "OTEL_",
                "TRACEPARENT",
                "TRACESTATE",
            ]
            .iter()
            .any(|start| name.starts_with(start))
                || name == "CI"
        };
        for (name, _) in std::env::vars().filter(|(name, _)| is_foreign(name)) {
            command.env_remove(name);
        }
        command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        command
    }

    pub fn git(&self, args: &str) -> String {
        let done = Done::of(&mut self.command(
            "git",
            &format!("-c user.name=test -c user.email=test@example.com -c protocol.file.allow=always {args}"),
        ));
        done.exits(0).stdout.trim().into()
    }

    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m change");
    }

    pub fn tamiz(&self, args: &str) -> Done {
        self.tamiz_with(&[], args)
    }

    pub fn tamiz_with(&self, env: &[(&str, &str)], args: &str) -> Done {
        Done::of(self.command(TAMIZ, args).envs(env.iter().copied()))
    }

    pub fn plan(&self, args: &str) -> Value {
        self.tamiz(&format!("--format json select {args}")).exits(0).json()
    }

    pub fn selected(&self, args: &str) -> Vec<String> {
        column(&self.plan(args)["selected"], "file")
    }

    /// The record of a run that must end with this status.
    #[track_caller]
    pub fn run(&self, args: &str, code: i32) -> Value {
        self.tamiz(&format!("--format json run {args}")).exits(code).json()
    }
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stderr:\n{}\nstdout:\n{:.3000}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stderr,
            self.stdout
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

/// One field of each object in an array.
pub fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().into()).collect()
}

/// Each result as `outcome id`.
pub fn outcomes(record: &Value) -> Vec<String> {
    column(&record["results"], "outcome")
        .iter()
        .zip(column(&record["results"], "id"))
        .map(|(outcome, id)| format!("{outcome} {id}"))
        .collect()
}

/// Those of the process ids in a file that are still alive.
pub fn survivors(file: &Path) -> Vec<i32> {
    let pids: Vec<i32> =
        std::fs::read_to_string(file).unwrap().split_whitespace().map(|pid| pid.parse().unwrap()).collect();
    assert!(!pids.is_empty());
    pids.into_iter()
        .filter(|pid| rustix::process::test_kill_process(rustix::process::Pid::from_raw(*pid).unwrap()).is_ok())
        .collect()
}

pub fn wait_until(is_ready: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_ready() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
