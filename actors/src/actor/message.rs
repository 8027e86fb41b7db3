//! What the actors send each other.

use std::sync::Arc;

use ractor::RpcReplyPort;
use tracing::Span;

use crate::plan::Plan;
use crate::protocol::{Reply, Request};
use crate::select::{Answer, Query};

pub(crate) enum ToAdapter {
    Ask { request: Arc<Request>, span: Span, waiting: Option<Span> },
    Close(RpcReplyPort<()>),
}

pub(crate) enum ToSelection {
    Select(Box<Query>, RpcReplyPort<Plan>),
    Gathered(Vec<Answer>),
    Ask { adapter: usize, pending: Pending },
    Answered { adapter: usize, reply: Reply, outside_root: Vec<String> },
    BackoffOver { adapter: usize },
}

pub(crate) struct Pending {
    pub request: Arc<Request>,
    pub span: Span,
    /// Open until an adapter actor takes the request up.
    pub waiting: Option<Span>,
    pub reply: RpcReplyPort<Result<Reply, String>>,
    pub restarts: u32,
}
