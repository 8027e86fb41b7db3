//! Evidence from recorded runs, and when it still holds.

mod evidence;
mod memos;
mod recording;

pub use evidence::EvidenceChecker;
pub use recording::{Case, Observed, Seen, record};
