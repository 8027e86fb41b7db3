//! The adapter actor: owns one connection, and fails with it so that its supervisor can restart it.

use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use serde_json::json;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::Shared;
use super::message::{Call, ToAdapter, ToSelection};
use crate::failure::{Failure, Fault, Teardown};
use crate::protocol::Request;
use crate::protocol::dialect::{Decoder, Dialect};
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
    /// The line with which the adapter shook hands, for all who ask later.
    handshake: Option<String>,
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
            ToAdapter::Ask { call, span, waiting } => {
                drop(waiting);
                self.answer(&call, state).instrument(span).await?;
                let outside_root = std::mem::take(&mut state.outside_root);
                let _ = self.supervisor.cast(ToSelection::Answered { adapter: self.index, outside_root });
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

    async fn answer(&self, call: &Call, state: &mut State) -> Result<(), Failure> {
        if state.handshake.is_none() {
            let request = Request::Handshake(self.shared.setup.handshake.clone());
            let decode = |decoder: &mut Decoder, line: &str| Ok((decoder.handshake(line)?, line.to_owned()));
            let (handshake, line) = self.ask(&request, decode, state).await?;
            self.shared.dialects.insert(self.index, Dialect::of(&handshake));
            state.handshake = Some(line);
        }
        match (&call.request, &state.handshake) {
            (Request::Handshake(_), Some(line)) => match (call.deliver)(&mut Decoder::new(&self.shared.root), line) {
                Ok(()) => Ok(()),
                Err(fault) => Err(self.fail(&call.request, fault, state).await),
            },
            _ => self.ask(&call.request, &call.deliver, state).await,
        }
    }

    #[tracing::instrument(name = "work", skip_all, fields(otel.name = state.connection.is_none().then(|| format!("start {}", self.name())), tamiz.adapter = self.name(), error.type = Empty, otel.status_description = Empty))]
    async fn ask<T>(
        &self,
        request: &Request,
        decode: impl Fn(&mut Decoder, &str) -> Result<T, Fault>,
        state: &mut State,
    ) -> Result<T, Failure> {
        let mut sent = json!(request);
        let context = self.shared.setup.tracing.context();
        if !context.is_empty() {
            sent["trace"] = json!(context);
        }
        let line = self.exchange(&sent.to_string(), state).await;
        self.shared.record(|| Entry::Exchange { adapter: self.name(), request: sent, reply: line.clone() });
        let mut decoder = Decoder::new(&self.shared.root);
        let reply = line.and_then(|line| decode(&mut decoder, &line));
        state.outside_root.extend(decoder.outside);
        match reply {
            Ok(reply) => Ok(reply),
            Err(fault) => Err(self.fail(request, fault, state).await),
        }
    }

    async fn fail(&self, request: &Request, fault: Fault, state: &mut State) -> Failure {
        let teardown = self.close(state, true).await;
        let failure = Failure { adapter: self.name(), command: request.command(), fault, teardown };
        mark_failed(&Span::current(), failure.fault.name(), &self.shared.setup.secrets.redact(&failure.to_string()));
        failure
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
