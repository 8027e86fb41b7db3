//! W3C trace context, as the environment and a plan carry it.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TraceId};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tamiz_actors::internal::TraceContext;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::repo::env;

/// The span that is open, if spans are sent; otherwise the caller's, passed on unchanged.
pub fn current() -> TraceContext {
    let context = if super::TRACER.get().is_some() { Span::current().context() } else { of_caller() };
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&context, &mut fields);
    fields.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

pub fn extract(fields: &TraceContext) -> Context {
    let fields: HashMap<_, _> = fields.clone().into_iter().collect();
    TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
}

fn of_caller() -> Context {
    let field = |name: &str| Some((name.to_owned(), env::variable(&name.to_uppercase())?));
    extract(&["traceparent", "tracestate"].into_iter().filter_map(field).collect())
}

/// The plan's trace wins, so that its shards stay together. Within that trace the caller is nearer.
pub fn parent(of_plan: &TraceContext) -> Context {
    let trace = |context: &Context| context.span().span_context().trace_id();
    let (caller, plan) = (of_caller(), extract(of_plan));
    if trace(&plan) == TraceId::INVALID || trace(&plan) == trace(&caller) { caller } else { plan }
}
