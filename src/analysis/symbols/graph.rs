//! The graph of definitions: an edge leads from code to what it may run or read.
//!
//! A name that nothing defines is a node too, so a definition that is removed or added still has its users.

use bytemuck::Contiguous;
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
    #[inline]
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

    /// The reverse of `key`, so a new part needs its rank in both.
    #[inline]
    fn from_key(key: u64) -> Self {
        let name = NameId(key as u32);
        match key >> 32 {
            0 => Self::Definition(name),
            1 => Self::Interface(name),
            2 => Self::Metadata(name),
            3 => Self::Effects,
            4 => Self::Loading,
            5 => Self::Namespace,
            6 => Self::Submodules,
            7 => Self::Collected,
            8 => Self::Everything,
            9 => Self::Text,
            _ => Self::Run,
        }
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

/// An edge without the file that it leads to, as one number. A graph has millions, and most of its time goes to sorting them.
///
/// From the highest bits down, it holds the part of `to`, the file and the part of `from`, the kind and the line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackedEdge(u128);

const PART_BITS: u32 = 36;
/// Files over 64 MiB are not read, so a line's number fits.
const LINE_BITS: u32 = 26;
/// That is 67 million nodes, and memory ends long before.
const FILE_BITS: u32 = 26;
const KIND_BITS: u32 = 4;
const _: () = assert!(EdgeKind::MAX_VALUE < 1 << KIND_BITS);
const _: () = assert!(2 * PART_BITS + FILE_BITS + KIND_BITS + LINE_BITS == u128::BITS);

impl PackedEdge {
    #[inline]
    pub fn new(Edge { to, from, kind, line }: Edge) -> Self {
        let fields = [
            (to.part.key(), PART_BITS),
            (from.file.index() as u64, FILE_BITS),
            (from.part.key(), PART_BITS),
            (kind as u64, KIND_BITS),
            (line.min((1 << LINE_BITS) - 1).into(), LINE_BITS),
        ];
        Self(fields.iter().fold(0, |packed, &(field, bits)| packed << bits | u128::from(field)))
    }

    #[inline]
    fn unpack(mut self, to: Symbol) -> Edge {
        let mut take = |bits: u32| {
            let field = self.0 as u64 & ((1 << bits) - 1);
            self.0 >>= bits;
            field
        };
        let line = take(LINE_BITS) as u32;
        let kind = EdgeKind::from_integer(take(KIND_BITS) as u8).unwrap_or(EdgeKind::Uses);
        let part = Part::from_key(take(PART_BITS));
        Edge { to, from: part.of(bytemuck::cast(take(FILE_BITS) as u32)), kind, line }
    }

    #[inline]
    fn target(self) -> u64 {
        (self.0 >> (u128::BITS - PART_BITS)) as u64
    }

    #[inline]
    fn without_line(self) -> u128 {
        self.0 >> LINE_BITS
    }
}

/// Code can make the same edge many times, and all batches are held at once.
pub fn without_repeats(mut batch: Vec<(Node, PackedEdge)>) -> Vec<(Node, PackedEdge)> {
    batch.sort_unstable();
    batch.dedup_by_key(|(file, edge)| (*file, edge.without_line()));
    batch.shrink_to_fit();
    batch
}

pub struct SymbolGraph {
    /// For each node of the file graph, the edges that lead into it, sorted.
    incoming: Vec<Vec<PackedEdge>>,
}

impl SymbolGraph {
    /// `count` is the number of nodes in the file graph.
    pub fn new(count: usize) -> Self {
        Self { incoming: vec![Vec::new(); count] }
    }

    /// Each edge comes with the file that it leads to. Of the edges of one kind between two symbols, only the one in the
    /// first line is kept.
    pub fn add(&mut self, batches: &[Vec<(Node, PackedEdge)>]) {
        let mut added = vec![0; self.incoming.len()];
        batches.iter().flatten().for_each(|(file, _)| added[file.index()] += 1);
        self.incoming.iter_mut().zip(&added).for_each(|(edges, added)| edges.reserve_exact(*added));
        batches.iter().flatten().for_each(|(file, edge)| self.incoming[file.index()].push(*edge));
        self.incoming.par_iter_mut().zip(added).filter(|(_, added)| *added > 0).for_each(|(edges, _)| {
            edges.sort_unstable();
            edges.dedup_by_key(|edge| edge.without_line());
        });
    }

    pub fn users(&self, symbol: Symbol) -> impl Iterator<Item = Edge> + use<'_> {
        let (all, part) = (&self.incoming[symbol.file.index()], symbol.part.key());
        let rest = &all[all.partition_point(|edge| edge.target() < part)..];
        rest.iter().take_while(move |edge| edge.target() == part).map(move |edge| edge.unpack(symbol))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_edge_comes_back_whole_with_its_first_line(
            parts in prop::array::uniform2((0..11u64, any::<u32>())),
            user in 0..1u32 << FILE_BITS,
            kind in 0..=EdgeKind::MAX_VALUE,
            line in 0..1u32 << LINE_BITS,
        ) {
            let [to, from] = parts.map(|(rank, name)| Part::from_key(rank << 32 | u64::from(name)));
            prop_assert_eq!([to, from].map(|part| part.key() >> 32), parts.map(|(rank, _)| rank));
            let (to, from) = (to.of(bytemuck::cast(0u32)), from.of(bytemuck::cast(user)));
            let edge = Edge { to, from, kind: EdgeKind::from_integer(kind).unwrap(), line };
            let mut graph = SymbolGraph::new(1);
            for edge in [Edge { line: u32::MAX, ..edge }, edge] {
                graph.add(&[vec![(to.file, PackedEdge::new(edge))]]);
            }
            prop_assert_eq!(Vec::from_iter(graph.users(to)), [edge]);
        }
    }
}
