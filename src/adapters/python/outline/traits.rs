//! What Python, pytest and well-known libraries make of a function, and what its own code shows of its habits.

use std::collections::{BTreeSet, HashSet};

use ruff_python_ast::helpers::{any_over_body, any_over_expr};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::uses::{bindings, dotted_path};
use crate::adapters::python::facts::last_name;
use crate::adapters::python::modules::is_standard;
use crate::analysis::symbols::outline::{Definition, Memory, Role, Signature};

const WRAPPING: &str = "property setter getter deleter staticmethod classmethod abstractmethod abstractproperty overload override \
    final cached_property contextmanager asynccontextmanager lru_cache cache dataclass total_ordering runtime_checkable fixture \
    wraps singledispatch singledispatchmethod yield_fixture patch object dict define frozen s attrs unique deprecated \
    jit njit vectorize guvectorize errstate skip skipIf skipUnless expectedFailure no_type_check dataclass_transform";
const TAME_BASES: &str = "object Generic Protocol ABC Enum IntEnum StrEnum Flag IntFlag NamedTuple TypedDict dict list tuple set frozenset str int float \
    Mapping MutableMapping Sequence MutableSequence Set MutableSet Iterable Iterator Hashable Sized Container Collection Callable \
    OrderedDict defaultdict UserDict UserList KeysView ValuesView ItemsView Dict List Tuple Exception BaseException Warning";
/// The standard library and common frameworks call these on whatever they are given.
const CONVENTIONAL: &str = "read read1 readline readlines readinto write writelines flush close seek tell fileno isatty readable writable \
    seekable truncate getvalue keys values items get copy update pop popitem setdefault clear append extend insert remove add discard \
    index count send throw aclose asend athrow run start stop join cancel result acquire release filter format handle emit encode \
    decode default find_spec create_module exec_module find_module load_module get_data fit predict transform fit_transform \
    get_params set_params score dtype shape ndim render dispatch setUp tearDown setUpClass tearDownClass name closed mode encoding";
const KEEPS_NOTHING: &str = "wraps update_wrapper isinstance issubclass callable getattr hasattr setattr signature getdoc getfullargspec \
    iscoroutinefunction isgeneratorfunction isclass isfunction type cast partial property classmethod staticmethod repr str";

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

fn decorator_name(decorator: &Expr) -> &str {
    last_name(decorator.as_call_expr().map_or(decorator, |factory| &factory.func))
}

pub fn only_wraps(decorator: &Expr) -> bool {
    let callee = decorator.as_call_expr().map_or(decorator, |factory| &factory.func);
    let is_mark = dotted_path(callee).is_some_and(|path| path.iter().any(|name| name == "mark"));
    is_mark || is_among(WRAPPING, decorator_name(decorator))
}

pub fn is_tame_base(name: &str) -> bool {
    is_among(TAME_BASES, name) || ruff_python_stdlib::builtins::is_exception(name, 11)
}

pub fn is_called_by_convention(method: &str) -> bool {
    let is_special = method.len() > 2 && method.starts_with('_') && method.ends_with('_');
    is_special
        || ["test", "setup", "teardown", "pytest_"].iter().any(|start| method.starts_with(start))
        || is_among(CONVENTIONAL, method)
}

pub fn is_reflection(function: &str) -> bool {
    matches!(function, "dir" | "vars" | "getmembers")
}

pub fn is_compiled(function: &ast::StmtFunctionDef) -> bool {
    function.decorator_list.iter().map(|decorator| decorator_name(&decorator.expression)).any(|name| {
        name.contains("jit")
            || matches!(
                name,
                "vectorize" | "guvectorize" | "script" | "function" | "kernel" | "compile" | "udf" | "remote"
            )
    })
}

/// `globals` are the names that the module has bound so far.
pub fn describe(function: &ast::StmtFunctionDef, definition: &mut Definition, globals: &HashSet<&str>) {
    for decorator in function.decorator_list.iter().map(|decorator| &decorator.expression) {
        let name = decorator_name(decorator);
        if name.ends_with("fixture") {
            let mut keywords = decorator.as_call_expr().into_iter().flat_map(|call| call.arguments.keywords.iter());
            let is_automatic = keywords
                .any(|keyword| keyword.arg.as_ref().is_none_or(|key| matches!(key.as_str(), "autouse" | "name")));
            definition.role = definition.role.max(if is_automatic { Role::Automatic } else { Role::Fixture });
            // A class's fixtures are found by pytest.
            definition.words.push(function.name.to_string());
        }
        let lower = name.to_lowercase();
        if ["cache", "memo", "lazy", "once", "singleton", "reify"].iter().any(|word| lower.contains(word)) {
            definition.is_cached = true;
            definition.memory =
                if lower.contains("propert") || lower == "reify" { Memory::Instance } else { Memory::Process };
        }
    }
    if function.name.starts_with("pytest_") || matches!(function.name.as_str(), "__getattr__" | "__dir__") {
        definition.role = Role::Automatic;
    }
    definition.memory = definition.memory.max(memory(function, globals));
    definition.calls_argument = definition.memory != Memory::None && calls_argument(function);
    definition.takes_arguments |=
        function.parameters.iter().any(|parameter| !matches!(parameter.name().as_str(), "self" | "cls"));
    definition.only_wraps = keeps_nothing(function);
    let inner: Vec<_> = function.body.iter().filter_map(Stmt::as_function_def_stmt).collect();
    let is_returned = |inner: &&ast::StmtFunctionDef| {
        function
            .body
            .last()
            .and_then(|last| last.as_return_stmt()?.value.as_deref())
            .is_some_and(|value| last_name(value) == inner.name.as_str())
    };
    let wrapper = inner.iter().copied().find(is_returned);
    definition.makes_wrapper = wrapper.is_some_and(keeps_nothing);
    let checks =
        raises(&function.body) || wrapper.is_some_and(|wrapper| definition.makes_wrapper && raises(&wrapper.body));
    definition.signature = ((definition.only_wraps || definition.makes_wrapper) && !checks).then(|| Signature {
        parameters: function
            .parameters
            .iter_non_variadic_params()
            .map(|parameter| (parameter.name().to_string(), parameter.default.is_none()))
            .collect(),
        positional: function.parameters.posonlyargs.len() + function.parameters.args.len(),
    });
}

fn calls_argument(function: &ast::StmtFunctionDef) -> bool {
    any_over_body(&function.body, &|expression: &Expr| {
        let callee = expression.as_call_expr().and_then(|call| call.func.as_name_expr());
        callee.is_some_and(|name| name.id != "cls" && function.parameters.includes(&name.id))
    })
}

/// Whether the statements raise or assert, outside the functions that they define.
fn raises(body: &[Stmt]) -> bool {
    struct Raises(bool);
    impl Visitor<'_> for Raises {
        fn visit_stmt(&mut self, statement: &Stmt) {
            match statement {
                Stmt::Raise(_) | Stmt::Assert(_) => self.0 = true,
                Stmt::FunctionDef(_) => {}
                _ => visitor::walk_stmt(self, statement),
            }
        }
    }
    let mut found = Raises(false);
    found.visit_body(body);
    found.0
}

/// Whether the function, given a function, does no more than look at it and return it or a wrapper.
fn keeps_nothing(function: &ast::StmtFunctionDef) -> bool {
    struct Escapes<'a> {
        names: BTreeSet<&'a str>,
        found: bool,
    }
    impl<'a> Escapes<'a> {
        fn is_given(&self, expression: &Expr) -> bool {
            matches!(expression, Expr::Name(name) if self.names.contains(name.id.as_str()))
                || matches!(expression, Expr::Attribute(part) if self.is_given(&part.value))
        }
    }
    impl<'a> Visitor<'a> for Escapes<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            match statement {
                // The wrapper's body runs later, but the wrapper itself must not be kept either.
                Stmt::FunctionDef(inner) => {
                    self.names.insert(&inner.name);
                    self.found |= !inner.decorator_list.iter().all(|decorator| only_wraps(&decorator.expression));
                }
                Stmt::Global(_) => self.found = true,
                Stmt::Return(line) if line.value.as_deref().is_some_and(|value| self.is_given(value)) => {}
                // Its name and its docstring are only text.
                Stmt::Assign(assign)
                    if self.is_given(&assign.value)
                        && !matches!(
                            last_name(&assign.value),
                            "__name__" | "__qualname__" | "__doc__" | "__module__"
                        ) =>
                {
                    for target in &assign.targets {
                        match target {
                            Expr::Name(name) => _ = self.names.insert(&name.id),
                            _ => self.found |= !self.is_given(target),
                        }
                    }
                }
                _ => visitor::walk_stmt(self, statement),
            }
        }

        fn visit_expr(&mut self, expression: &'a Expr) {
            match expression {
                Expr::Name(name) => self.found |= name.ctx.is_load() && self.is_given(expression),
                Expr::Attribute(_) if self.is_given(expression) => {}
                Expr::BoolOp(_) | Expr::UnaryOp(_) if !any_over_expr(expression, &Expr::is_call_expr) => {}
                Expr::Compare(_) | Expr::Lambda(_) | Expr::FString(_) => {}
                Expr::Call(call) => {
                    let is_own_helper =
                        call.func.as_name_expr().is_some_and(|name| self.names.contains(name.id.as_str()));
                    let is_harmless = is_among(KEEPS_NOTHING, last_name(&call.func))
                        || is_among(KEEPS_NOTHING, decorator_name(&call.func));
                    // Calling the function itself is an escape; passing it to a helper defined here is taken as wrapping.
                    let passes_on = call.arguments.args.iter().any(|argument| self.is_given(argument));
                    if !(is_harmless || (is_own_helper && passes_on)) {
                        visitor::walk_expr(self, expression);
                    }
                }
                _ => visitor::walk_expr(self, expression),
            }
        }
    }
    let Some(first) = function
        .parameters
        .iter()
        .map(|parameter| parameter.name().as_str())
        .find(|name| !matches!(*name, "self" | "cls"))
    else {
        return false;
    };
    let mut escapes = Escapes { names: BTreeSet::from([first]), found: false };
    escapes.visit_body(&function.body);
    let returns_something = function.body.last().is_some_and(|last| last.is_return_stmt() || last.is_if_stmt());
    returns_something && !escapes.found
}

/// Where the function stores something, under a condition, that it also reads.
fn memory(function: &ast::StmtFunctionDef, globals: &HashSet<&str>) -> Memory {
    #[derive(Default)]
    struct Places {
        stored: BTreeSet<Vec<String>>,
        tested: BTreeSet<Vec<String>>,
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
                    self.tested.extend(dotted_path(object).map(|path| [path, vec![name.value.to_string()]].concat()));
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
    let locals = bindings(&function.body);
    let memory_at = |path: &Vec<String>| match (path[0].as_str(), function.parameters.find(&path[0])) {
        ("self" | "cls", _) if path.len() == 1 => Memory::None,
        (root, None) if is_standard(root) && !places.declared.contains(root) => Memory::None,
        ("self", _) if path.iter().any(|name| name == "__class__") => Memory::Process,
        ("self", _) => Memory::Instance,
        ("cls", _) => Memory::Process,
        (_, Some(parameter))
            if parameter.default.as_deref().is_some_and(|default| default.is_dict_expr() || default.is_list_expr()) =>
        {
            Memory::Process
        }
        (root, None)
            if !locals.contains(root)
                && (globals.contains(root) || root == function.name.as_str() || places.declared.contains(root)) =>
        {
            Memory::Process
        }
        _ => Memory::None,
    };
    places.stored.intersection(&places.tested).map(memory_at).max().unwrap_or_default()
}
