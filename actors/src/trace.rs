//! What the engine needs from a tracing backend, beyond the spans that it opens.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tracing::Span;

use crate::plan::Selected;
use crate::record::TestResult;

/// W3C trace context: `traceparent`, and `tracestate` if there is one. Empty outside a trace.
pub type TraceContext = BTreeMap<String, String>;

pub trait Tracing: Send + Sync {
    /// The context of the span that is open.
    fn context(&self) -> TraceContext {
        TraceContext::new()
    }

    /// Told once a runner's results have been read, which is after its span has ended.
    fn add_results(&self, _runner: &FinishedRunner) {}
}

pub struct Untraced;

impl Tracing for Untraced {}

pub struct FinishedRunner<'a> {
    pub context: &'a TraceContext,
    pub started: SystemTime,
    pub elapsed: Duration,
    pub tests: &'a [Selected],
    pub results: &'a [TestResult],
}

/// The context as environment variables.
pub(crate) fn variables(context: &TraceContext) -> impl Iterator<Item = (String, &String)> {
    context.iter().map(|(name, value)| (name.to_uppercase(), value))
}

/// The span must have declared both fields.
pub(crate) fn mark_failed(span: &Span, kind: &str, message: &str) {
    span.record("error.type", kind).record("otel.status_description", message);
}
