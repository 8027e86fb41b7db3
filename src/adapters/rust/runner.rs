//! Builds as the whole workspace does, so that features are the same, but runs only the selected targets.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use tamiz_actors::protocol::{Invocation, RunArgs};

use super::discovery::{Kind, Target};
use super::steps::Step;
use super::{Rust, recording};
use crate::adapters::serve::{RunRequest, Scratch, invocation, is_on_path, options, variable, words};
use crate::formats::coverage;
use crate::repo::{Repo, paths};

/// Cargo cannot pick one package's target within a workspace build, so it starts each test
/// program through this script, which lets only the listed ones run.
const GATE: &str = r#"name=${1##*/}
grep -Fxq -e "$CARGO_PKG_NAME ${name%-*}" "${0%/*}/targets" && exec {runner} "$@"
[ $? = 1 ]
"#;
const NO_LLVM_TOOLS: &str = "Rust is not recorded, because llvm-cov and llvm-profdata of rustc's LLVM version are missing; \
    run `rustup component add llvm-tools`";
const RESOLUTION_FLAGS: [&str; 3] = ["--offline", "--locked", "--frozen"];
const BUILD_FLAGS: [&str; 4] = ["--all-features", "--no-default-features", "--release", "-r"];
const BUILD_OPTIONS: [&str; 8] =
    ["--features", "-F", "--profile", "--target", "--target-dir", "--config", "--exclude", "-Z"];
/// With any of these, `cargo test` builds only what they name.
const TARGET_FLAGS: [&str; 10] = [
    "--lib",
    "--bin",
    "--bins",
    "--test",
    "--tests",
    "--example",
    "--examples",
    "--bench",
    "--benches",
    "--all-targets",
];

/// The commands that `cargo test` is divided into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Manifests,
    Tests,
    Examples,
    Docs,
}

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

    fn targets_with_steps(&self, ids: &[String]) -> Vec<&Target> {
        let mut indexes = self.targets_of(ids);
        indexes.extend(ids.iter().filter_map(|id| self.steps.get(id)).flat_map(|step| self.built_by(step)));
        indexes.into_iter().map(|index| &self.targets[index]).collect()
    }

    /// Otherwise Cargo picks the default members by itself, and unifies the features of those alone.
    pub(super) fn takes_all_members(&self, workspace: &str) -> bool {
        let mut members = self.packages.values().filter(|package| package.workspace.as_deref() == Some(workspace));
        members.all(|package| package.is_tested || package.name().is_empty())
    }

    fn place_of(&self, id: &str) -> Option<(&str, Part)> {
        let (target, part) = match (self.tests.get(id), self.steps.get(id)) {
            (Some(unit), _) => (unit.targets[0], if unit.is_doc { Part::Docs } else { Part::Tests }),
            (_, Some(Step::Library(target))) => (*target, Part::Docs),
            (_, Some(Step::Example(target))) => (*target, Part::Examples),
            (_, Some(Step::Tests(package))) => {
                return Some((self.packages[package].workspace.as_deref()?, Part::Tests));
            }
            (_, Some(Step::Manifests(root))) => return Some((root, Part::Manifests)),
            (None, None) => return None,
        };
        Some((self.packages[&self.targets[target].package].workspace.as_deref()?, part))
    }

    pub(super) fn invocations(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let names_targets = options::has_any(&request.params.args, &TARGET_FLAGS);
        let place = |id: &str| {
            let (workspace, part) = self.place_of(id)?;
            Some((workspace, if names_targets && self.steps.contains_key(id) { Part::Manifests } else { part }))
        };
        let mut warnings = Vec::new();
        let start = |((workspace, part), ids)| self.invocation(repo, workspace, part, ids, request, &mut warnings);
        let invocations = request.by(place).into_iter().map(start).collect::<Result<_>>()?;
        Ok(RunArgs { invocations, warnings, ..RunArgs::default() })
    }

    fn invocation(
        &self,
        repo: &Repo,
        workspace: &str,
        part: Part,
        tests: Vec<String>,
        request: &RunRequest,
        warnings: &mut Vec<String>,
    ) -> Result<Invocation> {
        let is_peer = |id: &&String| self.place_of(id) == Some((workspace, part));
        let all: Vec<_> = self.tests.keys().chain(self.steps.keys()).filter(is_peer).cloned().collect();
        let (targets, peers) = (self.targets_with_steps(&tests), self.targets_with_steps(&all));
        let is_whole = targets.len() == peers.len();
        let running = Vec::from_iter(self.targets_of(&tests).into_iter().map(|index| &self.targets[index]));
        let cargo_config = cargo_config(repo, workspace);
        let (folder, mut reports, mut env) = (request.new_folder()?, Vec::new(), Vec::new());

        let mut args = request.params.args.clone();
        if tests.iter().all(|id| self.steps.contains_key(id)) {
            // The others are about running tests, and may be nextest's.
            let switches = [&RESOLUTION_FLAGS[..], &BUILD_FLAGS, &["--workspace", "--all"]].concat();
            args = options::pick(&args, &switches, &BUILD_OPTIONS);
        }
        let adds_workspace = (self.takes_all_members(workspace) || options::has_any(&args, &["--exclude"]))
            && !options::has_any(&args, &["--workspace", "--all"]);
        let mut argv = words(["cargo", "test", "--no-fail-fast", "--color=never"]);
        argv.splice(2..2, adds_workspace.then(|| "--workspace".into()));
        let mut for_harness = Vec::new();
        if part == Part::Manifests {
            argv = words(["cargo", "tree", "--workspace", "--depth=0", "--color=never"]);
            args = options::pick(&args, &RESOLUTION_FLAGS, &["--config", "-Z"]);
        } else if part == Part::Examples {
            // `cargo test --example` would build a test harness in place of the program.
            argv[1] = "build".into();
            argv.retain(|word| word != "--no-fail-fast");
            argv.extend((!options::has_any(&args, &["--release", "-r", "--profile"])).then(|| "--profile=test".into()));
            argv.extend(target_flags(&targets, &peers, is_whole, "--examples"));
        } else if part == Part::Docs {
            argv.push("--doc".into());
            for_harness.extend(doc_filters(workspace, &targets).into_iter().flatten().filter(|_| !is_whole));
        } else if running.is_empty() {
            argv.push("--no-run".into());
            argv.extend(target_flags(&targets, &peers, is_whole, "--tests"));
        } else if !request.params.coverage
            && repo.has_in(workspace, ".config/nextest.toml")
            && is_on_path("cargo-nextest")
        {
            let report = folder.path("junit.xml");
            let config =
                folder.write("nextest.toml", &format!("[profile.default.junit]\npath = {}\n", json!(report)))?;
            argv.splice(1..2, words(["nextest", "run"]));
            argv.extend(["--no-tests=pass".into(), format!("--tool-config-file=tamiz:{config}")]);
            argv.extend(target_flags(&targets, &peers, is_whole, "--tests"));
            let ids = running.iter().map(|target| {
                format!("--filterset=binary_id(={})", target.binary_id(self.packages[&target.package].name()))
            });
            argv.extend(ids.filter(|_| running.len() < peers.len()));
            // The project's own setting of the report's path wins over a tool's.
            reports = vec![report, paths::child(workspace, "target/nextest")];
        } else {
            argv.push("--message-format=json-render-diagnostics".into());
            argv.extend(target_flags(&targets, &peers, is_whole, "--tests"));
            let has_own_runner = cargo_config.contains("runner")
                || std::env::vars_os().any(|(name, _)| name.to_string_lossy().ends_with("_RUNNER"));
            let mut runner = Vec::new();
            if request.params.record && !request.params.coverage && !has_own_runner && builds_plainly(&cargo_config) {
                match recording::prepare(repo, &folder)? {
                    Some(recorder) => {
                        runner.extend(["sh".into(), recorder.runner]);
                        (reports, env) = (vec![recorder.reports], recorder.env);
                    }
                    None => warnings.push(NO_LLVM_TOOLS.into()),
                }
            }
            if running.len() < peers.len() {
                runner = vec!["sh".into(), self.gate(&running, &runner, &folder)?];
            }
            if !runner.is_empty() && !has_own_runner {
                argv.push(format!("--config=target.'cfg(all())'.runner={}", json!(runner)));
            }
        }
        argv.extend(args);
        if !for_harness.is_empty() && !argv.contains(&"--".into()) {
            argv.push("--".into());
        }
        argv.extend(for_harness);
        if request.params.coverage && part == Part::Tests {
            reports.push(folder.path(coverage::REPORT));
            argv.splice(..0, ["sh".into(), folder.write("covered.sh", COVERED)?, folder.path(coverage::REPORT)]);
        }

        let target_folder = variable("CARGO_TARGET_DIR").or(cargo_config.contains("target-dir").then(String::new));
        let lock = Some(format!("cargo {}", target_folder.as_deref().unwrap_or(workspace)));
        let mut invocation = Invocation { lock, reports, ..invocation(argv, workspace, tests) };
        if request.params.coverage {
            invocation.unavailable = invocation.unavailable.or_else(|| super::catalog::LLVM_COV.absence());
        }
        invocation.env.extend(env);
        invocation.env.insert("CARGO_TERM_QUIET".into(), "false".into());
        invocation.env.insert("CARGO_TERM_VERBOSE".into(), "false".into());
        let unset = ["CARGO_BUILD_JOBS", "RUST_TEST_THREADS"]
            .into_iter()
            .filter(|name| variable(name).is_none() && !cargo_config.contains(name));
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

    /// A script that starts only these targets' programs, each through `runner`.
    fn gate(&self, targets: &[&Target], runner: &[String], folder: &Scratch) -> Result<String> {
        folder.write("targets", &String::from_iter(targets.iter().map(|target| self.program_name(target) + "\n")))?;
        folder.write("gate.sh", &GATE.replace("{runner}", &shell_words::join(runner)))
    }
}

/// Whether Cargo builds for this machine, with no wrapper of the workspace's own and no coverage.
fn builds_plainly(cargo_config: &str) -> bool {
    let variables = ["RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "LLVM_PROFILE_FILE"];
    let sets =
        |key: &str| cargo_config.lines().any(|line| line.split('=').next().is_some_and(|it| it.trim().ends_with(key)));
    !sets("target") && !sets("workspace-wrapper") && variables.iter().all(|name| variable(name).is_none())
}

fn target_flags(targets: &[&Target], peers: &[&Target], is_whole: bool, for_all: &str) -> Vec<String> {
    // Naming a target whose features are off is an error, while the flag for all passes it over.
    let is_optional = |target: &&Target| {
        peers.iter().any(|peer| peer.needs_features && (peer.kind, &peer.name) == (target.kind, &target.name))
    };

    if is_whole || targets.iter().any(is_optional) {
        return words([for_all]);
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
pub(super) fn cargo_config(repo: &Repo, workspace: &str) -> String {
    let home = std::env::var_os("CARGO_HOME").map(Into::into).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let start = repo.root.join(workspace);
    let files = start
        .ancestors()
        .map(|folder| folder.join(".cargo"))
        .chain(home)
        .flat_map(|folder| [folder.join("config.toml"), folder.join("config")]);
    files.filter_map(|file| crate::repo::files::read_text(file).ok()).collect()
}
