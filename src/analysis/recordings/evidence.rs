//! What a recorded run proves, as the store keeps it. It holds names and no fingerprints of code, so it outlives
//! changes to the analysis.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::trace::Traced;
use crate::repo::{Repo, files};

/// Evidence in a later format is left in the store, and not used.
pub const FORMAT: u32 = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    pub format: u32,
    /// Where the texts of its source files can be had.
    pub commit: Option<String>,
    pub files: Vec<File>,
    /// The source files that a test could import, and that none was seen to load.
    pub unloaded: Vec<String>,
    /// The recorder sees every module that is loaded, so one that it did not see had no part in the test.
    pub sees_imports: bool,
    /// The recorder sees every class that is loaded. Of any other file only the values matter, which the compiler
    /// copies into their users.
    #[serde(default)]
    pub sees_classes: bool,
    /// A fingerprint of the names of all data files, for a clone that lacks the commit.
    #[serde(default)]
    pub data_files: Option<u64>,
    pub parts: Vec<Used>,
    /// For each stretch of the run, such as its start or one case, the parts that it used.
    pub stretches: Vec<Vec<usize>>,
    pub tests: BTreeMap<String, Test>,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub path: String,
    /// A hash of its bytes. It is empty if the file was written during the run.
    pub content: String,
    /// Only of a source file that differs from the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// Each holds the index of a file.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Used {
    /// It was loaded, and its functions were watched.
    Module(usize),
    Function(usize, String),
    Opened(usize),
}

/// One test file, as if it ran alone. Its numbers are indexes of stretches.
#[derive(Default, Serialize, Deserialize)]
pub struct Test {
    pub environment: String,
    /// What all its cases used.
    pub own: Vec<usize>,
    /// What ran before it for other reasons, such as the imports of other tests. It may have left results behind, which
    /// the test gets at only through the names that it uses.
    pub ambient: Vec<usize>,
    /// The indexes of files that must be as they were, such as the runner's settings.
    pub settings: Vec<usize>,
    /// The manifests whose metadata may differ, each with a fingerprint of the rest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub manifests: BTreeMap<String, String>,
    /// None of the code that it ran reads docstrings, nor any of the project's that ran before it.
    pub ignores_docstrings: bool,
    /// No library read one either while the modules were loaded.
    #[serde(default)]
    pub imports_ignore_docstrings: bool,
    pub cases: BTreeMap<String, Case>,
    /// What the programs that it started used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced: Option<Traced>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Case {
    /// Empty unless the cases were recorded one by one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stretches: Vec<usize>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It ran to its end, and all that it did was seen.
    Proven,
    /// What it would do is not known, but it did nothing that the other cases could need.
    Skipped,
    #[default]
    Unproven,
}

pub fn content_of(repo: &Repo, path: &str) -> String {
    files::hash(repo.root.join(path)).map_or_else(|_| "absent".into(), short_hex)
}

fn short_hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..20].into()
}

impl File {
    /// Whether it had this text, which may have come from git with other line endings.
    pub fn had(&self, text: &str, has_byte_order_mark: bool) -> bool {
        let mark = if has_byte_order_mark { "\u{feff}" } else { "" };
        let fits = |text: &str| short_hex(blake3::hash([mark, text].concat().as_bytes())) == self.content;
        fits(text) || fits(&text.replace('\n', "\r\n"))
    }

    /// The same, with or without a byte order mark.
    pub fn had_with_any_mark(&self, text: &str) -> bool {
        self.had(text, false) || self.had(text, true)
    }
}

impl Test {
    pub fn own_stretches(&self) -> impl Iterator<Item = usize> {
        self.own.iter().chain(self.cases.values().flat_map(|case| &case.stretches)).copied()
    }

    pub fn stretches(&self) -> impl Iterator<Item = usize> {
        self.own_stretches().chain(self.ambient.iter().copied())
    }
}

impl Used {
    pub fn file(&self) -> usize {
        let (Self::Module(file) | Self::Function(file, _) | Self::Opened(file)) = self;
        *file
    }
}

impl Evidence {
    pub fn parts_of<'a>(&'a self, stretches: &'a [usize]) -> impl Iterator<Item = &'a Used> {
        stretches.iter().flat_map(|stretch| &self.stretches[*stretch]).map(|part| &self.parts[*part])
    }

    /// Whether the test's trace would show any use of these files, because its programs ran scripts of their languages.
    pub fn traces_all<'a>(&self, test: &Test, mut paths: impl Iterator<Item = &'a String>) -> bool {
        // Elsewhere a compiler or a bundler may embed a script, which no test process is seen to open.
        let traced = test.traced.as_ref().filter(|_| self.sees_imports);
        traced.is_some_and(|traced| paths.all(|path| traced.has_run_language_of(path)))
    }

    /// It comes from a file that anyone may have edited.
    pub fn is_sound(&self) -> bool {
        let is_whole = |test: &Test| {
            test.stretches().all(|stretch| stretch < self.stretches.len())
                && test.settings.iter().all(|file| *file < self.files.len())
        };
        self.format == FORMAT
            && self.parts.iter().all(|part| part.file() < self.files.len())
            && self.stretches.iter().flatten().all(|part| *part < self.parts.len())
            && self.tests.values().all(is_whole)
    }
}
