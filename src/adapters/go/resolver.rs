//! What a name means in Go. Nothing here knows the type of a value, so a method is found in one of two ways.
//!
//! One that an interface, a template or a library may call belongs with its type: whoever makes such a value depends on
//! it. Any other can only be called as `.name`, and belongs to the code that says so.

use super::models::MODELS;
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::{Import, Node};
use crate::analysis::symbols::resolve::{Program, Resolver, Search};
use crate::analysis::symbols::summary::{NameId, Reference, Root};

/// Tags the files whose exported methods a library may call, whatever their names are.
pub const EXPOSED: &str = "exposed";
/// A package can define these for itself, and code that uses them still compiles once it no longer does.
const PREDECLARED: [&str; 14] = [
    "any", "append", "cap", "clear", "close", "copy", "delete", "len", "max", "min", "new", "panic", "print", "println",
];

/// Tags the files that declare a method of this name.
pub fn method_tag(name: &str) -> String {
    format!("method {name}")
}

/// Tags the files that name such a method in an interface or a template.
pub fn dynamic_tag(name: &str) -> String {
    format!("dynamic {name}")
}

pub struct GoResolver;

impl Resolver for GoResolver {
    fn resolve(&self, search: &mut Search, file: Node, root: &Root, path: &str) {
        let graph = search.program.graph();
        match root {
            Root::Scope => {
                let files = files_of(graph, file, &[Import::Package, Import::Text(".")]);
                if PREDECLARED.contains(&path) {
                    search.found.passed.extend(files.iter().map(|file| (*file, NameId::of(path))));
                }
                search.find_among(files, |_, name| name == path, path);
            }
            Root::Call(method) => {
                let files = graph.tagged(&method_tag(method)).iter().copied();
                let files = files.filter(|file| !belongs_with_type(graph, *file, method));
                search.find_among(files, |_, name| name.split_once('.').is_some_and(|(_, own)| own == method), "");
            }
            Root::Itself => {
                let (files, start) = (files_of(graph, file, &[Import::Package]), format!("{path}."));
                // A file that loses a method of the type counts as changing the type.
                search.found.passed.extend(files.iter().map(|file| (*file, NameId::of(path))));
                let is_held =
                    |file, name: &str| name.strip_prefix(&start).is_some_and(|it| belongs_with_type(graph, file, it));
                search.find_among(files, is_held, &start);
            }
            _ if let Some(import) = root.as_import().filter(|_| !path.is_empty()) => {
                search.find_among(files_of(graph, file, &[import]), |_, name| name == path, path);
            }
            _ => {}
        }
    }

    fn loaded_by(&self, program: &Program, file: Node, import: &Reference) -> Vec<Node> {
        import.root.as_import().into_iter().flat_map(|how| program.graph().imported(file, how)).collect()
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn is_standard_library(&self, specifier: &str) -> bool {
        MODELS.imports_without_effect(specifier)
    }
}

fn belongs_with_type(graph: &FileGraph, file: Node, method: &str) -> bool {
    let is_exposed = || graph.tagged(EXPOSED).binary_search(&file).is_ok() || MODELS.calls_method(method);
    !graph.tagged(&dynamic_tag(method)).is_empty() || (method.starts_with(char::is_uppercase) && is_exposed())
}

/// The files of the packages that a file gets at in these ways.
fn files_of(graph: &FileGraph, file: Node, ways: &[Import]) -> Vec<Node> {
    let mut pending: Vec<_> = ways.iter().flat_map(|how| graph.imported(file, *how)).collect();
    let mut files = Vec::new();
    while let Some(node) = pending.pop() {
        if graph.path(node).is_some() {
            files.push(node)
        } else {
            pending.extend(graph.imported(node, Import::Package))
        }
    }
    files
}
