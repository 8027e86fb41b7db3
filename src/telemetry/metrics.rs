//! Counters. Without an endpoint the global meter discards them.

use std::collections::BTreeMap;

use opentelemetry::KeyValue;
use tamiz_actors::Plan;
use tamiz_actors::internal::RunRecord;
use tamiz_actors::protocol::Outcome;

fn add(name: &'static str, unit: &'static str, value: usize, attributes: &[KeyValue]) {
    opentelemetry::global::meter("tamiz").u64_counter(name).with_unit(unit).build().add(value as u64, attributes);
}

fn of_adapter(name: &str) -> KeyValue {
    KeyValue::new("tamiz.adapter", name.to_owned())
}

/// Counted where the plan is made, so that its shards do not count it again.
pub fn count_plan(plan: &Plan) {
    add("tamiz.tests.selected", "{test}", plan.selected.len(), &[]);
    add("tamiz.tests.skipped", "{test}", plan.total.saturating_sub(plan.selected.len()), &[]);
    add("tamiz.fallbacks", "{fallback}", plan.fallbacks.len(), &[]);
    for adapter in &plan.adapters {
        add("tamiz.adapter.restarts", "{restart}", adapter.restarts as usize, &[of_adapter(&adapter.name)]);
    }
    let saved = opentelemetry::global::meter("tamiz").f64_counter("tamiz.time.saved").with_unit("s").build();
    saved.add(plan.skipped_ms as f64 / 1000.0, &[]);
}

pub fn count_run(record: &RunRecord) {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for result in &record.results {
        *counts.entry((result.adapter.as_str(), result.outcome)).or_default() += 1;
    }
    for ((adapter, outcome), count) in counts {
        add(
            "tamiz.test.cases",
            "{case}",
            count,
            &[of_adapter(adapter), KeyValue::new("tamiz.outcome", outcome.as_str())],
        );
    }
    let flaky = record.results.iter().filter(|result| result.outcome == Outcome::Flaky);
    add("tamiz.tests.flaky", "{case}", flaky.count(), &[]);
}
