//! String literals that may name a file, a folder or a program.
//!
//! Each language folds an expression that builds a path into one text, using the marks below.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ruff_source_file::LineIndex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Stands for a part that is computed.
pub const UNKNOWN: &str = "*";
/// Starts a path that begins at the folder of the source file.
pub const HERE: &str = "\u{1}";
/// Stands for the name of the source file itself, which a step up removes.
pub const OWN_FILE: &str = "...";
/// Starts a path in a temporary folder or the user's home, which is no file of the repository.
const OUTSIDE: &str = "\u{2}";
const LONGEST: usize = 300;
/// A name that ends in one of these, as `FILE_TYPES` does, holds no path.
const KINDS_OF_FILE: [&str; 5] = ["extensions", "exts", "suffixes", "type", "types"];
const TEMPORARY_WORDS: [&str; 6] = ["tmp", "temp", "tmpdir", "tempdir", "mkdtemp", "gettempdir"];
const COMMAND_WORDS: [&str; 13] =
    ["exec", "execa", "spawn", "popen", "system", "command", "cmd", "shell", "sh", "process", "which", "bin", "cli"];
const PATH_WORDS: [&str; 26] = [
    "path",
    "paths",
    "dir",
    "dirs",
    "directory",
    "folder",
    "file",
    "files",
    "open",
    "glob",
    "rglob",
    "iglob",
    "globby",
    "walk",
    "listdir",
    "scandir",
    "readdir",
    "chdir",
    "copytree",
    "cp",
    "cwd",
    "root",
    "fixture",
    "fixtures",
    "resource",
    "resources",
];
const LISTING_CALLS: [&str; 13] = [
    "listdir",
    "iterdir",
    "scandir",
    "os.walk",
    "readdir",
    "read_dir",
    "ReadDir",
    "WalkDir",
    "filepath.Walk",
    "listFiles",
    "Files.list",
    "Files.walk",
    "GetFiles",
];

/// From the weakest to the strongest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Usage {
    #[default]
    Plain,
    /// Given to something that takes paths.
    Path,
    /// Given to something that starts programs.
    Command,
    /// Given to something that leaves files out.
    Exclusion,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Literals {
    #[serde(deserialize_with = "crate::repo::cache::in_bulk")]
    found: BTreeMap<(Usage, String), Occurrences>,
    /// The file can start programs, so any of its literals may be a command.
    pub spawns: bool,
    /// The file can list folders, so any of its words may be one.
    pub lists: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Occurrences {
    /// They are not stored, so that an edit elsewhere leaves the facts as they were.
    #[serde(skip)]
    offsets: Vec<u32>,
    /// It is only taken for a command because its file starts programs.
    is_guess: bool,
}

/// Each literal of a file, with where it stands.
pub type Places = Vec<(String, Vec<Place>)>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub offset: u32,
    /// A literal that belongs to its whole file has none.
    pub line: Option<u32>,
}

impl Literals {
    /// Adds a literal that belongs to its whole file.
    pub fn add(&mut self, text: &str, usage: Usage) {
        self.add_at(text, usage, u32::MAX);
    }

    pub fn add_at(&mut self, text: &str, usage: Usage, offset: u32) {
        let text = text.strip_prefix("file://").unwrap_or(text);
        let is_telling = text.contains(char::is_alphanumeric)
            || (text.contains(HERE) && (usage == Usage::Path || !text.contains(UNKNOWN)))
            || is_only_steps(text);
        let leaves_out = text.contains("**") && (usage == Usage::Exclusion || text.starts_with('!'));
        let is_name = text.len() <= LONGEST && !text.contains(['\n', '\u{2}']) && !text.contains("://");
        if is_telling && is_name && !leaves_out {
            self.insert(usage, &text.replace('\\', "/"), &[offset], false);
        }
    }

    fn insert(&mut self, usage: Usage, text: &str, offsets: &[u32], is_guess: bool) {
        let known = self.found.entry((usage, text.into())).or_insert(Occurrences { offsets: Vec::new(), is_guess });
        known.offsets.extend(offsets);
        known.is_guess &= is_guess;
    }

    /// Drops sentences, unless they may be commands. Call it once the whole of `source` is read.
    pub fn finish(mut self, source: &str) -> Self {
        self.lists = !self.found.is_empty() && LISTING_CALLS.iter().any(|call| source.contains(call));
        for ((usage, text), Occurrences { offsets, .. }) in std::mem::take(&mut self.found) {
            if self.spawns || usage == Usage::Command {
                let words = text
                    .split([' ', '\t', '=', ';', '&', '|', '"', '\''])
                    .filter(|word| word.contains(char::is_alphanumeric) || is_only_steps(word));
                words
                    .filter(|word| !word.starts_with('-'))
                    .for_each(|word| self.insert(Usage::Command, word, &offsets, usage != Usage::Command));
            }
            if usage == Usage::Path || !text.contains(' ') || text.contains(['/', '.']) {
                self.insert(if usage == Usage::Path { usage } else { Usage::Plain }, &text, &offsets, false);
            }
        }
        self
    }

    pub fn only(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.found.retain(|(_, text), _| is_kept(text));
        kept
    }

    /// Leaves out these names of programs, unless they were seen to be given to something that starts one.
    pub fn without_guesses(&self, programs: &[&str]) -> Self {
        let mut kept = self.clone();
        kept.found.retain(|(_, text), found| !found.is_guess || !programs.contains(&text.as_str()));
        kept
    }

    /// Where each literal stands in `source`, from which they were read just now.
    pub fn places(self, source: &str) -> Places {
        let lines = LineIndex::from_source_text(source);
        let place = |offset: u32| {
            let line = ((offset as usize) < source.len()).then(|| lines.line_index(offset.into()).get() as u32);
            Place { offset, line }
        };
        self.found
            .into_iter()
            .map(|((_, text), found)| (text, found.offsets.into_iter().map(place).collect()))
            .collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Usage, &str)> {
        self.found.keys().map(|(usage, text)| (*usage, text.as_str()))
    }
}

/// A folded path as a person would write it.
pub fn readable(text: &str) -> String {
    let mut chars: Vec<_> = text.chars().collect();
    chars.dedup_by(|later, first| later == first && *first == '/');
    let text = String::from_iter(chars).replace(&format!("/{OWN_FILE}/.."), "");
    text.replace(HERE, ".").replace(char::is_control, UNKNOWN)
}

/// A folder as in `go run ..` or `node .`.
pub fn is_only_steps(text: &str) -> bool {
    text.starts_with('.') && text.split('/').all(|step| matches!(step, "" | "." | ".."))
}

/// The name by which other languages know the library that the crate in a folder is built into.
pub fn crate_program(folder: &str) -> String {
    format!("crate in {folder}")
}

/// The name under which a folder is started as a program.
pub fn folder_program(folder: &str) -> String {
    format!("{folder}/")
}

/// What a variable or call of this name folds to when nothing else is known of it.
pub fn opaque(name: &str) -> String {
    let is_home = matches!(name, "homedir" | "home_dir" | "UserHomeDir");
    // Every name comes through here, and few have the two letters that all those words share.
    let may_be_temporary = name.as_bytes().windows(2).any(|pair| pair.eq_ignore_ascii_case(b"mp"));
    if is_home || (may_be_temporary && has_word(name, &TEMPORARY_WORDS)) { OUTSIDE } else { UNKNOWN }.into()
}

/// How a function or a method of this name uses the strings that it is given.
pub fn usage_of(name: &str) -> Usage {
    usage_by_words(name, usage_of_word)
}

fn usage_of_word(word: &str) -> Usage {
    static USAGES: LazyLock<FxHashMap<&[u8], Usage>> = LazyLock::new(|| {
        let commands = COMMAND_WORDS.map(|word| (word.as_bytes(), Usage::Command));
        PATH_WORDS.map(|word| (word.as_bytes(), Usage::Path)).into_iter().chain(commands).collect()
    });
    // No known word is longer than this, and every word of every name comes through here, so nothing is allocated.
    let mut buffer = [0; 16];
    let Some(lowercase) = buffer.get_mut(..word.len()) else { return Usage::Plain };
    lowercase.copy_from_slice(word.as_bytes());
    lowercase.make_ascii_lowercase();
    USAGES.get(&*lowercase).copied().unwrap_or_default()
}

/// The word with the strongest usage decides.
fn usage_by_words(name: &str, of_word: impl Fn(&str) -> Usage) -> Usage {
    if name == "run" {
        return Usage::Command;
    }
    match name_words(name).map(of_word).max().unwrap_or_default() {
        Usage::Path if is_kind_of_file(name) => Usage::Plain,
        usage => usage,
    }
}

/// How a variable of this name uses its value. Only a call can start a program.
pub fn usage_of_variable(name: &str) -> Usage {
    Some(usage_of_key(name)).filter(|usage| *usage != Usage::Command).unwrap_or_default()
}

/// How a call uses the argument of this name.
pub fn usage_of_key(name: &str) -> Usage {
    let starts = |word: &str, start: &str| word.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    let leaves_out = |word: &str| starts(word, "ignore") || starts(word, "exclude");
    usage_by_words(name, |word| if leaves_out(word) { Usage::Exclusion } else { usage_of_word(word) })
}

/// Whether a call of this name lists a folder.
pub fn lists_folder(name: &str) -> bool {
    let letters = || name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    ["iterdir", "listdir", "scandir", "walk", "walkdir", "readdir", "opendir"]
        .iter()
        .filter(|call| call.len() <= name.len() && letters().next() == call.bytes().next())
        .any(|call| letters().eq(call.bytes()) || letters().eq(call.bytes().chain(*b"sync")))
}

/// A numbered name, such as `file_type1`, is left in doubt.
fn is_kind_of_file(name: &str) -> bool {
    let is_numbered = name.trim_end_matches(|c: char| !c.is_alphanumeric()).ends_with(char::is_numeric);
    !is_numbered && name_words(name).last().is_some_and(|word| is_among(word, &KINDS_OF_FILE))
}

fn has_word(name: &str, known: &[&str]) -> bool {
    name_words(name).any(|word| is_among(word, known))
}

fn is_among(word: &str, known: &[&str]) -> bool {
    known.iter().any(|other| other.eq_ignore_ascii_case(word))
}

/// Splits `readFileSync`, `JSONFile` and `read_file` alike. A number is no part of a word, so `path2` is a path.
///
/// Every name in every file comes through here, so it allocates nothing.
fn name_words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let mut letters = rest.char_indices();
        let mut is_after_capital = letters.next()?.1.is_uppercase();
        let ends_word = |&(at, letter): &(usize, char)| {
            let is_before_small = || rest[at + letter.len_utf8()..].starts_with(char::is_lowercase);
            let starts_next = letter.is_uppercase() && (!is_after_capital || is_before_small());
            is_after_capital = letter.is_uppercase();
            starts_next || !letter.is_alphabetic()
        };
        let (word, later) = rest.split_at(letters.find(ends_word).map_or(rest.len(), |(at, _)| at));
        rest = later;
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use heck::ToSnakeCase;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_folded_path_is_shown_without_its_marks() {
        assert_eq!(readable("\u{1}/...//../../cmd/quote"), "./../cmd/quote");
        assert_eq!(readable("docs//*"), "docs/*");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_name_has_the_words_of_its_snake_case(name in "[abAB1_$äÜ]{0,12}") {
            let snake = name.to_snake_case();
            let expected = snake.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
            prop_assert_eq!(Vec::from_iter(name_words(&name).map(str::to_lowercase)), Vec::from_iter(expected));
        }
    }

    #[test]
    fn every_known_word_is_found_within_a_name() {
        let within = |word: &str| format!("my_{}_2", word.to_uppercase());
        assert_eq!(TEMPORARY_WORDS.map(|word| opaque(&within(word))), TEMPORARY_WORDS.map(|_| OUTSIDE));
        assert_eq!(COMMAND_WORDS.map(|word| usage_of(&within(word))), COMMAND_WORDS.map(|_| Usage::Command));
        assert_eq!(PATH_WORDS.map(|word| usage_of(&within(word))), PATH_WORDS.map(|_| Usage::Path));
        assert_eq!(["execFile", "ignoredFiles"].map(usage_of_key), [Usage::Command, Usage::Exclusion]);
    }

    #[test]
    fn a_word_counts_in_any_style_of_name() {
        for name in
            ["readFileSync", "read_file", "DATA_DIR", "JSONFile", "path2", "$dir", "file_type1", "pathÜbersicht"]
        {
            assert_eq!(usage_of(name), Usage::Path, "{name}");
        }
        for name in ["profile", "TEXT_FILE_EXTENSIONS"] {
            assert_eq!(usage_of(name), Usage::Plain, "{name}");
        }
    }
}
