//! The engine of tamiz: the adapter protocol, its transports, the supervised actors, selection
//! and execution. It knows no language, no git, no database and no terminal.
//!
//! To embed it, implement [`Adapter`], serve it through [`Direct`] and ask an [`Engine`]:
//!
//! ```
#![doc = include_str!("../examples/embed.rs")]
//! ```

mod actor;
mod adapter;
mod clock;
mod engine;
mod event;
mod excerpt;
mod failure;
mod patterns;
mod plan;
mod process;
pub mod protocol;
mod run;
mod secrets;
mod select;
mod trace;
mod transport;

pub use adapter::{Adapter, AdapterResult, serve};
pub use clock::Clock;
pub use engine::{AdapterSpec, Engine, EngineError};
pub use plan::{AdapterReport, Fallback, Plan, Reason, ReasonKind, Selected, SuiteReport};
pub use select::Query;
pub use transport::{Direct, Subprocess, Transport};

/// What the `tamiz` binary needs beyond the embedding API. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::engine::Setup;
    pub use crate::event::{Event, Events};
    pub use crate::excerpt::cap_messages;
    pub use crate::failure::{Failure, Fault};
    pub use crate::patterns::Patterns;
    pub use crate::process::{Exit, orphans};
    pub use crate::protocol::conformance::{Finding, Verdict, check_adapter};
    pub use crate::protocol::schema::schemas;
    pub use crate::run::{
        Problem, Receipt, RunOptions, RunOutcome, RunRecord, RunnerRecord, RunnerSettings, Shadow, Shard, Step,
        TestResult, Tier, merge, shards_for,
    };
    pub use crate::secrets::Secrets;
    pub use crate::select::{History, LearnedEdge, Rule, Rules, Suite, TestHistory};
    pub use crate::trace::{FinishedRunner, TraceContext, Tracing, Untraced};
    pub use crate::transport::transcript::{Recorder, Transcript};
}
