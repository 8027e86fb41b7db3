//! Writes to the shared store what a run has shown.

use std::collections::BTreeSet;

use anyhow::Result;
use tamiz_actors::internal::{RunRecord, TestResult};
use tamiz_actors::protocol::{Outcome, Recording};

use super::Sharing;
use super::lookup::{Finding, Found};
use crate::repo::git::{Listing, UNKNOWN, Versions};
use crate::repo::{env, paths};
use crate::store::shared::entries::{Catalog, Pass, Passes, RecordingEntry, RunEntry, VerifiedEntry, now};
use crate::store::shared::{Object, SharedStore};
use crate::workflow::reuse::changed_meanwhile;
use crate::workflow::setting;
use crate::{adapters, store};

/// Shorter values, such as `true` or `linux`, occur in ids by chance.
const SHORTEST_VALUE: usize = 8;

impl Sharing<'_> {
    /// Writes the passes, failures, durations and recordings. `found` has the passes that were taken and may be handed on.
    #[tracing::instrument(name = "share", skip_all)]
    pub fn publish(&self, record: &RunRecord, listing: &Listing, found: &Found) -> Result<()> {
        if !self.store.writes || record.filtered {
            return Ok(());
        }
        let (mut news, mut objects) = (verdict_on_commit(record), Vec::new());
        let mut add = |object: Object| {
            objects.push(object.clone());
            object.name
        };
        let passes = self.passes(record, found, &mut news);
        if let Some(tree) =
            passes.passed.values().any(|tests| !tests.is_empty()).then(|| self.versions_throughout(listing)).flatten()
        {
            let (tree, passes) = (add(Object::of(&tree)?), add(Object::of(&passes)?));
            news.runs.push(RunEntry { time: now(), setting: self.setting.digest(), tree, passes });
        }
        // A recording holds the text of any source that is not committed, and the ids of cases.
        let is_source = |path: &String| paths::is_code(path) || adapters::covering(path).is_some();
        let is_committed = record.plan.edits.as_ref().is_some_and(|edits| !edits.keys().any(is_source));
        let (secrets, telling) = (env::secrets(), self.tests_that_tell_values(record));
        let is_discreet = |recording: &&Recording| {
            secrets.redact(&recording.data) == recording.data
                && !recording.tests.iter().any(|id| telling.contains(&id[..]))
        };
        for (adapter, recordings) in record.recordings.iter().filter(|_| is_committed) {
            for recording in recordings.iter().filter(is_discreet) {
                news.recordings.push(RecordingEntry {
                    time: now(),
                    adapter: adapter.clone(),
                    tools: self.setting.parts.get(&setting::tools_of(adapter)).cloned().unwrap_or_default(),
                    tests: recording.tests.clone(),
                    is_partial: recording.is_partial,
                    object: add(Object::of(recording)?),
                });
            }
        }
        self.store.write(objects, news);
        Ok(())
    }

    /// A pass needs every case to have ended well at the first try. Also notes failures and durations in `news`.
    fn passes(&self, record: &RunRecord, found: &Found, news: &mut Catalog) -> Passes {
        let mut passes = Passes { setting: self.setting.clone(), ..Passes::default() };
        let partial = record.plan.selected.iter().filter(|test| !test.skipped_cases.is_empty());
        let partial = BTreeSet::from_iter(partial.map(|test| (test.adapter.as_str(), test.id.as_str())));
        let of_runners =
            record.problems.iter().filter_map(|problem| Some((problem.adapter.as_deref()?, &problem.tests)));
        let cut_off =
            BTreeSet::from_iter(of_runners.flat_map(|(adapter, ids)| ids.iter().map(move |id| (adapter, &id[..]))));
        let failing = news.failing.entry(self.setting.digest()).or_default();
        let telling = self.tests_that_tell_values(record);
        for ((adapter, id), results) in record.by_test() {
            let is_troubled = record.problems.iter().any(|it| it.adapter.as_ref().is_none_or(|name| name == adapter));
            let worst = results.iter().map(|result| result.outcome).max().unwrap_or_default();
            let is_whole = !is_troubled && !partial.contains(&(adapter, id)) && !results[0].cached;
            let passed = Vec::from_iter(results.iter().filter(|result| result.outcome == Outcome::Passed));
            let pass = match found.0.get(&(adapter.into(), id.into())) {
                _ if worst > Outcome::Passed || is_troubled && !results[0].cached => None,
                Some(Finding::Taken(pass)) if !is_whole => Some(pass.clone()),
                _ if !is_whole || passed.is_empty() => None,
                _ if passed.len() == results.len() => Some(Pass { time: now(), only_cases: Vec::new() }),
                _ => (adapters::find(adapter).is_some_and(|it| it.skips_cases) && !telling.contains(id))
                    .then(|| Pass { time: now(), only_cases: passed.iter().map(|result| result.id.clone()).collect() }),
            };
            passes.passed.entry(adapter.into()).or_default().extend(pass.map(|pass| (id.into(), pass)));
            let has_failed = results.iter().any(|result| result.fails_the_run()) || cut_off.contains(&(adapter, id));
            if has_failed || (is_whole && worst != Outcome::Missing) {
                failing.entry(adapter.into()).or_default().insert(id.into(), if has_failed { now() } else { 0 });
            }
            if is_whole && worst != Outcome::Missing {
                let milliseconds = results.iter().fold(0, |sum: u64, result| sum.saturating_add(result.duration_ms));
                news.durations.entry(adapter.into()).or_default().insert(id.into(), (milliseconds, now()));
            }
        }
        passes
    }

    /// The tests with a case that is named after the value of a variable.
    fn tests_that_tell_values<'r>(&self, record: &'r RunRecord) -> BTreeSet<&'r str> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        let own = variables
            .filter(|(name, value)| value.len() >= SHORTEST_VALUE && !self.setting.job_variables.contains_key(name));
        let values = Vec::from_iter(own.map(|(_, value)| value));
        let secrets = env::secrets();
        let tells = |TestResult { id, file, .. }: &&TestResult| {
            secrets.redact(id) != *id || values.iter().any(|value| id.contains(value) && !file.contains(value))
        };
        record.results.iter().filter(tells).filter_map(|result| result.test.as_deref()).collect()
    }

    /// The versions, in which a file that changed during the run is unknown. What tests leave behind is no input.
    fn versions_throughout(&self, listing: &Listing) -> Option<Versions> {
        let (mut versions, prefix) = (self.versions.clone(), self.project.prefix());
        for path in changed_meanwhile(self.project, listing.files.iter(), listing.began?)? {
            let path = format!("{prefix}{path}");
            if versions.contains_key(&path) || paths::is_code(&path) {
                versions.insert(path, UNKNOWN.into());
            }
        }
        Some(versions)
    }
}

/// The shards have written their own passes, recordings and durations.
pub fn publish_merged(store: &SharedStore, record: &RunRecord) {
    if store.writes {
        store.write(Vec::new(), verdict_on_commit(record));
    }
}

fn verdict_on_commit(record: &RunRecord) -> Catalog {
    let verified = store::verified_by(record).zip(record.plan.setting.clone());
    let entry = |(commit, setting): (&str, String)| VerifiedEntry { time: now(), setting, commit: commit.into() };
    Catalog {
        verified: verified.into_iter().map(entry).collect(),
        last_full_run: store::is_full_run(record).then(now),
        ..Catalog::default()
    }
}
