//! Serves a language as an adapter. A language supplies facts; this code turns them into the protocol's answers.

pub mod faults;
mod items;
mod language;
mod listing;
pub mod measure;
pub mod nesting;
pub mod options;
mod plain_host;
pub mod prefix;
mod programs;
mod run;
mod selection;
pub mod server;
mod snapshot;
#[cfg(test)]
pub mod testing;
pub mod tools;

pub use items::{step_item, suite_item, test_item, unclaimed_item};
pub use language::{Change, Language, setting};
pub use programs::{answer_of, find_on_path, invocation, is_on_path, variable, version_of, words};
pub use run::{Run, RunRequest, Scratch};
