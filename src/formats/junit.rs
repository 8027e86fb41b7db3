//! Reads JUnit XML, as Surefire, Gradle and others write it.

use tamiz_actors::protocol::{CaseResult, Outcome};

use super::results::case;

pub struct Case {
    pub suite: String,
    pub class: String,
    pub name: String,
    pub file: Option<String>,
    outcome: Outcome,
    seconds: Option<f64>,
    text: Option<String>,
}

impl Case {
    pub fn result(&self, test: &str) -> CaseResult {
        let duration_ms = self.seconds.map(|seconds| (seconds * 1000.0).round() as u64);
        CaseResult { duration_ms, error_text: self.text.clone(), ..case(test, &self.name, self.outcome) }
    }
}

/// A document that does not parse, such as one cut short by a crash, has no cases. The server counts it against the run.
pub fn cases(xml: &str) -> Vec<Case> {
    let Ok(document) = super::xml::document(xml) else { return Vec::new() };
    let case = |node: roxmltree::Node| {
        let child = |names: &[&str]| node.children().find(|child| names.contains(&child.tag_name().name()));
        let (failure, flake) = (child(&["failure", "error"]), child(&["flakyFailure", "flakyError"]));
        let outcome = match (failure, flake, child(&["skipped"])) {
            (Some(_), ..) => Outcome::Failed,
            (_, Some(_), _) => Outcome::Flaky,
            (.., Some(_)) => Outcome::Skipped,
            _ => Outcome::Passed,
        };
        let words = |node: roxmltree::Node| {
            node.text().filter(|text| !text.trim().is_empty()).or(node.attribute("message")).map(String::from)
        };
        Case {
            suite: node.parent().and_then(|suite| suite.attribute("name")).unwrap_or_default().into(),
            class: node.attribute("classname").unwrap_or_default().into(),
            name: node.attribute("name").unwrap_or_default().into(),
            file: node.attribute("file").map(String::from),
            outcome,
            seconds: node.attribute("time").and_then(|time| time.replace(',', "").parse().ok()),
            text: failure.or(flake).and_then(words),
        }
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
}
