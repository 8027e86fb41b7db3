//! Finds the functions of a test file that leave something behind, which can break any later test of the package.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use crate::adapters::syntax::{Source, children, descendants, words};

/// By the id of its node, each function that sets shared state or names another of the file that does. With it come the
/// values that it assigns itself.
pub fn setters<'t>(source: &'t Source) -> BTreeMap<usize, Vec<Node<'t>>> {
    let is_function = |node: &Node| matches!(node.kind(), "function_declaration" | "method_declaration");
    let mut others = Vec::from_iter(children(source.root()).into_iter().filter(is_function));
    let (mut setters, mut pending) = (BTreeMap::new(), Vec::new());
    others.retain(|function| {
        let Some(values) = assigned_values(source, *function) else { return true };
        setters.insert(function.id(), values);
        pending.push(source.field(*function, "name"));
        false
    });
    while let Some(name) = pending.pop() {
        for caller in others.extract_if(.., |it| words(source.field(*it, "body")).any(|word| word == name)) {
            setters.insert(caller.id(), Vec::new());
            pending.push(source.field(caller, "name"));
        }
    }
    setters
}

/// `None` unless it changes a variable that it does not declare, or the environment.
fn assigned_values<'t>(source: &Source, function: Node<'t>) -> Option<Vec<Node<'t>>> {
    let declared = |node: Node<'t>| match node.kind() {
        "short_var_declaration" | "range_clause" => Vec::from_iter(node.child_by_field_name("left")),
        "var_spec" | "parameter_declaration" => node.children_by_field_name("name", &mut node.walk()).collect(),
        _ => Vec::new(),
    };
    let locals = descendants(function).flat_map(declared).flat_map(|names| words(source.text(names)));
    let locals = BTreeSet::from_iter(locals.chain(["_"]));
    let is_shared = |target: &Node| words(source.text(*target)).next().is_some_and(|root| !locals.contains(root));
    let parts = |node: Node<'t>, field| node.child_by_field_name(field).map(children).unwrap_or_default();
    let values = |node: Node<'t>| match (node.kind(), source.field(node, "function")) {
        ("assignment_statement", _) => parts(node, "left").iter().any(is_shared).then(|| parts(node, "right")),
        ("inc_statement" | "dec_statement", _) => is_shared(&node).then(Vec::new),
        (_, "clear" | "copy" | "delete") => parts(node, "arguments").first().is_some_and(is_shared).then(Vec::new),
        (_, "os.Setenv" | "os.Unsetenv" | "os.Clearenv" | "os.Chdir") => Some(Vec::new()),
        _ => None,
    };
    descendants(function).filter_map(values).reduce(|all, more| [all, more].concat())
}
