//! Commands for the authors of adapters.

use anyhow::{Context, Result};
use serde_json::json;
use tamiz_actors::AdapterSpec;
use tamiz_actors::internal::{self, Verdict};

use crate::Status;
use crate::cli::CheckAdapterArgs;
use crate::report::{self, Console, clean};
use crate::workflow::{project, session};

pub fn check_adapter(args: &CheckAdapterArgs, console: &Console) -> Result<Status> {
    let argv = match &args.command[..] {
        [line] if !std::path::Path::new(line).exists() => shell_words::split(line)?,
        words => words.to_vec(),
    };
    let spec = AdapterSpec::new(&argv.join(" "), &[], project::subprocess(argv))?.timeout(args.timeout);
    let root = std::env::current_dir()?.canonicalize()?;
    let mut findings =
        session::supervised(async |interrupt| interrupt.unless(internal::check_adapter(&spec, &root)).await)?;
    let secrets = session::secrets();
    findings.iter_mut().for_each(|finding| finding.explanation = secrets.redact(&finding.explanation));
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
