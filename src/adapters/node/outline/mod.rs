//! Divides a module into definitions, and sets apart what runs when it is loaded.

mod eager;
mod modules;
mod uses;

use std::collections::HashSet;

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    AssignmentExpression, AssignmentOperator, Class, ClassElement, Declaration, Expression, Function,
    MethodDefinitionKind, Statement, VariableDeclarator,
};
use oxc_ast_visit::Visit;
use oxc_codegen::{Codegen, CodegenOptions, Context, Gen};
use oxc_semantic::{ScopeFlags, SemanticBuilder};

use super::facts;
use crate::analysis::symbols::Syntax;
use crate::analysis::symbols::outline::{Definition, ITSELF, Kind, Outline, Reference, TOP, Use, mix};
use crate::repo::paths;
use uses::{Uses, member_path};

pub const SYNTAX: Syntax = Syntax {
    reads: |path| EXTENSIONS.contains(&paths::extension(path)),
    outline,
    locate,
    is_standard,
    has_submodules: false,
};
const EXPORTED: &str = "export ";
/// A comment with one of these speaks to a compiler, a bundler or a runner.
const PRAGMAS: [&str; 10] =
    ["@ts-", "@jsx", "@vite", "@jest", "@flow", "<reference", "webpack", "@module-tag", "__PURE__", "@babel"];
const EXTENSIONS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];

fn outline(path: &str, text: &str) -> Option<Outline> {
    let allocator = Allocator::default();
    let parsed = facts::parse(&allocator, path, text);
    let program = &parsed.program;
    // A name declared twice, even in a function, stops the whole file from loading.
    let is_valid = || SemanticBuilder::new().with_check_syntax_error(true).build(program).diagnostics.is_empty();
    if parsed.panicked || !parsed.diagnostics.is_empty() || !is_valid() {
        return None;
    }
    let mut reader =
        Reader { outline: Outline::new(EXPORTED), bound: HashSet::new(), mentioned: HashSet::new(), has_jsx: false };
    let comments = program.comments.iter().map(|comment| comment.span.source_text(text));
    // In JavaScript, a type checker reads documentation comments.
    let has_meaning = |comment: &&str| {
        PRAGMAS.iter().any(|pragma| comment.contains(pragma)) || (text.contains("@ts-check") && comment.contains('@'))
    };
    let directives = program.directives.iter().map(|directive| directive.directive.as_str());
    let hashbang = program.hashbang.as_ref().map(|line| line.value.as_str());
    mix(
        &mut reader.outline.top().header,
        Vec::from_iter(comments.filter(has_meaning).chain(directives).chain(hashbang)),
    );
    program.body.iter().for_each(|statement| reader.hoist(statement));
    program.body.iter().for_each(|statement| reader.statement(statement));
    Some(reader.finish())
}

fn locate(file: &str, specifier: &str) -> Vec<String> {
    let Some(place) = paths::join(paths::parent(file), specifier).filter(|_| specifier.starts_with('.')) else {
        return Vec::new();
    };
    let stem = place.strip_suffix(".js").unwrap_or(&place);
    let guesses =
        EXTENSIONS.iter().flat_map(|extension| [format!("{stem}.{extension}"), format!("{stem}/index.{extension}")]);
    [place.clone()].into_iter().chain(guesses).collect()
}

fn is_standard(specifier: &str) -> bool {
    specifier.starts_with("node:") || nodejs_built_in_modules::is_nodejs_builtin_module(specifier)
}

/// Code without its layout and comments.
fn printed(print: impl FnOnce(&mut Codegen)) -> String {
    let mut codegen = Codegen::new().with_options(CodegenOptions::minify());
    print(&mut codegen);
    codegen.into_source_text()
}

fn code(node: &impl Gen) -> String {
    printed(|codegen| node.print(codegen, Context::default()))
}

fn code_of(expression: &Expression) -> String {
    printed(|codegen| codegen.print_expression(expression))
}

struct Reader {
    outline: Outline,
    /// The names that can be evaluated so far.
    bound: HashSet<String>,
    /// Every name that the file refers to, in types too.
    mentioned: HashSet<String>,
    has_jsx: bool,
}

impl Reader {
    fn statement(&mut self, statement: &Statement) {
        if let Some(declaration) = statement.as_declaration() {
            return drop(self.declaration(declaration));
        }
        if let Some(declaration) = statement.as_module_declaration() {
            return self.module_declaration(declaration);
        }
        match statement {
            Statement::EmptyStatement(_) => {}
            Statement::ExpressionStatement(line)
                if let Expression::AssignmentExpression(assignment) = &line.expression
                    && self.assignment(assignment) => {}
            _ => {
                self.outline.add_effect(code(statement));
                self.note(TOP, |uses| uses.visit_statement(statement));
            }
        }
    }

    /// Returns the names that it declares.
    fn declaration(&mut self, declaration: &Declaration) -> Vec<String> {
        let name = declaration.id().map(|id| id.name.to_string());
        let text = match declaration {
            Declaration::VariableDeclaration(variables) => {
                let declare = |variable| self.variable(variable, variables.kind.as_str());
                return variables.declarations.iter().flat_map(declare).collect();
            }
            Declaration::FunctionDeclaration(function) => {
                self.function(name.as_deref().unwrap_or_default(), None, function);
                return Vec::from_iter(name);
            }
            Declaration::ClassDeclaration(class) => {
                self.class(name.as_deref().unwrap_or_default(), class);
                return Vec::from_iter(name);
            }
            Declaration::TSTypeAliasDeclaration(alias) => code(&**alias),
            Declaration::TSInterfaceDeclaration(interface) => code(&**interface),
            Declaration::TSEnumDeclaration(list) => {
                list.body.members.iter().flat_map(|member| &member.initializer).for_each(|value| self.eager(value));
                code(&**list)
            }
            Declaration::TSExternalModuleDeclaration(module) => code(&**module),
            Declaration::TSGlobalDeclaration(global) => code(&**global),
            Declaration::TSNamespaceDeclaration(namespace) => self.running(code(&**namespace), declaration),
            Declaration::TSImportEqualsDeclaration(import) => self.running(code(&**import), declaration),
        };
        let index = self.outline.define(name.as_deref().unwrap_or("declare"), Kind::Value, None);
        mix(&mut self.outline.definitions[index].header, text);
        self.note(index, |uses| uses.visit_declaration(declaration));
        self.bound.extend(name.clone());
        Vec::from_iter(name)
    }

    fn running(&mut self, text: String, declaration: &Declaration) -> String {
        self.outline.add_effect(&text);
        self.note(TOP, |uses| uses.visit_declaration(declaration));
        text
    }

    fn variable(&mut self, variable: &VariableDeclarator, keyword: &str) -> Vec<String> {
        let names: Vec<_> = variable.id.get_binding_identifiers().iter().map(|id| id.name.to_string()).collect();
        match (variable.id.get_identifier_name(), &variable.init) {
            _ if self.required(variable) => {}
            (Some(name), Some(value)) => {
                let index = self.value(&name, None, value);
                mix(
                    &mut self.outline.definitions[index].header,
                    (keyword, variable.type_annotation.as_deref().map(code)),
                );
                self.note(index, |uses| {
                    variable.type_annotation.iter().for_each(|annotation| uses.visit_ts_type_annotation(annotation))
                });
            }
            _ => {
                if variable.init.is_some() {
                    self.outline.add_effect(code(variable));
                    self.note(TOP, |uses| uses.visit_variable_declarator(variable));
                }
                for name in &names {
                    let index = self.outline.define(name, Kind::Value, None);
                    mix(&mut self.outline.definitions[index].header, (keyword, code(variable)));
                    self.note(index, |uses| uses.visit_variable_declarator(variable));
                }
            }
        }
        self.bound.extend(names.clone());
        names
    }

    fn value(&mut self, name: &str, owner: Option<usize>, value: &Expression) -> usize {
        let arity = match value.get_inner_expression() {
            Expression::ArrowFunctionExpression(arrow) => Some((arrow.params.items.len(), arrow.r#async, false)),
            // Coverage knows a function by its own name.
            Expression::FunctionExpression(function)
                if function.id.as_ref().is_none_or(|own| name.ends_with(own.name.as_str())) =>
            {
                Some((function.params.items.len(), function.r#async, function.generator))
            }
            _ => None,
        };
        self.eager(value);
        let index = self.outline.define(name, if arity.is_some() { Kind::Function } else { Kind::Value }, owner);
        let definition = &mut self.outline.definitions[index];
        mix(&mut definition.header, arity);
        mix(&mut definition.body, code_of(value));
        self.note(index, |uses| uses.visit_expression(value));
        index
    }

    fn function(&mut self, name: &str, owner: Option<usize>, function: &Function) -> usize {
        let index = self.outline.define(name, Kind::Function, owner);
        let definition = &mut self.outline.definitions[index];
        mix(&mut definition.header, (function.params.items.len(), function.r#async, function.generator));
        mix(&mut definition.body, code(function));
        self.note(index, |uses| uses.visit_function(function, ScopeFlags::Function));
        index
    }

    fn class(&mut self, name: &str, class: &Class) {
        let index = self.outline.define(name, Kind::Class, None);
        let base = class.heritage.as_ref().map(|heritage| &heritage.expression);
        base.iter().for_each(|base| self.eager(base));
        self.bound.insert(name.into());
        let mut header = vec![base.map(code_of), class.type_parameters.as_deref().map(code)];
        header.extend(class.heritage.iter().map(|heritage| heritage.type_arguments.as_deref().map(code)));
        header.extend(class.implements.iter().map(|interface| Some(code(interface))));
        let effects = self.outline.effects;
        class.decorators.iter().for_each(|decorator| self.outline.add_effect(code(decorator)));
        for element in &class.body.body {
            match element {
                ClassElement::MethodDefinition(method)
                    if method.decorators.is_empty()
                        && method.kind != MethodDefinitionKind::Constructor
                        && !method.computed =>
                {
                    let name = method.key.name().unwrap_or_default();
                    let member = self.function(&name, Some(index), &method.value);
                    mix(
                        &mut self.outline.definitions[member].header,
                        (
                            method.kind as u8,
                            method.r#static,
                            method.key.is_private_identifier(),
                            method.accessibility.map(|level| level as u8),
                        ),
                    );
                    continue;
                }
                ClassElement::PropertyDefinition(field) if field.r#static => {
                    field.value.iter().for_each(|value| self.eager(value))
                }
                ClassElement::StaticBlock(_) => self.outline.add_effect(code(element)),
                _ => {}
            }
            element.property_key().and_then(|key| key.as_expression()).into_iter().for_each(|key| self.eager(key));
            if element.has_decorator() {
                self.outline.add_effect(code(element));
            }
            header.push(Some(code(element)));
        }
        mix(&mut self.outline.definitions[index].header, (header, class.r#abstract));
        let is_decorated = !class.decorators.is_empty() || class.body.body.iter().any(ClassElement::has_decorator);
        // Its decorators, and its static code through `this`, can do anything with it.
        let has_static_code =
            class.body.body.iter().any(|element| element.r#static() || matches!(element, ClassElement::StaticBlock(_)));
        if self.outline.effects > effects && (is_decorated || has_static_code) {
            self.outline.top().references.push(Reference::local(vec![name.into()], Use::Uses));
        }
        self.note(index, |uses| {
            uses.types_run = is_decorated;
            uses.visit_class(class);
        });
    }

    /// Takes an assignment that only adds to the exports, or to a function or class of this file.
    fn assignment(&mut self, assignment: &AssignmentExpression) -> bool {
        let target = assignment.left.as_member_expression().and_then(uses::path_of_member);
        let Some(path) = target.filter(|_| assignment.operator == AssignmentOperator::Assign) else { return false };
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        match path[..] {
            ["module", "exports"] => self.replace_exports(&assignment.right),
            ["exports", name] | ["module", "exports", name] => {
                _ = self.value(&format!("{EXPORTED}{name}"), None, &assignment.right)
            }
            [owner, name] | [owner, "prototype", name] if name != "prototype" && self.bound.contains(owner) => {
                let is_own =
                    |index: &usize| matches!(self.outline.definitions[*index].kind, Kind::Function | Kind::Class);
                let Some(owner) = self.outline.find(owner).filter(is_own) else { return false };
                let member = self.value(name, Some(owner), &assignment.right);
                mix(&mut self.outline.definitions[member].header, path.len());
            }
            _ => return false,
        }
        true
    }

    fn note(&mut self, index: usize, read: impl FnOnce(&mut Uses)) {
        let mut uses = Uses::default();
        read(&mut uses);
        let definition = &mut self.outline.definitions[index];
        // Called on the module's exports, `this` is those.
        if uses.has_this && definition.owner.is_none() && definition.kind != Kind::Class && index != TOP {
            uses.references.push(Reference::module(ITSELF, Use::Uses));
        }
        uses.references.sort_unstable();
        uses.references.dedup();
        self.has_jsx |= uses.has_jsx;
        self.mentioned
            .extend(uses.references.iter().filter_map(|reference| reference.path.first().cloned()).chain(uses.types));
        definition.references.append(&mut uses.references);
    }

    fn finish(mut self) -> Outline {
        // The compiler turns JSX into calls of an import that the code need not name.
        let is_factory = |alias: &&Definition| {
            self.has_jsx
                && alias.kind == Kind::Alias
                && !alias.name.starts_with(EXPORTED)
                && (!self.mentioned.contains(&alias.name)
                    || matches!(alias.name.as_str(), "React" | "h" | "jsx" | "createElement" | "Fragment"))
        };
        let factories: Vec<_> = self
            .outline
            .definitions
            .iter()
            .filter(is_factory)
            .map(|alias| Reference::local(vec![alias.name.clone()], Use::Uses))
            .collect();
        self.outline.top().references.extend(factories);
        if self.outline.find(modules::ALL_EXPORTS).is_some() {
            for export in self.outline.definitions.iter_mut().filter(|definition| definition.name.starts_with(EXPORTED))
            {
                export.references.push(Reference::local(vec![modules::ALL_EXPORTS.into()], Use::Uses));
            }
        }
        self.outline
    }
}
