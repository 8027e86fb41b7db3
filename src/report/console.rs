//! The two streams: results go to stdout, all else to stderr.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::ColorChoice;
use serde::Serialize;

use super::{clean, json};
use crate::repo::env;

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// Whether one stream takes colour.
#[derive(Clone, Copy, Default)]
pub struct Palette(bool);

impl Palette {
    pub fn paint(self, style: Style, text: &str) -> String {
        if self.0 { format!("\x1b[{}m{text}\x1b[0m", style as u8) } else { text.into() }
    }
}

/// Takes a diagnostic's level and its text.
pub type Log = fn(&str, &str);

pub struct Settings {
    pub json: bool,
    /// Writes the diagnostics, if they are not to be plain text.
    pub log: Option<Log>,
    pub color: ColorChoice,
    pub quiet: bool,
    pub verbose: bool,
}

pub struct Console {
    pub json: bool,
    log: Option<Log>,
    pub quiet: bool,
    pub verbose: bool,
    pub out: Palette,
    pub err: Palette,
    /// Whether stderr can show a line that redraws itself.
    pub live: bool,
}

impl Console {
    pub fn new(settings: Settings) -> Self {
        let Settings { json, log, color, quiet, verbose } = settings;
        let capable = env::variable("TERM").is_none_or(|term| term != "dumb");
        let palette = |is_terminal: bool| match color {
            ColorChoice::Auto => Palette(is_terminal && capable && env::variable("NO_COLOR").is_none()),
            choice => Palette(choice == ColorChoice::Always),
        };
        Self {
            json,
            log,
            quiet,
            verbose,
            out: palette(io::stdout().is_terminal()),
            err: Palette(palette(io::stderr().is_terminal()).0 && log.is_none()),
            live: io::stderr().is_terminal() && capable && !quiet && log.is_none(),
        }
    }

    pub fn print(&self, text: &str) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // The reader, such as `head`, has had enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to stdout"),
        }
    }

    /// Prints a command's result in the chosen format.
    pub fn result(&self, document: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.print(&if self.json { json(document)? } else { text() })
    }

    /// Writes to stderr whatever the log format, for a terminal or a CI engine to act on.
    pub fn verbatim(&self, text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// `label` stands before the text where no field can hold the level.
    pub fn note(&self, level: &str, label: &str, text: &str) {
        match self.log {
            Some(log) => log(level, text),
            None => self.verbatim(&format!("{label}{text}\n")),
        }
    }

    pub fn progress(&self, line: &str) {
        if !self.quiet {
            self.note("info", "", line);
        }
    }

    pub fn warning(&self, message: &str) {
        self.note("warning", &(self.err.paint(Style::Yellow, "warning:") + " "), &clean(message));
    }

    pub fn error(&self, message: &str) {
        // The TOML parser points at a line with a drawing of several lines.
        let lines: Vec<_> = message.trim_end().lines().map(clean).collect();
        self.note("error", &(self.err.paint(Style::Red, "error:") + " "), &lines.join("\n"));
    }
}
