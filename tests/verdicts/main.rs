//! `tamiz run` must give the verdict of the project's own test command, on each case in the folders here.
//!
//! With `PROVE=1` the cases are judged instead: `verify` must pass before the change, and give `verdict` after it.

mod case;
#[path = "../common/mod.rs"]
mod common;
mod runners;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use case::Case;

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for folder in ["runners", "bases", "faults", "names", "recorded", "suites", "cmake"] {
        for (name, path) in common::cases_in(&format!("verdicts/{folder}")) {
            trials.push(Trial::ignorable_test(format!("{folder}::{name}"), move || check(&path)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(path: &Path) -> Result<Completion, Failed> {
    let case: Case = common::read(path)?;
    if let Some(tool) = runners::missing(&case.runners, case.before.keys()) {
        if std::env::var("CI").as_deref() == Ok("true") {
            return Err(format!("{tool} is missing; tests/run installs what it can").into());
        }
        eprintln!("SKIPPED {}: {tool} is missing", path.display());
        return Ok(Completion::ignored_with(format!("{tool} is missing")));
    }
    let folder = tempfile::tempdir()?;
    let outcome =
        if std::env::var_os("PROVE").is_some() { case.prove(folder.path()) } else { case.judge(folder.path()) };
    if std::env::var_os("KEEP").is_some() {
        eprintln!("{} is kept in {}", path.display(), folder.keep().display());
    }
    outcome.map(|()| Completion::Completed)
}
