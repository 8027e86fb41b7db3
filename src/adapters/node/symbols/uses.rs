//! What a piece of code refers to.

use oxc_ast::ast::{
    Argument, CallExpression, Expression, IdentifierReference, ImportExpression, JSXElement, JSXFragment,
    JSXMemberExpression, JSXMemberExpressionObject, MemberExpression, StringLiteral, TSType, ThisExpression,
};
use oxc_ast_visit::{Visit, walk};
use oxc_semantic::Scoping;
use oxc_span::{GetSpan, Span};
use ruff_source_file::LineIndex;

use crate::adapters::node::facts::last_name;
use crate::analysis::symbols::resolve::{join, split};
use crate::analysis::symbols::summary::{EdgeKind, NameUse, Reference, Root};

/// The definition that stands for whatever the compiler makes JSX call.
pub const JSX: &str = "(jsx)";

/// A module as a whole, for reading any part of it.
pub struct Module<'s> {
    pub scoping: &'s Scoping,
    pub lines: LineIndex,
}

impl Module<'_> {
    pub fn line(&self, span: Span) -> u32 {
        self.lines.line_index(span.start.into()).get() as u32
    }

    /// Whether a function or a block declares it, and not the module.
    pub fn is_local(&self, name: &IdentifierReference) -> bool {
        let symbol = name.reference_id.get().and_then(|reference| self.scoping.get_reference(reference).symbol_id());
        symbol.is_some_and(|symbol| self.scoping.symbol_scope_id(symbol) != self.scoping.root_scope_id())
    }
}

/// The start of `a.b['c']`, and its names joined by dots.
pub fn member_path<'e, 'a>(expression: &'e Expression<'a>) -> Option<(&'e IdentifierReference<'a>, String)> {
    match expression.get_inner_expression() {
        Expression::Identifier(name) => Some((name, name.name.to_string())),
        inner => path_of_member(inner.as_member_expression()?),
    }
}

pub fn path_of_member<'e, 'a>(member: &'e MemberExpression<'a>) -> Option<(&'e IdentifierReference<'a>, String)> {
    let name = member.static_property_name().filter(|name| !name.is_empty() && !name.contains('.'))?;
    member_path(member.object()).map(|(start, path)| (start, join(&path, name)))
}

/// The members of strings and collections that give only a number or a truth value, and call nothing.
const INSPECTING_MEMBERS: [&str; 7] = ["length", "size", "includes", "has", "indexOf", "startsWith", "endsWith"];

fn kind_of(path: &str, otherwise: EdgeKind) -> EdgeKind {
    if INSPECTING_MEMBERS.contains(&split(path).1) { EdgeKind::Inspects } else { otherwise }
}

pub struct Uses<'s> {
    module: &'s Module<'s>,
    pub found: Vec<NameUse>,
    /// Decorators can read types at run time.
    pub types_run: bool,
    pub has_this: bool,
    is_in_type: bool,
}

impl<'s> Uses<'s> {
    pub fn new(module: &'s Module<'s>) -> Self {
        Self { module, found: Vec::new(), types_run: false, has_this: false, is_in_type: false }
    }

    fn add(&mut self, reference: Reference, kind: EdgeKind, span: Span) {
        self.found.push(reference.used(kind, self.module.line(span)));
    }

    fn path(&mut self, start: &IdentifierReference, path: &str, kind: EdgeKind) {
        if self.module.is_local(start) || (self.is_in_type && !self.types_run) {
            return;
        }
        let export = match split(path) {
            ("module", rest) if matches!(split(rest).0, "exports" | "") => Some(split(rest).1),
            ("exports", rest) => Some(rest),
            _ => None,
        };
        export.into_iter().for_each(|export| self.add(Reference::new(Root::Itself, export), kind, start.span));
        self.add(Reference::local(path), kind, start.span);
    }

    fn module(&mut self, specifier: &Expression, kind: EdgeKind) {
        let text = match specifier {
            Expression::StringLiteral(text) => Some(text.value),
            Expression::TemplateLiteral(text) => text.single_quasi(),
            Expression::ImportExpression(import) => return self.module(&import.source, kind),
            _ => None,
        };
        if let Some(text) = text.filter(|text| !text.contains(' ')) {
            self.add(Reference::new(Root::Specifier(text.into()), ""), kind, specifier.span());
        }
    }
}

impl<'a> Visit<'a> for Uses<'_> {
    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.path(name, &name.name, EdgeKind::Uses);
    }

    fn visit_member_expression(&mut self, member: &MemberExpression<'a>) {
        match path_of_member(member) {
            Some((start, path)) => self.path(start, &path, kind_of(&path, EdgeKind::Uses)),
            None => walk::walk_member_expression(self, member),
        }
    }

    fn visit_jsx_member_expression(&mut self, member: &JSXMemberExpression<'a>) {
        match &member.object {
            JSXMemberExpressionObject::IdentifierReference(object) => {
                self.path(object, &join(&object.name, &member.property.name), EdgeKind::Uses)
            }
            _ => walk::walk_jsx_member_expression(self, member),
        }
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        let callee = member_path(&call.callee);
        let mut arguments = &call.arguments[..];
        if let (Some((_, path)), [object, Argument::StringLiteral(member), rest @ ..]) = (&callee, arguments)
            && matches!(path.as_str(), "vi.spyOn" | "jest.spyOn" | "sinon.spy" | "sinon.stub")
            && let Some((start, path)) = object.as_expression().and_then(member_path)
        {
            self.path(start, &join(&path, &member.value), EdgeKind::Uses);
            arguments = rest;
        }
        // Whatever takes a specifier, such as `require` or `vi.importActual`, may use all of that module.
        let name = last_name(&call.callee).to_lowercase();
        let mocks =
            name.contains("mock") && !name.starts_with("mockre") || matches!(name.as_str(), "module" | "proxyquire");
        let first = arguments.first().and_then(Argument::as_expression);
        first.into_iter().for_each(|it| self.module(it, if mocks { EdgeKind::Mocks } else { EdgeKind::Mentions }));
        match callee {
            Some((start, path)) => self.path(start, &path, kind_of(&path, EdgeKind::Calls)),
            None => self.visit_expression(&call.callee),
        }
        arguments.iter().for_each(|argument| self.visit_argument(argument));
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        self.module(&import.source, EdgeKind::Uses);
        walk::walk_import_expression(self, import);
    }

    /// A constant may hold a specifier, on its way to `import()`.
    fn visit_string_literal(&mut self, text: &StringLiteral<'a>) {
        if text.value.starts_with('.') && text.value.contains('/') && !self.is_in_type {
            self.add(Reference::new(Root::Specifier(text.value.into()), ""), EdgeKind::Mentions, text.span);
        }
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
        self.add(Reference::local(JSX), EdgeKind::Calls, element.span);
        walk::walk_jsx_element(self, element);
    }

    fn visit_jsx_fragment(&mut self, fragment: &JSXFragment<'a>) {
        self.add(Reference::local(JSX), EdgeKind::Calls, fragment.span);
        walk::walk_jsx_fragment(self, fragment);
    }
}
