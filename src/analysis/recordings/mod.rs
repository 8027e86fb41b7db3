//! Evidence from recorded runs, and what it says of a change.

mod checker;
mod data;
mod drift;
mod evidence;
mod footprint;
mod observed;
mod surroundings;
mod trace;
mod upgrade;
mod writer;

pub use checker::{Change, EvidenceChecker, unused_recordings};
pub use evidence::{Case, Ending};
pub use observed::{Observed, Seen};
pub use surroundings::{Fingerprints, Surroundings};
pub use trace::{Access, MANIFESTS, States, Trace, Traced, Uses, program};
pub use writer::record;
