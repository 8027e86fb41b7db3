//! Traces, metrics and logs, decoded from real OTLP.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::Value;

use crate::receiver::{Receiver, attribute, hex};
use crate::support::{FAILING, FAULTY_ADAPTER, Repo, outcomes};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";
const TRACEPARENT: (&str, &str) = ("TRACEPARENT", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
const ERROR: i32 = 2;

#[track_caller]
fn named<'a>(spans: &'a [Span], name: &str) -> &'a Span {
    spans
        .iter()
        .find(|span| span.name == name)
        .unwrap_or_else(|| panic!("no {name} in {:?}", Vec::from_iter(spans.iter().map(|span| &span.name))))
}

fn children<'a>(spans: &'a [Span], parent: &Span) -> Vec<&'a str> {
    let mut children: Vec<_> = spans.iter().filter(|span| span.parent_span_id == parent.span_id).collect();
    children.sort_by_key(|span| span.start_time_unix_nano);
    children.into_iter().map(|span| span.name.as_str()).collect()
}

/// The spans whose parents were not sent.
fn roots(spans: &[Span]) -> Vec<&Span> {
    let ids: HashSet<_> = spans.iter().map(|span| &span.span_id).collect();
    spans.iter().filter(|span| !ids.contains(&span.parent_span_id)).collect()
}

#[test]
fn a_run_is_one_tree_under_the_callers_span() {
    needs!("python3 -m pytest --version");
    let bar = format!(
        "[adapters.bar]\ncommand = \"python3 '{FAULTY_ADAPTER}' healthy --delay 0.5 --ext .bar\"\nfiles = ['*.bar']\n"
    );
    let repo = Repo::toy("crash-once --delay 0.5", &bar);
    repo.write("tests/c_test.bar", "");
    repo.write("src/c.bar", "");
    repo.write("src/a.foo", "edited");
    let slow = "import os, time\ndef test_slow():\n    time.sleep(0.2)\n    open('target/parent', 'w').write(os.environ['TRACEPARENT'])\n";
    repo.write("test_it.py", &format!("{slow}{FAILING}"));
    let receiver = Receiver::answering(Some(200));
    repo.tamiz_with(&[(ENDPOINT, &receiver.endpoint), TRACEPARENT], "run").exits(1);

    let spans = receiver.spans();
    assert!(spans.iter().all(|span| hex(&span.trace_id) == TRACE));
    let [root] = roots(&spans)[..] else { panic!("{:#?}", roots(&spans)) };
    assert_eq!((root.name.as_str(), hex(&root.parent_span_id).as_str()), ("tamiz run", CALLER));
    assert_eq!(attribute(root, "cicd.pipeline.task.run.result").unwrap(), "failure");
    assert_eq!(attribute(root, "vcs.ref.head.revision").unwrap(), repo.git("rev-parse HEAD"));
    assert_eq!(children(&spans, root), ["detect changes", "select", "execute", "store"]);
    assert_eq!(attribute(named(&spans, "select"), "tamiz.tests.selected").unwrap(), "3");

    let (foo, bar) = (named(&spans, "static-deps foo"), named(&spans, "static-deps bar"));
    assert!(foo.start_time_unix_nano < bar.end_time_unix_nano && bar.start_time_unix_nano < foo.end_time_unix_nano);
    assert_eq!(children(&spans, bar), ["wait", "work"]);
    assert_eq!(children(&spans, foo), ["wait", "work", "restart foo", "start foo", "work"]);
    assert!(attribute(named(&spans, "restart foo"), "tamiz.reason").unwrap().contains("crashing on purpose"));
    named(&spans, "ingest python");

    let runner = named(&spans, "run python");
    assert_eq!(attribute(runner, "process.exit.code").unwrap(), "1");
    assert_eq!(repo.read("target/parent"), format!("00-{TRACE}-{}-01", hex(&runner.span_id)));
    assert_eq!(children(&spans, runner), ["test_it.py"]);
    let (slow, sum) = (named(&spans, "test_it.py::test_slow"), named(&spans, "test_it.py::test_sum"));
    assert_eq!([slow, sum].map(|case| attribute(case, "test.case.result.status").unwrap()), ["pass", "fail"]);
    assert_eq!(sum.status.as_ref().unwrap().code, ERROR);
    assert!(slow.end_time_unix_nano - slow.start_time_unix_nano >= 200_000_000);
    assert!(
        runner.start_time_unix_nano < slow.start_time_unix_nano && slow.start_time_unix_nano < sum.start_time_unix_nano
    );

    let counts = ["tests.selected", "tests.skipped", "adapter.restarts", "fallbacks", "tests.flaky", "time.saved"];
    assert_eq!(counts.map(|name| receiver.metric(&format!("tamiz.{name}"))), [3.0, 1.0, 1.0, 0.0, 0.0, 0.0].map(Some));
}

#[test]
fn the_shards_of_a_plan_form_one_trace() {
    let (repo, receiver) = (Repo::toy("healthy", ""), Receiver::answering(Some(200)));
    let tamiz = |args: &str| repo.tamiz_with(&[(ENDPOINT, &receiver.endpoint)], args).exits(0);
    tamiz("select --all -o target/plan");
    tamiz("run --plan target/plan --shard 1/2 -o target/1");
    tamiz("run --plan target/plan --shard 2/2 -o target/2");
    tamiz("merge --plan target/plan target/1 target/2");
    let spans = receiver.spans();
    assert_eq!(Vec::from_iter(roots(&spans).iter().map(|span| &span.name)), ["tamiz select"]);
    assert!(children(&spans, named(&spans, "select")).ends_with(&["tamiz run", "tamiz run", "tamiz merge"]));
}

#[test]
fn a_fallback_gives_its_reason_and_adapters_get_the_context() {
    let (repo, receiver) = (Repo::toy("crash", ""), Receiver::answering(Some(200)));
    repo.write("src/a.foo", "edited");
    repo.tamiz_with(&[(ENDPOINT, &receiver.endpoint), TRACEPARENT], "select --transcript .git/transcript").exits(0);
    let spans = receiver.spans();
    assert_eq!(named(&spans, "select").events[0].name, "fallback");
    assert!(receiver.was_sent("Widened to all tests of adapter foo"));
    assert_eq!(attribute(named(&spans, "static-deps foo"), "error.type").unwrap(), "eof");
    let start = spans
        .iter()
        .find(|span| span.parent_span_id == named(&spans, "handshake foo").span_id && span.name == "start foo");
    assert!(repo.read(".git/transcript").contains(&format!("00-{TRACE}-{}-01", hex(&start.unwrap().span_id))));
}

#[test]
fn a_collector_in_trouble_costs_one_warning_and_no_result() {
    let repo = Repo::toy("healthy", "");
    let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let [silent, refusing, busy] = [None, Some(401), Some(503)].map(|status| Receiver::answering(status).endpoint);
    for endpoint in [&closed, &silent, &refusing, &busy, "not a URL"] {
        // With this timeout, a run that waited for the silent collector would never end.
        let environment = [(ENDPOINT, endpoint), ("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000")];
        let done = repo.tamiz_with(&environment, "run --all --json").exits(0).says("warning: telemetry");
        assert_eq!(done.stderr.matches("warning").count(), 1, "{}", done.stderr);
        assert_eq!(outcomes(&done.json()), ["passed tests/a_test.foo", "passed tests/b_test.foo"]);
    }
}

#[test]
fn nothing_is_sent_when_it_is_turned_off() {
    let (repo, receiver) = (Repo::toy("healthy", ""), Receiver::answering(Some(200)));
    repo.tamiz_with(&[(ENDPOINT, &receiver.endpoint), ("OTEL_SDK_DISABLED", "true")], "run --all").exits(0);
    assert_eq!(receiver.heads(), "");
}

#[test]
fn no_span_of_a_huge_run_is_dropped() {
    let (repo, receiver) = (Repo::with_cases(50_000, "case", "no"), Receiver::answering(Some(200)));
    repo.tamiz_with(&[(ENDPOINT, &receiver.endpoint)], "run -q").exits(1);
    let spans = receiver.spans();
    assert_eq!(spans.iter().filter_map(|span| attribute(span, "test.case.name")).collect::<HashSet<_>>().len(), 50_000);
    assert_eq!(roots(&spans).len(), 1);
}

#[test]
fn secrets_and_credentials_stay_here() {
    let (repo, receiver) =
        (Repo::with_cases(1, "s3cr3t-value", "bad key s3cr3t-value or api-key-42"), Receiver::answering(Some(200)));
    repo.git("remote add origin https://bot:hunter22@example.com/team/app.git");
    let environment = [
        (ENDPOINT, receiver.endpoint.as_str()),
        ("DEPLOY_TOKEN", "s3cr3t-value"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=api-key-42"),
    ];
    repo.tamiz_with(&environment, "run").exits(1);
    assert!(receiver.heads().contains("x-key: api-key-42"));
    assert!(receiver.was_sent("https://example.com/team/app") && receiver.was_sent("bad key [redacted]"));
    assert_eq!(["s3cr3t-value", "hunter22", "api-key-42"].map(|secret| receiver.was_sent(secret)), [false; 3]);
}

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    needs!("openssl version");
    let (repo, receiver) = (Repo::toy("healthy", ""), Receiver::answering(Some(200)));
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout .git/key -out .git/cert -subj /CN=test -days 2 \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    assert!(repo.command("openssl", certify).output().unwrap().status.success());
    let front = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls_front.py");
    let mut front = repo
        .command("python3", &format!("'{front}' .git/cert .git/key {}", receiver.endpoint))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let endpoint = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    repo.tamiz_with(&[(ENDPOINT, &endpoint)], "select").exits(0).says("warning: telemetry");
    assert!(receiver.spans().is_empty());
    repo.tamiz_with(&[(ENDPOINT, &endpoint), ("OTEL_EXPORTER_OTLP_CERTIFICATE", ".git/cert")], "select").exits(0);
    named(&receiver.spans(), "tamiz select");
    front.wait().unwrap();
}

#[test]
fn json_logs_name_their_trace() {
    let repo = Repo::toy("crash-once", "");
    repo.write("src/a.foo", "FAIL");
    let done = repo.tamiz_with(&[TRACEPARENT], "run --log-format json").exits(1);
    let lines: Vec<Value> = done.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["trace_id"] == TRACE), "{}", done.stderr);
    let levels: HashSet<_> = lines.iter().map(|line| line["level"].as_str().unwrap()).collect();
    assert_eq!(levels, HashSet::from(["info", "warning", "error"]));
}
