//! Which names statements bind, and to what.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_source_file::LineIndex;
use ruff_text_size::Ranged;

use crate::analysis::symbols::resolve::{join, split};
use crate::analysis::symbols::summary::{Reference, Root};

/// One name of an import statement.
pub struct Imported<'a> {
    /// `*` for all.
    pub name: &'a str,
    pub meaning: Reference,
    pub loads: Reference,
}

pub fn imports(statement: &Stmt) -> Vec<Imported<'_>> {
    let reference = |specifier: &str, name: &str| Reference::new(Root::Specifier(specifier.into()), name);
    match statement {
        Stmt::Import(import) => Vec::from_iter(import.names.iter().map(|alias| {
            let top = split(&alias.name).0;
            let (name, module) = alias.asname.as_ref().map_or((top, top), |name| (name.as_str(), alias.name.as_str()));
            Imported { name, meaning: reference(module, ""), loads: reference(&alias.name, "") }
        })),
        Stmt::ImportFrom(import) => Vec::from_iter(import.names.iter().map(|alias| {
            let specifier = ".".repeat(import.level as usize) + import.module.as_ref().map_or("", |name| name.as_str());
            let meaning = reference(&specifier, alias.name.trim_start_matches('*'));
            Imported { name: alias.asname.as_ref().unwrap_or(&alias.name).as_str(), loads: meaning.clone(), meaning }
        })),
        _ => Vec::new(),
    }
}

/// The text of `a.b.c`.
pub fn dotted_path(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Name(name) => Some(name.id.to_string()),
        Expr::Attribute(attribute) => Some(dotted_path(&attribute.value)? + "." + &attribute.attr),
        _ => None,
    }
}

/// The names that a module or a function binds.
#[derive(Default)]
pub struct Scope<'a> {
    /// Each with what imports bind it to.
    pub names: BTreeMap<&'a str, Vec<Reference>>,
    pub parameters: BTreeSet<&'a str>,
    pub globals: BTreeSet<&'a str>,
    nonlocals: BTreeSet<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn new(parameters: Option<&'a ast::Parameters>, body: &'a [Stmt]) -> Self {
        let parameters: BTreeSet<_> = parameters.into_iter().flatten().map(|it| it.name().as_str()).collect();
        let names = parameters.iter().map(|name| (*name, Vec::new())).collect();
        let mut scope = Self { names, parameters, ..Self::default() };
        scope.visit_body(body);
        scope.names.retain(|name, _| !scope.globals.contains(name) && !scope.nonlocals.contains(name));
        scope
    }

    /// The full name of what a path means, if it starts at a name that an import binds here.
    pub fn imported(&self, path: &str) -> Option<String> {
        let (first, rest) = split(path);
        let Reference { root: Root::Specifier(module), path } = self.names.get(first)?.first()? else { return None };
        Some(join(&join(module, path), rest))
    }
}

impl<'a> Visitor<'a> for Scope<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. }) | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.names.entry(name).or_default();
            }
            Stmt::Import(_) | Stmt::ImportFrom(_) => {
                imports(statement).into_iter().for_each(|it| self.names.entry(it.name).or_default().push(it.meaning));
            }
            Stmt::Global(global) => self.globals.extend(global.names.iter().map(ast::Identifier::as_str)),
            Stmt::Nonlocal(nonlocal) => self.nonlocals.extend(nonlocal.names.iter().map(ast::Identifier::as_str)),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if !name.ctx.is_load() => _ = self.names.entry(&name.id).or_default(),
            Expr::Tuple(_) | Expr::List(_) | Expr::Starred(_) | Expr::Named(_) => visitor::walk_expr(self, expression),
            _ => {}
        }
    }
}

/// A module as a whole, for reading any part of it.
pub struct Module<'a> {
    pub scope: Scope<'a>,
    pub lines: LineIndex,
    /// The names of the parameters that its marks give values to. `None` if it has neither tests nor fixtures.
    pub parametrized: Option<BTreeSet<&'a str>>,
}

impl Module<'_> {
    pub fn line(&self, node: impl Ranged) -> u32 {
        self.lines.line_index(node.start()).get() as u32
    }

    /// The name under which a path from the top level would have a model.
    pub fn library_name(&self, path: &str) -> Option<String> {
        if self.scope.names.contains_key(split(path).0) {
            self.scope.imported(path)
        } else {
            Some(join("builtins", path))
        }
    }
}
