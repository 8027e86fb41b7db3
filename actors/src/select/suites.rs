//! Reports the suites, and decides which of those in doubt a run must ask their runners about.

use std::collections::HashSet;

use super::Merge;
use crate::plan::{Plan, SuiteReport};
use crate::protocol::{Role, TestItem};

const UNCLAIMED_NAMED: usize = 3;

impl Merge<'_> {
    pub(super) fn add_suites(&self, plan: &mut Plan) {
        for (index, (adapter, answer)) in self.suites.iter().zip(self.answers).enumerate() {
            let having = |role| {
                answer
                    .tests()
                    .iter()
                    .filter(move |item| item.role == role && !self.query.rules.exclude.matches(&item.file))
            };
            plan.unclaimed.extend(having(Role::Unclaimed).map(|item| item.file.clone()));
            let is_in_doubt = having(Role::Suite).any(|suite| suite.doubt.is_some());
            let asks_all = is_in_doubt && self.may_select_any_test(index);
            let selected =
                plan.selected.iter().filter(|test| test.adapter == adapter.name).map(|test| test.file.as_str());
            let affected: Vec<_> = self.affected_files(index).chain(selected).take_while(|_| is_in_doubt).collect();
            let report = |suite: &TestItem| {
                let folder = suite.component.as_deref().unwrap_or(".");
                let overlaps = |widened: &&str| contains(folder, widened) || contains(widened, folder);
                let is_affected = || {
                    asks_all
                        || affected.iter().any(|path| contains(folder, path))
                        || self.accounts.components.keys().any(overlaps)
                };
                SuiteReport {
                    id: suite.node_id.clone(),
                    adapter: adapter.name.clone(),
                    component: folder.into(),
                    doubt: suite.doubt.clone(),
                    runs_whole: suite.runs_whole,
                    ask: suite.doubt.is_some() && !suite.runs_whole && is_affected(),
                }
            };
            let reports: Vec<_> = having(Role::Suite).map(report).collect();
            plan.suites.extend(reports);
        }
        plan.warnings.extend(unclaimed_warning(&plan.unclaimed));
    }

    /// Whether something other than a dependency may select a test that reading has not found.
    fn may_select_any_test(&self, adapter: usize) -> bool {
        let (query, name) = (self.query, &self.suites[adapter].name);
        let known: HashSet<_> = self.answers[adapter].tests().iter().map(|test| &test.node_id).collect();
        let failing = query.history.tests.get(name).into_iter().flatten().filter(|(_, past)| past.failing);
        let learned = query.history.edges.iter().filter(|edge| edge.adapter == *name).map(|edge| &edge.test);
        query.all
            || query.shadow
            || self.is_widened(adapter)
            || !query.rules.always_run.sources().is_empty()
            || query.changed.iter().any(|path| query.rules.rules.iter().any(|rule| rule.when.matches(path)))
            || failing.map(|(id, _)| id).chain(learned).any(|id| !known.contains(id))
    }

    /// The adapter's own files that changed, and those that depend on the change.
    fn affected_files(&self, adapter: usize) -> impl Iterator<Item = &str> {
        let changed = self.query.changed.iter().filter(move |path| self.suites[adapter].files.matches(path));
        let reached = self.answers[adapter].rounds.iter().flat_map(|round| &round.reached).map(|file| &file.path);
        changed.chain(reached).map(String::as_str)
    }
}

impl SuiteReport {
    /// Whether a test in this file could be one of the suite's.
    pub(crate) fn may_hold(&self, adapter: &str, file: &str) -> bool {
        self.adapter == adapter && contains(&self.component, file)
    }
}

pub(super) fn contains(folder: &str, path: &str) -> bool {
    folder == "." || std::path::Path::new(path).starts_with(folder)
}

fn unclaimed_warning(files: &[String]) -> Option<String> {
    let named = &files[..files.len().min(UNCLAIMED_NAMED)];
    let more =
        if files.len() > named.len() { format!(" and {} more", files.len() - named.len()) } else { String::new() };
    (!files.is_empty()).then(|| {
        format!(
            "no runner claims {}{more}, so they are not run; add them to a test command, or `exclude` them in tamiz.toml",
            named.join(", ")
        )
    })
}
