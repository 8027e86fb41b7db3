//! Reads a runner's list of its test files, and puts it in the place of what reading found.

use std::collections::BTreeSet;

use super::Python;
use super::suites::Runner;
use crate::adapters::serve::Run;
use crate::formats::reports::json_lines;
use crate::formats::values::strings;
use crate::repo::{Listing, Repo, paths};

/// In a listing, this parts a file from the package whose collector makes tests of it. A test module has none.
const COLLECTED_BY: char = '\0';
/// pytest's exit status for an empty collection, which is all that listing without importing can give.
const NOTHING_COLLECTED: i32 = 5;
/// These look for examples in every module that they are given.
const DOCTEST_COLLECTORS: [&str; 3] = ["_pytest", "xdoctest", "pytest_doctestplus"];
/// These judge a file by its text alone.
const LINTERS: [&str; 8] = [
    "pytest_black",
    "pytest_flake8",
    "pytest_flakes",
    "pytest_isort",
    "pytest_pep8",
    "pytest_pycodestyle",
    "pytest_pydocstyle",
    "pytest_ruff",
];

/// What the tests that a plugin makes of a file depend on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PluginTest {
    OwnText,
    WholeProject,
}

impl Python {
    pub(super) fn read_listing(&self, repo: &Repo, suite: usize, run: &Run) -> Listing {
        let events: Vec<_> = run.reports.iter().flat_map(|(_, text)| json_lines(text)).collect();
        let is_django = self.suites[suite].runner == Runner::Django;
        let (mut tests, mut has_outsiders) = (BTreeSet::new(), false);
        for event in &events {
            let Some(file) = event["file"].as_str() else { continue };
            has_outsiders |= file.starts_with('/');
            // What git ignores cannot be selected. It runs whenever the runner starts.
            if repo.has(file) {
                tests.insert(format!("{file}{COLLECTED_BY}{}", event["collector"].as_str().unwrap_or_default()));
            }
        }
        let has_ended = matches!(run.exit_code, Some(0 | NOTHING_COLLECTED))
            && events.iter().any(|event| event["loads"].is_array());
        // pytest fails where it finds no tests, and only its own command can show that.
        let is_unusable = !is_django && (has_outsiders || (tests.is_empty() && self.suites.len() == 1));
        let loads = events.iter().flat_map(|event| strings(&event["loads"])).filter(|path| repo.has(path));
        Listing {
            tests: (has_ended && !is_unusable).then(|| tests.into_iter().collect()),
            loads: BTreeSet::from_iter(loads.map(String::from)).into_iter().collect(),
        }
    }

    pub(super) fn apply_listing(&mut self, index: usize, listing: &Listing) {
        let is_django = self.suites[index].runner == Runner::Django;
        // A Django runner that cannot list need not be built on unittest, so only its exit status is known to count.
        if listing.tests.is_some() || is_django {
            self.tests.retain(|_, suite| *suite != index);
        }
        let suite = &mut self.suites[index];
        let Some(entries) = &listing.tests else { return suite.runs_whole = true };
        if !is_django {
            suite.plugins = listing.loads.iter().filter(|path| paths::name(path) != "conftest.py").cloned().collect();
        }
        for (file, collector) in entries.iter().filter_map(|entry| entry.split_once(COLLECTED_BY)) {
            if self.tests.get(file).is_some_and(|owner| *owner != index) {
                continue;
            }
            let facts = self.modules.get(file);
            let is_test = match collector {
                // Any other file is never left out, so cases that reading misses in it still run.
                "" if is_django => facts.is_some_and(|facts| facts.has_filled_cases || facts.has_load_tests),
                _ if collector.is_empty() || is_django => true,
                _ if DOCTEST_COLLECTORS.contains(&collector)
                    && (facts.is_some() || self.documents.contains_key(file)) =>
                {
                    facts.is_none_or(|facts| facts.has_examples)
                }
                _ => {
                    let needs =
                        if LINTERS.contains(&collector) { PluginTest::OwnText } else { PluginTest::WholeProject };
                    self.plugin_tests
                        .entry(file.into())
                        .and_modify(|known| *known = needs.max(*known))
                        .or_insert(needs);
                    true
                }
            };
            if is_test {
                self.tests.insert(file.into(), index);
            } else {
                suite.only_loaded.push(file.into());
            }
        }
        suite.only_loaded.retain(|file| !self.tests.contains_key(file));
    }
}
