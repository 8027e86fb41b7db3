//! The actors. The selection actor supervises one adapter actor for each adapter, and asks the
//! coordinator to question them all at once.

mod adapter;
mod coordinator;
pub(crate) mod handle;
pub(crate) mod message;
pub(crate) mod selection;

use std::path::PathBuf;

use dashmap::DashMap;
use ractor::ActorRef;
use tokio::sync::watch;

use crate::protocol::dialect::Dialect;
use crate::setup::Setup;
use crate::spec::AdapterSpec;
use crate::transport::transcript::Entry;

/// What all actors of one engine can see. An adapter is known by its index in `adapters`.
pub(crate) struct Shared {
    pub root: PathBuf,
    pub adapters: Vec<AdapterSpec>,
    pub setup: Setup,
    /// A restarted actor has a new reference, so none is kept anywhere else.
    pub current: DashMap<usize, ActorRef<message::ToAdapter>>,
    /// Known once an adapter has shaken hands.
    pub dialects: DashMap<usize, Dialect>,
    pub stopping: watch::Sender<bool>,
}

impl Shared {
    pub fn record(&self, entry: impl FnOnce() -> Entry) {
        if let Some(recorder) = &self.setup.recorder {
            recorder.record(&entry(), &self.setup.secrets);
        }
    }

    pub fn dialect(&self, adapter: usize) -> Dialect {
        self.dialects.get(&adapter).map(|dialect| *dialect).unwrap_or_default()
    }
}
