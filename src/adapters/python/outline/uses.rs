//! What a piece of code refers to: global names, imports, and the attribute names that it uses or spells.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Operator, Stmt};

use super::{RUNS_EXAMPLES, traits};
use crate::adapters::python::dependencies::{dotted_label, loaded_label};
use crate::adapters::python::discovery::EXAMPLE_RUNNERS;
use crate::adapters::python::facts::{self, Import, embedded_imports, is_dotted_name, last_name};
use crate::analysis::symbols::outline::{ANY, ANY_FIXTURE, Definition, ITSELF, READS_DOCS, Reference, Use};

/// These take an object and then the name of one of its attributes.
const TAKES_ATTRIBUTE: [&str; 7] = ["getattr", "hasattr", "setattr", "delattr", "object", "spy", "getattr_static"];
const DOC_READERS: [&str; 9] =
    ["getdoc", "getsource", "help", "pydoc", "yacc", "lex", "Fire", "signature_from_docstring", "NumpyDocString"];

pub struct Imported<'a> {
    pub name: &'a str,
    pub meaning: Reference,
    pub load: Reference,
}

pub fn imports(statement: &Stmt) -> Vec<Imported<'_>> {
    match statement {
        Stmt::Import(import) => import
            .names
            .iter()
            .map(|alias| {
                let (name, module) = match &alias.asname {
                    Some(name) => (name.as_str(), alias.name.as_str()),
                    None => alias.name.split('.').next().map(|top| (top, top)).unwrap_or_default(),
                };
                Imported {
                    name,
                    meaning: Reference::module(module, Use::Uses),
                    load: Reference::module(&alias.name, Use::Loads),
                }
            })
            .collect(),
        Stmt::ImportFrom(import) => {
            let specifier =
                ".".repeat(import.level as usize) + import.module.as_ref().map_or("", |module| module.as_str());
            import
                .names
                .iter()
                .map(|alias| Imported {
                    name: alias.asname.as_ref().unwrap_or(&alias.name).as_str(),
                    meaning: Reference::import(&specifier, &alias.name, Use::Uses),
                    load: if alias.name.as_str() == "*" {
                        Reference::module(&specifier, Use::Loads)
                    } else {
                        Reference::import(&specifier, &alias.name, Use::Loads)
                    },
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

/// An import in a string, whose code may do anything with it.
pub fn of_embedded(import: &Import) -> Vec<Reference> {
    let specifier = import.specifier();
    if import.names.is_empty() || import.names[0] == "*" {
        let top = import.module.split('.').next().filter(|_| import.level == 0);
        return top.into_iter().chain([&*specifier]).map(|module| Reference::module(module, Use::Uses)).collect();
    }
    import.names.iter().map(|name| Reference::import(&specifier, name, Use::Uses)).collect()
}

/// The names of `a.b.c`.
pub fn dotted_path(expression: &Expr) -> Option<Vec<String>> {
    match expression {
        Expr::Name(name) => Some(vec![name.id.to_string()]),
        Expr::Attribute(attribute) => {
            let mut path = dotted_path(&attribute.value)?;
            path.push(attribute.attr.to_string());
            Some(path)
        }
        _ => None,
    }
}

/// The names that statements bind in their own scope, apart from those declared `global`.
pub fn bindings(body: &[Stmt]) -> BTreeSet<&str> {
    #[derive(Default)]
    struct Bindings<'a>(BTreeSet<&'a str>, BTreeSet<&'a str>);
    impl<'a> Visitor<'a> for Bindings<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            match statement {
                Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
                | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => _ = self.0.insert(name),
                Stmt::Import(_) | Stmt::ImportFrom(_) => {
                    self.0.extend(imports(statement).iter().map(|import| import.name))
                }
                Stmt::Global(ast::StmtGlobal { names, .. }) | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                    self.1.extend(names.iter().map(ast::Identifier::as_str))
                }
                _ => visitor::walk_stmt(self, statement),
            }
        }

        fn visit_expr(&mut self, expression: &'a Expr) {
            match expression {
                Expr::Name(name) if !name.ctx.is_load() => _ = self.0.insert(&name.id),
                Expr::Tuple(_) | Expr::List(_) | Expr::Starred(_) | Expr::Named(_) => {
                    visitor::walk_expr(self, expression)
                }
                _ => {}
            }
        }
    }
    let mut found = Bindings::default();
    found.visit_body(body);
    &found.0 - &found.1
}

#[derive(Default)]
pub struct Uses<'a> {
    references: Vec<Reference>,
    words: Vec<String>,
    /// The class around the code, and what its body has bound so far.
    class: Option<String>,
    class_scope: HashSet<&'a str>,
    /// The names that `import` statements have bound.
    modules: Rc<HashSet<&'a str>>,
    /// The local names of each function around the code.
    scopes: Vec<BTreeSet<&'a str>>,
    /// The paths that start at a local name, which an import may have bound.
    local_paths: Vec<Vec<String>>,
    local_imports: Vec<Imported<'a>>,
    /// How the strings that local names were given begin and end.
    patterns: HashMap<&'a str, String>,
    /// The parameters of the outermost function.
    parameters: BTreeSet<&'a str>,
    calls_on_arguments: Vec<String>,
    /// Local names that go through a list of strings.
    spelled: HashSet<&'a str>,
    pub for_examples: Vec<Reference>,
    is_annotation: bool,
    is_async: bool,
    loops: usize,
    pub is_generator: bool,
    pub is_illegal: bool,
}

impl<'a> Visitor<'a> for Uses<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::Import(_) | Stmt::ImportFrom(_) => self.local_imports.extend(imports(statement)),
            Stmt::Assign(assign) if let [Expr::Name(name)] = &assign.targets[..] => {
                self.patterns.extend(built_name(&assign.value).map(|pattern| (name.id.as_str(), pattern)));
                self.visit_expr(&assign.value);
            }
            // pytest gives this fixture's content to doctests alone.
            Stmt::Assign(assign)
                if let [Expr::Subscript(item)] = &assign.targets[..]
                    && last_name(&item.value) == "doctest_namespace"
                    && let Some(path) = dotted_path(&assign.value) =>
            {
                self.for_examples.push(Reference::local(path, Use::Uses));
            }
            Stmt::For(_) | Stmt::While(_) => {
                let is_spelled = |each: &&ast::StmtFor| match &*each.iter {
                    Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                        elts.iter().all(Expr::is_string_literal_expr)
                    }
                    _ => false,
                };
                self.spelled.extend(
                    statement
                        .as_for_stmt()
                        .filter(is_spelled)
                        .and_then(|each| each.target.as_name_expr())
                        .map(|name| name.id.as_str()),
                );
                self.loops += 1;
                visitor::walk_stmt(self, statement);
                self.loops -= 1;
            }
            Stmt::Break(_) | Stmt::Continue(_) => self.is_illegal |= self.loops == 0,
            Stmt::Nonlocal(declared) => {
                self.is_illegal |=
                    !declared.names.iter().all(|name| self.scopes.iter().any(|scope| scope.contains(name.as_str())));
            }
            Stmt::Return(_) if self.scopes.is_empty() => self.is_illegal = true,
            Stmt::Expr(line) if line.value.is_string_literal_expr() => {}
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_annotation(&mut self, annotation: &'a Expr) {
        let outer = std::mem::replace(&mut self.is_annotation, true);
        self.visit_expr(annotation);
        self.is_annotation = outer;
    }

    fn visit_pattern_keyword(&mut self, keyword: &'a ast::PatternKeyword) {
        self.words.push(keyword.attr.to_string());
        visitor::walk_pattern_keyword(self, keyword);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_store() => return,
            _ if let Some(path) = dotted_path(expression) => return self.path(path),
            Expr::Attribute(attribute) => self.words.push(attribute.attr.to_string()),
            Expr::StringLiteral(text) => return self.string(text.value.to_str()),
            Expr::Call(call) => return self.call(call),
            Expr::Subscript(item) if last_name(&item.value) == "modules" && !item.slice.is_string_literal_expr() => {
                self.uses_itself()
            }
            Expr::Subscript(item)
                if let Expr::Attribute(table) = &*item.value
                    && table.attr.as_str() == "__dict__" =>
            {
                self.reflect(&table.value, Some(&item.slice))
            }
            Expr::FString(_) | Expr::BinOp(_) => {
                self.words.extend(built_name(expression).filter(|pattern| pattern.replace(['*', '_'], "").len() > 2))
            }
            Expr::Lambda(lambda) => {
                lambda.parameters.iter().for_each(|parameters| self.visit_parameters(parameters));
                self.scopes.push(
                    lambda
                        .parameters
                        .iter()
                        .flat_map(|all| all.iter())
                        .map(|parameter| parameter.name().as_str())
                        .collect(),
                );
                self.visit_expr(&lambda.body);
                return drop(self.scopes.pop());
            }
            Expr::Await(_) => self.is_illegal |= !self.is_async,
            Expr::Yield(_) | Expr::YieldFrom(_) => self.is_generator |= self.scopes.len() == 1,
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a ast::InterpolatedStringElement) {
        match element {
            ast::InterpolatedStringElement::Literal(text) => self.sentence(&text.value),
            _ => visitor::walk_interpolated_string_element(self, element),
        }
    }
}

impl<'a> Uses<'a> {
    pub fn new(class: Option<String>, class_scope: HashSet<&'a str>, modules: Rc<HashSet<&'a str>>) -> Self {
        Self { class, class_scope, modules, ..Self::default() }
    }

    /// Returns what it offers to doctests.
    pub fn add_to(mut self, definition: &mut Definition) -> Vec<Reference> {
        for import in self.local_imports {
            let is_offered =
                self.for_examples.iter().any(|offer| offer.module.is_none() && offer.path[0] == import.name);
            self.for_examples.extend(is_offered.then(|| import.meaning.clone()));
            let specifier = import.load.module.as_deref().unwrap_or_default();
            self.words.extend(EXAMPLE_RUNNERS.contains(&specifier).then(|| RUNS_EXAMPLES.into()));
            // Outside a function, the import binds a name that any code may use.
            let mut paths: Vec<_> =
                self.local_paths.iter().filter(|path| path[0] == import.name).map(|path| &path[1..]).collect();
            paths.extend((paths.is_empty() && !is_offered).then_some(&[][..]));
            self.references.extend(
                paths
                    .into_iter()
                    .map(|rest| Reference { path: [&import.meaning.path, rest].concat(), ..import.meaning.clone() }),
            );
            self.references.push(import.load);
        }
        self.references.sort_unstable();
        self.references.dedup();
        self.words.sort_unstable();
        self.words.dedup();
        definition.references.append(&mut self.references);
        definition.words.append(&mut self.words);
        definition.calls_on_arguments.append(&mut self.calls_on_arguments);
        self.for_examples
    }

    pub fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        function
            .decorator_list
            .iter()
            .filter(|decorator| !matches!(last_name(&decorator.expression), "setter" | "getter" | "deleter"))
            .for_each(|decorator| self.visit_decorator(decorator));
        let parameters: BTreeSet<_> = function.parameters.iter().map(|parameter| parameter.name().as_str()).collect();
        if self.scopes.is_empty() {
            self.parameters = &parameters - &bindings(&function.body);
        }
        self.is_illegal |= parameters.len() < function.parameters.len();
        // pytest fills the parameters with the fixtures of the same names.
        self.words.extend(parameters.iter().map(|name| (*name).into()));
        function
            .parameters
            .iter()
            .filter_map(|parameter| parameter.default())
            .for_each(|default| self.visit_expr(default));
        self.scopes.push(BTreeSet::new());
        function
            .parameters
            .iter()
            .filter_map(|parameter| parameter.annotation())
            .chain(function.returns.as_deref())
            .for_each(|annotation| self.visit_annotation(annotation));
        self.scopes.pop();
        self.scopes.push(&parameters | &bindings(&function.body));
        let outer = (std::mem::replace(&mut self.is_async, function.is_async), std::mem::take(&mut self.loops));
        self.visit_body(&function.body);
        (self.is_async, self.loops) = outer;
        self.scopes.pop();
    }

    fn path(&mut self, path: Vec<String>) {
        let root = path[0].as_str();
        self.words.extend_from_slice(&path[1..]);
        if path.iter().any(|name| DOC_READERS.contains(&name.as_str())) || root == READS_DOCS {
            self.words.push(READS_DOCS.into());
        }
        if let Some(class) = self.class.as_ref().filter(|_| self.scopes.is_empty() && self.class_scope.contains(root)) {
            self.references.push(Reference::local(vec![class.clone()], Use::Uses));
            self.words.push(root.into());
        }
        if !self.scopes.iter().any(|scope| scope.contains(root)) {
            // A docstring or a name can be read without running anything.
            let is_about =
                matches!(path.last().map(String::as_str), Some("__doc__" | "__name__" | "__qualname__" | "__module__"));
            self.references.push(Reference::local(path.clone(), if is_about { Use::Names } else { Use::Uses }));
        }
        self.local_paths.push(path);
    }

    fn uses_itself(&mut self) {
        self.references.push(Reference::module(ITSELF, Use::Uses));
    }

    fn string(&mut self, text: &str) {
        if self.is_annotation {
            let names = text.split(|c: char| !is_name_part(c) && c != '.').filter(|name| !name.is_empty());
            return names.for_each(|name| self.path(name.split('.').map(String::from).collect()));
        }
        if text.chars().all(is_name_part) {
            return self.words.push(text.into());
        }
        if is_dotted_name(text) {
            let name = text.replace(':', ".");
            let mut path = name.split('.').map(String::from);
            let module = path.next().map(|top| dotted_label(&top));
            self.references.push(Reference { module, path: path.collect(), usage: Use::Spells });
            self.references.push(Reference::module(&dotted_label(&name), Use::Names));
            self.references.push(Reference::module(&loaded_label(&name), Use::Uses));
        }
        self.sentence(text);
    }

    /// The names in text that may be a template, code, or a list.
    fn sentence(&mut self, text: &str) {
        if text.contains("import ") {
            self.references.extend(embedded_imports(text).iter().flat_map(of_embedded));
        }
        let is_list = text.split(',').all(|item| item.trim().chars().all(is_name_part));
        let mut before = ' ';
        for piece in text.split_inclusive(|c| !is_name_part(c)) {
            let word = piece.trim_end_matches(|c| !is_name_part(c));
            let after = piece[word.len()..].chars().next().unwrap_or(' ');
            if !word.is_empty() && (is_list || matches!(before, '.' | ':') || matches!(after, '(' | '.')) {
                self.words.push(word.into());
            }
            before = after;
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let (name, mut args) = (last_name(&call.func), &call.arguments.args[..]);
        let is_plain = call.func.is_name_expr();
        match args {
            [object, Expr::StringLiteral(attribute), rest @ ..]
                if TAKES_ATTRIBUTE.contains(&name)
                    && let Some(mut path) = dotted_path(object) =>
            {
                path.push(attribute.value.to_string());
                self.path(path);
                args = rest;
            }
            [object, attribute, ..] if matches!(name, "getattr" | "getattr_static") => {
                self.reflect(object, Some(attribute))
            }
            [object, ..] if traits::is_reflection(name) && (is_plain || name == "getmembers") => {
                self.reflect(object, None)
            }
            [fixture] if name == "getfixturevalue" && !fixture.is_string_literal_expr() => {
                self.words.push(ANY_FIXTURE.into())
            }
            [attribute, ..] if matches!(name, "attrgetter" | "methodcaller" | "__getattribute__") => {
                self.reflect(&call.func, Some(attribute))
            }
            [] if matches!(name, "globals" | "vars" | "dir") || (name == "locals" && self.scopes.is_empty()) => {
                self.uses_itself()
            }
            [] | [_]
                if name == "split"
                    && let Expr::Attribute(of) = &*call.func
                    && let Expr::StringLiteral(text) = &*of.value =>
            {
                self.words.extend(text.value.to_str().split(|c| !is_name_part(c)).map(String::from));
            }
            _ => {}
        }
        let receiver = call.func.as_attribute_expr().map_or("", |attribute| last_name(&attribute.value));
        if self.parameters.contains(receiver) && !matches!(receiver, "self" | "cls") {
            self.calls_on_arguments.push(name.into());
        }
        if (is_plain && matches!(name, "eval" | "exec"))
            || (name == "load" && matches!(receiver, "pickle" | "joblib" | "dill" | "cloudpickle" | "torch"))
        {
            self.references.push(Reference::module(ITSELF, Use::Evaluates));
            self.words.push(ANY.into());
        }
        if name.contains("import") {
            // Its callers spell the name, or the loop around it does.
            let is_passed_in = args.first().and_then(Expr::as_name_expr).is_some_and(|name| {
                self.parameters.contains(name.id.as_str()) || self.spelled.contains(name.id.as_str())
            });
            for module in facts::loaded_by(call) {
                self.references.push(Reference::module(
                    &loaded_label(&module),
                    if module == ANY && is_passed_in { Use::Searches } else { Use::Uses },
                ));
            }
        }
        if name == "format" {
            self.words.extend(built_name_of_call(call).filter(|pattern| pattern.len() > 3));
        }
        self.visit_expr(&call.func);
        args.iter().for_each(|argument| self.visit_expr(argument));
        for keyword in &call.arguments.keywords {
            // `**options` are often applied as attributes of the same names.
            self.words.extend(keyword.arg.as_ref().map(ToString::to_string));
            self.visit_expr(&keyword.value);
        }
    }

    /// Attributes of `object` are taken by a computed name; with no name, all are listed.
    fn reflect(&mut self, object: &Expr, name: Option<&Expr>) {
        // A module that is passed as a value counts as wholly used anyway.
        let is_module = object.as_name_expr().is_some_and(|object| self.modules.contains(object.id.as_str()));
        let is_spelled = |name: &Expr| {
            name.is_string_literal_expr()
                || name.as_name_expr().is_some_and(|name| self.spelled.contains(name.id.as_str()))
        };
        if is_module || name.is_some_and(is_spelled) {
            return;
        }
        let built = name.and_then(|name| built_name(name).or_else(|| self.patterns.get(last_name(name)).cloned()));
        let is_own = matches!(last_name(object), "self" | "cls" | "__class__")
            || object.as_call_expr().is_some_and(|call| matches!(last_name(&call.func), "type" | "super"));
        let pattern = built.unwrap_or_else(|| ANY.into());
        self.words
            .push(self.class.as_ref().filter(|_| is_own).map_or(pattern.clone(), |class| format!("{class}.{pattern}")));
    }
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The pattern of the names that an expression builds from parts, such as `visit_*`.
fn built_name(expression: &Expr) -> Option<String> {
    let part = |part: &Expr| {
        part.as_string_literal_expr()
            .map(|text| text.value.to_string())
            .or_else(|| built_name(part))
            .unwrap_or_else(|| ANY.into())
    };
    let pattern = match expression {
        Expr::FString(text) => {
            text.value.elements().map(|element| element.as_literal().map_or(ANY, |literal| &literal.value)).collect()
        }
        Expr::BinOp(operation) if operation.op == Operator::Add => part(&operation.left) + &part(&operation.right),
        Expr::BinOp(operation) if operation.op == Operator::Mod => {
            operation.left.as_string_literal_expr()?.value.to_str().replace("%s", ANY).replace("%d", ANY)
        }
        Expr::Call(call) => built_name_of_call(call)?,
        Expr::Attribute(attribute) if attribute.attr.as_str() == "__name__" => ANY.into(),
        _ => return None,
    };
    pattern.chars().all(|c| is_name_part(c) || c == '*').then_some(pattern)
}

fn built_name_of_call(call: &ast::ExprCall) -> Option<String> {
    match last_name(&call.func) {
        "format" => {
            let template = call.func.as_attribute_expr()?.value.as_string_literal_expr()?.value.to_str();
            Some(template.split(['{', '}']).step_by(2).collect::<Vec<_>>().join(ANY))
                .filter(|pattern| pattern.chars().all(|c| is_name_part(c) || c == '*'))
        }
        "lower" | "upper" | "replace" | "join" | "strip" | "lstrip" | "rstrip" | "removeprefix" | "removesuffix"
        | "sub" => Some(ANY.into()),
        _ => None,
    }
}
