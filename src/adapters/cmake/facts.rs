//! What the tokens of a C or C++ file say: what it includes, the paths in its strings, and whether it starts programs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::analysis::files::literals::{Literals, Usage};
use crate::repo::index::Index;
use crate::repo::paths;

pub const SOURCES: Index<Facts> = Index { name: "c", extract: of };

const COMPILED: [&str; 12] = ["c", "cc", "cpp", "cxx", "c++", "cu", "m", "mm", "s", "cppm", "ixx", "asm"];
const INCLUDED: [&str; 12] = ["h", "hh", "hpp", "hxx", "h++", "cuh", "inc", "inl", "ipp", "tcc", "tpp", "def"];
/// The functions, and the types of Qt and Boost, that start a program or load a library.
const STARTERS: [&str; 15] = [
    "system",
    "popen",
    "dlopen",
    "execl",
    "execle",
    "execlp",
    "execv",
    "execve",
    "execvp",
    "posix_spawn",
    "posix_spawnp",
    "uv_spawn",
    "g_spawn_sync",
    "QProcess",
    "QPluginLoader",
];
const LISTERS: [&str; 8] =
    ["glob", "opendir", "scandir", "ftw", "nftw", "fts_open", "directory_iterator", "recursive_directory_iterator"];
const DIRECTIVES: [&str; 5] = ["include", "include_next", "import", "embed", "incbin"];

#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    /// As they are spelled, under any condition.
    pub includes: BTreeSet<String>,
    /// It includes a file that a macro names.
    pub has_computed_include: bool,
    pub literals: Literals,
}

pub fn is_compiled(path: &str) -> bool {
    COMPILED.contains(&paths::extension(path).to_lowercase().as_str())
}

/// A template such as `config.h.in` counts as the file that is made of it.
pub fn is_source(path: &str) -> bool {
    let path = path.strip_suffix(".in").unwrap_or(path);
    is_compiled(path) || INCLUDED.contains(&paths::extension(path).to_lowercase().as_str())
}

pub fn is_header(path: &str) -> bool {
    is_source(path) && !is_compiled(path)
}

fn of(_: &str, source: &str) -> Facts {
    let text = source.replace("\\\r\n", "").replace("\\\n", "");
    let (mut facts, mut rest, mut before) = (Facts::default(), text.as_str(), ["", ""]);
    let mut lists = false;
    while let Some((token, after)) = next_token(rest) {
        let is_included = (matches!(before[0], "#" | ".") && DIRECTIVES.contains(&before[1]))
            || (before[0].starts_with("__has_include") && before[1] == "(");
        rest = after;
        match token.as_bytes() {
            [b'"', ..] if is_included => _ = facts.includes.insert(token.trim_matches('"').into()),
            [b'<'] if is_included => {
                let (name, after) = rest.split_once(['>', '\n']).unwrap_or((rest, ""));
                rest = after;
                facts.includes.insert(name.into());
            }
            _ if is_included => facts.has_computed_include |= before[0] == "#",
            [b'"', ..] => facts.literals.add(token.trim_matches('"'), Usage::Plain),
            _ => facts.literals.spawns |= STARTERS.contains(&before[1]) && (token == "(" || before[1].starts_with('Q')),
        }
        lists |= LISTERS.contains(&token);
        before = [before[1], token];
    }
    facts.literals = facts.literals.finish("");
    facts.literals.lists = lists;
    facts
}

/// The next token after any space and comments, and what follows it.
fn next_token(mut text: &str) -> Option<(&str, &str)> {
    let after = |text: &'_ str, start: usize, end: &str| text[start..].find(end).map(|at| start + at + end.len());
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b'/', b'/', ..] => after(text, 2, "\n"),
            [b'/', b'*', ..] => after(text, 2, "*/"),
            _ => break,
        };
        text = &text[end?..];
    }
    let first = text.chars().next()?;
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let end = match first {
        '"' | '\'' => quoted_length(text, first),
        // A number may have `'` between its digits.
        '0'..='9' => text.find(|c: char| !is_word(c) && c != '\'' && c != '.').unwrap_or(text.len()),
        _ if is_word(first) => {
            let end = text.find(|c| !is_word(c)).unwrap_or(text.len());
            let is_raw = matches!(&text[..end], "R" | "LR" | "uR" | "UR" | "u8R");
            let mark = text[end..].strip_prefix('"').filter(|_| is_raw).and_then(|raw| raw.split_once('('));
            mark.and_then(|(mark, _)| after(text, end, &format!("){mark}\""))).unwrap_or(end)
        }
        _ => first.len_utf8(),
    };
    Some(text.split_at(end))
}

/// A quote that is not closed, as in the words after `#error`, ends with its line.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            _ if c == quote || c == '\n' => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn comments_and_strings_include_nothing() {
        let text = "// #include \"a.h\"\n# /* */ include <b/c.h>\r\n#error don't\n#inc\\\nlude \"d.h\"\n\
                    auto s = R\"x(\n#include \"e.h\" /*)x\"; int n = 1'000;\n#if __has_include(<f.h>)\nopen(\"g.txt\");";
        let facts = of("", text);
        assert_eq!(Vec::from_iter(&facts.includes), ["b/c.h", "d.h", "f.h"]);
        assert_eq!(Vec::from_iter(facts.literals.iter()), [(Usage::Plain, "g.txt")]);
        assert!(!facts.has_computed_include && !facts.literals.spawns);
        assert!(of("", "#include NAME").has_computed_include && of("", "std::system (line);").literals.spawns);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_line_hides_an_include_after_it(line in "[a1 /\"'\\\\<>#é.()]{0,16}") {
            let text = format!("{line} \n#include \"x.h\"\n");
            prop_assert!(of("", &text).includes.contains("x.h"));
        }
    }
}
