//! Walks a script, and folds its expressions into the paths and specifiers that they may stand for.

use std::hash::BuildHasher;

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    Argument, BinaryOperator, BindingIdentifier, CallExpression, ExportAllDeclaration, ExportFromDeclaration,
    Expression, ImportDeclaration, ImportDeclarationSpecifier, ObjectProperty, Statement, TSExternalModuleReference,
    TSImportType, TemplateLiteral, VariableDeclaration, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Facts, is_exclusion, last_name, parse};
use crate::analysis::files::literals::{self, HERE, OWN_FILE, UNKNOWN, Usage};

#[derive(Default)]
pub struct Reader {
    pub facts: Facts,
    /// How the expression being read is used.
    usage: Usage,
    /// Variables that hold a path from this file which names nothing yet, such as its folder.
    anchors: FxHashMap<String, String>,
    /// Variables that hold what `createRequire` returned.
    requires: FxHashSet<String>,
    /// How often each name is declared, by its hash. A collision only leaves a constant unknown.
    declared: FxHashMap<u64, usize>,
    /// The values of the constants that start with known text.
    constants: FxHashMap<String, String>,
    /// The variables that are given to `import()` or `require`.
    imported_variables: Vec<String>,
}

impl<'a> Visit<'a> for Reader {
    fn visit_import_declaration(&mut self, import: &ImportDeclaration<'a>) {
        let is_type = |specifier: &ImportDeclarationSpecifier| matches!(specifier, ImportDeclarationSpecifier::ImportSpecifier(named) if named.import_kind.is_type());
        let all_are_types = import.specifiers.as_ref().is_some_and(|all| !all.is_empty() && all.iter().all(is_type));
        self.note_import(&import.source.value, import.import_kind.is_type(), all_are_types);
    }

    fn visit_export_from_declaration(&mut self, export: &ExportFromDeclaration<'a>) {
        let all_are_types =
            !export.specifiers.is_empty() && export.specifiers.iter().all(|named| named.export_kind.is_type());
        self.note_import(&export.source.value, export.export_kind.is_type(), all_are_types);
    }

    fn visit_export_all_declaration(&mut self, export: &ExportAllDeclaration<'a>) {
        self.note_import(&export.source.value, export.export_kind.is_type(), false);
    }

    fn visit_ts_external_module_reference(&mut self, reference: &TSExternalModuleReference<'a>) {
        self.note_import(&reference.expression.value, false, false);
    }

    fn visit_ts_import_type(&mut self, import: &TSImportType<'a>) {
        self.note_import(&import.source.value, true, false);
        walk::walk_ts_import_type(self, import);
    }

    fn visit_binding_identifier(&mut self, binding: &BindingIdentifier<'a>) {
        *self.declared.entry(FxBuildHasher.hash_one(binding.name.as_str())).or_default() += 1;
    }

    fn visit_variable_declaration(&mut self, declaration: &VariableDeclaration<'a>) {
        declaration.declarations.iter().for_each(|declarator| self.declare(declarator, declaration.kind.is_const()));
    }

    fn visit_object_property(&mut self, property: &ObjectProperty<'a>) {
        match property.key.static_name() {
            Some(key) if is_exclusion(&key) => {
                let outer = std::mem::take(&mut self.facts.literals);
                self.read_named(&key, &property.value);
                let inner = std::mem::replace(&mut self.facts.literals, outer);
                inner.iter().for_each(|(usage, text)| self.facts.exclusions.add(text, usage));
            }
            Some(key) => drop(self.read_named(&key, &property.value)),
            None => walk::walk_object_property(self, property),
        }
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        self.read(expression, self.usage);
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        // The body of a callback is no argument of the call that takes it.
        let outer = std::mem::take(&mut self.usage);
        walk::walk_statement(self, statement);
        self.usage = outer;
    }
}

impl Reader {
    pub fn read_script(&mut self, path: &str, text: &str) {
        let allocator = Allocator::default();
        let mut parsed = parse(&allocator, path, text);
        // Flow's annotations mostly read as TypeScript's.
        if parsed.panicked && !path.ends_with(".tsx") {
            parsed = parse(&allocator, "retry.tsx", text);
        }
        self.facts.is_unparsed |= parsed.panicked;
        self.visit_program(&parsed.program);
        for name in std::mem::take(&mut self.imported_variables) {
            let is_declared_once = self.declared.get(&FxBuildHasher.hash_one(name.as_str())) == Some(&1);
            let value = self.constants.get(&name).filter(|_| is_declared_once).cloned();
            self.note_import(value.as_deref().unwrap_or(UNKNOWN), false, false);
        }
        let comments = parsed.program.comments.iter().map(|comment| comment.span.source_text(text));
        let environments = comments
            .filter_map(|comment| comment.split_once("est-environment ")?.1.split([' ', '*', '\r', '\n']).next());
        self.facts.environments.extend(environments.map(String::from));
        self.facts.has_root_hooks |= parsed.program.body.iter().any(|statement| {
            matches!(statement, Statement::ExpressionStatement(line) if matches!(&line.expression,
                Expression::CallExpression(call) if matches!(last_name(&call.callee), "before" | "beforeEach" | "after" | "afterEach")))
        });
    }

    /// A script element holds raw text, so finding its tags needs no HTML parser.
    pub fn read_component(&mut self, text: &str) {
        for element in text.split("<script").skip(1) {
            let mut quote = None;
            let ends_tag = |c: char| {
                quote = if quote == Some(c) { None } else { quote.or(Some(c).filter(|c| matches!(c, '"' | '\''))) };
                quote.is_none() && c == '>'
            };
            let Some((tag, rest)) = element.split_once(ends_tag) else { continue };
            self.facts.imports.extend(
                tag.split_once("src=").and_then(|(_, value)| value.split(['"', '\'']).nth(1)).map(String::from),
            );
            if let Some((script, _)) = rest.split_once("</script").filter(|_| !tag.contains("json")) {
                self.read_script("script.ts", script);
            }
        }
    }

    fn declare(&mut self, declarator: &VariableDeclarator, is_constant: bool) {
        let (Some(name), Some(value)) = (declarator.id.get_identifier_name(), &declarator.init) else {
            return walk::walk_variable_declarator(self, declarator);
        };
        declarator.type_annotation.iter().for_each(|annotation| self.visit_ts_type_annotation(annotation));
        if matches!(value, Expression::CallExpression(call) if last_name(&call.callee) == "createRequire") {
            self.requires.insert(name.to_string());
        }
        let text = self.read_named(&name, value);
        self.visit_binding_pattern(&declarator.id);
        if is_constant && !text.starts_with(UNKNOWN) {
            self.constants.insert(name.to_string(), text.clone());
        }
        if text.starts_with(HERE) && !text.contains(char::is_alphanumeric) {
            self.anchors.insert(name.to_string(), text);
        }
    }

    /// A specifier that is a variable is known only once all declarations have been seen.
    fn note_computed_import(&mut self, source: Option<&Expression>, specifier: &str) {
        match source {
            Some(Expression::Identifier(name)) if specifier == UNKNOWN => {
                self.imported_variables.push(name.name.to_string())
            }
            _ => self.note_import(specifier, false, false),
        }
    }

    fn note_import(&mut self, specifier: &str, is_type: bool, all_are_types: bool) {
        let list = match (is_type, all_are_types) {
            (true, _) => &mut self.facts.type_imports,
            (_, true) => &mut self.facts.inline_type_imports,
            _ => &mut self.facts.imports,
        };
        list.insert(specifier.replace('\u{2}', UNKNOWN));
    }

    fn read_named(&mut self, name: &str, value: &Expression) -> String {
        self.read(value, literals::usage_of_variable(name))
    }

    /// Folds an expression and notes what it may name.
    fn read(&mut self, expression: &Expression, usage: Usage) -> String {
        let outer = std::mem::replace(&mut self.usage, usage);
        let text = self.fold(expression);
        self.usage = outer;
        // Most expressions fold to nothing known, and add no literal.
        if text == UNKNOWN {
            return text;
        }
        let builds_path =
            text.contains(HERE) || (matches!(expression, Expression::CallExpression(_)) && text.contains('/'));
        self.facts.literals.add_at(&text, if builds_path { Usage::Path } else { usage }, expression.span().start);
        self.facts.embedded_imports.extend(embedded_imports(&text).map(String::from));
        text
    }

    /// The expression's value as far as it can be known. Whatever is not part of that is visited.
    pub fn fold(&mut self, expression: &Expression) -> String {
        match expression {
            Expression::StringLiteral(string) => string.value.to_string(),
            Expression::TemplateLiteral(template) => self.fold_template(template),
            Expression::BinaryExpression(sum) if sum.operator == BinaryOperator::Addition => {
                self.fold(&sum.left) + &self.fold(&sum.right)
            }
            Expression::Identifier(name) => match name.name.as_str() {
                "__dirname" => HERE.into(),
                "__filename" => format!("{HERE}/{OWN_FILE}"),
                name => self.anchors.get(name).cloned().unwrap_or_else(|| literals::opaque(name)),
            },
            Expression::StaticMemberExpression(member) => {
                match (last_name(&member.object), member.property.name.as_str()) {
                    ("import.meta", "dirname") => HERE.into(),
                    ("import.meta", "url" | "filename") => format!("{HERE}/{OWN_FILE}"),
                    (_, "pathname" | "href") => self.fold(&member.object),
                    (object, name) => {
                        self.facts.has_inline_tests |= (object, name) == ("import.meta", "vitest");
                        if name.starts_with("npm_package_") {
                            self.facts.literals.add_at("package.json", Usage::Plain, member.span.start);
                        }
                        self.read(&member.object, Usage::Plain);
                        literals::opaque(name)
                    }
                }
            }
            Expression::NewExpression(new) if last_name(&new.callee) == "URL" && new.arguments.len() == 2 => {
                let parts = self.fold_all(&new.arguments);
                if parts[1].starts_with(HERE) {
                    format!("{}/{}", parts[1].trim_end_matches(&format!("/{OWN_FILE}")), parts[0])
                } else {
                    parts[0].clone()
                }
            }
            Expression::ImportExpression(import) => {
                let specifier = self.fold(&import.source);
                self.note_computed_import(Some(&import.source), &specifier);
                UNKNOWN.into()
            }
            Expression::CallExpression(call) => self.fold_call(call),
            Expression::TaggedTemplateExpression(tagged) => {
                self.read(&tagged.tag, Usage::Plain);
                let text = self.fold_template(&tagged.quasi);
                self.facts.embedded_imports.extend(embedded_imports(&text).map(String::from));
                self.facts.literals.add_at(
                    &text,
                    if last_name(&tagged.tag) == "$" { Usage::Command } else { Usage::Plain },
                    tagged.span.start,
                );
                UNKNOWN.into()
            }
            _ => {
                walk::walk_expression(self, expression);
                UNKNOWN.into()
            }
        }
    }

    fn fold_template(&mut self, template: &TemplateLiteral) -> String {
        let mut values = template.expressions.iter();
        template
            .quasis
            .iter()
            .map(|text| text.value.raw.to_string() + &values.next().map(|value| self.fold(value)).unwrap_or_default())
            .collect()
    }

    fn fold_all(&mut self, arguments: &[Argument]) -> Vec<String> {
        self.each_argument(arguments, Self::fold)
    }

    fn each_argument(
        &mut self,
        arguments: &[Argument],
        fold: impl Fn(&mut Self, &Expression) -> String,
    ) -> Vec<String> {
        let one = |argument: &Argument| match argument.as_expression() {
            Some(expression) => fold(self, expression),
            None => {
                self.visit_argument(argument);
                UNKNOWN.into()
            }
        };
        arguments.iter().map(one).collect()
    }

    fn fold_call(&mut self, call: &CallExpression) -> String {
        let (name, arguments) = (last_name(&call.callee), &call.arguments[..]);
        let receiver = match &call.callee {
            Expression::StaticMemberExpression(member) => Some(&member.object),
            _ => None,
        };
        let on = receiver.map_or("", last_name);
        call.type_arguments.iter().for_each(|types| self.visit_ts_type_parameter_instantiation(types));
        self.facts.compiles_types |=
            call.type_arguments.is_some() && matches!(name, "defineProps" | "defineEmits" | "defineModel");
        self.facts.defines_tests |=
            [name, on].iter().any(|name| matches!(*name, "describe" | "it" | "suite" | "specify"))
                || (name, on) == ("test", "");
        let is_path_module = || {
            receiver.is_none_or(|receiver| {
                on.to_lowercase().contains("path")
                    || on == "posix"
                    || matches!(receiver, Expression::CallExpression(call) if last_name(&call.callee) == "require")
            })
        };
        let plain = |name| if self.requires.contains(name) { "require" } else { name };
        match (plain(on), plain(name)) {
            ("", "require" | "_require" | "proxyquire" | "rewire" | "esmock" | "jiti")
            | ("require" | "import.meta", "resolve")
            | ("module", "require")
            | (
                "jest" | "vi",
                "mock"
                | "doMock"
                | "unmock"
                | "requireActual"
                | "requireMock"
                | "importActual"
                | "importMock"
                | "unstable_mockModule",
            ) => {
                let specifier = self.fold_all(&arguments[..arguments.len().min(1)]).concat();
                self.each_argument(arguments.get(1..).unwrap_or_default(), |reader, rest| {
                    reader.read(rest, Usage::Plain)
                });
                // In `vi.mock(import('./x'))` the inner import has been noted.
                if !matches!(arguments.first(), Some(Argument::ImportExpression(_))) {
                    self.note_computed_import(arguments.first().and_then(Argument::as_expression), &specifier);
                }
                if name == "resolve" && specifier.starts_with('.') {
                    format!("{HERE}/{specifier}")
                } else {
                    UNKNOWN.into()
                }
            }
            ("import.meta", "glob" | "globEager") | ("require", "context") => {
                let globs = match arguments.first() {
                    Some(Argument::ArrayExpression(list)) => list
                        .elements
                        .iter()
                        .filter_map(|item| item.as_expression())
                        .map(|item| self.fold(item))
                        .collect(),
                    _ => self.fold_all(&arguments[..arguments.len().min(1)]),
                };
                let below = if name == "context" { "/*" } else { "" };
                self.facts.imports.extend(
                    globs
                        .iter()
                        .filter(|glob| !glob.starts_with('!'))
                        .map(|glob| glob.replace(['{', '}', '[', ']', '?', '(', ')'], UNKNOWN) + below),
                );
                UNKNOWN.into()
            }
            (_, "join" | "resolve") if is_path_module() => {
                let parts = self.fold_all(arguments);
                if parts.len() == 1 {
                    format!("./{}", parts[0]).replace(&format!("./{HERE}"), HERE)
                } else {
                    parts.join("/")
                }
            }
            (_, "dirname") => self.fold_all(arguments).concat() + "/..",
            (_, "fileURLToPath" | "pathToFileURL" | "normalize")
                if arguments.len() == 1 && (is_path_module() || on == "url") =>
            {
                self.fold_all(arguments).concat()
            }
            _ => {
                self.read(&call.callee, Usage::Plain);
                let usage = if name == "fork" { Usage::Command } else { literals::usage_of(name) };
                let texts = self.each_argument(arguments, |reader, argument| reader.read(argument, usage));
                if let Some(folder) = texts.first().filter(|_| literals::lists_folder(name)) {
                    self.facts.literals.add_at(&format!("{folder}/*"), Usage::Path, call.span.start);
                }
                literals::opaque(name)
            }
        }
    }
}

/// Such code has holes where it is computed, so no parser would take it.
fn embedded_imports(text: &str) -> impl Iterator<Item = &str> {
    let pieces = || text.split(['"', '\'', '`']);
    let leads_in =
        |before: &str| ["from", "import", "import(", "require("].iter().any(|end| before.trim_end().ends_with(end));
    pieces()
        .zip(pieces().skip(1))
        .filter(move |(before, _)| leads_in(before))
        .map(|(_, specifier)| specifier.trim_end_matches('\\'))
}
