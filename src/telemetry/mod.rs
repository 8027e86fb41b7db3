//! Traces, metrics and logs. Nothing here may change a result.

mod cases;
mod collector;
mod context;
mod export;
pub mod logs;
pub mod metrics;
mod root;
mod signal;
pub mod timeline;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tamiz_actors::internal::{Tracing, Untraced};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::repo::env;
pub use cases::Wording;
pub use context::current as context;
use export::Export;
pub use root::{Ending, Root, describe_plan};

/// Set only when spans are sent.
static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// The subscriber of this process, and what it has yet to send.
pub struct Telemetry(Option<Export>);

impl Telemetry {
    /// Also returns warnings about what was asked for and cannot be sent.
    pub fn start(json_logs: bool, keeps_timeline: bool) -> (Self, BTreeSet<String>) {
        let mut warnings = BTreeSet::new();
        let mut provider = SdkTracerProvider::builder();
        let export = Export::from_environment(&mut warnings).unwrap_or_else(|error| {
            warnings.insert(format!("telemetry is off: {error:#}"));
            None
        });
        let spans = export.as_ref().and_then(Export::span_processor);
        let exports_spans = spans.is_some();
        if let Some(spans) = spans {
            provider = provider.with_span_processor(spans);
        }
        // JSON logs have trace ids even when no trace is sent.
        let tracer = (exports_spans || json_logs).then(|| provider.build().tracer("tamiz"));
        if let Some(tracer) = tracer.as_ref().filter(|_| exports_spans) {
            let _ = TRACER.set(tracer.clone());
        }
        let steps = env::variable("TAMIZ_LOG").and_then(|levels| levels.parse::<Targets>().ok());
        if tracer.is_some() || keeps_timeline || steps.is_some() {
            let otel = tracer.map(|tracer| {
                let layer = tracing_opentelemetry::layer().with_tracer(tracer).with_context_activation(false);
                layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false)
            });
            let steps = steps.map(|filter| {
                let layer = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE);
                layer.with_writer(move || logs::Steps { json: json_logs }).with_filter(filter)
            });
            // The prefix covers both of tamiz's crates, and keeps the libraries' own spans out.
            let own = Targets::new().with_target("tamiz", Level::INFO);
            let timeline = keeps_timeline.then_some(timeline::Keeper);
            let _ = tracing_subscriber::registry().with(own).with(otel).with(timeline).with(steps).try_init();
        }
        (Self(export), warnings)
    }

    /// Sends what is left, within the time that a collector may cost. Returns a warning if some was lost.
    pub fn finish(self) -> Option<String> {
        self.0?.finish().err().map(|cause| format!("telemetry was not all delivered: {cause}"))
    }
}

/// What the engine needs to pass the trace on and to add test cases to it.
pub fn hook(wording: Wording) -> Arc<dyn Tracing> {
    match TRACER.get() {
        Some(tracer) => Arc::new(cases::Traced { tracer, wording }),
        None => Arc::new(Untraced),
    }
}
