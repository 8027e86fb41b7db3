//! Builds as the whole workspace does, so that features are the same, but runs only the selected targets.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use tamiz_actors::protocol::Invocation;

use super::Rust;
use super::discovery::{Kind, Target};
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::{RunRequest, Scratch, coverage, invocation, is_on_path, paths, words};

/// Cargo cannot pick one package's target within a workspace build, so it starts each test
/// program through this script, which lets only the listed ones run.
const GATE: &str = r#"name=${1##*/}
grep -Fxq -e "$CARGO_PKG_NAME ${name%-*}" "${0%/*}/targets" && exec "$@"
[ $? = 1 ]
"#;
const LONGEST_FILTER: usize = 50_000;

impl Target {
    /// nextest's name for the test program.
    pub(super) fn binary_id(&self, package: &str) -> String {
        match self.kind {
            Kind::Test => format!("{package}::{}", self.name),
            Kind::Bin => format!("{package}::bin/{}", self.name),
            Kind::Example => format!("{package}::example/{}", self.name),
            Kind::Bench => format!("{package}::bench/{}", self.name),
            Kind::Lib | Kind::BuildScript => package.into(),
        }
    }
}

/// Runs a cargo command under coverage, and writes the report to `$1`. `cargo llvm-cov test` would not tell which program is which target.
const COVERED: &str = r#"report=$1
shift
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}/llvm-cov-target"
settings=$(cargo llvm-cov show-env --export-prefix 2>/dev/null) && eval "$settings" && cargo llvm-cov clean --workspace || exit
"$@"
status=$?
cargo llvm-cov report --lcov --output-path "$report"
exit $status
"#;

impl Rust {
    pub(super) fn targets_of(&self, tests: &[String]) -> BTreeSet<usize> {
        tests.iter().filter_map(|test| self.tests.get(test)).flat_map(|unit| unit.targets.iter().copied()).collect()
    }

    pub(super) fn invocation(
        &self,
        repo: &Repo,
        workspace: &str,
        is_doc: bool,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Result<Invocation> {
        let targets: Vec<_> = self.targets_of(&tests).into_iter().map(|index| &self.targets[index]).collect();
        let is_peer = |target: &&Target| self.packages[&target.package].workspace.as_deref() == Some(workspace);
        let all: Vec<_> =
            self.tests.iter().filter(|(_, unit)| unit.is_doc == is_doc).map(|(id, _)| id.clone()).collect();
        let peers: Vec<_> =
            self.targets_of(&all).into_iter().map(|index| &self.targets[index]).filter(is_peer).collect();
        let is_whole = targets.len() == peers.len();
        let cases: Vec<_> =
            request.params.cases.iter().filter_map(|case| Some(case.split_once(".rs::")?.1.to_owned())).collect();
        let cases = if cases.iter().map(String::len).sum::<usize>() < LONGEST_FILTER { cases } else { Vec::new() };
        let cargo_config = cargo_config(repo, workspace);
        let (folder, mut reports) = (request.new_folder()?, Vec::new());

        let mut argv = words(["cargo", "test", "--workspace", "--no-fail-fast", "--color=never"]);
        let mut for_harness = Vec::new();
        if is_doc {
            argv.push("--doc".into());
            for_harness.extend(doc_filters(workspace, &targets).into_iter().flatten().filter(|_| !is_whole));
        } else if !request.params.coverage
            && repo.has_in(workspace, ".config/nextest.toml")
            && is_on_path("cargo-nextest")
        {
            let report = folder.path("junit.xml");
            let config =
                folder.write("nextest.toml", &format!("[profile.default.junit]\npath = {}\n", json!(report)))?;
            argv.splice(1..2, words(["nextest", "run"]));
            argv.extend(["--no-tests=pass".into(), format!("--tool-config-file=tamiz:{config}")]);
            argv.extend(target_flags(&targets, &peers, is_whole));
            let ids = targets.iter().map(|target| {
                format!("--filterset=binary_id(={})", target.binary_id(self.packages[&target.package].name()))
            });
            argv.extend(ids.filter(|_| !is_whole));
            // The project's own setting of the report's path wins over a tool's.
            reports = vec![report, paths::child(workspace, "target/nextest")];
        } else {
            argv.push("--message-format=json-render-diagnostics".into());
            argv.extend(target_flags(&targets, &peers, is_whole));
            let has_own_runner = cargo_config.contains("runner")
                || std::env::vars_os().any(|(name, _)| name.to_string_lossy().ends_with("_RUNNER"));
            if !is_whole && !has_own_runner {
                argv.push(self.gate(&targets, &folder)?);
            }
        }
        if !is_doc && !cases.is_empty() && targets.iter().all(|target| target.has_harness) {
            for_harness = [words(["--exact"]), cases].concat();
        }
        argv.extend_from_slice(&request.params.args);
        if !for_harness.is_empty() && !argv.contains(&"--".into()) {
            argv.push("--".into());
        }
        argv.extend(for_harness);
        if request.params.coverage && !is_doc {
            reports.push(folder.path(coverage::REPORT));
            argv.splice(..0, ["sh".into(), folder.write("covered.sh", COVERED)?, folder.path(coverage::REPORT)]);
        }

        let target_folder =
            std::env::var("CARGO_TARGET_DIR").ok().or(cargo_config.contains("target-dir").then(String::new));
        let lock = Some(format!("cargo {}", target_folder.as_deref().unwrap_or(workspace)));
        let mut invocation = Invocation { lock, reports, ..invocation(argv, workspace, tests) };
        if request.params.coverage {
            invocation.unavailable = invocation.unavailable.or_else(|| super::catalog::LLVM_COV.absence());
        }
        invocation.env.insert("CARGO_TERM_QUIET".into(), "false".into());
        invocation.env.insert("CARGO_TERM_VERBOSE".into(), "false".into());
        let unset = ["CARGO_BUILD_JOBS", "RUST_TEST_THREADS"]
            .into_iter()
            .filter(|name| std::env::var_os(name).is_none() && !cargo_config.contains(name));
        invocation.env.extend(unset.filter_map(|name| Some((name.into(), request.worker_limit()?.to_string()))));
        let sets_threads = repo
            .read(&paths::child(workspace, ".config/nextest.toml"))
            .is_none_or(|config| config.contains("test-threads"));
        invocation.env.extend(
            request
                .worker_limit()
                .filter(|_| !sets_threads)
                .map(|limit| ("NEXTEST_TEST_THREADS".into(), limit.to_string())),
        );
        Ok(invocation)
    }

    fn gate(&self, targets: &[&Target], folder: &Scratch) -> Result<String> {
        let line =
            |target: &&Target| format!("{} {}\n", self.packages[&target.package].name(), target.name.replace('-', "_"));
        folder.write("targets", &targets.iter().map(line).collect::<String>())?;
        Ok(format!("--config=target.'cfg(all())'.runner={}", json!(["sh", folder.write("gate.sh", GATE)?])))
    }
}

fn target_flags(targets: &[&Target], peers: &[&Target], is_whole: bool) -> Vec<String> {
    // Naming a target whose features are off is an error, while `--tests` passes it over.
    let is_optional = |target: &&Target| {
        peers.iter().any(|peer| peer.needs_features && (peer.kind, &peer.name) == (target.kind, &target.name))
    };

    if is_whole || targets.iter().any(is_optional) {
        return words(["--tests"]);
    }
    let flag = |target: &&Target| match target.kind {
        Kind::Lib | Kind::BuildScript => "--lib".into(),
        Kind::Bin => format!("--bin={}", target.name),
        Kind::Test => format!("--test={}", target.name),
        Kind::Example => format!("--example={}", target.name),
        Kind::Bench => format!("--bench={}", target.name),
    };
    BTreeSet::from_iter(targets.iter().map(flag)).into_iter().collect()
}

/// A doctest's name starts with its file. `None` if no filter is sure to match them all.
fn doc_filters(workspace: &str, targets: &[&Target]) -> Option<Vec<String>> {
    // rustdoc splits its filters at spaces.
    let filter = |target: &&Target| {
        paths::within(workspace, paths::parent(&target.root))
            .filter(|folder| !folder.is_empty() && !folder.contains(' ') && !folder.starts_with('-'))
            .map(|folder| format!("{folder}/"))
    };
    targets.iter().map(filter).collect()
}

/// All the text of Cargo's configuration that applies in the folder.
fn cargo_config(repo: &Repo, workspace: &str) -> String {
    let home = std::env::var_os("CARGO_HOME").map(Into::into).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let start = repo.root.join(workspace);
    let files = start
        .ancestors()
        .map(|folder| folder.join(".cargo"))
        .chain(home)
        .flat_map(|folder| [folder.join("config.toml"), folder.join("config")]);
    files.filter_map(|file| std::fs::read_to_string(file).ok()).collect()
}
