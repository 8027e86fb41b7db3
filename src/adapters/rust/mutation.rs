//! Mutation by cargo-mutants.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tamiz_actors::protocol::{Invocation, MeasureParams, Measured, MeasuredItem};

use super::{Rust, catalog};
use crate::adapters::serve::{Run, Scratch, measure, words};
use crate::formats::values::items;
use crate::repo::{Repo, paths};

/// Its exit statuses when all mutants were caught, some were missed, and some timed out.
const FINISHED: [i32; 3] = [0, 2, 3];

pub fn measure(
    rust: &Rust,
    repo: &Repo,
    params: &MeasureParams,
    scratch: &Scratch,
    run: Option<&Run>,
) -> Result<Measured> {
    let package = rust
        .packages
        .get(if params.component == "." { "" } else { &params.component })
        .context("it is no Cargo package")?;
    let workspace = package.workspace.as_deref().context("it is in no workspace")?;
    let Some(run) = run else {
        let diff = scratch.write(
            "lines.diff",
            &params.files.iter().filter_map(|file| as_diff(repo, params, workspace, file)).collect::<String>(),
        )?;
        let argv = words([
            "cargo",
            "mutants",
            "--colors=never",
            "--package",
            package.name(),
            "--in-diff",
            &diff,
            "--output",
            &scratch.path(""),
        ]);
        let (reports, unavailable) = (vec![scratch.path("mutants.out/outcomes.json")], catalog::MUTANTS.absence());
        return measure::tool(Invocation {
            argv,
            cwd: workspace.into(),
            reports,
            unavailable,
            parallel: true,
            ..Invocation::default()
        });
    };
    ensure!(
        run.exit_code.is_some_and(|code| FINISHED.contains(&code)),
        "cargo-mutants failed, as it does if the tests fail with no mutation"
    );
    if run.reports.is_empty() && (run.console.contains("No mutants") || run.console.contains("0 mutants")) {
        return Ok(Measured::default());
    }
    let report: Value = run
        .reports
        .first()
        .and_then(|(_, text)| serde_json::from_str(text).ok())
        .context("cargo-mutants left no readable report")?;
    let mutant = |outcome: &Value| {
        let mutant = &outcome["scenario"]["Mutant"];
        let value = match outcome["summary"].as_str()? {
            "CaughtMutant" | "Timeout" => 1,
            "MissedMutant" => 0,
            _ => return None,
        };
        let name = format!(
            "{} with `{}`",
            mutant["function"]["function_name"].as_str().unwrap_or("code"),
            mutant["replacement"].as_str()?
        );
        let line = mutant["span"]["start"]["line"].as_u64().and_then(|line| line.try_into().ok());
        Some(MeasuredItem { file: paths::child(workspace, mutant["file"].as_str()?), line, name, value })
    };
    Ok(Measured { items: items(&report["outcomes"]).filter_map(mutant).collect(), ..Measured::default() })
}

/// The tool takes lines only as a diff, so this is one that adds them.
fn as_diff(repo: &Repo, params: &MeasureParams, workspace: &str, file: &str) -> Option<String> {
    let (name, text) = (paths::within(workspace, file)?, repo.read_unnoted(file)?);
    let is_wanted = |number: u32| params.lines.get(file).is_none_or(|lines| lines.contains(&number));
    let lines: Vec<_> = text
        .lines()
        .zip(1..)
        .map(|(line, number)| format!("{}{line}\n", if is_wanted(number) { '+' } else { ' ' }))
        .collect();
    let kept = lines.iter().filter(|line| line.starts_with(' ')).count();
    (kept < lines.len()).then(|| {
        format!("--- a/{name}\n+++ b/{name}\n@@ -{},{kept} +1,{} @@\n{}", kept.min(1), lines.len(), lines.concat())
    })
}
