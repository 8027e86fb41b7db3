//! What one file says, from its text alone.

mod order_marks;
mod reader;

use std::collections::BTreeSet;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, PySourceType, Stmt};
use serde::{Deserialize, Serialize};

use super::variables::lists_within;
use crate::analysis::files::literals::{Literals, UNKNOWN, Usage};
use crate::analysis::files::scripts::{self, Interpreter};
use crate::repo::paths;
use order_marks::OrderMarks;
use reader::Reader;

/// In a folded module name, these stand for `__package__` and `__name__`.
pub const OWN_PACKAGE: &str = "\u{3}";
pub const OWN_NAME: &str = "\u{4}";
/// Any module may be loaded, and no statement shows where.
pub const ANYTHING: &str = "**";
const SPAWNING_MODULES: [&str; 7] = ["subprocess", "pexpect", "sh", "plumbum", "pty", "invoke", "shlex"];
/// With or without `_glob`, what pytest does not collect.
const IGNORE_LIST: &str = "collect_ignore";
/// Names by which a plugin can change which files pytest collects.
const COLLECTION_NAMES: [&str; 12] = [
    "collect_ignore",
    "collect_ignore_glob",
    "pytest_cmdline_main",
    "pytest_cmdline_preparse",
    "pytest_collect_directory",
    "pytest_collect_file",
    "pytest_collection",
    "pytest_configure",
    "pytest_ignore_collect",
    "pytest_load_initial_conftests",
    "pytest_plugins",
    "pytest_pycollect_makemodule",
];
/// These read the files of a package, given only its name.
const RESOURCE_READERS: [&str; 14] = [
    "importlib",
    "importlib_resources",
    "pkgutil",
    "pkg_resources",
    "inspect",
    "django",
    "flask",
    "quart",
    "pyramid",
    "starlette",
    "fastapi",
    "tornado",
    "jinja2",
    "hydra",
];
/// These import modules that the code never names.
const LOADING_MODULES: [&str; 7] = ["alembic", "airflow", "scrapy", "stevedore", "venusian", "lazy_loader", "mypy"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Import {
    /// The number of leading dots.
    pub level: u32,
    pub module: String,
    /// What follows `from … import`. Each may be a submodule.
    pub names: Vec<String>,
}

impl Import {
    pub fn specifier(&self) -> String {
        ".".repeat(self.level as usize) + &self.module
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub imports: BTreeSet<Import>,
    /// Imports that happen only when the file's `>>>` examples are run.
    pub example_imports: BTreeSet<Import>,
    /// Strings such as `package.module.name`, which may or may not be imported.
    pub dotted_names: BTreeSet<String>,
    /// Names that are imported or run at run time, with `*` for computed parts.
    pub loaded: BTreeSet<String>,
    /// The same for names that reach the call through a local variable, which a summary takes as wholly computed.
    pub loaded_by_variable: BTreeSet<String>,
    /// What it adds to `sys.path`.
    pub import_paths: Vec<String>,
    /// The value of `pytest_plugins`.
    pub plugins: Vec<String>,
    pub literals: Literals,
    pub has_examples: bool,
    /// Classes that unittest may run.
    pub has_test_cases: bool,
    /// One of those has a test of its own, or a base that may give it one. The others only prepare for subclasses.
    pub has_filled_cases: bool,
    /// Tests that only pytest runs.
    pub has_plain_tests: bool,
    pub is_script: bool,
    /// It can find a package's files without spelling their paths: it holds a bare folder, or asks a library.
    pub finds_files: bool,
    /// The groups whose entry points it asks for, with `*` for computed parts and `**` if it takes every group.
    pub entry_point_groups: BTreeSet<String>,
    /// It defines a hook that makes tests of other kinds of file.
    pub collects_files: bool,
    /// As a plugin, it could change which files pytest collects.
    pub shapes_collection: bool,
    /// It has the function by which a module gives unittest its tests.
    pub has_load_tests: bool,
    /// It uses a mark or a fixture that only pytest-django gives.
    pub names_django_fixtures: bool,
    /// It asks which worker of pytest-xdist it runs in.
    pub names_workers: bool,
    /// It defines tests or fixtures, or asks for fixtures by name.
    pub asks_for_fixtures: bool,
    /// The classes whose `__subclasses__` it takes, with `*` for one that it does not name.
    pub listed_bases: BTreeSet<String>,
    pub order_marks: OrderMarks,
    pub is_unparsed: bool,
}

impl Facts {
    pub fn top_level_imports(&self) -> impl Iterator<Item = &str> {
        let absolute = self.imports.iter().filter(|import| import.level == 0).map(|import| &import.module);
        absolute.chain(&self.loaded).chain(&self.loaded_by_variable).filter_map(|module| module.split('.').next())
    }

    pub fn imports_any(&self, modules: &[&str]) -> bool {
        self.top_level_imports().any(|module| modules.contains(&module))
    }
}

pub fn of_module(text: &str) -> Facts {
    let parsed = ruff_python_parser::parse_unchecked_source(text, PySourceType::Python);
    let mut reader = Reader::for_module(text);
    if text.contains(IGNORE_LIST) {
        reader.ignore_lists = lists_within(IGNORE_LIST, parsed.suite());
    }
    reader.visit_body(parsed.suite());
    let mut facts = reader.facts;
    parsed.suite().iter().for_each(|statement| note_definition(statement, &mut facts));
    let names = parsed.tokens().iter().filter(|token| token.kind() == TokenKind::Name);
    // Most names are shorter than any that is looked for here.
    for name in names.map(|token| &text[token.as_tuple().1]).filter(|name| name.len() >= "fixture".len()) {
        facts.shapes_collection |= COLLECTION_NAMES.contains(&name);
        facts.asks_for_fixtures |= name.contains("fixture");
        facts.has_load_tests |= name == "load_tests";
        facts.finds_files |= matches!(name, "__path__" | "__spec__" | "__loader__");
        facts.names_django_fixtures |= matches!(name, "django_db" | "django_user_model" | "transactional_db");
    }
    facts.names_workers = ["worker_id", "workerinput", "XDIST_WORKER"].iter().any(|name| text.contains(name));
    // It narrows the list afterwards, to groups that it or its callers name.
    if text.contains(".select(") && text.contains("group") && facts.entry_point_groups.remove(ANYTHING) {
        facts.entry_point_groups.insert(UNKNOWN.into());
    }
    // Hooks can also arrive by a star import.
    facts.shapes_collection |= facts.imports.iter().any(|import| import.names == ["*"]);
    facts.order_marks = OrderMarks::of(text, parsed.suite());
    facts.is_unparsed = parsed.has_invalid_syntax();
    if facts.is_unparsed || facts.imports_any(&LOADING_MODULES) {
        facts.loaded.insert(ANYTHING.into());
    }
    facts.finds_files |= facts.is_unparsed || facts.imports_any(&RESOURCE_READERS);
    facts.literals.spawns = facts.imports_any(&SPAWNING_MODULES);
    let starts = |literals: &Literals, programs: &[&str]| {
        literals.iter().any(|(usage, text)| usage == Usage::Command && programs.contains(&text))
    };
    // mypy also stands in lists of versions to report, so it must be seen to be started.
    let starts_mypy = starts(&facts.literals, &["mypy"]) || facts.loaded.contains("mypy");
    facts.literals = facts.literals.finish(text);
    if reader.spells_any_command && facts.literals.iter().any(|(usage, _)| usage == Usage::Command) {
        facts.loaded.insert(UNKNOWN.into());
    }
    if starts_mypy || starts(&facts.literals, &LOADING_MODULES[..LOADING_MODULES.len() - 1]) {
        facts.loaded.insert(ANYTHING.into());
    }
    facts
}

pub fn of_document(path: &str, text: &str) -> Facts {
    if scripts::interpreter(path, text) == Some(Interpreter::Python) {
        return of_module(text);
    }
    let mut facts = Facts::default();
    if paths::is_prose(path) || matches!(paths::extension(path), "txt" | "pyx" | "pxd" | "ipynb") {
        facts.has_examples = text.contains(">>>");
        // A notebook holds its lines as JSON strings, and Cython has imports of its own.
        facts.imports = embedded_imports(&text.replace("\\n\"", "\"").replace("cimport ", "import "));
    } else {
        let words = text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.')));
        facts.dotted_names = words.filter(|word| is_dotted_name(word)).map(String::from).collect();
    }
    facts
}

pub fn may_load(function: &str) -> bool {
    let mut reader = Reader::default();
    reader.note_loading(function, &[], None);
    !reader.facts.loaded.is_empty()
}

/// The modules that one call imports at run time. `function` is the callee's own name, whatever it is imported as.
pub fn loaded_by(function: &str, call: &ast::ExprCall) -> BTreeSet<String> {
    let mut reader = Reader::default();
    if may_load(function) {
        reader.renamed.insert(last_name(&call.func).into(), function.into());
        reader.fold_call(call);
    }
    reader.facts.loaded
}

/// Every plain string of a module, in order.
pub fn strings_in(text: &str) -> Vec<String> {
    struct Strings(Vec<String>);
    impl Visitor<'_> for Strings {
        fn visit_string_literal(&mut self, literal: &ast::StringLiteral) {
            self.0.push(literal.value.to_string());
        }
    }
    let mut strings = Strings(Vec::new());
    let parsed = ruff_python_parser::parse_unchecked_source(text, PySourceType::Python);
    strings.visit_body(parsed.suite());
    strings.0
}

/// The classes of unittest and Django that cases derive from.
const EMPTY_CASES: [&str; 5] =
    ["TestCase", "SimpleTestCase", "TransactionTestCase", "LiveServerTestCase", "IsolatedAsyncioTestCase"];

fn note_definition(statement: &Stmt, facts: &mut Facts) {
    let is_test =
        |statement: &Stmt| statement.as_function_def_stmt().is_some_and(|function| function.name.starts_with("test"));
    match statement {
        Stmt::FunctionDef(function) if function.name.as_str() == "pytest_collect_file" => facts.collects_files = true,
        Stmt::ClassDef(class) if !class.bases().is_empty() => {
            let has_tests = class.body.iter().any(is_test);
            let is_case = has_tests || class.bases().iter().any(|base| last_name(base).contains("Test"));
            let inherits_none = class.bases().iter().all(|base| EMPTY_CASES.contains(&last_name(base)));
            facts.has_test_cases |= is_case;
            facts.has_filled_cases |= has_tests || (is_case && !inherits_none);
        }
        Stmt::ClassDef(class) => {
            facts.has_plain_tests |= class.name.starts_with("Test") && class.body.iter().any(is_test)
        }
        _ => facts.has_plain_tests |= is_test(statement),
    }
}

/// The imports of code that stands in a string or a page: a doctest, a snippet, an argument of `-c`.
pub fn embedded_imports(text: &str) -> BTreeSet<Import> {
    let mut reader = Reader::default();
    let mut lines = text.lines().map(|line| line.trim_start_matches([' ', '\t', '>', '.']));
    while let Some(line) = lines.next() {
        for start in line
            .split([';', '"', '\''])
            .map(str::trim)
            .filter(|part| part.starts_with("import ") || part.starts_with("from "))
        {
            let mut statement = start.to_owned();
            while statement.contains('(')
                && !statement.contains(')')
                && let Some(next) = lines.next()
            {
                statement = statement + "\n" + next;
            }
            if let Ok(parsed) = ruff_python_parser::parse_module(&statement) {
                reader.visit_body(parsed.suite());
            }
        }
    }
    reader.facts.imports
}

pub fn is_dotted_name(text: &str) -> bool {
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| !c.is_numeric()) && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    text.contains(['.', ':']) && text.split(['.', ':']).all(is_identifier)
}

pub fn last_name(expression: &Expr) -> &str {
    match expression {
        Expr::Name(name) => name.id.as_str(),
        Expr::Attribute(attribute) => attribute.attr.as_str(),
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::analysis::files::literals::HERE;

    fn paths_in(source: &str) -> Vec<String> {
        let facts = of_module(source);
        facts
            .literals
            .iter()
            .filter(|(usage, _)| *usage == Usage::Path)
            .map(|(_, text)| text.replace(HERE, "HERE"))
            .collect()
    }

    #[test]
    fn a_joined_path_is_one_literal() {
        assert_eq!(paths_in("x = os.path.join(base, 'src', f'{name}.json')"), ["*/src/*.json"]);
        assert_eq!(paths_in("x = tmp_path / 'src'\nsys.path.insert(0, str(base / 'src'))"), [""; 0]);
    }

    #[test]
    fn imports_for_type_checkers_do_not_run() {
        let facts = of_module("if t.TYPE_CHECKING:\n  import a\nelse:\n  import b\ndef f():\n  import c.d");
        assert_eq!(Vec::from_iter(facts.top_level_imports()), ["b", "c"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_import_is_seen_whatever_follows_it(rest in "([a-cé(){}\\[\\]'\"/.,%*:=\n ]|import |f'| -m |join|__file__){0,40}") {
            let facts = of_module(&format!("import first\n{rest}"));
            prop_assert!(facts.imports_any(&["first"]));
        }
    }
}
