//! JSON Schemas of the protocol and of tamiz's own documents, generated from the types.

use schemars::{JsonSchema, Schema, schema_for};

use crate::plan::Plan;
use crate::protocol::{Fingerprint, Handshake, Ingested, Listed, Measured, Request, RunArgs, StaticDeps, TestItem};
use crate::record::RunRecord;

/// A successful reply.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Success<T> {
    ok: bool,
    result: T,
}

/// A successful reply to `fingerprint`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Fingerprints {
    ok: bool,
    fingerprints: Vec<Fingerprint>,
}

pub fn schemas() -> Vec<(&'static str, Schema)> {
    vec![
        ("request", schema_for!(Request)),
        ("handshake", schema_for!(Success<Handshake>)),
        ("discover", schema_for!(Success<Vec<TestItem>>)),
        ("static-deps", schema_for!(StaticDeps)),
        ("fingerprint", schema_for!(Fingerprints)),
        ("run-args", schema_for!(Success<RunArgs>)),
        ("ingest", schema_for!(Success<Ingested>)),
        ("list", schema_for!(Success<Listed>)),
        ("measure", schema_for!(Success<Measured>)),
        ("plan", schema_for!(Plan)),
        ("run", schema_for!(RunRecord)),
    ]
}
