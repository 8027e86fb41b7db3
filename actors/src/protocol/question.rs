//! Pairs each request with the type of its reply.

use super::dialect::{Decoder, Dependencies};
use super::{
    Fingerprint, Handshake, HandshakeParams, IngestParams, Ingested, ListParams, Listed, MeasureParams, Measured,
    Request, RunArgs, RunArgsParams, StaticDepsParams, TestItem,
};
use crate::failure::Fault;

pub(crate) trait Question {
    /// In the published shape, whatever dialect it arrives in.
    type Reply: Send + 'static;

    fn request(self) -> Request;

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault>;
}

pub(crate) struct DiscoverParams;

pub(crate) struct FingerprintParams {
    pub files: Vec<String>,
}

impl Question for HandshakeParams {
    type Reply = Handshake;

    fn request(self) -> Request {
        Request::Handshake(self)
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.handshake(line)
    }
}

impl Question for DiscoverParams {
    type Reply = Vec<TestItem>;

    fn request(self) -> Request {
        Request::Discover {}
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.tests(line)
    }
}

impl Question for StaticDepsParams {
    type Reply = Dependencies;

    fn request(self) -> Request {
        Request::StaticDeps(self)
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.static_deps(line)
    }
}

impl Question for FingerprintParams {
    type Reply = Vec<Fingerprint>;

    fn request(self) -> Request {
        Request::Fingerprint { files: self.files }
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.fingerprints(line)
    }
}

impl Question for RunArgsParams {
    type Reply = RunArgs;

    fn request(self) -> Request {
        Request::RunArgs(self)
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.run_args(line)
    }
}

impl Question for IngestParams {
    type Reply = Ingested;

    fn request(self) -> Request {
        Request::Ingest(self)
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.ingested(line)
    }
}

impl Question for ListParams {
    type Reply = Listed;

    fn request(self) -> Request {
        Request::List(self)
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.published(line)
    }
}

impl Question for MeasureParams {
    type Reply = Measured;

    fn request(self) -> Request {
        Request::Measure(self)
    }

    fn decode(decoder: &mut Decoder, line: &str) -> Result<Self::Reply, Fault> {
        decoder.published(line)
    }
}
