//! A run in a sparse checkout is incomplete if the change affects a test that is not there.

use std::collections::BTreeSet;

use tamiz_actors::Plan;
use tamiz_actors::internal::Rules;

use crate::adapters;
use crate::repo::git::Listing;
use crate::repo::paths;
use crate::report::count;

/// Whether one of the files is this file, or lies in this folder.
fn lacks(sparse: &BTreeSet<String>, path: &str) -> bool {
    sparse.contains(path) || below(sparse, path).next().is_some()
}

fn below<'a>(sparse: &'a BTreeSet<String>, folder: &str) -> impl Iterator<Item = &'a String> {
    let prefix = if folder == "." { String::new() } else { format!("{folder}/") };
    sparse.range(prefix.clone()..).take_while(move |path| path.starts_with(&prefix))
}

/// The source files that a partial clone lacks altogether. Any of them may hold a test, or lie between one and a change.
pub fn unreadable<'a>(listing: &'a Listing, rules: &'a Rules) -> impl Iterator<Item = &'a String> {
    let is_source = |path: &str| paths::is_code(path) || adapters::covering(path).is_some();
    listing.sparse.iter().filter(move |path| listing.is_partial && is_source(path) && !rules.exclude.matches(path))
}

/// The files that a plan needs and the checkout lacks. A runner that is asked for its tests cannot list those.
pub fn needed(plan: &Plan, listing: &Listing, rules: &Rules) -> BTreeSet<String> {
    let sparse = &listing.sparse;
    let is_widened = plan.fallbacks.iter().any(|fallback| fallback.adapter.is_none() && fallback.component.is_none());
    let planned = plan.work().map(|test| &test.file).filter(|file| !file.is_empty() && lacks(sparse, file));
    let asked = plan.suites.iter().filter(|suite| suite.ask).flat_map(|suite| {
        let skipped = plan.skipped.get(&suite.adapter);
        below(sparse, &suite.component).filter(move |path| {
            adapters::covering(path) == Some(&suite.adapter) && skipped.is_none_or(|ids| !ids.contains(path))
        })
    });
    planned.chain(asked).chain(unreadable(listing, rules).filter(|_| is_widened)).cloned().collect()
}

/// Their runners would only fail to find them.
pub fn leave_out(plan: &mut Plan, needed: &BTreeSet<String>) {
    plan.selected.retain(|test| !needed.contains(&test.file));
    plan.steps.retain(|step| !needed.contains(&step.file));
}

/// Why the run is incomplete, if it is.
pub fn complaint(needed: &BTreeSet<String>) -> Option<String> {
    Some(format!(
        "this sparse checkout lacks {} that the run needs, such as {}; use `git sparse-checkout add`, or `git sparse-checkout disable`",
        count(needed.len(), "file"),
        needed.first()?,
    ))
}
