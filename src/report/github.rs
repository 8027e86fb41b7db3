//! The Markdown summary and the annotations that GitHub Actions shows.

use std::fmt::Write;

use tamiz_actors::internal::RunRecord;

use super::plan::{against, fallback_text, share};
use super::run::{label, notable, shadow_line, tally};
use super::{clean, clean_lines, duration};

/// GitHub drops a summary above 1 MiB, and shows few annotations.
const MOST_ENTRIES: usize = 50;
const MOST_LINES: usize = 40;

pub fn summary(record: &RunRecord) -> String {
    let plan = &record.plan;
    let mut text = format!(
        "## tamiz: {}\n\n{} in {}.\n\n",
        record.outcome.as_str(),
        tally(&record.results),
        duration(record.duration_ms)
    );
    let notes = [format!("{}. {}", against(plan), share(plan))]
        .into_iter()
        .chain(plan.fallbacks.iter().take(MOST_ENTRIES).map(fallback_text));
    text.extend(notes.chain(shadow_line(record)).map(|note| format!("- {}\n", escape(&note))));
    let mut entry = |heading: &str, subject: &str, output: &str| {
        let _ = write!(text, "\n**{heading}** {}\n\n", escape(&clean(subject)));
        // An indented block has no closing fence for the output to imitate.
        text.extend(last_lines(output).iter().map(|line| format!("    {line:.300}\n")));
    };
    for problem in record.problems.iter().take(MOST_ENTRIES) {
        entry("PROBLEM", &problem.message, &problem.output);
    }
    let notable = notable(record);
    for result in notable.iter().take(MOST_ENTRIES) {
        entry(label(result), &result.id, result.message.as_deref().unwrap_or_default());
    }
    if notable.len() > MOST_ENTRIES {
        let _ = writeln!(text, "\nAnd {} more.", notable.len() - MOST_ENTRIES);
    }
    text + "\n"
}

/// `prefix` leads from the top of the work tree, where GitHub's paths start, to the root.
pub fn annotations(record: &RunRecord, prefix: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(&clean(text)).replace(':', "%3A").replace(',', "%2C");
    let mut text = String::new();
    for result in notable(record).into_iter().take(MOST_ENTRIES) {
        let level = if result.fails_the_run() { "error" } else { "warning" };
        let message = last_lines(result.message.as_deref().unwrap_or(label(result))).join("\n");
        let _ = writeln!(
            text,
            "::{level} file={},title={}::{}",
            property(&format!("{prefix}{}", result.file)),
            property(&result.id),
            data(&message)
        );
    }
    text.extend(
        record
            .problems
            .iter()
            .take(MOST_ENTRIES)
            .map(|problem| format!("::error title=tamiz::{}\n", data(&clean(&problem.message)))),
    );
    text
}

fn last_lines(output: &str) -> Vec<String> {
    let mut lines = clean_lines(output);
    lines.split_off(lines.len().saturating_sub(MOST_LINES))
}

fn escape(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' | '!' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escaped).collect()
}
