//! The plan, for a person and for a script.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use tamiz_actors::internal::Shard;
use tamiz_actors::{Fallback, Plan, Reason, ReasonKind, Selected, SuiteReport};

use super::{Console, Palette, Style, clean, count, duration};

/// How many tests `run` names before it starts them, unless it is verbose.
const ANNOUNCED: usize = 15;
const WIDEST_COLUMN: usize = 60;

pub fn text(plan: &Plan, console: &Console) -> String {
    let shown = if console.quiet { 0 } else { usize::MAX };
    let doubts = if console.quiet { String::new() } else { doubts(plan, console.verbose) };
    body(plan, shown, console.verbose, console.out) + &doubts
}

/// The suites for which a run may choose other tests than these.
fn doubts(plan: &Plan, verbose: bool) -> String {
    let asked: Vec<_> = plan.suites.iter().filter(|suite| suite.ask).collect();
    let line = |suite: &SuiteReport, more: &str| {
        let doubt = suite.doubt.as_deref().unwrap_or_default();
        clean(&format!("Not certain: the tests of {}{more} ({doubt}); `tamiz run` asks the runner", suite.id)) + "\n"
    };
    match &asked[..] {
        [first, others @ ..] if !verbose && !others.is_empty() => {
            line(first, &format!(" and of {}", count(others.len(), "more suite")))
        }
        _ => asked.iter().map(|suite| line(suite, "")).collect(),
    }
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

/// A line of the list: one test, or several that are selected alike.
struct Row<'a> {
    label: String,
    test: &'a Selected,
}

/// Folds what would bury the rest: a crowd with one blanket reason, and the many tests of one file.
fn rows<'a>(tests: &[&'a Selected], verbose: bool) -> Vec<Row<'a>> {
    let cause = |test: &'a Selected| test.reasons.first().map(|reason| (reason.kind, reason.path.as_deref()));
    let is_blanket =
        |test: &'a Selected| matches!(cause(test), Some((ReasonKind::Fallback, None) | (ReasonKind::Rule, _)));
    let each = |tests: &[&'a Selected]| tests.iter().map(|test| Row { label: clean(&test.id), test }).collect();
    if verbose {
        return each(tests);
    }
    let mut crowds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    tests.iter().filter(|test| is_blanket(test)).for_each(|test| crowds.entry(cause(test)).or_default().push(*test));
    crowds.retain(|_, crowd| crowd.len() > ANNOUNCED);
    let others: Vec<_> = tests.iter().copied().filter(|test| !crowds.contains_key(&cause(test))).collect();
    let by_file =
        others.chunk_by(|one, next| one.file == next.file && cause(one) == cause(next)).flat_map(|tests| match tests {
            [test, _, _, ..] if !test.file.is_empty() => {
                vec![Row { label: format!("{} ({})", clean(&test.file), tally(tests)), test }]
            }
            _ => each(tests),
        });
    let folded = crowds.values().map(|crowd| Row { label: format!("{}; -v lists them", tally(crowd)), test: crowd[0] });
    folded.chain(by_file).collect()
}

/// Steps are counted apart from tests.
fn tally(work: &[&Selected]) -> String {
    let steps = work.iter().filter(|test| test.is_step).count();
    let kinds = [(work.len() - steps, "test"), (steps, "step")].into_iter().filter(|(number, _)| *number > 0);
    kinds.map(|(number, noun)| count(number, noun)).collect::<Vec<_>>().join(" and ")
}

/// The first tests with their reasons, or all of them if verbose.
pub fn some_of(tests: &[&Selected], verbose: bool) -> String {
    table(tests, if verbose { usize::MAX } else { ANNOUNCED }, verbose, Palette::default())
}

fn table(tests: &[&Selected], shown: usize, verbose: bool, palette: Palette) -> String {
    let (mut text, chosen) = (String::new(), rows(tests, verbose));
    let widths = chosen.iter().take(shown).map(|row| row.label.chars().count());
    let width = widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0);
    for Row { label, test } in chosen.iter().take(shown) {
        let spared = match test.skipped_cases.len() {
            0 => String::new(),
            cases => format!("; skips {}", count(cases, "case")),
        };
        for (place, reason) in test.reasons.iter().take(if verbose { usize::MAX } else { 1 }).enumerate() {
            let (label, spared) = if place == 0 { (label.as_str(), spared.as_str()) } else { ("", "") };
            let why = if verbose { reason_text(reason) } else { short_reason(reason) } + spared;
            let _ = writeln!(text, "  {label:<width$}  {}", palette.paint(Style::Dim, &why));
        }
    }
    if shown > 0 && chosen.len() > shown {
        let _ = writeln!(text, "  and {} more; -v lists them", chosen.len() - shown);
    }
    text
}

fn body(plan: &Plan, shown: usize, verbose: bool, palette: Palette) -> String {
    let chosen: Vec<_> = plan.work().filter(|test| !test.is_shadow()).collect();
    let mut text = format!("{}\n{}", against(plan), table(&chosen, shown, verbose, palette));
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
    if !plan.only.is_empty() {
        let _ = write!(share, "; this is partial, with only those under {}", clean(&plan.only.join(", ")));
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
        _ if reason.is_load_check => {
            format!("shows that {} still loads", reason.via.last().map_or(path, String::as_str))
        }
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

/// What a plain list names.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Listing {
    Tests,
    Files,
    Components,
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
