//! Follows a change through the graph to the tests that it reaches.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use tamiz_actors::protocol::{Affected, AffectedKind, Edge, Reached, StaticDeps, StaticDepsParams};

use super::file_graph::FileGraph;
use super::node::Node;
use crate::analysis::chain::{DependencyChain, LONGEST_CHAIN};
use crate::repo::paths;

struct Visit<'a> {
    node: Node,
    cause: &'a str,
    previous: Option<usize>,
    /// Only some of its definitions are affected, and its importers have been judged by name.
    is_partial: bool,
    /// How the change got to it, if by name.
    chain: Option<&'a DependencyChain>,
}

impl<'a> Visit<'a> {
    fn first(node: Node, cause: &'a str) -> Self {
        Self { node, cause, previous: None, is_partial: false, chain: None }
    }
}

impl FileGraph {
    /// Of the changed files that were `compared` by name only the text counts, since `partial` has what they affect.
    pub fn propagate(
        &self,
        params: &StaticDepsParams,
        compared: &HashSet<String>,
        partial: &BTreeMap<Node, DependencyChain>,
    ) -> StaticDeps {
        let mut queue = VecDeque::new();
        for path in &params.changed_files {
            let users = if compared.contains(path) { self.readers(path) } else { self.first_users(path) };
            queue.extend(users.into_iter().map(|node| Visit::first(node, path)));
        }
        for (node, chain) in partial {
            queue.push_back(Visit { is_partial: true, chain: Some(chain), ..Visit::first(*node, &chain.cause) });
        }
        for affected in &params.affected {
            queue.extend(self.affected_nodes(affected).into_iter().map(|node| Visit::first(node, &affected.path)));
        }
        let (mut causes, mut seen) = (vec![[0u32; 2]; self.len()], HashSet::new());
        let mut users = HashMap::new();
        let mut visits = Vec::new();
        let mut deps = StaticDeps::default();
        while let Some(visit) = queue.pop_front() {
            let (node, cause, is_partial) = (visit.node, visit.cause, visit.is_partial);
            let is_new = causes[node.index()] == [0; 2];
            let known = &mut causes[node.index()][usize::from(is_partial)];
            if params.most_causes.is_some_and(|most| *known as usize >= most.max(1))
                || !seen.insert((node, cause, is_partial))
            {
                continue;
            }
            *known += 1;
            let news =
                self.path(node).filter(|path| is_new && (*path != cause || self.programs(node).next().is_some()));
            if let Some(path) = news.filter(|_| params.report_reached) {
                deps.reached.push(Reached {
                    path: path.into(),
                    cause: cause.into(),
                    programs: self.programs(node).map(String::from).collect(),
                });
            }
            deps.edges.extend(
                self.tests(node)
                    .chain(self.steps(node))
                    .map(|test| Edge { via: self.chain(&visits, &visit, test), ..Edge::new(test, cause) }),
            );
            let next = |node| Visit { previous: Some(visits.len()), ..Visit::first(node, cause) };
            queue.extend(users.entry(node).or_insert_with(|| self.users(node)).iter().copied().map(next));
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
        let unparsed = params.changed_files.iter().filter(|path| self.unparsed.contains(*path));
        deps.warnings = unparsed
            .map(|path| format!("{path} does not parse, so it is taken to depend on its whole package"))
            .collect();
        deps
    }

    fn readers(&self, path: &str) -> Vec<Node> {
        self.mentions.hits(path).iter().map(|hit| hit.user).collect()
    }

    fn first_users(&self, path: &str) -> Vec<Node> {
        match self.find(path) {
            Some(node) => vec![node],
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
                    .chain(self.mentions.repo.below(folder).filter(is_own).filter_map(|path| self.find(path)))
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
        let naming = self.path(node).into_iter().flat_map(|path| self.readers(path));
        let starting = self.programs(node).flat_map(|program| self.mentions.starters(program));
        self.direct_users(node).chain(naming).chain(starting).collect()
    }

    /// The files between a visit's cause and its test.
    fn chain(&self, visits: &[Visit], last: &Visit, test: &str) -> Vec<String> {
        let steps = std::iter::successors(Some(last), |visit| visit.previous.map(|index| &visits[index]));
        let steps = steps.take(LONGEST_CHAIN);
        let files = steps.flat_map(|visit| {
            let by_name = visit.chain.iter().flat_map(|chain| chain.via.iter().rev()).map(String::as_str);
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
        let own = self.find(path);
        // Source code among fixtures is mostly read as data, in ways that no import shows.
        if own.is_some_and(|node| self.is_analysed(node)) && !paths::is_fixture(path) {
            return true;
        }
        let mut pending: Vec<_> =
            self.mentions.hits(path).iter().filter(|hit| hit.is_firm).map(|hit| hit.user).collect();
        if let Some(node) = own {
            if self.tests(node).next().is_some() {
                return true;
            }
            pending.extend(self.direct_users(node).chain(self.importers(node)));
        }
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop() {
            if self.tests(node).next().is_some() {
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
    use crate::analysis::files::graph::Graph;
    use crate::repo::Repo;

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
            let selected: BTreeSet<u8> = FileGraph::from(graph).propagate(&params, &HashSet::new(), &BTreeMap::new()).edges.iter().map(|edge| edge.from.parse().unwrap()).collect();
            prop_assert_eq!(selected, expected);
        }
    }
}
