//! Each file here is a tiny repository, a change, and the tests that must and must not be selected.

#[path = "../common/mod.rs"]
mod common;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use serde::Deserialize;

use common::{Files, Repository, TAMIZ};

#[derive(Deserialize)]
struct Scenario {
    must_run: Vec<String>,
    /// Any one of these would show the fault, as when a module no longer loads.
    #[serde(default)]
    must_run_one_of: Vec<String>,
    #[serde(default)]
    must_skip: Vec<String>,
    /// Stands in for `must_skip` where every test is selected, in every language.
    #[serde(default)]
    selects_all: bool,
    #[serde(default)]
    delete: Vec<String>,
    before: Files,
    #[serde(default)]
    after: Files,
}

#[derive(Deserialize)]
struct Plan {
    selected: Vec<Selected>,
}

#[derive(Deserialize)]
struct Selected {
    file: String,
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for (name, path) in common::cases_in("scenarios") {
        let copy = path.clone();
        trials.push(Trial::test(&name, move || check(&path, Files::clone)));
        trials.push(Trial::test(format!("{name}::saved-on-windows"), move || check(&copy, saved_on_windows)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn saved_on_windows(files: &Files) -> Files {
    let save = |(path, text): (&String, &String)| {
        let mark = if path.ends_with(".gitignore") || path.ends_with(".gitattributes") { "" } else { "\u{feff}" };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\n', "\r\n");
        (path.clone(), format!("{mark}{text}"))
    };
    files.iter().map(save).collect()
}

fn check(path: &Path, save: fn(&Files) -> Files) -> Result<(), Failed> {
    let scenario: Scenario = common::read(path)?;
    if scenario.must_skip.is_empty() != scenario.selects_all {
        return Err(
            "give either `must_skip` or `selects_all = true`; with neither, selecting everything would pass".into()
        );
    }
    let folder = tempfile::tempdir()?;
    let repository = Repository::new(folder.path().join("repo"), [("TAMIZ".into(), TAMIZ.into())].into())?;
    repository.commit(&save(&scenario.before), &[])?;
    repository.commit(&save(&scenario.after), &scenario.delete)?;

    let select = |flags: &str| -> Result<Vec<String>, Failed> {
        let output = repository.must(&format!("\"$TAMIZ\" select {flags} --format json"))?;
        Ok(serde_json::from_slice::<Plan>(&output.stdout)?.selected.into_iter().map(|test| test.file).collect())
    };
    let selected = select("--base HEAD~1")?;
    let everything = if scenario.selects_all { select("--all")? } else { Vec::new() };
    let is_selected = |file: &&String| selected.contains(file);
    let choices =
        scenario.must_run_one_of.iter().filter(|_| !scenario.must_run_one_of.iter().any(|it| is_selected(&it)));
    let missed: Vec<_> =
        scenario.must_run.iter().chain(&everything).chain(choices).filter(|file| !is_selected(file)).collect();
    let needless: Vec<_> = scenario.must_skip.iter().filter(is_selected).collect();
    if missed.is_empty() && needless.is_empty() {
        Ok(())
    } else {
        Err(format!("missed {missed:?}, needlessly selected {needless:?}").into())
    }
}
