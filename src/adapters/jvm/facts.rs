//! What one Java or Kotlin file says.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::tokens;
use crate::adapters::syntax::{Source, children, descendants, simple_name};
use crate::analysis::files::literals::{Literals, Usage};
use crate::analysis::symbols::summary::FileSummary;
use crate::repo::paths;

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
    /// The top-level ones.
    pub classes: Vec<Class>,
    /// It declares top-level functions or properties, as Kotlin can.
    pub has_loose_members: bool,
    /// Names that may be classes, in code or in strings.
    pub names: BTreeSet<String>,
    pub has_main: bool,
    pub literals: Literals,
}

pub fn summarize(path: &str, text: &str) -> Option<FileSummary> {
    let language = if path.ends_with(".kt") { tree_sitter_kotlin_ng::LANGUAGE } else { tree_sitter_java::LANGUAGE };
    // The compiler reads these even in a comment.
    Source::parse(language, text)?.undivided(|comment| comment.contains("\\u") || comment.contains("@deprecated"))
}

pub fn of(path: &str, text: &str) -> Facts {
    let mut facts = Facts::default();
    if matches!(paths::extension(path), "groovy" | "scala") {
        return by_convention(path, text);
    }
    let language = if path.ends_with(".kt") { tree_sitter_kotlin_ng::LANGUAGE } else { tree_sitter_java::LANGUAGE };
    let Some(source) = Source::parse(language, text) else { return facts };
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
            "import_declaration" | "import" => facts.imports.push(dotted(node)),
            "function_declaration" | "property_declaration" | "type_alias" => facts.has_loose_members = true,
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
    for node in descendants(source.root()).filter(|node| node.child_count() == 0 && !node.kind().contains("comment")) {
        let words = source.text(node).split(|c: char| !c.is_alphanumeric() && c != '_');
        facts.names.extend(words.filter(|word| word.starts_with(char::is_uppercase)).map(String::from));
        facts.has_main |= source.text(node) == "main";
    }
    facts.literals = source.literals("", facts.names.contains("ProcessBuilder") || facts.names.contains("Runtime"));
    facts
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
        has_loose_members: true,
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
