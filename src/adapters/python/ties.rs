//! Test files whose results depend on each other, so that pytest must collect them together.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use serde::{Deserialize, Serialize};

use super::Python;
use super::facts::last_name;
use crate::repo::{Repo, paths};

/// What a file's marks for pytest-dependency, pytest-depends, pytest-order and pytest-ordering say.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OrderMarks {
    is_marked: bool,
    /// A mark can concern a test in another file.
    looks_outside: bool,
    /// The files that the marks name, or the ends of their paths.
    files: BTreeSet<String>,
}

impl OrderMarks {
    pub fn of(text: &str, body: &[Stmt]) -> Self {
        let mut marks = Self::default();
        if ["mark.depend", "mark.order", "mark.run", "pytest_dependency"].iter().any(|sign| text.contains(sign)) {
            marks.visit_body(body);
        }
        marks
    }

    fn note_call(&mut self, call: &ast::ExprCall) {
        let is_mark = call.func.as_attribute_expr().is_some_and(|attribute| last_name(&attribute.value) == "mark");
        let is_local = |scope: &ast::Keyword| {
            scope.value.as_string_literal_expr().is_some_and(|text| matches!(text.value.to_str(), "module" | "class"))
        };
        self.looks_outside |= match (is_mark, last_name(&call.func)) {
            (true, "order" | "run" | "depends") => true,
            (true, "dependency") | (false, "depends") => {
                call.arguments.args.len() > 2 || !call.arguments.find_keyword("scope").is_none_or(is_local)
            }
            _ => return,
        };
        self.is_marked = true;
    }
}

impl<'a> Visitor<'a> for OrderMarks {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Call(call) => self.note_call(call),
            Expr::Attribute(attribute) => self.is_marked |= attribute.attr.as_str() == "dependency",
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_string_literal(&mut self, literal: &'a ast::StringLiteral) {
        let file = literal.value.split("::").next().filter(|file| file.ends_with(".py"));
        self.files.extend(file.map(String::from));
    }
}

impl Python {
    /// The files of a suite that are ordered among each other, or skipped unless a test in another one passed.
    pub(super) fn ordered_files(&self, tests: &[&str]) -> BTreeSet<String> {
        let marks = |test: &str| self.modules.get(test).map(|facts| &facts.order_marks);
        let outward: Vec<_> = tests.iter().filter_map(|test| marks(test)).filter(|marks| marks.looks_outside).collect();
        if outward.is_empty() {
            return BTreeSet::new();
        }
        let named: BTreeSet<_> = outward.iter().flat_map(|marks| &marks.files).collect();
        let is_tied = |test: &&&str| {
            marks(test).is_some_and(|marks| marks.is_marked)
                || named.iter().any(|end| std::path::Path::new(test).ends_with(end))
        };
        tests.iter().filter(is_tied).map(|test| (*test).into()).collect()
    }

    /// The sets of files that claim one top-level module name from different folders. Python can import only one.
    pub(super) fn namesakes(&self, repo: &Repo, tests: &[&str]) -> Vec<BTreeSet<String>> {
        let mut claims: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
        for test in tests.iter().filter(|test| test.ends_with(".py") && paths::name(test) != "conftest.py") {
            let top = paths::upwards(test).find(|step| !repo.has_in(paths::parent(step), "__init__.py"));
            let top = top.unwrap_or(test);
            claims.entry(paths::stem(top)).or_default().entry(top).or_default().push(test);
        }
        let contested = claims.into_values().filter(|claimants| claimants.len() > 1);
        contested.map(|claimants| claimants.into_values().flatten().map(String::from).collect()).collect()
    }

    /// The tests, with all that are tied to them.
    pub(super) fn with_tied<'a>(&'a self, tests: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut all: BTreeSet<_> = tests.collect();
        for tie in &self.ties {
            if tie.iter().any(|test| all.contains(test.as_str())) {
                all.extend(tie.iter().map(String::as_str));
            }
        }
        all
    }
}
