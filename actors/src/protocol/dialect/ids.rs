//! Finds the node that a result belongs to, for adapters whose result ids are not node ids.

use std::collections::{BTreeSet, HashMap};

pub(crate) struct NodeMatcher<'a> {
    nodes: BTreeSet<&'a str>,
    by_last_name: HashMap<&'a str, Vec<&'a str>>,
    taken: BTreeSet<&'a str>,
}

impl<'a> NodeMatcher<'a> {
    pub fn new(nodes: &'a [String]) -> Self {
        let mut by_last_name: HashMap<_, Vec<_>> = HashMap::new();
        for node in nodes {
            by_last_name.entry(last_name(node)).or_default().push(node.as_str());
        }
        Self { nodes: nodes.iter().map(String::as_str).collect(), by_last_name, taken: BTreeSet::new() }
    }

    pub fn node_of(&mut self, result: &str) -> Option<&'a str> {
        let node = self.enclosing(result).or_else(|| self.namesake(result))?;
        self.taken.insert(node);
        Some(node)
    }

    /// The node whose id is the result's, or its start: `file` for `file::name`.
    fn enclosing(&self, result: &str) -> Option<&'a str> {
        let cuts = result.rmatch_indices([':', '(', '[']).map(|(at, _)| at);
        std::iter::once(result.len()).chain(cuts).find_map(|end| self.nodes.get(&result[..end]).copied())
    }

    /// Among nodes with the same last name, the one that shares the most other names.
    fn namesake(&self, result: &str) -> Option<&'a str> {
        let names: BTreeSet<_> = names(result).collect();
        let likeness = |node: &&'a str| {
            let shared = self::names(node).filter(|name| names.contains(name)).count();
            (shared, !self.taken.contains(node))
        };
        self.by_last_name.get(last_name(result))?.iter().copied().max_by_key(likeness)
    }
}

fn names(id: &str) -> impl DoubleEndedIterator<Item = &str> {
    let id = id.trim_end_matches(" - should panic");
    let id = id.split_once('(').filter(|_| id.ends_with(')')).map_or(id, |(name, _)| name);
    id.split([':', '/', '.', '>']).map(str::trim).filter(|name| !name.is_empty())
}

fn last_name(id: &str) -> &str {
    names(id).next_back().unwrap_or(id)
}
