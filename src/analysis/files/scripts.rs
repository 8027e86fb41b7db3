//! Finds the programs whose names do not show their language, by their `#!` lines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::repo::index::{Extractor, Index, StartIndex};
use crate::repo::{Repo, paths};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interpreter {
    Python,
    /// Any runtime of JavaScript or TypeScript.
    Node,
    /// A shell, `make`, or another program whose scripts can only be read as words.
    Shell,
}

const SCRIPTS: StartIndex<Option<Interpreter>> = StartIndex(Index { name: "scripts", extract: interpreter });
pub const INDEX: &dyn Extractor = &SCRIPTS;

/// Every script of the repository, by path.
pub fn all(repo: &Repo) -> BTreeMap<String, Interpreter> {
    let candidates = SCRIPTS.facts(repo, repo.files().filter(|path| !paths::is_code(path)));
    candidates.into_iter().filter_map(|(path, interpreter)| Some((path, interpreter?))).collect()
}

/// What runs the file, if it is a script. Only the first line of `text` counts.
pub fn interpreter(path: &str, text: &str) -> Option<Interpreter> {
    if paths::is_code(path) {
        return None;
    }
    // `#![` starts an attribute in a fragment of Rust.
    match text.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|line| !line.starts_with('[')) {
        // A launcher such as `env`, `npx` or `poetry run` may stand before the interpreter.
        Some(line) => Some(line.split_whitespace().find_map(named_by).unwrap_or(Interpreter::Shell)),
        None => is_named_like_shell(path).then_some(Interpreter::Shell),
    }
}

fn named_by(word: &str) -> Option<Interpreter> {
    let word = word.strip_prefix("-S").or_else(|| word.strip_prefix("--split-string=")).unwrap_or(word);
    if word.starts_with('-') || word.contains('=') {
        return None;
    }
    // A version may follow the name, as in `python3.13t` and `tsx@4`.
    let name =
        paths::name(word.trim_matches(['"', '\''])).split(|c: char| c.is_ascii_digit() || "@.".contains(c)).next()?;
    match name {
        "uv" | "pipx" | "pypy" | "pythonw" => Some(Interpreter::Python),
        _ if name.ends_with("python") => Some(Interpreter::Python),
        "node" | "nodejs" | "bun" | "deno" | "tsx" | "zx" | "jiti" | "esno" | "esr" => Some(Interpreter::Node),
        _ if name.split('-').any(|part| part == "node") => Some(Interpreter::Node),
        _ => None,
    }
}

/// A shell needs no `#!` line to run a file.
fn is_named_like_shell(path: &str) -> bool {
    let is_bare_program =
        paths::extension(path).is_empty() && matches!(paths::name(paths::parent(path)), "bin" | "scripts");
    matches!(paths::extension(path), "sh" | "bash") || paths::name(path) == "Makefile" || is_bare_program
}

#[cfg(test)]
mod tests {
    use super::Interpreter::{Node, Python, Shell};
    use super::*;

    #[test]
    fn the_first_line_names_the_interpreter() {
        let cases = [
            ("#!/usr/bin/python3.13t -u", Some(Python)),
            ("#! /usr/bin/env python\r\nimport a", Some(Python)),
            ("#!/usr/bin/env -S uv run --script", Some(Python)),
            ("#!/usr/bin/env -S poetry run python", Some(Python)),
            ("#!/usr/bin/env node\r\n", Some(Node)),
            ("#!/usr/bin/env -S PYTHON=/bin/python node --no-warnings", Some(Node)),
            ("#!/usr/bin/env -Snpx tsx@4", Some(Node)),
            ("#!/usr/bin/env --split-string='bun run'", Some(Node)),
            ("#!./node_modules/.bin/ts-node-esm", Some(Node)),
            ("#!/opt/python/bin/bash\nnode a.js", Some(Shell)),
            ("#!/usr/bin/perl", Some(Shell)),
            ("#![no_std]", None),
            ("\n#!/bin/sh", None),
            ("", None),
        ];
        for (text, expected) in cases {
            assert_eq!(interpreter("tool.cgi", text), expected, "{text}");
        }
    }

    #[test]
    fn the_name_decides_for_source_and_where_there_is_no_such_line() {
        assert_eq!(interpreter("a.js", "#!/bin/sh"), None);
        assert_eq!(interpreter("a.sh", "#!/usr/bin/env node"), Some(Node));
        assert_eq!(interpreter("bin/tool", "ls"), Some(Shell));
        assert_eq!(interpreter("docs/tool", "ls"), None);
    }
}
