//! Puts ways through the symbol graph into names, files and lines.

use std::collections::{BTreeMap, HashMap};

use tamiz_actors::protocol::Link;

use super::compare::Difference;
use super::graph::{Part, Symbol};
use super::reach::Reached;
use super::resolve::Program;
use super::summary::{EdgeKind, NameId};
use crate::analysis::chain::{DependencyChain, LONGEST_CHAIN};
use crate::analysis::files::Node;
use crate::repo::memo::Memo;

pub struct Explainer<'a> {
    program: Program<'a>,
    differences: &'a BTreeMap<Node, Difference>,
    /// For each module whose loaders all run, the changed file that is to blame.
    causes: HashMap<Node, Node>,
    /// Most ways share most of their symbols.
    names: Memo<Symbol, Option<&'a str>>,
}

impl<'a> Explainer<'a> {
    pub fn new(program: Program<'a>, differences: &'a BTreeMap<Node, Difference>, causes: HashMap<Node, Node>) -> Self {
        Self { program, differences, causes, names: Memo::default() }
    }

    pub fn path(&self, file: Node) -> &str {
        self.program.graph().path(file).unwrap_or_default()
    }

    fn name(&self, symbol: Symbol) -> Option<&str> {
        let id = symbol.part.name()?;
        self.names.get(&symbol, || {
            let changed = self.differences.get(&symbol.file).into_iter().flat_map(|it| it.definitions.keys());
            let present = self.program.summary(symbol.file).into_iter().flat_map(|it| it.definitions.keys());
            changed.chain(present).find(|name| NameId::of(name) == id).map(String::as_str)
        })
    }

    fn label(&self, symbol: Symbol) -> String {
        let path = self.path(symbol.file);
        self.name(symbol).map_or_else(|| path.into(), |name| [path, "::", name].concat())
    }

    pub fn chain(&self, reached: &Reached, symbol: Symbol) -> Option<DependencyChain> {
        let start = reached.start_of(symbol)?;
        let cause = self.causes.get(&start.file).filter(|_| start.part == Part::Effects).unwrap_or(&start.file);
        let mut chain = DependencyChain { cause: self.path(*cause).into(), ..DependencyChain::default() };
        let mut way: Vec<_> = reached.way(symbol).take(LONGEST_CHAIN).collect();
        way.reverse();
        let symbols = [start].into_iter().chain(way.iter().map(|edge| edge.from));
        for symbol in symbols.filter(|symbol| !self.path(symbol.file).is_empty()) {
            let path = self.path(symbol.file);
            if path != chain.cause && !chain.via.iter().any(|known| known == path) {
                chain.via.push(path.into());
            }
            if !matches!(symbol.part, Part::Namespace | Part::Submodules | Part::Collected | Part::Everything)
                || symbol == start
            {
                chain.definitions.push(self.label(symbol));
            }
        }
        chain.definitions.dedup();
        chain.links.extend(way.iter().filter(|edge| edge.line > 0).map(|edge| Link {
            file: self.path(edge.from.file).into(),
            line: edge.line,
            kind: verb(edge.kind).into(),
            target: self.label(edge.to),
            literal: None,
        }));
        Some(chain)
    }
}

fn verb(kind: EdgeKind) -> &'static str {
    match kind {
        EdgeKind::Calls => "calls",
        EdgeKind::Uses => "uses",
        EdgeKind::Inspects => "inspects",
        EdgeKind::Annotates => "annotates with",
        EdgeKind::Mentions => "mentions",
        EdgeKind::Lists => "needs",
        EdgeKind::Aliases => "refers to",
        EdgeKind::Imports => "imports",
        EdgeKind::Holds => "belongs with",
        EdgeKind::Registers => "registers",
        EdgeKind::MayImport => "may import",
        EdgeKind::Mocks => "mocks",
        EdgeKind::Requests => "requests",
    }
}
