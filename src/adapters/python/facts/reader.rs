//! Walks a module, and folds its expressions into the paths and module names that they may stand for.

use std::collections::HashSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Operator, Stmt};
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use super::{ANYTHING, Facts, Import, OWN_NAME, OWN_PACKAGE, embedded_imports, is_dotted_name, last_name};
use crate::adapters::python::variables::{bound_once, filled_list, has_call};
use crate::analysis::files::literals::{self, HERE, OWN_FILE, UNKNOWN, Usage};
use crate::repo::paths;

#[derive(Default)]
pub struct Reader {
    pub facts: Facts,
    /// How the expression being read is used.
    usage: Usage,
    /// Variables that hold a path from `__file__` which names nothing yet, such as its folder.
    anchors: FxHashMap<String, String>,
    /// The real names of functions that were imported under another.
    pub renamed: FxHashMap<String, String>,
    /// Variables whose paths only keep pytest from collecting something.
    pub ignore_lists: HashSet<String>,
    /// The names that the function being read binds just once, each with its value once that has been read.
    constants: FxHashMap<String, Option<String>>,
    /// Only `import_module` reads them, and finding them takes another walk of each function.
    tracks_constants: bool,
    /// It has a text such as `f"python -m {name}"`, which is only a message unless the file starts programs.
    pub spells_any_command: bool,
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
    pub fn for_module(text: &str) -> Self {
        Self { tracks_constants: text.contains("import_module"), ..Self::default() }
    }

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
        // Most expressions fold to nothing known, and add no literal.
        if text == UNKNOWN {
            return text;
        }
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

    pub fn fold_call(&mut self, call: &ast::ExprCall) -> String {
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
        let mut keywords = FxHashMap::default();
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
                match (pattern.strip_prefix("*/"), pattern.trim_start_matches(['.', '/'])) {
                    (Some(rest), _) => format!("{start}/{rest}"),
                    // It searches the working folder, which may be any.
                    (_, local) if local.starts_with('*') && !local.starts_with("**/") => format!("**/{local}"),
                    _ => pattern,
                }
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

    pub fn note_loading(&mut self, function: &str, args: &[String], package: Option<&String>) {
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
