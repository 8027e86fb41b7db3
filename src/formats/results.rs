//! Results in the terms of the protocol.

use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

/// The result of the case `name` of a test; with no name, of the test as a whole.
pub fn case(test: &str, name: &str, outcome: Outcome) -> CaseResult {
    let test_id = if name.is_empty() { test.into() } else { format!("{test}::{name}") };
    CaseResult { test_id, outcome, node_id: Some(test.into()), ..CaseResult::default() }
}

pub fn ingested(per_test_results: Vec<CaseResult>) -> Ingested {
    Ingested { per_test_results, ..Ingested::default() }
}
