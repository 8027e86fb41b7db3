//! The functions that can be called without a recorder seeing them entered.

use ruff_python_ast::helpers::ReturnStatementVisitor;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast};

use crate::adapters::python::facts::last_name;

fn decorator_names(function: &ast::StmtFunctionDef) -> impl Iterator<Item = &str> {
    let decorators = function.decorator_list.iter().map(|decorator| &decorator.expression);
    decorators.map(|decorator| last_name(decorator.as_call_expr().map_or(decorator, |factory| &factory.func)))
}

pub fn is_compiled(function: &ast::StmtFunctionDef) -> bool {
    let compilers = ["vectorize", "guvectorize", "script", "function", "kernel", "compile", "udf", "remote"];
    decorator_names(function).any(|name| name.contains("jit") || compilers.contains(&name))
}

/// Calling a generator does not enter it.
pub fn is_generator(function: &ast::StmtFunctionDef) -> bool {
    let mut returns = ReturnStatementVisitor::default();
    returns.visit_body(&function.body);
    returns.is_generator
}
