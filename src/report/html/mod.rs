//! One self-contained page for a run, an estimate, or both. Rust writes the data; the script beside this file draws it, as text only.

use serde_json::{Value, json};
use tamiz_actors::internal::{RunRecord, TestResult};

use super::estimate::Estimate;
use super::plan::{against, fallback_text, reason_text, share};
use super::run::{label, shadow_line, tally};
use super::{clean, clean_lines, count, duration, timeline};

pub fn page(record: Option<&RunRecord>, estimate: Option<&Estimate>) -> String {
    // With no `<` in it, the data can neither close its element nor open a comment.
    let [run, chart] =
        [record.map(data), estimate.map(chart)].map(|data| json!(data).to_string().replace('<', "\\u003c"));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>tamiz: {outcome}</title>\n<style>\n{style}</style>\n\
         <main><noscript>{outcome}: {tally}. The details need JavaScript.</noscript></main>\n\
         <script type=\"application/json\" id=\"run\">{run}</script>\n\
         <script type=\"application/json\" id=\"estimate\">{chart}</script>\n<script type=\"module\">\n{script}</script>\n</html>\n",
        outcome = record.map_or("estimate", |record| record.outcome.as_str()),
        tally = record.map_or_else(|| "no run".into(), |record| tally(&record.results)),
        style = include_str!("style.css"),
        script = include_str!("page.mjs"),
    )
}

fn chart(estimate: &Estimate) -> Value {
    let bars = estimate.commits.iter().rev().map(|it| {
        let label = clean(&format!("{:.10} {}: {} of {}", it.commit, it.subject, it.selected, count(it.total, "test")));
        json!({"label": label, "share": it.selected as f64 / it.total.max(1) as f64})
    });
    let causes = estimate.causes.iter().map(|cause| {
        let lines = (!cause.risk.is_empty()).then(|| format!("# Risk: {}\n{}", cause.risk, cause.suggestion));
        json!({"name": clean(&cause.path), "adapter": "", "note": clean(&cause.reason), "output": lines,
            "tag": format!("{:.0}% of tests", cause.share * 100.0)})
    });
    json!({"summary": estimate.summary(), "share": estimate.share, "bars": Vec::from_iter(bars), "causes": Vec::from_iter(causes)})
}

fn data(record: &RunRecord) -> Value {
    let plan = &record.plan;
    let output = |text: &str| clean_lines(text).join("\n");
    let mut results: Vec<_> = record.results.iter().collect();
    results.sort_by_key(|result| std::cmp::Reverse((result.fails_the_run(), result.outcome, result.duration_ms)));
    let result = |result: &TestResult| {
        json!({"name": clean(&result.id), "adapter": clean(&result.adapter), "tag": label(result).to_lowercase(),
            "note": duration(result.duration_ms), "output": result.message.as_deref().map(output)})
    };
    let chosen = plan.selected.iter().filter(|test| !test.is_shadow());
    let mut reasons: Vec<_> = chosen.flat_map(|test| test.reasons.iter().map(move |reason| (reason, test))).collect();
    reasons.sort_by_key(|(reason, _)| (reason.path.is_none(), &reason.path));
    let reasons = reasons.into_iter().map(|(reason, test)| {
        json!({"name": clean(&test.id), "adapter": clean(&test.adapter), "tag": reason.kind, "note": reason_text(reason),
            "group": reason.path.as_deref().map_or_else(|| "Whatever the change".into(), clean)})
    });
    let skipped = record.skipped.iter().flat_map(|(adapter, tests)| {
        tests
            .iter()
            .map(move |id| json!({"name": clean(id), "adapter": clean(adapter), "tag": "unaffected", "note": ""}))
    });
    let failures = plan.adapters.iter().flat_map(|adapter| &adapter.failures);
    let notes = plan.fallbacks.iter().map(fallback_text).chain(failures.chain(&plan.warnings).map(|text| clean(text)));
    let problems = record.problems.iter().map(|problem| {
        json!({"name": clean(&problem.message), "adapter": "", "tag": "problem", "note": "", "output": output(&problem.output)})
    });
    json!({
        "outcome": record.outcome,
        "summary": format!("{} in {}", tally(&record.results), duration(record.duration_ms)),
        "change": format!("{}. {}", against(plan), share(plan)),
        "startedAt": record.started_at,
        "notes": notes.chain(shadow_line(record)).collect::<Vec<_>>(),
        "problems": problems.collect::<Vec<_>>(),
        "timeline": timeline::rows(record.timeline.clone()),
        "results": results.into_iter().map(result).collect::<Vec<_>>(),
        "reasons": reasons.collect::<Vec<_>>(),
        "skipped": skipped.collect::<Vec<_>>(),
    })
}
