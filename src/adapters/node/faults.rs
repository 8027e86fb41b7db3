//! The places in a module where an audit can seed a fault.

use std::ops::Range;

use oxc_allocator::Allocator;
use oxc_ast::ast::{Expression, FunctionBody, Statement};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;

use super::facts;
use crate::adapters::serve::faults::{Fault, FaultKind};

pub fn all(path: &str, text: &str) -> Vec<Fault> {
    let (allocator, mut finder) = (Allocator::default(), Finder { text, faults: Vec::new() });
    finder.visit_program(&facts::parse(&allocator, path, text).program);
    finder.faults
}

struct Finder<'a> {
    text: &'a str,
    faults: Vec<Fault>,
}

fn range(node: &impl GetSpan) -> Range<usize> {
    node.span().start as usize..node.span().end as usize
}

impl<'a> Visit<'a> for Finder<'_> {
    fn visit_function_body(&mut self, body: &FunctionBody<'a>) {
        let start = range(body).start + 1;
        self.faults.push(Fault::new(FaultKind::Raise, start..start, " throw new Error('seeded');"));
        walk::walk_function_body(self, body);
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        match statement {
            Statement::IfStatement(branch) => self.faults.push(Fault::new(
                FaultKind::Condition,
                range(&branch.test),
                format!("!({})", &self.text[range(&branch.test)]),
            )),
            Statement::ExpressionStatement(_)
            | Statement::ReturnStatement(_)
            | Statement::ThrowStatement(_)
            | Statement::ImportDeclaration(_)
            | Statement::ExportAllDeclaration(_)
            | Statement::ExportFromDeclaration(_) => {
                self.faults.push(Fault::new(FaultKind::DeletedLine, range(statement), ";"));
            }
            _ => {}
        }
        walk::walk_statement(self, statement);
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        let other = match expression {
            Expression::NumericLiteral(number) => Some((number.value + 1.0).to_string()),
            Expression::BooleanLiteral(flag) => Some((!flag.value).to_string()),
            Expression::StringLiteral(_) => Some(format!("({} + 'X')", &self.text[range(expression)])),
            _ => None,
        };
        self.faults.extend(other.map(|other| Fault::new(FaultKind::Constant, range(expression), other)));
        walk::walk_expression(self, expression);
    }
}
