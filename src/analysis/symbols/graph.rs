//! The graph of definitions: an edge leads from code to what it may run or read.
//!
//! A name that nothing defines is a node too, so a definition that is removed or added still has its users.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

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

pub struct SymbolGraph {
    /// For each symbol, the edges that lead into it, sorted.
    incoming: FxHashMap<Symbol, Vec<Edge>>,
}

impl SymbolGraph {
    pub fn new(edges: impl Iterator<Item = Edge>) -> Self {
        let mut incoming: FxHashMap<_, Vec<_>> = FxHashMap::default();
        edges.for_each(|edge| incoming.entry(edge.to).or_default().push(edge));
        incoming.par_iter_mut().for_each(|(_, edges)| edges.sort_unstable_by_key(|it| (it.from, it.kind, it.line)));
        Self { incoming }
    }

    pub fn users(&self, symbol: Symbol) -> &[Edge] {
        self.incoming.get(&symbol).map_or(&[], Vec::as_slice)
    }
}
