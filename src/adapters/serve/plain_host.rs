//! Running under a host that knows none of the extensions, and so takes one command and one text.
//!
//! The command is a shell script of all the invocations. The text that comes back says where they
//! left their reports.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use shell_words::quote;
use tamiz_actors::protocol::{CaseResult, FinishedRun, RunArgs};

use super::{RunRequest, words};
use crate::formats::junit;
use crate::repo::{Repo, state};

const MARK: &str = "tamiz-runs: ";

pub(super) fn scratch(repo: &Repo, adapter: &str) -> Result<PathBuf> {
    let folder = state::create(&repo.root)?.join(format!("run-{adapter}"));
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir(&folder)?;
    Ok(folder)
}

pub(super) fn add_command(repo: &Repo, request: &RunRequest, reply: &mut RunArgs) -> Result<()> {
    let folder = request.new_folder()?;
    let (mut script, mut runs) = (String::from("status=0\n"), Vec::new());
    for (index, invocation) in reply.invocations.iter().enumerate() {
        if let Some(cause) = &invocation.unavailable {
            bail!("{cause}");
        }
        let console = folder.path(&format!("console-{index}"));
        let set = invocation.env.iter().map(|(name, value)| format!("{name}={} ", quote(value)));
        let prepend =
            invocation.prepend.iter().map(|(name, value)| format!("{name}={}${{{name}:+:${name}}} ", quote(value)));
        let (variables, cwd) = (set.chain(prepend).collect::<String>(), repo.absolute(&invocation.cwd));
        script += &format!(
            "(cd {} && {variables}{}) >{console} 2>&1\ncode=$?; echo $code >{console}.code; cat {console}; [ $code = 0 ] || status=$code\n",
            quote(&cwd),
            shell_words::join(&invocation.argv),
            console = quote(&console),
        );
        let reports = invocation.reports.iter().map(|report| repo.absolute(report)).collect();
        runs.push(FinishedRun { tests: invocation.tests.clone(), console, reports, exit_code: None });
    }
    let index =
        folder.write("runs", &format!("{MARK}{}\n", folder.write("runs.json", &serde_json::to_string(&runs)?)?))?;
    script += &format!("cat {}; exit $status\n", quote(&index));
    reply.runner_args = words(["sh", "-c", &script]);
    reply.collection_path = Some(index);
    Ok(())
}

pub(super) fn finished_runs(run_output: &str) -> Vec<FinishedRun> {
    let Some(index) = run_output.lines().rev().find_map(|line| line.strip_prefix(MARK)) else { return Vec::new() };
    let modified = |path: &Path| path.metadata().and_then(|meta| meta.modified()).ok();
    let mut runs: Vec<FinishedRun> =
        std::fs::read(index).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    for run in &mut runs {
        run.exit_code =
            std::fs::read_to_string(format!("{}.code", run.console)).ok().and_then(|code| code.trim().parse().ok());
        let mut pending: Vec<PathBuf> = run.reports.drain(..).map(PathBuf::from).collect();
        while let Some(path) = pending.pop() {
            match path.read_dir() {
                Ok(folder) => pending.extend(folder.flatten().map(|entry| entry.path())),
                Err(_) if modified(&path) >= modified(Path::new(index)) => {
                    run.reports.push(path.to_string_lossy().into())
                }
                Err(_) => {}
            }
        }
    }
    runs
}

/// For a host that ran the tests its own way.
pub(super) fn junit_results(run_output: &str) -> Vec<CaseResult> {
    let result =
        |case: junit::Case| CaseResult { node_id: None, ..case.result(case.file.as_ref().unwrap_or(&case.class)) };
    junit::cases(run_output).into_iter().map(result).collect()
}
