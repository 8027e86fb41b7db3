//! Reads a runner's report files, and finds what is unreadable in them before a language passes it over.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{coverage, xml};
use crate::repo::{files, paths};

const LARGEST: u64 = 256 << 20;

/// The text of a report, with what its parser would refuse in a message replaced. Else why there is none.
pub fn read(path: &str) -> Result<String, String> {
    let text = files::decode_text(files::read_up_to(path, LARGEST).map_err(|error| error.to_string())?);
    let repaired = if is_xml(path) { without_control_characters(&text) } else { without_lone_surrogates(&text) };
    Ok(match repaired {
        Cow::Owned(repaired) => repaired,
        Cow::Borrowed(_) => text,
    })
}

/// Whether results are read from this file. A report folder also holds logs, recordings and coverage.
pub fn holds_results(path: &str) -> bool {
    let is_known = is_xml(path) || matches!(paths::extension(path), "json" | "jsonl" | "");
    is_known && !coverage::is_report(path)
}

fn is_xml(path: &str) -> bool {
    matches!(paths::extension(path), "xml" | "trx")
}

/// Why a part of the report cannot be parsed. An empty one is no fault: its tests simply have no results.
pub fn fault(path: &str, text: &str) -> Option<String> {
    if text.trim().is_empty() {
        return None;
    }
    if is_xml(path) {
        return xml::document(text).err().map(|error| error.to_string());
    }
    if paths::extension(path).is_empty() && !text.starts_with('{') {
        return None;
    }
    let whole = serde_json::from_str::<IgnoredAny>(text).err()?;
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let (_, number) = lines.find(|(line, _)| serde_json::from_str::<Value>(line).is_err())?;
    Some(if number == 1 { whole.to_string() } else { format!("line {number} is not JSON") })
}

/// Passes over the lines that are not JSON. For a report file, `fault` has already counted those against the run.
pub fn json_lines(text: &str) -> impl Iterator<Item = Value> {
    text.lines().filter_map(|line| serde_json::from_str(&without_lone_surrogates(line)).ok())
}

/// JavaScript and Python write half of a surrogate pair as an escape, which a Rust string cannot hold.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut repaired, mut next) = (Cow::Borrowed(json), 0);
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => at + 12,
            Some(0xd800..0xe000) => {
                repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    repaired
}

/// XML forbids them, yet runners copy them from a test's output.
fn without_control_characters(xml: &str) -> Cow<'_, str> {
    let is_forbidden = |c: char| (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    if xml.contains(is_forbidden) { xml.replace(is_forbidden, "\u{fffd}").into() } else { xml.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let lines: Vec<_> = json_lines(r#"["\ud83d", "\ud83d\ude00", "\ude00\ud83d!", "\\ud83d"]"#).collect();
        assert_eq!(lines, [serde_json::json!(["\u{fffd}", "😀", "\u{fffd}\u{fffd}!", "\\ud83d"])]);
    }

    #[test]
    fn a_report_that_is_cut_short_has_a_fault() {
        assert_eq!(fault("events.jsonl", "{}\n\n{}\n"), None);
        assert_eq!(fault("report.json", "{\n}\n"), None);
        assert_eq!(fault("events.jsonl", "{}\n{\"id\n{}\n").as_deref(), Some("line 2 is not JSON"));
        assert!(fault("report", "{\n\"tests\": [").is_some());
        assert!(fault("TEST-a.xml", "<testsuite><testcase").is_some());
    }
}
