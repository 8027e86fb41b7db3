//! Everything that a person or a CI engine reads. Results go to stdout, all else to stderr.

pub mod check;
pub mod doctor;
pub mod github;
pub mod graph;
pub mod html;
pub mod junit;
pub mod plan;
pub mod progress;
pub mod run;
pub mod stats;
pub mod timeline;

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::ColorChoice;
use serde::Serialize;

use crate::ci;
use crate::cli::{Format, Global};
use crate::telemetry::logs;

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

pub struct Console {
    pub json: bool,
    pub json_logs: bool,
    pub quiet: bool,
    pub verbose: bool,
    pub out: Palette,
    pub err: Palette,
    /// Whether stderr can show a line that redraws itself.
    pub live: bool,
}

impl Console {
    pub fn new(global: &Global) -> Self {
        let capable = ci::variable("TERM").is_none_or(|term| term != "dumb");
        let palette = |is_terminal: bool| match global.color {
            ColorChoice::Auto => Palette(is_terminal && capable && ci::variable("NO_COLOR").is_none()),
            choice => Palette(choice == ColorChoice::Always),
        };
        let json_logs = global.log_format == Format::Json;
        Self {
            json_logs,
            json: global.json || global.format == Format::Json,
            quiet: global.quiet,
            verbose: global.verbose > 0,
            out: palette(io::stdout().is_terminal()),
            err: Palette(palette(io::stderr().is_terminal()).0 && !json_logs),
            live: io::stderr().is_terminal() && capable && !global.quiet && !json_logs,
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
        if self.json_logs { logs::write(level, text) } else { self.verbatim(&format!("{label}{text}\n")) }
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

pub fn json(document: &impl Serialize) -> Result<String> {
    // CI logs take `##[` for a command wherever it stands. It can only be inside a string, where this escape means the same.
    Ok(serde_json::to_string_pretty(document)?.replace("##[", "##\\u005b") + "\n")
}

/// Text from a repository or an adapter, on one line, unable to steer a terminal or a CI log.
pub fn clean(text: &str) -> String {
    let is_steering = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut cleaned = String::with_capacity(text.len());
    for c in text.chars() {
        if is_steering(c) { cleaned.extend(c.escape_default()) } else { cleaned.push(c) }
    }
    if cleaned.trim_start().starts_with("::") {
        cleaned = cleaned.replacen("::", "\\::", 1);
    }
    cleaned.replace("##[", "##\\[").replace("##vso[", "##vso\\[")
}

/// The lines of a runner's output, without its colours.
pub fn clean_lines(output: &str) -> Vec<String> {
    let plain = |line: &str| strip_ansi_escapes::strip_str(line.replace('\t', "    "));
    output.trim_matches('\n').lines().map(|line| clean(plain(line).trim_end())).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{:.1} s", ms as f64 / 1000.0),
        _ => humantime::format_duration(std::time::Duration::from_secs(ms / 1000)).to_string(),
    }
}
