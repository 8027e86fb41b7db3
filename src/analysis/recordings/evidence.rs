//! What a recorded run proves, as the store keeps it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::analysis::symbols::store::SummaryStore;
use crate::analysis::symbols::summary::FileSummary;
use crate::repo::files::{self, Encoding};
use crate::repo::{Repo, cache};

/// Evidence in any other format is left in the store, and not used.
pub const FORMAT: u32 = 2;
/// The same, but with fingerprints of code that can no longer be computed.
const FIRST_FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    pub format: u32,
    pub files: Vec<File>,
    pub parts: Vec<Part>,
    pub tests: BTreeMap<String, Test>,
    /// All that the process did outside the cases, if the recorder saw the whole of it.
    #[serde(default)]
    pub loading: Option<Test>,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub content: String,
    pub skeleton: Option<u64>,
}

/// The body of a function, with its name and fingerprint; or else a whole file that was opened.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part(pub usize, pub Option<(String, u64)>);

#[derive(Default, Serialize, Deserialize)]
pub struct Test {
    pub environment: String,
    /// The files whose functions were watched.
    pub watched: Vec<usize>,
    /// The other files that may matter, of which nothing was seen.
    pub unseen: Vec<usize>,
    pub parts: Vec<usize>,
    /// A bit for each of `parts`, in hexadecimal digits: its cases were seen to use it, where others are only assumed.
    pub seen: String,
    /// For each case, such bits for all that it may use.
    pub cases: BTreeMap<String, String>,
    /// The cases that cannot be spared: they failed, did not run, or were not wholly seen.
    pub unproven: BTreeSet<String>,
}

pub fn encode_bits(bits: impl Iterator<Item = usize>, length: usize) -> String {
    let mut digits = vec![0; length.div_ceil(4)];
    bits.for_each(|bit| digits[bit / 4] |= 1 << (bit % 4));
    digits.into_iter().filter_map(|digit| char::from_digit(digit, 16)).collect()
}

pub fn has_bit(digits: &str, bit: usize) -> bool {
    // What cannot be read counts as set.
    digits
        .as_bytes()
        .get(bit / 4)
        .and_then(|digit| char::from(*digit).to_digit(16))
        .is_none_or(|digit| digit & (1 << (bit % 4)) != 0)
}

pub fn content_of(repo: &Repo, path: &str) -> String {
    files::hash(repo.root.join(path)).map_or_else(|_| "absent".into(), short_hex)
}

fn short_hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..20].into()
}

/// Covers what the file's text does not show: its encoding, and any bytes that are no text.
pub fn skeleton_of(repo: &Repo, path: &str, summary: &FileSummary) -> Option<u64> {
    match Encoding::of(&files::read(repo.root.join(path)).ok()?) {
        Encoding::Utf8 => Some(summary.skeleton()),
        Encoding::Marked(encoding) => Some(summary.skeleton() ^ cache::digest(encoding.name().as_bytes())),
        Encoding::Malformed => None,
    }
}

impl Evidence {
    /// `before` has the changed files' texts at the base.
    pub fn read(data: &str, store: &SummaryStore, before: &BTreeMap<String, Option<String>>) -> Option<Self> {
        let mut evidence = serde_json::from_str(data).ok().filter(Self::is_sound)?;
        if evidence.format == FIRST_FORMAT {
            evidence.upgrade(store, before);
        }
        Some(evidence)
    }

    /// Takes the fingerprints anew, for the files that were recorded as they are at the base. Any other file must be
    /// wholly as it was.
    fn upgrade(&mut self, store: &SummaryStore, before: &BTreeMap<String, Option<String>>) {
        let summarize = |file: &mut File| {
            let text = before.get(&file.path).and_then(Option::as_ref);
            let text = text.filter(|text| short_hex(blake3::hash(text.as_bytes())) == file.content);
            let summary = text.and_then(|text| (store.syntax.summarize)(&file.path, text));
            file.skeleton = summary.as_ref().and_then(|summary| skeleton_of(store.repo, &file.path, summary));
            summary
        };
        let summaries: Vec<_> = self.files.iter_mut().map(summarize).collect();
        for Part(file, function) in &mut self.parts {
            let Some((name, body)) = function else { continue };
            *name = name.replace("export ", "exports.");
            let definition = summaries[*file].as_ref().and_then(|summary| summary.definitions.get(name));
            *body = definition.map_or(0, |definition| definition.hashes.body);
        }
    }

    /// It comes from a file that anyone may have edited.
    fn is_sound(&self) -> bool {
        let is_file = |file: &usize| *file < self.files.len();
        let is_whole = |test: &Test| {
            test.watched.iter().chain(&test.unseen).all(is_file)
                && test.parts.iter().all(|part| *part < self.parts.len())
        };
        [FIRST_FORMAT, FORMAT].contains(&self.format)
            && self.parts.iter().all(|part| is_file(&part.0))
            && self.tests.values().chain(&self.loading).all(is_whole)
    }
}
