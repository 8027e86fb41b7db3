//! What each command does, without flags and without printing.

pub mod audit;
mod base;
pub mod check;
pub mod check_adapter;
mod ci;
pub mod doctor;
pub mod documents;
mod edits;
pub mod environment;
pub mod explain;
pub mod history;
pub mod init;
pub mod interrupt;
pub mod merge;
pub mod observer;
pub mod options;
mod pass_cache;
pub mod project;
pub mod query;
pub mod repeatable;
pub mod run;
pub mod saved_plan;
pub mod select;
mod session;
mod sparse;
mod targets;
pub mod watch;
