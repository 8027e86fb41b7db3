//! Evidence from recorded runs, and what it says of a change.

mod checker;
mod data;
mod drift;
mod evidence;
mod footprint;
mod observed;
mod upgrade;
mod writer;

pub use checker::{Change, EvidenceChecker, Surroundings};
pub use evidence::{Case, Ending};
pub use observed::{Observed, Seen};
pub use writer::record;
