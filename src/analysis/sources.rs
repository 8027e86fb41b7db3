//! Looks up the literals that a change gets to: where they stand, and which definitions hold them.

use std::rc::Rc;

use ruff_source_file::LineIndex;
use tamiz_actors::internal::Patterns;
use tamiz_actors::protocol::{Link, StaticDepsParams};

use super::files::literals::{self, HERE, Place, Places, UNKNOWN};
use super::files::walk::Code;
use super::files::{Import, Label, Literal, Node, NodeSet};
use super::symbols::effects::Effects;
use super::symbols::graph::{Part, Symbol};
use crate::repo::memo::Memo;
use crate::repo::paths;

pub struct Sources<'a> {
    effects: &'a Effects<'a>,
    params: &'a StaticDepsParams,
    /// Without this, each literal belongs to its whole file.
    pub by_name: bool,
    /// The files that name, and the files that are named.
    ignored: Vec<(Patterns, Patterns)>,
    literals: Memo<Node, Rc<Places>>,
    holders: Memo<Literal<'a>, Option<Vec<Symbol>>>,
    lines: Memo<Literal<'a>, u32>,
    /// All that import a file, however indirectly.
    importers: Memo<Node, Rc<NodeSet>>,
}

impl<'a> Sources<'a> {
    pub fn new(effects: &'a Effects<'a>, params: &'a StaticDepsParams) -> Self {
        let ignored =
            params.ignore_edges.iter().filter_map(|it| Patterns::new(&it.from).ok().zip(Patterns::new(&it.to).ok()));
        let (literals, holders, lines, importers) = Default::default();
        Self {
            effects,
            params,
            by_name: params.by_name,
            ignored: ignored.collect(),
            literals,
            holders,
            lines,
            importers,
        }
    }

    fn path(&self, file: Node) -> &str {
        self.effects.program.graph().path(file).unwrap_or_default()
    }

    fn places(&self, literal: Literal) -> Vec<Place> {
        let all = self.literals.get(&literal.file, || self.effects.program.store.literals(literal.file).into());
        all.iter().filter(|(text, _)| literal.stems_from(text)).flat_map(|(_, places)| places).copied().collect()
    }

    /// `None` if the literal may be used as soon as its file is imported.
    pub fn holders(&self, literal: Literal<'a>) -> Option<Vec<Symbol>> {
        self.holders.get(&literal, || self.find_holders(literal))
    }

    fn find_holders(&self, literal: Literal) -> Option<Vec<Symbol>> {
        let (file, store, mut holders) = (literal.file, self.effects.program.store, Vec::new());
        // Each of the two may have to parse the file.
        self.literals.get(&file, || rayon::join(|| store.literals(file), || store.get(file)).0.into());
        let summary = self.effects.program.summary(file)?;
        for Place { offset, .. } in self.places(literal) {
            let statement = summary.statements.iter().find(|statement| statement.bytes.contains(&offset))?;
            let steps = summary.steps.get(statement.steps.start as usize..statement.steps.end as usize)?;
            if statement.definitions.is_empty() || steps.iter().any(|step| self.effects.has_effect(file, step)) {
                return None;
            }
            holders.extend(statement.definitions.iter().map(|name| Part::Definition(*name).of(file)));
        }
        Some(holders).filter(|holders| !holders.is_empty())
    }

    fn line_of(&self, literal: Literal<'a>) -> u32 {
        let placed = || self.places(literal).iter().filter_map(|place| place.line).min();
        self.lines.get(&literal, || placed().or_else(|| self.search(literal)).unwrap_or(0))
    }

    /// In a file that no parser places literals in, the line of the longest piece that is spelled out will do.
    fn search(&self, literal: Literal) -> Option<u32> {
        let text = self.effects.program.store.repo.read_unnoted(self.path(literal.file))?;
        let pieces = literal.text.trim_start_matches(HERE).split(UNKNOWN).map(|piece| piece.trim_matches('/'));
        let piece = pieces.max_by_key(|piece| piece.len())?;
        let after = |marks: &[char]| text.match_indices(piece).find(|(at, _)| text[..*at].ends_with(marks));
        let offset = after(&['"', '\'']).or_else(|| after(&['/'])).map(|(at, _)| at).or_else(|| text.find(piece))?;
        Some(LineIndex::from_source_text(&text).line_index(offset.try_into().ok()?).get() as u32)
    }

    fn import(&self, user: Node, target: &str) -> Option<Link> {
        let (program, graph) = (self.effects.program, self.effects.program.graph());
        let (summary, used) = (program.summary(user)?, graph.find(target)?);
        let labels: Vec<Label> =
            graph.imports(user).filter(|(_, file)| *file == used).map(|(label, _)| label).collect();
        let uses = summary.steps.iter().flat_map(|step| &step.uses);
        let uses = uses.chain(summary.definitions.values().flat_map(|definition| &definition.uses));
        let imports =
            uses.filter(|it| program.resolver.labels(&it.reference).iter().any(|label| labels.contains(label)));
        let line = imports.map(|import| import.line).min()?;
        Some(Link { file: self.path(user).into(), line, kind: "imports".into(), target: target.into(), literal: None })
    }
}

impl<'a> Code<'a> for Sources<'a> {
    fn is_ignored(&self, literal: Literal, target: &str) -> bool {
        self.ignored.iter().any(|(from, to)| from.matches(self.path(literal.file)) && to.matches(target))
    }

    fn is_held(&self, user: Node, literal: Literal<'a>, cause: &str) -> bool {
        let graph = self.effects.program.graph();
        // A test runs whole, so there is nothing to gain in a file that nothing else imports.
        let is_shared = || graph.importers(user).any(|run| !graph.imported(run, Import::Test).any(|test| test == user));
        let importers = |file| self.importers.get(&file, || graph.with_importers([file]).into());
        // A test harness that lists the code which it imports is seldom spared by names, and takes all of them to judge.
        let is_harness = || {
            paths::is_among_tests(self.path(user))
                && !literal.is_program
                && !paths::is_code(literal.text)
                && graph.find(cause).is_some_and(|file| importers(file).contains(user))
        };
        self.by_name && user == literal.file && is_shared() && !is_harness() && self.holders(literal).is_some()
    }

    fn link(&self, user: Node, literal: Option<Literal<'a>>, target: &str) -> Option<Link> {
        let Some(literal) = literal else { return self.params.report_imports.then(|| self.import(user, target))? };
        Some(Link {
            file: self.path(literal.file).into(),
            line: self.line_of(literal),
            kind: if literal.is_program { "starts" } else { "names" }.into(),
            target: target.into(),
            literal: Some(literals::readable(literal.text)),
        })
    }
}
