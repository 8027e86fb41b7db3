//! Expressions that are evaluated on loading. One that can neither fail nor change anything is no effect.

use oxc_ast::ast::{Expression, ObjectPropertyKind};
use oxc_ast_visit::Visit;

use super::{Reader, code_of, member_path};
use crate::analysis::symbols::outline::{Reference, TOP, Use};

/// These neither call nor hand on what they are given.
const ONLY_HOLDING: [&str; 7] = ["Set", "Map", "WeakMap", "WeakSet", "Symbol", "Object.freeze", "Object.create"];

impl Reader {
    pub(super) fn eager(&mut self, expression: &Expression) {
        match expression.get_inner_expression() {
            Expression::ArrowFunctionExpression(_) | Expression::FunctionExpression(_) => {}
            Expression::TemplateLiteral(text) if text.expressions.is_empty() => {}
            Expression::UnaryExpression(operation) if operation.argument.is_number_literal() => {}
            Expression::BinaryExpression(operation) if operation.operator.is_arithmetic() && is_number(expression) => {}
            inner if inner.is_undefined() || (inner.is_literal() && !matches!(inner, Expression::RegExpLiteral(_))) => {
            }
            Expression::ArrayExpression(list) if list.elements.iter().all(|item| item.is_expression()) => {
                list.elements.iter().filter_map(|item| item.as_expression()).for_each(|item| self.eager(item));
            }
            Expression::ObjectExpression(object)
                if object
                    .properties
                    .iter()
                    .all(|property| property.as_property().is_some_and(|property| !property.computed)) =>
            {
                object
                    .properties
                    .iter()
                    .filter_map(ObjectPropertyKind::as_property)
                    .for_each(|property| self.eager(&property.value));
            }
            inner if let Some(path) = member_path(inner).filter(|path| self.bound.contains(&path[0])) => {
                // Reading a property may run a getter.
                let usage = if path.len() > 1 { Use::Uses } else { Use::Names };
                self.outline.top().references.push(Reference::local(path, usage));
            }
            inner => {
                self.outline.add_effect((code_of(expression), member_path(inner).is_some()));
                let call = match inner {
                    Expression::CallExpression(call) => Some((&call.callee, &call.arguments)),
                    Expression::NewExpression(new) => Some((&new.callee, &new.arguments)),
                    _ => None,
                };
                let only_holds = |callee| {
                    member_path(callee).is_some_and(|path| {
                        ONLY_HOLDING.contains(&path.join(".").as_str()) && !self.bound.contains(&path[0])
                    })
                };
                match call {
                    Some((callee, arguments))
                        if only_holds(callee)
                            && arguments.iter().all(|argument| {
                                matches!(
                                    argument.as_expression(),
                                    Some(Expression::ArrayExpression(_) | Expression::ObjectExpression(_))
                                )
                            }) =>
                    {
                        arguments
                            .iter()
                            .filter_map(|argument| argument.as_expression())
                            .for_each(|argument| self.eager(argument));
                    }
                    _ => self.note(TOP, |uses| uses.visit_expression(expression)),
                }
            }
        }
    }
}

fn is_number(expression: &Expression) -> bool {
    match expression.get_inner_expression() {
        Expression::BinaryExpression(operation) => {
            operation.operator.is_arithmetic() && is_number(&operation.left) && is_number(&operation.right)
        }
        inner => matches!(inner, Expression::NumericLiteral(_)),
    }
}
