//! What the actors send each other.

use std::sync::Arc;

use ractor::RpcReplyPort;
use tracing::Span;

use crate::failure::Fault;
use crate::plan::Plan;
use crate::protocol::Request;
use crate::protocol::dialect::Decoder;
use crate::select::{Answer, Query};

/// A request, with the way to whoever waits for its reply. Only they know the reply's type.
pub(crate) struct Call {
    pub request: Request,
    pub deliver: Box<Deliver>,
}

/// Decodes a line and hands it over. The adapter actor calls it, because a bad reply is that actor's failure.
type Deliver = dyn Fn(&mut Decoder, &str) -> Result<(), Fault> + Send + Sync;

pub(crate) enum ToAdapter {
    Ask { call: Arc<Call>, span: Span, waiting: Option<Span> },
    Close(RpcReplyPort<()>),
}

pub(crate) enum ToSelection {
    Select(Box<Query>, RpcReplyPort<Plan>),
    Gathered(Vec<Answer>),
    Ask { adapter: usize, pending: Pending },
    Answered { adapter: usize, outside_root: Vec<String> },
    BackoffOver { adapter: usize },
}

pub(crate) struct Pending {
    pub call: Arc<Call>,
    pub span: Span,
    /// Open until an adapter actor takes the request up.
    pub waiting: Option<Span>,
    /// Told once the reply has been delivered, or the restarts are spent.
    pub done: RpcReplyPort<Result<(), String>>,
    pub restarts: u32,
}
