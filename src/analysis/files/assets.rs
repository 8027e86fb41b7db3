//! Files that no adapter parses but that name other files: scripts, templates, schemas, styles, C.
//! Whatever uses one of them also depends on what it names.

use super::graph::Graph;
use super::literals::{Literals, Usage};
use super::mentions::Source;
use super::scripts;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Repo, paths};

/// Anything larger is bulk data or a lockfile.
const LARGEST: usize = 256 << 10;

const WORDS: Index<Literals> = Index { name: "assets", extract: words };
pub const INDEX: &dyn Extractor = &WORDS;

pub fn link(repo: &Repo, graph: &mut Graph) {
    // A script is read as words in any language, since the adapter that parses it may have no work here.
    let scripts = scripts::all(repo);
    let assets = repo.files().filter(|path| scripts.contains_key(*path) || may_include(path));
    for (path, literals) in WORDS.facts(repo, assets) {
        if literals.iter().next().is_none() {
            continue;
        }
        let node = graph.file(&path);
        if scripts.contains_key(&path) {
            graph.mentions(node, &path, &literals);
        } else {
            graph.mentions.add_includes(Source { user: node, file: Some(node) }, paths::parent(&path), &literals);
        }
        if paths::name(&path) == "Makefile" {
            graph.program(node, "make");
        }
    }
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
    if scripts::interpreter(path, text).is_some() {
        let is_comment = |line: &str| line.trim_start().starts_with('#') && !line.starts_with("#!");
        let commands = text.lines().filter(|line| text.len() < LARGEST && !is_comment(line));
        commands.flat_map(str::split_whitespace).for_each(|word| literals.add(word, Usage::Command));
    }
    if may_include(path) && text.len() < LARGEST {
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
