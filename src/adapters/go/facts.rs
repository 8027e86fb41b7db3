//! What one file says, whatever its build tags.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::summary::link_target;
use crate::adapters::syntax::{Source, children, descendants, words};
use crate::analysis::files::literals::{HERE, Literals, Usage};

const IGNORING: &str = "//go:build ignore";
const METHOD_LOOKUPS: [&str; 6] = ["Delims", "MethodByName", "NumMethod", "ParseFS", "ParseFiles", "ParseGlob"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub package: String,
    pub imports: Vec<String>,
    /// The names that imports are given here, each with its path. A dot may stand for several.
    pub aliases: BTreeMap<String, Vec<String>>,
    /// The names of its methods, whatever their types are.
    pub methods: BTreeSet<String>,
    /// The names of the methods that its interfaces and templates call for.
    pub dynamic_methods: BTreeSet<String>,
    /// It finds methods by reflection, or by a template that stands in a file or has delimiters of its own.
    pub looks_up_methods: bool,
    pub reads_files: bool,
    /// It may parse or search Go files: anywhere, or only within its tests, which no other file calls.
    pub reads_source: bool,
    pub tests_read_source: bool,
    pub has_test_main: bool,
    /// Its `TestMain` does more once the tests have run.
    pub has_teardown: bool,
    pub is_unparsed: bool,
    /// The patterns of `//go:embed`.
    pub embeds: Vec<String>,
    /// The names of the test, example and fuzz functions.
    pub tests: Vec<String>,
    /// A test file with no such function that may still hold tests: Ginkgo's specs, a suite's methods, or bad syntax.
    pub hides_tests: bool,
    pub has_constraint: bool,
    /// It is built only when named, as a generator is.
    pub is_ignored: bool,
    pub literals: Literals,
}

/// `Facts::is_ignored`, without parsing the files that lack the directive.
pub fn is_ignored(path: &str, text: &str) -> bool {
    text.contains(IGNORING) && of(path, text).is_ignored
}

pub fn of(path: &str, text: &str) -> Facts {
    let mut facts = Facts::default();
    let Some(source) = Source::parse(tree_sitter_go::LANGUAGE, text) else { return facts };
    let is_test_file = path.ends_with("_test.go");
    for node in children(source.root()) {
        let name = source.field(node, "name");
        match node.kind() {
            "package_clause" => facts.package = node.named_child(0).map_or("", |name| source.text(name)).into(),
            "function_declaration" if is_test_file && is_test_name(name) => facts.tests.push(name.into()),
            "function_declaration" if is_test_file && name == "TestMain" => {
                (facts.has_test_main, facts.has_teardown) = (true, has_teardown(&source, node));
            }
            "method_declaration" => {
                facts.hides_tests |= is_test_file && is_test_name(name);
                facts.methods.insert(name.into());
            }
            _ => {}
        }
    }
    for node in descendants(source.root()) {
        match node.kind() {
            "import_spec" => {
                let (alias, path) = (source.field(node, "name"), source.field(node, "path").trim_matches(['"', '`']));
                facts.imports.push(path.into());
                if !alias.is_empty() {
                    facts.aliases.entry(alias.into()).or_default().push(path.into());
                }
            }
            "method_elem" => _ = facts.dynamic_methods.insert(source.field(node, "name").into()),
            "selector_expression" => {
                facts.looks_up_methods |= METHOD_LOOKUPS.contains(&source.field(node, "field"));
                facts.reads_files |= matches!(source.field(node, "field"), "ReadFile" | "ReadAll");
            }
            "interpreted_string_literal" if matches!(source.text(node), r#"".go""# | r#""*.go""#) => {
                let top = source.root().child_with_descendant(node);
                let is_in_test =
                    top.is_some_and(|top| facts.tests.iter().any(|test| test == source.field(top, "name")));
                *if is_in_test { &mut facts.tests_read_source } else { &mut facts.reads_source } = true;
            }
            kind if kind.ends_with("string_literal") && source.text(node).contains("{{") => {
                let names = source.text(node).split('.').skip(1).filter_map(|rest| words(rest).next());
                facts
                    .dynamic_methods
                    .extend(names.filter(|name| name.starts_with(char::is_uppercase)).map(String::from));
            }
            "comment" => {
                let comment = source.text(node).trim();
                facts.imports.extend(link_target(comment).map(|(package, _)| package.into()));
                facts.is_ignored |= comment == IGNORING;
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
    facts.reads_source |= facts.imports.iter().any(|import| import == "go/parser" || import.ends_with("/go/packages"));
    facts.is_unparsed = source.root().has_error();
    facts.hides_tests |=
        is_test_file && (facts.is_unparsed || facts.imports.iter().any(|import| import.contains("onsi/ginkgo")));
    // A test runs in its package's folder.
    let spawns = facts.imports.iter().any(|import| import == "os/exec") && !spells_out_commands(&source);
    facts.literals = source.literals(if is_test_file { HERE } else { "" }, spawns);
    if spawns {
        started_by_name(&source).for_each(|program| facts.literals.add(program, Usage::Command));
    }
    facts
}

fn has_teardown(source: &Source, test_main: tree_sitter::Node) -> bool {
    let calls = descendants(test_main).filter(|node| node.kind() == "call_expression");
    let mut later = calls.map(|call| source.field(call, "function")).skip_while(|name| !name.ends_with(".Run"));
    descendants(test_main).any(|node| node.kind() == "defer_statement")
        || later.next().is_none()
        || later.any(|name| name != "os.Exit")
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
