//! What one C# file says.

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use crate::adapters::syntax::{Source, children, simple_name};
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
    pub literals: Literals,
}

pub fn summarize(_: &str, text: &str) -> Option<FileSummary> {
    // Documentation comments are compiled, and a mistake in one can fail the build.
    Source::parse(tree_sitter_c_sharp::LANGUAGE, text)?
        .undivided(|comment| comment.starts_with("///") || comment.starts_with("/**"))
}

pub fn of(text: &str) -> Facts {
    let Some(source) = Source::parse(tree_sitter_c_sharp::LANGUAGE, text) else { return Facts::default() };
    let mut facts = Facts {
        classes: Vec::new(),
        literals: source.literals("", text.contains("ProcessStartInfo") || text.contains("Process.Start")),
    };
    read_members(&source, source.root(), "", None, &mut facts.classes);
    facts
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
