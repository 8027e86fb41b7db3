//! What an expression does when it is evaluated, as far as that decides whether it has an effect.

use std::collections::BTreeSet;

use oxc_ast::ast::{
    Expression, FormalParameters, FunctionBody, ObjectProperty, PropertyKind, Statement, TSType, UnaryOperator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_semantic::IsGlobalReference;

use super::resolver::MODELS;
use super::uses::{Module, member_path};
use crate::analysis::symbols::summary::{Operation, Reference, Verb};

struct Operations<'s> {
    module: &'s Module<'s>,
    found: BTreeSet<Operation>,
    has_effect: bool,
}

/// `None` if evaluating them has an effect for certain.
pub fn of<'e, 'a: 'e>(
    module: &Module,
    expressions: impl IntoIterator<Item = &'e Expression<'a>>,
) -> Option<Vec<Operation>> {
    let mut operations = Operations { module, found: BTreeSet::new(), has_effect: false };
    expressions.into_iter().for_each(|expression| operations.visit_expression(expression));
    (!operations.has_effect).then(|| Vec::from_iter(operations.found))
}

/// Those of calling a function, if all that it does is to return an expression.
pub fn of_call(module: &Module, parameters: &FormalParameters, result: Option<&Expression>) -> Option<Vec<Operation>> {
    let is_plain = parameters.items.iter().all(|it| it.pattern.is_binding_identifier() && it.initializer.is_none());
    of(module, [result.filter(|_| is_plain)?])
}

/// What a function's `length` is.
pub fn length(parameters: &FormalParameters) -> usize {
    parameters.items.iter().take_while(|parameter| parameter.initializer.is_none()).count()
}

pub fn only_result<'e, 'a>(body: &'e FunctionBody<'a>) -> Option<&'e Expression<'a>> {
    let [Statement::ReturnStatement(only)] = &body.statements[..] else { return None };
    only.argument.as_ref()
}

impl Operations<'_> {
    fn add(&mut self, verb: Verb, path: String) {
        self.found.insert(Operation { verb, reference: Reference::local(path) });
    }

    /// Whether a literal or a global makes the value, so that it has no methods of the project's own.
    fn is_built_in(&self, value: &Expression) -> bool {
        match value.get_inner_expression() {
            Expression::CallExpression(call) => match member_path(&call.callee) {
                Some((start, _)) => start.is_global_reference(self.module.scoping),
                None => call.callee.as_member_expression().is_some_and(|method| self.is_built_in(method.object())),
            },
            inner => {
                inner.is_literal() || matches!(inner, Expression::ArrayExpression(_) | Expression::TemplateLiteral(_))
            }
        }
    }

    fn call(&mut self, callee: &Expression) {
        let method = callee.get_inner_expression().as_member_expression();
        let is_harmless =
            method.and_then(|it| it.static_property_name()).is_some_and(|name| MODELS.known_pure.methods.has(name));
        match (member_path(callee), method) {
            (Some((start, path)), _) if !self.module.is_local(start) => {
                self.add(if is_harmless { Verb::CallMethod } else { Verb::Call }, path)
            }
            (None, Some(method)) if is_harmless && self.is_built_in(method.object()) => {
                self.visit_expression(method.object())
            }
            _ => self.has_effect = true,
        }
    }
}

impl<'a> Visit<'a> for Operations<'_> {
    fn visit_expression(&mut self, expression: &Expression<'a>) {
        match expression {
            Expression::ArrowFunctionExpression(_) | Expression::FunctionExpression(_) => {}
            _ if let Some((start, path)) = member_path(expression) => {
                if !self.module.is_local(start) {
                    self.add(Verb::Read, path);
                }
            }
            Expression::CallExpression(call) => {
                self.call(&call.callee);
                // To freeze an object that has a name changes it for everyone.
                let is_named =
                    call.arguments.iter().filter_map(|it| it.as_expression()).any(|it| member_path(it).is_some());
                self.has_effect |= is_named && call.callee.is_specific_member_access("Object", "freeze");
                self.visit_arguments(&call.arguments);
            }
            Expression::NewExpression(new) => {
                self.call(&new.callee);
                self.visit_arguments(&new.arguments);
            }
            Expression::UnaryExpression(operation) if operation.operator == UnaryOperator::Delete => {
                self.has_effect = true
            }
            Expression::AssignmentExpression(_)
            | Expression::AwaitExpression(_)
            | Expression::ChainExpression(_)
            | Expression::ClassExpression(_)
            | Expression::ImportExpression(_)
            | Expression::ImportMeta(_)
            | Expression::JSXElement(_)
            | Expression::JSXFragment(_)
            | Expression::TaggedTemplateExpression(_)
            | Expression::ThisExpression(_)
            | Expression::UpdateExpression(_)
            | Expression::YieldExpression(_) => self.has_effect = true,
            _ => walk::walk_expression(self, expression),
        }
    }

    /// Reading an object with a getter runs code.
    fn visit_object_property(&mut self, property: &ObjectProperty<'a>) {
        self.has_effect |= property.kind != PropertyKind::Init;
        walk::walk_object_property(self, property);
    }

    fn visit_ts_type(&mut self, _: &TSType<'a>) {}
}
