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
mod conformance;
mod engine;
mod error;
mod event;
mod excerpt;
mod failure;
mod patterns;
mod plan;
mod prefix;
mod process;
pub mod protocol;
mod record;
mod replay;
mod run;
mod schema;
mod secrets;
mod select;
mod setup;
mod shard;
mod spec;
mod trace;
mod transport;

pub use adapter::{Adapter, AdapterResult, serve};
pub use clock::Clock;
pub use engine::Engine;
pub use error::EngineError;
pub use plan::{AdapterReport, Fallback, Plan, Reason, ReasonKind, Selected, SuiteReport};
pub use select::Query;
pub use spec::AdapterSpec;
pub use transport::{Direct, Subprocess, Transport};

/// What the `tamiz` binary needs beyond the embedding API. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::conformance::{Finding, Verdict, check_adapter};
    pub use crate::event::{Event, Events};
    pub use crate::excerpt::cap_messages;
    pub use crate::failure::{Failure, Fault};
    pub use crate::patterns::Patterns;
    pub use crate::prefix::Inside;
    pub use crate::process::{Exit, orphans};
    pub use crate::record::{Problem, Receipt, RunOutcome, RunRecord, RunnerRecord, Shadow, Step, TestResult, Tier};
    pub use crate::replay::Transcript;
    pub use crate::run::{RunOptions, RunnerSettings, merge, shards_for};
    pub use crate::schema::schemas;
    pub use crate::secrets::Secrets;
    pub use crate::select::{EdgeRule, History, LearnedEdge, Rule, Rules, Suite, TestHistory};
    pub use crate::setup::Setup;
    pub use crate::shard::Shard;
    pub use crate::trace::{FinishedRunner, TraceContext, Tracing, Untraced};
    pub use crate::transport::transcript::Recorder;
}
