//! The adapter's side of the protocol.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use serde::Serialize;
use serde_json::{Value, json};

use crate::protocol::{
    Fingerprint, Handshake, HandshakeParams, IngestParams, Ingested, ListParams, Listed, MeasureParams, Measured,
    Request, RunArgs, RunArgsParams, StaticDeps, StaticDepsParams, TestItem,
};

/// An error becomes an error reply, which ends the connection.
pub type AdapterResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The six commands of protocol 1. Serve it over pipes with [`serve`], or in process with
/// [`Direct`](crate::Direct).
pub trait Adapter: Send {
    fn handshake(&mut self, params: HandshakeParams) -> AdapterResult<Handshake>;

    /// Lists every test.
    fn discover(&mut self) -> AdapterResult<Vec<TestItem>>;

    /// Gives an edge from each affected test to a changed file, however indirect the dependency.
    fn static_deps(&mut self, params: StaticDepsParams) -> AdapterResult<StaticDeps>;

    /// Hashes files that exist.
    fn fingerprint(&mut self, files: Vec<String>) -> AdapterResult<Vec<Fingerprint>> {
        let _ = files;
        Ok(Vec::new())
    }

    /// Says how to run tests. The host runs them.
    fn run_args(&mut self, params: RunArgsParams) -> AdapterResult<RunArgs> {
        let _ = params;
        Err("this adapter cannot run tests".into())
    }

    /// Reads a runner's results.
    fn ingest(&mut self, params: IngestParams) -> AdapterResult<Ingested> {
        let _ = params;
        Err("this adapter cannot read results".into())
    }

    /// Extension: settles a suite that is in doubt by asking its runner.
    fn list(&mut self, params: ListParams) -> AdapterResult<Listed> {
        let _ = params;
        Err("this adapter cannot ask a runner for its tests".into())
    }

    /// Extension: measures a signal that the handshake declares.
    fn measure(&mut self, params: MeasureParams) -> AdapterResult<Measured> {
        let _ = params;
        Err("this adapter measures nothing".into())
    }
}

/// Answers requests, one a line, until `input` ends.
pub fn serve(adapter: &mut dyn Adapter, input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    for line in input.split(b'\n') {
        let line = line?;
        if !line.trim_ascii().is_empty() {
            let reply = respond(adapter, &String::from_utf8_lossy(&line)) + "\n";
            output.write_all(reply.as_bytes())?;
            output.flush()?;
        }
    }
    Ok(())
}

pub(crate) fn respond(adapter: &mut dyn Adapter, line: &str) -> String {
    dispatch(adapter, line).unwrap_or_else(|error| json!({"ok": false, "error": format!("{error:#}")}).to_string())
}

fn dispatch(adapter: &mut dyn Adapter, line: &str) -> AdapterResult<String> {
    let mut request: serde_json::Map<String, Value> = serde_json::from_str(line)?;
    if request.get("params").is_none_or(Value::is_null) {
        request.insert("params".into(), json!({}));
    }
    match serde_json::from_value(Value::Object(request))? {
        Request::Handshake(params) => as_result(adapter.handshake(params)?),
        Request::Discover {} => as_result(adapter.discover()?),
        Request::StaticDeps(params) => success(adapter.static_deps(params)?),
        Request::Fingerprint { files } => success(json!({"fingerprints": adapter.fingerprint(files)?})),
        Request::RunArgs(params) => as_result(adapter.run_args(params)?),
        Request::Ingest(params) => as_result(adapter.ingest(params)?),
        Request::List(params) => as_result(adapter.list(params)?),
        Request::Measure(params) => as_result(adapter.measure(params)?),
        Request::Shutdown {} => Err("unknown command: shutdown; close the input instead".into()),
    }
}

fn as_result(result: impl Serialize) -> AdapterResult<String> {
    success(BTreeMap::from([("result", result)]))
}

fn success(fields: impl Serialize) -> AdapterResult<String> {
    #[derive(Serialize)]
    struct Reply<T> {
        #[serde(flatten)]
        fields: T,
        ok: bool,
    }
    Ok(serde_json::to_string(&Reply { fields, ok: true })?)
}
