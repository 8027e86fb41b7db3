//! What the host gives an engine beside its adapters.

use std::sync::Arc;

use crate::event::Events;
use crate::protocol::HandshakeParams;
use crate::secrets::Secrets;
use crate::trace::{Tracing, Untraced};
use crate::transport::transcript::Recorder;

#[derive(Clone)]
pub struct Setup {
    pub handshake: HandshakeParams,
    pub events: Events,
    pub secrets: Secrets,
    pub recorder: Option<Recorder>,
    pub tracing: Arc<dyn Tracing>,
}

impl Default for Setup {
    fn default() -> Self {
        let (handshake, events, secrets) = Default::default();
        Self { handshake, events, secrets, recorder: None, tracing: Arc::new(Untraced) }
    }
}
