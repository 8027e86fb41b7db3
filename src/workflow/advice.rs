//! Suggests recorded runs, once, where they would save much.

use std::collections::BTreeSet;

use tamiz_actors::ReasonKind;
use tamiz_actors::internal::RunRecord;

use super::project::Project;
use crate::adapters;
use crate::repo::state;

/// Its presence says that the user knows of recorded runs.
const MARKER: &str = "knows-recording";
const LEAST_MS: u64 = 10_000;

/// Advises recording if reading the code selected most tests, and they took long.
pub fn on_recording(project: &Project, record: &RunRecord, has_recorded: bool) -> Option<String> {
    let root = &project.root;
    let marker = state::folder(root).join(MARKER);
    if marker.exists() {
        return None;
    }
    let by_reading = record.plan.selected.iter().filter(|test| {
        (project.config.suite(&test.adapter).is_some() || adapters::find(&test.adapter).is_some_and(|it| it.records))
            && test.reasons.iter().all(|reason| reason.kind == ReasonKind::Static)
    });
    let tests: BTreeSet<_> = by_reading.map(|test| (test.adapter.as_str(), test.id.as_str())).collect();
    let results = record.by_test().into_iter().filter(|(test, _)| tests.contains(test)).flat_map(|(_, all)| all);
    let spent = results.fold(0, |sum: u64, result| sum.saturating_add(result.duration_ms));
    let would_help = tests.len() > 1 && tests.len() * 2 > record.plan.total && spent >= LEAST_MS;
    if has_recorded || would_help {
        // Without the marker the advice only comes again.
        let _ = state::create(root).and_then(|_| state::replace(&marker, b""));
    }
    (would_help && !has_recorded).then(|| {
        "Reading the code selected most tests. `tamiz run --all --record` notes what each really runs, so that later \
         runs can skip more."
            .into()
    })
}
