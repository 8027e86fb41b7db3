//! What a piece of code refers to. A local name that hides a module's own is taken for that one too.

use oxc_ast::ast::{
    Argument, CallExpression, Expression, IdentifierReference, ImportExpression, JSXElement, JSXFragment,
    JSXMemberExpression, JSXMemberExpressionObject, MemberExpression, TSExternalModuleReference, TSType,
    ThisExpression,
};
use oxc_ast_visit::{Visit, walk};

use crate::adapters::node::facts::last_name;
use crate::analysis::symbols::outline::{ITSELF, Reference, Use};

#[derive(Default)]
pub struct Uses {
    pub references: Vec<Reference>,
    /// The names that stand only in types.
    pub types: Vec<String>,
    /// Decorators can read types at run time.
    pub types_run: bool,
    pub has_jsx: bool,
    pub has_this: bool,
    is_in_type: bool,
}

/// The names of `a.b['c']`.
pub fn member_path(expression: &Expression) -> Option<Vec<String>> {
    match expression.get_inner_expression() {
        Expression::Identifier(name) => Some(vec![name.name.to_string()]),
        inner => path_of_member(inner.as_member_expression()?),
    }
}

pub fn path_of_member(member: &MemberExpression) -> Option<Vec<String>> {
    let name = member.static_property_name()?;
    let mut path = member_path(member.object())?;
    path.push(name.into());
    Some(path)
}

impl Uses {
    fn path(&mut self, mut path: Vec<String>) {
        if self.is_in_type && !self.types_run {
            return self.types.push(path.swap_remove(0));
        }
        let own = match (path[0].as_str(), path.get(1).map(String::as_str)) {
            ("module", Some("exports")) => Some(2),
            ("exports", _) | ("module", None) => Some(1),
            ("eval", None) => return self.references.push(Reference::module(ITSELF, Use::Evaluates)),
            _ => None,
        };
        self.references.extend(
            own.map(|start| Reference { path: path[start..].to_vec(), ..Reference::module(ITSELF, Use::Uses) }),
        );
        self.references.push(Reference::local(path, Use::Uses));
    }

    fn module(&mut self, specifier: &Expression) {
        let text = match specifier {
            Expression::StringLiteral(text) => Some(text.value),
            Expression::TemplateLiteral(text) => text.single_quasi(),
            _ => None,
        };
        self.references.extend(text.map(|specifier| Reference::module(&specifier, Use::Uses)));
    }
}

impl<'a> Visit<'a> for Uses {
    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.path(vec![name.name.to_string()]);
    }

    fn visit_member_expression(&mut self, member: &MemberExpression<'a>) {
        match path_of_member(member) {
            Some(path) => self.path(path),
            None => walk::walk_member_expression(self, member),
        }
    }

    fn visit_jsx_member_expression(&mut self, member: &JSXMemberExpression<'a>) {
        match &member.object {
            JSXMemberExpressionObject::IdentifierReference(object) => {
                self.path(vec![object.name.to_string(), member.property.name.to_string()])
            }
            _ => walk::walk_jsx_member_expression(self, member),
        }
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        let name = last_name(&call.callee);
        if let ("spyOn" | "stub" | "spy" | "method", [object, Argument::StringLiteral(member), rest @ ..]) =
            (name, &call.arguments[..])
            && let Some(path) = object.as_expression().and_then(member_path)
        {
            self.visit_expression(&call.callee);
            self.path([path, vec![member.value.to_string()]].concat());
            return rest.iter().for_each(|argument| self.visit_argument(argument));
        }
        // Whatever takes a specifier, such as `require` or `vi.mock`, may use all of that module.
        call.arguments.first().and_then(Argument::as_expression).into_iter().for_each(|first| self.module(first));
        walk::walk_call_expression(self, call);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        self.module(&import.source);
        walk::walk_import_expression(self, import);
    }

    fn visit_ts_external_module_reference(&mut self, reference: &TSExternalModuleReference<'a>) {
        self.references.push(Reference::module(&reference.expression.value, Use::Uses));
    }

    fn visit_ts_type(&mut self, annotation: &TSType<'a>) {
        let outer = std::mem::replace(&mut self.is_in_type, true);
        walk::walk_ts_type(self, annotation);
        self.is_in_type = outer;
    }

    fn visit_this_expression(&mut self, _: &ThisExpression) {
        self.has_this = true;
    }

    fn visit_jsx_element(&mut self, element: &JSXElement<'a>) {
        self.has_jsx = true;
        walk::walk_jsx_element(self, element);
    }

    fn visit_jsx_fragment(&mut self, fragment: &JSXFragment<'a>) {
        self.has_jsx = true;
        walk::walk_jsx_fragment(self, fragment);
    }
}
