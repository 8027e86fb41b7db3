//! The places in a module where an audit can seed a fault.

use std::collections::HashSet;
use std::ops::Range;

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    AssignmentPattern, BindingIdentifier, BindingPattern, Class, ClassElement, ClassHeritage, Declaration, Decorator,
    ExportDefaultDeclarationKind, Expression, FormalParameter, FunctionBody, ImportDeclarationSpecifier, PropertyKey,
    Statement,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;

use super::facts;
use crate::adapters::serve::faults::{self, Fault, FaultKind};

pub fn all(path: &str, text: &str) -> Vec<Fault> {
    let allocator = Allocator::default();
    let parsed = facts::parse(&allocator, path, text);
    if parsed.panicked || !parsed.diagnostics.is_empty() {
        return Vec::new();
    }
    let mut finder = Finder { text, faults: Vec::new() };
    finder.change_module(&parsed.program.body);
    finder.visit_program(&parsed.program);
    let mut faults = faults::distinct(finder.faults);
    // A module does not compile if `export { a }` outlives the declaration of `a`.
    let exported = exported_bindings(&parsed.program.body);
    faults.retain(|fault| {
        matches!(fault.kind, FaultKind::Reorder | FaultKind::MovedImport)
            || !exported.iter().any(|place| fault.range.contains(place))
    });
    faults
}

struct Finder<'a> {
    text: &'a str,
    faults: Vec<Fault>,
}

fn range(node: &impl GetSpan) -> Range<usize> {
    node.span().start as usize..node.span().end as usize
}

/// The span of an export leaves out the decorators that stand before `export`.
fn statement_range(statement: &Statement) -> Range<usize> {
    let decorator = match statement {
        Statement::ExportDeclaration(export) if let Declaration::ClassDeclaration(class) = &export.declaration => {
            class.decorators.first()
        }
        Statement::ExportDefaultDeclaration(export)
            if let ExportDefaultDeclarationKind::ClassDeclaration(class) = &export.declaration =>
        {
            class.decorators.first()
        }
        _ => None,
    };
    let own = range(statement);
    decorator.map_or(own.start, |decorator| own.start.min(range(decorator).start))..own.end
}

/// Semicolons keep code from running into its new neighbours where the source leaves them out.
fn separated(code: &str) -> String {
    format!(";{code};")
}

fn is_require(expression: &Expression) -> bool {
    match expression {
        Expression::CallExpression(call) => call.callee.is_specific_id("require") || is_require(&call.callee),
        Expression::StaticMemberExpression(member) => is_require(&member.object),
        _ => false,
    }
}

fn is_import(statement: &Statement) -> bool {
    match statement {
        Statement::VariableDeclaration(variables) => {
            variables.declarations.iter().all(|variable| variable.init.as_ref().is_some_and(is_require))
        }
        Statement::ExpressionStatement(line) => is_require(&line.expression),
        Statement::ImportDeclaration(_)
        | Statement::ExportAllDeclaration(_)
        | Statement::ExportFromDeclaration(_)
        | Statement::TSImportEqualsDeclaration(_) => true,
        _ => false,
    }
}

/// An assignment at the top level defines something too, as in `exports.a = …` and `A.prototype.b = …`.
fn is_definition(statement: &Statement) -> bool {
    match statement {
        Statement::ExpressionStatement(line) => matches!(line.expression, Expression::AssignmentExpression(_)),
        _ => statement.is_declaration() || statement.is_module_declaration(),
    }
}

/// The names that a statement lists between braces, to import or export them.
fn listed_names(statement: &Statement) -> Vec<Range<usize>> {
    match statement {
        Statement::ImportDeclaration(import) => {
            let names = import.specifiers.iter().flatten();
            names.filter(|name| matches!(name, ImportDeclarationSpecifier::ImportSpecifier(_))).map(range).collect()
        }
        Statement::ExportFromDeclaration(export) => export.specifiers.iter().map(range).collect(),
        Statement::ExportNamedDeclaration(export) => export.specifiers.iter().map(range).collect(),
        Statement::VariableDeclaration(variables)
            if let [variable] = &variables.declarations[..]
                && let BindingPattern::ObjectPattern(pattern) = &variable.id =>
        {
            pattern.properties.iter().map(range).collect()
        }
        _ => Vec::new(),
    }
}

/// The offsets at which the names in `export { … }` are declared.
fn exported_bindings(module: &[Statement]) -> Vec<usize> {
    struct Bindings<'a> {
        names: HashSet<&'a str>,
        places: Vec<usize>,
    }
    impl<'a> Visit<'a> for Bindings<'_> {
        fn visit_binding_identifier(&mut self, binding: &BindingIdentifier<'a>) {
            self.places.extend(self.names.contains(binding.name.as_str()).then(|| range(binding).start));
        }
    }
    let mut bindings = Bindings { names: HashSet::new(), places: Vec::new() };
    for statement in module {
        if let Statement::ExportNamedDeclaration(export) = statement {
            bindings.names.extend(export.specifiers.iter().map(|name| name.local.name().as_str()));
        }
    }
    module.iter().for_each(|statement| bindings.visit_statement(statement));
    bindings.places
}

impl Finder<'_> {
    fn add(&mut self, kind: FaultKind, node: &impl GetSpan, replacement: impl Into<String>) {
        self.faults.push(Fault::new(kind, range(node), replacement));
    }

    fn change_module(&mut self, module: &[Statement]) {
        let ranges: Vec<_> = module.iter().map(statement_range).collect();
        self.faults.extend(faults::swaps(FaultKind::Reorder, self.text, &ranges, separated));
        let ends = [ranges.first().map(|first| first.start), ranges.last().map(|last| last.end)];
        for (statement, own) in module.iter().zip(ranges) {
            let kind = if is_import(statement) {
                for end in ends.into_iter().flatten().filter(|end| ![own.start, own.end].contains(end)) {
                    let removal = Fault::new(FaultKind::MovedImport, own.clone(), ";");
                    self.faults.push(removal.and(end..end, separated(&self.text[own.clone()])));
                }
                FaultKind::RemovedImport
            } else if is_definition(statement) {
                FaultKind::RemovedDefinition
            } else {
                continue;
            };
            self.faults.push(Fault::new(kind, own, ";"));
            self.faults.extend(faults::removals(kind, &listed_names(statement)));
        }
    }

    /// The base gives way to `Object`, since `super` is a syntax error in a class that extends nothing.
    fn change_base(&mut self, heritage: &ClassHeritage) {
        let base = &heritage.expression;
        let removal = Fault::new(FaultKind::BaseClass, range(base), "Object");
        self.faults.push(match &heritage.type_arguments {
            Some(arguments) => removal.and(range(&**arguments), ""),
            None => removal,
        });
        // Mixins, as in `A(B(Base))`, are how a class has several bases.
        let (mut mixins, mut inner) = (Vec::new(), base);
        while let Expression::CallExpression(call) = inner
            && let [argument] = &call.arguments[..]
            && let Some(argument) = argument.as_expression()
        {
            self.add(FaultKind::BaseClass, inner, format!("({})", &self.text[range(argument)]));
            mixins.push(range(&call.callee));
            inner = argument;
        }
        self.faults.extend(faults::swaps(FaultKind::BaseClass, self.text, &mixins, |mixin| format!("({mixin})")));
    }

    fn change_value(&mut self, kind: FaultKind, value: &Expression) {
        let unlike = if value.is_undefined() { "null" } else { "undefined" };
        self.add(kind, value, self.other_constant(value).unwrap_or_else(|| unlike.into()));
    }

    fn other_constant(&self, expression: &Expression) -> Option<String> {
        match expression {
            Expression::NumericLiteral(number) => Some((number.value + 1.0).to_string()),
            Expression::BooleanLiteral(flag) => Some((!flag.value).to_string()),
            Expression::StringLiteral(_) => Some(format!("({} + 'X')", &self.text[range(expression)])),
            _ => None,
        }
    }
}

impl<'a> Visit<'a> for Finder<'_> {
    fn visit_function_body(&mut self, body: &FunctionBody<'a>) {
        let start = range(body).start + 1;
        self.faults.push(Fault::new(FaultKind::Raise, start..start, " throw new Error('seeded');"));
        walk::walk_function_body(self, body);
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        let members = &class.body.body;
        let ranges: Vec<_> = members.iter().map(range).collect();
        self.faults.extend(faults::swaps(FaultKind::Reorder, self.text, &ranges, separated));
        // The use of a private name that is not declared is a syntax error.
        let is_public = |member: &&ClassElement| !member.property_key().is_some_and(|key| key.is_private_identifier());
        members.iter().filter(is_public).for_each(|member| self.add(FaultKind::RemovedDefinition, member, ";"));
        class.heritage.iter().for_each(|heritage| self.change_base(heritage));
        walk::walk_class(self, class);
    }

    fn visit_decorators(&mut self, decorators: &oxc_allocator::Vec<'a, Decorator<'a>>) {
        let ranges: Vec<_> = decorators.iter().map(range).collect();
        self.faults.extend(faults::swaps(FaultKind::Decorator, self.text, &ranges, |code| format!("{code} ")));
        for decorator in decorators {
            self.add(FaultKind::Decorator, decorator, "");
            if let Expression::CallExpression(call) = &decorator.expression {
                let arguments = call.arguments.iter().filter_map(|argument| argument.as_expression());
                arguments.for_each(|argument| self.change_value(FaultKind::Decorator, argument));
            }
        }
        walk::walk_decorators(self, decorators);
    }

    fn visit_formal_parameter(&mut self, parameter: &FormalParameter<'a>) {
        parameter.initializer.iter().for_each(|default| self.change_value(FaultKind::Default, default));
        walk::walk_formal_parameter(self, parameter);
    }

    fn visit_assignment_pattern(&mut self, pattern: &AssignmentPattern<'a>) {
        self.change_value(FaultKind::Default, &pattern.right);
        walk::walk_assignment_pattern(self, pattern);
    }

    fn visit_property_key(&mut self, key: &PropertyKey<'a>) {
        // A quoted key cannot give way to a sum.
        if !matches!(key, PropertyKey::StringLiteral(_)) {
            walk::walk_property_key(self, key);
        }
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        match statement {
            Statement::IfStatement(branch) => {
                self.add(FaultKind::Condition, &branch.test, format!("!({})", &self.text[range(&branch.test)]))
            }
            Statement::ExpressionStatement(_) | Statement::ReturnStatement(_) | Statement::ThrowStatement(_) => {
                self.add(FaultKind::DeletedLine, statement, ";")
            }
            _ => {}
        }
        walk::walk_statement(self, statement);
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        if let Some(other) = self.other_constant(expression) {
            self.add(FaultKind::Constant, expression, other);
        }
        walk::walk_expression(self, expression);
    }
}

#[cfg(test)]
mod tests {
    use oxc_semantic::SemanticBuilder;

    use super::*;

    fn seeded(kind: FaultKind, text: &str) -> Vec<String> {
        all("a.ts", text).iter().filter(|fault| fault.kind == kind).map(|fault| fault.applied_to(text)).collect()
    }

    #[test]
    fn swaps_neighbours_in_a_module_and_a_class() {
        assert_eq!(
            seeded(FaultKind::Reorder, "a()\nclass B { c() {} d() {} }"),
            [";class B { c() {} d() {} };\n;a();", "a()\nclass B { ;d() {}; ;c() {}; }"]
        );
    }

    #[test]
    fn removes_definitions() {
        assert_eq!(
            seeded(FaultKind::RemovedDefinition, "exports.a = 1\nclass B { c() {} }"),
            [";\nclass B { c() {} }", "exports.a = 1\n;", "exports.a = 1\nclass B { ; }"]
        );
    }

    #[test]
    fn moves_and_removes_imports() {
        assert_eq!(
            seeded(FaultKind::MovedImport, "import 'a'\nconst b = require('b')"),
            [";\nconst b = require('b');import 'a';", ";const b = require('b');import 'a'\n;"]
        );
        assert_eq!(
            seeded(FaultKind::RemovedImport, "import a, { b, c } from 'd'"),
            [";", "import a, { c } from 'd'", "import a, { b } from 'd'"]
        );
    }

    #[test]
    fn changes_decorators_defaults_and_bases() {
        assert_eq!(
            seeded(FaultKind::Decorator, "@a @b(c) class D {}"),
            ["@b(c)  @a  class D {}", " @b(c) class D {}", "@a  class D {}", "@a @b(undefined) class D {}"]
        );
        assert_eq!(
            seeded(FaultKind::Default, "(a = 1, { b = c }) => a"),
            ["(a = 2, { b = c }) => a", "(a = 1, { b = undefined }) => a"]
        );
        let bases = ["Object", "(C(D))", "B((D))", "(C)((B)(D))"].map(|base| format!("class A extends {base} {{}}"));
        assert_eq!(seeded(FaultKind::BaseClass, "class A extends B(C(D)) {}"), bases);
    }

    #[test]
    fn every_fault_changes_the_source_and_leaves_it_valid() {
        let source = "#!/usr/bin/env node
'use strict'
import a, { type B, c as d, } from 'é'
import * as e from 'e' // The line ends here.
const { f, g = 1, ...h } = require('f')
export { i, j } from 'i'
;[1].forEach(k => k + 1)
;(() => ({ l: true, 'quoted': 1 }))()
@m @(n.o)('p', ...q)
export class R extends (S)<T> {
  #u = 1
  v = 2
  static {}
  constructor(@w() private x = (1, 2)) { super(); this.#u++ }
  @y async *z() { if (a) return; else throw 1 }
}
@m export default class extends A(B(C)) {}
function local() {}
interface Shape { size: 1 }
export { local, d }
export * from 'last'";
        for text in [source.to_owned(), source.replace('\n', "\r\n")] {
            let faults = all("a.ts", &text);
            assert!(!faults.is_empty());
            for fault in faults {
                let (allocator, seeded) = (Allocator::default(), fault.applied_to(&text));
                let parsed = facts::parse(&allocator, "a.ts", &seeded);
                let checked = SemanticBuilder::new().with_check_syntax_error(true).build(&parsed.program);
                assert!(seeded != text && parsed.diagnostics.is_empty() && checked.diagnostics.is_empty(), "{seeded}");
            }
        }
    }
}
