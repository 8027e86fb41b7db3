//! One module for each command, or family of commands.

mod audit;
mod authoring;
mod check;
mod explain;
mod generate;
mod history;
mod run;
mod select;
mod setup;
mod stale;
mod view;
mod watch;

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;

use crate::cli::{Cli, Command};
use crate::repo::state;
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
        Command::Watch(args) => watch::watch(args, console),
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

/// Reads a plan or a run record; `what` says which, and what writes one.
fn read_document<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let name = path.display();
    let text = crate::repo::files::decode_text(std::fs::read(path).with_context(|| format!("cannot read {name}"))?);
    let document: serde_json::Value = serde_json::from_str(&text).with_context(|| format!("{name} is not {what}"))?;
    if document["schema"].as_u64().is_some_and(|schema| schema > 1) {
        bail!("{name} comes from a newer release of tamiz; use the same release on every machine");
    }
    serde_json::from_value(document).with_context(|| format!("{name} is not {what}"))
}

fn read_plan(path: &Path) -> Result<tamiz_actors::Plan> {
    read_document(path, "a plan, as `tamiz select --output` writes it")
}

fn read_record(path: &Path) -> Result<tamiz_actors::internal::RunRecord> {
    read_document(path, "a run record, as `tamiz run --output` writes it")
}

fn write_file(path: &Path, content: &str) -> Result<()> {
    state::replace(path, content.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}
