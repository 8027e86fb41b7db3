//! The `tamiz` command. To embed selection in another program, use the `tamiz-actors` crate.

mod adapters;
mod analysis;
mod commands;
mod config;
mod formats;
mod repo;
mod report;
mod store;
mod telemetry;
mod workflow;

pub use commands::main;
