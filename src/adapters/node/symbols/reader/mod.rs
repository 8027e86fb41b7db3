//! Divides a module into definitions, and the steps that run when it is loaded.

mod classes;
mod modules;

use std::hash::Hash;

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    AssignmentExpression, AssignmentOperator, Declaration, Expression, Function, Statement, VariableDeclarator,
};
use oxc_ast_visit::Visit;
use oxc_codegen::{Codegen, CodegenOptions, Context, Gen};
use oxc_semantic::{ScopeFlags, SemanticBuilder};
use oxc_span::GetSpan;
use ruff_source_file::LineIndex;

use super::uses::{JSX, Module, Uses, member_path, path_of_member};
use super::{exported, operations};
use crate::adapters::node::facts;
use crate::analysis::fingerprint::{fingerprint, mix};
use crate::analysis::symbols::resolve::split;
use crate::analysis::symbols::summary::{
    Definition, EdgeKind, FileSummary, Kind, NameUse, Operation, Reference, Root, Step, Verb, distinct,
};

/// A comment with one of these speaks to a compiler, a bundler or a runner.
const PRAGMAS: [&str; 10] =
    ["@ts-", "@jsx", "@vite", "@jest", "@flow", "<reference", "webpack", "@module-tag", "__PURE__", "@babel"];

pub fn summarize(path: &str, text: &str) -> Option<FileSummary> {
    let allocator = Allocator::default();
    let parsed = facts::parse(&allocator, path, text);
    let program = &parsed.program;
    // A name declared twice, even in a function, stops the whole file from loading.
    let built = SemanticBuilder::new().with_check_syntax_error(true).build(program);
    if parsed.panicked || !parsed.diagnostics.is_empty() || !built.diagnostics.is_empty() {
        return None;
    }
    let module = Module { scoping: built.semantic.scoping(), lines: LineIndex::from_source_text(text) };
    let is_typescript = program.source_type.is_typescript();
    let mut reader = Reader { module: &module, summary: FileSummary::default(), is_typescript, exports_replaced: 0 };

    // Some are read only at the head of the file. In JavaScript, a type checker reads documentation comments.
    let head = program.body.first().map_or(u32::MAX, |first| first.span().start);
    let comments = program.comments.iter().map(|comment| (comment.span.source_text(text), comment.span.end <= head));
    let checks_comments = text.contains("@ts-check");
    let pragmas = Vec::from_iter(comments.filter(|(comment, _)| {
        PRAGMAS.iter().any(|pragma| comment.contains(pragma)) || (checks_comments && comment.contains('@'))
    }));
    let directives = Vec::from_iter(program.directives.iter().map(|directive| directive.directive.as_str()));
    let hashbang = program.hashbang.as_ref().map(|line| line.value.as_str());
    if !pragmas.is_empty() || !directives.is_empty() || hashbang.is_some() {
        reader.step(&[], (&pragmas, directives, hashbang), Vec::new(), None);
    }
    for statement in &program.body {
        let mark = reader.summary.mark();
        reader.statement(statement);
        reader.summary.add_statement(mark, statement.span().start..statement.span().end);
    }
    let has_pragma = |word| pragmas.iter().any(|(comment, _)| comment.contains(word));
    Some(reader.finish(has_pragma("@jsx"), has_pragma("-environment")))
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

struct Reader<'s> {
    module: &'s Module<'s>,
    summary: FileSummary,
    is_typescript: bool,
    /// How often `module.exports` has been set so far.
    exports_replaced: usize,
}

impl<'s> Reader<'s> {
    fn uses(&self, read: impl FnOnce(&mut Uses<'s>)) -> Vec<NameUse> {
        let mut uses = Uses::new(self.module);
        read(&mut uses);
        // Called on the module's exports, `this` is those.
        uses.found.extend(uses.has_this.then(|| Reference::new(Root::Itself, "").used(EdgeKind::Uses, 0)));
        distinct(uses.found)
    }

    fn step(&mut self, names: &[&str], code: impl Hash, uses: Vec<NameUse>, operations: Option<Vec<Operation>>) {
        // A step means something else once it has moved past a binding of a name that it uses.
        let versions = uses.iter().filter(|it| it.reference.root == Root::Scope).map(|it| {
            let known = self.summary.definitions.get(split(&it.reference.path).0);
            known.filter(|known| matches!(known.kind, Kind::Value | Kind::Class)).map(|known| known.steps.len())
        });
        let hash = fingerprint((names, code, Vec::from_iter(versions)));
        self.summary.add_step(names, Step { hash, uses, operations });
    }

    fn definition(&mut self, name: &str) -> &mut Definition {
        self.summary.definitions.entry(name.into()).or_default()
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            _ if let Some(declaration) = statement.as_declaration() => drop(self.declaration(declaration)),
            _ if let Some(declaration) = statement.as_module_declaration() => self.module_declaration(declaration),
            Statement::EmptyStatement(_) => {}
            Statement::ExpressionStatement(line)
                if let Expression::AssignmentExpression(assignment) = &line.expression
                    && self.assignment(assignment) => {}
            _ => self.step(&[], code(statement), self.uses(|uses| uses.visit_statement(statement)), None),
        }
    }

    /// Returns the names that it declares.
    fn declaration(&mut self, declaration: &Declaration) -> Vec<String> {
        let name = declaration.id().map_or("declare", |id| id.name.as_str());
        let (text, operations) = match declaration {
            Declaration::VariableDeclaration(variables) => {
                let declare = |variable| self.variable(variable, variables.kind.as_str());
                return variables.declarations.iter().flat_map(declare).collect();
            }
            Declaration::FunctionDeclaration(function) => return self.function(name, function),
            Declaration::ClassDeclaration(class) => return self.class(name, class),
            Declaration::TSTypeAliasDeclaration(alias) => (code(&**alias), Some(Vec::new())),
            Declaration::TSInterfaceDeclaration(interface) => (code(&**interface), Some(Vec::new())),
            Declaration::TSExternalModuleDeclaration(module) => (code(&**module), Some(Vec::new())),
            Declaration::TSGlobalDeclaration(global) => (code(&**global), Some(Vec::new())),
            Declaration::TSEnumDeclaration(list) => {
                (code(&**list), operations::of(self.module, list.body.members.iter().flat_map(|it| &it.initializer)))
            }
            Declaration::TSNamespaceDeclaration(namespace) => (code(&**namespace), None),
            Declaration::TSImportEqualsDeclaration(import) => (code(&**import), None),
        };
        self.summary.define(name, Kind::Value);
        self.step(&[name], text, self.uses(|uses| uses.visit_declaration(declaration)), operations);
        Vec::from_iter(declaration.id().map(|id| id.name.to_string()))
    }

    fn variable(&mut self, variable: &VariableDeclarator, keyword: &str) -> Vec<String> {
        let names: Vec<_> = variable.id.get_binding_identifiers().iter().map(|id| id.name.as_str()).collect();
        match (variable.id.get_identifier_name(), &variable.init) {
            _ if self.required(variable) => {}
            (Some(name), Some(value)) => self.value(&name, None, value),
            (name, value) => {
                let is_plain = name.is_some() || value.is_none();
                names.iter().for_each(|name| _ = self.summary.define(name, Kind::Value));
                let uses = self.uses(|uses| uses.visit_variable_declarator(variable));
                self.step(&names, code(variable), uses, is_plain.then(Vec::new));
            }
        }
        let annotation = variable.type_annotation.as_deref().map(code);
        names.iter().for_each(|name| mix(&mut self.definition(name).hashes.interface, (keyword, &annotation)));
        // What a variable holds by the time that it is called is not known.
        names.iter().filter(|_| keyword != "const").for_each(|name| self.definition(name).known_pure.clear());
        names.into_iter().map(String::from).collect()
    }

    /// Binds a name, or with an `owner` one of its properties, to an expression.
    fn value(&mut self, name: &str, owner: Option<&str>, value: &Expression) {
        let (inner, line) = (value.get_inner_expression(), self.module.line(value.span()));
        let function = match inner {
            Expression::ArrowFunctionExpression(arrow) => {
                let result = arrow.get_expression().or_else(|| operations::only_result(arrow.get_function_body()?));
                Some((&*arrow.params, (arrow.r#async, false), result))
            }
            // Coverage knows a function by its own name.
            Expression::FunctionExpression(it)
                if it.id.as_ref().is_none_or(|own| name.rsplit('.').next() == Some(own.name.as_str())) =>
            {
                Some((&*it.params, (it.r#async, it.generator), it.body.as_deref().and_then(operations::only_result)))
            }
            _ => None,
        };
        let alias = member_path(inner).filter(|_| owner.is_none()).map(|(_, path)| Reference::local(path));
        let alias = alias.filter(|alias| !matches!(split(&alias.path).0, "exports" | "module"));
        let kind = function.map_or(if alias.is_some() { Kind::Alias } else { Kind::Value }, |_| Kind::Function);
        let is_first = owner.is_none() && !self.summary.definitions.contains_key(name);
        let key = match owner {
            Some(owner) => self.summary.define_member(owner, name, kind, line),
            None => {
                self.summary.define(name, kind);
                name.into()
            }
        };
        let names = Vec::from_iter([key.as_str()].into_iter().chain(owner));
        let uses = alias.map_or_else(
            || self.uses(|uses| uses.visit_expression(value)),
            |it| vec![it.used(EdgeKind::Aliases, line)],
        );
        let known_pure = if let Some((parameters, flags, result)) = function {
            self.step(&names, (operations::length(parameters), flags), Vec::new(), Some(Vec::new()));
            mix(&mut self.definition(&key).hashes.body, code_of(value));
            self.definition(&key).uses.extend(uses);
            operations::of_call(self.module, parameters, result).map(|needs| (Verb::Call, needs))
        } else {
            self.step(&names, code_of(value), uses, operations::of(self.module, [value]));
            let is_built_in =
                inner.is_literal() || matches!(inner, Expression::ArrayExpression(_) | Expression::NewExpression(_));
            is_built_in.then(|| (Verb::CallMethod, Vec::new()))
        };
        self.definition(&key).known_pure.extend(known_pure.filter(|_| is_first));
    }

    fn function(&mut self, name: &str, function: &Function) -> Vec<String> {
        let is_first = !self.summary.definitions.contains_key(name);
        self.summary.define(name, Kind::Function);
        // It is hoisted, so its place among the steps does not matter.
        let uses = self.uses(|uses| uses.visit_function(function, ScopeFlags::Function));
        let result = function.body.as_deref().and_then(operations::only_result);
        let needs = operations::of_call(self.module, &function.params, result).filter(|_| is_first);
        let definition = self.definition(name);
        mix(
            &mut definition.hashes.interface,
            (operations::length(&function.params), function.r#async, function.generator),
        );
        mix(&mut definition.hashes.body, code(function));
        definition.uses.extend(uses);
        definition.known_pure.extend(needs.map(|needs| (Verb::Call, needs)));
        vec![name.into()]
    }

    /// Takes an assignment that only adds to the exports, or to a function or class of this file.
    fn assignment(&mut self, assignment: &AssignmentExpression) -> bool {
        let target = assignment.left.as_member_expression().and_then(path_of_member);
        let Some((_, path)) = target.filter(|_| assignment.operator == AssignmentOperator::Assign) else {
            return false;
        };
        let is_own = |owner: &str| {
            self.summary.definitions.get(owner).is_some_and(|it| matches!(it.kind, Kind::Function | Kind::Class))
        };
        match path.split('.').collect::<Vec<_>>()[..] {
            ["module", "exports"] => self.replace_exports(&assignment.right),
            // It may be a property of something that has a name of its own.
            ["module", "exports", _] if self.summary.definitions.contains_key(super::ALL_EXPORTS) => return false,
            ["exports", name] | ["module", "exports", name] => {
                self.value(&exported(name), None, &assignment.right);
                // Once `module.exports` is replaced, `exports` is another object.
                let which = (self.exports_replaced, &path);
                mix(&mut self.definition(&exported(name)).hashes.interface, which);
            }
            [owner, name] | [owner, "prototype", name] if name != "prototype" && is_own(owner) => {
                self.value(name, Some(owner), &assignment.right);
                mix(&mut self.definition(owner).hashes.interface, &path);
            }
            _ => return false,
        }
        true
    }

    fn finish(mut self, names_jsx_factory: bool, names_environment: bool) -> FileSummary {
        // A runner may hoist a mock out of its function.
        let of_functions = self.summary.definitions.values().flat_map(|definition| &definition.uses);
        let mocks = Vec::from_iter(of_functions.filter(|name_use| name_use.kind == EdgeKind::Mocks).cloned());
        if !mocks.is_empty() {
            let code = fingerprint(Vec::from_iter(mocks.iter().map(|mock| &mock.reference)));
            self.step(&[], code, mocks, None);
        }
        let definitions = &mut self.summary.definitions;
        let uses =
            definitions.values().flat_map(|it| &it.uses).chain(self.summary.steps.iter().flat_map(|it| &it.uses));
        self.summary.alters_imports = names_environment || uses.clone().any(|it| it.kind == EdgeKind::Mocks);
        // The compiler turns JSX into calls of an import that the code need not name.
        if uses.clone().any(|name_use| name_use.reference.path == JSX) {
            let factories = definitions
                .iter()
                .filter(|(name, it)| !name.contains('.') && (names_jsx_factory || it.kind == Kind::Alias));
            let uses = factories.map(|(name, _)| Reference::local(name).used(EdgeKind::Calls, 0)).collect();
            definitions.insert(JSX.into(), Definition { uses, ..Definition::default() });
        }
        for (name, definition) in definitions {
            definition.is_public = name.starts_with(&exported("")) || name == super::ALL_EXPORTS;
            definition.uses = distinct(std::mem::take(&mut definition.uses));
        }
        self.summary
    }
}
