//! What code does when it runs, as far as that decides whether it has an effect.
//!
//! Code has none if it only computes, and stores only in what it has just made. Anything else that it does is an
//! operation on a name, which is judged once the name is resolved.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::models::MODELS;
use super::scopes::dotted_path;
use crate::analysis::symbols::resolve::split;
use crate::analysis::symbols::summary::{Operation, Reference, Verb};

/// These attributes only describe an object.
const DESCRIPTIONS: [&str; 7] =
    ["__doc__", "__name__", "__qualname__", "__module__", "__signature__", "__wrapped__", "__annotations__"];

/// These add to a list, a set or a dictionary.
pub const ADDING_METHODS: [&str; 6] = ["add", "append", "extend", "insert", "setdefault", "update"];

#[derive(Default)]
pub struct Operations<'a> {
    found: BTreeSet<Operation>,
    has_effect: bool,
    locals: Locals<'a>,
    /// The names of the values that the code has made itself, and so may alter.
    fresh: BTreeSet<&'a str>,
    /// The inner functions that it calls.
    entered: BTreeSet<&'a str>,
    /// The parameter by which a decorator gets its definition, and whether it alters that.
    subject: Option<&'a str>,
    alters_subject: bool,
}

/// The names that a function and those within it bind.
#[derive(Default)]
struct Locals<'a> {
    /// How often each is bound by anything but `def`.
    variables: BTreeMap<&'a str, usize>,
    functions: BTreeMap<&'a str, Vec<&'a ast::StmtFunctionDef>>,
}

impl<'a> Visitor<'a> for Locals<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.functions.entry(&function.name).or_default().push(function),
            Stmt::ClassDef(class) => *self.variables.entry(&class.name).or_default() += 1,
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        *self.variables.entry(&parameter.name).or_default() += 1;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if !name.ctx.is_load() => *self.variables.entry(&name.id).or_default() += 1,
            _ => visitor::walk_expr(self, expression),
        }
    }
}

impl<'a> Visitor<'a> for Operations<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            _ if self.has_effect => {}
            Stmt::FunctionDef(function) => {
                function.decorator_list.iter().for_each(|decorator| self.decorate(&decorator.expression));
                self.visit_parameters(&function.parameters);
            }
            Stmt::ClassDef(class) => {
                self.inherit(class, Verb::InheritWithConstructor);
                self.visit_body(&class.body);
            }
            Stmt::Assign(assign) => {
                let name = assign.targets.first().and_then(Expr::as_name_expr).map(|name| name.id.as_str());
                let is_once = |name: &&str| assign.targets.len() == 1 && self.locals.variables.get(name) == Some(&1);
                self.fresh.extend(name.filter(is_once).filter(|_| is_display(&assign.value)));
                visitor::walk_stmt(self, statement);
            }
            // Unless it adds a text or a number, it may extend a list that others hold too.
            Stmt::AugAssign(assign) if !self.is_fresh(&assign.target) => {
                let is_plain = assign.value.is_literal_expr() || assign.value.is_f_string_expr();
                self.has_effect |= !is_plain || !assign.target.is_name_expr();
                self.visit_expr(&assign.value);
            }
            Stmt::Global(_) | Stmt::Import(_) | Stmt::ImportFrom(_) | Stmt::With(_) => self.has_effect = true,
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_comprehension(&mut self, comprehension: &'a ast::Comprehension) {
        self.visit_expr(&comprehension.iter);
        comprehension.ifs.iter().for_each(|test| self.visit_expr(test));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            _ if self.has_effect => {}
            Expr::Name(name) if !name.ctx.is_load() => self.has_effect |= !self.is_local(&name.id),
            Expr::Attribute(part) if !part.ctx.is_load() => {
                let is_local = dotted_path(&part.value).is_some_and(|path| self.is_local(split(&path).0));
                if !(is_local && DESCRIPTIONS.contains(&part.attr.as_str())) {
                    self.alter(&part.value, true);
                }
            }
            Expr::Subscript(item) if !item.ctx.is_load() => {
                self.alter(&item.value, false);
                self.visit_expr(&item.slice);
            }
            Expr::Call(call) => {
                self.apply(Verb::Call, &call.func);
                self.has_effect |= call.arguments.find_keyword("autouse").is_some();
                // To put a value into a text is no operation on it.
                let formats = call.func.as_attribute_expr().is_some_and(|method| method.attr.as_str() == "format");
                let keywords = call.arguments.keywords.iter().map(|keyword| &keyword.value);
                let arguments = call.arguments.args.iter().chain(keywords);
                arguments.filter(|it| !(formats && is_item(it))).for_each(|argument| self.visit_expr(argument));
            }
            Expr::Lambda(lambda) => lambda.parameters.iter().for_each(|parameters| self.visit_parameters(parameters)),
            Expr::Await(_) | Expr::Yield(_) | Expr::YieldFrom(_) => self.has_effect = true,
            Expr::ListComp(ast::ExprListComp { generators, .. })
            | Expr::SetComp(ast::ExprSetComp { generators, .. })
            | Expr::DictComp(ast::ExprDictComp { generators, .. })
            | Expr::Generator(ast::ExprGenerator { generators, .. }) => {
                generators.iter().for_each(|generator| self.locals.visit_expr(&generator.target));
                visitor::walk_expr(self, expression);
            }
            _ if let Some(path) = dotted_path(expression) => {
                if !self.is_local(split(&path).0) {
                    self.add(Verb::Read, path);
                }
            }
            _ => visitor::walk_expr(self, expression),
        }
    }
}

impl<'a> Operations<'a> {
    /// `class_names` are those that a class around the code has bound. `None` if the code has an effect for certain.
    pub fn of(class_names: &BTreeSet<&'a str>, read: impl FnOnce(&mut Self)) -> Option<Vec<Operation>> {
        let mut operations = Self::default();
        operations.locals.variables.extend(class_names.iter().map(|name| (*name, 2)));
        read(&mut operations);
        (!operations.has_effect).then(|| Vec::from_iter(operations.found))
    }

    /// In which ways a function can be called without an effect.
    pub fn of_function(function: &'a ast::StmtFunctionDef) -> Vec<(Verb, Vec<Operation>)> {
        let mut known = Vec::new();
        let returned = returned_function(function);
        let ways = [(None, Verb::Call, Verb::Decorate), (returned, Verb::CallResult, Verb::DecorateWithResult)];
        for (inner, call, decorate) in ways.into_iter().take(1 + usize::from(returned.is_some())) {
            let subject = inner.unwrap_or(function).parameters.iter().next().map(|first| first.name().as_str());
            let mut operations = Self { subject, ..Self::default() };
            operations.locals.visit_parameters(&function.parameters);
            operations.locals.visit_body(&function.body);
            operations.visit_body(&function.body);
            inner.into_iter().for_each(|inner| operations.enter(&inner.name));
            if operations.has_effect {
                break;
            }
            let found = Vec::from_iter(operations.found);
            known.extend((!operations.alters_subject).then(|| (call, found.clone())));
            known.push((decorate, found));
        }
        known
    }

    fn add(&mut self, verb: Verb, path: String) {
        self.found.insert(Operation { verb, reference: Reference::local(path) });
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.variables.contains_key(name) || self.locals.functions.contains_key(name)
    }

    fn is_fresh(&self, object: &Expr) -> bool {
        object.as_name_expr().is_some_and(|name| self.fresh.contains(name.id.as_str()))
    }

    fn alter(&mut self, object: &Expr, is_attribute: bool) {
        let name = object.as_name_expr().map_or("", |name| name.id.as_str());
        let bindings = self.locals.variables.get(name);
        if is_attribute && self.subject == Some(name) && bindings == Some(&1) {
            self.alters_subject = true;
        } else {
            let is_inner_function = is_attribute && bindings.is_none() && self.is_local(name);
            self.has_effect |= !is_inner_function && !self.is_fresh(object);
        }
    }

    pub fn decorate(&mut self, decorator: &'a Expr) {
        self.apply(Verb::Decorate, decorator);
    }

    /// What defining the class does, apart from running its body.
    pub fn inherit(&mut self, class: &'a ast::StmtClassDef, verb: Verb) {
        for base in class.bases() {
            let generic = base.as_subscript_expr().inspect(|generic| self.visit_expr(&generic.slice));
            self.apply(verb, generic.map_or(base, |generic| &generic.value));
        }
        // A metaclass is called, and what a base does with another argument is its own affair.
        for keyword in class.keywords().iter().filter(|keyword| !keyword.value.is_literal_expr()) {
            self.apply(Verb::Call, &keyword.value);
        }
        class.decorator_list.iter().for_each(|decorator| self.decorate(&decorator.expression));
    }

    fn apply(&mut self, verb: Verb, callee: &'a Expr) {
        let method = callee.as_attribute_expr().filter(|_| matches!(verb, Verb::Call | Verb::Decorate));
        let is_harmless = method.is_some_and(|method| MODELS.shared.known_pure.methods.has(&method.attr));
        match (callee, dotted_path(callee)) {
            (_, Some(path)) if !self.is_local(split(&path).0) => {
                self.add(if is_harmless && verb == Verb::Call { Verb::CallMethod } else { verb }, path)
            }
            (Expr::Name(name), _) if verb == Verb::Call => self.enter(&name.id),
            (Expr::Call(factory), _) if matches!(verb, Verb::Call | Verb::Decorate) => {
                self.apply(if verb == Verb::Call { Verb::CallResult } else { Verb::DecorateWithResult }, &factory.func);
                self.visit_arguments(&factory.arguments);
            }
            (Expr::Attribute(method), _) if is_harmless => self.visit_expr(&method.value),
            (Expr::Attribute(method), _) if ADDING_METHODS.contains(&method.attr.as_str()) => {
                self.alter(&method.value, false)
            }
            _ => self.has_effect = true,
        }
    }

    /// Calls a local name, which is known only if nothing but `def` binds it.
    fn enter(&mut self, name: &'a str) {
        self.has_effect |= self.locals.variables.contains_key(name);
        if self.entered.insert(name) {
            for function in self.locals.functions.get(name).cloned().unwrap_or_default() {
                self.has_effect |= !function.decorator_list.is_empty();
                self.visit_body(&function.body);
            }
        }
    }
}

/// The inner function that a function returns at its end, if it returns in no other place.
fn returned_function(function: &ast::StmtFunctionDef) -> Option<&ast::StmtFunctionDef> {
    let mut returns = ast::helpers::ReturnStatementVisitor::default();
    returns.visit_body(&function.body);
    let [only] = returns.returns[..] else { return None };
    let name = only.value.as_deref()?.as_name_expr()?;
    function.body.iter().filter_map(Stmt::as_function_def_stmt).find(|inner| inner.name.id == name.id)
}

/// A name, or an item of it with a literal key.
fn is_item(expression: &Expr) -> bool {
    let item = expression.as_subscript_expr().filter(|item| item.slice.is_literal_expr());
    item.map_or(expression, |item| &item.value).is_name_expr()
}

/// Whether the expression makes a new list, set or dictionary.
pub fn is_display(expression: &Expr) -> bool {
    matches!(
        expression,
        Expr::List(_) | Expr::Set(_) | Expr::Dict(_) | Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_)
    )
}
