//! What a recording cannot see of a function: whether it is compiled, or keeps its results for later callers.

use std::collections::{BTreeSet, HashMap};

use ruff_python_ast::helpers::ReturnStatementVisitor;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::scopes::{Scope, dotted_path};
use crate::adapters::python::facts::last_name;
use crate::adapters::python::modules::is_standard;
use crate::analysis::recordings::{Habits, Memory};
use crate::analysis::symbols::resolve::{join, split};

fn decorator_names(function: &ast::StmtFunctionDef) -> impl Iterator<Item = &str> {
    let decorators = function.decorator_list.iter().map(|decorator| &decorator.expression);
    decorators.map(|decorator| last_name(decorator.as_call_expr().map_or(decorator, |factory| &factory.func)))
}

pub fn is_compiled(function: &ast::StmtFunctionDef) -> bool {
    let compilers = ["vectorize", "guvectorize", "script", "function", "kernel", "compile", "udf", "remote"];
    decorator_names(function).any(|name| name.contains("jit") || compilers.contains(&name))
}

/// Calling a generator does not enter it.
pub fn is_generator(function: &ast::StmtFunctionDef) -> bool {
    let mut returns = ReturnStatementVisitor::default();
    returns.visit_body(&function.body);
    returns.is_generator
}

/// By the name of each function and method in a module.
pub fn habits(text: &str) -> HashMap<String, Habits> {
    let Ok(parsed) = ruff_python_parser::parse_module(text) else { return HashMap::new() };
    let module = Scope::new(None, parsed.suite());
    let mut reader = Reader { module, class: "", function: None, all: HashMap::new() };
    reader.visit_body(parsed.suite());
    reader.all
}

struct Reader<'a> {
    module: Scope<'a>,
    class: &'a str,
    /// The outermost function around the code.
    function: Option<&'a ast::StmtFunctionDef>,
    all: HashMap<String, Habits>,
}

impl<'a> Visitor<'a> for Reader<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = (self.class, self.function);
        match statement {
            Stmt::ClassDef(class) if outer == ("", None) => self.class = &class.name,
            Stmt::FunctionDef(function) if self.function.is_none() => {
                self.function = Some(function);
                let habits = self.all.entry(join(self.class, &function.name)).or_default();
                for name in decorator_names(function).map(str::to_lowercase) {
                    if ["cache", "memo", "lazy", "once", "singleton", "reify"].iter().any(|word| name.contains(word)) {
                        habits.is_cached = true;
                        let is_property = name.contains("propert") || name == "reify";
                        habits.memory = if is_property { Memory::Instance } else { Memory::Process };
                    }
                }
                habits.memory = habits.memory.max(memory(function, &self.module));
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
        (self.class, self.function) = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let Some(function) = self.function else { return };
        let habits = self.all.entry(join(self.class, &function.name)).or_default();
        let is_argument = |object: &Expr| {
            object
                .as_name_expr()
                .is_some_and(|it| !matches!(it.id.as_str(), "self" | "cls") && function.parameters.includes(&it.id))
        };
        match expression {
            Expr::Attribute(attribute) => _ = habits.attributes.insert(attribute.attr.to_string()),
            Expr::StringLiteral(text) => _ = habits.attributes.insert(text.value.to_string()),
            Expr::Call(call) => {
                habits.calls_argument |= is_argument(&call.func);
                let method = call.func.as_attribute_expr().filter(|method| is_argument(&method.value));
                habits.calls_on_arguments.extend(method.map(|method| method.attr.to_string()));
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

/// Where the function stores something, under a condition, that it also reads.
fn memory(function: &ast::StmtFunctionDef, module: &Scope) -> Memory {
    #[derive(Default)]
    struct Places {
        stored: BTreeSet<String>,
        tested: BTreeSet<String>,
        /// With `global`.
        declared: BTreeSet<String>,
    }
    impl Visitor<'_> for Places {
        fn visit_stmt(&mut self, statement: &Stmt) {
            self.declared.extend(
                statement.as_global_stmt().into_iter().flat_map(|global| &global.names).map(ToString::to_string),
            );
            visitor::walk_stmt(self, statement);
        }

        fn visit_expr(&mut self, expression: &Expr) {
            match expression {
                Expr::Subscript(item) if item.ctx.is_store() => self.stored.extend(dotted_path(&item.value)),
                Expr::Name(ast::ExprName { ctx, .. }) | Expr::Attribute(ast::ExprAttribute { ctx, .. })
                    if ctx.is_store() =>
                {
                    self.stored.extend(dotted_path(expression))
                }
                Expr::Call(call)
                    if let ("hasattr" | "getattr", [object, Expr::StringLiteral(name), ..]) =
                        (last_name(&call.func), &call.arguments.args[..]) =>
                {
                    self.tested.extend(dotted_path(object).map(|path| join(&path, name.value.to_str())));
                }
                Expr::Call(call)
                    if let Expr::Attribute(method) = &*call.func
                        && matches!(method.attr.as_str(), "setdefault" | "update" | "append") =>
                {
                    self.stored.extend(dotted_path(&method.value));
                    self.tested.extend(dotted_path(&method.value).filter(|_| method.attr.as_str() == "setdefault"));
                    self.visit_arguments(&call.arguments);
                }
                _ => {
                    self.tested.extend(dotted_path(expression));
                    visitor::walk_expr(self, expression);
                }
            }
        }
    }
    let has_choice =
        function.body.iter().any(|statement| matches!(statement, Stmt::If(_) | Stmt::Try(_) | Stmt::With(_)));
    if !has_choice || function.name.as_str() == "__init__" {
        return Memory::None;
    }
    let mut places = Places::default();
    places.visit_body(&function.body);
    let locals = Scope::new(None, &function.body).names;
    let memory_at = |path: &String| match (split(path).0, function.parameters.find(split(path).0)) {
        ("self" | "cls", _) if !path.contains('.') => Memory::None,
        (root, None) if is_standard(root) && !places.declared.contains(root) => Memory::None,
        ("self", _) if path.contains(".__class__") => Memory::Process,
        ("self", _) => Memory::Instance,
        ("cls", _) => Memory::Process,
        (_, Some(parameter))
            if parameter.default.as_deref().is_some_and(|default| default.is_dict_expr() || default.is_list_expr()) =>
        {
            Memory::Process
        }
        (root, None)
            if !locals.contains_key(root) && (module.names.contains_key(root) || places.declared.contains(root)) =>
        {
            Memory::Process
        }
        _ => Memory::None,
    };
    places.stored.intersection(&places.tested).map(memory_at).max().unwrap_or_default()
}
