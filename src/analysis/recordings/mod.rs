//! Evidence from recorded runs, and when it still holds.

mod checker;
mod evidence;
mod memos;
mod observed;
mod writer;

pub use checker::{EvidenceChecker, Surroundings};
pub use memos::{Habits, Memory};
pub use observed::{Case, Observed, Seen};
pub use writer::record;
