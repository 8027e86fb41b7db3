//! What recorded runs prove, and which cases they let a change pass by.
//!
//! Evidence adds a test whenever the test ran or opened something that changed. It spares a case only while the
//! environment, and all that the test loaded apart from the bodies of functions, are as they were when it was recorded.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tamiz_actors::protocol::{Edge, Recording, StaticDepsParams};

use crate::analysis::symbols::outline::Outline;
use crate::analysis::symbols::{Narrowed, Syntax};
use crate::repo::files::{self, Encoding};
use crate::repo::{Repo, cache, paths};

/// Evidence in any other format is left in the store, and not used.
pub const FORMAT: u32 = 1;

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

fn has_bit(digits: &str, bit: usize) -> bool {
    // What cannot be read counts as set.
    digits
        .as_bytes()
        .get(bit / 4)
        .and_then(|digit| char::from(*digit).to_digit(16))
        .is_none_or(|digit| digit & (1 << (bit % 4)) != 0)
}

pub fn content_of(repo: &Repo, path: &str) -> String {
    files::hash(repo.root.join(path)).map_or_else(|_| "absent".into(), |hash| hash.to_hex()[..20].into())
}

/// Covers what the file's text does not show: its encoding, and any bytes that are no text.
pub fn skeleton_of(repo: &Repo, path: &str, outline: &Outline) -> Option<u64> {
    match Encoding::of(&files::read(repo.root.join(path)).ok()?) {
        Encoding::Utf8 => Some(outline.skeleton()),
        Encoding::Marked(encoding) => Some(outline.skeleton() ^ cache::digest(encoding.name().as_bytes())),
        Encoding::Malformed => None,
    }
}

/// Holds evidence against the working tree.
pub struct EvidenceChecker<'a> {
    repo: &'a Repo,
    syntax: &'a Syntax,
    narrowed: &'a Narrowed,
    /// Newest first.
    recordings: Vec<(&'a Recording, Evidence)>,
    changed: BTreeSet<&'a str>,
    installed: &'a dyn Fn(&str) -> String,
    contents: RefCell<HashMap<String, String>>,
    outlines: RefCell<HashMap<String, Rc<Option<Outline>>>>,
    environments: RefCell<HashMap<String, String>>,
}

/// What the recordings of one test say together.
#[derive(Default)]
struct Verdict {
    /// A changed file that it ran or opened, with the function if it was one.
    cause: Option<(String, Option<String>)>,
    spared: BTreeSet<String>,
    /// Every case that the newest recording knows, if that recording holds.
    cases: Option<BTreeSet<String>>,
    is_judged: bool,
}

impl<'a> EvidenceChecker<'a> {
    pub fn new(
        repo: &'a Repo,
        syntax: &'a Syntax,
        narrowed: &'a Narrowed,
        params: &'a StaticDepsParams,
        installed: &'a dyn Fn(&str) -> String,
    ) -> Self {
        let read = |recording: &'a Recording| {
            Some((recording, serde_json::from_str(&recording.data).ok().filter(Evidence::is_sound)?))
        };
        let (contents, outlines, environments) = Default::default();
        Self {
            repo,
            syntax,
            narrowed,
            recordings: params.recordings.iter().filter_map(read).collect(),
            changed: params.changed_files.iter().map(String::as_str).collect(),
            installed,
            contents,
            outlines,
            environments,
        }
    }

    /// The changed data files that some test was seen to open, which shows that the recorder sees them being read.
    pub fn opened(&self) -> BTreeSet<String> {
        let opened = self.recordings.iter().flat_map(|(_, evidence)| {
            evidence.parts.iter().filter(|part| part.1.is_none()).map(|part| &evidence.files[part.0].path)
        });
        opened
            .filter(|path| self.changed.contains(path.as_str()) && self.repo.has(path) && !paths::is_code(path))
            .cloned()
            .collect()
    }

    /// Amends the edges that names, and those files, gave. The tests in `opaque` may also read or start what changed.
    pub fn amend(&self, edges: &mut BTreeMap<String, Edge>, opaque: &HashSet<String>, is_known: impl Fn(&str) -> bool) {
        let mut verdicts: BTreeMap<&str, Verdict> = BTreeMap::new();
        for (recording, evidence) in &self.recordings {
            let starts_alike = !opaque.is_empty() && self.starts_alike(evidence);
            for id in recording.tests.iter().filter(|id| is_known(id)) {
                let Some(test) = evidence.tests.get(id) else { continue };
                let verdict = verdicts.entry(id).or_default();
                verdict.cause = verdict.cause.take().or_else(|| self.cause(evidence, test));
                let is_newest = !std::mem::replace(&mut verdict.is_judged, true);
                if (edges.contains_key(id) || verdict.cause.is_some())
                    && (starts_alike || !opaque.contains(id))
                    && self.has_environment(id, test)
                    && self.holds(evidence, test)
                {
                    self.spare(evidence, test, is_newest, verdict);
                }
            }
        }
        for (id, verdict) in verdicts {
            if let Some((path, function)) = &verdict.cause {
                let definitions = Vec::from_iter(function.iter().map(|name| format!("{path}::{name}")));
                edges.insert(id.into(), Edge { origin: "runtime".into(), definitions, ..Edge::new(id, path) });
            }
            let (Some(cases), Some(edge)) =
                (verdict.cases.filter(|_| !self.narrowed.beyond_bodies.contains(id)), edges.get_mut(id))
            else {
                continue;
            };
            edge.spares = cases.intersection(&verdict.spared).filter(|case| *case != id).cloned().collect();
            if cases.is_subset(&verdict.spared) {
                edges.remove(id);
            }
        }
    }

    /// A changed file that the test was seen to run or open, with the function if it was one.
    fn cause(&self, evidence: &Evidence, test: &Test) -> Option<(String, Option<String>)> {
        let mut parts = test.parts.iter().map(|part| &evidence.parts[*part]).enumerate();
        let (_, Part(file, function)) =
            parts.find(|(bit, part)| has_bit(&test.seen, *bit) && self.is_in_change(evidence, part))?;
        Some((evidence.files[*file].path.clone(), function.as_ref().map(|(name, _)| name.clone())))
    }

    /// Whether plugins, and whatever else runs before the cases, would do as they did.
    fn starts_alike(&self, evidence: &Evidence) -> bool {
        let is_same = |loading: &Test| self.holds(evidence, loading) && self.differing(evidence, loading).is_empty();
        evidence.loading.as_ref().is_some_and(is_same)
    }

    /// The bits of the parts that are not as they were.
    fn differing(&self, evidence: &Evidence, test: &Test) -> Vec<usize> {
        let differs = |part: &Part| self.is_in_change(evidence, part) || !self.is_as_recorded(evidence, part);
        (0..test.parts.len()).filter(|bit| differs(&evidence.parts[test.parts[*bit]])).collect()
    }

    fn spare(&self, evidence: &Evidence, test: &Test, is_newest: bool, verdict: &mut Verdict) {
        if is_newest {
            verdict.cases = Some(test.cases.keys().chain(&test.unproven).cloned().collect());
        }
        let differing = self.differing(evidence, test);
        let is_spared = |(case, bits): &(&String, &String)| {
            !test.unproven.contains(*case) && !differing.iter().any(|bit| has_bit(bits, *bit))
        };
        verdict.spared.extend(test.cases.iter().filter(is_spared).map(|(case, _)| case.clone()));
    }

    fn has_environment(&self, id: &str, test: &Test) -> bool {
        let folder = paths::parent(id);
        *self.environments.borrow_mut().entry(folder.into()).or_insert_with(|| (self.installed)(folder))
            == test.environment
    }

    fn holds(&self, evidence: &Evidence, test: &Test) -> bool {
        let is_compared =
            |file: &File| !self.changed.contains(file.path.as_str()) || self.narrowed.compared.contains(&file.path);
        let has_skeleton = |file: &File| {
            let outline = self.outline(&file.path);
            let now = outline.as_ref().as_ref().and_then(|outline| skeleton_of(self.repo, &file.path, outline));
            now.is_some() && now == file.skeleton
        };
        let files = |indexes: &'_ [usize]| indexes.iter().map(|file| &evidence.files[*file]).collect::<Vec<_>>();
        files(&test.unseen).into_iter().all(|file| self.is_same(file) && !self.changed.contains(file.path.as_str()))
            && files(&test.watched)
                .into_iter()
                .all(|file| is_compared(file) && (self.is_same(file) || has_skeleton(file)))
    }

    fn is_in_change(&self, evidence: &Evidence, Part(file, function): &Part) -> bool {
        let path = &evidence.files[*file].path;
        match function.as_ref().filter(|_| self.narrowed.compared.contains(path)) {
            Some((name, _)) => self.narrowed.functions.get(path).is_some_and(|names| names.contains(name)),
            None => self.changed.contains(path.as_str()),
        }
    }

    fn is_as_recorded(&self, evidence: &Evidence, Part(file, function): &Part) -> bool {
        let file = &evidence.files[*file];
        self.is_same(file)
            || function.as_ref().is_some_and(|(name, body)| {
                self.outline(&file.path).as_ref().as_ref().is_some_and(|outline| {
                    outline.find(name).is_some_and(|index| outline.definitions[index].body == *body)
                })
            })
    }

    fn is_same(&self, file: &File) -> bool {
        *self.contents.borrow_mut().entry(file.path.clone()).or_insert_with(|| content_of(self.repo, &file.path))
            == file.content
    }

    fn outline(&self, path: &str) -> Rc<Option<Outline>> {
        let read = || {
            Rc::new(
                self.repo
                    .read(path)
                    .filter(|_| (self.syntax.reads)(path))
                    .and_then(|text| (self.syntax.outline)(path, &text)),
            )
        };
        Rc::clone(self.outlines.borrow_mut().entry(path.into()).or_insert_with(read))
    }
}

impl Evidence {
    /// It comes from a file that anyone may have edited.
    fn is_sound(&self) -> bool {
        let is_file = |file: &usize| *file < self.files.len();
        let is_whole = |test: &Test| {
            test.watched.iter().chain(&test.unseen).all(is_file)
                && test.parts.iter().all(|part| *part < self.parts.len())
        };
        self.format == FORMAT
            && self.parts.iter().all(|part| is_file(&part.0))
            && self.tests.values().chain(&self.loading).all(is_whole)
    }
}
