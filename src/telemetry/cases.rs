//! Spans for suites and test cases. Their times are known only afterwards, so they bypass `tracing`.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::trace::{Span, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::SdkTracer;
use tamiz_actors::internal::{FinishedRunner, TestResult, TraceContext, Tracing};
use tamiz_actors::protocol::Outcome;
use tamiz_actors::{Reason, Selected};

use super::context;

const LONGEST_MESSAGE: usize = 2000;

/// How spans put things, so that they read as the reports do.
pub struct Wording {
    pub reason: fn(&Reason) -> String,
    /// Gives the lines of a runner's output.
    pub output: fn(&str) -> Vec<String>,
}

pub struct Traced {
    pub tracer: &'static SdkTracer,
    pub wording: Wording,
}

struct Timed<'a> {
    result: &'a TestResult,
    start: SystemTime,
    end: SystemTime,
}

impl Tracing for Traced {
    fn context(&self) -> TraceContext {
        context::current()
    }

    fn add_results(&self, runner: &FinishedRunner) {
        let parent = context::extract(runner.context);
        let planned: HashMap<_, _> = runner.tests.iter().map(|test| (test.id.as_str(), test)).collect();
        let mut suites: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in lay_out(runner) {
            suites.entry(case.result.test.as_deref().unwrap_or(&case.result.file)).or_default().push(case);
        }
        for (name, cases) in suites {
            self.add_suite(name, planned.get(name).copied(), &cases, &parent);
        }
    }
}

/// Most runners tell no start times. Such cases follow one another, in as many rows as fit the runner.
fn lay_out<'a>(runner: &FinishedRunner<'a>) -> Vec<Timed<'a>> {
    let mut offset = Duration::ZERO;
    let timed = |result: &'a TestResult| {
        let duration = Duration::from_millis(result.duration_ms.min(u32::MAX.into()));
        if offset + duration > runner.elapsed {
            offset = Duration::ZERO;
        }
        let told = result.started_at.map(|ms| UNIX_EPOCH + Duration::from_millis(ms));
        // A test may have set the clock.
        let told = told.filter(|start| start.duration_since(runner.started).is_ok_and(|late| late <= runner.elapsed));
        let start = told.unwrap_or(runner.started + offset);
        offset += duration;
        Timed { result, start, end: start + duration }
    };
    runner.results.iter().map(timed).collect()
}

impl Traced {
    fn add_suite(&self, name: &str, planned: Option<&Selected>, cases: &[Timed], parent: &Context) {
        let (Some(start), Some(end)) =
            (cases.iter().map(|case| case.start).min(), cases.iter().map(|case| case.end).max())
        else {
            return;
        };
        let worst = cases.iter().map(|case| case.result.outcome).max().unwrap_or_default();
        let status = match worst {
            Outcome::Failed => "failure",
            Outcome::Missing => "aborted",
            Outcome::Skipped => "skipped",
            Outcome::Passed | Outcome::Flaky => "success",
        };
        let name = KeyValue::new("test.suite.name", name.to_owned());
        let mut attributes = vec![name.clone(), KeyValue::new("test.suite.run.status", status)];
        if let Some(reason) = planned.and_then(|test| test.reasons.first()) {
            attributes.push(KeyValue::new("tamiz.reason", (self.wording.reason)(reason)));
        }
        let builder =
            self.tracer.span_builder(name.value.to_string()).with_start_time(start).with_attributes(attributes);
        let suite = parent.with_span(builder.start_with_context(self.tracer, parent));
        for case in cases {
            self.add_case(case, &name, &suite);
        }
        if worst >= Outcome::Missing {
            suite.span().set_status(Status::error(status));
        }
        suite.span().end_with_timestamp(end);
    }

    fn add_case(&self, case: &Timed, suite_name: &KeyValue, suite: &Context) {
        let result = case.result;
        let mut attributes = vec![
            KeyValue::new("test.case.name", result.id.clone()),
            suite_name.clone(),
            KeyValue::new("tamiz.outcome", result.outcome.as_str()),
        ];
        // The convention has no word for a case that was skipped or left no result.
        match result.outcome {
            Outcome::Passed | Outcome::Flaky => attributes.push(KeyValue::new("test.case.result.status", "pass")),
            Outcome::Failed => attributes.push(KeyValue::new("test.case.result.status", "fail")),
            Outcome::Skipped | Outcome::Missing => {}
        }
        let builder =
            self.tracer.span_builder(result.id.clone()).with_start_time(case.start).with_attributes(attributes);
        let mut span = builder.start_with_context(self.tracer, suite);
        match result.outcome {
            Outcome::Failed | Outcome::Missing => {
                let message =
                    (self.wording.output)(result.message.as_deref().unwrap_or(result.outcome.as_str())).join("\n");
                span.set_status(Status::error(message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()));
            }
            Outcome::Passed | Outcome::Flaky => span.set_status(Status::Ok),
            Outcome::Skipped => {}
        }
        span.end_with_timestamp(case.end);
    }
}
