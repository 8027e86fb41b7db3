//! What one file says, whatever its build tags.

use serde::{Deserialize, Serialize};

use crate::adapters::syntax::{Source, children, descendants};
use crate::analysis::files::literals::{HERE, Literals, Usage};
use crate::analysis::symbols::summary::FileSummary;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub imports: Vec<String>,
    /// The patterns of `//go:embed`.
    pub embeds: Vec<String>,
    /// The names of the test, example and fuzz functions.
    pub tests: Vec<String>,
    /// A test file with no such function that may still hold tests: Ginkgo's specs, a suite's methods, or bad syntax.
    pub hides_tests: bool,
    pub is_main: bool,
    pub has_constraint: bool,
    /// It is built only when named, as a generator is.
    pub is_ignored: bool,
    pub literals: Literals,
}

pub fn summarize(path: &str, text: &str) -> Option<FileSummary> {
    let source = Source::parse(tree_sitter_go::LANGUAGE, text)?;
    // cgo compiles comments, and an example's output stands in one.
    let all_count = text.contains("\"C\"") || path.ends_with("_test.go");
    let is_directive =
        |comment: &str| comment.contains("+build") || comment.trim_start_matches('/').starts_with(char::is_alphabetic);
    // A build constraint counts only if a blank line follows it.
    let is_placed = text.contains("+build");
    source.undivided(|comment| all_count || is_directive(comment)).filter(|_| !is_placed)
}

pub fn of(path: &str, text: &str) -> Facts {
    let mut facts = Facts::default();
    let Some(source) = Source::parse(tree_sitter_go::LANGUAGE, text) else { return facts };
    let is_test_file = path.ends_with("_test.go");
    for node in children(source.root()) {
        let name = source.field(node, "name");
        match node.kind() {
            "package_clause" => facts.is_main = source.text(node).ends_with(" main"),
            "function_declaration" if is_test_file && is_test_name(name) => facts.tests.push(name.into()),
            "method_declaration" => facts.hides_tests |= is_test_file && is_test_name(name),
            _ => {}
        }
    }
    for node in descendants(source.root()) {
        match node.kind() {
            "import_spec" => facts.imports.push(source.field(node, "path").trim_matches(['"', '`']).into()),
            "comment" => {
                let comment = source.text(node).trim();
                facts.is_ignored |= comment == "//go:build ignore";
                facts.has_constraint |= comment.starts_with("//go:build") || comment.starts_with("// +build");
                facts.embeds.extend(
                    comment
                        .strip_prefix("//go:embed")
                        .and_then(|patterns| shell_words::split(&patterns.replace('`', "'")).ok())
                        .into_iter()
                        .flatten(),
                );
            }
            _ => {}
        }
    }
    facts.hides_tests |= is_test_file
        && (source.root().has_error() || facts.imports.iter().any(|import| import.contains("onsi/ginkgo")));
    // A test runs in its package's folder.
    let spawns = facts.imports.iter().any(|import| import == "os/exec") && !spells_out_commands(&source);
    facts.literals = source.literals(if is_test_file { HERE } else { "" }, spawns);
    if spawns {
        started_by_name(&source).for_each(|program| facts.literals.add(program, Usage::Command));
    }
    facts
}

/// The strings that are bound to a name which is given to a function of `os/exec`.
fn started_by_name<'a>(source: &'a Source) -> impl Iterator<Item = &'a str> {
    let calls = descendants(source.root()).filter(|node| source.field(*node, "function").starts_with("exec."));
    let given = calls.filter_map(|call| call.child_by_field_name("arguments")).flat_map(children);
    let names: Vec<_> = given.map(|argument| source.text(argument)).collect();
    let bound = move |node| {
        let (_, value) = [("name", "value"), ("left", "right")]
            .into_iter()
            .find(|(name, _)| names.contains(&source.field(node, name)))?;
        source.field(node, value).strip_prefix('"')?.strip_suffix('"')
    };
    descendants(source.root()).filter_map(bound)
}

/// Whether each use of `os/exec` is one of its errors, or a call whose whole command stands in it, so that no other string is one.
fn spells_out_commands(source: &Source) -> bool {
    descendants(source.root()).all(|node| match node.kind() {
        "import_spec" => source.field(node, "name").is_empty() || !source.text(node).contains("os/exec"),
        "composite_literal" => source.field(node, "type") != "exec.Cmd",
        "selector_expression" if matches!(source.field(node, "field"), "Args" | "Path" | "Dir" | "Stdin" | "Env") => {
            source.field(node, "operand") == "os"
        }
        "selector_expression" if source.field(node, "operand") == "exec" => {
            let (name, call) = (source.field(node, "field"), node.parent());
            let words = call.and_then(|call| call.child_by_field_name("arguments")).map(children);
            let spelled = |words: Vec<tree_sitter::Node>| {
                words
                    .iter()
                    .skip(usize::from(name == "CommandContext"))
                    .all(|word| word.kind().ends_with("string_literal"))
            };
            name.starts_with("Err") || (name.starts_with("Command") && words.is_some_and(spelled))
        }
        _ => true,
    })
}

fn is_test_name(name: &str) -> bool {
    let rest = ["Test", "Example", "Fuzz"].iter().find_map(|prefix| name.strip_prefix(prefix));
    name != "TestMain" && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}
