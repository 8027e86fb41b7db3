//! The `tamiz` command. To embed selection in another program, use the `tamiz-actors` crate.

mod adapters;
mod analysis;
mod ci;
mod cli;
mod commands;
mod config;
mod formats;
mod repeatable;
mod repo;
mod report;
mod store;
mod telemetry;
mod workflow;

use std::process::ExitCode;

use clap::Parser;

/// The exit statuses, which other programs rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Success = 0,
    Failed = 1,
    BadInput = 2,
    Incomplete = 3,
    RunEverything = 10,
    NothingToRun = 20,
}

/// Runs the command that the process's arguments name. It changes the environment, so call it before starting a thread.
pub fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    // SAFETY: No thread has been started yet.
    unsafe { repo::git::leave_hook(cli.global.directory.as_deref().unwrap_or(".".as_ref())) };
    let console = report::Console::new(&cli.global);
    let telemetry =
        telemetry::Telemetry::start(&console, matches!(cli.command, cli::Command::Run(_) | cli::Command::Watch(_)));
    let status = commands::dispatch(cli, &console).unwrap_or_else(|error| {
        let status = if error.is::<workflow::interrupt::Interrupted>() { Status::Incomplete } else { Status::BadInput };
        console.error(&format!("{error:#}"));
        status
    });
    telemetry.finish(&console);
    ExitCode::from(status as u8)
}
