//! The plan, for a person and for a script.

use std::collections::BTreeSet;
use std::fmt::Write;

use tamiz_actors::internal::Shard;
use tamiz_actors::{Fallback, Plan, Reason, ReasonKind, Selected};

use super::{Console, Palette, Style, clean, count, duration};
use crate::cli::Listing;

/// How many tests `run` names before it starts them, unless it is verbose.
const ANNOUNCED: usize = 15;
const WIDEST_COLUMN: usize = 60;

pub fn text(plan: &Plan, console: &Console) -> String {
    let shown = if console.quiet { 0 } else { usize::MAX };
    body(plan, shown, console.verbose, console.out)
}

/// Tells, on stderr, what `run` is about to do.
pub fn announce(plan: &Plan, shard: Option<Shard>, console: &Console) {
    plan.warnings.iter().for_each(|warning| console.warning(warning));
    let shown = if console.verbose { usize::MAX } else { ANNOUNCED };
    console.progress(body(plan, shown, console.verbose, console.err).trim_end());
    if let Some(shard) = shard {
        console.progress(&format!("Running shard {shard} of them."));
    }
}

fn body(plan: &Plan, shown: usize, verbose: bool, palette: Palette) -> String {
    let mut text = format!("{}\n", against(plan));
    let chosen: Vec<_> = plan.selected.iter().filter(|test| !test.is_shadow()).collect();
    let width = chosen
        .iter()
        .take(shown)
        .map(|test| test.id.chars().count())
        .filter(|width| *width <= WIDEST_COLUMN)
        .max()
        .unwrap_or(0);
    for test in chosen.iter().take(shown) {
        let mut id = clean(&test.id);
        let mut spared = Some(test.skipped_cases.len())
            .filter(|cases| *cases > 0)
            .map(|cases| format!("; skips {}", count(cases, "case")));
        for reason in test.reasons.iter().take(if verbose { usize::MAX } else { 1 }) {
            let _ = writeln!(
                text,
                "  {:<width$}  {}",
                std::mem::take(&mut id),
                palette.paint(
                    Style::Dim,
                    &(if verbose { reason_text(reason) } else { short_reason(reason) }
                        + &spared.take().unwrap_or_default())
                )
            );
        }
    }
    if shown > 0 && chosen.len() > shown {
        let _ = writeln!(text, "  and {} more; -v lists them", chosen.len() - shown);
    }
    for fallback in &plan.fallbacks {
        let _ = writeln!(text, "{}", palette.paint(Style::Yellow, &fallback_text(fallback)));
    }
    if let Some(first) = plan
        .unreached
        .get(..plan.unreached.len().min(if verbose { usize::MAX } else { 5 }))
        .filter(|first| !first.is_empty())
    {
        let more = if plan.unreached.len() > first.len() {
            format!(" and {} more", plan.unreached.len() - first.len())
        } else {
            String::new()
        };
        let _ = writeln!(text, "No test reaches {}{more}", clean(&first.join(", ")));
    }
    if chosen.is_empty() && !plan.inert.is_empty() {
        let more = if plan.inert.len() > 1 { format!(" and {} more", plan.inert.len() - 1) } else { String::new() };
        let _ = writeln!(text, "Inert: {}{more}", clean(&plan.inert[0]));
    }
    text + &palette.paint(Style::Bold, &share(plan)) + "\n"
}

/// The size of the change, and the base that was used.
pub fn against(plan: &Plan) -> String {
    let changed = count(plan.changed.len(), "file");
    match (&plan.base, &plan.base_name) {
        (Some(commit), Some(name)) => clean(&format!("{changed} changed since {name} ({commit:.10})")),
        _ if plan.changed.is_empty() => "No base to compare with".into(),
        _ => format!("{changed} taken as changed"),
    }
}

pub fn share(plan: &Plan) -> String {
    let place = |test: &'_ Selected| if test.file.is_empty() { test.id.clone() } else { test.file.clone() };
    let files: BTreeSet<_> = plan.selected.iter().filter(|test| !test.is_shadow()).map(place).collect();
    let mut share = format!("Selected {} of {}", files.len(), count(plan.total_files, "test file"));
    if plan.skipped_ms > 0 {
        let _ = write!(share, ", skipping about {}", duration(plan.skipped_ms));
    }
    if plan.shadow {
        share.push_str("; this shadow run runs them all");
    }
    share + "."
}

/// With only the start of a long chain.
fn short_reason(reason: &Reason) -> String {
    let text = reason_text(reason);
    text.match_indices(" → ").nth(3).map_or(text.clone(), |(at, _)| format!("{} → …", &text[..at]))
}

pub fn reason_text(reason: &Reason) -> String {
    let path = reason.path.as_deref().unwrap_or_default();
    let files = || std::iter::once(path).chain(reason.via.iter().map(String::as_str)).collect();
    let chain = || {
        if reason.definitions.is_empty() { files() } else { without_repeated_files(&reason.definitions) }.join(" → ")
    };
    clean(&match reason.kind {
        ReasonKind::Changed => "changed".into(),
        ReasonKind::Static => format!("depends on {}", chain()),
        ReasonKind::Runtime => format!("a recorded run used {}", chain()),
        ReasonKind::Rule => format!("a rule runs it when {path} changes"),
        ReasonKind::Failed => "failed last time".into(),
        ReasonKind::AlwaysRun => "always_run names it".into(),
        ReasonKind::Fallback if !path.is_empty() => format!("may depend on {}", chain()),
        ReasonKind::Fallback => "the selection was widened".into(),
        _ => "everything was asked for".into(),
    })
}

/// Names a definition alone where the one before it is in the same file.
fn without_repeated_files(definitions: &[String]) -> Vec<&str> {
    let mut file = "";
    let mut shorten = |definition| {
        let (own, name) = str::rsplit_once(definition, "::").unwrap_or((definition, definition));
        if std::mem::replace(&mut file, own) == own { name } else { definition }
    };
    definitions.iter().map(|definition| shorten(definition.as_str())).collect()
}

pub fn fallback_text(fallback: &Fallback) -> String {
    let scope = match (&fallback.adapter, &fallback.component) {
        (_, Some(component)) if component == "." => "the root package and its dependents".into(),
        (_, Some(component)) => format!("{component} and its dependents"),
        (Some(adapter), None) => format!("all tests of adapter {adapter}"),
        (None, None) => "everything".into(),
    };
    clean(&format!("Widened to {scope}: {}", fallback.reason))
}

pub fn list(plan: &Plan, listing: Listing, null: bool) -> String {
    let entries: BTreeSet<_> = plan
        .selected
        .iter()
        .map(|test| match listing {
            Listing::Tests => &test.id,
            Listing::Files => &test.file,
            Listing::Components => &test.component,
        })
        .collect();
    let line = |entry: &String| if null { format!("{entry}\0") } else { clean(entry) + "\n" };
    entries.into_iter().filter(|entry| !entry.is_empty()).map(line).collect()
}
