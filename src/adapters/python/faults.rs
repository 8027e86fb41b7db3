//! The places in a module where an audit can seed a fault.

use std::ops::Range;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;

use crate::adapters::serve::faults::{Fault, FaultKind};

pub fn all(_: &str, text: &str) -> Vec<Fault> {
    let mut finder = Finder { text, faults: Vec::new() };
    ruff_python_parser::parse_module(text).iter().for_each(|parsed| finder.visit_body(parsed.suite()));
    finder.faults
}

struct Finder<'a> {
    text: &'a str,
    faults: Vec<Fault>,
}

fn range(node: &impl Ranged) -> Range<usize> {
    node.range().into()
}

fn is_docstring(statement: &Stmt) -> bool {
    statement.as_expr_stmt().is_some_and(|line| line.value.is_literal_expr())
}

impl Visitor<'_> for Finder<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            _ if is_docstring(statement) => return,
            Stmt::FunctionDef(function)
                if let Some(first) = function.body.iter().find(|statement| !is_docstring(statement)) =>
            {
                let start = range(first).start;
                let indent = self.text[..start].rsplit('\n').next().filter(|indent| indent.trim().is_empty());
                self.faults.extend(indent.map(|indent| {
                    Fault::new(FaultKind::Raise, start..start, format!("raise RuntimeError('seeded')\n{indent}"))
                }));
            }
            Stmt::If(branch) => self.faults.push(Fault::new(
                FaultKind::Condition,
                range(&*branch.test),
                format!(" not ({})", &self.text[range(&*branch.test)]),
            )),
            Stmt::Assign(_)
            | Stmt::AugAssign(_)
            | Stmt::AnnAssign(_)
            | Stmt::Expr(_)
            | Stmt::Return(_)
            | Stmt::Raise(_)
            | Stmt::Import(_)
            | Stmt::ImportFrom(_) => {
                self.faults.push(Fault::new(FaultKind::DeletedLine, range(statement), "pass"));
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        let own = &self.text[range(expression)];
        let other = match expression {
            Expr::NumberLiteral(number) => {
                number.value.as_int().and_then(|value| value.as_u16()).map(|value| (u64::from(value) + 1).to_string())
            }
            Expr::BooleanLiteral(flag) => Some(if flag.value { "False" } else { "True" }.into()),
            Expr::StringLiteral(_) => Some(format!("{own} 'X'")),
            Expr::FString(_) => return,
            _ => None,
        };
        self.faults.extend(other.map(|other| Fault::new(FaultKind::Constant, range(expression), other)));
        visitor::walk_expr(self, expression);
    }
}
