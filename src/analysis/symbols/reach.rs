//! Walks the symbol graph backwards from the change. More edges or more starts can only add to what it reaches.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Edge, Symbol, SymbolGraph};
use super::summary::EdgeKind;

#[derive(Clone, Default)]
pub struct Reached {
    /// For each symbol that depends on a start: that start, and the first edge of a shortest way there.
    ways: FxHashMap<Symbol, (Symbol, Option<Edge>)>,
}

impl Reached {
    pub fn extend(&mut self, graph: &SymbolGraph, starts: impl IntoIterator<Item = Symbol>) {
        self.extend_by(graph, starts, |_| true);
    }

    /// For starts that hold a path, which opens nothing where it is only compared or counted.
    pub fn extend_by_path(&mut self, graph: &SymbolGraph, starts: impl IntoIterator<Item = Symbol>) {
        self.extend_by(graph, starts, |edge| edge.kind != EdgeKind::Inspects);
    }

    fn extend_by(
        &mut self,
        graph: &SymbolGraph,
        starts: impl IntoIterator<Item = Symbol>,
        is_followed: impl Fn(&Edge) -> bool,
    ) {
        let mut queue =
            VecDeque::from_iter(starts.into_iter().filter(|it| !self.contains(*it)).map(|start| (start, start)));
        queue.iter().for_each(|(start, _)| _ = self.ways.insert(*start, (*start, None)));
        while let Some((symbol, start)) = queue.pop_front() {
            for edge in graph.users(symbol).filter(&is_followed) {
                if let Entry::Vacant(way) = self.ways.entry(edge.from) {
                    way.insert((start, Some(edge)));
                    queue.push_back((edge.from, start));
                }
            }
        }
    }

    pub fn contains(&self, symbol: Symbol) -> bool {
        self.ways.contains_key(&symbol)
    }

    pub fn start_of(&self, symbol: Symbol) -> Option<Symbol> {
        Some(self.ways.get(&symbol)?.0)
    }

    /// The edges from a symbol to the start that it depends on.
    pub fn way(&self, symbol: Symbol) -> impl Iterator<Item = Edge> {
        let next = |symbol| self.ways.get(&symbol)?.1;
        std::iter::successors(next(symbol), move |edge| next(edge.to))
    }
}

/// Whether some symbol that `is_goal` depends on `start`. `dead_ends` are known to have no such user, and are added to.
pub fn has_user(
    graph: &SymbolGraph,
    start: Symbol,
    is_goal: impl Fn(Symbol) -> bool,
    dead_ends: &mut FxHashSet<Symbol>,
) -> bool {
    let (mut seen, mut queue) = (FxHashSet::from_iter([start]), VecDeque::from([start]));
    while let Some(symbol) = queue.pop_front() {
        for user in graph.users(symbol).map(|edge| edge.from) {
            if is_goal(user) {
                return true;
            }
            queue.extend((!dead_ends.contains(&user) && seen.insert(user)).then_some(user));
        }
    }
    dead_ends.extend(seen);
    false
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::analysis::files::graph::Graph;
    use crate::analysis::symbols::graph::{PackedEdge, Part};
    use crate::repo::Repo;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn reaches_exactly_the_users_of_the_starts_by_real_edges(
            pairs in prop::collection::vec((0..20usize, 0..20usize), 0..50),
            starts in prop::collection::vec(0..20usize, 1..4),
        ) {
            let mut files = Graph::new(&Repo::of(&[]), &[]);
            let symbols: Vec<_> = (0..10).flat_map(|_| { let file = files.group(); [Part::Effects.of(file), Part::Run.of(file)] }).collect();
            let edge = |&(from, to): &(usize, usize)| Edge { from: symbols[from], to: symbols[to], kind: EdgeKind::Uses, line: 1 };
            let (mut graph, mut reached) = (SymbolGraph::new(10), Reached::default());
            graph.add(&[pairs.iter().map(edge).map(|edge| (edge.to.file, PackedEdge::new(edge))).collect()]);
            starts.iter().for_each(|start| reached.extend(&graph, [symbols[*start]]));

            let mut expected = BTreeSet::from_iter(starts);
            while let Some((user, _)) = pairs.iter().find(|(user, used)| expected.contains(used) && !expected.contains(user)) {
                expected.insert(*user);
            }
            for (index, symbol) in symbols.iter().copied().enumerate() {
                prop_assert_eq!(reached.contains(symbol), expected.contains(&index));
                let way: Vec<_> = reached.way(symbol).collect();
                prop_assert!(way.iter().all(|step| graph.users(step.to).any(|edge| edge == *step)));
                prop_assert_eq!(reached.start_of(symbol).unwrap_or(symbol), way.last().map_or(symbol, |last| last.to));
            }
        }
    }
}
