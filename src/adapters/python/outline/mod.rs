//! Divides a module into definitions, and sets apart what runs when it is imported.

mod eager;
mod traits;
mod uses;

use std::collections::HashSet;
use std::rc::Rc;

use ruff_python_ast::comparable::{
    ComparableDecorator, ComparableExpr, ComparableParameters, ComparableStmt, ComparableTypeParams,
};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, PySourceType, Stmt};
use ruff_text_size::Ranged;

use super::discovery::EXAMPLE_RUNNERS;
use super::facts::{embedded_imports, last_name};
use super::modules;
use crate::analysis::symbols::Syntax;
use crate::analysis::symbols::outline::{
    ANY, Base, Definition, ITSELF, Kind, Lines, Outline, READS_DOCS, Reference, Role, Subject, TOP, Use, mix,
};
use crate::repo::paths;
use uses::{Uses, bindings, dotted_path};

pub const SYNTAX: Syntax =
    Syntax { reads: |path| path.ends_with(".py"), outline, locate, is_standard, has_submodules: true };
/// The gate of the examples in a module's docstrings.
const RUNS_EXAMPLES: &str = "(doctest)";

fn outline(_: &str, text: &str) -> Option<Outline> {
    let parsed = ruff_python_parser::parse_unchecked_source(text, PySourceType::Python);
    if parsed.has_invalid_syntax() || declares_another_encoding(text) {
        return None;
    }
    let mut reader = Reader {
        outline: Outline::new(""),
        lines: Lines::of(text),
        bound: HashSet::new(),
        modules: Rc::default(),
        class_scope: HashSet::new(),
        class: None,
        branch: 0,
        is_guarded: false,
        defers_annotations: false,
        is_illegal: false,
    };
    // The compiler warns of these wherever they stand, and a project may turn warnings into errors.
    let cooked =
        parsed.tokens().iter().filter(|token| token.string_flags().is_some_and(|flags| !flags.is_raw_string()));
    for literal in cooked.map(|token| &text[token.range()]).filter(|literal| has_unknown_escape(literal)) {
        reader.outline.add_effect(literal);
    }
    reader.block(parsed.suite());
    (!reader.is_illegal).then_some(reader.outline)
}

/// Under any encoding but UTF-8, even a comment can make the file unreadable.
fn declares_another_encoding(text: &str) -> bool {
    let comments = text.lines().take(2).filter(|line| line.trim_start().starts_with('#'));
    comments.filter_map(|line| line.split_once("coding:").or_else(|| line.split_once("coding="))).any(|(_, rest)| {
        let name = rest.trim_start().split([' ', '\t', ';', ':']).next().unwrap_or_default();
        !matches!(name.to_lowercase().as_str(), "utf-8" | "utf8" | "utf_8")
    })
}

fn has_unknown_escape(literal: &str) -> bool {
    let mut characters = literal.chars();
    let known = if literal.starts_with(['b', 'B']) { "" } else { "NuU" };
    while characters.any(|character| character == '\\') {
        if characters.next().is_some_and(|next| !"\n\r\\'\"abfnrtvx01234567".contains(next) && !known.contains(next)) {
            return true;
        }
    }
    false
}

fn locate(file: &str, specifier: &str) -> Vec<String> {
    let module = specifier.trim_start_matches('.');
    let (level, module) = (specifier.len() - module.len(), module.replace('.', "/"));
    let folders: Vec<_> = match (specifier.starts_with('/'), level) {
        (true, _) if paths::name(file) != "__init__.py" => return Vec::new(),
        (true, _) => vec![paths::parent(file)],
        (_, 0) if is_standard(specifier) => return Vec::new(),
        (_, 0) => {
            paths::upwards(paths::parent(file)).filter(|folder| paths::name(folder) != paths::stem(&module)).collect()
        }
        _ => Vec::from_iter(paths::upwards(paths::parent(file)).nth(level - 1)),
    };
    let places = folders.into_iter().filter_map(|folder| paths::join(folder, &module));
    places.flat_map(|place| [paths::child(&place, "__init__.py"), format!("{place}.py")]).collect()
}

fn is_standard(specifier: &str) -> bool {
    specifier.split('.').next().is_some_and(modules::is_standard)
}

struct Reader<'a> {
    outline: Outline,
    lines: Lines,
    /// The names that the module has bound so far.
    bound: HashSet<&'a str>,
    modules: Rc<HashSet<&'a str>>,
    class_scope: HashSet<&'a str>,
    /// The class whose body is being read.
    class: Option<usize>,
    /// A fingerprint of the conditions around the statement being read.
    branch: u64,
    /// It is in a `try`, where a failed import takes another way.
    is_guarded: bool,
    defers_annotations: bool,
    /// The compiler would reject it, although the parser did not.
    is_illegal: bool,
}

impl<'a> Reader<'a> {
    fn block(&mut self, body: &'a [Stmt]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn branch(&mut self, label: usize, body: &'a [Stmt]) {
        let outer = self.branch;
        mix(&mut self.branch, (label, self.outline.effects));
        self.block(body);
        self.branch = outer;
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::ClassDef(class) if self.class.is_none() => self.class(class),
            Stmt::Import(_) | Stmt::ImportFrom(_) if self.class.is_none() => self.import(statement),
            Stmt::Pass(_) => {}
            Stmt::Expr(line) if line.value.is_ellipsis_literal_expr() => {}
            Stmt::Expr(line) if let Expr::StringLiteral(text) = &*line.value => {
                self.docstring(self.class.unwrap_or(TOP), text.value.to_str())
            }
            Stmt::Assign(assign) if assign.targets.iter().all(Expr::is_name_expr) => {
                self.eager(&assign.value);
                assign.targets.iter().for_each(|target| self.value(target, statement));
            }
            Stmt::Assign(assign)
                if let [target] = &assign.targets[..]
                    && last_name(target) == "__doc__" =>
            {
                self.outline.add_effect((self.branch, ComparableStmt::from(statement)));
                self.eager(target);
                self.eager(&assign.value);
            }
            Stmt::AnnAssign(assign) if assign.target.is_name_expr() => {
                self.annotation(&assign.annotation);
                assign.value.iter().for_each(|value| self.eager(value));
                self.value(&assign.target, statement);
            }
            Stmt::TypeAlias(alias) => self.value(&alias.name, statement),
            Stmt::If(branch) => self.conditional(branch),
            Stmt::Try(attempt) => self.attempt(attempt),
            _ => self.opaque(statement),
        }
    }

    fn conditional(&mut self, branch: &'a ast::StmtIf) {
        let is_main = |test: &Expr| {
            test.as_compare_expr().is_some_and(|test| {
                last_name(&test.left) == "__name__"
                    && test.ops[..] == [ast::CmpOp::Eq]
                    && test.comparators.iter().any(|other| {
                        other.as_string_literal_expr().is_some_and(|text| text.value.to_str() == "__main__")
                    })
            })
        };
        if is_main(&branch.test) {
            let script = self.outline.define("__main__", Kind::Value, None);
            mix(
                &mut self.outline.definitions[script].header,
                Vec::from_iter(branch.body.iter().map(ComparableStmt::from)),
            );
            self.note(script, |uses| uses.visit_body(&branch.body));
        } else if last_name(&branch.test) != "TYPE_CHECKING" {
            self.effect(&branch.test);
            self.branch(0, &branch.body);
        }
        for (index, clause) in branch.elif_else_clauses.iter().enumerate() {
            clause.test.iter().for_each(|test| self.effect(test));
            self.branch(index + 1, &clause.body);
        }
    }

    fn attempt(&mut self, attempt: &'a ast::StmtTry) {
        let was_guarded = std::mem::replace(&mut self.is_guarded, true);
        self.branch(0, &attempt.body);
        for (index, ast::ExceptHandler::ExceptHandler(handler)) in attempt.handlers.iter().enumerate() {
            handler.type_.iter().for_each(|kind| self.effect(kind));
            self.bound.extend(handler.name.as_ref().map(ast::Identifier::as_str));
            self.branch(index + 3, &handler.body);
        }
        self.branch(1, &attempt.orelse);
        self.branch(2, &attempt.finalbody);
        self.is_guarded = was_guarded;
    }

    /// A statement that may do anything when it runs.
    fn opaque(&mut self, statement: &'a Stmt) {
        self.outline.add_effect((
            self.branch,
            self.class.map(|class| self.outline.definitions[class].name.clone()),
            ComparableStmt::from(statement),
        ));
        self.note(TOP, |uses| uses.visit_stmt(statement));
        for name in bindings(std::slice::from_ref(statement)) {
            self.bind(name, statement);
        }
    }

    fn value(&mut self, target: &'a Expr, statement: &'a Stmt) {
        let Expr::Name(name) = target else { return };
        self.bind(name.id.as_str(), statement);
    }

    /// In a class, an attribute is part of the class.
    fn bind(&mut self, name: &'a str, statement: &'a Stmt) {
        let index = self.class.unwrap_or_else(|| self.outline.define(name, Kind::Value, None));
        mix(&mut self.outline.definitions[index].header, (self.branch, ComparableStmt::from(statement)));
        if name == "__all__" {
            // It names what a star import must find, and uses none of it.
            return self.bound.extend([name]);
        }
        self.note(index, |uses| uses.visit_stmt(statement));
        if self.class.is_some() {
            self.class_scope.insert(name);
        } else {
            self.bound.insert(name);
            if name.starts_with("pytest") || name.starts_with("collect_ignore") {
                self.outline.definitions[index].role = Role::Automatic;
            }
        }
    }

    fn import(&mut self, statement: &'a Stmt) {
        if self.is_guarded {
            self.outline.add_effect((self.branch, ComparableStmt::from(statement)));
        }
        for import in uses::imports(statement) {
            let specifier = import.load.module.clone().unwrap_or_default();
            self.defers_annotations |= specifier == "__future__" && import.name == "annotations";
            if EXAMPLE_RUNNERS.iter().any(|runner| paths::stem(&specifier) == *runner) {
                self.outline.top().words.push(RUNS_EXAMPLES.into());
            }
            self.outline.top().references.push(import.load);
            if import.name == "*" {
                self.outline.stars.push(specifier);
                continue;
            }
            let index = self.outline.define(import.name, Kind::Alias, None);
            let alias = &mut self.outline.definitions[index];
            alias.is_conditional |= self.branch != 0;
            if !alias.aliases.contains(&import.meaning) {
                mix(&mut alias.header, (self.branch, &import.meaning));
                alias.aliases.push(import.meaning);
            }
            self.bound.insert(import.name);
            if statement.is_import_stmt() {
                Rc::make_mut(&mut self.modules).insert(import.name);
            }
        }
    }

    fn docstring(&mut self, index: usize, text: &str) {
        // Formatters indent docstrings anew.
        let lines = Vec::from_iter(text.trim().lines().map(str::trim));
        if index == TOP {
            let own = self.outline.define(READS_DOCS, Kind::Value, None);
            mix(&mut self.outline.definitions[own].header, lines);
        } else {
            mix(&mut self.outline.definitions[index].doc, lines);
        }
        if text.contains(">>>") {
            let examples = self.examples();
            mix(&mut examples.header, text);
            examples.words = vec![ANY.into(), RUNS_EXAMPLES.into()];
            examples.references.push(Reference::module(ITSELF, Use::Evaluates));
            examples.references.extend(embedded_imports(text).iter().flat_map(uses::of_embedded));
        }
    }

    fn examples(&mut self) -> &mut Definition {
        let index = self.outline.define("(examples)", Kind::Value, Some(TOP));
        self.outline.definitions[index].gate = Some(RUNS_EXAMPLES.into());
        &mut self.outline.definitions[index]
    }

    fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        let name = function.name.as_str();
        let index = self.outline.define(name, Kind::Function, self.class);
        let docstring = function.body.first().and_then(|first| first.as_expr_stmt()?.value.as_string_literal_expr());
        docstring.iter().for_each(|text| self.docstring(index, text.value.to_str()));
        for parameter in function.parameters.iter() {
            parameter.default().iter().for_each(|default| self.eager(default));
            parameter
                .annotation()
                .iter()
                .filter(|_| function.type_params.is_none())
                .for_each(|annotation| self.annotation(annotation));
        }
        function
            .returns
            .iter()
            .filter(|_| function.type_params.is_none())
            .for_each(|annotation| self.annotation(annotation));
        self.decorate(index, &function.decorator_list);
        let is_generator = self.note(index, |uses| uses.function(function));

        let body: Vec<_> = function.body[usize::from(docstring.is_some())..].iter().map(ComparableStmt::from).collect();
        let signature = (
            ComparableParameters::from(&function.parameters),
            function.returns.as_ref().map(ComparableExpr::from),
            function.type_params.as_ref().map(ComparableTypeParams::from),
        );
        let decorators = Vec::from_iter(function.decorator_list.iter().map(ComparableDecorator::from));
        let definition = &mut self.outline.definitions[index];
        mix(
            &mut definition.header,
            (self.branch, self.defers_annotations, function.is_async, is_generator, signature, decorators),
        );
        // No recording sees a function that is compiled to something else being entered.
        mix(if traits::is_compiled(function) { &mut definition.header } else { &mut definition.body }, body);
        definition.lines.push(self.lines.between(function.range.start().into(), function.range.end().into()));
        traits::describe(function, definition, &self.bound);
        let Some(class) = self.class else { return self.bound.extend([name]) };
        self.class_scope.insert(name);
        let is_protocol = self.outline.definitions[class]
            .bases
            .iter()
            .any(|base| base.reference.path.last().is_some_and(|name| name == "Protocol"));
        self.outline.definitions[index].gate = (!traits::is_called_by_convention(name)).then(|| name.into());
        let class = &mut self.outline.definitions[class];
        class.has_class_hooks |= name == "__init_subclass__";
        // Whether a class has these matters before any is called.
        if is_protocol
            || function.decorator_list.iter().any(|decorator| last_name(&decorator.expression).starts_with("abstract"))
        {
            class.words.push(name.into());
        }
    }

    fn class(&mut self, class: &'a ast::StmtClassDef) {
        let index = self.outline.define(class.name.as_str(), Kind::Class, None);
        let unsubscripted = |base: &'a Expr| base.as_subscript_expr().map_or(base, |generic| &generic.value);
        for base in class.bases() {
            if class.type_params.is_none() {
                self.annotated(base);
            }
            let path = dotted_path(unsubscripted(base)).unwrap_or_default();
            let is_tame = path.last().is_some_and(|name| traits::is_tame_base(name));
            self.outline.definitions[index].bases.push(Base { reference: Reference::local(path, Use::Uses), is_tame });
        }
        for keyword in class
            .keywords()
            .iter()
            .filter(|keyword| last_name(&keyword.value) != "ABCMeta" && !keyword.value.is_literal_expr())
        {
            self.effect(&keyword.value);
            self.outline.definitions[index]
                .bases
                .push(Base { reference: Reference::local(Vec::new(), Use::Uses), is_tame: false });
        }
        let arguments = class.arguments.as_ref().map(ast::comparable::ComparableArguments::from);
        // The order of bases, and of fields, can be wrong.
        let is_strict =
            !class.decorator_list.is_empty() || class.bases().iter().any(|base| last_name(base) == "NamedTuple");
        let is_field = |statement: &&Stmt| match statement {
            Stmt::AnnAssign(field) => {
                is_strict
                    && field
                        .value
                        .as_deref()
                        .is_none_or(|value| matches!(value, Expr::List(_) | Expr::Dict(_) | Expr::Set(_)))
            }
            Stmt::Assign(assign) => assign.targets.iter().any(|target| last_name(target) == "__slots__"),
            _ => false,
        };
        let fields: Vec<_> = class.body.iter().enumerate().filter(|(_, statement)| is_field(statement)).collect();
        if class.bases().len() > 1 || !fields.is_empty() {
            let before = fields.last().map_or(0, |(at, _)| at + 1);
            let attributes = class.body[..before]
                .iter()
                .filter(|statement| statement.is_ann_assign_stmt() || statement.is_assign_stmt());
            self.outline.add_effect((
                class.name.as_str(),
                &arguments,
                Vec::from_iter(attributes.map(ComparableStmt::from)),
            ));
        }
        self.decorate(index, &class.decorator_list);
        let decorators = Vec::from_iter(class.decorator_list.iter().map(ComparableDecorator::from));
        mix(
            &mut self.outline.definitions[index].header,
            (
                self.branch,
                self.defers_annotations,
                arguments,
                decorators,
                class.type_params.as_ref().map(ComparableTypeParams::from),
            ),
        );
        self.note(index, |uses| {
            class.arguments.iter().for_each(|arguments| uses.visit_arguments(arguments));
            class.decorator_list.iter().for_each(|decorator| uses.visit_decorator(decorator));
        });
        self.class = Some(index);
        self.class_scope
            .extend(class.type_params.iter().flat_map(|all| all.iter()).map(|parameter| parameter.name().as_str()));
        self.block(&class.body);
        (self.class, self.class_scope) = (None, HashSet::new());
        self.bound.insert(class.name.as_str());
    }

    fn decorate(&mut self, index: usize, decorators: &'a [ast::Decorator]) {
        for decorator in decorators {
            self.hand_over(&decorator.expression, Subject::Own(index));
        }
    }

    /// Adds what some code uses to a definition. Returns whether that code yields.
    fn note(&mut self, index: usize, read: impl FnOnce(&mut Uses<'a>)) -> bool {
        let class = self.class.map(|class| self.outline.definitions[class].name.clone());
        let mut uses = Uses::new(class, self.class_scope.clone(), Rc::clone(&self.modules));
        read(&mut uses);
        self.is_illegal |= uses.is_illegal;
        let is_generator = uses.is_generator;
        let offers = uses.add_to(&mut self.outline.definitions[index]);
        if !offers.is_empty() {
            self.examples().references.extend(offers);
        }
        is_generator
    }
}
