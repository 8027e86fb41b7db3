//! Limits a plan to the tests under the paths that were asked for.

use super::Merge;
use super::suites::contains;
use crate::plan::{Plan, Selected, SuiteReport};
use crate::protocol::Role;

impl Merge<'_> {
    pub(super) fn keep_only_asked(&self, plan: &mut Plan) {
        let only = &self.query.only;
        if only.is_empty() {
            return;
        }
        let overlaps =
            |suite: &SuiteReport, path: &str| contains(path, &suite.component) || contains(&suite.component, path);
        for suite in &mut plan.suites {
            suite.ask &= only.iter().any(|path| overlaps(suite, path));
        }
        let suites = &plan.suites;
        // A command that cannot be divided runs whole if any of its tests may be meant.
        let is_under = |test: &Selected, path: &str| {
            let is_its_command = |suite: &SuiteReport| {
                suite.runs_whole && (&suite.adapter, &suite.component) == (&test.adapter, &test.component)
            };
            contains(path, &test.file) || suites.iter().any(|suite| is_its_command(suite) && overlaps(suite, path))
        };
        for work in [&mut plan.selected, &mut plan.steps] {
            work.retain(|test| only.iter().any(|path| is_under(test, path)));
        }
        let has_tests = |path: &&String| {
            let mut listed = self.answers.iter().flat_map(|answer| answer.tests());
            listed.any(|test| test.role == Role::Test && contains(path, &test.file))
                || suites.iter().any(|suite| (suite.runs_whole || suite.ask) && overlaps(suite, path))
        };
        let empty = only.iter().filter(|path| !has_tests(path));
        plan.warnings
            .extend(empty.map(|path| format!("--only {path} holds no test; name a test file, or a folder of them")));
        (plan.only, plan.verifies) = (only.clone(), false);
    }
}
