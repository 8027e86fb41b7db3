//! What the languages that tree-sitter parses share: walking a tree, and reading its literals.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tree_sitter::{Language, Node, Parser, Tree};

use crate::analysis::files::literals::{self, Literals, UNKNOWN, Usage};
use crate::analysis::fingerprint::fingerprint;
use crate::analysis::symbols::summary::FileSummary;

/// The limits of the cache of trees. The bytes are those of the source, whose tree takes some thirty times as many.
const RECENT_FILES: usize = 64;
const RECENT_BYTES: usize = 512 << 10;

pub struct Source<'a> {
    text: &'a str,
    tree: Tree,
}

impl<'a> Source<'a> {
    pub fn parse(language: impl Into<Language>, text: &'a str) -> Option<Self> {
        let language = language.into();
        let parse = || {
            let mut parser = Parser::new();
            parser.set_language(&language).ok()?;
            parser.parse(text, None)
        };
        Some(Self { text, tree: recent_tree(&language, text).get_or_init(parse).clone()? })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn between(&self, start: usize, end: usize) -> &'a str {
        self.text.get(start..end).unwrap_or_default()
    }

    pub fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    /// The file as its tokens, with only the comments that `has_meaning` picks. `None` if it does not parse.
    pub fn undivided(&self, has_meaning: impl Fn(&str) -> bool) -> Option<FileSummary> {
        (!self.root().has_error()).then(|| FileSummary::undivided(self.hash(self.root(), &has_meaning, &|_| false)))
    }

    /// A fingerprint of the node's tokens, less those of the parts that `is_left_out` picks.
    pub fn hash(&self, node: Node, has_meaning: &dyn Fn(&str) -> bool, is_left_out: &dyn Fn(Node) -> bool) -> u64 {
        let (mut tokens, mut pending) = (Vec::new(), vec![node]);
        while let Some(node) = pending.pop() {
            let (kind, text) = (node.kind(), self.text(node));
            if kind.contains("comment") {
                tokens.extend(has_meaning(text).then_some((0, 0, text.trim_end())));
            } else if node.child_count() == 0 || is_text(kind) {
                tokens.extend((!text.trim().is_empty()).then_some((node.kind_id(), 0, text)));
            } else {
                // Where line breaks end statements, the same tokens can make another tree.
                let parts: Vec<_> = node.children(&mut node.walk()).filter(|part| !is_left_out(*part)).collect();
                let named = parts.iter().filter(|part| part.is_named() && !part.is_extra()).count();
                tokens.push((node.kind_id(), named, ""));
                pending.extend(parts.into_iter().rev());
            }
        }
        fingerprint(tokens)
    }

    /// `start` is put before each literal, in a language whose relative paths have a known origin.
    pub fn literals(&self, start: &str, spawns: bool) -> Literals {
        let mut reader = Reader { source: self, start, literals: Literals::default() };
        reader.literals.spawns = spawns;
        reader.read(self.root(), Usage::Plain);
        for comment in
            descendants(self.root()).filter(|node| node.kind() == "comment" && self.text(*node).contains("#include"))
        {
            crate::analysis::files::assets::add_file_names(self.text(comment), &mut reader.literals);
        }
        reader.literals.finish(self.text(self.root()))
    }
}

type SharedTree = Arc<OnceLock<Option<Tree>>>;

struct Recent {
    key: (Language, blake3::Hash),
    bytes: usize,
    tree: SharedTree,
}

/// A changed file is read for its facts, for its summary and for comparisons, and parsing takes most of the time of each.
fn recent_tree(language: &Language, text: &str) -> SharedTree {
    static RECENT: Mutex<VecDeque<Recent>> = Mutex::new(VecDeque::new());
    let key = (language.clone(), blake3::hash(text.as_bytes()));
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = recent.iter().find(|known| known.key == key) {
        return Arc::clone(&known.tree);
    }
    let (tree, mut size) = (SharedTree::default(), 0);
    recent.push_front(Recent { key, bytes: text.len(), tree: Arc::clone(&tree) });
    let fits = |file: &&Recent| {
        size += file.bytes;
        size <= RECENT_BYTES
    };
    let kept = recent.iter().take(RECENT_FILES).take_while(fits).count();
    let oldest = recent.split_off(kept);
    // Freeing a tree takes a while, so it waits until the lock is released.
    drop(recent);
    drop(oldest);
    tree
}

/// Whether white space in a node of this kind can matter.
fn is_text(kind: &str) -> bool {
    let holds_code = matches!(kind, "func_literal" | "composite_literal" | "lambda_literal" | "object_literal");
    kind.contains("string") || kind.starts_with("preproc") || (kind.ends_with("literal") && !holds_code)
}

pub fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

pub fn lines_of(node: Node) -> RangeInclusive<u32> {
    line_of(node)..=node.end_position().row as u32 + 1
}

/// The pieces of a text that could be names.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    // Most nodes are leaves, and a cursor is costly to make.
    if node.named_child_count() == 0 { Vec::new() } else { node.named_children(&mut node.walk()).collect() }
}

/// The node and all below it, in the order of the text.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let next = move |_: &Node| {
        let mut descends = true;
        loop {
            if !(descends && cursor.goto_first_child()) {
                while !cursor.goto_next_sibling() {
                    cursor.goto_parent().then_some(())?;
                }
            }
            if cursor.node().is_named() {
                return Some(cursor.node());
            }
            descends = false;
        }
    };
    std::iter::successors(Some(node), next)
}

/// The last name of something like `a.b.C<D>`.
pub fn simple_name(text: &str) -> &str {
    text.split(['<', '(']).next().unwrap_or_default().rsplit(['.', ' ', '@', ':']).next().unwrap_or_default().trim()
}

struct Reader<'a> {
    source: &'a Source<'a>,
    start: &'a str,
    literals: Literals,
}

impl Reader<'_> {
    fn read(&mut self, node: Node, usage: Usage) -> String {
        let text = self.fold(node, usage);
        let usage = if is_call(node) && text.contains('/') { Usage::Path } else { usage };
        let is_relative = !self.start.is_empty()
            && usage != Usage::Command
            && !self.literals.spawns
            && !text.starts_with(['*', '/'])
            && !text.contains("://");
        let placed = if is_relative { format!("{}/{text}", self.start) } else { text.clone() };
        self.literals.add_at(&placed, usage, node.start_byte() as u32);
        text
    }

    /// The value of an expression as far as it can be known. Whatever is not part of that is read.
    fn fold(&mut self, node: Node, usage: Usage) -> String {
        let (kind, parts) = (node.kind(), children(node));
        match &parts[..] {
            _ if kind.starts_with("import") => UNKNOWN.into(),
            [] if kind.ends_with("string_literal") => self.source.text(node).trim_matches(['@', '"', '`']).into(),
            [] => {
                if kind.ends_with("identifier") {
                    literals::opaque(self.source.text(node))
                } else {
                    UNKNOWN.into()
                }
            }
            _ if kind.ends_with("string_literal") || kind == "interpolated_string_expression" => {
                parts.iter().map(|part| self.string_part(*part)).collect()
            }
            [only] if matches!(kind, "argument" | "value_argument") => self.fold(*only, usage),
            [left, right] if kind == "binary_expression" && self.source.field(node, "operator") == "+" => {
                self.fold(*left, usage) + &self.fold(*right, usage)
            }
            _ if is_call(node)
                && let Some(list) =
                    parts.iter().find(|part| matches!(part.kind(), "argument_list" | "value_arguments")) =>
            {
                self.fold_call(node, *list)
            }
            _ => {
                let usage = if kind.contains("block") || kind.contains("lambda") { Usage::Plain } else { usage };
                parts.iter().for_each(|part| drop(self.read(*part, usage)));
                UNKNOWN.into()
            }
        }
    }

    fn string_part(&mut self, part: Node) -> String {
        match part.kind() {
            "interpolation" => {
                self.read(part, Usage::Plain);
                UNKNOWN.into()
            }
            "escape_sequence" => if self.source.text(part) == "\\\\" { "/" } else { " " }.into(),
            kind if kind.contains("content") || kind.contains("fragment") => self.source.text(part).into(),
            _ => String::new(),
        }
    }

    fn fold_call(&mut self, call: Node, list: Node) -> String {
        let callee = self
            .source
            .text
            .get(call.start_byte()..list.start_byte())
            .unwrap_or_default()
            .trim_start_matches("new ")
            .trim();
        let name = callee.rsplit(['.', ' ']).next().unwrap_or_default();
        let arguments = children(list).into_iter().filter(|argument| !argument.kind().contains("comment"));
        let joins = ["filepath.Join", "path.Join", "Paths.get", "Path.of", "Path.Combine", "Path.Join"]
            .iter()
            .any(|known| callee.ends_with(known));
        if joins || matches!(name, "File" | "Path") {
            return arguments.map(|argument| self.fold(argument, Usage::Path) + "/").collect();
        }
        for part in children(call).into_iter().filter(|part| *part != list) {
            self.read(part, Usage::Plain);
        }
        let usage = if name == "resolve" { Usage::Path } else { literals::usage_of(name) };
        arguments.for_each(|argument| drop(self.read(argument, usage)));
        literals::opaque(name)
    }
}

fn is_call(node: Node) -> bool {
    matches!(
        node.kind(),
        "call_expression" | "method_invocation" | "invocation_expression" | "object_creation_expression"
    )
}
