//! What one C# file says.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::models::MODELS;
use crate::adapters::syntax::{Source, children, descendants, simple_name, words};
use crate::analysis::files::literals::Literals;
use crate::analysis::symbols::summary::FileSummary;

#[derive(Debug, Serialize, Deserialize)]
pub struct Class {
    /// As the runtime has it, with `+` before a nested class.
    pub qualified: String,
    pub is_abstract: bool,
    pub bases: Vec<String>,
    /// Each attribute of a method, with that method's name.
    pub attributes: Vec<(String, String)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub classes: Vec<Class>,
    /// The names of its types and its extension methods.
    pub declared: BTreeSet<String>,
    /// Those that its types extend.
    pub bases: BTreeSet<String>,
    /// The names in its code, and those in its strings that may be types.
    pub names: BTreeSet<String>,
    /// It declares something that code or a test framework uses without naming it.
    pub affects_project: bool,
    pub finds_types_by_name: bool,
    pub literals: Literals,
}

impl Facts {
    /// Whether something could find the `earlier` version of the file, and no longer finds this one.
    pub fn has_lost(&self, earlier: &Self) -> bool {
        !earlier.declared.is_subset(&self.declared)
            || !earlier.bases.is_subset(&self.bases)
            || (earlier.affects_project && !self.affects_project)
    }
}

pub fn summarize(_: &str, text: &str) -> Option<FileSummary> {
    // Documentation comments are compiled, and a mistake in one can fail the build.
    Source::parse(tree_sitter_c_sharp::LANGUAGE, text)?
        .undivided(|comment| comment.starts_with("///") || comment.starts_with("/**"))
}

pub fn of(text: &str) -> Facts {
    let Some(source) = Source::parse(tree_sitter_c_sharp::LANGUAGE, text) else { return Facts::default() };
    let mut facts = Facts {
        literals: source.literals("", text.contains("ProcessStartInfo") || text.contains("Process.Start")),
        affects_project: source.root().has_error(),
        ..Facts::default()
    };
    descendants(source.root()).for_each(|node| read_names(&source, node, &mut facts));
    read_members(&source, source.root(), "", None, &mut facts.classes);
    facts
}

fn read_names(source: &Source, node: Node, facts: &mut Facts) {
    let (kind, text, name) = (node.kind(), source.text(node), source.field(node, "name").trim_start_matches('@'));
    match kind {
        "identifier" => _ = facts.names.insert(text.trim_start_matches('@').into()),
        "class_declaration"
        | "struct_declaration"
        | "record_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "delegate_declaration" => _ = facts.declared.insert(name.into()),
        "method_declaration" if words(source.field(node, "parameters")).any(|word| word == "this") => {
            facts.declared.insert(name.into());
            facts.affects_project |= MODELS.called_by_syntax.split_whitespace().any(|known| known == name);
        }
        "base_list" => facts.bases.extend(children(node).into_iter().map(|it| simple_name(source.text(it)).into())),
        "attribute" => {
            facts.names.insert(format!("{}Attribute", simple_name(name)));
            facts.affects_project |=
                MODELS.for_all_tests.split_whitespace().any(|known| simple_name(name).starts_with(known));
        }
        "global_statement" => _ = facts.declared.insert("Program".into()),
        "using_directive" => facts.affects_project |= text.starts_with("global"),
        "global_attribute" | "extension_declaration" => facts.affects_project = true,
        "invocation_expression" => {
            facts.finds_types_by_name |= source.field(node, "function").ends_with("Type.GetType")
        }
        _ if kind.contains("string") && node.named_child_count() == 0 => {
            facts.names.extend(words(text).filter(|word| word.starts_with(char::is_uppercase)).map(String::from));
        }
        _ => {}
    }
}

/// `class` is the index of the class whose members these are.
fn read_members(source: &Source, parent: Node, prefix: &str, class: Option<usize>, classes: &mut Vec<Class>) {
    for node in children(parent) {
        let name = source.field(node, "name");
        match node.kind() {
            "namespace_declaration" | "file_scoped_namespace_declaration" => {
                read_members(source, node, &format!("{prefix}{name}."), None, classes)
            }
            "class_declaration" | "record_declaration" => {
                let parts = children(node);
                let bases = parts.iter().filter(|part| part.kind() == "base_list").flat_map(|list| children(*list));
                classes.push(Class {
                    qualified: format!("{prefix}{name}"),
                    is_abstract: parts.iter().any(|part| source.text(*part) == "abstract"),
                    bases: bases.map(|base| simple_name(source.text(base)).into()).collect(),
                    attributes: Vec::new(),
                });
                read_members(source, node, &format!("{prefix}{name}+"), Some(classes.len() - 1), classes);
            }
            "method_declaration" => {
                let attributes =
                    children(node).into_iter().filter(|part| part.kind() == "attribute_list").flat_map(children);
                let named = attributes.map(|attribute| {
                    (simple_name(source.field(attribute, "name")).into(), name.trim_start_matches('@').into())
                });
                if let Some(class) = class {
                    classes[class].attributes.extend(named);
                }
            }
            kind if kind == "declaration_list" || kind == "ERROR" || kind.starts_with("preproc") => {
                read_members(source, node, prefix, class, classes)
            }
            _ => {}
        }
    }
}
