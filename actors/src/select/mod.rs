//! Selection: a pure function from the change, the rules, the history and the adapters' answers
//! to a plan.

mod accounting;
mod inputs;
mod load_checks;
mod only;
mod planning;
mod suites;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use inputs::Answer;
pub use inputs::{EdgeRule, History, LearnedEdge, Query, Rule, Rules, Suite, TestHistory};

use crate::protocol::{Affected, AffectedKind, Reached};
use accounting::Accounts;

/// The adapters' answers so far, seen together.
pub(crate) struct Merge<'a> {
    query: &'a Query,
    suites: &'a [&'a Suite],
    answers: &'a [Answer],
    accounts: Accounts<'a>,
}

impl<'a> Merge<'a> {
    pub fn new(query: &'a Query, suites: &'a [&'a Suite], answers: &'a [Answer]) -> Self {
        Self { query, suites, answers, accounts: Accounts::settle(query, suites, answers) }
    }

    /// For each adapter, what is affected that it has not heard of. All empty at the fixed point.
    pub fn follow_ups(&self) -> Vec<Vec<Affected>> {
        let wants_more = |answer: &Answer| answer.cross_language && answer.failure.is_none();
        let news = |(index, answer): (usize, &Answer)| {
            if !wants_more(answer) || !self.accounts.everything.is_empty() || self.query.all {
                return Vec::new();
            }
            self.affected_for(index).into_iter().filter(|affected| !answer.asked.contains(affected)).collect()
        };
        self.answers.iter().enumerate().map(news).collect()
    }

    fn affected_for(&self, listener: usize) -> BTreeSet<Affected> {
        let whole = |path: &str, kind| Affected { path: path.into(), kind, programs: Vec::new() };
        let mut affected: BTreeSet<_> =
            self.accounts.components.keys().map(|dir| whole(dir, AffectedKind::Component)).collect();
        for (index, answer) in self.answers.iter().enumerate().filter(|(index, _)| *index != listener) {
            if self.accounts.is_blind_spot(index) {
                let globs = self.suites[index].files.sources().iter().filter(|glob| !glob.starts_with('!'));
                affected.extend(globs.map(|glob| whole(glob, AffectedKind::Pattern)));
            }
            affected.extend(answer.rounds.iter().flat_map(|round| &round.reached).map(|reached| Affected {
                path: reached.path.clone(),
                kind: AffectedKind::File,
                programs: reached.programs.clone(),
            }));
        }
        affected
    }

    /// For each reached file, how it was reached first.
    fn causes(&self) -> BTreeMap<&'a str, &'a Reached> {
        let mut causes = BTreeMap::new();
        let rounds = self.answers.iter().map(|answer| answer.rounds.len()).max().unwrap_or(0);
        for round in
            (0..rounds).flat_map(|round| self.answers.iter().filter_map(move |answer| answer.rounds.get(round)))
        {
            for reached in &round.reached {
                causes.entry(reached.path.as_str()).or_insert(reached);
            }
        }
        causes
    }
}

#[cfg(test)]
mod tests;
