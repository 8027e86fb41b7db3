//! How the rest of the engine asks an adapter.

use std::sync::Arc;

use ractor::ActorRef;
use tracing::field::Empty;

use super::Shared;
use super::message::{Pending, ToSelection};
use crate::failure::Fault;
use crate::protocol::{Reply, Request};

/// The way to one adapter through its supervisor. An error is final: the restarts are spent.
#[derive(Clone)]
pub(crate) struct Line {
    selection: ActorRef<ToSelection>,
    pub adapter: usize,
    name: String,
}

impl Line {
    pub fn new(shared: &Shared, selection: &ActorRef<ToSelection>, adapter: usize) -> Self {
        Self { selection: selection.clone(), adapter, name: shared.adapters[adapter].suite.name.clone() }
    }

    pub async fn ask(&self, request: Request) -> Result<Reply, String> {
        let span = tracing::info_span!("request", otel.name = format!("{} {}", request.command(), self.name), tamiz.adapter = self.name, tamiz.command = request.command(), error.type = Empty, otel.status_description = Empty);
        let waiting = Some(tracing::info_span!(parent: &span, "wait"));
        let (reply, answer) = tokio::sync::oneshot::channel();
        let pending = Pending { request: Arc::new(request), span, waiting, reply: reply.into(), restarts: 0 };
        let _ = self.selection.cast(ToSelection::Ask { adapter: self.adapter, pending });
        answer.await.unwrap_or_else(|_| Err(Fault::Stopped.to_string()))
    }
}
