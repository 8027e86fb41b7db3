//! Adds what the shared store knows to the local history. It is never saved there, where another scope would find it.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use tamiz_actors::Query;
use tamiz_actors::protocol::Recording;

use super::project::Project;
use super::setting;
use crate::repo::paths::ANY_FILE;
use crate::store::Verified;
use crate::store::shared::SharedStore;
use crate::store::shared::entries::is_fresh;

/// A commit that passed with other tools or variables, as in another job of a matrix, may not pass here.
pub fn add_verified(project: &Project, verified: &mut Verified) -> Result<()> {
    let Some(store) = &project.shared else { return Ok(()) };
    verified.has_runs |= store.may_have_runs();
    for entry in store.catalogs().flat_map(|(_, catalog)| &catalog.verified).filter(|entry| is_fresh(entry.time)) {
        if entry.setting == setting::of(project)?.digest() {
            verified.commits.insert(entry.commit.clone());
        }
    }
    Ok(())
}

pub fn last_full_run(store: &SharedStore) -> Option<SystemTime> {
    let seconds = store.catalogs().filter_map(|(_, catalog)| catalog.last_full_run).max()?;
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// A test that has failed is selected, and its earlier passes count for nothing, until it passes again.
pub fn add_failures(project: &Project, store: &SharedStore, query: &mut Query) -> Result<()> {
    for (_, catalog) in store.catalogs().filter(|(_, catalog)| !catalog.failing.is_empty()) {
        for (adapter, failing) in catalog.failing.get(&setting::of(project)?.digest()).into_iter().flatten() {
            let tests = query.history.tests.entry(adapter.clone()).or_default();
            failing.keys().for_each(|id| tests.entry(id.clone()).or_default().failing = true);
        }
    }
    Ok(())
}

/// A duration that was measured here counts first.
pub fn add_durations(store: &SharedStore, query: &mut Query) {
    for (adapter, durations) in store.catalogs().flat_map(|(_, catalog)| &catalog.durations) {
        let tests = query.history.tests.entry(adapter.clone()).or_default();
        for (id, (milliseconds, _)) in durations {
            tests.entry(id.clone()).or_default().duration_ms.get_or_insert(*milliseconds);
        }
    }
}

/// Adds the recordings of the tests that have met a changed file.
pub fn add_recordings(store: &SharedStore, query: &mut Query) {
    if query.changed.is_empty() {
        return;
    }
    let listed = store.catalogs().flat_map(|(scope, catalog)| catalog.recordings.iter().map(move |it| (scope, it)));
    let (addresses, entries): (Vec<_>, Vec<_>) =
        listed.filter(|(_, entry)| is_fresh(entry.time)).map(|(scope, it)| ((scope, it.object.clone()), it)).unzip();
    let read = entries.into_iter().zip(store.read_and_keep::<Recording>(&addresses));
    let read = Vec::from_iter(read.filter_map(|(entry, recording)| Some((entry, recording?))));
    let is_changed = |path: &String| path == ANY_FILE || query.changed.contains(path);
    let touched = read.iter().filter(|(_, recording)| recording.files.iter().any(is_changed));
    let wanted = BTreeSet::from_iter(touched.flat_map(|(entry, _)| entry.tests.iter().map(|id| (&entry.adapter, id))));
    for (entry, recording) in read {
        let tests = Vec::from_iter(entry.tests.iter().filter(|id| wanted.contains(&(&entry.adapter, id))).cloned());
        let known = query.history.recordings.entry(entry.adapter.clone()).or_default();
        if !tests.is_empty() && known.iter().all(|other| other.data != recording.data) {
            known.push(Recording { tests, files: Vec::new(), ..recording });
        }
    }
}
