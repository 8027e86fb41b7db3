//! Selects in a folder of files, with no git and no subprocess, so that the analysis can be tested quickly.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::protocol::{StaticDeps, StaticDepsParams};
use tempfile::TempDir;

use super::language::{Change, Language};
use super::selection;
pub use super::selection::Rounds;
use super::snapshot::Snapshot;
use crate::analysis::select::read_change;
use crate::repo::Repo;

/// Texts by path.
pub type Files = BTreeMap<String, String>;

pub fn files(texts: &[(&str, &str)]) -> Files {
    texts.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect()
}

/// The caches of one selection are there for the next.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, path: &str, text: &str) -> String {
        let full = self.0.path().join(path);
        std::fs::create_dir_all(full.parent().unwrap()).unwrap();
        std::fs::write(&full, text).unwrap();
        full.to_string_lossy().into()
    }

    pub fn select<L: Language>(&self, before: &Files, after: &Files) -> StaticDeps {
        self.select_in_round::<L>(before, after, &mut Rounds::default())
    }

    /// `rounds` may hold the symbol graph of an earlier selection, if that had the same `after`.
    pub fn select_in_round<L: Language>(&self, before: &Files, after: &Files, rounds: &mut Rounds) -> StaticDeps {
        let _ = std::fs::remove_dir_all(self.0.path().join("before"));
        after.iter().for_each(|(path, text)| _ = self.write(&format!("now/{path}"), text));
        let paths = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let changed = || paths.iter().copied().filter(|path| before.get(*path) != after.get(*path));
        let copy =
            |path: &String| (path.clone(), before.get(path).map(|text| self.write(&format!("before/{path}"), text)));
        let params = StaticDepsParams {
            changed_files: changed().cloned().collect(),
            before: changed().map(copy).collect(),
            by_name: true,
            ..StaticDepsParams::default()
        };
        let repo = Repo::at(&self.0.path().join("now"), &Vec::from_iter(after.keys().cloned()));
        let change = Change { files: changed().filter(|path| !repo.has(path)).cloned().collect(), ..Change::default() };
        let mut snapshot = Snapshot::link("test", &repo, &L::load(&repo), &change);
        snapshot.serves(&repo, &change);
        let repo = repo.comparing_with(&params.before);
        let earlier = read_change(&repo, &L::SYNTAX, &params);
        selection::answer::<L>(&repo, &snapshot, rounds, earlier, &params).deps
    }
}

/// The tests that depend on the change, and then each load check as `module: test test`.
pub fn outcome(deps: &StaticDeps) -> Vec<String> {
    let is_open = |tests: &[String]| !tests.iter().any(|test| deps.candidates.contains(test));
    let checks = deps.load_checks.iter().filter(|check| is_open(&check.tests));
    deps.candidates.iter().cloned().chain(checks.map(|it| format!("{}: {}", it.module, it.tests.join(" ")))).collect()
}

/// The outcome of replacing a text in one file.
#[track_caller]
pub fn edit<L: Language>(before: &[(&str, &str)], path: &str, old: &str, new: &str) -> Vec<String> {
    let (before, mut after) = (files(before), files(before));
    assert!(before[path].contains(old), "{path} lacks {old}");
    after.insert(path.into(), before[path].replacen(old, new, 1));
    outcome(&Folder::new().select::<L>(&before, &after))
}
