//! Files that no adapter parses but that name other files: scripts, templates, schemas, styles, C.
//! Whatever uses one of them also depends on what it names.

use super::graph::Graph;
use super::literals::{Literals, Usage};
use crate::repo::index::{Extractor, Index};
use crate::repo::{Repo, paths};

/// Anything larger is bulk data or a lockfile.
const LARGEST: usize = 256 << 10;

const WORDS: Index<Literals> = Index { name: "assets", extract: words };
pub const INDEX: &dyn Extractor = &WORDS;

pub fn link(repo: &Repo, graph: &mut Graph) {
    for (path, literals) in WORDS.facts(repo, repo.files().filter(|path| is_script(path) || may_include(path))) {
        if literals.iter().next().is_none() {
            continue;
        }
        let node = graph.file(&path);
        if is_script(&path) {
            graph.mentions(node, &path, &literals);
        } else {
            graph.mentions.add_includes(node, paths::parent(&path), &literals);
        }
        if paths::name(&path) == "Makefile" {
            graph.program(node, "make");
        }
    }
}

fn is_script(path: &str) -> bool {
    let is_bare_program =
        paths::extension(path).is_empty() && matches!(paths::name(paths::parent(path)), "bin" | "scripts");
    matches!(paths::extension(path), "sh" | "bash") || paths::name(path) == "Makefile" || is_bare_program
}

fn may_include(path: &str) -> bool {
    let is_manifest =
        matches!(paths::stem(path), "package" | "package-lock" | "pnpm-lock" | "pom" | "tsconfig" | "jsr" | "deno")
            || path.starts_with('.');
    !is_manifest
        && matches!(
            paths::extension(path),
            "html"
                | "htm"
                | "jinja"
                | "jinja2"
                | "j2"
                | "tmpl"
                | "hbs"
                | "ejs"
                | "njk"
                | "css"
                | "scss"
                | "sass"
                | "less"
                | "vue"
                | "json"
                | "yaml"
                | "yml"
                | "xml"
                | "xsd"
                | "proto"
                | "thrift"
                | "graphql"
                | "sql"
                | "c"
                | "h"
                | "cc"
                | "cpp"
                | "hpp"
        )
}

fn words(path: &str, text: &str) -> Literals {
    let mut literals = Literals::default();
    if is_script(path) {
        let commands = text.lines().filter(|line| text.len() < LARGEST && !line.trim_start().starts_with('#'));
        commands.flat_map(str::split_whitespace).for_each(|word| literals.add(word, Usage::Command));
    } else if text.len() < LARGEST {
        add_file_names(text, &mut literals);
    }
    literals.finish(text)
}

/// Adds each word that looks like the name of a file.
pub fn add_file_names(text: &str, literals: &mut Literals) {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/@*".contains(c));
    // A pattern for code, as in `**/test.ts`, tells a tool where to look, and includes nothing.
    let words = words.filter(|word| !(word.contains("*/") && paths::is_code(word))).flat_map(|word| word.split('*'));
    let has_extension =
        |word: &&str| !paths::stem(word).is_empty() && paths::extension(word).starts_with(char::is_lowercase);
    words
        .filter(has_extension)
        .filter(|word| !word.starts_with("//"))
        .for_each(|word| literals.add(word, Usage::Plain));
}
