//! Reads the marks that order tests, or make one depend on another.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use serde::{Deserialize, Serialize};

use super::last_name;

/// What a file's marks for pytest-dependency, pytest-depends, pytest-order and pytest-ordering say.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OrderMarks {
    pub is_marked: bool,
    /// A mark can concern a test in another file.
    pub looks_outside: bool,
    /// The files that the marks name, or the ends of their paths.
    pub files: BTreeSet<String>,
}

impl OrderMarks {
    pub fn of(text: &str, body: &[Stmt]) -> Self {
        let mut marks = Self::default();
        if ["mark.depend", "mark.order", "mark.run", "pytest_dependency"].iter().any(|sign| text.contains(sign)) {
            marks.visit_body(body);
        }
        marks
    }

    fn note_call(&mut self, call: &ast::ExprCall) {
        let is_mark = call.func.as_attribute_expr().is_some_and(|attribute| last_name(&attribute.value) == "mark");
        let is_local = |scope: &ast::Keyword| {
            scope.value.as_string_literal_expr().is_some_and(|text| matches!(text.value.to_str(), "module" | "class"))
        };
        self.looks_outside |= match (is_mark, last_name(&call.func)) {
            (true, "order" | "run" | "depends") => true,
            (true, "dependency") | (false, "depends") => {
                call.arguments.args.len() > 2 || !call.arguments.find_keyword("scope").is_none_or(is_local)
            }
            _ => return,
        };
        self.is_marked = true;
    }
}

impl<'a> Visitor<'a> for OrderMarks {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Call(call) => self.note_call(call),
            Expr::Attribute(attribute) => self.is_marked |= attribute.attr.as_str() == "dependency",
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_string_literal(&mut self, literal: &'a ast::StringLiteral) {
        let file = literal.value.split("::").next().filter(|file| file.ends_with(".py"));
        self.files.extend(file.map(String::from));
    }
}
