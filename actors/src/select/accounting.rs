//! Accounts for every changed file: it is understood, or inert, or it widens the selection.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Answer, Query, Rule, Suite};
use crate::protocol::{Role, TestItem};

pub(super) struct Accounts<'a> {
    /// The reasons to select every test.
    pub everything: Vec<String>,
    /// For each adapter, the reason to select its whole suite.
    pub suites: Vec<Option<String>>,
    /// Widened components, each with the file that is to blame.
    pub components: BTreeMap<&'a str, &'a str>,
    /// Each rule that fired, with the first file that fired it.
    pub rules: Vec<(&'a Rule, &'a str)>,
    pub inert: Vec<&'a str>,
    /// The changed files that nothing accounts for, or that a default rule names.
    pub widened_by: Vec<&'a str>,
    pub warnings: BTreeSet<String>,
    known_components: BTreeSet<&'a str>,
    blind_spots: Vec<bool>,
}

impl<'a> Accounts<'a> {
    pub fn settle(query: &'a Query, suites: &[&Suite], answers: &'a [Answer]) -> Self {
        let matters = query.changed.iter().any(|path| !query.rules.is_inert(path));
        let is_blind = |(suite, answer): (&&Suite, &Answer)| {
            matters && answer.failure.is_some() && (suite.built_in || answer.cross_language)
        };
        let rounds = || answers.iter().flat_map(|answer| &answer.rounds);
        let mut accounts = Self {
            everything: query.doubts.clone(),
            suites: answers.iter().map(|answer| answer.failure.clone().or_else(|| unknown_edge(answer))).collect(),
            components: BTreeMap::new(),
            rules: Vec::new(),
            inert: Vec::new(),
            widened_by: Vec::new(),
            warnings: rounds().flat_map(|round| &round.warnings).cloned().collect(),
            known_components: rounds().flat_map(|round| &round.components).map(String::as_str).collect(),
            blind_spots: suites.iter().zip(answers).map(is_blind).collect(),
        };
        let understood: Vec<_> = answers.iter().map(understood_files).collect();
        let mut unexplained = Vec::new();
        for path in &query.changed {
            let is_inert = query.rules.is_inert(path);
            let mut explained = accounts.fire_rules(query, path, answers);
            for (index, (suite, answer)) in suites.iter().zip(answers).enumerate() {
                let is_understood = understood[index].contains(path.as_str());
                explained |= is_understood;
                if !suite.files.matches(path)
                    || (is_inert && !is_understood)
                    || (answer.cross_language && answer.failure.is_none())
                {
                    continue;
                }
                // An adapter that claims every file says nothing of what the others' tests read.
                explained |= suite.files.sources().first().is_none_or(|glob| glob != "**") || suites.len() == 1;
                let doubt = if suite.direct_imports_only.unwrap_or(answer.dialect.direct_imports_only()) {
                    Some(format!("it reports direct imports only, so its edges for {path} may be incomplete"))
                } else {
                    (!is_understood).then(|| format!("it cannot tell which tests depend on {path}"))
                };
                accounts.suites[index] = accounts.suites[index].take().or(doubt);
            }
            match (explained, is_inert) {
                (true, _) => {}
                (false, true) => accounts.inert.push(path),
                (false, false) => unexplained.push(path.as_str()),
            }
        }
        accounts.widen(&unexplained, suites, answers);
        accounts.widened_by.extend(unexplained);
        accounts
    }

    /// Whether a failed adapter would have told the others what else is affected.
    pub fn is_blind_spot(&self, adapter: usize) -> bool {
        self.blind_spots[adapter]
    }

    pub fn component_of(&self, test: &'a TestItem) -> &'a str {
        test.component.as_deref().or_else(|| self.nearest_component(&test.file)).unwrap_or(".")
    }

    fn nearest_component(&self, path: &str) -> Option<&'a str> {
        // The path itself comes first: a submodule is changed as a whole.
        let ends = std::iter::once(path.len()).chain(path.rmatch_indices('/').map(|(at, _)| at));
        ends.map(|end| &path[..end]).chain(["."]).find_map(|dir| self.known_components.get(dir).copied())
    }

    /// Returns whether a rule accounts for the file.
    fn fire_rules(&mut self, query: &'a Query, path: &'a str, answers: &[Answer]) -> bool {
        let mut explained = false;
        for rule in query.rules.fired_by(path) {
            let is_default = query.rules.default_rules.iter().any(|default| std::ptr::eq(default, rule));
            self.widened_by.extend(is_default.then_some(path));
            let names = |test: &TestItem| test.role == Role::Test && rule.run.matches_test(&test.node_id, &test.file);
            if self.rules.iter().any(|(fired, _)| std::ptr::eq(*fired, rule)) {
                explained = true;
            } else if rule.run.sources() == ["**"] {
                self.everything.push(format!("a rule runs everything when {path} changes"));
                self.rules.push((rule, path));
                explained = true;
            } else if rule.run.sources().is_empty() || answers.iter().flat_map(Answer::tests).any(names) {
                self.rules.push((rule, path));
                explained = true;
            } else {
                self.warnings.insert(format!("the rule that runs {} matches no test", rule.run.sources().join(", ")));
            }
        }
        explained
    }

    fn widen(&mut self, unexplained: &[&'a str], suites: &[&Suite], answers: &'a [Answer]) {
        let tested: HashSet<_> = answers
            .iter()
            .flat_map(Answer::tests)
            .filter(|test| test.role == Role::Test)
            .filter_map(|test| test.component.as_deref())
            .collect();
        let mut everywhere = Vec::new();
        for &path in unexplained {
            // A failed adapter may have known a nearer component.
            let Some(component) = self.nearest_component(path).filter(|_| !self.blind_spots.contains(&true)) else {
                everywhere.push(path);
                continue;
            };
            // A workspace's own files, and files beside a manifest, also serve the packages below.
            let beside_manifest = path.rsplit_once('/').map_or(".", |(dir, _)| dir) == component;
            let serves_nested = beside_manifest || path.starts_with('.') || !tested.contains(component);
            if serves_nested && component == "." {
                everywhere.push(path);
                continue;
            }
            let is_nested = |other: &str| other.strip_prefix(component).is_some_and(|rest| rest.starts_with('/'));
            for &other in
                self.known_components.iter().filter(|other| **other == component || (serves_nested && is_nested(other)))
            {
                self.components.entry(other).or_insert(path);
            }
        }
        let [path, others @ ..] = &everywhere[..] else { return };
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let reason = format!("nothing shows which tests depend on {path}{more}; a rule or `inert` can say");
        if !suites.iter().any(|suite| suite.is_declared) {
            return self.everything.push(reason);
        }
        for ((suite, answer), doubt) in suites.iter().zip(answers).zip(&mut self.suites) {
            if !suite.is_declared && (!answer.tests().is_empty() || suite.has_fallback_command) {
                doubt.get_or_insert_with(|| reason.clone());
            }
        }
    }
}

/// The changed files whose whole effect the adapter claims to know.
fn understood_files(answer: &Answer) -> HashSet<&str> {
    let Some(first) = answer.rounds.first().filter(|_| answer.failure.is_none()) else { return HashSet::new() };
    let mut files: HashSet<_> = first.analysed.iter().map(String::as_str).collect();
    // A cross-language adapter also gives edges for guesses, which prove nothing.
    if !answer.cross_language {
        files.extend(first.edges.iter().map(|edge| edge.to.as_str()));
    }
    for path in &first.unresolved {
        files.remove(path.as_str());
    }
    files
}

fn unknown_edge(answer: &Answer) -> Option<String> {
    Some(format!("it says that {} is affected, but did not list that test", answer.unlisted_test()?))
}
