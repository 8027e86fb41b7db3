//! From a change to the tests that it can affect. This code knows no language and starts no process.

pub mod files;
pub mod recordings;
pub mod symbols;
