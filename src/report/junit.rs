//! One JUnit XML report for all languages.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};
use tamiz_actors::internal::{RunRecord, TestResult};
use tamiz_actors::protocol::Outcome;

use super::{clean, clean_lines};

pub fn xml(record: &RunRecord) -> Result<String> {
    let mut suites: BTreeMap<&str, Vec<TestCase>> = BTreeMap::new();
    for result in &record.results {
        let mut case = TestCase::new(clean(&result.id), status(result));
        case.set_classname(clean(&result.file)).set_time(Duration::from_millis(result.duration_ms));
        case.extra.insert("file".into(), clean(&result.file).into());
        suites.entry(&result.adapter).or_default().push(case);
    }
    // Without these, a run that crashed or lost a shard could look green.
    for problem in &record.problems {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(clean(&problem.message)).set_description(clean_lines(&problem.output).join("\n"));
        suites
            .entry(problem.adapter.as_deref().unwrap_or("tamiz"))
            .or_default()
            .push(TestCase::new(clean(&problem.message), status));
    }
    let mut report = Report::new("tamiz");
    report.set_time(Duration::from_millis(record.duration_ms));
    for (adapter, cases) in suites {
        let mut suite = TestSuite::new(clean(adapter));
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

fn status(result: &TestResult) -> TestCaseStatus {
    let output = clean_lines(result.message.as_deref().unwrap_or_default()).join("\n");
    let (mut status, message) = match result.outcome {
        Outcome::Passed => return TestCaseStatus::success(),
        Outcome::Flaky => {
            let (mut status, mut rerun) = (TestCaseStatus::success(), TestRerun::new(NonSuccessKind::Failure));
            rerun.set_description(output);
            status.add_rerun(rerun);
            return status;
        }
        Outcome::Skipped => (TestCaseStatus::skipped(), "skipped"),
        Outcome::Failed if result.quarantined => (TestCaseStatus::skipped(), "failed in quarantine"),
        Outcome::Failed => (TestCaseStatus::non_success(NonSuccessKind::Failure), "failed"),
        Outcome::Missing => (TestCaseStatus::non_success(NonSuccessKind::Error), "selected, but has no result"),
    };
    status.set_message(message);
    if !output.is_empty() {
        status.set_description(output);
    }
    status
}
