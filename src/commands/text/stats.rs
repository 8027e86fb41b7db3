//! `tamiz stats`, for a person.

use std::fmt::Write;

use crate::report::{clean, count, duration};
use crate::store::Stats;

pub fn text(stats: &Stats) -> String {
    if stats.runs == 0 {
        return "The history has no run yet; `tamiz run` adds one.\n".into();
    }
    let mut text = format!("Runs           {}\n", stats.runs);
    let _ = writeln!(
        text,
        "Selected       {:.0}% of tests",
        100.0 * stats.tests_selected as f64 / stats.tests_known.max(1) as f64
    );
    let _ = writeln!(text, "Time saved     {}", duration(stats.saved_ms));
    if stats.shadow_runs > 0 {
        let _ = writeln!(
            text,
            "Shadow runs    {}, which would have saved {}",
            stats.shadow_runs,
            duration(stats.shadow_saved_ms)
        );
    }
    let _ = writeln!(text, "Widened        {:.0}% of runs", 100.0 * stats.fallback_rate);
    let _ = writeln!(text, "Misses         {}", stats.misses.len());
    let runs = |runs: u64| count(runs as usize, "run");
    let sections: [(&str, Vec<_>); 3] = [
        ("Missed by selection", stats.misses.iter().map(|test| (runs(test.runs), &test.id)).collect()),
        ("Flakiest", stats.flakiest.iter().map(|test| (runs(test.runs), &test.id)).collect()),
        ("Slowest", stats.slowest.iter().map(|test| (duration(test.duration_ms), &test.id)).collect()),
    ];
    for (heading, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        let _ = writeln!(text, "\n{heading}");
        text.extend(rows.iter().map(|(amount, id)| format!("  {amount:>8}  {}\n", clean(id))));
    }
    text
}
