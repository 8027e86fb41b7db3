//! The handle through which a program drives the actors.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ractor::{Actor, ActorRef};
use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;

use crate::actor::Shared;
use crate::actor::handle::AdapterHandle;
use crate::actor::message::{ToAdapter, ToSelection};
use crate::actor::selection::SelectionActor;
use crate::error::EngineError;
use crate::plan::Plan;
use crate::select::Query;
use crate::setup::Setup;
use crate::spec::AdapterSpec;
use crate::transport::transcript::Entry;

/// A set of supervised adapters. It needs a tokio runtime. Dropping it kills them;
/// [`Engine::shutdown`] lets them end by themselves first.
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    selection: ActorRef<ToSelection>,
    closed: OnceCell<()>,
}

impl Engine {
    /// Each adapter is started in `root` when it is first needed.
    pub async fn start(root: impl AsRef<Path>, adapters: Vec<AdapterSpec>) -> Result<Self, EngineError> {
        let root = root.as_ref();
        Self::start_with(root.canonicalize().unwrap_or_else(|_| root.into()), adapters, Setup::default()).await
    }

    #[doc(hidden)]
    pub async fn start_with(root: PathBuf, adapters: Vec<AdapterSpec>, setup: Setup) -> Result<Self, EngineError> {
        let (current, dialects) = Default::default();
        let shared = Arc::new(Shared { root, adapters, setup, current, dialects, stopping: watch::Sender::new(false) });
        let spawned = Actor::spawn(None, SelectionActor(Arc::clone(&shared)), ()).await;
        Ok(Self { shared, selection: spawned.map_err(|_| EngineError::Stopped)?.0, closed: OnceCell::new() })
    }

    /// Chooses the tests that the change can affect.
    pub async fn select(&self, query: Query) -> Result<Plan, EngineError> {
        let query = Box::new(query);
        self.shared.record(|| Entry::Selection {
            root: self.shared.root.clone(),
            suites: self.shared.adapters.iter().map(|spec| spec.suite.clone()).collect(),
            query: query.clone(),
        });
        let (reply, plan) = tokio::sync::oneshot::channel();
        let _ = self.selection.cast(ToSelection::Select(query, reply.into()));
        plan.await.map_err(|_| EngineError::Stopped)
    }

    /// Ends every adapter and waits until they have gone. Safe to call twice, or twice at once.
    pub async fn shutdown(&self) {
        let close_all = || async {
            self.shared.stopping.send_replace(true);
            let actors: Vec<_> = self.shared.current.iter().map(|entry| entry.value().clone()).collect();
            let close = |actor: ActorRef<ToAdapter>| async move {
                // An error means that the actor failed, and it closes its connection before that.
                let _ = actor.call(ToAdapter::Close, None).await;
            };
            actors.into_iter().map(close).collect::<JoinSet<_>>().join_all().await;
            let _ = self.selection.stop_and_wait(None, None).await;
        };
        self.closed.get_or_init(close_all).await;
    }

    pub(crate) fn handle(&self, name: &str) -> Option<AdapterHandle> {
        let adapter = self.shared.adapters.iter().position(|spec| spec.suite.name == name)?;
        Some(AdapterHandle::new(&self.shared, &self.selection, adapter))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.selection.kill();
    }
}
