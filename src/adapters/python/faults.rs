//! The places in a module where an audit can seed a fault.

use std::ops::Range;

use ruff_python_ast::token::{Tokens, parenthesized_range};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Arguments, Decorator, Expr, Parameters, Stmt};
use ruff_source_file::LineRanges;
use ruff_text_size::{Ranged, TextRange};

use crate::adapters::serve::faults::{self, Fault, FaultKind};

pub fn all(_: &str, text: &str) -> Vec<Fault> {
    let Ok(parsed) = ruff_python_parser::parse_module(text) else { return Vec::new() };
    let module = parsed.suite();
    let mut finder = Finder { text, tokens: parsed.tokens(), module, is_in_function: false, faults: Vec::new() };
    finder.reorder(module);
    finder.visit_body(module);
    faults::distinct(finder.faults)
}

struct Finder<'a> {
    text: &'a str,
    tokens: &'a Tokens,
    module: &'a [Stmt],
    is_in_function: bool,
    faults: Vec<Fault>,
}

fn range(node: &impl Ranged) -> Range<usize> {
    node.range().into()
}

fn is_docstring(statement: &Stmt) -> bool {
    statement.as_expr_stmt().is_some_and(|line| line.value.is_literal_expr())
}

/// Nothing but a docstring may stand before `from __future__ import`.
fn must_lead(statement: &Stmt) -> bool {
    is_docstring(statement)
        || statement.as_import_from_stmt().is_some_and(|import| import.module.as_deref() == Some("__future__"))
}

impl Finder<'_> {
    fn add(&mut self, kind: FaultKind, node: &impl Ranged, replacement: impl Into<String>) {
        self.faults.push(Fault::new(kind, range(node), replacement));
    }

    /// The lines of a statement that shares them with no other.
    fn own_lines(&self, statement: &Stmt) -> Option<Range<usize>> {
        let lines = self.text.lines_range(statement.range());
        let before = &self.text[TextRange::new(lines.start(), statement.start())];
        let after = self.text[TextRange::new(statement.end(), lines.end())].trim_start();
        (before.trim().is_empty() && (after.is_empty() || after.starts_with('#'))).then(|| lines.into())
    }

    fn reorder(&mut self, body: &[Stmt]) {
        let movable = body.iter().skip_while(|statement| must_lead(statement));
        let lines: Vec<_> = movable.filter_map(|statement| self.own_lines(statement)).collect();
        self.faults.extend(faults::swaps(FaultKind::Reorder, self.text, &lines, str::to_owned));
    }

    /// An import goes to the top of the module, also out of a function or a branch, and to its end.
    fn change_import(&mut self, import: &Stmt, names: &[Alias]) {
        self.add(FaultKind::RemovedImport, import, "pass");
        self.faults.extend(faults::removals(FaultKind::RemovedImport, &Vec::from_iter(names.iter().map(range))));
        if must_lead(import) {
            return;
        }
        let own = &self.text[range(import)];
        let moved =
            |to: usize, line: String| Fault::new(FaultKind::MovedImport, range(import), "pass").and(to..to, line);
        let first = self.module.iter().find(|statement| !must_lead(statement));
        let top = first.filter(|first| first.start() < import.start()).and_then(|first| self.own_lines(first));
        self.faults.extend(top.map(|lines| moved(lines.start, format!("{own}\n"))));
        if self.module.last().is_some_and(|last| last.start() > import.start()) {
            self.faults.push(moved(self.text.len(), format!("\n{own}\n")));
        }
    }

    fn change_decorators(&mut self, decorators: &[Decorator]) {
        let ranges: Vec<_> = decorators.iter().map(range).collect();
        self.faults.extend(faults::swaps(FaultKind::Decorator, self.text, &ranges, str::to_owned));
        for decorator in decorators {
            self.add(FaultKind::Decorator, decorator, "");
            let Expr::Call(call) = &decorator.expression else { continue };
            let positional = call.arguments.args.iter().filter(|argument| !argument.is_starred_expr());
            let named = call.arguments.keywords.iter().map(|keyword| &keyword.value);
            positional.chain(named).for_each(|argument| self.change_value(FaultKind::Decorator, argument));
        }
    }

    fn change_bases(&mut self, arguments: &Arguments) {
        let whole =
            |base: &Expr| parenthesized_range(base.into(), arguments.into(), self.tokens).unwrap_or(base.range());
        // Only a starred base can follow a keyword.
        let plain = arguments.args.iter().take_while(|base| !base.is_starred_expr());
        let bases: Vec<Range<usize>> = plain.map(|base| whole(base).into()).collect();
        self.faults.extend(faults::swaps(FaultKind::BaseClass, self.text, &bases, str::to_owned));
        self.faults.extend(faults::removals(FaultKind::BaseClass, &bases));
        if let [only] = &bases[..] {
            self.faults.push(Fault::new(FaultKind::BaseClass, only.clone(), "object"));
        }
    }

    fn change_value(&mut self, kind: FaultKind, value: &Expr) {
        let unlike = if value.is_none_literal_expr() { "0" } else { "None" };
        self.add(kind, value, self.other_constant(value).unwrap_or_else(|| unlike.into()));
    }

    fn other_constant(&self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::NumberLiteral(number) => {
                number.value.as_int().and_then(|value| value.as_u16()).map(|value| (u64::from(value) + 1).to_string())
            }
            Expr::BooleanLiteral(flag) => Some(if flag.value { "False" } else { "True" }.into()),
            Expr::StringLiteral(_) => Some(format!("{} 'X'", &self.text[range(expression)])),
            _ => None,
        }
    }

    fn raise_in(&mut self, body: &[Stmt]) {
        let Some(first) = body.iter().find(|statement| !is_docstring(statement)) else { return };
        let indent = &self.text[TextRange::new(self.text.line_start(first.start()), first.start())];
        if indent.trim().is_empty() {
            let line = format!("raise RuntimeError('seeded')\n{indent}");
            self.add(FaultKind::Raise, &TextRange::empty(first.start()), line);
        }
    }
}

impl Visitor<'_> for Finder<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let was_in_function = self.is_in_function;
        match statement {
            _ if is_docstring(statement) => return,
            Stmt::FunctionDef(function) => {
                self.add(FaultKind::RemovedDefinition, statement, "pass");
                self.change_decorators(&function.decorator_list);
                self.raise_in(&function.body);
                self.is_in_function = true;
            }
            Stmt::ClassDef(class) => {
                self.add(FaultKind::RemovedDefinition, statement, "pass");
                self.change_decorators(&class.decorator_list);
                class.arguments.iter().for_each(|arguments| self.change_bases(arguments));
                self.reorder(&class.body);
            }
            Stmt::Import(import) => self.change_import(statement, &import.names),
            Stmt::ImportFrom(import) => self.change_import(statement, &import.names),
            Stmt::If(branch) => {
                self.add(FaultKind::Condition, &*branch.test, format!(" not ({})", &self.text[range(&*branch.test)]))
            }
            Stmt::Assign(_) | Stmt::AnnAssign(_) if !self.is_in_function => {
                self.add(FaultKind::RemovedDefinition, statement, "pass")
            }
            Stmt::Assign(_)
            | Stmt::AugAssign(_)
            | Stmt::AnnAssign(_)
            | Stmt::Expr(_)
            | Stmt::Return(_)
            | Stmt::Raise(_) => self.add(FaultKind::DeletedLine, statement, "pass"),
            _ => {}
        }
        visitor::walk_stmt(self, statement);
        self.is_in_function = was_in_function;
    }

    fn visit_parameters(&mut self, parameters: &Parameters) {
        let defaults = parameters.iter_non_variadic_params().filter_map(|parameter| parameter.default());
        defaults.for_each(|default| self.change_value(FaultKind::Default, default));
        visitor::walk_parameters(self, parameters);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        if let Some(other) = self.other_constant(expression) {
            self.add(FaultKind::Constant, expression, other);
        }
        if !expression.is_f_string_expr() {
            visitor::walk_expr(self, expression);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeded(kind: FaultKind, text: &str) -> Vec<String> {
        all("a.py", text).iter().filter(|fault| fault.kind == kind).map(|fault| fault.applied_to(text)).collect()
    }

    #[test]
    fn swaps_neighbours_in_a_module_and_a_class() {
        assert_eq!(
            seeded(FaultKind::Reorder, "'doc'\na = 1\nclass B:\n  c = 1\n  def d(): pass\n"),
            [
                "'doc'\nclass B:\n  c = 1\n  def d(): pass\na = 1\n",
                "'doc'\na = 1\nclass B:\n  def d(): pass\n  c = 1\n"
            ]
        );
    }

    #[test]
    fn removes_definitions() {
        assert_eq!(
            seeded(FaultKind::RemovedDefinition, "A = 1\nclass B:\n  @c\n  def d(): e = 1"),
            ["pass\nclass B:\n  @c\n  def d(): e = 1", "A = 1\npass", "A = 1\nclass B:\n  pass"]
        );
    }

    #[test]
    fn moves_and_removes_imports() {
        assert_eq!(
            seeded(FaultKind::MovedImport, "import a\ndef f():\n  import b"),
            ["pass\ndef f():\n  import b\nimport a\n", "import b\nimport a\ndef f():\n  pass"]
        );
        assert_eq!(seeded(FaultKind::MovedImport, "from __future__ import annotations\na = 1"), [""; 0]);
        assert_eq!(
            seeded(FaultKind::RemovedImport, "from a import b, c as d"),
            ["pass", "from a import c as d", "from a import b"]
        );
    }

    #[test]
    fn changes_decorators_defaults_and_bases() {
        assert_eq!(
            seeded(FaultKind::Decorator, "@a\n@b(c)\ndef f(): 1"),
            ["@b(c)\n@a\ndef f(): 1", "\n@b(c)\ndef f(): 1", "@a\n\ndef f(): 1", "@a\n@b(None)\ndef f(): 1"]
        );
        assert_eq!(
            seeded(FaultKind::Default, "def f(a=1, *, b=None): 1"),
            ["def f(a=2, *, b=None): 1", "def f(a=1, *, b=0): 1"]
        );
        assert_eq!(
            seeded(FaultKind::BaseClass, "class A(B, C): 1"),
            ["class A(C, B): 1", "class A(C): 1", "class A(B): 1"]
        );
        assert_eq!(seeded(FaultKind::BaseClass, "class A(B): 1"), ["class A(object): 1"]);
    }

    #[test]
    fn every_fault_changes_the_source_and_leaves_it_valid() {
        let source = r#""""Doc."""
from __future__ import annotations
import a, b; import c
from d import (
    e,  # é
    f as g,
)
try: import h
except ImportError: h = None
I = 1;
@(j)
@k(l for l in m)
@n("o" "p", q=(1), *r, **s)
class T((U), V[int], metaclass=W, *x):
    y: int = 1; z = 2
    @property
    async def one(self, a=(1, 2), /, b=lambda c=f"{d}": c, *, e=-1): return 1
    class Inner(Base,): pass
    def two(self):
        "Doc."
        from . import late
        if(late): raise Error(True)
import last"#;
        for text in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
            for fault in all("a.py", &text) {
                let seeded = fault.applied_to(&text);
                assert!(seeded != text && ruff_python_parser::parse_module(&seeded).is_ok(), "{seeded}");
            }
        }
    }
}
