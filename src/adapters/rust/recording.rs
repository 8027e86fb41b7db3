//! Records the libraries' functions that each test program enters, by LLVM's coverage.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tamiz_actors::protocol::{CaseResult, Outcome};

use super::Rust;
use super::discovery::{Kind, Target};
use super::facts::Role;
use crate::adapters::serve::{Run, Scratch, find_on_path, version_of};
use crate::analysis::recordings::{Observed, Seen};
use crate::repo::{Repo, paths, state};

/// Cargo gives only the workspace's own crates to it, and keeps what it builds apart from a plain build.
const WRAPPER: &str = "#!/bin/sh\nexec \"$@\" -Cinstrument-coverage\n";

pub struct Recorder {
    /// The program that is to start each test program.
    pub runner: String,
    pub env: Vec<(String, String)>,
    pub reports: String,
}

/// `None` if LLVM's tools are not installed.
pub fn prepare(repo: &Repo, folder: &Scratch) -> Result<Option<Recorder>> {
    let (Some(cov), Some(profdata)) = (llvm_tool("llvm-cov", "LLVM_COV"), llvm_tool("llvm-profdata", "LLVM_PROFDATA"))
    else {
        return Ok(None);
    };
    // Cargo would build anew for a wrapper at another path.
    let wrapper = state::create(&repo.root)?.join("rustc-with-coverage");
    if !wrapper.exists() {
        state::replace(&wrapper, WRAPPER.as_bytes())?;
    }
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).context("cannot make the wrapper of rustc")?;
    // Build scripts and macros leave profiles too.
    let of_build = PathBuf::from(folder.path("build/%m.profraw"));
    let env = [
        ("RUSTC_WORKSPACE_WRAPPER", wrapper),
        ("LLVM_PROFILE_FILE", of_build),
        ("LLVM_COV", cov),
        ("LLVM_PROFDATA", profdata),
    ];
    Ok(Some(Recorder {
        runner: folder.write("record.sh", include_str!("record.sh"))?,
        env: env.into_iter().map(|(name, path)| (name.into(), path.to_string_lossy().into())).collect(),
        reports: folder.recordings()?,
    }))
}

fn llvm_tool(name: &str, variable: &str) -> Option<PathBuf> {
    let of_toolchain = || {
        let libraries = version_of(&["rustc", "--print", "target-libdir"]);
        Some(Path::new(libraries.trim()).with_file_name("bin").join(name))
            .filter(|path| path.is_absolute() && path.exists())
    };
    let on_path = || find_on_path(name).filter(|_| fits_compiler(name));
    crate::adapters::serve::variable(variable).map(PathBuf::from).or_else(of_toolchain).or_else(on_path)
}

/// A tool of another major version of LLVM may not read the compiler's profiles.
fn fits_compiler(tool: &str) -> bool {
    let of_compiler = version_of(&["rustc", "-vV"]);
    let major = of_compiler.split_once("LLVM version: ").and_then(|(_, version)| version.split('.').next());
    major.is_some_and(|major| version_of(&[tool, "--version"]).contains(&format!("LLVM version {major}.")))
}

impl Rust {
    pub(super) fn read_recording(&self, repo: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        let is_setting =
            |path: &&str| matches!(paths::name(path), "Cargo.toml" | "Cargo.lock") || path.contains(".cargo/config");
        let of_builds = self.targets.iter().filter(|target| self.runs_in_builds(target)).flat_map(|it| it.files.keys());
        let build_inputs = repo.files().filter(is_setting).map(String::from).chain(of_builds.cloned()).collect();
        let mut observed = Observed { started_ms: run.recording_started_ms()?, build_inputs, ..Observed::default() };
        let mut stretches = HashMap::<_, Vec<_>>::new();
        for (program, text) in run.recorded().filter_map(|(_, text)| text.split_once('\n')) {
            stretches.entry(program).or_default().push(observed.stretches.len());
            observed.stretches.push(self.seen(repo, text));
        }
        // Only an attribute makes libtest ignore a test.
        let mut results = results.to_vec();
        results.iter_mut().filter(|it| it.outcome == Outcome::Skipped).for_each(|it| it.outcome = Outcome::Passed);
        for (id, unit) in run.tests.iter().filter_map(|id| self.tests.get_key_value(id)) {
            let of_target = |index: &usize| {
                let target = &self.targets[*index];
                // A program that is killed leaves no profile.
                let mut facts = target.files.keys().map(|file| &self.sources[file]);
                let spawns = facts.any(|facts| facts.literals.spawns || facts.test_literals.spawns);
                stretches.get(self.program_name(target).as_str()).filter(|_| !spawns).cloned()
            };
            let own: Option<Vec<_>> = unit.targets.iter().map(of_target).collect();
            observed.add_whole(id, own.unwrap_or_default().concat(), &results);
        }
        Some(observed)
    }

    /// How the scripts that Cargo starts know a test program.
    pub(super) fn program_name(&self, target: &Target) -> String {
        format!("{} {}", self.packages[&target.package].name(), target.name.replace('-', "_"))
    }

    /// Reads the functions of an LCOV report. A generic one is there once for each of its instances.
    fn seen(&self, repo: &Repo, report: &str) -> Seen {
        let sections = report.split("SF:").filter_map(|section| section.split_once('\n'));
        let sections: HashMap<_, _> = sections.filter_map(|(path, text)| Some((repo.relative(path)?, text))).collect();
        // The linker leaves out unused code, so a library that has coverage may lack some of its files here.
        let has_coverage = |it: &&Target| it.kind == Kind::Lib && it.files.keys().any(|it| sections.contains_key(it));
        let files = self.targets.iter().filter(has_coverage).flat_map(|library| &library.files);
        let mut seen = Seen::default();
        for (file, _) in files.filter(|(_, (_, role))| *role == Role::Code) {
            let entries = sections.get(file).copied().unwrap_or_default();
            let pairs = |start| entries.lines().filter_map(move |line| line.strip_prefix(start)?.split_once(','));
            let entered = BTreeSet::from_iter(pairs("FNDA:").filter(|(count, _)| *count != "0").map(|(_, name)| name));
            seen.add_line(file, None);
            for (line, _) in pairs("FN:").filter(|(_, name)| entered.contains(name)) {
                seen.add_line(file, line.parse().ok());
            }
        }
        seen
    }
}
