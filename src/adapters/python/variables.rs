//! Follows values through variables, where that takes no more than reading the statements.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};

/// The names that a function assigns once, and that nothing else in it binds.
pub fn bound_once(function: &ast::StmtFunctionDef) -> impl Iterator<Item = &str> {
    #[derive(Default)]
    struct Bindings<'a>(HashMap<&'a str, usize>);
    impl<'a> Visitor<'a> for Bindings<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            if let Stmt::Global(ast::StmtGlobal { names, .. }) = statement {
                self.0.extend(names.iter().map(|name| (name.as_str(), 2)));
            }
            visitor::walk_stmt(self, statement);
        }

        fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
            self.0.insert(parameter.name.as_str(), 2);
        }

        fn visit_expr(&mut self, expression: &'a Expr) {
            match expression {
                Expr::Name(name) if name.ctx.is_store() => *self.0.entry(&name.id).or_default() += 1,
                _ => visitor::walk_expr(self, expression),
            }
        }
    }
    let mut bindings = Bindings::default();
    bindings.visit_parameters(&function.parameters);
    bindings.visit_body(&function.body);
    bindings.0.into_iter().filter(|(_, times)| *times == 1).map(|(name, _)| name)
}

/// The variable that a statement sets or adds to, with what it is given.
pub fn filled_list(statement: &Stmt) -> Option<(&str, &Expr)> {
    let (list, value) = match statement {
        Stmt::Assign(assign) if let [target] = &assign.targets[..] => (target, &*assign.value),
        Stmt::AnnAssign(assign) => (&*assign.target, assign.value.as_deref()?),
        Stmt::AugAssign(assign) => (&*assign.target, &*assign.value),
        Stmt::Expr(line) => {
            let call = line.value.as_call_expr()?;
            let method =
                call.func.as_attribute_expr().filter(|method| matches!(method.attr.as_str(), "append" | "extend"))?;
            (&*method.value, call.arguments.args.first()?)
        }
        _ => return None,
    };
    Some((list.as_name_expr()?.id.as_str(), value))
}

pub fn has_call(expression: &Expr) -> bool {
    any_over_expr(expression, &Expr::is_call_expr)
}

/// The variables whose names start with `start`, and those that are used only to fill them.
pub fn lists_within(start: &str, body: &[Stmt]) -> HashSet<String> {
    struct Names<'s> {
        start: &'s str,
        is_filling: bool,
        within: HashSet<String>,
        elsewhere: HashSet<String>,
    }
    impl Visitor<'_> for Names<'_> {
        fn visit_stmt(&mut self, statement: &Stmt) {
            let Some((list, value)) = filled_list(statement) else { return visitor::walk_stmt(self, statement) };
            self.is_filling = list.starts_with(self.start);
            self.within.extend(self.is_filling.then(|| list.into()));
            self.visit_expr(value);
            self.is_filling = false;
        }

        fn visit_expr(&mut self, expression: &Expr) {
            match expression {
                Expr::Name(name) if self.is_filling => _ = self.within.insert(name.id.to_string()),
                Expr::Name(name) => _ = self.elsewhere.insert(name.id.to_string()),
                _ => visitor::walk_expr(self, expression),
            }
        }
    }
    let mut names = Names { start, is_filling: false, within: HashSet::new(), elsewhere: HashSet::new() };
    names.visit_body(body);
    &names.within - &names.elsewhere
}
