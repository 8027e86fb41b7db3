//! An explanation, for a person.

use std::fmt::Write;

use tamiz_actors::{Plan, Selected};

use crate::report::plan::{against, fallback_text, reason_text, some_of};
use crate::report::{clean, count};
use crate::workflow::explain::{ExplainedTest, Explanation};

pub fn text(explanation: &Explanation, actual: &Plan, verbose: bool) -> String {
    let mut text = String::new();
    for ExplainedTest { test, selected } in &explanation.tests {
        let id = clean(&test.id);
        let _ = match selected {
            true => writeln!(text, "{id} is selected:"),
            false => writeln!(text, "{id} is not selected: it depends on nothing in the change ({}).", against(actual)),
        };
        for reason in &test.reasons {
            let _ = writeln!(text, "  {}", reason_text(reason));
            for link in &reason.links {
                let _ = writeln!(
                    text,
                    "    {}",
                    clean(&format!("{}:{} {} {}", link.file, link.line, link.kind, link.target))
                );
            }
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
    text.extend(explanation.fallbacks.iter().map(|fallback| fallback_text(fallback) + "\n"));
    text
}
