//! Reads a JavaScript configuration without running it.
//!
//! Where the code chooses between values or passes them to a function, all of them are merged.
//! What cannot be known is null, and a regular expression is `{"regex": …}`.

use std::collections::{BTreeMap, HashMap};

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    ArrayExpressionElement, Declaration, Expression, ObjectExpression, ObjectPropertyKind, ReturnStatement, Statement,
    VariableDeclaration,
};
use oxc_ast_visit::{Visit, walk};
use serde_json::{Map, Value, json};

use super::facts::{self, last_name};
use super::package::{Package, split_specifier};
use super::probe::Probe;
use crate::analysis::files::literals::{HERE, UNKNOWN};
use crate::formats::values::{parse_json, parse_yaml};
use crate::repo::{Repo, paths};

const DEEPEST_IMPORT: usize = 4;

#[derive(Clone, Copy)]
pub struct Configs<'a> {
    pub repo: &'a Repo,
    pub probe: &'a Probe,
    pub packages: &'a BTreeMap<String, Package>,
}

impl Configs<'_> {
    /// What the file exports. Paths built from its own location start with `/`, the root.
    pub fn read(self, path: &str) -> Value {
        self.exports(path, 0).remove("default").unwrap_or_default()
    }

    /// Whether what the file exports is anything but one literal.
    pub fn is_computed(self, path: &str) -> bool {
        let (text, allocator) = (self.repo.read(path).unwrap_or_default(), Allocator::default());
        let mut finder = ComputedFinder(false);
        finder.visit_program(&facts::parse(&allocator, path, &text).program);
        finder.0
    }

    fn exports(self, path: &str, depth: usize) -> HashMap<String, Value> {
        let Some(text) = self.repo.read(path).filter(|_| depth <= DEEPEST_IMPORT) else { return HashMap::new() };
        if !super::is_source(path) {
            return HashMap::from([(
                "default".into(),
                parse_json(&text).or_else(|| parse_yaml(&text)).unwrap_or_default(),
            )]);
        }
        let allocator = Allocator::default();
        let mut module = Module {
            configs: self,
            folder: paths::parent(path),
            depth,
            names: HashMap::new(),
            returned: Value::Null,
            is_exclusion: false,
        };
        facts::parse(&allocator, path, &text).program.body.iter().for_each(|statement| module.statement(statement));
        module.names
    }
}

pub fn merge(into: Value, other: Value) -> Value {
    match (into, other) {
        (Value::Object(mut fields), Value::Object(more)) => {
            for (key, value) in more {
                let merged = merge(fields.remove(&key).unwrap_or_default(), value);
                fields.insert(key, merged);
            }
            Value::Object(fields)
        }
        (Value::Array(items), Value::Array(more)) => Value::Array([items, more].concat()),
        (known, Value::Null) | (known @ Value::Object(_), _) | (_, known) => known,
    }
}

struct ComputedFinder(bool);

impl<'a> Visit<'a> for ComputedFinder {
    fn visit_expression(&mut self, expression: &Expression<'a>) {
        match expression {
            Expression::AssignmentExpression(assignment) => self.visit_expression(&assignment.right),
            Expression::ObjectExpression(_) | Expression::ArrayExpression(_) => walk::walk_expression(self, expression),
            _ => self.0 |= !expression.is_literal(),
        }
    }
}

struct Module<'a> {
    configs: Configs<'a>,
    folder: &'a str,
    depth: usize,
    /// Variables and exports alike.
    names: HashMap<String, Value>,
    returned: Value,
    /// The value being read leaves tests out, so a choice in it counts for nothing.
    is_exclusion: bool,
}

/// Walks the body of a function, for what it declares and returns.
impl<'a> Visit<'a> for Module<'_> {
    fn visit_variable_declaration(&mut self, declaration: &VariableDeclaration<'a>) {
        for declarator in &declaration.declarations {
            if let (Some(name), Some(value)) = (declarator.id.get_identifier_name(), &declarator.init) {
                let value = self.value(value);
                self.names.insert(name.to_string(), value);
            }
        }
    }

    fn visit_return_statement(&mut self, statement: &ReturnStatement<'a>) {
        let value = statement.argument.as_ref().map(|argument| self.value(argument));
        self.returned = merge(self.returned.take(), value.unwrap_or_default());
    }
}

impl Module<'_> {
    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::ImportDeclaration(import) => {
                let exports = self.import(&import.source.value);
                for specifier in import.specifiers.iter().flatten() {
                    let name = specifier.local().name.to_string();
                    let value = exports.get(&name).or(exports.get("default")).cloned();
                    self.names.extend(value.map(|value| (name, value)));
                }
            }
            Statement::VariableDeclaration(declaration) => self.visit_variable_declaration(declaration),
            Statement::ExportDeclaration(export)
                if let Declaration::VariableDeclaration(declaration) = &export.declaration =>
            {
                self.visit_variable_declaration(declaration);
            }
            Statement::ExportDefaultDeclaration(export) => {
                let value = match export.declaration.as_expression() {
                    Some(expression) => self.value(expression),
                    None => {
                        self.returned_by(|module| module.visit_export_default_declaration_kind(&export.declaration))
                    }
                };
                self.names.insert("default".into(), value);
            }
            Statement::ExportFromDeclaration(export) => self.names.extend(self.import(&export.source.value)),
            Statement::ExpressionStatement(line)
                if let Expression::AssignmentExpression(assignment) = &line.expression =>
            {
                let Some(member) = assignment.left.as_member_expression() else { return };
                // `config.test.include = x` merges `{test: {include: x}}` into `config`.
                let mut value =
                    json!({member.static_property_name().unwrap_or_default(): self.value(&assignment.right)});
                let mut object = member.object();
                while let Expression::StaticMemberExpression(outer) = object {
                    (value, object) = (json!({outer.property.name.as_str(): value}), &outer.object);
                }
                let (name, value) = if last_name(object) == "module" {
                    ("default", value["exports"].take())
                } else {
                    (last_name(object), value)
                };
                let merged = merge(self.names.remove(name).unwrap_or_default(), value);
                self.names.insert(name.into(), merged);
            }
            Statement::IfStatement(choice) => {
                [&choice.consequent].into_iter().chain(&choice.alternate).for_each(|branch| self.statement(branch))
            }
            Statement::BlockStatement(block) => block.body.iter().for_each(|inner| self.statement(inner)),
            _ => {}
        }
    }

    fn import(&self, specifier: &str) -> HashMap<String, Value> {
        let path = paths::join(self.folder, specifier).filter(|_| specifier.starts_with('.'));
        let (name, subpath) = split_specifier(specifier);
        let shared = self
            .configs
            .packages
            .values()
            .filter(|package| package.name() == name)
            .flat_map(|package| package.entry_points(subpath));
        let file = path.into_iter().chain(shared).find_map(|path| self.configs.probe.files(&path).into_iter().next());
        file.map(|file| self.configs.exports(&file, self.depth + 1)).unwrap_or_default()
    }

    fn returned_by(&mut self, walk: impl FnOnce(&mut Self)) -> Value {
        let outer = self.returned.take();
        walk(self);
        std::mem::replace(&mut self.returned, outer)
    }

    fn value(&mut self, expression: &Expression) -> Value {
        match expression.get_inner_expression() {
            Expression::BooleanLiteral(flag) => flag.value.into(),
            Expression::NumericLiteral(number) => number.value.into(),
            Expression::StringLiteral(string) => string.value.as_str().into(),
            Expression::RegExpLiteral(regex) => json!({"regex": regex.regex.pattern.text.as_str()}),
            Expression::Identifier(name) if let Some(value) = self.names.get(name.name.as_str()) => value.clone(),
            Expression::ObjectExpression(object) => self.object(object),
            Expression::ArrayExpression(array) => {
                array.elements.iter().flat_map(|element| self.elements(element)).collect()
            }
            Expression::ConditionalExpression(_) | Expression::LogicalExpression(_) if self.is_exclusion => Value::Null,
            Expression::ConditionalExpression(choice) => {
                merge(self.value(&choice.alternate), self.value(&choice.consequent))
            }
            Expression::LogicalExpression(choice) => merge(self.value(&choice.right), self.value(&choice.left)),
            Expression::AwaitExpression(wait) => self.value(&wait.argument),
            Expression::ArrowFunctionExpression(arrow) if let Some(body) = arrow.get_expression() => self.value(body),
            function @ (Expression::ArrowFunctionExpression(_) | Expression::FunctionExpression(_)) => {
                self.returned_by(|module| module.visit_expression(function))
            }
            Expression::StaticMemberExpression(member)
                if let Some(field) = self.value(&member.object).get(member.property.name.as_str()) =>
            {
                field.clone()
            }
            whole @ Expression::CallExpression(call) => {
                let arguments: Vec<_> = call
                    .arguments
                    .iter()
                    .filter_map(|argument| argument.as_expression())
                    .map(|argument| self.value(argument))
                    .collect();
                match (last_name(&call.callee), &arguments[..]) {
                    ("require", [Value::String(specifier)]) => {
                        self.import(specifier).remove("default").unwrap_or_default()
                    }
                    ("join" | "resolve", [Value::String(first), rest @ ..]) if first.starts_with('/') => {
                        let rest: Option<Vec<_>> = rest.iter().map(Value::as_str).collect();
                        rest.and_then(|rest| paths::join(first, &rest.join("/"))).map(|path| format!("/{path}")).into()
                    }
                    _ if arguments.iter().any(|value| value.is_object() || value.is_array()) => {
                        arguments.into_iter().fold(self.value(&call.callee), merge)
                    }
                    _ => merge(self.value(&call.callee), self.text(whole)),
                }
            }
            other => self.text(other),
        }
    }

    fn text(&self, expression: &Expression) -> Value {
        let text = facts::fold(expression);
        match text.strip_prefix(HERE) {
            Some(rest) => paths::join(self.folder, rest).map(|path| format!("/{path}")).into(),
            None if text.starts_with(UNKNOWN) && !text.starts_with("**") => Value::Null,
            None => text.into(),
        }
    }

    fn elements(&mut self, element: &ArrayExpressionElement) -> Vec<Value> {
        match element {
            ArrayExpressionElement::SpreadElement(spread) => match self.value(&spread.argument) {
                Value::Array(items) => items,
                _ => vec![Value::Null],
            },
            _ => Vec::from_iter(element.as_expression().map(|item| self.value(item))),
        }
    }

    fn object(&mut self, object: &ObjectExpression) -> Value {
        let mut fields = Map::new();
        for property in &object.properties {
            match property {
                ObjectPropertyKind::SpreadProperty(spread) => {
                    fields.extend(self.value(&spread.argument).as_object().cloned().unwrap_or_default())
                }
                ObjectPropertyKind::ObjectProperty(field) => {
                    let Some(key) = field.key.static_name() else { continue };
                    let outer = std::mem::replace(&mut self.is_exclusion, facts::is_exclusion(&key));
                    fields.insert(key.to_string(), self.value(&field.value));
                    self.is_exclusion = outer;
                }
            }
        }
        Value::Object(fields)
    }
}
