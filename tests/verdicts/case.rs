//! A tiny repository and one change. Its shell commands run in its root, with tamiz on PATH.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Output;

use libtest_mimic::Failed;
use serde::Deserialize;

use crate::common::{Files, Repository, TAMIZ, said};
use crate::runners;

const IGNORED: &str = "node_modules\n__pycache__\n.pytest_cache\ntarget\ncoverage\n.coverage*\ntest-results\n";

#[derive(Deserialize)]
pub struct Case {
    /// One sentence.
    about: String,
    /// The project's own command for its whole suite.
    verify: String,
    verdict: Verdict,
    /// Sets of `tests/runners`.
    #[serde(default = "default_runners")]
    pub runners: Vec<String>,
    /// Variables for every command.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Committed on main.
    pub before: Files,
    /// Runs after that.
    #[serde(default)]
    prepare: String,
    /// Whether `tamiz run --all --record` runs next. It must pass.
    #[serde(default)]
    record: bool,
    /// Written and committed next, with the paths of `delete` removed.
    #[serde(default)]
    after: Files,
    #[serde(default)]
    delete: Vec<String>,
    /// Runs after that, for example to make a CI engine's checkout.
    #[serde(default)]
    then: String,
    /// What is judged.
    #[serde(default = "default_command")]
    command: String,
    /// Test files that must have a fresh result.
    #[serde(default)]
    must_run: Vec<String>,
    /// Test files that must not.
    #[serde(default)]
    must_skip: Vec<String>,
    /// A regular expression that the output must match, in any letter case.
    #[serde(default)]
    must_say: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    /// tamiz must exit with 1 or 3.
    Red,
    Green,
}

#[derive(Deserialize)]
struct Record {
    results: Vec<TestResult>,
}

#[derive(Deserialize)]
struct TestResult {
    file: String,
    #[serde(default)]
    cached: bool,
}

fn default_runners() -> Vec<String> {
    vec!["python".into(), "node".into()]
}

fn default_command() -> String {
    "tamiz run --base HEAD~1 --format json".into()
}

impl Case {
    /// Checks tamiz against the case.
    pub fn judge(&self, folder: &Path) -> Result<(), Failed> {
        let repository = self.create(folder)?;
        if self.record {
            repository.must("tamiz run --all --record")?;
        }
        self.change(&repository)?;
        let output = repository.shell(&self.command)?;
        self.check(&output).map_err(|fault| self.failure(fault.message().unwrap_or_default(), &output))
    }

    /// Checks the case against the project's own command.
    pub fn prove(&self, folder: &Path) -> Result<(), Failed> {
        self.create(&folder.join("before"))?.must(&self.verify)?;
        let repository = self.create(&folder.join("after"))?;
        self.change(&repository)?;
        let output = repository.shell(&self.verify)?;
        if output.status.success() == (self.verdict == Verdict::Green) {
            Ok(())
        } else {
            Err(self.failure(&format!("`verify` is not {:?} after the change", self.verdict), &output))
        }
    }

    fn create(&self, folder: &Path) -> Result<Repository, Failed> {
        let bin = folder.join("bin");
        std::fs::create_dir_all(&bin)?;
        symlink(TAMIZ, bin.join("tamiz"))?;
        let path = std::env::join_paths([bin].into_iter().chain(runners::search_path(&self.runners)))?;
        let usual = [("PATH", &*path.to_string_lossy()), ("PYTHONDONTWRITEBYTECODE", "1"), ("NO_COLOR", "1")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let repository = Repository::new(folder.join("repo"), usual.into_iter().chain(self.env.clone()).collect())?;
        std::fs::create_dir_all(repository.root.join(".git/info"))?;
        std::fs::write(repository.root.join(".git/info/exclude"), IGNORED)?;
        repository.commit(&self.before, &[])?;
        if self.before.keys().any(|path| path.ends_with("package.json")) {
            for modules in self.runners.iter().filter_map(|set| runners::modules(set)) {
                link_modules(&modules, &repository.root.join("node_modules"))?;
            }
        }
        repository.must(&self.prepare)?;
        Ok(repository)
    }

    fn change(&self, repository: &Repository) -> Result<(), Failed> {
        repository.commit(&self.after, &self.delete)?;
        repository.must(&self.then).map(drop)
    }

    fn check(&self, output: &Output) -> Result<(), Failed> {
        if !matches!((self.verdict, output.status.code()), (Verdict::Green, Some(0)) | (Verdict::Red, Some(1 | 3))) {
            return Err(format!("{}, where the suite is {:?}", output.status, self.verdict).into());
        }
        if !regex::RegexBuilder::new(&self.must_say).case_insensitive(true).build()?.is_match(&said(output)) {
            return Err(format!("it does not say /{}/", self.must_say).into());
        }
        if self.must_run.is_empty() && self.must_skip.is_empty() {
            return Ok(());
        }
        let record: Record = serde_json::from_slice(&output.stdout)?;
        let ran = |file: &&String| record.results.iter().any(|result| result.file == **file && !result.cached);
        let missed: Vec<_> = self.must_run.iter().filter(|file| !ran(file)).collect();
        let needless: Vec<_> = self.must_skip.iter().filter(ran).collect();
        if missed.is_empty() && needless.is_empty() {
            Ok(())
        } else {
            Err(format!("missed {missed:?}, needlessly ran {needless:?}").into())
        }
    }

    fn failure(&self, fault: &str, output: &Output) -> Failed {
        format!("{fault}\n{}\n{:.6000}", self.about, said(output)).into()
    }
}

/// Links each package by itself, so that the caches which runners write stay in the repository.
fn link_modules(installed: &Path, modules: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(modules)?;
    for entry in std::fs::read_dir(installed)? {
        let name = entry?.file_name();
        if name == ".bin" || !name.as_encoded_bytes().starts_with(b".") {
            symlink(installed.join(&name), modules.join(&name))?;
        }
    }
    Ok(())
}
