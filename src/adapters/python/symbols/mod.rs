//! Python's part in selection by name: summaries of modules, and what their names mean.

mod entering;
mod fixtures;
mod models;
mod operations;
mod reader;
mod resolver;
mod scopes;
mod uses;

use crate::analysis::symbols::summary::Syntax;
pub use fixtures::{ASKS_FOR_FIXTURES, USES_ALL_FIXTURES, may_ask_for_any_fixture};
pub use resolver::{LISTED_CLASSES, PythonResolver, listed_subclasses_tag};

pub const SYNTAX: Syntax = Syntax {
    name: "python",
    reads: |path| path.ends_with(".py"),
    summarize: reader::summarize,
    literals: |_, text| super::facts::of_module(text).literals,
};

#[cfg(test)]
mod tests;
