//! Divides a module into definitions, and the steps that run when it is imported.

mod assignments;
mod definitions;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use ruff_python_ast::comparable::{ComparableExpr, ComparableStmt};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, PySourceType, Stmt};
use ruff_source_file::LineIndex;
use ruff_text_size::Ranged;

use super::fixtures;
use super::models::MODELS;
use super::operations::{ADDING_METHODS, Operations};
use super::scopes::{Module, Scope, imports};
use super::uses::Uses;
use crate::adapters::python::facts::last_name;
use crate::analysis::fingerprint::{fingerprint, mix};
use crate::analysis::symbols::resolve::split;
use crate::analysis::symbols::summary::{
    Definition, EdgeKind, FileSummary, Kind, NameUse, Operation, Reference, Root, Step, Verb, distinct,
};
use definitions::docstring_of;

pub fn summarize(_: &str, text: &str) -> Option<FileSummary> {
    let parsed = ruff_python_parser::parse_unchecked_source(text, PySourceType::Python);
    if parsed.has_invalid_syntax() || declares_another_encoding(text) {
        return None;
    }
    let module = Module {
        scope: Scope::new(None, parsed.suite()),
        lines: LineIndex::from_source_text(text),
        parametrized: fixtures::parametrized(text, parsed.suite()),
    };
    let mut reader = Reader {
        module: &module,
        summary: FileSummary::default(),
        times_bound: BTreeMap::new(),
        fresh: BTreeSet::new(),
        exported: None,
        class: None,
        class_names: BTreeSet::new(),
        condition: Condition::default(),
        may_have_stopped: false,
        defers_annotations: false,
    };
    // The compiler warns of unknown escapes even in a docstring, and a project may turn warnings into errors.
    let strings =
        parsed.tokens().iter().filter(|token| token.string_flags().is_some_and(|flags| !flags.is_raw_string()));
    let escapes = strings.flat_map(|token| text[token.range()].split('\\').skip(1).map(|rest| rest.chars().next()));
    reader.summary.other_text = fingerprint(BTreeSet::from_iter(escapes.flatten().filter(|c| !"\r\n'\"".contains(*c))));
    if let Some(docstring) = docstring_of(parsed.suite()) {
        reader.define("__doc__", Kind::Value);
        reader.docstring("__doc__", docstring);
    }
    reader.block(parsed.suite());
    Some(reader.finish())
}

/// Under any encoding but UTF-8, even a comment can make the file unreadable.
fn declares_another_encoding(text: &str) -> bool {
    let comments = text.lines().take(2).filter(|line| line.trim_start().starts_with('#'));
    comments.filter_map(|line| line.split_once("coding:").or_else(|| line.split_once("coding="))).any(|(_, rest)| {
        let name = rest.trim_start().split([' ', '\t', ';', ':']).next().unwrap_or_default();
        !matches!(name.to_lowercase().as_str(), "utf-8" | "utf8" | "utf_8")
    })
}

struct Reader<'a> {
    module: &'a Module<'a>,
    summary: FileSummary,
    /// How often each top-level name has been bound so far.
    times_bound: BTreeMap<&'a str, usize>,
    /// The names of the functions, classes and collections that the module has made itself.
    fresh: BTreeSet<&'a str>,
    /// The names in `__all__`, if that is a plain list.
    exported: Option<BTreeSet<&'a str>>,
    /// The class whose body is being read, and what that body has bound so far.
    class: Option<&'a str>,
    class_names: BTreeSet<&'a str>,
    condition: Condition,
    may_have_stopped: bool,
    defers_annotations: bool,
}

/// What decides whether the statement being read runs.
#[derive(Clone, Default)]
struct Condition {
    /// It is 0 outside any `if` and `try`.
    hash: u64,
    uses: Vec<NameUse>,
}

impl<'a> Reader<'a> {
    fn block(&mut self, body: &'a [Stmt]) {
        for statement in body {
            let mark = self.summary.mark();
            self.statement(statement);
            self.summary.add_statement(mark, statement.start().into()..statement.end().into());
        }
    }

    fn uses(&self, read: impl FnOnce(&mut Uses<'a>)) -> Vec<NameUse> {
        Uses::of(self.module, read)
    }

    fn operations(&self, read: impl FnOnce(&mut Operations<'a>)) -> Option<Vec<Operation>> {
        Operations::of(&self.class_names, read)
    }

    /// Adds a step that is part of the top-level definitions of `names`, or in a class part of that class.
    fn step(&mut self, names: &[&'a str], code: impl Hash, mut uses: Vec<NameUse>, operations: Option<Vec<Operation>>) {
        uses.extend(self.condition.uses.iter().cloned());
        let own = || uses.iter().filter(|it| it.reference.root == Root::Scope).map(|it| it.reference.path.as_str());
        // A step means something else once it has moved past another binding of a name that it uses.
        let versions = Vec::from_iter(own().map(|path| self.times_bound.get(split(path).0)));
        let hash = fingerprint((self.class, code, self.condition.hash, versions));
        let mut libraries = own().filter_map(|path| self.module.library_name(path));
        self.may_have_stopped |= libraries.any(|name| MODELS.syntax.may_stop.has(&name));
        let names = self.class.as_ref().map_or(names, std::slice::from_ref);
        self.summary.add_step(names, Step { hash, uses: distinct(uses), operations });
    }

    /// A step that hands a definition to a decorator or a base.
    fn step_with(
        &mut self,
        name: &'a str,
        code: impl Hash,
        mut uses: Vec<NameUse>,
        at: u32,
        operations: Option<Vec<Operation>>,
    ) {
        uses.push(Reference::local(self.class.unwrap_or(name)).used(EdgeKind::Registers, at));
        self.step(&[name], (name, code), uses, operations);
    }

    /// Call it once the steps that make the name's value have been added.
    fn bound(&mut self, name: &'a str, is_fresh: bool, node: impl Ranged) {
        if self.class.is_some() {
            self.class_names.insert(name);
            return;
        }
        *self.times_bound.entry(name).or_default() += 1;
        if is_fresh && self.condition.hash == 0 {
            self.fresh.insert(name)
        } else {
            self.fresh.remove(name)
        };
        if name.starts_with("pytest_") || MODELS.runners.hooks.has(name) {
            self.step_with(name, (), Vec::new(), self.module.line(node), None);
        }
    }

    fn define(&mut self, name: &str, kind: Kind) -> &mut Definition {
        let definition = self.summary.define(name, kind);
        definition.is_public = true;
        definition
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::ClassDef(class) if self.class.is_none() => self.class(class),
            Stmt::Import(_) | Stmt::ImportFrom(_) if self.class.is_none() => self.import(statement),
            Stmt::Pass(_) => {}
            Stmt::Expr(line) if line.value.is_literal_expr() => {}
            Stmt::Expr(line)
                if let Expr::Call(call) = &*line.value
                    && let Expr::Attribute(method) = &*call.func
                    && ADDING_METHODS.contains(&method.attr.as_str())
                    && let Some(name) = self.fresh_name(&method.value)
                    && self.summary.definitions[name].kind == Kind::Value =>
            {
                let keywords = call.arguments.keywords.iter().map(|keyword| &keyword.value);
                self.amend(name, statement, &Vec::from_iter(call.arguments.args.iter().chain(keywords)));
            }
            Stmt::Assign(assign) => self.assignment(statement, &assign.targets, Some(&assign.value), None),
            Stmt::AnnAssign(assign) => {
                let targets = std::slice::from_ref(&*assign.target);
                self.assignment(statement, targets, assign.value.as_deref(), Some(&assign.annotation));
            }
            Stmt::TypeAlias(alias) => self.assignment(statement, std::slice::from_ref(&alias.name), None, None),
            Stmt::If(branch) => self.conditional(branch),
            Stmt::Try(attempt) => self.attempt(attempt),
            Stmt::ClassDef(_) => self.bind_all(statement, self.operations(|it| it.visit_stmt(statement))),
            _ => self.bind_all(statement, None),
        }
    }

    /// Takes a statement as one step, and as the definition of each name that it binds.
    fn bind_all(&mut self, statement: &'a Stmt, operations: Option<Vec<Operation>>) {
        let names = Vec::from_iter(Scope::new(None, std::slice::from_ref(statement)).names.into_keys());
        let mut uses = self.uses(|uses| uses.visit_stmt(statement));
        match self.class {
            // Whatever becomes an attribute of a class is told of that class, and may keep it.
            Some(class) => uses.push(Reference::local(class).used(EdgeKind::Registers, self.module.line(statement))),
            None => names.iter().for_each(|name| _ = self.define(name, Kind::Value)),
        }
        self.may_have_stopped |= statement.is_raise_stmt();
        self.step(&names, (self.defers_annotations, ComparableStmt::from(statement)), uses, operations);
        names.into_iter().for_each(|name| self.bound(name, false, statement));
    }

    fn under(&mut self, code: impl Hash, uses: &[NameUse]) {
        mix(&mut self.condition.hash, code);
        self.condition.uses.extend(uses.iter().filter(|it| !it.is_import()).cloned());
    }

    fn conditional(&mut self, branch: &'a ast::StmtIf) {
        let outer = self.condition.clone();
        let others = branch.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        for (test, body) in [(Some(&*branch.test), &branch.body)].into_iter().chain(others) {
            let code = || Vec::from_iter(body.iter().map(ComparableStmt::from));
            match test {
                Some(test) if last_name(test) == "TYPE_CHECKING" => mix(&mut self.summary.other_text, code()),
                Some(test) if is_main_test(test) && self.class.is_none() => {
                    let uses = self.uses(|uses| uses.visit_body(body));
                    let script = self.define("__main__", Kind::Value);
                    mix(&mut script.hashes.interface, code());
                    script.uses.extend(uses);
                }
                _ => {
                    let uses = self.uses(|uses| test.into_iter().for_each(|test| uses.visit_expr(test)));
                    let operations = self.operations(|it| test.into_iter().for_each(|test| it.visit_expr(test)));
                    self.step(&[], test.map(ComparableExpr::from), uses.clone(), operations);
                    self.under(test.map(ComparableExpr::from), &uses);
                    self.block(body);
                }
            }
        }
        self.condition = outer;
    }

    /// Which statements run depends on all that is tried.
    fn attempt(&mut self, attempt: &'a ast::StmtTry) {
        let outer = self.condition.clone();
        let tried = || attempt.body.iter().filter(|it| !it.is_function_def_stmt() && !it.is_class_def_stmt());
        let uses = self
            .uses(|uses| tried().filter(|it| imports(it).is_empty()).for_each(|statement| uses.visit_stmt(statement)));
        self.under(Vec::from_iter(tried().map(ComparableStmt::from)), &uses);
        self.block(&attempt.body);
        for ast::ExceptHandler::ExceptHandler(handler) in &attempt.handlers {
            let uses = self.uses(|uses| handler.type_.iter().for_each(|kind| uses.visit_expr(kind)));
            let code = (handler.type_.as_ref().map(ComparableExpr::from), handler.name.as_deref());
            self.step(
                &[],
                &code,
                uses.clone(),
                self.operations(|it| handler.type_.iter().for_each(|kind| it.visit_expr(kind))),
            );
            self.under(code, &uses);
            self.block(&handler.body);
        }
        for (label, body) in [("else", &attempt.orelse), ("finally", &attempt.finalbody)] {
            self.under(label, &[]);
            self.block(body);
        }
        self.condition = outer;
    }

    fn import(&mut self, statement: &'a Stmt) {
        let (line, is_conditional) = (self.module.line(statement), self.condition.hash != 0);
        let kind = if is_conditional || self.may_have_stopped { EdgeKind::MayImport } else { EdgeKind::Imports };
        for import in imports(statement) {
            let Root::Specifier(specifier) = import.loads.root.clone() else { continue };
            let (code, loads) =
                (fingerprint((import.name, &import.meaning, &import.loads)), import.loads.used(kind, line));
            if import.name == "*" {
                // It is both an effect, since it can rebind any name, and an import like the others.
                let listed = Reference::new(import.meaning.root, "__all__").used(EdgeKind::Lists, line);
                self.step(&[], code, vec![loads.clone()], None);
                self.step(&[], code, vec![loads, listed], Some(Vec::new()));
                self.summary.wildcards.push(specifier);
                continue;
            }
            self.defers_annotations |= (specifier.as_str(), import.name) == ("__future__", "annotations");
            let module = Reference::new(Root::Specifier(specifier), "");
            let operations =
                Vec::from_iter(is_conditional.then_some(Operation { verb: Verb::Import, reference: module }));
            self.define(import.name, Kind::Alias);
            self.step(
                &[import.name],
                code,
                vec![loads, import.meaning.used(EdgeKind::Aliases, line)],
                Some(operations),
            );
            self.bound(import.name, false, statement);
        }
    }

    fn finish(mut self) -> FileSummary {
        let (module, summary) = (self.module, &mut self.summary);
        for (name, definition) in &mut summary.definitions {
            // A wildcard import takes only the names that are listed.
            let is_listed = self.exported.as_ref().map(|names| names.contains(name.as_str()));
            mix(&mut definition.hashes.interface, is_listed.unwrap_or(!name.starts_with('_')) && definition.is_public);
            definition.uses = distinct(std::mem::take(&mut definition.uses));
        }
        let uses =
            summary.definitions.values().flat_map(|it| &it.uses).chain(summary.steps.iter().flat_map(|it| &it.uses));
        let mut libraries = uses
            .filter(|it| it.reference.path.contains("modules"))
            .filter_map(|it| module.library_name(&it.reference.path));
        summary.alters_imports = self.may_have_stopped || libraries.any(|name| name.starts_with("sys.modules"));
        self.summary
    }
}

fn is_main_test(test: &Expr) -> bool {
    let is_main = |other: &Expr| other.as_string_literal_expr().is_some_and(|text| text.value.to_str() == "__main__");
    test.as_compare_expr().is_some_and(|test| {
        last_name(&test.left) == "__name__" && test.ops[..] == [ast::CmpOp::Eq] && test.comparators.iter().any(is_main)
    })
}
