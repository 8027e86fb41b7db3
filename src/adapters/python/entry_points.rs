//! Which groups of entry points a module may load.
//!
//! A group's name often reaches the loader through wrappers, so its plugins count for each module that spells it.

use std::collections::BTreeSet;

use super::Python;
use super::facts::{ANYTHING, Facts};
use crate::analysis::files::literals::UNKNOWN;

pub struct Groups<'a> {
    /// Empty if no module reads entry points.
    declared: BTreeSet<&'a str>,
    /// Those that no module spells, and that any computed name may therefore mean.
    unnamed: BTreeSet<&'a str>,
}

impl<'a> Groups<'a> {
    pub fn new(python: &'a Python) -> Self {
        let is_read = python.modules.values().any(|facts| !facts.entry_point_groups.is_empty());
        let entries = python.projects.values().flat_map(|project| &project.entry_points).filter(|_| is_read);
        // Programs and pytest's plugins are linked where they are started.
        let groups =
            entries.map(|entry| entry.group.as_str()).filter(|it| !["console_scripts", "pytest11"].contains(it));
        let declared: BTreeSet<_> = groups.collect();
        let mut unnamed = declared.clone();
        for facts in python.modules.values().filter(|facts| !facts.entry_point_groups.is_empty()) {
            unnamed.retain(|group| !names(facts, group));
        }
        Self { declared, unnamed }
    }

    pub fn loaded_by(&self, facts: &Facts) -> BTreeSet<&'a str> {
        let asks_for = |group| facts.entry_point_groups.contains(group);
        let is_loaded = |group: &&str| {
            asks_for(ANYTHING) || names(facts, group) || (asks_for(UNKNOWN) && self.unnamed.contains(group))
        };
        self.declared.iter().copied().filter(is_loaded).collect()
    }
}

fn names(facts: &Facts, group: &str) -> bool {
    let fits = |pattern: &str| match pattern.split_once(UNKNOWN).zip(pattern.rsplit_once(UNKNOWN)) {
        Some(((start, _), (_, end))) => start.len() + end.len() > 0 && group.starts_with(start) && group.ends_with(end),
        None => pattern == group,
    };
    facts.entry_point_groups.iter().any(|pattern| fits(pattern)) || facts.literals.iter().any(|(_, text)| text == group)
}
