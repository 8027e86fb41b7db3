//! One module for each command, or family of commands: flags in, workflow, report out.

mod audit;
mod authoring;
mod check;
mod cli;
mod estimate;
mod explain;
mod flags;
mod generate;
mod history;
mod observer;
mod outputs;
mod run;
mod select;
mod setup;
mod stale;
mod text;
mod trace;
mod view;
mod watch;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::adapters::{self, tracer};
use crate::repo::git;
use crate::report::{Console, Settings};
use crate::telemetry::{Telemetry, logs};
use crate::workflow::interrupt::Interrupted;
use crate::workflow::repeatable;
use cli::{Cli, Command, Format, Global};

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
    let cli = Cli::parse();
    // The tracer forks, and ends as its command does.
    if let Command::TraceFiles { root, git, output, inbox, report, command } = cli.command {
        let ended = tracer::trace(tracer::Request { root, git_folders: git, output, inbox, reports: report, command });
        return ExitCode::from(ended.unwrap_or_else(|error| {
            console(&cli.global).error(&format!("{error:#}"));
            Status::BadInput as u8
        }));
    }
    // SAFETY: No thread has been started yet.
    unsafe { git::leave_hook(cli.global.directory.as_deref().unwrap_or(".".as_ref())) };
    let console = console(&cli.global);
    let keeps_timeline = matches!(cli.command, Command::Run(_) | Command::Watch(_));
    let (telemetry, warnings) = Telemetry::start(cli.global.log_format == Format::Json, keeps_timeline);
    warnings.iter().for_each(|warning| console.warning(warning));
    let status = dispatch(cli, &console).unwrap_or_else(|error| {
        console.error(&format!("{error:#}"));
        if error.is::<Interrupted>() { Status::Incomplete } else { Status::BadInput }
    });
    telemetry.finish().iter().for_each(|warning| console.warning(warning));
    ExitCode::from(status as u8)
}

fn console(global: &Global) -> Console {
    Console::new(Settings {
        json: global.json || global.format == Format::Json,
        log: (global.log_format == Format::Json).then_some(logs::write),
        color: global.color,
        quiet: global.quiet,
        verbose: global.verbose > 0,
    })
}

fn dispatch(cli: Cli, console: &Console) -> Result<Status> {
    if let Some(directory) = &cli.global.directory {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot enter {}, given with -C", directory.display()))?;
    }
    let stale = stale::StaleOutputs::of(&cli.command);
    execute(cli.command, console).inspect_err(|_| stale.remove())
}

fn execute(command: Command, console: &Console) -> Result<Status> {
    match command {
        Command::Select(args) => select::select(&args, console),
        Command::Matrix(args) => select::matrix(&args, console),
        Command::Run(args) => run::run(&args, console),
        Command::Merge(args) => run::merge(&args, console),
        Command::Explain(args) => explain::explain(&args, console),
        Command::Estimate(args) => estimate::estimate(&args, console),
        Command::Report(args) => view::report(&args, console),
        Command::Graph(args) => view::graph(&args, console),
        Command::Audit(args) => audit::audit(&args, console),
        Command::Watch(args) => watch::watch(&args, console),
        Command::Check(args) => check::check(&args, console),
        Command::Doctor => setup::doctor(console),
        Command::Lock => setup::lock(console),
        Command::Init => setup::init(console),
        Command::Generate { what } => generate::generate(what, console),
        Command::Stats => history::stats(console),
        Command::Store(command) => history::transfer(&command, console),
        Command::CheckAdapter(args) => authoring::check_adapter(&args, console),
        Command::Schema { name } => authoring::schema(&name, console),
        Command::Adapter { name, suite, prefix } => {
            adapters::serve(&name, suite.as_deref(), &prefix).map(|()| Status::Success)
        }
        Command::Isolate { command } => repeatable::network::isolate(&command).map(|()| Status::Success),
        Command::TraceFiles { .. } => anyhow::bail!("the tracer must start before anything else"),
    }
}
