//! The ways to reach an adapter. A transport moves lines; it keeps no deadline and reads no JSON.

mod direct;
mod subprocess;
pub(crate) mod transcript;

use std::path::Path;

pub use direct::Direct;
pub use subprocess::Subprocess;

use crate::clock::BoxFuture;
use crate::failure::{Fault, Teardown};
use crate::trace::TraceContext;

/// How an adapter is reached: made from a [`Subprocess`] or a [`Direct`].
#[derive(Clone)]
pub struct Transport(Kind);

#[derive(Clone)]
enum Kind {
    Subprocess(Subprocess),
    Direct(Direct),
    Replay(transcript::Replay),
}

impl From<Subprocess> for Transport {
    fn from(subprocess: Subprocess) -> Self {
        Self(Kind::Subprocess(subprocess))
    }
}

impl From<Direct> for Transport {
    fn from(direct: Direct) -> Self {
        Self(Kind::Direct(direct))
    }
}

impl From<transcript::Replay> for Transport {
    fn from(replay: transcript::Replay) -> Self {
        Self(Kind::Replay(replay))
    }
}

impl Transport {
    pub(crate) fn connect(&self, root: &Path, trace: &TraceContext) -> Result<Box<dyn Connection>, Fault> {
        match &self.0 {
            Kind::Subprocess(subprocess) => subprocess.connect(root, trace),
            Kind::Direct(direct) => direct.connect(),
            Kind::Replay(replay) => replay.connect(),
        }
    }
}

pub(crate) trait Connection: Send {
    /// Sends one line and receives one. After an error or a cancellation, only `close` may follow.
    fn exchange<'a>(&'a mut self, request: &'a str) -> BoxFuture<'a, Result<String, Fault>>;

    /// Ends the adapter. Safe to repeat.
    fn close(&mut self, failed: bool) -> BoxFuture<'_, Teardown>;
}
