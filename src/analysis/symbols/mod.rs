//! Selection by name: summaries of files, their differences, and the graph of definitions.
//!
//! A language supplies a `Syntax`, which summarizes one file, and a `Resolver`, which says what a name means.

pub mod compare;
pub mod effects;
mod explain;
pub mod graph;
pub mod linker;
mod loaders;
pub mod models;
pub mod propagate;
pub mod reach;
pub mod resolve;
pub mod store;
pub mod summary;
