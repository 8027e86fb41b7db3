//! Commands for the authors of adapters.

use anyhow::{Context, Result};
use serde_json::json;
use tamiz_actors::internal::{self, Verdict};

use super::Status;
use super::cli::CheckAdapterArgs;
use crate::report::{self, Console, clean};
use crate::workflow::check_adapter;

pub fn check_adapter(args: &CheckAdapterArgs, console: &Console) -> Result<Status> {
    let findings = check_adapter::check_adapter(&args.command, args.timeout)?;
    let line = |finding: &internal::Finding| {
        let verdict = match finding.verdict {
            Verdict::Conforms => "ok",
            Verdict::Deviates => "deviates",
            Verdict::Fails => "FAILS",
        };
        format!("{verdict:<9} {}: {}\n", finding.check, clean(&finding.explanation))
    };
    console.result(&json!({"schema": 1, "findings": findings}), || findings.iter().map(line).collect())?;
    Ok(if findings.iter().all(|finding| finding.verdict == Verdict::Conforms) {
        Status::Success
    } else {
        Status::Failed
    })
}

pub fn schema(name: &str, console: &Console) -> Result<Status> {
    let schemas = internal::schemas();
    let names = || schemas.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let (_, schema) = schemas
        .iter()
        .find(|(known, _)| *known == name)
        .with_context(|| format!("there is no schema `{name}`; choose one of {}", names()))?;
    console.print(&report::json(schema)?)?;
    Ok(Status::Success)
}
