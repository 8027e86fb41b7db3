//! Functions and classes, with their decorators and docstrings.

use ruff_python_ast::comparable::{
    ComparableArguments, ComparableExpr, ComparableParameters, ComparableStmt, ComparableTypeParams,
};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use crate::adapters::python::symbols::models::MODELS;
use crate::adapters::python::symbols::operations::Operations;
use crate::adapters::python::symbols::scopes::dotted_path;
use crate::adapters::python::symbols::{entering, fixtures};
use crate::analysis::fingerprint::{fingerprint, mix};
use crate::analysis::symbols::summary::{EdgeKind, Kind, Reference, Role, Root, Verb};

use super::Reader;

/// The definition that stands for the `>>>` examples in a module's docstrings.
const EXAMPLES: &str = "(examples)";

impl<'a> Reader<'a> {
    pub(super) fn docstring(&mut self, name: &str, docstring: &'a ast::ExprStringLiteral) {
        let text = docstring.value.to_str();
        // Formatters indent docstrings anew.
        let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let margin = text.trim().lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
        let lines = Vec::from_iter(text.trim().lines().map(|line| line[indent(line).min(margin)..].trim_end()));
        mix(&mut self.summary.definitions.entry(name.into()).or_default().hashes.doc, lines);
        if text.contains(">>>") {
            let mut uses = self.uses(|uses| uses.code_in(text, docstring));
            uses.push(Reference::new(Root::Itself, "").used(EdgeKind::Uses, self.module.line(docstring)));
            self.define(EXAMPLES, Kind::Value).uses.extend(uses);
        }
    }

    pub(super) fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        let (name, line) = (function.name.as_str(), self.module.line(&function.name));
        let is_first = !self.summary.definitions.contains_key(name);
        let key = match self.class {
            Some(class) => self.summary.define_member(class, name, Kind::Function, line),
            None => {
                self.define(name, Kind::Function);
                name.into()
            }
        };
        let docstring = docstring_of(&function.body);
        docstring.into_iter().for_each(|text| self.docstring(&key, text));
        let body = &function.body[usize::from(docstring.is_some())..];
        let body = fingerprint(Vec::from_iter(body.iter().map(ComparableStmt::from)));

        let parameters = || function.parameters.iter();
        let annotations =
            parameters().filter_map(|parameter| parameter.annotation()).chain(function.returns.as_deref());
        let annotations = annotations.filter(|_| !self.defers_annotations && function.type_params.is_none());
        let (defaults, annotations) =
            (Vec::from_iter(parameters().filter_map(|it| it.default())), Vec::from_iter(annotations));
        let evaluated = self.uses(|uses| {
            defaults.iter().for_each(|default| uses.visit_expr(default));
            annotations.iter().for_each(|annotation| uses.visit_annotation(annotation));
        });
        let operations = self.operations(|it| defaults.iter().chain(&annotations).for_each(|part| it.visit_expr(part)));
        let signature = (
            (name, function.is_async, entering::is_generator(function), self.defers_annotations),
            ComparableParameters::from(&function.parameters),
            function.returns.as_ref().map(ComparableExpr::from),
            function.type_params.as_ref().map(ComparableTypeParams::from),
        );
        let of_class = self.class.map(|class| (class, self.summary.definitions[class].uses.len()));
        self.step(&[name], signature, evaluated, operations);
        // A method's defaults serve the method. Its class gets at them through that.
        if let Some((class, count)) = of_class {
            self.summary.definitions.entry(class.into()).or_default().uses.truncate(count);
        }
        let role = fixtures::role(self.module, function);
        self.decorate(name, &function.decorator_list, role == Role::Automatic);

        let mut uses = self.uses(|uses| uses.function(function));
        let is_plain = self.class.is_none() && function.decorator_list.is_empty();
        let may_read_docstring = !self.are_modelled(&function.decorator_list);
        let end = self.module.line(TextRange::empty(function.end()));
        let definition = self.summary.definitions.entry(key.clone()).or_default();
        let hashes = &mut definition.hashes;
        // No recording sees a function that is compiled to something else being entered.
        mix(if entering::is_compiled(function) { &mut hashes.interface } else { &mut hashes.body }, body);
        if !function.decorator_list.is_empty() {
            // A decorator may read the docstring and the types, at once or whenever the function is called.
            mix(&mut hashes.interface, may_read_docstring.then_some(hashes.doc));
            uses.push(Reference::local(key).used(EdgeKind::Uses, line));
        }
        definition.role = definition.role.max(role);
        definition.lines.push(self.module.line(function)..=end);
        definition.uses.extend(uses);
        if is_plain && is_first {
            definition.known_pure = Operations::of_function(function);
        }
        self.bound(name, is_plain, function);
    }

    fn are_modelled(&self, decorators: &[ast::Decorator]) -> bool {
        decorators.iter().all(|decorator| {
            let callee = decorator.expression.as_call_expr().map_or(&decorator.expression, |call| &call.func);
            dotted_path(callee)
                .and_then(|path| self.module.library_name(&path))
                .is_some_and(|name| MODELS.shared.allows(Verb::Decorate, &name))
        })
    }

    fn decorate(&mut self, name: &'a str, decorators: &'a [ast::Decorator], is_registered: bool) {
        for decorator in decorators.iter().rev().map(|decorator| &decorator.expression) {
            let uses = self.uses(|uses| uses.visit_expr(decorator));
            let operations = self.operations(|it| it.decorate(decorator)).filter(|_| !is_registered);
            self.step_with(name, ComparableExpr::from(decorator), uses, self.module.line(decorator), operations);
        }
    }

    pub(super) fn class(&mut self, class: &'a ast::StmtClassDef) {
        let name = class.name.as_str();
        let is_first = !self.summary.definitions.contains_key(name);
        self.define(name, Kind::Class);
        docstring_of(&class.body).into_iter().for_each(|text| self.docstring(name, text));
        self.class = Some(name);
        self.block(&class.body);
        self.class = None;
        let members = std::mem::take(&mut self.class_names);

        let is_built_in =
            |base: &&Expr| base.as_name_expr().is_some_and(|it| !self.module.scope.names.contains_key(it.id.as_str()));
        // With several bases, one may bring the constructor that another calls.
        let has_constructor =
            ["__init__", "__new__", "_generate_next_value_"].iter().any(|name| members.contains(name))
                || class.bases().iter().filter(|base| !is_built_in(base)).count() > 1;
        let inherit = |verb| self.operations(|it| it.inherit(class, verb));
        let creation = inherit(if has_constructor { Verb::InheritWithConstructor } else { Verb::Inherit });
        let as_base =
            [(Verb::Inherit, creation.clone()), (Verb::InheritWithConstructor, inherit(Verb::InheritWithConstructor))];
        let uses = self.uses(|uses| class.arguments.iter().for_each(|arguments| uses.visit_arguments(arguments)));
        let code = (
            class.arguments.as_ref().map(ComparableArguments::from),
            class.type_params.as_ref().map(ComparableTypeParams::from),
        );
        self.step_with(name, code, uses, self.module.line(&class.name), creation);
        self.decorate(name, &class.decorator_list, false);
        let bounds = self.uses(|uses| class.type_params.iter().for_each(|all| uses.visit_type_params(all)));
        let is_modelled = self.are_modelled(&class.decorator_list);
        let definition = self.summary.definitions.entry(name.into()).or_default();
        definition.uses.extend(bounds);
        if !is_modelled {
            mix(&mut definition.hashes.interface, definition.hashes.doc);
        }
        // A decorator of the project's own may give it such a hook.
        let has_hook = members.contains("__init_subclass__") || members.contains("__class_getitem__");
        if is_first && !has_hook && is_modelled {
            definition.known_pure = as_base.into_iter().filter_map(|(verb, needs)| Some((verb, needs?))).collect();
        }
        self.bound(name, class.decorator_list.is_empty(), class);
    }
}

pub(super) fn docstring_of(body: &[Stmt]) -> Option<&ast::ExprStringLiteral> {
    body.first()?.as_expr_stmt()?.value.as_string_literal_expr()
}
