//! Expressions that are evaluated on import. One that can neither fail nor change anything is no effect.

use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Operator};

use super::uses::dotted_path;
use super::{Reader, traits};
use crate::adapters::python::facts::last_name;
use crate::analysis::symbols::outline::{Arguments, Handoff, Reference, Subject, TOP, Use, mix};

/// These neither call nor keep the functions and classes that they are given.
const ONLY_READING: [&str; 16] = [
    "TypeVar",
    "NewType",
    "ParamSpec",
    "partial",
    "partialmethod",
    "property",
    "staticmethod",
    "classmethod",
    "cast",
    "frozenset",
    "tuple",
    "isinstance",
    "issubclass",
    "hasattr",
    "field",
    "format",
];

impl<'a> Reader<'a> {
    pub(super) fn eager(&mut self, expression: &'a Expr) {
        match expression {
            _ if is_constant(expression) => {}
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().for_each(|item| self.eager(item))
            }
            Expr::Set(set) if set.elts.iter().all(is_constant) => {}
            Expr::Dict(dict) if dict.iter_keys().all(|key| key.is_some_and(is_constant)) => {
                dict.iter_values().for_each(|value| self.eager(value))
            }
            Expr::Lambda(lambda) => {
                let defaults =
                    lambda.parameters.iter().flat_map(|all| all.iter()).filter_map(|parameter| parameter.default());
                defaults.for_each(|default| self.eager(default));
            }
            _ if let Some(path) = dotted_path(expression)
                && self.is_bound(&path[0]) =>
            {
                self.name(path, Use::Names)
            }
            // As in `old = deprecated("1.0")(new)`.
            Expr::Call(call)
                if let ([only], []) = (&call.arguments.args[..], &call.arguments.keywords[..])
                    && let Some(path) = dotted_path(only)
                        .filter(|path| self.bound.contains(path[0].as_str()) && self.class.is_none())
                    && call.func.is_call_expr() =>
            {
                self.name(path.clone(), Use::Reads);
                self.hand_over(&call.func, Subject::Other(Reference::local(path, Use::Uses)));
            }
            _ => self.effect(expression),
        }
    }

    pub(super) fn annotation(&mut self, expression: &'a Expr) {
        if !self.defers_annotations {
            self.annotated(expression);
        }
    }

    /// A type, which is taken to be well formed if its names are bound.
    pub(super) fn annotated(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Subscript(generic) => {
                [&generic.value, &generic.slice].into_iter().for_each(|part| self.annotated(part))
            }
            Expr::BinOp(union)
                if union.op == Operator::BitOr
                    && !union.left.is_string_literal_expr()
                    && !union.right.is_string_literal_expr() =>
            {
                [&union.left, &union.right].into_iter().for_each(|part| self.annotated(part));
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().for_each(|item| self.annotated(item))
            }
            _ => self.eager(expression),
        }
    }

    pub(super) fn effect(&mut self, expression: &'a Expr) {
        let is_bound = dotted_path(expression).map(|path| self.is_bound(&path[0]));
        self.outline.add_effect((self.branch, is_bound, ComparableExpr::from(expression)));
        self.evaluate(expression);
    }

    /// Notes what an effect runs and reads.
    fn evaluate(&mut self, expression: &'a Expr) {
        let parts: Vec<&Expr> = match expression {
            _ if let Some(path) = dotted_path(expression) => return self.name(path, Use::Reads),
            Expr::Tuple(ast::ExprTuple { elts, .. })
            | Expr::List(ast::ExprList { elts, .. })
            | Expr::Set(ast::ExprSet { elts, .. }) => elts.iter().collect(),
            Expr::Dict(dict) => dict.iter_keys().flatten().chain(dict.iter_values()).collect(),
            Expr::Subscript(item) => vec![&item.value, &item.slice],
            Expr::BinOp(operation) => vec![&operation.left, &operation.right],
            Expr::Starred(starred) => vec![&starred.value],
            Expr::If(choice) => vec![&choice.test, &choice.body, &choice.orelse],
            Expr::Call(call) if ONLY_READING.contains(&last_name(&call.func)) => {
                let receiver = call.func.as_attribute_expr().map_or(&call.func, |attribute| &attribute.value);
                call.arguments
                    .args
                    .iter()
                    .chain(call.arguments.keywords.iter().map(|keyword| &keyword.value))
                    .chain([&**receiver])
                    .collect()
            }
            _ => return self.run(expression),
        };
        parts.into_iter().for_each(|part| self.evaluate(part));
    }

    fn run(&mut self, expression: &'a Expr) {
        self.note(TOP, |uses| uses.visit_expr(expression));
    }

    pub(super) fn hand_over(&mut self, wrapper: &'a Expr, subject: Subject) {
        let callee = wrapper.as_call_expr().map_or(wrapper, |factory| &factory.func);
        let path = dotted_path(callee).unwrap_or_default();
        let (args, keywords) = wrapper
            .as_call_expr()
            .map_or((&[][..], &[][..]), |factory| (&factory.arguments.args, &factory.arguments.keywords));
        let is_plain = path.first().is_some_and(|root| self.is_bound(root))
            && args.iter().all(is_constant)
            && keywords.iter().all(|keyword| keyword.arg.is_some() && is_constant(&keyword.value));
        let name = match &subject {
            Subject::Own(index) => self.outline.definitions[*index].name.clone(),
            Subject::Other(reference) => reference.path.join("."),
        };
        let (mut code, is_tame) = (self.branch, traits::only_wraps(wrapper));
        mix(&mut code, (name, ComparableExpr::from(wrapper)));
        if !is_plain {
            self.outline.add_effect(code);
            if is_tame {
                args.iter()
                    .chain(keywords.iter().map(|keyword| &keyword.value))
                    .for_each(|argument| self.evaluate(argument));
            } else {
                self.run(wrapper);
            }
        }
        // An accessor's decorator is the property of the same name.
        let path = if matches!(last_name(callee), "setter" | "getter" | "deleter") { Vec::new() } else { path };
        self.outline.top().words.extend(path.iter().skip(1).cloned());
        let keywords = keywords.iter().filter_map(|keyword| Some(keyword.arg.as_ref()?.to_string())).collect();
        self.outline.handoffs.push(Handoff {
            wrapper: Reference::local(path, Use::Uses),
            is_factory: wrapper.is_call_expr(),
            is_tame,
            subject,
            code,
            arguments: Arguments { positional: args.len(), keywords },
        });
    }

    fn name(&mut self, path: Vec<String>, usage: Use) {
        if !self.class_scope.contains(path[0].as_str()) || self.bound.contains(path[0].as_str()) {
            // An attribute of a value may be a property.
            self.outline.top().words.extend(path[1..].iter().filter(|name| !name.starts_with("__")).cloned());
            self.outline.top().references.push(Reference::local(path, usage));
        }
    }

    fn is_bound(&self, name: &str) -> bool {
        let is_built_in = ruff_python_stdlib::builtins::is_python_builtin(name, 9, false)
            || matches!(name, "__file__" | "__doc__" | "__name__");
        self.bound.contains(name) || self.class_scope.contains(name) || is_built_in
    }
}

fn is_constant(expression: &Expr) -> bool {
    let is_number = |operand: &Expr| {
        let is_text = operand.as_bin_op_expr().is_some_and(|operation| operation.right.is_string_literal_expr());
        operand.is_number_literal_expr()
            || (matches!(operand, Expr::BinOp(_) | Expr::UnaryOp(_)) && !is_text && is_constant(operand))
    };
    match expression {
        Expr::UnaryOp(operation) => operation.op == ast::UnaryOp::USub && is_number(&operation.operand),
        Expr::BinOp(operation) if operation.op == Operator::Add && operation.right.is_string_literal_expr() => {
            operation.left.is_string_literal_expr()
                || (operation.left.as_bin_op_expr().is_some_and(|left| left.right.is_string_literal_expr())
                    && is_constant(&operation.left))
        }
        Expr::BinOp(operation) => {
            matches!(operation.op, Operator::Add | Operator::Sub | Operator::Mult)
                && is_number(&operation.left)
                && is_number(&operation.right)
        }
        Expr::Tuple(tuple) => tuple.elts.iter().all(is_constant),
        _ => expression.is_literal_expr(),
    }
}
