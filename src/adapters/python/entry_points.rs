//! Which groups of entry points a module may load.
//!
//! A group's name often reaches the loader through wrappers, so its plugins count for each module that spells it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::Python;
use super::facts::{ANYTHING, Facts, OWN_NAME, OWN_PACKAGE};
use crate::analysis::files::literals::UNKNOWN;

pub struct Groups<'a> {
    /// Empty if no module reads entry points. Each has the texts that spell it: its name, and what a name such as
    /// `f"shop_{kind}"` lacks of it.
    declared: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// Those that no loader spells, and that any computed name may therefore mean.
    unnamed: BTreeSet<&'a str>,
}

impl<'a> Groups<'a> {
    pub fn new(python: &'a Python) -> Self {
        let loaders = || python.modules.values().filter(|facts| !facts.entry_point_groups.is_empty());
        let patterns: BTreeSet<_> = loaders().flat_map(|facts| &facts.entry_point_groups).collect();
        let entries = python.projects.values().flat_map(|project| &project.entry_points);
        // Programs and pytest's plugins are linked where they are started.
        let is_loaded = |group: &&str| !patterns.is_empty() && !["console_scripts", "pytest11"].contains(group);
        let spellings = |group: &'a str| {
            (group, patterns.iter().filter_map(|pattern| computed_part(pattern, group)).chain([group]).collect())
        };
        let declared: BTreeMap<_, _> =
            entries.map(|entry| entry.group.as_str()).filter(is_loaded).map(spellings).collect();
        let spelled: FxHashSet<_> = loaders().flat_map(texts).collect();
        let unnamed = declared.keys().copied().filter(|group| !spelled.contains(group)).collect();
        Self { declared, unnamed }
    }

    pub fn loaded_by(&self, facts: &Facts) -> BTreeSet<&'a str> {
        let may_mean = |pattern: &String, group| {
            // The module's own name is as good as spelled out.
            let of_own_name = pattern.replace(OWN_PACKAGE, UNKNOWN).replace(OWN_NAME, UNKNOWN);
            pattern == ANYTHING
                || (of_own_name != *pattern && computed_part(&of_own_name, group).is_some())
                || (self.unnamed.contains(group) && computed_part(pattern, group).is_some())
        };
        let spelled: FxHashSet<_> =
            if self.declared.is_empty() { FxHashSet::default() } else { texts(facts).collect() };
        let is_loaded = |(group, spellings): &(&&'a str, &BTreeSet<&str>)| {
            facts.entry_point_groups.iter().any(|pattern| may_mean(pattern, **group))
                || spellings.iter().any(|text| spelled.contains(text))
        };
        self.declared.iter().filter(is_loaded).map(|(group, _)| *group).collect()
    }
}

/// What the computed parts of the pattern must give for it to mean the group.
fn computed_part<'a>(pattern: &str, group: &'a str) -> Option<&'a str> {
    let ((start, _), (_, end)) = pattern.split_once(UNKNOWN).zip(pattern.rsplit_once(UNKNOWN))?;
    group.strip_prefix(start)?.strip_suffix(end)
}

/// All that a module spells out.
fn texts(facts: &Facts) -> impl Iterator<Item = &str> {
    facts.entry_point_groups.iter().map(String::as_str).chain(facts.literals.iter().map(|(_, literal)| literal))
}
