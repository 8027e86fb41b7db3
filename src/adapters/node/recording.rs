//! Makes a runner record what each test file runs, and reads what the recorder wrote.

use anyhow::Result;
use serde::Deserialize;
use tamiz_actors::protocol::CaseResult;

use super::command::{Amendment, Runner};
use super::scratch::write_module;
use crate::adapters::serve::{Run, Scratch, version_of, words};
use crate::analysis::recordings::{Observed, Seen};
use crate::repo::{Repo, paths};

/// Returns the folder that the recorder writes in, unless the runner cannot have one. `settings` is the text of its
/// command and configuration.
pub fn prepare(
    repo: &Repo,
    runner: Runner,
    settings: &str,
    folder: &Scratch,
    amendment: &mut Amendment,
) -> Result<Option<String>> {
    match runner {
        Runner::Vitest if !settings.contains("browser") => {
            let provider = write_module(folder, "vitest-recorder.mjs", include_str!("vitest-recorder.mjs"))?;
            amendment.env.push(("TAMIZ_RECORD_WORKERS_ONLY".into(), "1".into()));
            amendment.without.push("--coverage");
            amendment.flags.extend(words([
                "--coverage.enabled",
                "--coverage.provider=custom",
                &format!("--coverage.customProviderModule={provider}"),
            ]));
        }
        // Two users of V8's coverage would each take a part of the counts.
        Runner::Jest if !settings.contains("testRunner") && !settings.contains("v8") => {
            amendment.without.extend(["--coverage", "--collectCoverage"]);
            amendment.flags.push(format!(
                "--testRunner={}",
                folder.write("jest-recorder.cjs", include_str!("jest-recorder.cjs"))?
            ));
        }
        Runner::NodeTest if !settings.contains("coverage") && !settings.contains("isolation") => {}
        // The workers of a parallel run, for which `-p` is short, each run many files.
        Runner::Mocha if !settings.contains("parallel") && !settings.contains(" -p") => {}
        _ => return Ok(None),
    }
    amendment.node_options =
        Some(format!("--require {:?}", folder.write("recorder.cjs", include_str!("recorder.cjs"))?));
    amendment.env.push(("TAMIZ_RECORD_ROOT".into(), repo.absolute("")));
    folder.recordings().map(Some)
}

/// A script that runs the `recorded` command once for each file. Alone, a file cannot show what it does to another, so
/// the verdict on a whole suite comes from the `plain` command, which goes first so as to find nothing left behind.
pub fn one_by_one(repo: &Repo, files: &[&str], is_whole: bool, recorded: &str, plain: &str) -> String {
    let paths = shell_words::join(files.iter().map(|file| repo.absolute(file)));
    let each = format!("for TAMIZ_RECORD_ONLY in {paths}; do export TAMIZ_RECORD_ONLY; {recorded} || code=$?; done");
    if is_whole && files.len() > 1 {
        format!("({plain}; verdict=$?; (export TAMIZ_NO_RESULTS=1; {each}) >/dev/null 2>&1; exit $verdict)")
    } else {
        format!("(code=0; {each}; exit $code)")
    }
}

#[derive(Deserialize)]
struct Entry {
    started: u64,
    seen: Seen,
}

pub fn observed(run: &Run, results: &[CaseResult]) -> Option<Observed> {
    let texts = run.reports.iter().filter(|(path, _)| path.ends_with(".seen")).flat_map(|(_, text)| text.lines());
    let entries: Vec<Entry> = texts.map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
    let started_ms = entries.iter().map(|entry| entry.started).min()?;
    let stretches = entries.into_iter().map(|entry| entry.seen).collect();
    let mut observed = Observed { started_ms, stretches, ..Observed::default() };
    for id in &run.tests {
        let own = (0..observed.stretches.len()).filter(|stretch| observed.stretches[*stretch].idle.contains_key(id));
        observed.add_whole(id, own.collect(), results);
    }
    Some(observed)
}

/// Node's version, and what each package manager notes of the packages that it installed.
pub fn installed(repo: &Repo, folder: &str) -> String {
    let notes = [".package-lock.json", ".pnpm/lock.yaml", ".yarn-state.yml", ".yarn-integrity"];
    let places =
        paths::upwards(folder).flat_map(|above| notes.map(|name| paths::child(above, &format!("node_modules/{name}"))));
    places.filter_map(|path| repo.read_unnoted(&path)).fold(version_of(&["node", "--version"]), |all, note| all + &note)
}
