//! What a piece of code refers to: names of its module, imports, names in strings, and fixtures.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::fixtures;
use super::models::MODELS;
use super::scopes::{Module, Scope, dotted_path, imports};
use crate::adapters::python::facts::{self, embedded_imports, is_dotted_name, last_name};
use crate::analysis::symbols::resolve::{join, split};
use crate::analysis::symbols::summary::{EdgeKind, NameUse, Reference, Root, distinct};

pub struct Uses<'a> {
    module: &'a Module<'a>,
    found: Vec<NameUse>,
    /// The scope of each function around the code.
    scopes: Vec<Scope<'a>>,
    is_annotation: bool,
}

impl<'a> Visitor<'a> for Uses<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::Import(_) | Stmt::ImportFrom(_) => {
                for import in imports(statement) {
                    self.add(import.loads, EdgeKind::MayImport, statement);
                    // Unless it binds a local name, code anywhere may use it in any way.
                    if !self.scopes.last().is_some_and(|scope| scope.names.contains_key(import.name)) {
                        self.add(import.meaning, EdgeKind::Uses, statement);
                    }
                }
            }
            Stmt::ClassDef(class) => {
                // What a class imports becomes its attribute, even within a function.
                let imported = class.body.iter().flat_map(imports);
                imported.for_each(|import| self.add(import.meaning, EdgeKind::Uses, statement));
                visitor::walk_stmt(self, statement);
            }
            Stmt::AugAssign(assign) => {
                self.name(&assign.target, EdgeKind::Uses);
                visitor::walk_stmt(self, statement);
            }
            Stmt::Expr(line) if line.value.is_string_literal_expr() => {}
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_annotation(&mut self, annotation: &'a Expr) {
        let outer = std::mem::replace(&mut self.is_annotation, true);
        self.visit_expr(annotation);
        self.is_annotation = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if MODELS.runners.fixture_lookups.has(last_name(expression)) {
            self.add(Reference::new(Root::Fixture, fixtures::ANY_FIXTURE), EdgeKind::Requests, expression);
        }
        match expression {
            Expr::Name(name) if name.ctx.is_store() => {}
            _ if self.name(expression, EdgeKind::Uses) => {}
            Expr::StringLiteral(text) => self.string(text.value.to_str(), expression),
            Expr::Call(call) => self.call(call),
            // As in `Union["Cart", None]`, which may be a type wherever it stands.
            Expr::Subscript(item) => {
                let parts = item.slice.as_tuple_expr().map_or(std::slice::from_ref(&*item.slice), |tuple| &tuple.elts);
                let names = parts.iter().filter_map(|part| Some((part.as_string_literal_expr()?.value.to_str(), part)));
                for (name, part) in names.filter(|(name, _)| self.module.scope.names.contains_key(name)) {
                    self.path(name, EdgeKind::Uses, part);
                }
                visitor::walk_expr(self, expression);
            }
            // A string that is only compared imports nothing.
            Expr::Compare(test) => {
                for operand in std::iter::once(&*test.left).chain(&test.comparators) {
                    match operand {
                        Expr::StringLiteral(text) => self.dotted_name(text.value.to_str(), EdgeKind::Lists, operand),
                        _ => self.inspect(operand),
                    }
                }
            }
            Expr::Lambda(lambda) => {
                lambda.parameters.iter().for_each(|parameters| self.visit_parameters(parameters));
                self.scopes.push(Scope::new(lambda.parameters.as_deref(), &[]));
                self.visit_expr(&lambda.body);
                self.scopes.pop();
            }
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_interpolated_string_element(&mut self, element: &'a ast::InterpolatedStringElement) {
        match element {
            ast::InterpolatedStringElement::Literal(text) => self.code_in(&text.value, element),
            _ => visitor::walk_interpolated_string_element(self, element),
        }
    }
}

impl<'a> Uses<'a> {
    pub fn of(module: &'a Module<'a>, read: impl FnOnce(&mut Self)) -> Vec<NameUse> {
        let mut uses = Self { module, found: Vec::new(), scopes: Vec::new(), is_annotation: false };
        read(&mut uses);
        distinct(uses.found)
    }

    fn add(&mut self, reference: Reference, kind: EdgeKind, node: impl Ranged) {
        self.found.push(reference.used(kind, self.module.line(node)));
    }

    pub fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        function.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        self.visit_parameters(&function.parameters);
        function.returns.iter().for_each(|annotation| self.visit_annotation(annotation));
        self.found.extend(fixtures::requests_of(self.module, function));
        self.scopes.push(Scope::new(Some(&function.parameters), &function.body));
        self.visit_body(&function.body);
        self.scopes.pop();
    }

    /// The function that binds a name, or none if the module does.
    fn scope_of(&self, name: &str) -> Option<&Scope<'a>> {
        let scope = self.scopes.iter().rfind(|scope| scope.names.contains_key(name) || scope.globals.contains(name))?;
        (!scope.globals.contains(name)).then_some(scope)
    }

    /// Returns whether the expression is a name, with any attributes.
    fn name(&mut self, expression: &Expr, kind: EdgeKind) -> bool {
        dotted_path(expression).map(|path| self.path(&path, kind, expression)).is_some()
    }

    fn inspect(&mut self, expression: &'a Expr) {
        if !(expression.is_name_expr() && self.name(expression, EdgeKind::Inspects)) {
            self.visit_expr(expression);
        }
    }

    fn path(&mut self, path: &str, kind: EdgeKind, node: impl Ranged) {
        // Only the types of an outermost function stay out of sight of its callers.
        let kind = if self.is_annotation && self.scopes.is_empty() { EdgeKind::Annotates } else { kind };
        let (first, rest) = split(path);
        let attribute = |import: &Reference| Reference::new(import.root.clone(), join(&import.path, rest));
        let references = match self.scope_of(first) {
            Some(scope) => scope.names[first].iter().map(attribute).collect(),
            None => vec![Reference::local(path)],
        };
        references.into_iter().for_each(|reference| self.add(reference, kind, node.range()));
    }

    fn string(&mut self, text: &str, node: &Expr) {
        if self.is_annotation
            && let Ok(parsed) = ruff_python_parser::parse_expression(text.trim())
        {
            let inner = Uses::of(self.module, |uses| uses.visit_annotation(parsed.expr()));
            let named = inner.into_iter().filter(|name_use| name_use.reference.root == Root::Scope);
            named.for_each(|name_use| self.path(&name_use.reference.path, EdgeKind::Uses, node));
        }
        self.dotted_name(text, EdgeKind::Mentions, node);
        self.code_in(text, node);
    }

    fn dotted_name(&mut self, text: &str, kind: EdgeKind, node: &Expr) {
        if is_dotted_name(text) {
            let name = text.replace(':', ".");
            let (top, rest) = split(&name);
            self.add(Reference::new(Root::Text(top.into()), rest), kind, node);
        }
    }

    /// The imports of code that stands in a string, which may do anything with them.
    pub fn code_in(&mut self, text: &str, node: impl Ranged) {
        for import in if text.contains("import ") { embedded_imports(text) } else { Default::default() } {
            let specifier = import.specifier();
            let mut named: Vec<_> =
                import.names.iter().map(|name| (&*specifier, name.trim_start_matches('*'))).collect();
            if named.is_empty() {
                named = vec![(&specifier, ""), (split(&specifier).0, "")];
            }
            for (module, name) in named {
                self.add(Reference::new(Root::Specifier(module.into()), name), EdgeKind::Mentions, node.range());
            }
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let (name, mut args) = (last_name(&call.func), &call.arguments.args[..]);
        let library = dotted_path(&call.func).and_then(|path| match self.scope_of(split(&path).0) {
            Some(scope) if scope.parameters.contains(split(&path).0) => Some(join("fixture", &path)),
            Some(scope) => scope.imported(&path),
            None => self.module.library_name(&path),
        });
        let library = library.unwrap_or_default();
        match args {
            [object, Expr::StringLiteral(attribute), rest @ ..]
                if MODELS.syntax.takes_attribute.has(&library)
                    && let Some(path) = dotted_path(object) =>
            {
                self.path(&join(&path, attribute.value.to_str()), EdgeKind::Uses, object);
                args = rest;
            }
            [only] if library == "builtins.len" => {
                self.inspect(only);
                args = &[];
            }
            [only] if name == "from_object" && last_name(only) == "__name__" => {
                self.add(Reference::new(Root::Itself, ""), EdgeKind::Uses, call)
            }
            [] if self.scopes.is_empty() && matches!(name, "vars" | "locals" | "dir") => {
                self.add(Reference::new(Root::Itself, ""), EdgeKind::Uses, call)
            }
            _ => {}
        }
        let function = library.rsplit('.').next().filter(|function| facts::may_load(function)).unwrap_or(name);
        for module in facts::loaded_by(function, call) {
            self.add(Reference::new(Root::Call(module), ""), EdgeKind::Uses, call);
        }
        if MODELS.runners.fixture_lookups.has(name) {
            for argument in args {
                let fixture =
                    argument.as_string_literal_expr().map_or(fixtures::ANY_FIXTURE, |text| text.value.to_str());
                self.add(Reference::new(Root::Fixture, fixture), EdgeKind::Requests, argument);
            }
        }
        if !self.name(&call.func, EdgeKind::Calls) {
            self.visit_expr(&call.func);
        }
        args.iter().for_each(|argument| self.visit_expr(argument));
        call.arguments.keywords.iter().for_each(|keyword| self.visit_keyword(keyword));
    }
}
