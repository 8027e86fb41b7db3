//! The signals that are measured alike in every language.

use anyhow::{Context, Result, ensure};
use tamiz_actors::protocol::{Invocation, MeasureParams, Measured, MeasuredItem};

use super::tools::LIZARD;
use super::{Run, Scratch, words};
use crate::analysis::files::Import;
use crate::analysis::files::file_graph::FileGraph;
use crate::repo::paths;

pub fn tool(invocation: Invocation) -> Result<Measured> {
    Ok(Measured { invocation: Some(invocation), ..Measured::default() })
}

pub fn complexity(params: &MeasureParams, folder: &Scratch, run: Option<&Run>) -> Result<Measured> {
    let Some(run) = run else {
        let list = folder.write("files", &params.files.iter().map(|file| format!("./{file}\n")).collect::<String>())?;
        let report = folder.path("report.csv");
        let argv = words(["lizard", "--csv", "--ignore_warnings=-1", "--input_file", &list, "--output_file", &report]);
        return tool(Invocation {
            argv,
            reports: vec![report],
            unavailable: LIZARD.absence(),
            ..Invocation::default()
        });
    };
    ensure!(run.exit_code == Some(0), "lizard failed");
    let (_, report) = run.reports.first().context("lizard wrote no report")?;
    let function = |row: csv::Result<csv::StringRecord>| {
        let row = row.ok()?;
        Some(MeasuredItem {
            file: paths::join("", row.get(6)?)?,
            line: row.get(9)?.parse().ok(),
            name: row.get(7)?.into(),
            value: row.get(1)?.parse().ok()?,
        })
    };
    let rows =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(report.as_bytes()).into_records();
    Ok(Measured {
        items: rows.map(function).collect::<Option<_>>().context("lizard's report cannot be read")?,
        ..Measured::default()
    })
}

/// The files that each file imports by a statement.
pub fn imports(params: &MeasureParams, graph: &FileGraph) -> Measured {
    let mut items = Vec::new();
    for (file, node) in params.files.iter().filter_map(|file| Some((file, graph.find(file)?))) {
        let implied: Vec<_> =
            graph.imported(node, Import::Parent).chain(graph.imported(node, Import::Implied)).collect();
        let mut used: Vec<_> = graph.imports(node).map(|(_, used)| used).collect();
        implied.iter().for_each(|package| _ = used.iter().position(|other| other == package).map(|at| used.remove(at)));
        used.sort_unstable();
        used.dedup();
        items.extend(used.into_iter().filter_map(|used| graph.path(used)).map(|used| MeasuredItem {
            file: file.clone(),
            name: used.into(),
            ..MeasuredItem::default()
        }));
    }
    Measured { items, ..Measured::default() }
}
