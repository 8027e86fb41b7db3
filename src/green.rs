//! Remembers which tests passed on which state of the working tree, so that they need not run again.
//!
//! A test is still green if a selection for the difference between that state and this one leaves it out.
//! The memory is a cache of this checkout: it can be deleted, and does not travel with the store.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tamiz_actors::internal::RunRecord;
use tamiz_actors::protocol::Outcome;
use tamiz_actors::{Engine, Plan, Query};

use crate::{config, state};

/// Tests that later runs did not select stay with an older state.
const STATES_KEPT: usize = 3;
const LARGEST_COPY: usize = 16 << 20;
/// These differ between two shells, or two commands, and mean nothing to a test.
const VOLATILE: [&str; 17] = [
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "SSH_",
    "TRACE",
    "OTEL_",
    "TAMIZ_",
    "COLUMNS",
    "LINES",
    "WINDOWID",
    "TMUX",
    "STY",
    "VSCODE_",
    "XDG_SESSION",
    "GPG_TTY",
    "ITERM_",
];

/// By adapter, the ids of tests.
type Tests = BTreeMap<String, BTreeSet<String>>;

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

pub struct Green {
    root: PathBuf,
    now: State,
    earlier: Vec<State>,
}

impl Green {
    /// `None` if the query leaves no room for skipping. `options` is whatever else shapes the run.
    pub fn before_run(root: &Path, query: &Query, options: &str) -> Option<Self> {
        let base = query
            .base
            .as_ref()
            .filter(|_| !query.all && !query.shadow && query.doubts.is_empty() && !query.changed.is_empty())?;
        let is_steady = |name: &str| name != "_" && !VOLATILE.iter().any(|start| name.starts_with(start));
        let variables: BTreeMap<_, _> =
            std::env::vars_os().filter(|(name, _)| is_steady(&name.to_string_lossy())).collect();
        // git ignores these, or takes them for inert.
        let unseen = config::FILE_NAMES
            .iter()
            .chain(&[".env", ".env.local", ".env.test"])
            .map(|name| std::fs::read(root.join(name)).ok());
        let setting = format!("{:?}", (env!("CARGO_PKG_VERSION"), base, variables, options, Vec::from_iter(unseen)));
        let mut green = Self {
            root: root.into(),
            now: State { setting: blake3::hash(setting.as_bytes()).to_string(), ..State::default() },
            earlier: Vec::new(),
        };
        state::create(root).ok()?;
        green.now.files = query.changed.iter().map(|path| (path.clone(), green.keep_copy(path))).collect();
        green.earlier = std::fs::read(green.folder().join("states.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        green.earlier.retain(|state| state.setting == green.now.setting);
        Some(green)
    }

    fn folder(&self) -> PathBuf {
        state::folder(&self.root).join("cache/green")
    }

    fn read(&self, path: &str) -> Option<(String, Vec<u8>)> {
        let path = self.root.join(path);
        let (mode, content) = (path.metadata().ok()?.permissions().mode(), std::fs::read(&path).ok()?);
        Some((format!("{}-{:o}", blake3::hash(&content), mode & 0o111), content))
    }

    /// Returns the file's fingerprint, under which its copy is kept. Without a copy it is compared as a whole.
    fn keep_copy(&self, path: &str) -> Option<String> {
        let (fingerprint, content) = self.read(path)?;
        let copy = self.folder().join(&fingerprint);
        if content.len() <= LARGEST_COPY && !copy.exists() {
            let _ = state::replace(&copy, &content);
        }
        Some(fingerprint)
    }

    /// The tests of the plan that have passed with all that they depend on as it is now.
    pub async fn among(&mut self, plan: &Plan, query: &Query, engine: &Engine) -> Tests {
        self.now.environments.clone_from(&plan.environments);
        let mut green = Tests::new();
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
                green.entry(test.adapter.clone()).or_default().insert(test.id.clone());
            }
        }
        green
    }

    fn change_since(&self, state: &State, query: &Query) -> Query {
        let mut since = query.clone();
        let paths = state.files.keys().chain(self.now.files.keys());
        since.changed = paths.filter(|path| state.files.get(*path) != self.now.files.get(*path)).cloned().collect();
        since.absent = since.changed.iter().filter(|path| !self.root.join(path).is_file()).cloned().collect();
        let copy = |fingerprint: &String| self.folder().join(fingerprint).to_string_lossy().into();
        since.before = state
            .files
            .iter()
            .filter(|(path, _)| since.changed.contains(*path))
            .map(|(path, then)| (path.clone(), then.as_ref().map(copy)))
            .collect();
        since.wants_environments = false;
        since
    }

    pub fn after_run(mut self, record: &RunRecord) {
        let was_edited = self.now.files.iter().any(|(path, then)| self.read(path).map(|(now, _)| now) != *then);
        for ((adapter, test), results) in record.by_test() {
            let is_troubled = record.problems.iter().any(|problem| problem.adapter.as_deref() == Some(adapter));
            if !was_edited && !is_troubled && results.iter().all(|result| result.outcome <= Outcome::Passed) {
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
