//! The handle through which a program drives the actors.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorRef};
use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;

use crate::actor::selection::{Line, Message, SelectionActor};
use crate::actor::{Shared, adapter};
use crate::clock::{Clock, SystemClock};
use crate::event::Events;
use crate::patterns::Patterns;
use crate::plan::Plan;
use crate::protocol::HandshakeParams;
use crate::secrets::Secrets;
use crate::select::{Query, Suite};
use crate::trace::{Tracing, Untraced};
use crate::transport::Transport;
use crate::transport::transcript::{Entry, Recorder};

/// Why the engine could not do what was asked. An adapter's failure is not one: it widens the plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    #[error("{0}")]
    BadPattern(String),
    #[error("the engine has stopped")]
    Stopped,
}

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

/// A set of supervised adapters. It needs a tokio runtime. Dropping it kills them;
/// [`Engine::shutdown`] lets them end by themselves first.
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    selection: ActorRef<Message>,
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
        let _ = self.selection.cast(Message::Select(query, reply.into()));
        plan.await.map_err(|_| EngineError::Stopped)
    }

    /// Ends every adapter and waits until they have gone. Safe to call twice, or twice at once.
    pub async fn shutdown(&self) {
        let close_all = || async {
            self.shared.stopping.send_replace(true);
            let actors: Vec<_> = self.shared.current.iter().map(|entry| entry.value().clone()).collect();
            let close = |actor: ActorRef<adapter::Message>| async move {
                // An error means that the actor failed, and it closes its connection before that.
                let _ = actor.call(adapter::Message::Close, None).await;
            };
            actors.into_iter().map(close).collect::<JoinSet<_>>().join_all().await;
            let _ = self.selection.stop_and_wait(None, None).await;
        };
        self.closed.get_or_init(close_all).await;
    }

    pub(crate) fn line(&self, name: &str) -> Option<Line> {
        let adapter = self.shared.adapters.iter().position(|spec| spec.suite.name == name)?;
        Some(Line::new(&self.shared, &self.selection, adapter))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.selection.kill();
    }
}
