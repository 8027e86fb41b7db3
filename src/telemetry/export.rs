//! Sends spans and metrics by OTLP. The SDK's own batching drops what overflows its queue, and
//! cannot tell waiting for the collector from its own work, so the spans are queued here.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use opentelemetry::trace::Status;
use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_otlp::{MetricExporter, Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::{Span, SpanData, SpanExporter as _, SpanProcessor};
use tamiz_actors::internal::Secrets;

use super::collector::{Collector, Health};
use super::signal::Signal;
use crate::repo::env;

/// How long the end of a command may wait for the collector.
const PATIENCE: Duration = Duration::from_millis(1700);
const BATCH_DELAY: Duration = Duration::from_secs(2);
const DEFAULT_BATCH: usize = 2048;
const SENDERS: usize = 4;

pub struct Export {
    /// `None` tells one sender to finish.
    queue: Option<Sender<Option<SpanData>>>,
    senders: Vec<JoinHandle<()>>,
    meters: Option<SdkMeterProvider>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    health: Arc<Health>,
    /// Batches that are being encoded or sent.
    batches: AtomicUsize,
    has_lost: AtomicBool,
}

impl Export {
    /// `None` unless the variables ask for something that can be sent. Adds a warning for what cannot.
    pub fn from_environment(warnings: &mut BTreeSet<String>) -> Result<Option<Self>> {
        let (traces, metrics) = (Signal("TRACES"), Signal("METRICS"));
        let (sends_traces, sends_metrics) =
            (traces.is_sent(&env::variable, warnings), metrics.is_sent(&env::variable, warnings));
        if !sends_traces && !sends_metrics {
            return Ok(None);
        }
        let mut export = Self { queue: None, senders: Vec::new(), meters: None, progress: Arc::default() };
        let retries = RetryPolicy::recommended().with_max_retries(2).with_initial_delay(Duration::from_millis(50));
        let resource = resource();
        if sends_metrics {
            let builder = MetricExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
            let collector = Collector::new(metrics, &export.progress.health)?;
            let exporter = builder.with_http_client(collector).with_retry_policy(retries.clone()).build()?;
            let meters =
                SdkMeterProvider::builder().with_resource(resource.clone()).with_periodic_exporter(exporter).build();
            opentelemetry::global::set_meter_provider(meters.clone());
            export.meters = Some(meters);
        }
        if sends_traces {
            let builder = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
            let collector = Collector::new(traces, &export.progress.health)?;
            let mut exporter = builder.with_http_client(collector).with_retry_policy(retries).build()?;
            exporter.set_resource(&resource);
            export.start_senders(exporter)?;
        }
        Ok(Some(export))
    }

    fn start_senders(&mut self, exporter: SpanExporter) -> Result<()> {
        let (queue, inbox) = mpsc::channel();
        let shared = Arc::new((exporter, Mutex::new(inbox), env::secrets()));
        for _ in 0..SENDERS {
            let (shared, progress) = (Arc::clone(&shared), Arc::clone(&self.progress));
            let send_all = move || {
                let (exporter, inbox, secrets) = &*shared;
                let mut is_open = true;
                while is_open {
                    let mut batch = Vec::new();
                    is_open = gather(&inbox.lock().unwrap_or_else(PoisonError::into_inner), &mut batch);
                    if !batch.is_empty() {
                        progress.track(|| {
                            batch.iter_mut().for_each(|span| redact(span, secrets));
                            futures_executor::block_on(exporter.export(batch))
                        });
                    }
                }
            };
            self.senders.push(thread::Builder::new().spawn(send_all)?);
        }
        self.queue = Some(queue);
        Ok(())
    }

    pub fn span_processor(&self) -> Option<impl SpanProcessor + use<>> {
        self.queue.clone().map(Queue)
    }

    pub fn finish(mut self) -> Result<(), String> {
        if let Some(queue) = &self.queue {
            self.senders.iter().for_each(|_| drop(queue.send(None)));
        }
        if let Some(meters) = self.meters {
            let progress = Arc::clone(&self.progress);
            self.senders.extend(thread::Builder::new().spawn(move || progress.track(|| meters.shutdown())));
        }
        let Progress { health, batches, has_lost } = &*self.progress;
        let failure = || health.first_failure.get().cloned();
        let (mut waited, mut last_look) = (Duration::ZERO, Instant::now());
        while !self.senders.iter().all(JoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(1));
            let is_encoding = batches.load(Ordering::SeqCst) > health.in_flight.load(Ordering::SeqCst);
            let step = std::mem::replace(&mut last_look, Instant::now()).elapsed();
            if !is_encoding || health.first_failure.get().is_some() {
                waited += step;
            }
            if waited > PATIENCE {
                return Err(failure().unwrap_or_else(|| "the collector is too slow to wait for".into()));
            }
        }
        if has_lost.load(Ordering::SeqCst) {
            Err(failure().unwrap_or_else(|| "the export failed".into()))
        } else {
            Ok(())
        }
    }
}

impl Progress {
    fn track(&self, send: impl FnOnce() -> OTelSdkResult) {
        self.batches.fetch_add(1, Ordering::SeqCst);
        self.has_lost.fetch_or(send().is_err(), Ordering::SeqCst);
        self.batches.fetch_sub(1, Ordering::SeqCst);
    }
}

fn resource() -> Resource {
    let secrets = env::secrets();
    let detected = Resource::builder().build();
    let given = detected.iter().filter(|(_, value)| !value.as_str().starts_with("unknown_service"));
    Resource::builder_empty()
        .with_service_name("tamiz")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(given.map(|(key, value)| KeyValue::new(key.clone(), secrets.redact(&value.as_str()))))
        .build()
}

/// Fills a batch until it is full or old. Returns whether more may come.
fn gather(inbox: &Receiver<Option<SpanData>>, batch: &mut Vec<SpanData>) -> bool {
    let size = env::variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").and_then(|size| size.parse().ok());
    let deadline = Instant::now() + BATCH_DELAY;
    while batch.len() < size.unwrap_or(DEFAULT_BATCH).max(1) {
        match inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Some(span)) => batch.push(span),
            Err(mpsc::RecvTimeoutError::Timeout) => break,
            Ok(None) | Err(mpsc::RecvTimeoutError::Disconnected) => return false,
        }
    }
    true
}

fn redact(span: &mut SpanData, secrets: &Secrets) {
    span.name = secrets.redact(&span.name).into();
    if let Status::Error { description } = &mut span.status {
        *description = secrets.redact(description).into();
    }
    let of_events = span.events.events.iter_mut().flat_map(|event| &mut event.attributes);
    for attribute in span.attributes.iter_mut().chain(of_events) {
        if let Value::String(text) = &attribute.value {
            attribute.value = secrets.redact(text.as_str()).into();
        }
    }
}

#[derive(Debug)]
struct Queue(Sender<Option<SpanData>>);

impl SpanProcessor for Queue {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        if span.span_context.is_sampled() {
            let _ = self.0.send(Some(span));
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}
