//! The rows of a check, for a person.

use std::fmt::Write;

use crate::report::{Console, Style, clean, count};
use crate::workflow::check::row::{Row, Verdict};

const OFFENDERS_SHOWN: usize = 10;

pub fn text(rows: &[Row], console: &Console) -> String {
    let width = rows.iter().map(|row| row.target.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for row in rows.iter().filter(|row| !console.quiet || row.outcome > Verdict::Pass) {
        let (style, word) = match row.outcome {
            Verdict::Pass => (Style::Green, "pass   "),
            Verdict::Warn => (Style::Yellow, "warn   "),
            Verdict::Missing => (Style::Yellow, "MISSING"),
            Verdict::Fail => (Style::Red, "FAIL   "),
        };
        let figure = |(name, value): (&&str, &Option<f64>)| {
            let budget = row.budget.get(name).map(|budget| format!(" (budget {budget})")).unwrap_or_default();
            format!("{name} {}{budget}", value.map_or_else(|| "none".into(), |value| value.to_string()))
        };
        let details: Vec<_> = row.measurement.iter().map(figure).chain(row.message.clone()).collect();
        let _ = writeln!(
            text,
            "{} {:<width$}  {:<10}  {}",
            console.out.paint(style, word),
            clean(&row.target),
            row.signal.as_str(),
            clean(&details.join(", "))
        );
        let shown = if console.verbose { usize::MAX } else { OFFENDERS_SHOWN };
        for offender in row.offenders.iter().take(shown) {
            let line = offender.line.map(|line| format!(":{line}")).unwrap_or_default();
            let _ = writeln!(text, "  {}", clean(&format!("{}{line}: {}", offender.path, offender.message)));
        }
        text.extend(
            (row.offenders.len() > shown)
                .then(|| format!("  and {} more; -v lists them\n", row.offenders.len() - shown)),
        );
        text.extend(row.offenders.first().map(|first| {
            format!("  {}\n", console.out.paint(Style::Dim, &clean(&format!("to check one again: {}", first.recheck))))
        }));
    }
    let number = |verdict| rows.iter().filter(|row| row.outcome == verdict).count();
    match rows {
        [] => "No target is affected; --all checks every one.\n".into(),
        _ => format!(
            "{text}{}: {} failed, {} missing, {} with warnings.\n",
            count(rows.len(), "check"),
            number(Verdict::Fail),
            number(Verdict::Missing),
            number(Verdict::Warn)
        ),
    }
}
