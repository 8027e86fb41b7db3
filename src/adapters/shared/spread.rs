//! Follows a change through the graph to the tests that it reaches.

use std::collections::{HashSet, VecDeque};

use tamiz_actors::protocol::{Affected, AffectedKind, Edge, Reached, StaticDeps, StaticDepsParams};

use super::graph::{Graph, Node};
use super::names::{Narrowed, Trail};
use super::paths;

struct Visit<'a> {
    node: Node,
    cause: &'a str,
    previous: Option<usize>,
    /// Only some of its definitions are affected, and its importers have been judged by name.
    is_partial: bool,
    /// How the change got to it, if by name.
    trail: Option<&'a Trail>,
}

impl<'a> Visit<'a> {
    fn first(node: Node, cause: &'a str) -> Self {
        Self { node, cause, previous: None, is_partial: false, trail: None }
    }
}

impl Graph {
    pub(super) fn spread(&self, params: &StaticDepsParams, narrowed: &Narrowed) -> StaticDeps {
        let mut queue = VecDeque::new();
        for path in &params.changed_files {
            let users = if narrowed.compared.contains(path) { self.readers(path) } else { self.first_users(path) };
            queue.extend(users.into_iter().map(|node| Visit::first(node, path)));
        }
        for (node, trail) in &narrowed.files {
            queue.push_back(Visit { is_partial: true, trail: Some(trail), ..Visit::first(*node, &trail.cause) });
        }
        for affected in &params.affected {
            queue.extend(self.affected_nodes(affected).into_iter().map(|node| Visit::first(node, &affected.path)));
        }
        let (mut causes, mut seen) = (vec![[0; 2]; self.nodes.len()], HashSet::new());
        let mut users: Vec<Option<Vec<Node>>> = vec![None; self.nodes.len()];
        let mut visits = Vec::new();
        let mut deps = StaticDeps::default();
        while let Some(visit) = queue.pop_front() {
            let (node, cause, is_partial) = (visit.node, visit.cause, visit.is_partial);
            let (entry, is_new) = (&self.nodes[node.0], causes[node.0] == [0; 2]);
            let known = &mut causes[node.0][usize::from(is_partial)];
            if params.most_causes.is_some_and(|most| *known >= most.max(1)) || !seen.insert((node, cause, is_partial)) {
                continue;
            }
            *known += 1;
            let news = entry.path.as_ref().filter(|path| is_new && (*path != cause || !entry.programs.is_empty()));
            if let Some(path) = news.filter(|_| params.report_reached) {
                deps.reached.push(Reached {
                    path: path.clone(),
                    cause: cause.into(),
                    programs: entry.programs.clone(),
                });
            }
            deps.edges.extend(
                entry
                    .tests
                    .iter()
                    .map(|test| Edge { via: self.chain(&visits, &visit, test), ..Edge::new(test, cause) }),
            );
            let next = |node| Visit { previous: Some(visits.len()), ..Visit::first(node, cause) };
            queue.extend(users[node.0].get_or_insert_with(|| self.users(node)).iter().copied().map(next));
            // A group of files is affected in part if one of them is.
            let is_plain_group = |user: &Node| self.path(*user).is_none() && self.tests(*user).next().is_none();
            queue.extend(
                self.importers(node)
                    .filter(|user| !is_partial || is_plain_group(user))
                    .map(|user| Visit { is_partial, ..next(user) }),
            );
            visits.push(visit);
        }
        (deps.analysed, deps.unresolved) =
            params.changed_files.iter().cloned().partition(|path| self.accounts_for(path));
        deps
    }

    fn readers(&self, path: &str) -> Vec<Node> {
        self.mentions.hits(path).iter().map(|hit| hit.user).collect()
    }

    fn first_users(&self, path: &str) -> Vec<Node> {
        match self.files.get(path) {
            Some(node) => vec![*node],
            None => self.readers(path),
        }
    }

    fn affected_nodes(&self, affected: &Affected) -> Vec<Node> {
        let users_of =
            |files: &mut dyn Iterator<Item = &str>| files.flat_map(|path| self.first_users(path)).collect::<Vec<_>>();
        match affected.kind {
            AffectedKind::Component => {
                let folder = if affected.path == "." { "" } else { &affected.path };
                let is_own = |path: &&str| {
                    self.mentions.component_of(paths::parent(path)).is_none_or(|nearest| nearest.len() <= folder.len())
                };
                let members = self.members.iter().filter(|(component, _)| component == folder).map(|(_, node)| *node);
                members
                    .chain(
                        self.mentions
                            .repo
                            .below(folder)
                            .filter(is_own)
                            .filter_map(|path| self.files.get(path).copied()),
                    )
                    .collect()
            }
            AffectedKind::File => {
                let starters = affected.programs.iter().flat_map(|program| self.mentions.starters(program));
                starters.chain(self.first_users(&affected.path)).collect()
            }
            _ => {
                let files = self.mentions.repo.glob(&format!("**/{}", affected.path.trim_start_matches('/')));
                users_of(&mut files.into_iter()).into_iter().chain(self.mentions.all_starters()).collect()
            }
        }
    }

    fn users(&self, node: Node) -> Vec<Node> {
        let entry = &self.nodes[node.0];
        let naming = entry.path.iter().flat_map(|path| self.mentions.hits(path)).map(|hit| hit.user);
        let starting = entry.programs.iter().flat_map(|program| self.mentions.starters(program));
        entry.users.iter().copied().chain(naming).chain(starting).collect()
    }

    /// The files between a visit's cause and its test.
    fn chain(&self, visits: &[Visit], last: &Visit, test: &str) -> Vec<String> {
        let steps = std::iter::successors(Some(last), |visit| visit.previous.map(|index| &visits[index]));
        let files = steps.flat_map(|visit| {
            let by_name = visit.trail.iter().flat_map(|trail| trail.via.iter().rev()).map(String::as_str);
            self.path(visit.node).into_iter().chain(by_name)
        });
        let mut chain: Vec<String> =
            files.filter(|path| *path != last.cause && *path != test).map(String::from).collect();
        chain.reverse();
        chain.dedup();
        chain
    }

    /// Whether the file's whole effect is known: it was analysed, or a test surely uses it.
    fn accounts_for(&self, path: &str) -> bool {
        let own = self.files.get(path).copied();
        // Source code among fixtures is mostly read as data, in ways that no import shows.
        if own.is_some_and(|node| self.nodes[node.0].is_analysed) && !paths::is_fixture(path) {
            return true;
        }
        let mut pending: Vec<_> =
            self.mentions.hits(path).iter().filter(|hit| hit.is_firm).map(|hit| hit.user).collect();
        if let Some(entry) = own.map(|node| &self.nodes[node.0]) {
            if !entry.tests.is_empty() {
                return true;
            }
            pending.extend(entry.users.iter().chain(&entry.importers));
        }
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop() {
            if !self.nodes[node.0].tests.is_empty() {
                return true;
            }
            if seen.insert(node) {
                pending.extend(self.users(node).into_iter().chain(self.importers(node)));
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::adapters::shared::repo::Repo;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn selects_exactly_what_the_change_reaches(
            edges in prop::collection::vec((0..20u8, 0..20u8), 0..50),
            changed in prop::collection::btree_set(0..20u8, 0..8),
        ) {
            let repo = Repo::of(&[]);
            let mut graph = Graph::new(&repo, &[]);
            let nodes: Vec<_> = (0..20u8).map(|file| graph.analysed(&file.to_string())).collect();
            nodes.iter().enumerate().for_each(|(file, node)| graph.test(*node, &file.to_string()));
            edges.iter().for_each(|&(user, used)| graph.edge(nodes[user as usize], nodes[used as usize]));

            let mut expected = changed.clone();
            while let Some((user, _)) = edges.iter().find(|(user, used)| expected.contains(used) && !expected.contains(user)) {
                expected.insert(*user);
            }
            let params = StaticDepsParams { changed_files: changed.iter().map(u8::to_string).collect(), most_causes: Some(2), ..Default::default() };
            let selected: BTreeSet<u8> = graph.spread(&params, &Narrowed::default()).edges.iter().map(|edge| edge.from.parse().unwrap()).collect();
            prop_assert_eq!(selected, expected);
        }
    }
}
