//! The graph of definitions: an edge leads from code to what it may run or read.
//!
//! A name that nothing defines is a node too, so a definition that is removed or added still has its users.

use rayon::prelude::*;

use super::summary::{EdgeKind, NameId};
use crate::analysis::files::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    pub file: Node,
    pub part: Part,
}

/// The ways in which something of a file can matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// All that a definition does or holds.
    Definition(NameId),
    /// What of it matters before any function is called.
    Interface(NameId),
    /// Its docstring and the types that it names, which only code that has it as a value can see.
    Metadata(NameId),
    /// What importing the file does.
    Effects,
    /// Whether importing the file succeeds. No test depends on this: one is run to settle it.
    Loading,
    /// The module as a value, with all that can be taken from it.
    Namespace,
    /// What else can be taken from a package as a value: the namespaces of its submodules.
    Submodules,
    /// What a runner can find in it. That is its namespace, less the modules that it imports.
    Collected,
    /// Its namespace, and that of all that it imports.
    Everything,
    /// Its very text.
    Text,
    /// Not of a file: the run of one test.
    Run,
}

impl Part {
    pub fn of(self, file: Node) -> Symbol {
        Symbol { file, part: self }
    }

    /// A number that sorts as the part does.
    fn key(self) -> u64 {
        let rank: u64 = match self {
            Self::Definition(_) => 0,
            Self::Interface(_) => 1,
            Self::Metadata(_) => 2,
            Self::Effects => 3,
            Self::Loading => 4,
            Self::Namespace => 5,
            Self::Submodules => 6,
            Self::Collected => 7,
            Self::Everything => 8,
            Self::Text => 9,
            Self::Run => 10,
        };
        rank << 32 | self.name().map_or(0, |name| name.0.into())
    }

    pub fn name(self) -> Option<NameId> {
        match self {
            Self::Definition(name) | Self::Interface(name) | Self::Metadata(name) => Some(name),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub to: Symbol,
    pub from: Symbol,
    pub kind: EdgeKind,
    /// In the file of `from`. It is 0 where no one line makes the edge.
    pub line: u32,
}

impl Edge {
    /// Sorts as its fields do, in a few comparisons.
    fn key(&self) -> (u64, usize, u64, u64) {
        let last = (self.kind as u64) << 32 | u64::from(self.line);
        (self.to.part.key(), self.from.file.index(), self.from.part.key(), last)
    }
}

pub struct SymbolGraph {
    /// For each node of the file graph, the edges that lead into it, sorted.
    incoming: Vec<Vec<Edge>>,
}

impl SymbolGraph {
    /// `count` is the number of nodes in the file graph.
    pub fn new(count: usize) -> Self {
        Self { incoming: vec![Vec::new(); count] }
    }

    /// Of the edges of one kind between two symbols, only the one in the first line is kept.
    pub fn add(&mut self, edges: impl Iterator<Item = Edge>) {
        let mut has_news = vec![false; self.incoming.len()];
        for edge in edges {
            has_news[edge.to.file.index()] = true;
            self.incoming[edge.to.file.index()].push(edge);
        }
        self.incoming.par_iter_mut().zip(has_news).filter(|(_, has_news)| *has_news).for_each(|(edges, _)| {
            // This sort is quick where most are in order already.
            edges.sort_by_key(Edge::key);
            edges.dedup_by_key(|edge| (edge.to, edge.from, edge.kind));
        });
    }

    pub fn users(&self, symbol: Symbol) -> &[Edge] {
        let (all, part) = (&self.incoming[symbol.file.index()], symbol.part.key());
        let rest = &all[all.partition_point(|edge| edge.to.part.key() < part)..];
        &rest[..rest.iter().take_while(|edge| edge.to.part == symbol.part).count()]
    }
}
