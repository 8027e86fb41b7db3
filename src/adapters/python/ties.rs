//! Test files whose results depend on each other, so that pytest must collect them together.

use std::collections::{BTreeMap, BTreeSet};

use super::Python;
use crate::repo::{Repo, paths};

impl Python {
    /// The files of a suite that are ordered among each other, or skipped unless a test in another one passed.
    pub(super) fn ordered_files(&self, tests: &[&str]) -> BTreeSet<String> {
        let marks = |test: &str| self.modules.get(test).map(|facts| &facts.order_marks);
        let outward: Vec<_> = tests.iter().filter_map(|test| marks(test)).filter(|marks| marks.looks_outside).collect();
        if outward.is_empty() {
            return BTreeSet::new();
        }
        let named: BTreeSet<_> = outward.iter().flat_map(|marks| &marks.files).collect();
        let is_tied = |test: &&&str| {
            marks(test).is_some_and(|marks| marks.is_marked)
                || named.iter().any(|end| std::path::Path::new(test).ends_with(end))
        };
        tests.iter().filter(is_tied).map(|test| (*test).into()).collect()
    }

    /// The sets of files that claim one top-level module name from different folders. Python can import only one.
    pub(super) fn namesakes(&self, repo: &Repo, tests: &[&str]) -> Vec<BTreeSet<String>> {
        let mut claims: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
        for test in tests.iter().filter(|test| test.ends_with(".py") && paths::name(test) != "conftest.py") {
            let top = paths::upwards(test).find(|step| !repo.has_in(paths::parent(step), "__init__.py"));
            let top = top.unwrap_or(test);
            claims.entry(paths::stem(top)).or_default().entry(top).or_default().push(test);
        }
        let contested = claims.into_values().filter(|claimants| claimants.len() > 1);
        contested.map(|claimants| claimants.into_values().flatten().map(String::from).collect()).collect()
    }

    /// The tests, with all that are tied to them.
    pub(super) fn with_tied<'a>(&'a self, tests: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut all: BTreeSet<_> = tests.collect();
        for tie in &self.ties {
            if tie.iter().any(|test| all.contains(test.as_str())) {
                all.extend(tie.iter().map(String::as_str));
            }
        }
        all
    }
}
