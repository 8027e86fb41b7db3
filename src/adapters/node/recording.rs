//! Makes a runner record what each test file runs, and reads what the recorder wrote.

use anyhow::Result;
use serde::Deserialize;
use tamiz_actors::protocol::{CaseResult, Invocation, Outcome};

use super::script::Runner;
use crate::adapters::shared::names::{Case, Observed, Seen};
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::{Run, Scratch, paths, version_of, words};

/// Returns the runner's own flags for it. `settings` is the text of its flags and configuration.
pub fn prepare(
    repo: &Repo,
    runner: Runner,
    settings: &str,
    folder: &Scratch,
    invocation: &mut Invocation,
) -> Result<Vec<String>> {
    let flags = match runner {
        Runner::Vitest if !settings.contains("browser") => {
            let provider = folder.write("vitest-recorder.mjs", include_str!("vitest-recorder.mjs"))?;
            invocation.env.insert("TAMIZ_RECORD_WORKERS_ONLY".into(), "1".into());
            words([
                "--coverage.enabled",
                "--coverage.provider=custom",
                &format!("--coverage.customProviderModule={provider}"),
            ])
        }
        // Two users of V8's coverage would each take a part of the counts.
        Runner::Jest if !settings.contains("testRunner") && !settings.contains("v8") => {
            vec![format!("--testRunner={}", folder.write("jest-recorder.cjs", include_str!("jest-recorder.cjs"))?)]
        }
        Runner::NodeTest if !settings.contains("coverage") && !settings.contains("isolation") => Vec::new(),
        _ => return Ok(Vec::new()),
    };
    let recorder = folder.write("recorder.cjs", include_str!("recorder.cjs"))?;
    let others =
        invocation.env.get("NODE_OPTIONS").cloned().or_else(|| std::env::var("NODE_OPTIONS").ok()).unwrap_or_default();
    invocation.env.insert("NODE_OPTIONS".into(), format!("--require {recorder:?} {others}"));
    invocation.env.insert("TAMIZ_RECORD_ROOT".into(), repo.absolute(""));
    invocation.reports.push(folder.recordings()?);
    Ok(flags)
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
    let stretches: Vec<_> = entries.into_iter().map(|entry| entry.seen).collect();
    let case = |test: &String| {
        let mut own = results.iter().filter(|result| result.node_id.as_ref() == Some(test)).peekable();
        let is_proven =
            own.peek().is_some() && own.all(|result| matches!(result.outcome, Outcome::Passed | Outcome::Skipped));
        let stretches: Vec<_> =
            (0..stretches.len()).filter(|stretch| stretches[*stretch].idle.contains_key(test)).collect();
        (!stretches.is_empty()).then(|| Case { test: test.clone(), id: test.clone(), stretches, is_proven })
    };
    let cases = run.tests.iter().filter_map(case).collect();
    Some(Observed { started_ms, stretches, cases, ..Observed::default() })
}

/// Node's version, and what each package manager notes of the packages that it installed.
pub fn installed(repo: &Repo, folder: &str) -> String {
    let notes = [".package-lock.json", ".pnpm/lock.yaml", ".yarn-state.yml", ".yarn-integrity"];
    let places =
        paths::upwards(folder).flat_map(|above| notes.map(|name| paths::child(above, &format!("node_modules/{name}"))));
    places.filter_map(|path| repo.read_unnoted(&path)).fold(version_of(&["node", "--version"]), |all, note| all + &note)
}
