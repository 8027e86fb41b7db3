//! Remembers which tests passed on which state of the working tree, so that they need not run again.
//!
//! A pass still holds if a selection for the difference between that state and this one leaves its test out.
//! The memory is a cache of this checkout: it can be deleted, and does not travel with the store.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tamiz_actors::internal::RunRecord;
use tamiz_actors::protocol::Outcome;
use tamiz_actors::{Engine, Plan, Query};

use super::project::Project;
use super::reuse::{Reused, Tests, changed_meanwhile, unseen_files};
use crate::repo::git::{Listing, UNKNOWN};
use crate::repo::{files, state};

/// Tests that later runs did not select stay with an older state.
const STATES_KEPT: usize = 3;
const LARGEST_COPY: u64 = 16 << 20;
/// A shell sets these for each command. Any other variable may be read by a test.
const SET_BY_THE_SHELL: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// A fingerprint of the base, the variables and the settings.
    setting: String,
    /// For each adapter, a fingerprint of its tools and packages.
    environments: BTreeMap<String, String>,
    /// For each file that differs from the base, a fingerprint; none if it is absent.
    files: BTreeMap<String, Option<String>>,
    passed: Tests,
}

pub struct PassCache {
    root: PathBuf,
    /// The files when the change was read, and that time.
    listed: Vec<String>,
    began: SystemTime,
    now: State,
    earlier: Vec<State>,
}

impl PassCache {
    /// `None` if the query leaves no room for skipping. `options` is whatever else shapes the run.
    pub fn before_run(project: &Project, query: &Query, listing: &Listing, options: &str) -> Option<Self> {
        let root = &project.root;
        let base = query
            .base
            .as_ref()
            .filter(|_| !query.all && !query.shadow && query.doubts.is_empty() && !query.changed.is_empty())?;
        let variables: BTreeMap<_, _> =
            std::env::vars_os().filter(|(name, _)| !SET_BY_THE_SHELL.iter().any(|set| name == set)).collect();
        let unseen = unseen_files(project).into_iter().map(|name| (files::hash(root.join(&name)).ok(), name));
        let setting = format!("{:?}", (env!("CARGO_PKG_VERSION"), base, variables, options, Vec::from_iter(unseen)));
        let mut cache = Self {
            root: root.into(),
            listed: listing.files.clone(),
            began: listing.began?,
            now: State { setting: blake3::hash(setting.as_bytes()).to_string(), ..State::default() },
            earlier: Vec::new(),
        };
        state::create(root).ok()?;
        cache.now.files = query.changed.iter().map(|path| (path.clone(), cache.fingerprint(path))).collect();
        cache.earlier = files::read(cache.folder().join("states.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        cache.earlier.retain(|state| state.setting == cache.now.setting);
        Some(cache)
    }

    fn folder(&self) -> PathBuf {
        state::folder(&self.root).join("cache/green")
    }

    /// `None` if the path is absent. A copy of a small file is kept under its fingerprint; any other is compared whole.
    fn fingerprint(&self, path: &str) -> Option<String> {
        let path = self.root.join(path);
        let meta = path.symlink_metadata().ok()?;
        if meta.is_symlink() {
            let link = format!("{:?}", (path.read_link().ok(), path.canonicalize().ok(), files::hash(&path).ok()));
            return Some(format!("{}-link", blake3::hash(link.as_bytes())));
        }
        let named = |hash: blake3::Hash| format!("{hash}-{:o}", meta.mode() & 0o111);
        let Ok(content) = files::read_up_to(&path, LARGEST_COPY) else {
            return Some(files::hash(&path).map_or_else(|_| UNKNOWN.into(), named));
        };
        let fingerprint = named(blake3::hash(&content));
        if !self.has_copy(&fingerprint) {
            let _ = state::replace(&self.folder().join(&fingerprint), &content);
        }
        Some(fingerprint)
    }

    fn has_copy(&self, fingerprint: &str) -> bool {
        files::hash(self.folder().join(fingerprint)).is_ok_and(|hash| fingerprint.starts_with(hash.to_hex().as_str()))
    }

    /// The tests of the plan that have passed with all that they depend on as it is now.
    pub async fn among(&mut self, plan: &Plan, query: &Query, engine: &Engine) -> Reused {
        self.now.environments.clone_from(&plan.environments);
        let (mut passed, mut load_checks) = (Tests::new(), Vec::new());
        for state in &self.earlier {
            let has_passed = |adapter: &String, id: &String| {
                plan.environments.get(adapter).is_some_and(|now| state.environments.get(adapter) == Some(now))
                    && state.passed.get(adapter).is_some_and(|ids| ids.contains(id))
            };
            let candidates: Vec<_> = plan.work().filter(|test| has_passed(&test.adapter, &test.id)).collect();
            if candidates.is_empty() {
                continue;
            }
            let Ok(since) = engine.select(self.change_since(state, query)).await else { continue };
            let affected: BTreeSet<_> = since.work().map(|test| (&test.adapter, &test.id)).collect();
            for test in candidates
                .into_iter()
                .filter(|test| since.unlisted().next().is_none() && !affected.contains(&(&test.adapter, &test.id)))
            {
                passed.entry(test.adapter.clone()).or_default().insert(test.id.clone());
            }
            load_checks.extend(since.load_checks);
        }
        Reused { passed, load_checks }
    }

    fn change_since(&self, state: &State, query: &Query) -> Query {
        let mut since = query.clone();
        let paths = state.files.keys().chain(self.now.files.keys());
        let differs = |path: &&String| {
            let then = state.files.get(*path);
            then != self.now.files.get(*path) || then.is_some_and(|then| then.as_deref() == Some(UNKNOWN))
        };
        since.changed = paths.filter(differs).cloned().collect();
        since.absent = since.changed.iter().filter(|path| !self.root.join(path).is_file()).cloned().collect();
        // No copy is named `UNKNOWN`, and an adapter takes a file whose copy it cannot read as changed whole.
        let copy = |fingerprint: &String| {
            let name = if self.has_copy(fingerprint) { fingerprint } else { UNKNOWN };
            self.folder().join(name).to_string_lossy().into()
        };
        since.before = state
            .files
            .iter()
            .filter(|(path, _)| since.changed.contains(*path))
            .map(|(path, then)| (path.clone(), then.as_ref().map(copy)))
            .collect();
        since.wants_environments = false;
        since
    }

    pub fn after_run(mut self, project: &Project, record: &RunRecord, reused: &Reused) {
        let hands_on = reused.are_confirmed_by(record);
        let meanwhile = changed_meanwhile(project, self.listed.iter().chain(self.now.files.keys()), self.began);
        let is_known = meanwhile.is_some();
        self.now.files.extend(meanwhile.into_iter().flatten().map(|path| (path, Some(UNKNOWN.into()))));
        for ((adapter, test), results) in
            record.by_test().into_iter().filter(|(_, results)| hands_on || !results[0].cached)
        {
            let is_troubled = record.problems.iter().any(|problem| problem.adapter.as_deref() == Some(adapter));
            if is_known && !is_troubled && results.iter().all(|result| result.outcome <= Outcome::Passed) {
                self.now.passed.entry(adapter.into()).or_default().insert(test.into());
            }
            self.earlier
                .iter_mut()
                .filter_map(|state| state.passed.get_mut(adapter))
                .for_each(|ids| _ = ids.remove(test));
        }
        let folder = self.folder();
        let states =
            [self.now].into_iter().chain(self.earlier).filter(|state| state.passed.values().any(|ids| !ids.is_empty()));
        let states: Vec<_> = states.take(STATES_KEPT).collect();
        let _ = state::replace(&folder.join("states.json"), &serde_json::to_vec(&states).unwrap_or_default());
        let needed: BTreeSet<_> =
            states.iter().flat_map(|state| state.files.values().flatten()).map(String::as_str).collect();
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(|name| !name.contains('.') && !needed.contains(name)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}
