//! What each command does, without flags and without printing.

pub mod audit;
pub mod base;
pub mod check;
pub mod edits;
pub mod environment;
pub mod pass_cache;
pub mod project;
pub mod query;
pub mod saved_plan;
pub mod session;
pub mod sparse;
