//! Follows a change through the file graph to the tests that it reaches.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tamiz_actors::protocol::{Affected, Link, Reached, StaticDeps, StaticDepsParams};

use super::file_graph::FileGraph;
use super::mentions::{Hit, Literal};
use super::node::Node;
use crate::analysis::chain::{DependencyChain, LONGEST_CHAIN};
use crate::repo::paths;

/// What a walk must know of the code behind an edge.
pub trait Code<'a> {
    /// Whether the user has said that tests do not depend on `target` through this literal.
    fn is_ignored(&self, literal: Literal, target: &str) -> bool;

    /// Whether the literal belongs to some definitions of `user`, and not to all of it.
    fn is_held(&self, user: Node, literal: Literal<'a>, cause: &str) -> bool;

    /// The place in the code that makes `user` depend on `target`, by the literal or else by an import.
    fn link(&self, user: Node, literal: Option<Literal<'a>>, target: &str) -> Option<Link>;
}

pub struct Walk<'a, 'c> {
    graph: &'a FileGraph,
    params: &'c StaticDepsParams,
    code: &'c dyn Code<'a>,
    queue: VecDeque<Visit<'a>>,
    visits: Vec<Visit<'a>>,
    /// For each node, how many causes have affected all of it, and how many a part.
    causes: Vec<[u32; 2]>,
    seen: FxHashSet<(Node, Rc<str>, bool)>,
    held: FxHashSet<Literal<'a>>,
    users: FxHashMap<Node, Vec<Hit<'a>>>,
    pub deps: StaticDeps,
}

struct Visit<'a> {
    node: Node,
    cause: Rc<str>,
    /// The words by which it depends on what came before.
    literal: Option<Literal<'a>>,
    previous: Previous,
    /// Only some of its definitions are affected, and its importers have been judged by name.
    is_partial: bool,
}

enum Previous {
    Cause,
    Visit(usize),
    ByName(DependencyChain),
}

impl<'a, 'c> Walk<'a, 'c> {
    pub fn new(graph: &'a FileGraph, params: &'c StaticDepsParams, code: &'c dyn Code<'a>) -> Self {
        let (queue, visits, seen, held, users, deps) = Default::default();
        Self { graph, params, code, queue, visits, causes: vec![[0; 2]; graph.len()], seen, held, users, deps }
    }

    pub fn start_at_file(&mut self, path: &str) {
        self.start(self.graph.first_users(path), path);
        self.start(self.graph.mentions.text_users(path).collect(), path);
    }

    /// For a file that was compared by name, of which only the text is left to follow.
    pub fn start_at_text(&mut self, path: &str) {
        self.start(self.graph.mentions.hits(path), path);
        self.start(self.graph.mentions.text_users(path).collect(), path);
    }

    pub fn start_at_affected(&mut self, affected: &Affected) {
        self.start(self.graph.first_affected(affected), &affected.path);
    }

    pub fn start_at_part(&mut self, node: Node, chain: DependencyChain) {
        let cause = chain.cause.as_str().into();
        self.queue.push_back(Visit { node, cause, literal: None, previous: Previous::ByName(chain), is_partial: true });
    }

    fn start(&mut self, hits: Vec<Hit<'a>>, cause: &str) {
        let shared = Rc::from(cause);
        let hits = hits.into_iter().filter(|hit| hit.literal.is_none_or(|it| !self.code.is_ignored(it, cause)));
        self.queue.extend(hits.map(|hit| Visit::new(hit, &shared, Previous::Cause)));
    }

    /// Goes as far as the file graph leads. Returns the literals at which a walk by names must go on.
    pub fn run(&mut self) -> Vec<(Literal<'a>, DependencyChain)> {
        let mut held = Vec::new();
        while let Some(visit) = self.queue.pop_front() {
            let known = self.causes[visit.node.index()];
            if self.params.most_causes.is_some_and(|most| known[usize::from(visit.is_partial)] as usize >= most.max(1))
            {
                continue;
            }
            match visit.literal {
                Some(literal) if self.held.contains(&literal) => {}
                Some(literal) if self.code.is_held(visit.node, literal, &visit.cause) => {
                    self.held.insert(literal);
                    held.extend((known[0] == 0).then(|| (literal, self.chain(&visit))));
                }
                _ if self.seen.insert((visit.node, Rc::clone(&visit.cause), visit.is_partial)) => self.enter(visit),
                _ => {}
            }
        }
        held
    }

    fn enter(&mut self, visit: Visit<'a>) {
        let (graph, code, node, cause) = (self.graph, self.code, visit.node, &visit.cause);
        let is_new = self.causes[node.index()] == [0; 2];
        self.causes[node.index()][usize::from(visit.is_partial)] += 1;
        let news =
            graph.path(node).filter(|path| is_new && (**path != **cause || graph.programs(node).next().is_some()));
        // Another language can read a page, but cannot run the examples in it.
        if let Some(path) = news.filter(|path| self.params.report_reached && !paths::is_prose(path)) {
            let programs = graph.programs(node).map(String::from).collect();
            let links = self.chain(&visit).links.into_iter().filter(|link| link.literal.is_some()).collect();
            self.deps.reached.push(Reached { path: path.into(), cause: cause.to_string(), programs, links });
        }
        let mut tests = graph.tests(node).chain(graph.steps(node)).peekable();
        if tests.peek().is_some() {
            let chain = self.chain(&visit);
            self.deps.edges.extend(tests.map(|test| chain.to_test(test)));
        }
        let counts = |hit: &Hit| hit.literal.zip(graph.path(node)).is_none_or(|(it, path)| !code.is_ignored(it, path));
        let users = self.users.entry(node).or_insert_with(|| graph.users(node).filter(counts).collect());
        let next = |hit| Visit::new(hit, cause, Previous::Visit(self.visits.len()));
        self.queue.extend(users.iter().copied().map(next));
        // A group of files is affected in part if one of them is.
        let is_plain_group = |user: &Node| graph.path(*user).is_none() && graph.tests(*user).next().is_none();
        let importers = graph.importers(node).filter(|user| !visit.is_partial || is_plain_group(user));
        self.queue.extend(importers.map(|user| Visit { is_partial: visit.is_partial, ..next(user.into()) }));
        self.visits.push(visit);
    }

    fn chain(&self, last: &Visit<'a>) -> DependencyChain {
        let previous = |visit: &&Visit<'a>| match visit.previous {
            Previous::Visit(index) => Some(&self.visits[index]),
            _ => None,
        };
        let way: Vec<_> = std::iter::successors(Some(last), previous).take(LONGEST_CHAIN).collect();
        let (mut chain, mut target) = (DependencyChain::from(&*last.cause), &*last.cause);
        for visit in way.into_iter().rev() {
            let path = self.graph.path(visit.node).or(visit.literal.and_then(|it| self.graph.path(it.file)));
            match &visit.previous {
                Previous::ByName(start) => (chain.via, chain.links) = (start.via.clone(), start.links.clone()),
                _ => chain.links.extend(self.code.link(visit.node, visit.literal, target)),
            }
            chain.via.extend(path.filter(|path| **path != *last.cause).map(String::from));
            target = path.unwrap_or(target);
        }
        chain.via.dedup();
        chain
    }
}

impl<'a> Visit<'a> {
    fn new(hit: Hit<'a>, cause: &Rc<str>, previous: Previous) -> Self {
        Self { node: hit.user, cause: Rc::clone(cause), literal: hit.literal, previous, is_partial: false }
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

    struct Unread;

    impl Code<'_> for Unread {
        fn is_ignored(&self, _: Literal, _: &str) -> bool {
            false
        }

        fn is_held(&self, _: Node, _: Literal, _: &str) -> bool {
            false
        }

        fn link(&self, _: Node, _: Option<Literal>, _: &str) -> Option<Link> {
            None
        }
    }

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
            let params = StaticDepsParams { most_causes: Some(2), ..Default::default() };
            let graph = FileGraph::from(graph);
            let mut walk = Walk::new(&graph, &params, &Unread);
            changed.iter().for_each(|file| walk.start_at_file(&file.to_string()));
            walk.run();
            let selected: BTreeSet<u8> = walk.deps.edges.iter().map(|edge| edge.from.parse().unwrap()).collect();
            prop_assert_eq!(selected, expected);
        }
    }
}
