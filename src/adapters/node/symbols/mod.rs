//! JavaScript's part in selection by name: summaries of modules, and what their names mean.

mod operations;
mod reader;
mod resolver;
mod uses;

use crate::analysis::symbols::summary::Syntax;
use crate::repo::paths;
pub use resolver::NodeResolver;

pub const SYNTAX: Syntax = Syntax {
    name: "node",
    reads: |path| EXTENSIONS.contains(&paths::extension(path)),
    summarize: reader::summarize,
    literals: |path, text| super::facts::of(path, text).literals,
};
const EXTENSIONS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];
/// The definition of what `module.exports` is set to, when that is not a plain object.
const ALL_EXPORTS: &str = "module.exports";

/// The name of an export's definition, which must not be taken for a variable of the same name.
fn exported(name: &str) -> String {
    format!("exports.{name}")
}

#[cfg(test)]
mod tests;
