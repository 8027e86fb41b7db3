//! The adapter actor: owns one connection, and fails with it so that its supervisor can restart it.

use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use serde_json::json;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::Shared;
use super::message::{ToAdapter, ToSelection};
use crate::failure::{Failure, Fault, Teardown};
use crate::protocol::dialect::{Decoder, Dialect};
use crate::protocol::{Handshake, Reply, Request};
use crate::trace::mark_failed;
use crate::transport::Connection;
use crate::transport::transcript::Entry;

const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(1);

pub(crate) struct AdapterActor {
    pub index: usize,
    pub shared: Arc<Shared>,
    pub supervisor: ActorRef<ToSelection>,
}

#[derive(Default)]
pub(crate) struct State {
    connection: Option<Box<dyn Connection>>,
    handshake: Option<Handshake>,
    outside_root: Vec<String>,
}

impl Actor for AdapterActor {
    type Msg = ToAdapter;
    type State = State;
    type Arguments = ();

    // The handshake waits for the first request: an error here would bypass the supervisor.
    async fn pre_start(&self, _: ActorRef<ToAdapter>, (): ()) -> Result<State, ActorProcessingErr> {
        Ok(State::default())
    }

    async fn handle(
        &self,
        _: ActorRef<ToAdapter>,
        message: ToAdapter,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            ToAdapter::Ask { request, span, waiting } => {
                drop(waiting);
                let reply = self.answer(&request, state).instrument(span).await?;
                let outside_root = std::mem::take(&mut state.outside_root);
                let _ = self.supervisor.cast(ToSelection::Answered { adapter: self.index, reply, outside_root });
            }
            ToAdapter::Close(done) => {
                if let Some(connection) = &mut state.connection
                    && self.shared.dialect(self.index) == Dialect::Titi
                {
                    let line = json!(Request::Shutdown {}).to_string();
                    let _ = tokio::time::timeout(SHUTDOWN_DEADLINE, connection.exchange(&line)).await;
                }
                self.close(state, false).await;
                let _ = done.send(());
            }
        }
        Ok(())
    }
}

impl AdapterActor {
    fn name(&self) -> String {
        self.shared.adapters[self.index].suite.name.clone()
    }

    async fn answer(&self, request: &Request, state: &mut State) -> Result<Reply, Failure> {
        if state.handshake.is_none()
            && let Reply::Handshake(handshake) =
                self.ask(&Request::Handshake(self.shared.setup.handshake.clone()), state).await?
        {
            self.shared.dialects.insert(self.index, Dialect::of(&handshake));
            state.handshake = Some(handshake);
        }
        match (request, &state.handshake) {
            (Request::Handshake(_), Some(handshake)) => Ok(Reply::Handshake(handshake.clone())),
            _ => self.ask(request, state).await,
        }
    }

    #[tracing::instrument(name = "work", skip_all, fields(otel.name = state.connection.is_none().then(|| format!("start {}", self.name())), tamiz.adapter = self.name(), error.type = Empty, otel.status_description = Empty))]
    async fn ask(&self, request: &Request, state: &mut State) -> Result<Reply, Failure> {
        let mut sent = json!(request);
        let context = self.shared.setup.tracing.context();
        if !context.is_empty() {
            sent["trace"] = json!(context);
        }
        let line = self.exchange(&sent.to_string(), state).await;
        self.shared.record(|| Entry::Exchange { adapter: self.name(), request: sent, reply: line.clone() });
        let mut decoder = Decoder::new(&self.shared.root);
        let reply = line.and_then(|line| decoder.decode(request, &line));
        state.outside_root.extend(decoder.outside);
        match reply {
            Ok(reply) => Ok(reply),
            Err(fault) => {
                let teardown = self.close(state, true).await;
                let failure = Failure { adapter: self.name(), command: request.command(), fault, teardown };
                mark_failed(
                    &Span::current(),
                    failure.fault.name(),
                    &self.shared.setup.secrets.redact(&failure.to_string()),
                );
                Err(failure)
            }
        }
    }

    async fn exchange(&self, line: &str, state: &mut State) -> Result<String, Fault> {
        let spec = &self.shared.adapters[self.index];
        let mut stopping = self.shared.stopping.subscribe();
        if *stopping.borrow() {
            return Err(Fault::Stopped);
        }
        let connection = match &mut state.connection {
            Some(connection) => connection,
            vacant => vacant.insert(spec.transport.connect(&self.shared.root, &self.shared.setup.tracing.context())?),
        };
        let deadline = spec.clock.sleep(spec.timeout);
        tokio::select! {
            biased;
            reply = connection.exchange(line) => reply,
            () = deadline => Err(Fault::Timeout(spec.timeout)),
            _ = stopping.changed() => Err(Fault::Stopped),
        }
    }

    async fn close(&self, state: &mut State, failed: bool) -> Teardown {
        let Some(mut connection) = state.connection.take() else { return Teardown::default() };
        let teardown = connection.close(failed).await;
        tracing::debug!(adapter = self.name(), exit = ?teardown.exit, "closed");
        self.shared.record(|| Entry::Closed { adapter: self.name(), teardown: teardown.clone() });
        teardown
    }
}
