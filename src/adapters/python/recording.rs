//! Reads what the recording plugin wrote, and tells one environment from another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tamiz_actors::protocol::{CaseResult, Outcome};

use super::interpreter::interpreter;
use crate::adapters::serve::{Run, find_on_path};
use crate::analysis::recordings::{Case, Observed, Seen};
use crate::formats::reports::json_lines;
use crate::formats::values::strings;
use crate::repo::Repo;

#[derive(Deserialize)]
struct Process {
    started_ms: u64,
    stretches: BTreeMap<String, Seen>,
    /// For each case, the names of its fixtures.
    fixtures: BTreeMap<String, BTreeSet<String>>,
}

pub fn observed(run: &Run, results: &[CaseResult]) -> Option<Observed> {
    let mut observed = Observed { started_ms: u64::MAX, ..Observed::default() };
    let mut used: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (_, text) in run.reports.iter().filter(|(path, _)| path.ends_with(".seen")) {
        let process: Process = serde_json::from_str(text).ok()?;
        observed.started_ms = observed.started_ms.min(process.started_ms);
        let indexes: BTreeMap<_, _> = process.stretches.keys().cloned().zip(observed.stretches.len()..).collect();
        observed.loading.extend(indexes.get("loading"));
        observed.shared.extend(indexes.iter().filter(|(name, _)| name.starts_with("fixture ")).map(|(_, index)| index));
        for (case, fixtures) in process.fixtures {
            let names =
                fixtures.iter().map(|name| format!("fixture {name}")).chain([format!("case {case}"), "session".into()]);
            used.entry(case.clone()).or_default().extend(names.filter_map(|name| indexes.get(&name)));
        }
        observed.stretches.extend(process.stretches.into_values());
    }
    let events: Vec<_> = run
        .reports
        .iter()
        .filter(|(path, _)| path.ends_with(".jsonl"))
        .flat_map(|(_, text)| json_lines(text))
        .collect();
    for result in results {
        let Some(test) = result.node_id.clone() else { continue };
        let stretches = used.remove(&result.test_id).unwrap_or_default();
        let is_proven = matches!(result.outcome, Outcome::Passed | Outcome::Skipped) && !stretches.is_empty();
        observed.cases.push(Case { test, id: result.test_id.clone(), stretches, is_proven });
    }
    for id in events.iter().flat_map(|event| strings(&event["spared"])) {
        let test = id.split("::").next().unwrap_or_default().into();
        observed.is_partial = true;
        observed.cases.push(Case { test, id: id.into(), stretches: Vec::new(), is_proven: false });
    }
    (!observed.stretches.is_empty()).then_some(observed)
}

/// The version of the folder's Python and the distributions that it has, read without starting it.
pub fn installed(repo: &Repo, folder: &str) -> String {
    let Some(python) = interpreter(repo, folder).and_then(|words| find_on_path(&words[0])) else {
        return String::new();
    };
    let real = python.canonicalize().unwrap_or_default();
    let entries =
        |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect::<Vec<_>>();
    let prefix = python.ancestors().nth(2).unwrap_or(Path::new("/"));
    let settings = crate::repo::files::read_text(prefix.join("pyvenv.cfg")).unwrap_or_default();
    let mut prefixes = vec![prefix.to_owned()];
    if settings.is_empty() || settings.contains("site-packages = true") {
        let user = std::env::var_os("HOME").map(|home| PathBuf::from(home).join(".local"));
        prefixes.extend(
            real.ancestors().nth(2).into_iter().flat_map(|base| [base.to_owned(), base.join("local")]).chain(user),
        );
    }
    let is_named = |path: &PathBuf, is_wanted: &dyn Fn(&str) -> bool| {
        path.file_name().and_then(|name| name.to_str()).is_some_and(is_wanted)
    };
    let libraries = prefixes
        .iter()
        .flat_map(|prefix| entries(&prefix.join("lib")))
        .filter(|path| is_named(path, &|name| name.starts_with("py")));
    let sites = libraries.flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    let distributions =
        sites.flat_map(|site| entries(&site)).filter(|path| is_named(path, &|name| name.ends_with("-info")));
    let names: BTreeSet<_> =
        distributions.chain([real]).filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect();
    let version = settings.lines().filter(|line| line.starts_with("version"));
    version.chain(names.iter().map(String::as_str)).collect::<Vec<_>>().join(" ")
}
