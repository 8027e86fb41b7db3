//! Divides a file into the bodies of its functions, and all the rest.
//!
//! Reading follows whole files. The functions serve recordings, which tell the ones that a test entered.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::facts::{has_modifier, parse};
use crate::adapters::syntax::{Source, children, descendants, lines_of, words};
use crate::analysis::files::{self, Label};
use crate::analysis::fingerprint::{fingerprint, mix};
use crate::analysis::symbols::resolve::{Resolver, Search};
use crate::analysis::symbols::summary::{EdgeKind, FileSummary, Kind, Reference, Root, Step};

/// The definition of all that the compiler takes from the file when it compiles another.
const DECLARATIONS: &str = "(declarations)";

pub struct JvmResolver;

impl Resolver for JvmResolver {
    fn resolve(&self, search: &mut Search, file: files::Node, root: &Root, _: &str) {
        let graph = search.program.graph();
        root.as_import().into_iter().flat_map(|how| graph.imported(file, how)).for_each(|used| search.module(used));
    }

    /// No definition accounts for an import, so the whole file depends on each.
    fn labels(&self, _: &Reference) -> Vec<Label> {
        Vec::new()
    }

    fn is_compiled(&self) -> bool {
        true
    }
}

/// The compiler reads these even in a comment.
fn has_meaning(comment: &str) -> bool {
    comment.contains("\\u") || comment.contains("@deprecated")
}

pub fn summarize(path: &str, text: &str) -> Option<FileSummary> {
    let source = parse(path, text).filter(|source| !source.root().has_error())?;
    let (root, mut summary) = (source.root(), FileSummary::default());
    // An import of a class bears only on the code that names it. One of a function may serve an operator.
    let imports = children(root).into_iter().filter(|node| node.kind().starts_with("import"));
    let name_of = |import: Node| words(source.text(import)).last().filter(|_| !source.text(import).contains('*'));
    let imports = imports.filter_map(|it| Some((name_of(it).filter(|name| name.starts_with(char::is_uppercase))?, it)));
    let imports = Vec::from_iter(imports);
    let hash = |node, left_out: &[Node]| {
        let left_out = BTreeSet::from_iter(left_out.iter().chain(imports.iter().map(|(_, it)| it)).map(Node::id));
        let names = names_in(&source, node, &left_out);
        let used = imports.iter().filter(|(name, _)| names.contains(name)).map(|(_, import)| source.text(*import));
        let tokens = source.hash(node, &has_meaning, &|part| left_out.contains(&part.id()));
        fingerprint((tokens, BTreeSet::from_iter(used)))
    };

    let (functions, copied) = divide(&source);
    for &(function, body) in &functions {
        let parameters = children(function).into_iter().filter(|part| part.kind().ends_with("parameters"));
        let types = parameters
            .flat_map(descendants)
            .filter(|part| part.kind().ends_with("_type") || part.kind() == "type_identifier");
        let types = Vec::from_iter(types.filter_map(|part| words(source.text(part)).next())).join(", ");
        let definition = summary.define(&format!("{}({types})", source.field(function, "name")), Kind::Function);
        mix(&mut definition.hashes.body, hash(body, &[]));
        definition.lines.push(lines_of(function));
        definition.is_public = true;
    }
    let bodies = Vec::from_iter(functions.iter().map(|(_, body)| *body));
    summary.steps.push(Step { hash: hash(root, &bodies), uses: Vec::new(), operations: None });

    let is_private = |function| has_modifier(&source, function, "private");
    let hidden = functions.iter().map(|&(function, body)| if is_private(function) { function } else { body });
    let names = copied.into_iter().flat_map(|node| names_in(&source, node, &BTreeSet::new()));
    let uses = BTreeSet::from_iter(names).into_iter().map(|name| Reference::new(Root::Text(name.into()), ""));
    let declarations = summary.define(DECLARATIONS, Kind::Value);
    declarations.hashes.interface = hash(root, &Vec::from_iter(hidden));
    declarations.uses = uses.map(|reference| reference.used(EdgeKind::Uses, 0)).collect();
    declarations.is_public = true;
    summary.other_text = source.hash(root, &has_meaning, &|_| false);
    Some(summary)
}

/// The outermost functions with their bodies, and the parts whose meaning the compiler carries on into other files.
fn divide<'a>(source: &'a Source) -> (Vec<(Node<'a>, Node<'a>)>, Vec<Node<'a>>) {
    let (mut functions, mut copied, mut pending) = (Vec::new(), Vec::new(), vec![source.root()]);
    while let Some(node) = pending.pop() {
        let parts = children(node);
        let is_copied = match node.kind() {
            "superclass" | "super_interfaces" | "extends_interfaces" | "delegation_specifiers" => true,
            "constant_declaration" | "type_alias" | "annotation_type_declaration" => true,
            // Such an import may be how a constant is named.
            "import_declaration" => source.text(node).contains("static"),
            "field_declaration" => {
                has_modifier(source, node, "final")
                    && !descendants(node).any(|it| it.kind().ends_with("creation_expression"))
            }
            _ => has_modifier(source, node, "const") || has_modifier(source, node, "inline"),
        };
        let body = match node.kind() {
            "method_declaration" | "constructor_declaration" => node.child_by_field_name("body"),
            "function_declaration" => parts.iter().copied().find(|part| part.kind() == "function_body"),
            _ => None,
        };
        match body {
            _ if is_copied => copied.push(node),
            Some(body) => functions.push((node, body)),
            None => pending.extend(parts.into_iter().rev()),
        }
    }
    (functions, copied)
}

fn names_in<'a>(source: &Source<'a>, node: Node, left_out: &BTreeSet<usize>) -> BTreeSet<&'a str> {
    let (mut names, mut pending) = (BTreeSet::new(), vec![node]);
    while let Some(node) = pending.pop() {
        names.extend(words(if node.named_child_count() == 0 && !node.is_extra() { source.text(node) } else { "" }));
        pending.extend(children(node).into_iter().filter(|part| !left_out.contains(&part.id())));
    }
    names
}
