//! The description of an adapter that an engine is given.

use std::sync::Arc;
use std::time::Duration;

use crate::clock::{Clock, SystemClock};
use crate::error::EngineError;
use crate::patterns::Patterns;
use crate::select::Suite;
use crate::transport::Transport;

/// One adapter: its name, the files that it answers for, and how to reach it.
#[derive(Clone)]
pub struct AdapterSpec {
    pub(crate) suite: Suite,
    pub(crate) transport: Transport,
    pub(crate) timeout: Duration,
    pub(crate) clock: Arc<dyn Clock>,
}

impl AdapterSpec {
    /// `files` are globs, such as `**/*.foo`.
    pub fn new(name: &str, files: &[&str], transport: impl Into<Transport>) -> Result<Self, EngineError> {
        let files = Patterns::new(files.iter().copied()).map_err(EngineError::BadPattern)?;
        Ok(Self::from_suite(Suite { name: name.into(), files, ..Suite::default() }, transport.into()))
    }

    #[doc(hidden)]
    pub fn from_suite(suite: Suite, transport: Transport) -> Self {
        Self { suite, transport, timeout: Duration::from_secs(30), clock: Arc::new(SystemClock) }
    }

    /// Sets the deadline for each request, covering the write and the read. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets the clock that times deadlines and the delays before restarts.
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.clock = clock;
        self
    }
}
