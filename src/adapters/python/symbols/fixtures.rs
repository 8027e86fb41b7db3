//! The fixtures of `conftest.py` files that pytest sets up for a test.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::models::MODELS;
use super::scopes::{Module, dotted_path};
use crate::adapters::python::facts::last_name;
use crate::analysis::files::{Import, Node};
use crate::analysis::symbols::resolve::{Meaning, Program};
use crate::analysis::symbols::summary::{EdgeKind, FileSummary, NameUse, Reference, Role, Root};

/// Tags the modules that define tests or fixtures, or ask for fixtures by name.
pub const ASKS_FOR_FIXTURES: &str = "asks for fixtures";
/// Tags the runs in which settings or plugins may ask for any fixture.
pub const USES_ALL_FIXTURES: &str = "uses all fixtures";

/// The name by which code asks for a fixture that it does not name.
pub const ANY_FIXTURE: &str = "";

pub fn may_ask_for_any_fixture(requirement: &str) -> bool {
    requirement.starts_with("pytest-") && !MODELS.runners.plugins.has(requirement)
}

/// A decorator that only looks like pytest's has no model, and so has effects that make up for the mistake.
pub fn role(module: &Module, function: &ast::StmtFunctionDef) -> Role {
    let of_decorator = |decorator: &ast::Decorator| {
        let call = decorator.expression.as_call_expr();
        let path = dotted_path(call.map_or(&decorator.expression, |call| &call.func))?;
        module.library_name(&path).unwrap_or(path).ends_with("fixture").then_some(())?;
        // Under another name, it cannot be found by its own.
        let is_automatic =
            |keyword: &ast::Keyword| keyword.arg.as_deref().is_none_or(|key| matches!(key, "autouse" | "name"));
        Some(if call.is_some_and(|call| call.arguments.keywords.iter().any(is_automatic)) {
            Role::Automatic
        } else {
            Role::Fixture
        })
    };
    function.decorator_list.iter().filter_map(of_decorator).max().unwrap_or_default()
}

/// The names of the parameters that a module's marks give values to, if it may have tests or fixtures.
pub fn parametrized<'a>(text: &str, body: &'a [Stmt]) -> Option<BTreeSet<&'a str>> {
    struct Marks<'a>(BTreeSet<&'a str>);
    impl<'a> Visitor<'a> for Marks<'a> {
        fn visit_expr(&mut self, expression: &'a Expr) {
            let call = expression.as_call_expr().filter(|call| last_name(&call.func) == "parametrize");
            let names = match call.and_then(|call| call.arguments.args.first()) {
                Some(Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. })) => elts,
                other => other.map(std::slice::from_ref).unwrap_or_default(),
            };
            let texts = names.iter().filter_map(Expr::as_string_literal_expr);
            self.0.extend(texts.flat_map(|text| text.value.to_str().split(',')).map(str::trim));
            visitor::walk_expr(self, expression);
        }
    }
    let mut marks = Marks(BTreeSet::new());
    marks.visit_body(if text.contains("parametrize") { body } else { &[] });
    (text.contains("test") || text.contains("fixture")).then_some(marks.0)
}

/// The fixtures that a function's parameters ask for. Any function may end up as a test, so each at least mentions them.
pub fn requests_of(module: &Module, function: &ast::StmtFunctionDef) -> Vec<NameUse> {
    let Some(parametrized) = &module.parametrized else { return Vec::new() };
    let is_fixture = role(module, function) != Role::Plain;
    let is_filled = is_fixture || function.name.starts_with("test");
    let parameters = function.parameters.iter_non_variadic_params().filter(|parameter| parameter.default.is_none());
    let names = parameters.map(|parameter| parameter.name().as_str()).filter(|name| !matches!(*name, "self" | "cls"));
    let request = |name: &str| {
        let kind = if is_filled && !parametrized.contains(name) { EdgeKind::Requests } else { EdgeKind::Mentions };
        // A fixture that asks for its own name overrides another, which may be a plugin's.
        let name = if is_fixture && name == function.name.as_str() { ANY_FIXTURE } else { name };
        Reference::new(Root::Fixture, name).used(kind, module.line(&function.name))
    };
    names.map(request).collect()
}

/// What a test's run uses of the `conftest.py` files above it.
pub fn of_run(program: &Program, run: Node) -> Vec<(Node, NameUse)> {
    let plugins: Vec<_> = program.graph().imported(run, Import::Plugin).collect();
    let references = match requested(program, run, &plugins) {
        Some(names) => names.into_iter().map(Reference::local).collect(),
        None => vec![Reference::new(Root::Itself, "")],
    };
    let in_each = |reference: Reference| {
        plugins.iter().map(move |plugin| (*plugin, reference.clone().used(EdgeKind::Requests, 0)))
    };
    references.into_iter().flat_map(in_each).collect()
}

/// The names of all fixtures that the run may set up. `None` if that may be any.
fn requested<'a>(program: &Program<'a>, run: Node, plugins: &[Node]) -> Option<BTreeSet<&'a str>> {
    let graph = program.graph();
    let has_tag = |tag, node: &Node| graph.tagged(tag).binary_search(node).is_ok();
    let has_fixtures = |summary: &FileSummary| {
        !summary.wildcards.is_empty() || summary.definitions.values().any(|definition| definition.role == Role::Fixture)
    };
    if has_tag(USES_ALL_FIXTURES, &run) || !plugins.iter().filter_map(|file| program.summary(*file)).any(has_fixtures) {
        return None;
    }
    // Base classes, marks and fixtures can be imported, also through a package.
    let asks = |file: &Node| has_tag(ASKS_FOR_FIXTURES, file);
    let passes_on = |file: &Node| asks(file) || graph.path(*file).is_some_and(|path| path.ends_with("__init__.py"));
    let helpers = graph.closure([run], |node| graph.imports(node).map(|(_, used)| used).filter(passes_on));
    let (mut pending, mut defined) = (Vec::new(), BTreeSet::new());
    for (file, summary) in helpers.iter().filter(asks).filter_map(|file| Some((file, program.summary(file)?))) {
        pending.extend(summary.steps.iter().flat_map(|step| requests(&step.uses)));
        for (name, definition) in &summary.definitions {
            let name = name.rsplit('.').next().unwrap_or_default();
            defined.extend((definition.role != Role::Plain).then_some(name));
            // Another fixture can override an automatic one.
            pending.extend((definition.role == Role::Automatic).then_some((name, EdgeKind::Mentions)));
            // A plugin's fixture asks for others only once it is asked for itself.
            if definition.role != Role::Fixture || !plugins.contains(&file) {
                pending.extend(requests(&definition.uses));
            }
        }
    }
    pending.extend(MODELS.runners.asked_by_plugins.iter().map(|name| (name.as_str(), EdgeKind::Mentions)));
    let mut names = BTreeSet::new();
    while let Some((name, kind)) = pending.pop() {
        let is_known = defined.contains(name) || MODELS.runners.own_fixtures.has(name);
        // One that the project does not define is a plugin's, which may ask for any other.
        if name == ANY_FIXTURE || (kind == EdgeKind::Requests && !is_known) {
            return None;
        }
        let plugins = plugins.iter().filter(|_| !names.contains(name));
        for meaning in plugins.flat_map(|plugin| program.resolve(*plugin, &Reference::local(name)).meanings) {
            if let Meaning::Definition { definition, .. } = meaning {
                pending.extend(requests(&definition.uses));
            }
        }
        names.insert(name);
    }
    Some(names)
}

/// Uses are sorted, with those of fixtures last.
fn requests(uses: &[NameUse]) -> impl Iterator<Item = (&str, EdgeKind)> {
    let fixtures = uses.iter().rev().take_while(|name_use| name_use.reference.root == Root::Fixture);
    fixtures.map(|name_use| (name_use.reference.path.as_str(), name_use.kind))
}
