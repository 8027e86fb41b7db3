//! The binary, driven against real repositories and real test runners.

#[macro_use]
mod support;

mod adapter_faults;
mod authoring;
mod bases;
mod caches;
mod check;
mod compiled;
mod configuration;
mod dotnet;
mod environments;
mod git;
mod manual;
mod names;
mod narrowing;
mod outputs;
mod polyglot;
mod python;
mod receiver;
mod recorded;
mod released;
mod repeatable;
mod report;
mod scheduling;
mod shards;
mod shared_servers;
mod sharing;
mod store;
mod suites;
mod telemetry;
mod testaruda;
mod transports;
mod version_bumps;
mod watch;
