//! Files that are made from the definition of the command line.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Status;
use super::cli::{Cli, Generated};
use crate::report::Console;

pub fn generate(what: Generated, console: &Console) -> Result<Status> {
    let (mut command, mut bytes) = (Cli::command(), Vec::new());
    let mut complete = |shell| clap_complete::generate(shell, &mut Cli::command(), "tamiz", &mut bytes);
    match what {
        Generated::Bash => complete(Shell::Bash),
        Generated::Zsh => complete(Shell::Zsh),
        Generated::Fish => complete(Shell::Fish),
        Generated::Man => clap_mangen::Man::new(command).render(&mut bytes)?,
        Generated::Reference => {
            command.build();
            bytes = format!(
                "# Command reference\n\n`tamiz generate reference` writes this page.\n{}",
                sections(&mut command, "tamiz")
            )
            .into();
        }
    }
    console.print(&String::from_utf8_lossy(&bytes))?;
    Ok(Status::Success)
}

fn sections(command: &mut Command, name: &str) -> String {
    // The global options are shown once.
    let is_root = name == "tamiz";
    let help = command
        .clone()
        .mut_args(|arg| if !is_root && (arg.is_global_set() || arg.get_id() == "help") { arg.hide(true) } else { arg })
        .render_help();
    let documented = command.get_subcommands_mut().filter(|inner| inner.get_after_help().is_some());
    let inner: String = documented.map(|inner| sections(inner, &format!("{name} {}", inner.get_name()))).collect();
    format!("\n## {name}\n\n```\n{}\n```\n{inner}", help.to_string().trim_end())
}
