//! One module for each command, or family of commands: flags in, workflow, report out.

mod audit;
mod authoring;
mod check;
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
mod view;
mod watch;

use anyhow::{Context, Result};

use crate::cli::{Cli, Command};
use crate::report::Console;
use crate::{Status, adapters, repeatable};

pub fn dispatch(cli: Cli, console: &Console) -> Result<Status> {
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
        Command::Adapter { name } => adapters::serve(&name).map(|()| Status::Success),
        Command::Isolate { command } => repeatable::network::isolate(&command).map(|()| Status::Success),
    }
}
