//! The chains from a change to its tests, as one graph.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;
use tamiz_actors::Plan;

use super::clean;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Between,
    Test,
    Changed,
}

#[derive(Serialize)]
struct Node<'a> {
    id: &'a str,
    kind: Kind,
}

/// A change to `from` affects `to`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Edge<'a> {
    from: &'a str,
    to: &'a str,
}

#[derive(Serialize)]
pub struct Graph<'a> {
    schema: u32,
    /// Sorted by id.
    nodes: Vec<Node<'a>>,
    edges: BTreeSet<Edge<'a>>,
}

impl<'a> Graph<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let (mut kinds, mut edges) = (BTreeMap::new(), BTreeSet::new());
        for test in plan.selected.iter().filter(|test| !test.is_shadow()) {
            kinds.insert(test.id.as_str(), Kind::Test);
            for reason in &test.reasons {
                let chain: Vec<_> = reason.path.iter().chain(&reason.via).chain([&test.id]).collect();
                for pair in chain.windows(2).filter(|pair| pair[0] != pair[1]) {
                    kinds.entry(pair[0]).or_insert(Kind::Between);
                    edges.insert(Edge { from: pair[0], to: pair[1] });
                }
            }
        }
        kinds.extend(plan.changed.iter().map(|path| (path.as_str(), Kind::Changed)));
        Self { schema: 1, nodes: kinds.into_iter().map(|(id, kind)| Node { id, kind }).collect(), edges }
    }

    pub fn dot(&self) -> String {
        let mut text = String::from("digraph change {\n  rankdir=LR;\n  node [shape=box];\n");
        for (number, node) in self.nodes.iter().enumerate() {
            let style = match node.kind {
                Kind::Between => "",
                Kind::Test => ", style=rounded",
                Kind::Changed => ", style=filled",
            };
            let label = clean(node.id).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
            let _ = writeln!(text, "  n{number} [label=\"{label}\"{style}];");
        }
        text.extend(self.numbered_edges().map(|(from, to)| format!("  n{from} -> n{to};\n")));
        text + "}\n"
    }

    pub fn mermaid(&self) -> String {
        let mut text = String::from("flowchart LR\n");
        for (number, node) in self.nodes.iter().enumerate() {
            let (open, close) = match node.kind {
                Kind::Between => ("[", "]"),
                Kind::Test => ("([", "])"),
                Kind::Changed => ("[[", "]]"),
            };
            // Mermaid reads HTML and Markdown in labels, so all but plain characters are entities.
            let escaped =
                |c: char| if c.is_alphanumeric() || " ./-".contains(c) { c.into() } else { format!("#{};", c as u32) };
            let label: String = clean(node.id).chars().map(escaped).collect();
            let _ = writeln!(text, "  n{number}{open}\"{label}\"{close}");
        }
        text.extend(self.numbered_edges().map(|(from, to)| format!("  n{from} --> n{to}\n")));
        text
    }

    fn numbered_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let number = |id: &str| self.nodes.partition_point(|node| node.id < id);
        self.edges.iter().map(move |edge| (number(edge.from), number(edge.to)))
    }
}
