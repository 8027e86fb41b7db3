//! Turns a reply line of any dialect into a typed reply.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use crate::failure::Fault;
use crate::protocol::{
    CERTAIN, CaseResult, Edge, Fingerprint, Handshake, Ingested, Outcome, RunArgs, StaticDeps, TestItem, VERSION,
};

type Object = Map<String, Value>;

/// The two ways in which adapters answer `static-deps`.
#[derive(Debug)]
pub(crate) enum Dependencies {
    Edges(Box<StaticDeps>),
    /// Affected tests, with no word on which changed file affects which.
    AffectedTests(Vec<Edge>),
}

pub(crate) struct Decoder<'a> {
    root: &'a Path,
    /// Paths that were dropped because they lie outside the root.
    pub outside: BTreeSet<String>,
}

impl<'a> Decoder<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, outside: BTreeSet::new() }
    }

    pub fn handshake(&mut self, line: &str) -> Result<Handshake, Fault> {
        let result = result(line)?;
        match result.get("protocol").and_then(Value::as_u64) {
            Some(other) if other != VERSION => Err(Fault::Mismatch(other)),
            _ => typed(result),
        }
    }

    pub fn fingerprints(&mut self, line: &str) -> Result<Vec<Fingerprint>, Fault> {
        match payload(line)?.remove("fingerprints") {
            Some(list @ Value::Array(_)) => typed(list),
            _ => Ok(Vec::new()),
        }
    }

    pub fn run_args(&mut self, line: &str) -> Result<RunArgs, Fault> {
        let mut fields = flatten(Object::new(), Some(result(line)?));
        if let Some(command) = fields.remove("command") {
            fields.entry("runner_args").or_insert(command);
        }
        let reply: RunArgs = typed(Value::Object(fields))?;
        if reply.runner_args.is_empty() && reply.invocations.is_empty() {
            return Err(malformed("`runner_args` is empty"));
        }
        Ok(reply)
    }

    /// For the extensions, which have no dialects.
    pub fn published<T: DeserializeOwned>(&mut self, line: &str) -> Result<T, Fault> {
        typed(result(line)?)
    }

    pub fn tests(&mut self, line: &str) -> Result<Vec<TestItem>, Fault> {
        // An empty list could not be widened, so an absent one is not taken for empty.
        let mut tests: Vec<TestItem> = plain_result(line).map_or_else(|| typed(result(line)?), Ok)?;
        for test in &mut tests {
            let in_id = test.node_id.split("::").next().filter(|path| path.contains('/'));
            let file = if test.file.is_empty() { in_id } else { Some(test.file.as_str()) };
            test.file = file.and_then(|file| self.relative(file)).unwrap_or_default();
        }
        Ok(tests)
    }

    pub fn static_deps(&mut self, line: &str) -> Result<Dependencies, Fault> {
        if let Some(deps) = plain_fields(line) {
            return Ok(self.edges(StaticDeps { candidates: Vec::new(), ..deps }));
        }
        let mut fields = payload(line)?;
        if let Some(list) = fields.remove("affected_tests") {
            let mut edges = Vec::new();
            for test in typed::<Vec<Value>>(list)? {
                let id = test["test_id"].as_str().ok_or_else(|| malformed("an affected test has no `test_id`"))?;
                if test["selected"] != false {
                    let confidence = test["confidence"].as_f64().unwrap_or(1.0).clamp(0.0, 1.0);
                    edges.push(Edge { weight: (confidence * f64::from(CERTAIN)) as u32, ..Edge::new(id, "") });
                }
            }
            return Ok(Dependencies::AffectedTests(edges));
        }
        fields.remove("candidates");
        Ok(self.edges(typed(Value::Object(fields))?))
    }

    fn edges(&mut self, mut deps: StaticDeps) -> Dependencies {
        self.keep_inside(&mut deps.edges);
        for paths in [&mut deps.unresolved, &mut deps.analysed, &mut deps.components] {
            *paths = paths.iter().filter_map(|path| self.relative(path)).collect();
        }
        Dependencies::Edges(deps.into())
    }

    pub fn ingested(&mut self, line: &str) -> Result<Ingested, Fault> {
        let mut fields = flatten(Object::new(), Some(result(line)?));
        let mut take_list = |names: [&str; 2]| match names.iter().find_map(|name| fields.remove(*name)) {
            Some(Value::Array(list)) => list,
            _ => Vec::new(),
        };
        let rows = take_list(["per_test_results", "results"]);
        let edges = take_list(["runtime_edges", "edges"]);
        let mut ingested: Ingested = typed(Value::Object(fields))?;
        ingested.per_test_results = rows.iter().map(case_result).collect::<Result<_, _>>()?;
        let runtime_edge = |edge: &Value| {
            let (test, file) = (either(edge, "from", "From").as_str()?, either(edge, "to", "To").as_str()?);
            Some(Edge { origin: "runtime".into(), ..Edge::new(test, file) })
        };
        ingested.runtime_edges = edges.iter().filter_map(runtime_edge).collect();
        self.keep_inside(&mut ingested.runtime_edges);
        Ok(ingested)
    }

    fn keep_inside(&mut self, edges: &mut Vec<Edge>) {
        edges.retain_mut(|edge| self.relative(&edge.to).map(|path| edge.to = path).is_some());
    }

    /// The path relative to the root, judged by its text alone: it need not exist.
    fn relative(&mut self, path: &str) -> Option<String> {
        if path.split('/').all(|part| !matches!(part, "" | "." | "..")) {
            return Some(path.into());
        }
        let without_line = match path.rsplit_once(':') {
            Some((file, line)) if file.starts_with('/') && line.parse::<u64>().is_ok() => file,
            _ => path,
        };
        let mut full = PathBuf::new();
        for part in self.root.join(without_line).components() {
            if part == Component::ParentDir {
                full.pop();
            } else {
                full.push(part);
            }
        }
        match full.strip_prefix(self.root).map(Path::to_string_lossy) {
            Ok(inside) if inside.is_empty() => Some(".".into()),
            Ok(inside) => Some(inside.into_owned()),
            Err(_) => {
                self.outside.insert(path.to_owned());
                None
            }
        }
    }
}

fn open_envelope(line: &str) -> Result<Object, Fault> {
    let envelope: Object = serde_json::from_str(line.trim_start_matches('\u{feff}'))
        .map_err(|error| malformed(format!("it is not a JSON object ({error})")))?;
    let error = envelope.get("error").filter(|error| !error.is_null());
    let failed = envelope.get("ok").and_then(Value::as_bool).map_or(error.is_some(), |ok| !ok);
    if !failed {
        return Ok(envelope);
    }
    let message = error.and_then(|error| error.as_str().or(error["message"].as_str()));
    Err(Fault::ErrorReply(message.unwrap_or("(no message)").chars().take(2000).collect()))
}

/// Reads a long reply in the published form without building a tree of values. `None` for any other reply.
fn plain_result<T: DeserializeOwned>(line: &str) -> Option<T> {
    #[derive(Deserialize)]
    struct Reply<T> {
        ok: bool,
        result: T,
    }
    serde_json::from_str::<Reply<T>>(line).ok().filter(|reply| reply.ok).map(|reply| reply.result)
}

/// The same for the reply to `static-deps`, whose fields stand at the top level.
fn plain_fields(line: &str) -> Option<StaticDeps> {
    #[derive(Deserialize)]
    struct Shape {
        ok: bool,
        result: Option<IgnoredAny>,
        affected_tests: Option<IgnoredAny>,
    }
    let is_plain = matches!(serde_json::from_str(line), Ok(Shape { ok: true, result: None, affected_tests: None }));
    is_plain.then(|| serde_json::from_str(line).ok())?
}

fn result(line: &str) -> Result<Value, Fault> {
    open_envelope(line)?.remove("result").filter(|result| !result.is_null()).ok_or(Fault::MissingResult)
}

/// Some payloads stand either at the top level or under `result`.
fn payload(line: &str) -> Result<Object, Fault> {
    let mut envelope = open_envelope(line)?;
    let result = envelope.remove("result");
    Ok(flatten(envelope, result))
}

/// Null stands for absent.
fn flatten(mut fields: Object, result: Option<Value>) -> Object {
    if let Some(Value::Object(nested)) = result {
        fields.extend(nested);
    }
    fields.retain(|_, value| !value.is_null());
    fields
}

fn case_result(row: &Value) -> Result<CaseResult, Fault> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let outcome = either(row, "outcome", "Outcome");
    let outcome = match outcome.as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("passed" | "pass" | "ok") => Outcome::Passed,
        Some("failed" | "fail" | "error" | "errored") => Outcome::Failed,
        Some("skipped" | "skip" | "ignored") => Outcome::Skipped,
        Some("flaky") => Outcome::Flaky,
        _ if *outcome == json!(1) => Outcome::Passed,
        _ if *outcome == json!(2) => Outcome::Failed,
        _ if *outcome == json!(3) => Outcome::Skipped,
        _ => Outcome::Missing,
    };
    Ok(CaseResult {
        test_id: text(either(row, "test_id", "TestName")).ok_or_else(|| malformed("a result has no `test_id`"))?,
        outcome,
        duration_ms: either(row, "duration_ms", "DurationMs").as_f64().map(|ms| ms.round() as u64),
        error_text: text(either(row, "error_text", "ErrorMessage")),
        node_id: text(&row["node_id"]),
        started_at: row["started_at"].as_u64(),
    })
}

fn either<'v>(row: &'v Value, published: &str, titi: &str) -> &'v Value {
    row.get(published).unwrap_or(&row[titi])
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, Fault> {
    serde_json::from_value(value).map_err(|error| malformed(error.to_string().chars().take(300).collect::<String>()))
}

fn malformed(cause: impl Into<String>) -> Fault {
    Fault::Malformed(cause.into())
}
