//! What a shared store holds. Times are in seconds since the Unix epoch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub const WEEK: u64 = 7 * 24 * 3600;
/// Nothing older is used.
pub const MOST_WEEKS: u64 = 4;
const MOST_RUNS: usize = 300;
const MOST_RECORDINGS: usize = 500;
const MOST_VERIFIED: usize = 1000;

/// Something for each test, by adapter and id.
pub type ByTest<T> = BTreeMap<String, BTreeMap<String, T>>;

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub fn is_fresh(time: u64) -> bool {
    now().saturating_sub(time) < MOST_WEEKS * WEEK
}

/// All that a run depends on apart from the repository's files, as digests.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setting {
    /// What counts for every test, each under words that name it.
    pub parts: BTreeMap<String, String>,
    /// The variables that count only for the tests that may read them.
    pub job_variables: BTreeMap<String, String>,
}

impl Setting {
    pub fn digest(&self) -> String {
        blake3::hash(&serde_json::to_vec(&self.parts).unwrap_or_default()).to_hex()[..32].into()
    }
}

/// The tests that have passed on one tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Passes {
    pub setting: Setting,
    pub passed: ByTest<Pass>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    /// When the test really ran, which is earlier if this run took its pass from another.
    pub time: u64,
    /// If any case was skipped, the ones that passed. Another machine may not skip the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_cases: Vec<String>,
}

/// The state of a scope after one write. It names the objects that are still of use, the newest first.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub runs: Vec<RunEntry>,
    pub recordings: Vec<RecordingEntry>,
    pub verified: Vec<VerifiedEntry>,
    /// The milliseconds that each test took, and when that was.
    pub durations: ByTest<(u64, u64)>,
    /// By the digest of a setting, when each test failed that has not passed since. A write names those that have with 0.
    pub failing: BTreeMap<String, ByTest<u64>>,
    pub last_full_run: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunEntry {
    pub time: u64,
    pub setting: String,
    /// The names of two objects: the version of each file, and the `Passes`.
    pub tree: String,
    pub passes: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordingEntry {
    pub time: u64,
    pub adapter: String,
    /// A digest of the tools and packages. A recording replaces only those that were made with the same.
    pub tools: String,
    /// The tests for which no later recording has replaced it.
    pub tests: Vec<String>,
    pub is_partial: bool,
    pub object: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct VerifiedEntry {
    pub time: u64,
    pub setting: String,
    pub commit: String,
}

impl Catalog {
    /// Adds what is newer, and drops what is replaced or too old.
    pub fn add(&mut self, news: Self) {
        self.runs.splice(..0, news.runs);
        self.runs.retain(|run| is_fresh(run.time));
        self.runs.truncate(MOST_RUNS);
        self.verified.splice(..0, news.verified);
        self.verified.retain(|verified| is_fresh(verified.time));
        self.verified.truncate(MOST_VERIFIED);
        self.recordings.splice(..0, news.recordings);
        self.drop_replaced_recordings();
        for (adapter, durations) in news.durations {
            self.durations.entry(adapter).or_default().extend(durations);
        }
        self.durations.values_mut().for_each(|tests| tests.retain(|_, (_, time)| is_fresh(*time)));
        for (setting, adapters) in news.failing {
            let known = self.failing.entry(setting).or_default();
            adapters.into_iter().for_each(|(adapter, tests)| known.entry(adapter).or_default().extend(tests));
        }
        self.failing.retain(|_, adapters| {
            adapters.values_mut().for_each(|tests| tests.retain(|_, time| is_fresh(*time)));
            adapters.values().any(|tests| !tests.is_empty())
        });
        self.last_full_run = self.last_full_run.max(news.last_full_run);
    }

    fn drop_replaced_recordings(&mut self) {
        let mut replaced = BTreeSet::new();
        for RecordingEntry { adapter, tools, tests, is_partial, .. } in &mut self.recordings {
            let key = |test: &String| (adapter.clone(), tools.clone(), test.clone());
            tests.retain(|test| if *is_partial { !replaced.contains(&key(test)) } else { replaced.insert(key(test)) });
        }
        self.recordings.retain(|recording| is_fresh(recording.time) && !recording.tests.is_empty());
        self.recordings.truncate(MOST_RECORDINGS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(object: &str, tools: &str, tests: &str, is_partial: bool, age: u64) -> Catalog {
        let (tests, adapter) = (tests.split(' ').map(String::from).collect(), "python".into());
        let entry = RecordingEntry {
            time: now() - age,
            adapter,
            tools: tools.into(),
            tests,
            is_partial,
            object: object.into(),
        };
        Catalog { recordings: vec![entry], ..Catalog::default() }
    }

    #[test]
    fn a_recording_lasts_until_a_whole_one_with_the_same_tools_replaces_it_or_it_expires() {
        let mut catalog = recorded("expired", "3.11", "z", false, MOST_WEEKS * WEEK);
        catalog.add(recorded("first", "3.11", "a b c", false, 0));
        catalog.add(recorded("other tools", "3.12", "a", false, 0));
        catalog.add(recorded("partial", "3.11", "b", true, 0));
        catalog.add(recorded("whole", "3.11", "c", false, 0));
        let kept = Vec::from_iter(catalog.recordings.iter().map(|it| format!("{}: {}", it.object, it.tests.join(" "))));
        assert_eq!(kept, ["whole: c", "partial: b", "other tools: a", "first: a b"]);
    }
}
