//! What one file says. It is read as token trees, so that what stands inside macros is seen too.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use serde::{Deserialize, Serialize};

use crate::analysis::files::literals::{self, Literals, UNKNOWN, Usage};

/// Starts an included path that begins at the package's folder.
pub const PACKAGE_FOLDER: &str = "\u{3}";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Code,
    /// Compiled for the target's own tests only.
    Tests,
    Docs,
}

/// A `mod name;`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Module {
    /// The inline modules around it, and then itself: each name, with the values of its `#[path]`.
    pub trail: Vec<(String, Vec<String>)>,
    pub role: Role,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub modules: Vec<Module>,
    /// The paths given to `include!`, `include_str!` and `include_bytes!`.
    pub includes: Vec<(String, Role)>,
    pub literals: Literals,
    pub test_literals: Literals,
    /// Those in the documentation's examples.
    pub doc_literals: Literals,
    pub has_tests: bool,
    pub has_examples: bool,
    /// It may list folders to read the Rust files in them.
    pub lists_source: bool,
    pub is_unparsed: bool,
}

/// `None` if the text is not made of tokens.
pub fn with_tokens(text: &str, read: impl FnOnce(TokenStream)) -> Option<()> {
    let read = text.parse().ok().map(read);
    // The lexer keeps every text that it has seen, for the sake of its spans.
    proc_macro2::extra::invalidate_current_thread_spans();
    read
}

/// Whether the item that the attribute is on is compiled only for tests.
pub fn is_for_tests(attribute: &Group) -> bool {
    let text = attribute.stream().to_string().replace(' ', "");
    text == "test" || text == "cfg(test)" || text.starts_with("cfg(all(test,")
}

pub fn of(text: &str) -> Facts {
    let text = if text.starts_with("#!/") { text.split_once('\n').map_or("", |(_, rest)| rest) } else { text };
    let mut reader = Reader::default();
    if with_tokens(text, |tokens| reader.read(tokens, Role::Code, Usage::Plain)).is_none() {
        return Facts { is_unparsed: true, has_tests: text.contains("test]"), ..Facts::default() };
    }
    let mut facts = reader.facts;
    facts.lists_source &= ["read_dir", "Walk", "glob"].iter().any(|word| text.contains(word));
    for literals in [&mut facts.literals, &mut facts.test_literals] {
        literals.spawns = text.contains("Command::new") && text.contains("process");
        *literals = std::mem::take(literals).finish(text);
    }
    facts
}

fn string(token: &TokenTree) -> Option<String> {
    let TokenTree::Literal(literal) = token else { return None };
    let is_string = literal.to_string().starts_with(['"', 'r']);
    is_string.then(|| syn::parse2::<syn::LitStr>(token.clone().into()).ok())?.map(|string| string.value())
}

pub fn is_punct(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

pub fn tokens_of(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

/// The value of a literal, or of `concat!` and `env!` over literals.
fn constant(tokens: &[TokenTree]) -> String {
    match tokens {
        [only] | [only, TokenTree::Punct(_)] if let Some(text) = string(only) => text,
        [TokenTree::Punct(_), rest @ ..] => constant(rest),
        [.., TokenTree::Ident(name), _, TokenTree::Group(arguments)] if name == "concat" => tokens_of(arguments)
            .split(|token| is_punct(token, ','))
            .filter(|part| !part.is_empty())
            .map(constant)
            .collect(),
        [.., TokenTree::Ident(name), _, TokenTree::Group(arguments)] if name == "env" => {
            match constant(&tokens_of(arguments)).as_str() {
                "CARGO_MANIFEST_DIR" => PACKAGE_FOLDER.into(),
                "OUT_DIR" => literals::opaque("tmp"),
                name => literals::opaque(name),
            }
        }
        [.., TokenTree::Ident(name)] => literals::opaque(&name.to_string()),
        _ => UNKNOWN.into(),
    }
}

#[derive(Default)]
struct Reader {
    facts: Facts,
    trail: Vec<(String, Vec<String>)>,
    in_fence: bool,
    after_blank_line: bool,
}

impl Reader {
    fn note(&mut self, text: &str, role: Role, usage: Usage) {
        self.facts.lists_source |= matches!(text, "rs" | ".rs") || text.ends_with("*.rs");
        let literals = if role == Role::Code { &mut self.facts.literals } else { &mut self.facts.test_literals };
        let text = text.replace(PACKAGE_FOLDER, UNKNOWN);
        literals.add(text.split_once("rerun-if-changed=").map_or(&text, |(_, path)| path), usage);
    }

    fn read(&mut self, stream: TokenStream, mut outer_role: Role, usage: Usage) {
        use TokenTree::{Group, Ident};
        let tokens: Vec<_> = stream.into_iter().collect();
        // What the attributes so far say of the item that follows them.
        let (mut role, mut paths) = (outer_role, Vec::new());
        let mut rest = &tokens[..];
        while let Some(first) = rest.first() {
            let mut ends_item = is_punct(first, ';') || is_punct(first, ',');
            rest = match rest {
                [hash, Group(attribute), after @ ..] if is_punct(hash, '#') => {
                    role = self.attribute(attribute, role, &mut paths);
                    after
                }
                [hash, bang, Group(attribute), after @ ..] if is_punct(hash, '#') && is_punct(bang, '!') => {
                    outer_role = self.attribute(attribute, outer_role, &mut Vec::new());
                    role = outer_role;
                    after
                }
                [Ident(keyword), Ident(name), body, after @ ..] if keyword == "mod" => {
                    self.trail.push((name.to_string().trim_start_matches("r#").into(), std::mem::take(&mut paths)));
                    match body {
                        Group(body) => self.read(body.stream(), role, Usage::Plain),
                        _ => self.facts.modules.push(Module { trail: self.trail.clone(), role }),
                    }
                    self.trail.pop();
                    ends_item = true;
                    after
                }
                [Ident(name), bang, Group(arguments), after @ ..] if is_punct(bang, '!') => {
                    let name = name.to_string();
                    ends_item = arguments.delimiter() == Delimiter::Brace;
                    match name.as_str() {
                        "include" | "include_str" | "include_bytes" => {
                            self.facts.includes.push((constant(&tokens_of(arguments)), role))
                        }
                        "concat" => self.note(&constant(&rest[..3]), role, usage),
                        // These read this folder unless they are given another.
                        "migrate" | "embed_migrations" if arguments.stream().is_empty() => {
                            self.note("migrations", role, Usage::Path)
                        }
                        "format" => self.read(arguments.stream(), role, usage),
                        _ => self.read(arguments.stream(), role, literals::usage_of(&name)),
                    }
                    // Tests that a macro generates have no attribute here.
                    self.facts.has_tests |= name.split('_').any(|word| word == "test" || word == "tests");
                    after
                }
                [Ident(_), Group(arguments), ..] if arguments.delimiter() == Delimiter::Parenthesis => {
                    self.call(&tokens[..tokens.len() - rest.len()], rest, role)
                }
                [Group(group), after @ ..] => {
                    ends_item = group.delimiter() == Delimiter::Brace;
                    self.read(group.stream(), role, if ends_item { Usage::Plain } else { usage });
                    after
                }
                _ => {
                    string(first).iter().for_each(|text| self.note(text, role, usage));
                    &rest[1..]
                }
            };
            if ends_item {
                (role, paths) = (outer_role, Vec::new());
            }
        }
    }

    /// Reads a call, or a chain that builds one path, and returns the tokens after it.
    fn call<'t>(&mut self, before: &[TokenTree], mut tokens: &'t [TokenTree], role: Role) -> &'t [TokenTree] {
        // It is a variable, a type, or a function that takes no arguments.
        let is_passed = |token: &&TokenTree| match token {
            TokenTree::Group(arguments) => arguments.stream().is_empty(),
            _ => matches!(token, TokenTree::Punct(_)),
        };
        let owner = before.iter().rev().take(3).find(|token| !is_passed(token));
        let owner =
            owner.filter(|token| matches!(token, TokenTree::Ident(_))).map(ToString::to_string).unwrap_or_default();
        let is_associated = before.last().is_some_and(|token| is_punct(token, ':'));
        let mut path = Vec::new();
        while let [TokenTree::Ident(name), TokenTree::Group(arguments), after @ ..] = tokens {
            let name = name.to_string();
            let builds_path = name == "join" || (is_associated && path.is_empty() && owner.starts_with("Path"));
            if !builds_path && !path.is_empty() {
                break;
            }
            tokens = after;
            if !builds_path {
                let usage =
                    if matches!(name.as_str(), "arg" | "args") { Usage::Command } else { literals::usage_of(&name) };
                self.read(arguments.stream(), role, if is_associated && owner == "File" { Usage::Path } else { usage });
                return tokens;
            }
            if path.is_empty() && !is_associated {
                path.push(literals::opaque(&owner));
            }
            let part = constant(&tokens_of(arguments));
            if part == UNKNOWN {
                self.read(arguments.stream(), role, Usage::Path);
            }
            path.push(part);
            match tokens {
                [dot, after @ ..] if is_punct(dot, '.') => tokens = after,
                _ => break,
            }
        }
        self.note(&path.join("/"), role, Usage::Path);
        tokens
    }

    /// Returns the role of the item that the attribute is on.
    fn attribute(&mut self, attribute: &Group, role: Role, paths: &mut Vec<String>) -> Role {
        let tokens = tokens_of(attribute);
        let name = tokens
            .iter()
            .take_while(|token| !matches!(token, TokenTree::Group(_)) && !is_punct(token, '='))
            .last()
            .map(ToString::to_string)
            .unwrap_or_default();
        match (name.as_str(), &tokens[..]) {
            ("cfg", _) => return if is_for_tests(attribute) { Role::Tests } else { role },
            ("cfg_attr", [_, TokenTree::Group(parts)]) => {
                for part in tokens_of(parts).split(|token| is_punct(token, ',')).skip(1) {
                    self.attribute(&Group::new(Delimiter::Bracket, part.iter().cloned().collect()), role, paths);
                }
            }
            ("path", [_, _, value]) => paths.extend(string(value)),
            ("doc", [_, _, value]) => {
                string(value).iter().flat_map(|text| text.split('\n')).for_each(|line| self.doc_line(line))
            }
            ("doc", [_, TokenTree::Punct(_), ..]) => {
                self.facts.has_examples = true;
                self.read(attribute.stream(), Role::Docs, Usage::Plain);
            }
            _ => {
                self.facts.has_tests |= matches!(name.as_str(), "rstest" | "proptest" | "quickcheck" | "bench")
                    || name.split('_').any(|word| word == "test");
                self.read(attribute.stream(), role, Usage::Plain);
                return if name == "test" { Role::Tests } else { role };
            }
        }
        role
    }

    fn doc_line(&mut self, line: &str) {
        let fence =
            line.trim_start_matches([' ', '*', '>']).strip_prefix("```").or(line.trim_start().strip_prefix("~~~"));
        if let Some(language) = fence.map(|rest| rest.trim_start_matches(['`', '~']).trim()) {
            self.in_fence = !self.in_fence;
            let is_rust = language.is_empty()
                || ["rust", "no_run", "should_panic", "compile_fail", "edition", "ignore"]
                    .iter()
                    .any(|word| language.contains(word));
            self.facts.has_examples |= self.in_fence && is_rust;
        }
        self.facts.has_examples |= !self.in_fence && self.after_blank_line && line.starts_with("     ");
        self.after_blank_line = line.trim().is_empty();
        if self.in_fence {
            line.split('"').skip(1).step_by(2).for_each(|text| self.facts.doc_literals.add(text, Usage::Plain));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sees_modules_inside_macros_and_behind_attributes() {
        let facts = of(
            r#"cfg_if! { if #[cfg(unix)] { mod a; } } #[cfg(test)] mod b; mod c { #[cfg_attr(x, path = "e.rs")] mod d; }"#,
        );
        let modules: Vec<_> =
            facts.modules.iter().map(|module| format!("{:?} {:?}", module.trail, module.role)).collect();
        assert_eq!(modules, [r#"[("a", [])] Code"#, r#"[("b", [])] Tests"#, r#"[("c", []), ("d", ["e.rs"])] Code"#]);
    }

    #[test]
    fn a_chain_of_joins_is_one_path() {
        let facts =
            of(r#"fn f() { Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name).exists(); tmp.join("lib"); }"#);
        assert_eq!(Vec::from_iter(facts.literals.iter()), [(Usage::Path, "*/src/*")]);
    }
}
