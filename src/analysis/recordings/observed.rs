//! What a recorder saw, and which definitions that was.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::files::Node;
use crate::analysis::symbols::store::SummaryStore;
use crate::analysis::symbols::summary::Kind;

/// What happened during one stretch of a run, such as a case or the set-up of a shared fixture.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Seen {
    /// By file, the first line of each function that was entered. Line 0 is the file's own code.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// Of the files whose own code ran, those that it ran in this very process, where they stay loaded.
    pub modules: BTreeSet<String>,
    /// By file, the names of the functions that were not entered. Any other may have been.
    pub idle: BTreeMap<String, BTreeSet<String>>,
    /// Beside `idle`, the names of those that were.
    pub busy: BTreeMap<String, BTreeSet<String>>,
    pub opened: BTreeSet<String>,
    /// For each opened file, the functions that were on the stack.
    pub stacks: BTreeMap<String, Seen>,
    /// Something ran that could not be watched.
    pub is_blind: bool,
}

pub struct Case {
    pub test: String,
    pub id: String,
    /// The stretches whose work it uses.
    pub stretches: Vec<usize>,
    /// It ran, and did not fail.
    pub is_proven: bool,
}

/// One or more processes. A stretch of `loading` counts for each test only in the files that the test can import.
#[derive(Default)]
pub struct Observed {
    pub started_ms: u64,
    pub loading: Vec<usize>,
    pub stretches: Vec<Seen>,
    /// The stretches whose objects several cases share.
    pub shared: Vec<usize>,
    pub cases: Vec<Case>,
    pub is_partial: bool,
}

/// A function of a file, by its name; without one, the code that runs when the file is imported.
pub type Code<'a> = (Node, Option<&'a str>);

/// What one stretch ran and opened.
#[derive(Clone)]
pub struct Work<'a> {
    pub ran: BTreeSet<Code<'a>>,
    pub opened: BTreeSet<&'a str>,
    /// All code that was on the stack when a file was opened, with that file.
    pub openers: Vec<(Code<'a>, &'a str)>,
}

impl Seen {
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.lines.keys().chain(self.idle.keys()).map(String::as_str)
    }

    pub(super) fn work<'a>(&'a self, store: &'a SummaryStore) -> Work<'a> {
        let stacks = self.stacks.iter().filter(|(path, _)| store.repo.has(path));
        let openers = stacks.flat_map(|(path, stack)| stack.ran(store).into_iter().map(|code| (code, path.as_str())));
        let opened = self.opened.iter().map(String::as_str).filter(|path| store.repo.has(path));
        Work { ran: self.ran(store), openers: openers.collect(), opened: opened.collect() }
    }

    fn ran<'a>(&self, store: &'a SummaryStore) -> BTreeSet<Code<'a>> {
        let mut ran = BTreeSet::new();
        for path in self.files() {
            let Some((file, summary)) = store.graph.find(path).and_then(|file| Some((file, store.get(file)?))) else {
                continue;
            };
            let (lines, idle) = (self.lines.get(path), self.idle.get(path));
            ran.extend(lines.filter(|lines| lines.contains(&0)).map(|_| (file, None)));
            for (name, function) in summary.definitions.iter().filter(|(_, it)| it.kind == Kind::Function) {
                let owner = name.rsplit_once('.').and_then(|(owner, _)| summary.definitions.get(owner));
                // V8 lists no idle method of a class whose fields were never set up.
                let is_unlisted = |idle: &BTreeSet<String>| {
                    idle.contains("<instance_members_initializer>")
                        && owner.is_some_and(|owner| owner.kind == Kind::Class)
                        && self.busy.get(path).is_some_and(|busy| !busy.contains(last_name(name)))
                };
                let was_entered = lines
                    .is_some_and(|lines| function.lines.iter().any(|span| lines.range(span.clone()).next().is_some()));
                if was_entered || idle.is_some_and(|idle| !idle.contains(last_name(name)) && !is_unlisted(idle)) {
                    ran.insert((file, Some(name.as_str())));
                }
            }
        }
        ran
    }
}

pub fn last_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or_default()
}
