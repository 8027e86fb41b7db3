//! What one Java or Kotlin file says.

use std::collections::BTreeSet;

use heck::ToUpperCamelCase;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::models::{MODELS, Prefixes};
use super::tokens::{self, Token};
use crate::adapters::syntax::{Source, children, descendants, simple_name, words};
use crate::analysis::files::literals::{Literals, Usage};
use crate::repo::paths;

/// Stands for an operator, which code uses without naming it.
pub const ANY_NAME: &str = "*";
const DECLARING_WORDS: [&str; 9] = ["class", "interface", "enum", "record", "object", "fun", "val", "var", "typealias"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    pub is_abstract: bool,
    pub supertypes: Vec<String>,
    /// It, or something in it, has a test framework's annotation.
    pub is_annotated: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub package: String,
    pub imports: Vec<String>,
    /// Those of the imports that end with `.*`.
    pub wildcards: Vec<String>,
    /// The top-level ones.
    pub classes: Vec<Class>,
    /// The top-level names that other files can use.
    pub declared: BTreeSet<String>,
    /// Those of all its classes, nested ones too.
    pub supertypes: BTreeSet<String>,
    /// The names in the annotations of its top-level classes.
    pub annotations: BTreeSet<String>,
    /// The names in its code, and those in its strings that may be classes.
    #[serde(deserialize_with = "crate::repo::cache::in_bulk")]
    pub names: BTreeSet<String>,
    /// The chains of names in its code, and in its strings.
    #[serde(deserialize_with = "crate::repo::cache::in_bulk")]
    pub dotted_names: BTreeSet<String>,
    pub dotted_texts: BTreeSet<String>,
    /// The test methods that are skipped on no condition but the version of Java, which is part of the evidence.
    pub disabled: BTreeSet<String>,
    /// It loads classes by names that it does not spell out.
    pub reflects: bool,
    /// The names of its sealed classes.
    pub sealed: BTreeSet<String>,
    /// There is no grammar for its language, so it may use any class, and any class may use it.
    pub is_opaque: bool,
    pub has_main: bool,
    pub literals: Literals,
}

impl Facts {
    pub fn uses(&self, libraries: &Prefixes) -> bool {
        let by_wildcard = |prefix: &String| {
            prefix.rsplit_once('.').is_some_and(|(package, name)| {
                self.wildcards.iter().any(|import| import == package)
                    && self.names.iter().any(|own| own.starts_with(name))
            })
        };
        // A qualified name of a library has at least two dots.
        let qualified = self.dotted_names.iter().filter(|name| name.bytes().filter(|byte| *byte == b'.').count() > 1);
        self.imports.iter().chain(qualified).any(|name| libraries.covers(name))
            || (!self.wildcards.is_empty() && libraries.0.iter().any(by_wildcard))
    }

    /// Whether a container may give other tests what this test file declares.
    pub fn may_be_component(&self) -> bool {
        let annotations = ["Configuration", "Component", "Service", "ApplicationScoped", "Singleton", "Entity", "Mock"];
        annotations.iter().any(|annotation| self.names.contains(*annotation))
    }

    /// Whether something could find the `earlier` version of the file, and no longer finds this one.
    pub fn has_lost(&self, earlier: &Self) -> bool {
        self.package != earlier.package
            || !earlier.declared.is_subset(&self.declared)
            || (!earlier.supertypes.is_subset(&self.supertypes) && !self.classes.iter().any(|it| it.is_annotated))
            || (earlier.may_be_component() && !self.may_be_component())
            || [&MODELS.registering, &MODELS.build_tools].iter().any(|it| earlier.uses(it) && !self.uses(it))
    }
}

pub fn parse<'a>(path: &str, text: &'a str) -> Option<Source<'a>> {
    Source::parse(
        if path.ends_with(".kt") { tree_sitter_kotlin_ng::LANGUAGE } else { tree_sitter_java::LANGUAGE },
        text,
    )
}

pub fn has_modifier(source: &Source, node: Node, word: &str) -> bool {
    let lists = children(node).into_iter().filter(|part| part.kind() == "modifiers");
    lists.into_iter().any(|list| list.children(&mut list.walk()).any(|modifier| source.text(modifier) == word))
}

/// The pieces of a text that could be qualified names of classes or packages. One that ends with a dot keeps it.
pub fn dotted_texts(text: &str) -> BTreeSet<String> {
    let pieces = text.split(|sign: char| !sign.is_alphanumeric() && !matches!(sign, '_' | '.' | '$' | '/' | '-'));
    let is_dotted = |piece: &&str| piece.contains('.') || (piece.contains('/') && piece.contains(char::is_uppercase));
    let as_name = |piece: &str| piece.replace(['/', '$'], ".").trim_start_matches(['.', '-']).to_owned();
    pieces.filter(is_dotted).map(as_name).filter(|name| name.starts_with(char::is_alphabetic)).collect()
}

pub fn of(path: &str, text: &str) -> Facts {
    let mut facts = Facts::default();
    if matches!(paths::extension(path), "groovy" | "scala") {
        return by_convention(path, text);
    }
    let Some(source) = parse(path, text) else { return facts };
    let dotted = |node: Node| {
        children(node)
            .into_iter()
            .find(|part| part.kind().ends_with("identifier"))
            .map_or("", |name| source.text(name))
            .replace('`', "")
    };
    for node in children(source.root()) {
        match node.kind() {
            "package_declaration" | "package_header" => facts.package = dotted(node),
            "import_declaration" | "import" => {
                facts.imports.push(dotted(node));
                facts.wildcards.extend(source.text(node).contains('*').then(|| dotted(node)));
            }
            "function_declaration" | "property_declaration" | "type_alias" => {}
            kind if kind.ends_with("_declaration") && !source.field(node, "name").is_empty() => {
                facts.classes.push(class(&source, node))
            }
            _ => {}
        }
    }
    // A class that the grammar could not read must not vanish from the tests.
    if source.root().has_error() && !facts.classes.iter().any(|class| class.is_annotated) && text.contains("@Test") {
        facts.classes.retain(|class| class.name != paths::stem(path));
        facts.classes.push(Class {
            name: paths::stem(path).into(),
            is_abstract: false,
            supertypes: Vec::new(),
            is_annotated: true,
        });
    }
    read_names(&source, &mut facts);
    read_declarations(&source, path, &mut facts);
    // A module lists packages there, which may have the names of Kotlin's functions.
    if paths::name(path) == "module-info.java" {
        facts.dotted_names.retain(|name| name.contains(char::is_uppercase));
        facts.names.retain(|name| name.starts_with(char::is_uppercase));
    }
    facts.literals = source.literals("", facts.names.contains("ProcessBuilder") || facts.names.contains("Runtime"));
    facts
}

fn read_names(source: &Source, facts: &mut Facts) {
    let (mut chain, mut end) = (String::new(), 0);
    let is_header = |node: &Node| node.kind().starts_with("package") || node.kind().starts_with("import");
    let code = children(source.root()).into_iter().filter(|node| !is_header(node));
    for node in code.flat_map(descendants).filter(|node| node.named_child_count() == 0 && !node.is_extra()) {
        let text = source.text(node);
        if node.kind().contains("string") {
            facts.dotted_texts.extend(dotted_texts(text));
            // Kotlin's strings hold names after a dollar sign.
            let follows_sign = source.between(node.start_byte().saturating_sub(1), node.end_byte()).contains('$');
            let is_name = |word: &&str| word.starts_with(char::is_uppercase) || follows_sign;
            facts.names.extend(words(text).filter(is_name).map(String::from));
        } else if node.kind().ends_with("identifier") {
            let name = text.trim_matches('`');
            facts.has_main |= name == "main";
            facts.names.insert(name.into());
            chain = if source.between(end, node.start_byte()).trim() == "." {
                format!("{chain}.{name}")
            } else {
                name.into()
            };
            facts.dotted_names.extend(chain.contains('.').then(|| chain.clone()));
            end = node.end_byte();
            if name == "loadClass" || chain.ends_with("Class.forName") {
                facts.reflects |= !is_given_literal(source, node);
            }
        }
    }
}

/// Whether the name is that of a call whose first argument is one plain string.
fn is_given_literal(source: &Source, name: Node) -> bool {
    let mut calls = std::iter::successors(name.parent(), Node::parent).take(2);
    let arguments = calls.find_map(|call| children(call).pop().filter(|last| last.kind().contains("argument")));
    let first = arguments.and_then(|list| list.named_child(0)).map_or("", |first| source.text(first));
    let is_java = name.parent().is_some_and(|call| call.kind() == "method_invocation");
    let is_template = !is_java && first.replace("\\$", "").contains('$');
    first.starts_with('"') && first.ends_with('"') && first.matches('"').count() == 2 && !is_template
}

fn read_declarations(source: &Source, path: &str, facts: &mut Facts) {
    for node in descendants(source.root()) {
        let names =
            || descendants(node).filter(|name| name.kind().ends_with("identifier")).map(|name| source.text(name));
        match node.kind() {
            "superclass" | "super_interfaces" | "extends_interfaces" | "delegation_specifiers" => {
                facts.supertypes.extend(supertypes_in(source, node).into_iter().map(String::from));
            }
            "method_declaration" | "function_declaration" => {
                let is_off = |annotation: &Node| {
                    let name = simple_name(source.text(*annotation));
                    matches!(name, "Disabled" | "Ignore") || name.contains("Jre")
                };
                facts.disabled.extend(annotations_of(node).find(is_off).map(|_| source.field(node, "name").into()));
            }
            "class_declaration" if has_modifier(source, node, "sealed") => {
                facts.sealed.insert(source.field(node, "name").into());
            }
            // Java knows a Kotlin file's functions by this name.
            "file_annotation" if names().any(|name| name == "JvmName") => {
                facts.declared.extend(words(source.text(node)).last().map(String::from));
            }
            _ => {}
        }
    }
    // After an error, the grammar may take members for top-level declarations.
    let is_top_level = |node: &Node| !source.root().has_error() || node.start_position().column == 0;
    for node in
        children(source.root()).into_iter().filter(|it| is_top_level(it) && !has_modifier(source, *it, "private"))
    {
        let variable = children(node).into_iter().find(|part| part.kind() == "variable_declaration");
        let names = [source.field(node, "name"), source.field(node, "type"), variable.map_or("", |it| source.text(it))];
        let is_declaration = node.kind().ends_with("_declaration") || node.kind() == "type_alias";
        let name = names.into_iter().find_map(|name| words(name).next()).filter(|_| is_declaration);
        facts.declared.extend(name.map(String::from));
        facts.declared.extend(has_modifier(source, node, "operator").then(|| ANY_NAME.into()));
        for annotation in annotations_of(node).filter(|_| node.kind() != "function_declaration") {
            let pieces = source.text(annotation).split(|sign: char| !sign.is_alphanumeric() && sign != '.');
            let pieces = pieces.map(|piece| piece.trim_end_matches(".class")).filter(|piece| !piece.is_empty());
            facts.annotations.extend(pieces.flat_map(|piece| [piece, paths::stem(piece)]).map(String::from));
        }
    }
    facts.declared.extend(path.ends_with(".kt").then(|| format!("{}Kt", paths::stem(path).to_upper_camel_case())));
    facts.declared.extend(path.ends_with(".kt").then(|| format!("{}Kt", paths::stem(path))));
    // A resource bundle such as `Messages_fr` is asked for by the name of its base.
    facts.declared.extend(paths::stem(path).split_once('_').map(|(base, _)| base.into()));
    // Where the grammar has failed, a top-level declaration is known by its keyword and its lack of indentation.
    if source.root().has_error() {
        let lines = source.text(source.root()).split_inclusive('\n');
        let tokens = tokens::lex(&String::from_iter(lines.filter(|line| !line.starts_with([' ', '\t']))));
        for statement in tokens::statements(&tokens) {
            let head =
                statement.split(|token| matches!(token, Token::Sign('(' | ':' | '='))).next().unwrap_or_default();
            let declaring = tokens::names(head).skip_while(|word| !DECLARING_WORDS.contains(word));
            facts.declared.extend(declaring.skip(1).filter_map(|name| words(name).last()).map(String::from));
        }
        facts.declared.insert(paths::stem(path).into());
    }
}

fn annotations_of(node: Node) -> impl Iterator<Item = Node> {
    let modifiers = children(node).into_iter().filter(|part| part.kind() == "modifiers").flat_map(children);
    modifiers.filter(|modifier| modifier.kind().ends_with("annotation"))
}

/// The names in a list of supertypes, less their arguments.
fn supertypes_in<'a>(source: &Source<'a>, node: Node) -> Vec<&'a str> {
    if node.kind().ends_with("identifier") && node.named_child_count() == 0 {
        return vec![source.text(node)];
    }
    let parts = children(node).into_iter().filter(|part| !part.kind().ends_with("arguments"));
    parts.flat_map(|part| supertypes_in(source, part)).collect()
}

/// For the languages without a grammar here: one class, named as the file is.
fn by_convention(path: &str, text: &str) -> Facts {
    let tokens = tokens::lex(text);
    let names: Vec<_> = tokens::names(&tokens).collect();
    let name = paths::stem(path);
    let mut literals = Literals::default();
    tokens::texts(&tokens).for_each(|text| literals.add(text, Usage::Plain));
    Facts {
        package: names.windows(2).find(|pair| pair[0] == "package").map_or("", |pair| pair[1]).into(),
        classes: vec![Class {
            name: name.into(),
            is_abstract: names.windows(3).any(|words| words == ["abstract", "class", name]),
            supertypes: Vec::new(),
            is_annotated: false,
        }],
        declared: [name.into()].into(),
        is_opaque: true,
        names: names.iter().flat_map(|name| name.split('.')).map(String::from).collect(),
        literals: literals.finish(text),
        ..Facts::default()
    }
}

fn class(source: &Source, node: Node) -> Class {
    let parts = children(node);
    let has_word = |word: &str| {
        node.children(&mut node.walk()).any(|part| {
            part.kind() == word
                || (part.kind() == "modifiers" && source.text(part).split_whitespace().any(|modifier| modifier == word))
        })
    };
    let lists = parts.iter().filter(|part| {
        matches!(part.kind(), "superclass" | "super_interfaces" | "extends_interfaces" | "delegation_specifiers")
    });
    let is_test_annotation = |name: &str| {
        name.contains("Test") && !name.starts_with("Test")
            || matches!(
                name,
                "Test"
                    | "TestFactory"
                    | "TestTemplate"
                    | "RunWith"
                    | "Suite"
                    | "Theory"
                    | "Property"
                    | "AnalyzeClasses"
            )
    };
    let mut annotations = descendants(node).filter(|inner| inner.kind().ends_with("annotation"));
    Class {
        name: source.field(node, "name").replace('`', ""),
        is_abstract: has_word("abstract")
            || has_word("interface")
            || has_word("annotation")
            || node.kind() == "annotation_type_declaration",
        supertypes: lists
            .flat_map(|list| descendants(*list))
            .filter(|name| name.kind().ends_with("identifier"))
            .map(|name| source.text(name).into())
            .take(8)
            .collect(),
        is_annotated: annotations.any(|annotation| {
            is_test_annotation(simple_name(source.text(annotation))) && !source.text(annotation).contains("VisibleFor")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_and_kotlin_read_alike() {
        let java = "package a.b;\nimport c.D;\nabstract class Base extends Root {\n  @org.junit.Test void x() { new File(\"e\", \"f.txt\"); }\n}\n";
        let kotlin = "package a.b\nimport c.D\nabstract class Base : Root() {\n  @Test\n  fun x() {\n    File(\"e\", \"f.txt\")\n  }\n}\n";
        for facts in [of("Base.java", java), of("Base.kt", kotlin)] {
            let class = &facts.classes[0];
            assert_eq!((facts.package.as_str(), facts.imports[0].as_str()), ("a.b", "c.D"));
            assert_eq!(
                (class.name.as_str(), class.supertypes[0].as_str(), class.is_abstract, class.is_annotated),
                ("Base", "Root", true, true)
            );
            assert_eq!(Vec::from_iter(facts.literals.iter().map(|(_, text)| text)), ["e/f.txt/"]);
        }
    }
}
