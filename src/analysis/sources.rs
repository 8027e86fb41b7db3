//! Looks up the literals that a change gets to: where they stand, and which definitions hold them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use ruff_source_file::LineIndex;
use tamiz_actors::internal::Patterns;
use tamiz_actors::protocol::{Link, StaticDepsParams};

use super::files::literals::{HERE, Literals, UNKNOWN};
use super::files::walk::Code;
use super::files::{Import, Label, Literal, Node};
use super::symbols::effects::Effects;
use super::symbols::graph::{Part, Symbol};
use crate::repo::paths;

pub struct Sources<'a> {
    effects: &'a Effects<'a>,
    params: &'a StaticDepsParams,
    /// Without this, each literal belongs to its whole file.
    pub by_name: bool,
    /// The files that name, and the files that are named.
    ignored: Vec<(Patterns, Patterns)>,
    parsed: RefCell<HashMap<Node, Rc<Parsed>>>,
}

struct Parsed {
    text: String,
    lines: LineIndex,
    literals: Literals,
}

impl<'a> Sources<'a> {
    pub fn new(effects: &'a Effects<'a>, params: &'a StaticDepsParams) -> Self {
        let ignored =
            params.ignore_edges.iter().filter_map(|it| Patterns::new(&it.from).ok().zip(Patterns::new(&it.to).ok()));
        Self { effects, params, by_name: params.by_name, ignored: ignored.collect(), parsed: RefCell::default() }
    }

    fn path(&self, file: Node) -> &str {
        self.effects.program.graph().path(file).unwrap_or_default()
    }

    fn parsed(&self, file: Node) -> Rc<Parsed> {
        let (store, path) = (self.effects.program.store, self.path(file));
        let parse = || {
            let text = store.repo.read_unnoted(path).unwrap_or_default();
            let literals =
                if (store.syntax.reads)(path) { (store.syntax.literals)(path, &text) } else { Literals::default() };
            Rc::new(Parsed { lines: LineIndex::from_source_text(&text), text, literals })
        };
        Rc::clone(self.parsed.borrow_mut().entry(file).or_insert_with(parse))
    }

    /// `None` if the literal may be used as soon as its file is imported.
    pub fn holders(&self, literal: Literal) -> Option<Vec<Symbol>> {
        let (file, summary) = (literal.file, self.effects.program.summary(literal.file)?);
        let (mut holders, parsed) = (Vec::new(), self.parsed(file));
        for offset in parsed.literals.offsets(|text| literal.stems_from(text)) {
            let statement = summary.statements.iter().find(|statement| statement.bytes.contains(&offset))?;
            let steps = summary.steps.get(statement.steps.start as usize..statement.steps.end as usize)?;
            if statement.definitions.is_empty() || steps.iter().any(|step| self.effects.has_effect(file, step)) {
                return None;
            }
            holders.extend(statement.definitions.iter().map(|name| Part::Definition(*name).of(file)));
        }
        Some(holders).filter(|holders| !holders.is_empty())
    }

    fn line_of(&self, literal: Literal) -> u32 {
        let Parsed { text, lines, literals } = &*self.parsed(literal.file);
        let offsets = literals.offsets(|text| literal.stems_from(text)).into_iter();
        // In a file that no parser places literals in, the longest piece that is spelled out will do.
        let piece = || {
            literal
                .text
                .trim_start_matches(HERE)
                .split(UNKNOWN)
                .map(|piece| piece.trim_matches('/'))
                .max_by_key(|piece| piece.len())
        };
        let offset = offsets.filter(|offset| (*offset as usize) < text.len()).min();
        let after = |marks: &[char]| text.match_indices(piece()?).find(|(at, _)| text[..*at].ends_with(marks));
        let found = || after(&['"', '\'']).or_else(|| after(&['/'])).map(|(at, _)| at).or_else(|| text.find(piece()?));
        let offset = offset.or_else(|| found()?.try_into().ok());
        offset.map_or(0, |offset| lines.line_index(offset.into()).get() as u32)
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

impl Code for Sources<'_> {
    fn is_ignored(&self, literal: Literal, target: &str) -> bool {
        self.ignored.iter().any(|(from, to)| from.matches(self.path(literal.file)) && to.matches(target))
    }

    fn is_held(&self, user: Node, literal: Literal, cause: &str) -> bool {
        let graph = self.effects.program.graph();
        // A test runs whole, so there is nothing to gain in a file that nothing else imports.
        let is_shared = || graph.importers(user).any(|run| !graph.imported(run, Import::Test).any(|test| test == user));
        // A test harness that lists the code which it imports is seldom spared by names, and takes all of them to judge.
        let is_harness = || {
            paths::is_among_tests(self.path(user))
                && !literal.is_program
                && !paths::is_code(literal.text)
                && graph.find(cause).is_some_and(|file| graph.with_imports([user]).contains(file))
        };
        self.by_name && user == literal.file && is_shared() && !is_harness() && self.holders(literal).is_some()
    }

    fn link(&self, user: Node, literal: Option<Literal>, target: &str) -> Option<Link> {
        let Some(literal) = literal else { return self.params.report_imports.then(|| self.import(user, target))? };
        Some(Link {
            file: self.path(literal.file).into(),
            line: self.line_of(literal),
            kind: if literal.is_program { "starts" } else { "names" }.into(),
            target: target.into(),
            // A folded path spells the file's own name as three dots.
            literal: Some(literal.text.replace("/.../..", "").replace(HERE, ".").replace(char::is_control, "*")),
        })
    }
}
