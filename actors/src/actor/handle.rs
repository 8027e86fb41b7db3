//! How the rest of the engine asks an adapter.

use std::sync::Arc;

use ractor::ActorRef;
use tokio::sync::{mpsc, oneshot};
use tracing::field::Empty;

use super::Shared;
use super::message::{Call, Pending, ToSelection};
use crate::failure::Fault;
use crate::protocol::dialect::Decoder;
use crate::protocol::question::Question;

/// The way to one adapter through its supervisor. An error is final: the restarts are spent.
#[derive(Clone)]
pub(crate) struct AdapterHandle {
    selection: ActorRef<ToSelection>,
    pub adapter: usize,
    name: String,
}

impl AdapterHandle {
    pub fn new(shared: &Shared, selection: &ActorRef<ToSelection>, adapter: usize) -> Self {
        Self { selection: selection.clone(), adapter, name: shared.adapters[adapter].suite.name.clone() }
    }

    pub async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Reply, String> {
        let request = question.request();
        let span = tracing::info_span!("request", otel.name = format!("{} {}", request.command(), self.name), tamiz.adapter = self.name, tamiz.command = request.command(), error.type = Empty, otel.status_description = Empty);
        let waiting = Some(tracing::info_span!(parent: &span, "wait"));
        let (sender, mut replies) = mpsc::unbounded_channel();
        let deliver = Box::new(move |decoder: &mut Decoder, line: &str| {
            // Whoever asked may have given up meanwhile.
            let _ = sender.send(Q::decode(decoder, line)?);
            Ok(())
        });
        let (done, outcome) = oneshot::channel();
        let pending =
            Pending { call: Arc::new(Call { request, deliver }), span, waiting, done: done.into(), restarts: 0 };
        let _ = self.selection.cast(ToSelection::Ask { adapter: self.adapter, pending });
        outcome.await.map_err(|_| Fault::Stopped.to_string())??;
        replies.try_recv().map_err(|_| Fault::Stopped.to_string())
    }
}
