//! Protocol 1: one JSON object a line, in each direction.
//!
//! Fields marked *extension* are optional additions that a plain protocol-1 peer can ignore.
//! Releases add such fields, so build these types with `..Default::default()`.

pub(crate) mod dialect;
mod finished_run;
mod list;
mod measure;
pub(crate) mod question;
mod reply;
mod request;
mod signals;

pub use finished_run::*;
pub use list::*;
pub use measure::*;
pub use reply::*;
pub use request::*;
pub use signals::*;

/// The protocol version that both ends must speak.
pub const VERSION: u64 = 1;
/// The weight of an edge that is certain, in parts per million.
pub const CERTAIN: u32 = 1_000_000;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
