//! An explanation, for a person.

use std::collections::BTreeSet;
use std::fmt::Write;

use tamiz_actors::protocol::Link;
use tamiz_actors::{Plan, Selected};

use crate::report::plan::{against, fallback_text, reason_text, some_of};
use crate::report::{clean, count};
use crate::workflow::explain::{ExplainedTest, Explanation};

const MOST_LINKS: usize = 15;

fn link_line(Link { file, line, kind, target, literal }: &Link) -> String {
    let literal = literal.as_ref().map(|text| format!(" with \"{text}\"")).unwrap_or_default();
    format!("    {}\n", clean(&format!("{file}:{line} {kind} {target}{literal}")))
}

pub fn text(explanation: &Explanation, actual: &Plan, verbose: bool) -> String {
    let mut text = String::new();
    for ExplainedTest { test, selected, shared_pass } in &explanation.tests {
        let id = clean(&test.id);
        let _ = match selected {
            true => writeln!(text, "{id} is selected:"),
            false => writeln!(text, "{id} is not selected: it depends on nothing in the change ({}).", against(actual)),
        };
        for reason in &test.reasons {
            let _ = writeln!(text, "  {}", reason_text(reason));
            text.extend(reason.links.iter().map(link_line));
        }
        if let Some(pass) = shared_pass {
            let verdict = if pass.taken { "A shared pass is taken" } else { "No shared pass is taken" };
            let _ = writeln!(text, "{verdict}: {}.", clean(pass.reason.trim_end_matches('.')));
        }
    }
    let own = |test: &&Selected| explanation.tests.iter().any(|named| named.test.id == test.id);
    let others: Vec<_> = explanation.reaches.iter().filter(|test| !own(test)).collect();
    let subject = clean(&explanation.subject);
    if !others.is_empty() {
        let _ = writeln!(text, "A change to {subject} selects {}:", count(others.len(), "test"));
    } else if explanation.inert {
        let _ = writeln!(text, "{subject} is inert: a change to it selects no test.");
    } else if explanation.tests.is_empty() {
        let _ = writeln!(text, "No test depends on {subject}.");
    }
    text += &some_of(&others, verbose);
    let named = others.iter().flat_map(|test| &test.reasons).flat_map(|reason| &reason.links);
    let named: BTreeSet<_> = named.filter(|link| link.literal.is_some()).map(link_line).collect();
    if !named.is_empty() {
        text += "These paths and programs lead there; [[ignore_edges]] cuts one that is false:\n";
        text.extend(named.iter().take(if verbose { usize::MAX } else { MOST_LINKS }).map(String::as_str));
        text.extend(
            (!verbose && named.len() > MOST_LINKS)
                .then(|| format!("    and {} more; -v lists them\n", named.len() - MOST_LINKS)),
        );
    }
    text.extend(explanation.fallbacks.iter().map(|fallback| fallback_text(fallback) + "\n"));
    text
}
