//! Finds out whether flaky and quarantined tests are the whole cause of a command's failure.
//!
//! A failed test hides whatever else is wrong: a bail skips later tests, a threshold goes unchecked, and the next step
//! of a script never starts. So no report can excuse a failure. Only a run of the command that succeeds can.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::attempt::attempt;
use super::batching::group_of;
use super::job::{Context, Job, Report, Source};
use super::prepare::Request;
use crate::event::Event;
use crate::plan::Selected;
use crate::protocol::Outcome;
use crate::record::{Problem, RunOutcome, TestResult};

impl Problem {
    /// What an adapter's `runner_error` says if the suite as a whole fell short, as in its coverage.
    #[doc(hidden)]
    pub const UNMET_THRESHOLD: &str = "a threshold is not met";
}

impl Job {
    pub(super) async fn explain_failures(&self, report: &mut Report, context: &Context) {
        let failures = |report: &Report| report.results.iter().filter(|result| result.fails_the_run()).count();
        let goes_on = || !*context.halt.borrow();
        let mut latest = None;
        for _ in 0..context.options.retries {
            if failures(report) == 0 || !goes_on() {
                break;
            }
            context.emit(Event::Retrying { label: self.label(), failures: failures(report) });
            let tests = self.failed_tests(report);
            let cases = report.results.iter().filter(|result| result.fails_the_run()).map(|result| result.id.clone());
            let retry = self.again(tests.clone(), cases.collect(), context).await;
            report.runners.extend_from_slice(&retry.runners);
            mark_flaky(&mut report.results, &retry);
            latest = Some((tests, retry));
        }
        let rest = self.without_quarantined(report);
        // A flaky test that fails early covers less, and a run of the same tests judges the threshold anew.
        let repeats_all = latest.is_some() && rest.len() == self.tests.len();
        let stands = |problem: &Problem| !(repeats_all && problem.message.contains(Problem::UNMET_THRESHOLD));
        let is_excused = !report.succeeded && !report.problems.iter().any(stands) && failures(report) == 0;
        // Any other source gives one opaque command, which may not even take a list of tests.
        if !is_excused || !goes_on() || !matches!(self.source, Source::Files(_)) {
            return;
        }
        report.problems.clear();
        match latest.filter(|(tests, retry)| *tests == rest && retry.succeeded) {
            Some((_, retry)) => replace(report, &rest, retry),
            None if rest.is_empty() => {}
            None => self.confirm(rest, report, context).await,
        }
    }

    /// A test that passes alone and fails beside the others is not flaky, so what fails in the last try stands.
    async fn confirm(&self, tests: Vec<&Selected>, report: &mut Report, context: &Context) {
        for _ in 0..context.options.retries.max(1) {
            context.emit(Event::Confirming { label: self.label() });
            let again = self.again(tests.clone(), Vec::new(), context).await;
            report.runners.extend_from_slice(&again.runners);
            replace(report, &tests, again);
            if report.succeeded || !report.problems.is_empty() || *context.halt.borrow() {
                return;
            }
        }
    }

    fn failed_tests(&self, report: &Report) -> Vec<&Selected> {
        let failed = report.results.iter().filter(|result| result.fails_the_run());
        let ids: BTreeSet<_> = failed.map(|result| result.test.as_deref()).collect();
        // A failure that belongs to no known test can be met again only by running them all.
        self.tests.iter().filter(|test| ids.contains(&Some(test.id.as_str())) || ids.contains(&None)).collect()
    }

    /// The tests of a group run as one, so a quarantined failure takes its whole group out.
    fn without_quarantined(&self, report: &Report) -> Vec<&Selected> {
        let failed = report.results.iter().filter(|result| result.outcome == Outcome::Failed);
        let ids: HashSet<_> = failed.filter_map(|result| result.test.as_ref()).collect();
        let groups: HashSet<_> = self.tests.iter().filter(|test| ids.contains(&test.id)).map(group_of).collect();
        self.tests.iter().filter(|test| !groups.contains(&group_of(test))).collect()
    }

    async fn again(&self, tests: Vec<&Selected>, cases: Vec<String>, context: &Context) -> Report {
        let (Source::Files(handle) | Source::Text(handle)) = &self.source else { return attempt(self, context).await };
        let request = Request { handle, adapter: &self.adapter, slots: Some(self.slots), cases, is_repeat: true };
        let mut all = Report { succeeded: true, ..Report::default() };
        let jobs = request.jobs(tests, context).await.unwrap_or_else(|cause| {
            all.succeeded = false;
            all.problems.push(Problem::new(Some(&self.adapter), RunOutcome::Incomplete, cause));
            Vec::new()
        });
        for job in jobs.iter().filter(|job| !job.invocation.prepares) {
            let part = attempt(job, context).await;
            all.succeeded &= part.succeeded;
            all.results.extend(part.results);
            all.problems.extend(part.problems);
            all.runners.extend(part.runners);
        }
        all
    }
}

/// Turns the failures that `retry` saw pass into flaky results.
fn mark_flaky(results: &mut [TestResult], retry: &Report) {
    // A runner that misbehaved cannot vouch for anything.
    if !retry.problems.is_empty() {
        return;
    }
    for failure in results.iter_mut().filter(|result| result.fails_the_run()) {
        let is_whole_test = failure.test.as_ref() == Some(&failure.id);
        let again = retry
            .results
            .iter()
            .filter(|again| again.id == failure.id || (is_whole_test && again.test == failure.test));
        if matches!(again.map(|again| again.outcome).max(), Some(Outcome::Passed | Outcome::Flaky)) {
            failure.outcome = Outcome::Flaky;
        }
    }
}

/// Puts the results of a later run of `tests` in place of theirs, keeping what was flaky in sight.
fn replace(report: &mut Report, tests: &[&Selected], mut later: Report) {
    let ids: HashSet<_> = tests.iter().map(|test| &test.id).collect();
    let reported: HashSet<_> = later.results.iter().map(|result| result.id.clone()).collect();
    let is_replaced = |result: &mut TestResult| {
        reported.contains(&result.id) || result.test.as_ref().is_some_and(|test| ids.contains(test))
    };
    let earlier = report.results.extract_if(.., is_replaced);
    let mut unsteady: HashMap<_, _> = earlier
        .filter(|result| matches!(result.outcome, Outcome::Flaky | Outcome::Failed))
        .map(|result| (result.id.clone(), TestResult { outcome: Outcome::Flaky, ..result }))
        .collect();
    for result in &mut later.results {
        if let Some(flaky) = unsteady.remove(&result.id).filter(|_| result.outcome == Outcome::Passed) {
            *result = flaky;
        }
    }
    // A file that failed as a whole has no result of that name once it passes.
    report.results.extend(later.results.into_iter().chain(unsteady.into_values().filter(|_| later.succeeded)));
    report.problems.extend(later.problems);
    report.succeeded = later.succeeded;
}
