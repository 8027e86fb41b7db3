//! Plans, runs and events, as a person or a CI engine reads them.

mod console;
pub mod estimate;
pub mod github;
pub mod graph;
pub mod html;
pub mod junit;
pub mod plan;
pub mod progress;
pub mod run;
pub mod timeline;

use anyhow::Result;
use serde::Serialize;

pub use console::{Console, Palette, Settings, Style};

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
