//! Mutation by Cosmic Ray.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::json;
use tamiz_actors::protocol::{Invocation, MeasureParams, Measured, MeasuredItem};

use super::{Python, catalog};
use crate::adapters::serve::{Run, Scratch, measure};
use crate::repo::{Repo, paths};

pub fn measure(
    python: &Python,
    repo: &Repo,
    params: &MeasureParams,
    scratch: &Scratch,
    run: Option<&Run>,
) -> Result<Measured> {
    let folder = if params.component == "." { "" } else { &params.component };
    if let Some(run) = run {
        let mutants: Vec<MeasuredItem> = run
            .reports
            .first()
            .and_then(|(_, text)| serde_json::from_str(text).ok())
            .context("Cosmic Ray left no readable report")?;
        let items = mutants
            .into_iter()
            .map(|mutant| MeasuredItem { file: paths::child(folder, &mutant.file), ..mutant })
            .collect();
        return Ok(Measured { items, ..Measured::default() });
    }
    let files: BTreeMap<_, _> =
        params.files.iter().filter_map(|file| Some((paths::within(folder, file)?, params.lines.get(file)))).collect();
    let roots: Vec<_> = python
        .projects
        .get(folder)
        .into_iter()
        .flat_map(|project| &project.roots)
        .filter_map(|root| paths::within(folder, root))
        .collect();
    scratch.write("settings.json", &json!({"files": files, "roots": roots}).to_string())?;
    let tool = catalog::in_environment(repo, folder, catalog::COSMIC_RAY);
    let argv = tool
        .launcher
        .iter()
        .cloned()
        .chain([scratch.write("tamiz_mutate.py", include_str!("tamiz_mutate.py"))?])
        .collect();
    let (reports, unavailable) = (vec![scratch.path("mutants.json")], tool.absence(&repo.root.join(folder)));
    measure::tool(Invocation { argv, cwd: folder.into(), reports, unavailable, ..Invocation::default() })
}
