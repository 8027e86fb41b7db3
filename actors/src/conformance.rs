//! Checks an adapter against the published protocol and explains each deviation.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::{Failure, Fault};
use crate::process::Exit;
use crate::protocol::dialect::{Decoder, Dependencies};
use crate::protocol::question::{DiscoverParams, FingerprintParams, Question};
use crate::protocol::{HandshakeParams, IngestParams, RunArgsParams, StaticDepsParams, TestItem};
use crate::spec::AdapterSpec;
use crate::transport::Connection;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Conforms,
    /// tamiz copes with it; another host may not.
    Deviates,
    Fails,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    pub explanation: String,
}

/// Sends every command once. It starts no test runner.
pub async fn check_adapter(spec: &AdapterSpec, root: &Path) -> Vec<Finding> {
    let mut probe = Probe { spec, root, connection: None, findings: Vec::new() };
    if probe
        .ask(HandshakeParams::default(), &["/result/version", "/result/languages", "/result/granularity"])
        .await
        .is_none()
    {
        return probe.findings;
    }
    if let Some(tests) = probe.ask(DiscoverParams, &[]).await {
        probe.with_tests(&tests).await;
    }
    probe.unknown_command().await;
    probe.end_of_input().await;
    probe.findings
}

struct Probe<'a> {
    spec: &'a AdapterSpec,
    root: &'a Path,
    connection: Option<Box<dyn Connection>>,
    findings: Vec<Finding>,
}

impl Probe<'_> {
    fn note(&mut self, check: &'static str, verdict: Verdict, explanation: impl Into<String>) {
        self.findings.push(Finding { check, verdict, explanation: explanation.into() });
    }

    async fn exchange(&mut self, line: &str, after_handshake: bool) -> Result<String, Fault> {
        let mut lines = vec![line];
        let connection = match &mut self.connection {
            Some(connection) => connection,
            vacant => {
                if after_handshake {
                    lines.insert(0, r#"{"command":"handshake","params":{}}"#);
                }
                vacant.insert(self.spec.transport.connect(self.root, &Default::default())?)
            }
        };
        let mut reply = String::new();
        for line in lines {
            let timeout = self.spec.timeout;
            reply = tokio::time::timeout(timeout, connection.exchange(line))
                .await
                .map_err(|_| Fault::Timeout(timeout))??;
        }
        Ok(reply)
    }

    async fn fail(&mut self, command: &'static str, fault: Fault) {
        let teardown = match self.connection.take() {
            Some(mut connection) => connection.close(true).await,
            None => Default::default(),
        };
        let failure = Failure { adapter: self.spec.suite.name.clone(), command, fault, teardown };
        self.note(command, Verdict::Fails, failure.to_string());
    }

    /// `published` points at the fields that the published shape has.
    async fn ask<Q: Question>(&mut self, question: Q, published: &[&str]) -> Option<Q::Reply> {
        let request = question.request();
        let command = request.command();
        let mut decoder = Decoder::new(self.root);
        let line = self.exchange(&json!(request).to_string(), command != "handshake").await;
        let (line, reply) = match line.and_then(|line| Q::decode(&mut decoder, &line).map(|reply| (line, reply))) {
            Ok(both) => both,
            Err(fault) => {
                self.fail(command, fault).await;
                return None;
            }
        };
        let known = self.findings.len();
        let raw: Value = serde_json::from_str(&line).unwrap_or_default();
        let absent: Vec<_> = ["/ok"].iter().chain(published).filter(|field| raw.pointer(field).is_none()).collect();
        if !absent.is_empty() {
            let names: Vec<_> = absent.iter().map(|field| format!("`{}`", field[1..].replace('/', "."))).collect();
            self.note(
                command,
                Verdict::Deviates,
                format!("the reply lacks {}; see `tamiz schema {command}`", names.join(", ")),
            );
        }
        if line.ends_with('\r') {
            self.note(command, Verdict::Deviates, "the line ends in CRLF; write bytes, and end lines with LF alone");
        }
        if let Some(path) = decoder.outside.first() {
            self.note(
                command,
                Verdict::Deviates,
                format!("{path} lies outside the root and is ignored; give paths relative to the root"),
            );
        }
        if self.findings.len() == known {
            self.note(command, Verdict::Conforms, "the reply has the published shape");
        }
        Some(reply)
    }

    async fn with_tests(&mut self, tests: &[TestItem]) {
        let Some(first) = tests.first() else {
            return self.note(
                "discover",
                Verdict::Fails,
                "it found no tests, so the other commands cannot be checked; run this in a project that has some",
            );
        };
        let ids: BTreeSet<_> = tests.iter().map(|test| &test.node_id).collect();
        if ids.len() < tests.len() {
            self.note("discover", Verdict::Deviates, "some node ids occur twice; each must be unique");
        }
        let files: Vec<_> = [first.file.clone()].into_iter().filter(|file| self.root.join(file).is_file()).collect();
        let params = StaticDepsParams { changed_files: files.clone(), ..Default::default() };
        if let Some(Dependencies::Edges(deps)) =
            self.ask(params, &["/candidates", "/edges", "/unresolved", "/symbol_edges"]).await
        {
            if let Some(edge) = deps.edges.iter().find(|edge| !ids.contains(&edge.from)) {
                self.note(
                    "static-deps",
                    Verdict::Deviates,
                    format!("an edge starts at `{}`, which discover did not list; the whole suite will run", edge.from),
                );
            }
            if !files.is_empty() && (deps.edges.is_empty() || !deps.unresolved.is_empty()) {
                self.note(
                    "static-deps",
                    Verdict::Deviates,
                    "a changed test file is unresolved or has no edge to its own tests; the whole suite will run",
                );
            }
        }
        self.ask(FingerprintParams { files }, &["/fingerprints"]).await;
        let selected = vec![first.node_id.clone()];
        let params = RunArgsParams { test_ids: selected.clone(), selected, ..Default::default() };
        self.ask(params, &["/result/runner_args", "/result/collection_path"]).await;
        let run_output = format!("{}\n", json!({"test_id": first.node_id, "outcome": "passed"}));
        let params = IngestParams { run_output, ..Default::default() };
        self.ask(params, &["/result/runtime_edges", "/result/per_test_results", "/result/external_inputs"]).await;
    }

    async fn unknown_command(&mut self) {
        const CHECK: &str = "an unknown command";
        match self.exchange(r#"{"command":"no-such-command","params":{}}"#, true).await {
            Err(fault) => self.fail(CHECK, fault).await,
            Ok(line) => {
                let raw: Value = serde_json::from_str(&line).unwrap_or_default();
                if raw["ok"] == false && raw["error"].is_string() {
                    self.note(CHECK, Verdict::Conforms, "it is refused with an error");
                } else {
                    self.note(CHECK, Verdict::Deviates, r#"the reply should be {"ok":false,"error":"a message"}"#);
                }
            }
        }
    }

    async fn end_of_input(&mut self) {
        const CHECK: &str = "end of input";
        let Some(mut connection) = self.connection.take() else { return };
        match connection.close(false).await.exit {
            None | Some(Exit::Code(0)) => self.note(CHECK, Verdict::Conforms, "it exits"),
            Some(exit) => self.note(
                CHECK,
                Verdict::Deviates,
                format!("it should exit with status 0 as soon as its input closes ({exit})"),
            ),
        }
    }
}
