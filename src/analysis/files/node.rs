//! The nodes of the file graph, and the labels of its imports.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use fixedbitset::FixedBitSet;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

/// A file, or a group such as a package or the run of one test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Pod, Zeroable)]
#[repr(transparent)]
pub struct Node(pub(super) u32);

impl Node {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    /// `count` is the number of nodes in the graph.
    pub fn new(count: usize) -> Self {
        Self(FixedBitSet::with_capacity(count))
    }

    /// Returns whether the node is new to the set.
    pub fn insert(&mut self, node: Node) -> bool {
        !self.0.put(node.index())
    }

    pub fn contains(&self, node: Node) -> bool {
        self.0.contains(node.index())
    }

    pub fn count(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = Node> {
        self.0.ones().map(|index| Node(index as u32))
    }
}

/// How one node comes to load another.
#[derive(Debug, Clone, Copy, Hash)]
pub enum Import<'a> {
    /// By a specifier, as an import statement has it.
    Specifier(&'a str),
    /// By a string that looks like the name of a module, and may be none.
    Text(&'a str),
    /// By a call that imports this name, in which `*` stands for a computed part.
    Call(&'a str),
    /// A module's package is loaded before it.
    Parent,
    /// It may be loaded along with something else.
    Implied,
    /// By an example in a docstring, which runs only if the module is handed to something that runs examples.
    Example,
    /// It is one file of a group.
    Member,
    /// The two are compiled into one package, and initialised together.
    Package,
    /// From a run to its test file.
    Test,
    /// From a run to a file that the runner loads for the test.
    Plugin,
    /// From a run to a group that stands for its runner and settings. Modules load alike in runs that share one.
    /// A run that does not execute its test file, such as a linter's, has none.
    Context,
}

/// An `Import` as the graph stores it. Two imports of one file that share a label only add edges.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Pod, Zeroable)]
#[repr(transparent)]
pub struct Label(u32);

impl From<Import<'_>> for Label {
    fn from(import: Import) -> Self {
        Self(FxBuildHasher.hash_one(import) as u32)
    }
}
