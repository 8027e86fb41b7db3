//! The timeline of a run in rows that never overlap, and as a trace file for Perfetto.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use tamiz_actors::internal::{RunRecord, Step};
use tamiz_actors::protocol::Outcome;

#[derive(Serialize)]
pub struct Row {
    pub label: String,
    pub steps: Vec<Step>,
}

/// Each adapter's requests, restarts and runners have rows of their own. Times count from the first step.
pub fn rows(mut steps: Vec<Step>) -> Vec<Row> {
    steps.sort_by_key(|step| step.start_us);
    let origin = steps.first().map_or(0, |step| step.start_us);
    let mut lanes: BTreeMap<_, Vec<Vec<Step>>> = BTreeMap::new();
    for mut step in steps {
        step.start_us -= origin;
        let role = if matches!(step.kind.as_str(), "runner" | "test") { step.kind.clone() } else { "adapter".into() };
        let rows = lanes.entry((step.shard, step.adapter.clone(), role)).or_default();
        let has_ended = |last: &Step| last.start_us.saturating_add(last.duration_us) <= step.start_us;
        match rows.iter_mut().find(|row| row.last().is_some_and(has_ended)) {
            Some(row) => row.push(step),
            None => rows.push(vec![step]),
        }
    }
    let labelled = lanes.into_iter().flat_map(|((shard, adapter, role), rows)| {
        let shard = shard.map(|index| format!("shard {index}: ")).unwrap_or_default();
        let label = shard + &adapter.map_or_else(|| "tamiz".into(), |adapter| format!("{adapter} {role}"));
        rows.into_iter().map(move |steps| Row { label: label.clone(), steps })
    });
    labelled.collect()
}

/// The Trace Event Format, with the test cases whose runners told when they began.
pub fn perfetto(record: &RunRecord) -> Value {
    let cases = record.results.iter().filter_map(|result| {
        Some(Step {
            kind: "test".into(),
            name: result.id.clone(),
            adapter: Some(result.adapter.clone()),
            start_us: result.started_at?.saturating_mul(1000),
            duration_us: result.duration_ms.saturating_mul(1000),
            failed: result.outcome == Outcome::Failed,
            shard: None,
        })
    });
    let mut events = vec![json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "tamiz"}})];
    for (row, thread) in rows(record.timeline.iter().cloned().chain(cases).collect()).into_iter().zip(1..) {
        events.push(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": {"name": row.label}}));
        events.extend(row.steps.iter().map(|step| {
            json!({"ph": "X", "name": step.name, "cat": step.kind, "pid": 1, "tid": thread,
                "ts": step.start_us, "dur": step.duration_us, "args": {"failed": step.failed}})
        }));
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}
