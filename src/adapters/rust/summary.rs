//! Divides a file into the bodies of its functions, what only its own tests compile, and all the rest.
//!
//! Reading follows whole crates, since a trait impl affects code that never names it. The functions serve recordings.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::facts::{is_for_tests, is_punct, tokens_of, with_tokens};
use crate::analysis::files::{Import, Node};
use crate::analysis::fingerprint::mix;
use crate::analysis::symbols::resolve::{Program, Resolver, Search};
use crate::analysis::symbols::summary::{EdgeKind, FileSummary, Kind, NameUse, Reference, Role, Root, Step};

/// The definition of all that is compiled for the target's own tests alone.
pub const TESTS: &str = "(tests)";
/// The definition of the functions' documentation, with its examples.
pub const DOCS: &str = "(documentation)";
/// Any other attribute may be a macro, which can make anything of the item.
const PLAIN_ATTRIBUTES: [&str; 11] =
    ["allow", "cfg", "cold", "deny", "deprecated", "doc", "expect", "inline", "must_use", "track_caller", "warn"];
/// A body with one of these words can declare something that other code sees.
const OUTWARD_WORDS: [&str; 6] = ["impl", "macro_export", "no_mangle", "export_name", "link_section", "submit"];

pub struct RustResolver;

impl Resolver for RustResolver {
    fn resolve(&self, search: &mut Search, file: Node, _: &Root, name: &str) {
        search.find(file, name, "");
    }

    fn is_compiled(&self) -> bool {
        true
    }

    /// A run imports its own target's files under the name of the definition that it uses in each.
    fn runner_uses(&self, program: &Program, run: Node) -> Vec<(Node, NameUse)> {
        let graph = program.graph();
        let uses_of = |name: &'static str| {
            let files = graph.imported(run, Import::Text(name)).flat_map(|own| graph.imported(own, Import::Member));
            files.map(move |file| (file, Reference::local(name).used(EdgeKind::Uses, 0)))
        };
        uses_of(TESTS).chain(uses_of(DOCS)).collect()
    }
}

pub fn summarize(_: &str, text: &str) -> Option<FileSummary> {
    if ["line!", "column!", "Location"].iter().any(|word| text.contains(word)) {
        return None;
    }
    let mut reader = Reader::default();
    reader.summary.define(TESTS, Kind::Value).role = Role::Test;
    reader.summary.define(DOCS, Kind::Value);
    with_tokens(text, |tokens| reader.read_items(tokens, ""))?;
    reader.summary.steps.push(Step { hash: reader.skeleton, uses: Vec::new(), operations: None });
    Some(reader.summary)
}

#[derive(Default)]
struct Reader {
    summary: FileSummary,
    skeleton: u64,
}

impl Reader {
    fn read_items(&mut self, tokens: TokenStream, owner: &str) {
        let tokens = Vec::from_iter(tokens);
        for item in tokens.split_inclusive(|token| is_punct(token, ';') || as_block(token).is_some()) {
            self.read_item(item, owner);
        }
    }

    fn read_item(&mut self, mut item: &[TokenTree], owner: &str) {
        let mut attributes = Vec::new();
        loop {
            item = match item {
                [hash, TokenTree::Group(attribute), rest @ ..] if is_punct(hash, '#') => {
                    attributes.push(attribute);
                    rest
                }
                [hash, bang, inner, rest @ ..] if is_punct(hash, '#') && is_punct(bang, '!') => {
                    mix(&mut self.skeleton, inner.to_string());
                    rest
                }
                _ => break,
            };
        }
        let text_of = |attributes: &[&Group]| Vec::from_iter(attributes.iter().map(ToString::to_string));
        if attributes.iter().any(|attribute| is_for_tests(attribute)) {
            return self.add_to(TESTS, (owner, text_of(&attributes), text(item)));
        }
        let is_plain = attributes.iter().all(|attribute| PLAIN_ATTRIBUTES.contains(&name_of(attribute).as_str()));
        let (head, block) = item.split_last().map_or((item, None), |(last, head)| (head, as_block(last)));
        let words = Vec::from_iter(head.iter().filter(|it| matches!(it, TokenTree::Ident(_))).map(ToString::to_string));
        let is_qualifier = |word: &&str| matches!(*word, "pub" | "unsafe" | "async" | "default");
        let mut words = words.iter().map(String::as_str).skip_while(is_qualifier);
        // An unclosed `<` shows that the block is a constant among the generics.
        let count = |sign| head.iter().filter(|token| is_punct(token, sign)).count();
        match (words.next(), block.filter(|_| is_plain && count('<') <= count('>') && !ends_open(head))) {
            (Some("fn"), Some(body)) if !declares_outward(body.stream()) => {
                let (docs, others): (Vec<_>, Vec<_>) = attributes.iter().partition(|it| name_of(it) == "doc");
                let name = format!("{owner}{}", words.next().unwrap_or_default());
                mix(&mut self.skeleton, (text_of(&others), text(head)));
                self.add_to(DOCS, text_of(&docs));
                self.add_to(&name, body.to_string());
                let function = self.summary.definitions.entry(name).or_default();
                (function.kind, function.is_public) = (Kind::Function, true);
                function.lines.push(head[0].span().start().line as u32..=body.span().end().line as u32);
            }
            (Some("mod" | "impl" | "trait"), Some(items)) => {
                mix(&mut self.skeleton, (text_of(&attributes), text(head)));
                self.read_items(items.stream(), &format!("{owner}{}::", Vec::from_iter(words).join(" ")));
                mix(&mut self.skeleton, "}");
            }
            _ => mix(&mut self.skeleton, (text_of(&attributes), text(item))),
        }
    }

    fn add_to(&mut self, name: &str, code: impl std::hash::Hash) {
        mix(&mut self.summary.definitions.entry(name.into()).or_default().hashes.body, code);
    }
}

fn text(tokens: &[TokenTree]) -> String {
    TokenStream::from_iter(tokens.iter().cloned()).to_string()
}

fn name_of(attribute: &Group) -> String {
    tokens_of(attribute).first().map(ToString::to_string).unwrap_or_default()
}

fn as_block(token: &TokenTree) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group),
        _ => None,
    }
}

fn ends_open(head: &[TokenTree]) -> bool {
    head.last().is_some_and(|last| is_punct(last, '<') || is_punct(last, '!'))
}

fn declares_outward(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => declares_outward(group.stream()),
        TokenTree::Ident(word) => OUTWARD_WORDS.iter().any(|outward| word == outward),
        _ => false,
    })
}
