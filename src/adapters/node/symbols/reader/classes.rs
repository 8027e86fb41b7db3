//! A class and its methods.

use oxc_ast::ast::{Class, ClassElement, MethodDefinitionKind};
use oxc_ast_visit::Visit;
use oxc_span::GetSpan;

use super::{Reader, code, code_of};
use crate::adapters::node::symbols::operations;
use crate::analysis::fingerprint::mix;
use crate::analysis::symbols::summary::{EdgeKind, Kind, Reference};

impl Reader<'_> {
    pub(super) fn class(&mut self, name: &str, class: &Class) -> Vec<String> {
        self.summary.define(name, Kind::Class);
        let base = class.heritage.as_ref().map(|heritage| &heritage.expression);
        let mut evaluated = Vec::from_iter(base);
        let mut interface = vec![class.type_parameters.as_deref().map(code)];
        interface.extend(class.heritage.iter().map(|heritage| heritage.type_arguments.as_deref().map(code)));
        interface.extend(class.implements.iter().map(|implemented| Some(code(implemented))));
        interface.extend(class.decorators.iter().map(|decorator| Some(code(decorator))));
        let is_decorated = !class.decorators.is_empty() || class.body.body.iter().any(has_decorator);
        let mut runs_code = is_decorated;
        for element in &class.body.body {
            evaluated.extend(element.property_key().and_then(|key| key.as_expression()));
            match element {
                ClassElement::MethodDefinition(method)
                    if method.decorators.is_empty()
                        && method.kind != MethodDefinitionKind::Constructor
                        && !method.computed =>
                {
                    let (member, function) = (method.key.name().unwrap_or_default(), &method.value);
                    let key =
                        self.summary.define_member(name, &member, Kind::Function, self.module.line(element.span()));
                    mix(&mut self.definition(&key).hashes.body, code(&**function));
                    let shape =
                        (method.kind, method.r#static, method.key.is_private_identifier(), method.accessibility);
                    let signature = (operations::length(&function.params), function.r#async, function.generator);
                    interface.push(Some(format!("{member} {shape:?} {signature:?}")));
                    runs_code |= method.r#static && method.kind != MethodDefinitionKind::Method;
                    continue;
                }
                ClassElement::PropertyDefinition(field) if field.r#static => evaluated.extend(&field.value),
                ClassElement::MethodDefinition(_) | ClassElement::PropertyDefinition(_) => {}
                _ => runs_code |= element.r#static() || matches!(element, ClassElement::StaticBlock(_)),
            }
            interface.push(Some(code(element)));
        }
        let mut uses = self.uses(|uses| evaluated.iter().for_each(|part| uses.visit_expression(part)));
        // Its decorators, and its static code through `this`, can do anything with it. Its base cannot.
        let of_members = operations::of(self.module, evaluated.iter().skip(usize::from(base.is_some())).copied());
        if runs_code || of_members.is_none_or(|operations| !operations.is_empty()) {
            uses.push(Reference::local(name).used(EdgeKind::Registers, self.module.line(class.span)));
        }
        let operations = operations::of(self.module, evaluated.iter().copied()).filter(|_| !runs_code);
        self.step(&[name], Vec::from_iter(evaluated.into_iter().map(code_of)), uses, operations);
        let uses = self.uses(|uses| {
            uses.types_run = is_decorated;
            uses.visit_class(class);
            uses.has_this = false;
        });
        let definition = self.definition(name);
        mix(&mut definition.hashes.interface, (interface, class.r#abstract));
        definition.uses.extend(uses);
        vec![name.into()]
    }
}

fn has_decorator(element: &ClassElement) -> bool {
    let ClassElement::MethodDefinition(method) = element else { return element.has_decorator() };
    element.has_decorator() || method.value.params.items.iter().any(|parameter| !parameter.decorators.is_empty())
}
