//! The finished graph, in a few flat arrays that are quick to save and to load.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::mentions::Mentions;
use super::node::{Import, Label, Node, NodeSet};
use crate::repo::cache::as_bytes;
use crate::repo::list::PathTable;

/// One list for each node.
#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Pod")]
struct Lists<T> {
    #[serde(with = "as_bytes")]
    ends: Vec<u32>,
    #[serde(with = "as_bytes")]
    items: Vec<T>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Imported(Label, Node);

#[inline]
fn span(ends: &[u32], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[index] as usize
}

impl<T> Lists<T> {
    fn new(lists: impl Iterator<Item = impl IntoIterator<Item = T>>) -> Self {
        let mut items = Vec::new();
        let ends = lists.map(|list| {
            items.extend(list);
            items.len() as u32
        });
        Self { ends: ends.collect(), items }
    }

    fn of(&self, node: Node) -> &[T] {
        &self.items[span(&self.ends, node.index())]
    }
}

/// Any number of strings for each node, each ended by NUL.
#[derive(Serialize, Deserialize)]
struct Texts {
    #[serde(with = "as_bytes")]
    ends: Vec<u32>,
    text: String,
}

impl Texts {
    fn new(lists: impl Iterator<Item = impl IntoIterator<Item = String>>) -> Self {
        let mut text = String::new();
        let ends = lists.map(|list| {
            list.into_iter().for_each(|item| text.extend([&item.replace('\0', ""), "\0"]));
            text.len() as u32
        });
        Self { ends: ends.collect(), text }
    }

    #[inline]
    fn of(&self, node: Node) -> &str {
        &self.text[span(&self.ends, node.index())]
    }
}

#[derive(Serialize, Deserialize)]
pub struct FileGraph {
    paths: Texts,
    /// The nodes that are files.
    #[serde(with = "as_bytes")]
    files: Vec<Node>,
    #[serde(skip)]
    places: PathTable,
    analysed: Vec<bool>,
    users: Lists<Node>,
    importers: Lists<Node>,
    /// Sorted by label.
    imports: Lists<Imported>,
    tests: Texts,
    steps: Texts,
    programs: Texts,
    pub mentions: Mentions,
    pub members: Vec<(String, Node)>,
    pub unparsed: BTreeSet<String>,
    /// Each list is sorted.
    tags: BTreeMap<String, Vec<Node>>,
}

impl From<Graph> for FileGraph {
    fn from(graph: Graph) -> Self {
        let Graph { mut nodes, files, mut mentions, members, unparsed, mut tags } = graph;
        tags.values_mut().for_each(|nodes| nodes.sort_unstable());
        mentions.finish();
        nodes.iter_mut().for_each(|node| node.imports.sort_unstable());
        Self {
            files: files.into_values().collect(),
            places: PathTable::default(),
            analysed: nodes.iter().map(|node| node.is_analysed).collect(),
            paths: Texts::new(nodes.iter_mut().map(|node| node.path.take())),
            users: Lists::new(nodes.iter_mut().map(|node| std::mem::take(&mut node.users))),
            importers: Lists::new(nodes.iter_mut().map(|node| std::mem::take(&mut node.importers))),
            imports: Lists::new(
                nodes.iter().map(|node| node.imports.iter().map(|&(label, used)| Imported(label, used))),
            ),
            tests: Texts::new(nodes.iter_mut().map(|node| std::mem::take(&mut node.tests))),
            steps: Texts::new(nodes.iter_mut().map(|node| std::mem::take(&mut node.steps))),
            programs: Texts::new(nodes.iter_mut().map(|node| std::mem::take(&mut node.programs))),
            mentions,
            members,
            tags,
            unparsed: unparsed.into_iter().collect(),
        }
    }
}

impl FileGraph {
    pub fn len(&self) -> usize {
        self.analysed.len()
    }

    pub fn find(&self, path: &str) -> Option<Node> {
        self.places
            .find(path, self.files.len(), |at| self.path(self.files[at]).unwrap_or_default())
            .map(|at| self.files[at])
    }

    pub fn path(&self, node: Node) -> Option<&str> {
        self.paths.of(node).strip_suffix('\0')
    }

    pub fn is_analysed(&self, node: Node) -> bool {
        self.analysed[node.index()]
    }

    pub fn tests(&self, node: Node) -> impl Iterator<Item = &str> {
        self.tests.of(node).split_terminator('\0')
    }

    pub fn steps(&self, node: Node) -> impl Iterator<Item = &str> {
        self.steps.of(node).split_terminator('\0')
    }

    pub fn programs(&self, node: Node) -> impl Iterator<Item = &str> {
        self.programs.of(node).split_terminator('\0')
    }

    /// What depends on it other than by importing or naming it.
    pub fn direct_users(&self, node: Node) -> impl Iterator<Item = Node> {
        self.users.of(node).iter().copied()
    }

    pub fn importers(&self, node: Node) -> impl Iterator<Item = Node> {
        self.importers.of(node).iter().copied()
    }

    pub fn imports(&self, node: Node) -> impl Iterator<Item = (Label, Node)> {
        self.imports.of(node).iter().map(|&Imported(label, used)| (label, used))
    }

    pub fn imported(&self, node: Node, how: Import) -> impl Iterator<Item = Node> + use<'_> {
        let (all, wanted) = (self.imports.of(node), Label::from(how));
        all[all.partition_point(|Imported(label, _)| *label < wanted)..]
            .iter()
            .take_while(move |Imported(label, _)| *label == wanted)
            .map(|Imported(_, used)| *used)
    }

    /// The nodes, and all that depend on them by imports.
    pub fn with_importers(&self, start: impl IntoIterator<Item = Node>) -> NodeSet {
        self.closure(start, |node| self.importers(node))
    }

    /// The nodes, and all that they import, however indirectly.
    pub fn with_imports(&self, start: impl IntoIterator<Item = Node>) -> NodeSet {
        self.closure(start, |node| self.imports(node).map(|(_, used)| used))
    }

    /// The nodes, and all that `next` leads to from them.
    pub fn closure<Next: Iterator<Item = Node>>(
        &self,
        start: impl IntoIterator<Item = Node>,
        next: impl Fn(Node) -> Next,
    ) -> NodeSet {
        let (mut seen, mut pending) = (NodeSet::new(self.len()), Vec::from_iter(start));
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                pending.extend(next(node));
            }
        }
        seen
    }

    /// Whether the node stands for the run of one test.
    pub fn is_run(&self, node: Node) -> bool {
        self.path(node).is_none() && self.imported(node, Import::Test).next().is_some()
    }

    pub fn run_of(&self, test: &str) -> Option<Node> {
        let is_its_run = |run: &Node| self.is_run(*run) && self.tests(*run).any(|own| own == test);
        self.importers(self.find(test)?).find(is_its_run)
    }

    /// Whether it is a file that only groups import, and that is a program or is named by a path.
    pub fn is_entry_point(&self, node: Node) -> bool {
        let is_named = |path| self.programs(node).next().is_some() || !self.mentions.hits(path).is_empty();
        self.importers(node).all(|user| self.path(user).is_none() && !self.is_run(user))
            && self.path(node).is_some_and(is_named)
    }

    /// Sorted.
    pub fn tagged(&self, tag: &str) -> &[Node] {
        self.tags.get(tag).map_or(&[], Vec::as_slice)
    }
}
