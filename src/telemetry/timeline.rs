//! Keeps the main spans for the run record, so that a report needs no collector.

use std::fmt::Debug;
use std::sync::{Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use tamiz_actors::internal::Step;
use tracing::Subscriber;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

const KEPT: [&str; 5] = ["changes", "select", "request", "restart", "runner"];

static STEPS: Mutex<Vec<Step>> = Mutex::new(Vec::new());

/// The steps that have ended since the last call, in the order of their start.
pub fn take() -> Vec<Step> {
    let mut steps = std::mem::take(&mut *STEPS.lock().unwrap_or_else(PoisonError::into_inner));
    steps.sort_by_key(|step| step.start_us);
    steps
}

fn now_us() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

pub(super) struct Keeper;

struct Open(Step);

impl Visit for Open {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "otel.name" => self.0.name = value.into(),
            "tamiz.adapter" => self.0.adapter = Some(value.into()),
            "error.type" => self.0.failed = true,
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Keeper {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let kind = attributes.metadata().name();
        if let Some(span) = context.span(id).filter(|_| KEPT.contains(&kind)) {
            let mut open = Open(Step { kind: kind.into(), name: kind.into(), start_us: now_us(), ..Step::default() });
            attributes.record(&mut open);
            span.extensions_mut().insert(open);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(open) = span.extensions_mut().get_mut::<Open>()
        {
            values.record(open);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(Open(mut step)) = context.span(&id).and_then(|span| span.extensions_mut().remove()) {
            step.duration_us = now_us().saturating_sub(step.start_us);
            STEPS.lock().unwrap_or_else(PoisonError::into_inner).push(step);
        }
    }
}
