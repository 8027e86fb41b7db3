//! Assignments: to a name, to `__all__`, or into something that the module has made.

use std::collections::BTreeSet;

use ruff_python_ast::comparable::ComparableStmt;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Stmt};

use crate::adapters::python::symbols::operations::is_display;
use crate::adapters::python::symbols::scopes::dotted_path;
use crate::analysis::symbols::summary::{EdgeKind, Kind, Reference, Verb};

use super::Reader;

impl<'a> Reader<'a> {
    pub(super) fn assignment(
        &mut self,
        statement: &'a Stmt,
        targets: &'a [Expr],
        value: Option<&'a Expr>,
        annotation: Option<&'a Expr>,
    ) {
        let is_name = |target: &&Expr| {
            target.is_name_expr() || target.as_tuple_expr().is_some_and(|tuple| tuple.iter().all(Expr::is_name_expr))
        };
        let evaluated = value.into_iter().chain(annotation.filter(|_| !self.defers_annotations));
        let evaluated = evaluated.chain(targets.iter().filter(|target| !is_name(target)));
        let operations = self.operations(|operations| evaluated.for_each(|part| operations.visit_expr(part)));
        match (targets, value) {
            _ if self.class.is_some() => self.bind_all(statement, operations),
            // A declaration binds nothing, but the module's `__annotations__` gain it.
            (_, None) if annotation.is_some() => {
                let uses = self.uses(|uses| uses.visit_stmt(statement));
                self.define("__annotations__", Kind::Value);
                self.step(&["__annotations__"], ComparableStmt::from(statement), uses, operations);
            }
            ([Expr::Name(name)], _) if name.id == "__all__" => self.exports(statement, value.and_then(strings)),
            ([Expr::Name(name)], Some(value)) if let Some(path) = dotted_path(value) => {
                let mut uses = self.uses(|uses| annotation.into_iter().for_each(|it| uses.visit_annotation(it)));
                uses.push(Reference::local(path).used(EdgeKind::Aliases, self.module.line(value)));
                self.define(&name.id, Kind::Alias);
                self.step(&[&name.id], ComparableStmt::from(statement), uses, operations);
                self.bound(&name.id, false, statement);
            }
            // As in `old = deprecated("1.0")(new)`, where the decorator may alter `new`.
            ([Expr::Name(name)], Some(Expr::Call(call)))
                if let ([only], []) = (&call.arguments.args[..], &call.arguments.keywords[..])
                    && let Some(subject) = self.fresh_name(only).filter(|_| call.func.is_call_expr()) =>
            {
                let uses = self.uses(|uses| uses.visit_stmt(statement));
                self.define(&name.id, Kind::Value);
                self.step(
                    &[&name.id, subject],
                    ComparableStmt::from(statement),
                    uses,
                    self.operations(|it| it.decorate(&call.func)),
                );
                self.bound(&name.id, false, statement);
            }
            ([Expr::Name(name)], Some(value)) => {
                self.bind_all(statement, operations);
                let callee = value.as_call_expr().and_then(|call| self.module.library_name(&dotted_path(&call.func)?));
                let is_collection =
                    matches!(callee.as_deref(), Some("builtins.dict" | "builtins.list" | "builtins.set"));
                if (is_display(value) || is_collection) && self.condition.hash == 0 {
                    self.fresh.insert(&name.id);
                }
                // If the steps that made it are pure too, it is a string or a collection.
                self.define(&name.id, Kind::Value).known_pure.push((Verb::CallMethod, Vec::new()));
            }
            ([Expr::Attribute(part)], Some(value)) if let Some(name) = self.fresh_name(&part.value) => {
                self.amend(name, statement, &[value])
            }
            ([Expr::Attribute(part)], Some(value))
                if part.attr.as_str() == "__doc__"
                    && let Some(class) = part.value.as_attribute_expr().and_then(|it| self.fresh_name(&it.value)) =>
            {
                self.amend(class, statement, &[value])
            }
            ([Expr::Subscript(item)], Some(value)) if let Some(name) = self.fresh_name(&item.value) => {
                self.amend(name, statement, &[&item.slice, value])
            }
            _ => self.bind_all(statement, operations),
        }
    }

    fn exports(&mut self, statement: &'a Stmt, names: Option<BTreeSet<&'a str>>) {
        let is_plain = self.condition.hash == 0 && !self.times_bound.contains_key("__all__");
        let Some(names) = names.filter(|_| is_plain) else { return self.bind_all(statement, None) };
        let line = self.module.line(statement);
        let uses = names.iter().map(|name| Reference::local(*name).used(EdgeKind::Lists, line)).collect();
        self.exported = Some(names);
        self.define("__all__", Kind::Value);
        self.step(&["__all__"], ComparableStmt::from(statement), uses, Some(Vec::new()));
        self.bound("__all__", false, statement);
    }

    pub(super) fn fresh_name(&self, expression: &'a Expr) -> Option<&'a str> {
        let name = expression.as_name_expr().filter(|_| self.class.is_none())?.id.as_str();
        self.fresh.contains(name).then_some(name)
    }

    /// To store in what the module has made is a part of making it. `parts` are what the statement evaluates.
    pub(super) fn amend(&mut self, name: &'a str, statement: &'a Stmt, parts: &[&'a Expr]) {
        let uses = self.uses(|uses| parts.iter().for_each(|part| uses.visit_expr(part)));
        let operations = self.operations(|it| parts.iter().for_each(|part| it.visit_expr(part)));
        self.step(&[name], ComparableStmt::from(statement), uses, operations);
        *self.times_bound.entry(name).or_default() += 1;
    }
}

fn strings(list: &Expr) -> Option<BTreeSet<&str>> {
    let (Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. })) = list else { return None };
    elts.iter().map(|item| Some(item.as_string_literal_expr()?.value.to_str())).collect()
}
