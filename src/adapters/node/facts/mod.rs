//! What one file says, from its text alone.

mod reader;

use std::collections::BTreeSet;

use oxc_allocator::Allocator;
use oxc_ast::ast::Expression;
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::SourceType;
use serde::{Deserialize, Serialize};

use crate::analysis::files::literals::{Literals, UNKNOWN};
use crate::repo::paths;
use reader::Reader;

const SPAWNING_MODULES: [&str; 8] =
    ["child_process", "node:child_process", "execa", "cross-spawn", "zx", "tinyexec", "shelljs", "nano-spawn"];

/// These load modules that the code never names.
const LOADING_MODULES: [&str; 9] = [
    "knex",
    "config",
    "require-directory",
    "require-all",
    "require-dir",
    "requireindex",
    "@fastify/autoload",
    "umzug",
    "@oclif/core",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// Specifiers, with `*` for computed parts.
    pub imports: BTreeSet<String>,
    /// `import type`, which no compiler keeps.
    pub type_imports: BTreeSet<String>,
    /// `import { type A }`, which `verbatimModuleSyntax` keeps.
    pub inline_type_imports: BTreeSet<String>,
    /// The specifiers of code that stands in a string, on its way to a bundler or another process.
    pub embedded_imports: BTreeSet<String>,
    /// What `@jest-environment` or `@vitest-environment` names.
    pub environments: Vec<String>,
    pub literals: Literals,
    /// The literals under keys such as `exclude`, which load nothing if the file is a configuration.
    pub exclusions: Literals,
    pub defines_tests: bool,
    /// It calls `before` or its like outside any suite.
    pub has_root_hooks: bool,
    /// It reads `import.meta.vitest`.
    pub has_inline_tests: bool,
    /// It gives a type to one of Vue's compiler macros, which makes code of it.
    pub compiles_types: bool,
    pub is_unparsed: bool,
}

pub fn parse<'a>(allocator: &'a Allocator, path: &str, text: &'a str) -> ParserReturn<'a> {
    let source_type = match paths::extension(path) {
        "ts" | "mts" | "cts" | "tsx" => SourceType::from_path(path).unwrap_or_else(|_| SourceType::ts()),
        _ => SourceType::unambiguous().with_jsx(true),
    };
    let options =
        ParseOptions { allow_return_outside_function: true, preserve_parens: false, ..ParseOptions::default() };
    Parser::new(allocator, text, source_type).with_options(options).parse()
}

pub fn of(path: &str, text: &str) -> Facts {
    let mut reader = Reader::default();
    match paths::extension(path) {
        framework @ ("vue" | "svelte") => {
            reader.facts.imports.insert(framework.into());
            reader.read_component(text);
        }
        "astro" => {
            reader.read_script("script.ts", text.split("---").nth(1).unwrap_or_default());
            reader.read_component(text);
        }
        "mdx" => text
            .split("\n\n")
            .filter(|block| block.starts_with("import ") || block.starts_with("export "))
            .for_each(|block| reader.read_script("script.jsx", block)),
        _ if paths::is_code(path) => reader.read_script(path, text),
        // Only its `#!` line shows what it is, and most runtimes take TypeScript too.
        _ => reader.read_script("script.ts", text),
    }
    let mut facts = reader.facts;
    if facts.is_unparsed || LOADING_MODULES.iter().any(|module| facts.imports.contains(*module)) {
        facts.imports.insert(UNKNOWN.into());
    }
    facts.literals.spawns = SPAWNING_MODULES.iter().any(|module| facts.imports.contains(*module));
    facts.literals = facts.literals.finish(text);
    facts.exclusions = facts.exclusions.finish(text);
    facts
}

pub fn is_exclusion(key: &str) -> bool {
    matches!(key, "exclude" | "ignore" | "ignored" | "testIgnore" | "watchExclude" | "coverage" | "collectCoverageFrom")
        || key.ends_with("IgnorePatterns")
}

pub fn last_name<'a>(expression: &'a Expression) -> &'a str {
    match expression {
        Expression::Identifier(name) => name.name.as_str(),
        Expression::StaticMemberExpression(member) => member.property.name.as_str(),
        Expression::ImportMeta(_) => "import.meta",
        _ => "",
    }
}

/// The value of an expression that builds a string or a path, as far as it can be known.
pub fn fold(expression: &Expression) -> String {
    Reader::default().fold(expression)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sees_each_kind_of_import() {
        let facts = of(
            "a.ts",
            "import a from 'a'; import type B from 'b'; import { type C } from 'c'; export * from 'd';
            import e = require('e'); await import(`./f/${x}.js`); vi.mock('g'); import.meta.glob('./h/*.{js,ts}')",
        );
        assert_eq!(Vec::from_iter(&facts.imports), ["./f/*.js", "./h/*.*js,ts*", "a", "d", "e", "g"]);
        assert_eq!(Vec::from_iter(facts.type_imports.iter().chain(&facts.inline_type_imports)), ["b", "c"]);
    }

    #[test]
    fn reads_every_script_of_a_component() {
        let facts = of(
            "a.vue",
            "<script src='./a.ts'></script><script setup generic=\"T extends A<B>\">import B from './B.vue'</script>",
        );
        assert_eq!(Vec::from_iter(&facts.imports), ["./B.vue", "./a.ts", "vue"]);
    }
}
