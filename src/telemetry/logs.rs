//! Diagnostics as JSON lines that name their trace.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::SystemTime;

use opentelemetry::trace::{SpanContext, TraceContextExt};
use serde_json::json;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::repo::env;

/// Names the trace in lines that are written outside any span.
static ROOT: OnceLock<SpanContext> = OnceLock::new();

fn ids(span: &Span) -> Option<SpanContext> {
    Some(span.context().span().span_context().clone()).filter(SpanContext::is_valid)
}

pub(super) fn set_root(root: &Span) {
    if let Some(ids) = ids(root) {
        let _ = ROOT.set(ids);
    }
}

pub fn write(level: &str, message: &str) {
    write_in(ids(&Span::current()), level, message);
}

fn write_in(span: Option<SpanContext>, level: &str, message: &str) {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let mut line = json!({"timestamp": time, "level": level, "message": message.trim_matches('\n')});
    if let Some(span) = span.as_ref().or(ROOT.get()) {
        line["trace_id"] = span.trace_id().to_string().into();
        line["span_id"] = span.span_id().to_string().into();
    }
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Takes the lines that `TAMIZ_LOG` asks for.
pub(super) struct Steps {
    pub json: bool,
}

impl Write for Steps {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = env::secrets().redact(&String::from_utf8_lossy(line));
        if self.json {
            write_in(None, "debug", &text);
        } else {
            io::stderr().write_all(text.as_bytes())?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
