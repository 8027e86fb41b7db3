//! Divides a file into its functions, methods, types, constants and variables, with the names that each uses.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::models::MODELS;
use super::shared_state;
use crate::adapters::syntax::{Source, children, descendants, line_of, lines_of, words};
use crate::analysis::fingerprint::{fingerprint, mix};
use crate::analysis::symbols::summary::{EdgeKind, FileSummary, Kind, NameUse, Reference, Root, Step, distinct};

/// Nothing but a conversion can start with one of these.
const TYPE_LITERALS: [&str; 6] =
    ["array_type", "channel_type", "function_type", "interface_type", "map_type", "slice_type"];

pub fn summarize(path: &str, text: &str) -> Option<FileSummary> {
    let source = Source::parse(tree_sitter_go::LANGUAGE, text).filter(|source| !source.root().has_error())?;
    let nodes = children(source.root());
    let clause = nodes.iter().find(|node| node.kind() == "package_clause")?;
    // A build constraint counts only if a blank line follows it, so even the layout above the clause matters.
    let above =
        Some(&text[..clause.start_byte()]).filter(|above| above.contains("go:build") || above.contains("+build"));
    let mut reader = Reader {
        source: &source,
        summary: FileSummary::default(),
        header: fingerprint((above, source.text(*clause))),
        is_test_file: path.ends_with("_test.go"),
        moves_lines: text.contains("//line ") || text.contains("/*line "),
        imports: Vec::new(),
    };
    reader.read_imports(&nodes);
    reader.read_runtime_settings(&nodes);
    let setters = if reader.is_test_file { shared_state::setters(&source) } else { Default::default() };
    let mut directives = Vec::new();
    for node in nodes {
        let (mark, kind) = (reader.summary.mark(), node.kind());
        match kind {
            "comment" => directives.extend(Some(source.text(node).trim_end()).filter(|comment| is_directive(comment))),
            "function_declaration" | "method_declaration" => reader.read_function(node, &directives),
            "type_declaration" | "const_declaration" | "var_declaration" => reader.read_values(node, &directives),
            _ => {}
        }
        if let Some(values) = setters.get(&node.id()) {
            let uses = values.iter().flat_map(|value| reader.uses_in(*value)).collect();
            reader.add_effect(reader.hash(node, &is_directive, None), uses);
        }
        if kind != "comment" {
            directives.clear();
            reader.summary.add_statement(mark, node.start_byte() as u32..node.end_byte() as u32);
        }
    }
    reader.read_foreign_links();
    let mut summary = reader.summary;
    summary.other_text = source.hash(source.root(), &is_directive, &|_| false);
    summary
        .definitions
        .values_mut()
        .for_each(|it| (it.is_public, it.uses) = (true, distinct(std::mem::take(&mut it.uses))));
    Some(summary)
}

fn is_directive(comment: &str) -> bool {
    comment.trim_start_matches('/').starts_with(char::is_alphabetic)
}

/// The package and the name that a `//go:linkname` comment leads to.
pub fn link_target(comment: &str) -> Option<(&str, &str)> {
    let target = comment.strip_prefix("//go:linkname ")?.split_whitespace().nth(1)?;
    let at = target.rfind('/').unwrap_or(0);
    let (package, name) = target.split_at(at + target[at..].find('.')?);
    Some((package, name.rsplit('.').next()?))
}

struct Reader<'a> {
    source: &'a Source<'a>,
    summary: FileSummary,
    /// A fingerprint of the package's name and the build constraints, which bear on all that the file defines.
    header: u64,
    is_test_file: bool,
    /// Coverage would report other lines than the file's own.
    moves_lines: bool,
    /// The name by which each package is probably known here, and its path.
    imports: Vec<(&'a str, &'a str)>,
}

impl<'a> Reader<'a> {
    fn read_imports(&mut self, nodes: &[Node]) {
        let source = self.source;
        let used = BTreeSet::from_iter(descendants(source.root()).filter_map(|node| qualifier(source, node)));
        let declarations = nodes.iter().filter(|node| node.kind() == "import_declaration");
        for spec in declarations.flat_map(|node| descendants(*node)).filter(|node| node.kind() == "import_spec") {
            let (alias, path) = (source.field(spec, "name"), source.field(spec, "path").trim_matches(['"', '`']));
            let guess = || path.rsplit(['/', '.', '-']).find(|step| used.contains(step));
            let name =
                Some(alias).filter(|alias| used.contains(alias)).or_else(|| guess().filter(|_| alias.is_empty()));
            self.imports.extend(name.map(|name| (name, path)));
            self.summary.steps.push(Step {
                hash: fingerprint((self.header, alias, path)),
                uses: vec![Reference::new(Root::Specifier(path.into()), "").used(EdgeKind::Imports, line_of(spec))],
                // An import that no definition is seen to use is there for its effect, or may serve any of them.
                operations: name.map(|_| Vec::new()),
            });
        }
    }

    /// A `//go:debug` line holds for the whole program.
    fn read_runtime_settings(&mut self, nodes: &[Node]) {
        let source = self.source;
        for line in nodes.iter().map(|node| source.text(*node)).filter(|text| text.starts_with("//go:debug")) {
            self.add_effect(fingerprint(line.trim_end()), Vec::new());
        }
    }

    /// The same words mean other code once an import has another path.
    fn hash(&self, node: Node, has_meaning: &dyn Fn(&str) -> bool, left_out: Option<Node>) -> u64 {
        let parts = children(node).into_iter().filter(|part| Some(*part) != left_out);
        let qualifiers = BTreeSet::from_iter(parts.flat_map(descendants).filter_map(|it| qualifier(self.source, it)));
        let imports = Vec::from_iter(self.imports.iter().filter(|(name, _)| qualifiers.contains(name)));
        fingerprint((self.source.hash(node, has_meaning, &|part| Some(part) == left_out), imports))
    }

    fn read_function(&mut self, node: Node, directives: &[&str]) {
        let (source, own_name, body) = (self.source, self.source.field(node, "name"), node.child_by_field_name("body"));
        let receiver = node.child_by_field_name("receiver").and_then(|list| {
            descendants(list).find(|part| part.kind() == "type_identifier").map(|name| source.text(name))
        });
        let name = receiver.map_or_else(|| own_name.into(), |receiver| format!("{receiver}.{own_name}"));
        let interface = (self.header, directives, self.hash(node, &is_directive, body));
        // An example's output stands in a comment.
        let code =
            body.map(|body| self.hash(body, &|comment| own_name.starts_with("Example") || is_directive(comment), None));
        let uses = self.uses_in(node);
        let function = self.summary.define(&name, if self.moves_lines { Kind::Value } else { Kind::Function });
        mix(&mut function.hashes.interface, interface);
        mix(&mut function.hashes.body, code);
        function.lines.push(lines_of(node));
        function.uses.extend(uses);
        let signature = children(node).into_iter().filter(|part| Some(*part) != body && part.kind() != "identifier");
        self.add_shape(&name, signature.flat_map(|part| self.uses_in(part)).collect());

        // The package's own code does not see a test file, so a type there would not find a method here.
        let declares = |receiver| {
            descendants(source.root()).any(|spec| spec.kind() == "type_spec" && source.field(spec, "name") == receiver)
        };
        let runs_unasked = match receiver {
            Some(receiver) => self.is_test_file && !declares(receiver),
            None => own_name == "init" || (self.is_test_file && own_name == "TestMain"),
        };
        if runs_unasked {
            self.add_effect(fingerprint(&name), vec![Reference::local(&name).used(EdgeKind::Calls, line_of(node))]);
        }
    }

    /// The types that make up a type or a signature. Reflection sees them in a function that is never entered.
    fn add_shape(&mut self, name: &str, uses: Vec<NameUse>) {
        self.summary.add_step(&[name], Step { hash: 0, uses, operations: Some(Vec::new()) });
    }

    fn add_effect(&mut self, hash: u64, uses: Vec<NameUse>) {
        self.summary.steps.push(Step { hash: fingerprint((self.header, hash)), uses, operations: None });
    }

    fn read_values(&mut self, declaration: Node, directives: &[&str]) {
        let lists = children(declaration).into_iter();
        let parts = lists.flat_map(|part| if part.kind().ends_with("_list") { children(part) } else { vec![part] });
        let (comments, specs): (Vec<_>, Vec<_>) = parts.partition(|part| part.kind() == "comment");
        let inner = Vec::from_iter(comments.iter().map(|it| self.source.text(*it)).filter(|it| is_directive(it)));
        // A constant may take its value and its type from its place in the group.
        let depends_on_place = |spec: &Node| {
            spec.child_by_field_name("value").is_none() || words(self.source.text(*spec)).any(|word| word == "iota")
        };
        let is_series = declaration.kind() == "const_declaration" && specs.iter().any(depends_on_place);
        let of_series = is_series.then(|| (self.hash(declaration, &is_directive, None), self.uses_in(declaration)));
        for spec in specs {
            let (hash, uses) =
                of_series.clone().unwrap_or_else(|| (self.hash(spec, &is_directive, None), self.uses_in(spec)));
            let hash = fingerprint((self.header, directives, &inner, declaration.kind(), hash));
            let is_type = declaration.kind() == "type_declaration";
            let names = Vec::from_iter(spec.children_by_field_name("name", &mut spec.walk()).filter(Node::is_named));
            for name in names.into_iter().map(|name| self.source.text(name)) {
                let definition = self.summary.define(name, if is_type { Kind::Class } else { Kind::Value });
                mix(&mut definition.hashes.interface, hash);
                definition.uses.extend(uses.iter().cloned());
                definition
                    .uses
                    .extend(is_type.then(|| Reference::new(Root::Itself, name).used(EdgeKind::Uses, line_of(spec))));
                if is_type {
                    self.add_shape(name, uses.clone());
                }
            }
            // A method that is declared on an alias belongs to the other type, whose users never name the alias.
            if spec.kind() == "type_alias" && !self.source.field(spec, "type").contains(['.', '{', '(']) {
                let methods = Reference::new(Root::Itself, self.source.field(spec, "name"));
                self.add_effect(hash, vec![methods.used(EdgeKind::Uses, line_of(spec))]);
            }
            if declaration.kind() == "var_declaration" && self.has_effect(spec) {
                self.add_effect(hash, uses);
            }
        }
    }

    /// Whether evaluating it may do more than yield a value.
    fn has_effect(&self, node: Node) -> bool {
        // Without types, `F[T](x)` and `(*f)(x)` may be calls or conversions, whatever the parser makes of them.
        let is_pure = |callee: Node| {
            let (text, whole) = (self.source.text(callee), self.source.text(node));
            let is_nil_pointer = text.starts_with("(*") && text.ends_with(')') && whole.ends_with(")(nil)");
            is_nil_pointer || TYPE_LITERALS.contains(&callee.kind()) || MODELS.is_pure_call(text)
        };
        match node.kind() {
            "func_literal" => false,
            "call_expression" | "type_conversion_expression" if !node.named_child(0).is_some_and(is_pure) => true,
            _ => children(node).into_iter().any(|part| self.has_effect(part)),
        }
    }

    /// C code and the linker can call any function of the file without naming it in Go.
    fn read_foreign_links(&mut self) {
        let (source, root) = (self.source, self.source.root());
        let comments = Vec::from_iter(descendants(root).filter(|it| it.kind() == "comment").map(|it| source.text(it)));
        let uses_c = descendants(root).any(|it| it.kind() == "import_spec" && source.field(it, "path") == "\"C\"");
        if uses_c || comments.iter().any(|comment| comment.starts_with("//go:linkname")) {
            let targets = comments.iter().filter_map(|comment| link_target(comment));
            let targets = targets.flat_map(|(package, name)| {
                [Reference::new(Root::Specifier(package.into()), name), Reference::new(Root::Call(name.into()), "")]
            });
            let all = self.summary.definitions.keys().map(Reference::local).chain(targets);
            // cgo compiles comments.
            self.add_effect(fingerprint(&comments), all.map(|it| it.used(EdgeKind::Uses, 0)).collect());
        }
    }

    fn uses_in(&self, node: Node) -> Vec<NameUse> {
        let mut uses = Vec::new();
        self.find_uses(node, &mut Vec::new(), &mut uses);
        distinct(uses)
    }

    /// `locals` are the variables that hide the package's names here.
    fn find_uses(&self, node: Node, locals: &mut Vec<&'a str>, uses: &mut Vec<NameUse>) {
        let (source, kind, text) = (self.source, node.kind(), self.source.text(node));
        let mut note = |root, path: &str| uses.push(Reference::new(root, path).used(EdgeKind::Uses, line_of(node)));
        match kind {
            "identifier" if locals.contains(&text) => {}
            "identifier" | "type_identifier" => note(Root::Scope, text),
            "selector_expression" | "qualified_type" => {
                let name = source.field(node, if kind == "qualified_type" { "name" } else { "field" });
                qualifier(source, node).into_iter().for_each(|package| note(Root::Text(package.into()), name));
                note(Root::Call(name.into()), "");
            }
            // A test may start its own program again, to run another test as a helper.
            _ if kind.ends_with("string_literal") && self.is_test_file => {
                words(text).filter(|word| word.starts_with("Test")).for_each(|word| note(Root::Scope, word));
            }
            _ => {}
        }
        let field = match kind {
            "parameter_declaration"
            | "variadic_parameter_declaration"
            | "var_spec"
            | "const_spec"
            | "function_declaration"
            | "type_spec" => "name",
            "short_var_declaration" => "left",
            "range_clause" if node.children(&mut node.walk()).any(|part| part.kind() == ":=") => "left",
            _ => "",
        };
        let (declared, outer) = (Vec::from_iter(node.children_by_field_name(field, &mut node.walk())), locals.len());
        for part in children(node).into_iter().filter(|part| !declared.contains(part)) {
            self.find_uses(part, locals, uses);
        }
        locals.extend(declared.into_iter().flat_map(descendants).map(|name| source.text(name)));
        // These declare variables for the code that follows them.
        let declares =
            !field.is_empty() || matches!(kind, "parameter_list" | "for_clause" | "var_declaration" | "var_spec_list");
        if !declares {
            locals.truncate(outer);
        }
    }
}

/// The name before the dot, if it may be a package's.
fn qualifier<'a>(source: &Source<'a>, node: Node) -> Option<&'a str> {
    let part = match node.kind() {
        "selector_expression" => node.child_by_field_name("operand"),
        "qualified_type" => node.child_by_field_name("package"),
        _ => None,
    };
    part.filter(|part| part.kind().ends_with("identifier")).map(|part| source.text(part))
}
