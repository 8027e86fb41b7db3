//! A run in a sparse checkout is incomplete if the change affects a test that is not there.

use std::collections::BTreeSet;

use tamiz_actors::Plan;
use tamiz_actors::internal::{Problem, RunOutcome, RunRecord};

use crate::adapters::{self, paths};
use crate::report::count;

/// Whether one of the files is this file, or lies in this folder.
fn lacks(sparse: &BTreeSet<String>, path: &str) -> bool {
    sparse.contains(path) || below(sparse, path).next().is_some()
}

fn below<'a>(sparse: &'a BTreeSet<String>, folder: &str) -> impl Iterator<Item = &'a String> {
    let prefix = if folder == "." { String::new() } else { format!("{folder}/") };
    sparse.range(prefix.clone()..).take_while(move |path| path.starts_with(&prefix))
}

pub fn is_source(path: &str) -> bool {
    paths::is_code(path) || adapters::covering(path).is_some()
}

/// The files that a plan needs and the checkout lacks. A runner that is asked for its tests cannot list those.
pub fn needed(plan: &Plan, sparse: &BTreeSet<String>) -> BTreeSet<String> {
    let planned = plan.work().map(|test| &test.file).filter(|file| !file.is_empty() && lacks(sparse, file));
    let asked = plan.suites.iter().filter(|suite| suite.ask).flat_map(|suite| {
        let skipped = plan.skipped.get(&suite.adapter);
        below(sparse, &suite.component).filter(move |path| {
            adapters::covering(path) == Some(&suite.adapter) && skipped.is_none_or(|ids| !ids.contains(path))
        })
    });
    planned.chain(asked).cloned().collect()
}

/// Their runners would only fail to find them.
pub fn leave_out(plan: &mut Plan, needed: &BTreeSet<String>) {
    plan.selected.retain(|test| !needed.contains(&test.file));
    plan.steps.retain(|step| !needed.contains(&step.file));
}

pub fn report(needed: &BTreeSet<String>, record: &mut RunRecord) {
    let Some(first) = needed.first() else { return };
    let message = format!(
        "this sparse checkout lacks {} that the run needs, such as {first}; use `git sparse-checkout add`, or `git sparse-checkout disable`",
        count(needed.len(), "file"),
    );
    let (outcome, output, tests) = (RunOutcome::Incomplete, String::new(), Vec::new());
    record.problems.push(Problem { adapter: None, outcome, message, output, tests });
    record.outcome = record.outcome.max(outcome);
}
