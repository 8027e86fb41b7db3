//! Checks an adapter against the protocol, in the current folder.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tamiz_actors::AdapterSpec;
use tamiz_actors::internal::{self, Finding};

use super::interrupt::supervised;
use super::project;
use crate::repo::env;

/// `timeout` is the deadline for each request.
pub fn check_adapter(command: &[String], timeout: Duration) -> Result<Vec<Finding>> {
    let argv = match command {
        [line] if !Path::new(line).exists() => shell_words::split(line)?,
        words => words.to_vec(),
    };
    let spec = AdapterSpec::new(&argv.join(" "), &[], project::subprocess(argv))?.timeout(timeout);
    let root = std::env::current_dir()?.canonicalize()?;
    let mut findings = supervised(async |interrupt| interrupt.unless(internal::check_adapter(&spec, &root)).await)?;
    let secrets = env::secrets();
    findings.iter_mut().for_each(|finding| finding.explanation = secrets.redact(&finding.explanation));
    Ok(findings)
}
