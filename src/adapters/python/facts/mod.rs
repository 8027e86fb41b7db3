//! What one file says, from its text alone.

mod order_marks;

use std::collections::{BTreeSet, HashMap, HashSet};

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Operator, PySourceType, Stmt};
use ruff_text_size::Ranged;
use serde::{Deserialize, Serialize};

use super::variables::{bound_once, filled_list, has_call, lists_within};
use crate::analysis::files::literals::{self, HERE, Literals, UNKNOWN, Usage};
use crate::analysis::files::scripts::{self, Interpreter};
use crate::repo::paths;
use order_marks::OrderMarks;

/// In a folded module name, these stand for `__package__` and `__name__`.
pub const OWN_PACKAGE: &str = "\u{3}";
pub const OWN_NAME: &str = "\u{4}";
/// Stands for the name of the file itself, which a step up removes.
const OWN_FILE: &str = "...";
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
    let mut reader = Reader { tracks_constants: text.contains("import_module"), ..Reader::default() };
    if text.contains(IGNORE_LIST) {
        reader.ignore_lists = lists_within(IGNORE_LIST, parsed.suite());
    }
    reader.visit_body(parsed.suite());
    let mut facts = reader.facts;
    parsed.suite().iter().for_each(|statement| note_definition(statement, &mut facts));
    for token in parsed.tokens().iter().filter(|token| token.kind() == TokenKind::Name) {
        let name = &text[token.as_tuple().1];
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

#[derive(Default)]
struct Reader {
    facts: Facts,
    /// How the expression being read is used.
    usage: Usage,
    /// Variables that hold a path from `__file__` which names nothing yet, such as its folder.
    anchors: HashMap<String, String>,
    /// The real names of functions that were imported under another.
    renamed: HashMap<String, String>,
    /// Variables whose paths only keep pytest from collecting something.
    ignore_lists: HashSet<String>,
    /// The names that the function being read binds just once, each with its value once that has been read.
    constants: HashMap<String, Option<String>>,
    /// Only `import_module` reads them, and finding them takes another walk of each function.
    tracks_constants: bool,
    /// It has a text such as `f"python -m {name}"`, which is only a message unless the file starts programs.
    spells_any_command: bool,
}

impl<'a> Visitor<'a> for Reader {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.facts.asks_for_fixtures |= statement.as_function_def_stmt().is_some_and(|it| it.name.starts_with("test"));
        match statement {
            _ if !self.ignore_lists.is_empty()
                && filled_list(statement)
                    .is_some_and(|(list, value)| self.ignore_lists.contains(list) && !has_call(value)) => {}
            Stmt::FunctionDef(function) if self.tracks_constants => {
                let outer = std::mem::replace(
                    &mut self.constants,
                    bound_once(function).map(|name| (name.into(), None)).collect(),
                );
                visitor::walk_stmt(self, statement);
                self.constants = outer;
            }
            Stmt::Import(import) => {
                self.facts.imports.extend(import.names.iter().map(|alias| Import {
                    level: 0,
                    module: alias.name.to_string(),
                    names: Vec::new(),
                }));
            }
            Stmt::ImportFrom(import) => {
                self.renamed.extend(
                    import
                        .names
                        .iter()
                        .filter_map(|alias| Some((alias.asname.as_ref()?.to_string(), alias.name.to_string()))),
                );
                let module = import.module.as_ref().map(ToString::to_string).unwrap_or_default();
                self.facts.imports.insert(Import {
                    level: import.level,
                    module,
                    names: import.names.iter().map(|alias| alias.name.to_string()).collect(),
                });
            }
            Stmt::If(branch) if last_name(&branch.test) == "TYPE_CHECKING" => {
                branch.elif_else_clauses.iter().for_each(|clause| self.visit_body(&clause.body));
            }
            Stmt::Expr(line) if let Expr::StringLiteral(docstring) = &*line.value => {
                let text = docstring.value.to_str();
                if text.contains(">>>") {
                    self.facts.has_examples = true;
                    self.facts.example_imports.extend(embedded_imports(text));
                }
            }
            Stmt::Assign(assign) if let [target] = &assign.targets[..] => self.assignment(target, &assign.value),
            Stmt::AnnAssign(assign) if let Some(value) = &assign.value => self.assignment(&assign.target, value),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.read(expression, self.usage);
    }
}

impl Reader {
    fn assignment(&mut self, target: &Expr, value: &Expr) {
        let name = last_name(target);
        if name == "__all__" {
            return;
        }
        self.visit_expr(target);
        if name == "pytest_plugins" {
            let names = match value {
                Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                    elts.iter().collect()
                }
                single => vec![single],
            };
            let names: Vec<_> = names.into_iter().map(|name| self.fold(name)).collect();
            return self.facts.plugins.extend(names);
        }
        let text = self.read(value, literals::usage_of_variable(name));
        self.facts.finds_files |= text.starts_with(HERE);
        if let Some(constant) = self.constants.get_mut(name).filter(|_| target.is_name_expr()) {
            *constant = Some(text.clone());
        }
        if text.starts_with(HERE) && !text.contains(char::is_alphanumeric) {
            self.anchors.insert(name.into(), text);
        }
    }

    /// Folds an expression and notes what it may name.
    fn read(&mut self, expression: &Expr, usage: Usage) -> String {
        let outer = std::mem::replace(&mut self.usage, usage);
        let text = self.fold(expression);
        self.usage = outer;
        let builds_path = matches!(expression, Expr::Call(_) | Expr::BinOp(ast::ExprBinOp { op: Operator::Div, .. }))
            && text.contains('/');
        self.facts.literals.add_at(&text, if builds_path { Usage::Path } else { usage }, expression.start().into());
        self.facts.is_script |= text == "__main__";
        self.facts.finds_files |= text.contains(HERE) && !text.contains(char::is_alphanumeric);
        let named = text.replace(OWN_PACKAGE, "x").replace(OWN_NAME, "x");
        if is_dotted_name(&named) {
            self.facts.dotted_names.extend((text != "setup.py").then(|| text.replace(':', ".")));
        } else if let Some((start, _)) = named
            .split_once(".*")
            .filter(|(start, rest)| is_dotted_name(start) || (rest.is_empty() && is_dotted_name(&format!("{start}.x"))))
            .filter(|_| named == text)
        {
            // Such as f"app.tasks.{name}", on its way to an import elsewhere.
            self.facts.dotted_names.insert(format!("{start}.*"));
        } else if text.contains("import ") {
            self.facts.imports.extend(embedded_imports(&text));
        }
        if let Some((_, module)) =
            text.split_once(" -m ").filter(|(python, _)| python.contains("python") || python.ends_with(UNKNOWN))
        {
            match module.split(' ').next().unwrap_or_default() {
                UNKNOWN => self.spells_any_command = true,
                module => self.runs_module(module),
            }
        }
        text
    }

    fn runs_module(&mut self, module: &str) {
        self.facts.loaded.extend([module.into(), format!("{module}.__main__")]);
    }

    /// The expression's value as far as it can be known. Whatever is not part of that is visited.
    fn fold(&mut self, expression: &Expr) -> String {
        match expression {
            Expr::StringLiteral(string) => string.value.to_str().into(),
            Expr::FString(string) => string.value.iter().map(|part| self.fold_f_string(part)).collect(),
            Expr::Name(name) => match name.id.as_str() {
                "__file__" => format!("{HERE}/{OWN_FILE}"),
                "__package__" => OWN_PACKAGE.into(),
                "__name__" | "__path__" => OWN_NAME.into(),
                name => self.anchors.get(name).cloned().unwrap_or_else(|| literals::opaque(name)),
            },
            Expr::BinOp(operation) if matches!(operation.op, Operator::Div | Operator::Add | Operator::Mod) => {
                let (left, right) = (self.fold(&operation.left), &operation.right);
                match operation.op {
                    Operator::Div => format!("{left}/{}", self.fold(right)),
                    Operator::Add => left + &self.fold(right),
                    _ => {
                        self.visit_expr(right);
                        left.replace("%s", UNKNOWN).replace("%d", UNKNOWN)
                    }
                }
            }
            // The name of a class is for show, and is no module's.
            Expr::Attribute(attribute)
                if attribute.attr.as_str() == "__name__"
                    && (attribute.value.is_call_expr() || last_name(&attribute.value) == "__class__") =>
            {
                self.visit_expr(&attribute.value);
                format!("{{{UNKNOWN}}}")
            }
            Expr::Attribute(attribute) if attribute.attr.as_str() == "parent" => {
                let inner = self.fold(&attribute.value);
                self.facts.finds_files |= inner == UNKNOWN;
                inner + "/.."
            }
            Expr::Subscript(item)
                if let (Expr::Attribute(of), Expr::NumberLiteral(number)) = (&*item.value, &*item.slice)
                    && of.attr.as_str() == "parents" =>
            {
                let levels = number.value.as_int().and_then(ast::Int::as_u8).map_or(1, |index| usize::from(index) + 1);
                self.fold(&of.value) + &"/..".repeat(levels)
            }
            Expr::Call(call) => self.fold_call(call),
            Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                self.read_words(elts);
                UNKNOWN.into()
            }
            _ => {
                self.facts.finds_files |= last_name(expression) == "__file__";
                self.note_working_folder(expression);
                visitor::walk_expr(self, expression);
                literals::opaque(last_name(expression))
            }
        }
    }

    fn fold_f_string(&mut self, part: &ast::FStringPart) -> String {
        let element = |element: &ast::InterpolatedStringElement| match element {
            ast::InterpolatedStringElement::Literal(literal) => literal.value.to_string(),
            ast::InterpolatedStringElement::Interpolation(value) => self.fold(&value.expression),
        };
        match part {
            ast::FStringPart::Literal(literal) => literal.value.to_string(),
            ast::FStringPart::FString(string) => string.elements.iter().map(element).collect(),
        }
    }

    /// Reads a list or the arguments of a call, which may be a command line.
    fn read_words(&mut self, words: &[Expr]) -> Vec<String> {
        let texts: Vec<_> = words.iter().map(|word| self.read(word, self.usage)).collect();
        for pair in texts.windows(2).filter(|pair| pair[0] == "-m") {
            // Other programs have a -m too, as in `git commit -m`.
            if !pair[1].starts_with(UNKNOWN) || words.iter().any(|word| last_name(word) == "executable") {
                self.runs_module(&pair[1]);
            }
        }
        texts
    }

    fn fold_call(&mut self, call: &ast::ExprCall) -> String {
        let (name, args) = (last_name(&call.func), &call.arguments.args[..]);
        let receiver = call.func.as_attribute_expr().map(|attribute| &*attribute.value);
        let on = receiver.map_or("", last_name);
        self.note_working_folder(&call.func);
        self.facts.finds_files |= matches!(name, "with_name" | "with_stem" | "with_suffix");
        if name == "__subclasses__" {
            let class = self.renamed.get(on).map_or(on, String::as_str);
            let is_named = class.trim_start_matches('_').starts_with(char::is_uppercase) && args.is_empty();
            self.facts.listed_bases.insert(if is_named { class } else { UNKNOWN }.into());
        }
        let mut keywords = HashMap::new();
        for keyword in &call.arguments.keywords {
            let key = keyword.arg.as_ref().map_or("", |key| key.as_str());
            keywords.insert(key, self.read(&keyword.value, literals::usage_of_key(key)));
        }
        match (name, receiver) {
            // Imports are resolved against every possible root, so these paths add nothing.
            ("insert" | "append" | "extend", _) if on == "path" => {
                let literals = std::mem::take(&mut self.facts.literals);
                let added = self.read_words(args).pop();
                self.facts.import_paths.extend(added);
                self.facts.literals = literals;
                UNKNOWN.into()
            }
            ("Path" | "PurePath" | "PosixPath" | "abspath" | "realpath" | "normpath" | "fspath", _)
            | ("join", None) => self.joined(None, args) + "/",
            ("join", _) if matches!(on, "path" | "osp" | "op" | "posixpath") => self.joined(None, args),
            ("files" | "get_data", _)
                if matches!(on, "resources" | "importlib_resources" | "pkgutil")
                    && let [package, rest @ ..] = args =>
            {
                let folder = match self.read(package, Usage::Plain).as_str() {
                    OWN_NAME | OWN_PACKAGE => HERE.into(),
                    name => format!("{UNKNOWN}/{}", name.replace('.', "/")),
                };
                format!("{folder}/{}", self.joined(None, rest))
            }
            // A dot between names is no folder.
            ("join", Some(Expr::StringLiteral(glue))) if glue.value.to_str() == "." => {
                self.read_words(args);
                UNKNOWN.into()
            }
            ("split" | "rsplit" | "partition" | "rpartition" | "replace" | "startswith", Some(text))
                if args.first().and_then(Expr::as_string_literal_expr).is_some_and(|it| it.value.to_str() == ".") =>
            {
                self.read(text, Usage::Plain);
                self.read_words(&args[1..]);
                UNKNOWN.into()
            }
            ("getLogger", _) if let [name] = args => {
                self.fold(name);
                UNKNOWN.into()
            }
            ("str", None) if let [only] = args => self.fold(only),
            ("dirname", _) => self.joined(None, args) + "/..",
            ("glob" | "rglob" | "iglob", _) => {
                let pattern = self.joined(receiver.filter(|_| on != "glob"), args);
                let is_cwd = receiver.and_then(Expr::as_call_expr).is_some_and(|it| last_name(&it.func) == "cwd");
                let start = if is_cwd || receiver.is_none() || on == "glob" { "**" } else { "*/**" };
                pattern.strip_prefix("*/").map_or(pattern.clone(), |rest| format!("{start}/{rest}"))
            }
            ("joinpath" | "resolve" | "absolute", _) => self.joined(receiver, args),
            ("with_suffix", Some(receiver)) => format!(
                "{}*{}",
                self.fold(receiver).trim_end_matches('/').replace(OWN_FILE, ""),
                self.joined(None, args)
            ),
            ("with_name", Some(receiver)) => format!("{}/../{}", self.fold(receiver), self.joined(None, args)),
            ("format", Some(template @ Expr::StringLiteral(_))) => {
                self.read_words(args);
                let text = self.fold(template);
                text.split(['{', '}']).step_by(2).collect::<Vec<_>>().join(UNKNOWN)
            }
            _ if literals::lists_folder(name) => self.joined(receiver.filter(|_| args.is_empty()), args) + "/*",
            _ => {
                self.read(receiver.unwrap_or(&call.func), Usage::Plain);
                let usage = if on == "subprocess" { Usage::Command } else { literals::usage_of(name) };
                let outer = std::mem::replace(&mut self.usage, usage);
                let texts = self.read_words(args);
                self.usage = outer;
                let function = self.renamed.get(name).map_or(name, String::as_str).to_owned();
                let variable = args.first().and_then(Expr::as_name_expr).filter(|_| function == "import_module");
                let group = match function.as_str() {
                    "entry_points" | "iter_entry_points" | "load_setuptools_entrypoints" => Some(texts.first()),
                    "load_entry_point" => Some(texts.get(1)),
                    _ => None,
                };
                let group = group.map(|given| keywords.get("group").or(given).map_or(ANYTHING, String::as_str));
                self.facts.entry_point_groups.extend(group.map(String::from));
                match variable
                    .and_then(|name| self.constants.get(name.id.as_str())?.clone())
                    .filter(|_| texts[0] == UNKNOWN)
                {
                    Some(value) => {
                        let mut inner = Reader::default();
                        inner.note_loading(&function, &[&[value], &texts[1..]].concat(), keywords.get("package"));
                        self.facts.loaded_by_variable.append(&mut inner.facts.loaded);
                    }
                    None => self.note_loading(&function, &texts, keywords.get("package")),
                }
                literals::opaque(name)
            }
        }
    }

    fn note_working_folder(&mut self, expression: &Expr) {
        if matches!(last_name(expression), "cwd" | "getcwd" | "rootpath" | "rootdir") {
            self.facts.literals.add_at(".", Usage::Plain, expression.start().into());
        }
    }

    fn joined(&mut self, first: Option<&Expr>, rest: &[Expr]) -> String {
        let parts: Vec<_> = first.into_iter().chain(rest).map(|part| self.fold(part)).collect();
        parts.join("/")
    }

    fn note_loading(&mut self, function: &str, args: &[String], package: Option<&String>) {
        let first = args.first().map_or(UNKNOWN, String::as_str);
        let name = match function {
            "import_module" if first.starts_with('.') => {
                let package = package.or(args.get(1)).map_or(UNKNOWN, String::as_str);
                if first.starts_with("..") { UNKNOWN.into() } else { format!("{package}{first}") }
            }
            "import_module" | "importorskip" | "import_string" | "resolve_name" | "import_from_string" => {
                first.replace(':', ".")
            }
            // Its further arguments can name submodules, or make the name relative.
            "__import__" if args.len() > 3 => format!("{first}.*"),
            "__import__" => first.into(),
            "run_module" => return self.runs_module(first),
            "iter_modules" | "walk_packages" => format!("{first}.*"),
            "autodiscover_tasks" | "loadTestsFromName" | "loadTestsFromNames" => UNKNOWN.into(),
            "spec_from_file_location" | "run_path" | "SourceFileLoader"
                if args.last().is_none_or(|path| paths::name(path).contains(UNKNOWN)) =>
            {
                UNKNOWN.into()
            }
            _ => return,
        };
        self.facts.loaded.insert(name);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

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
