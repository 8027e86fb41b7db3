//! From a change to the tests that it can affect. This code knows no language and starts no process.

mod chain;
pub mod files;
pub mod fingerprint;
pub mod recordings;
pub mod select;
mod sources;
pub mod symbols;
