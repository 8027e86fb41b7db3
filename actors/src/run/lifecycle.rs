//! A job from its start to its report: the first attempt, the retries, and the verdict on its steps.

use super::attempt::attempt;
use super::job::{Context, Job, Report};
use crate::event::Event;
use crate::protocol::Outcome;
use crate::record::{RunOutcome, TestResult};

impl Job {
    #[tracing::instrument(name = "job", skip_all, fields(otel.name = self.label(), tamiz.adapter = self.adapter, tamiz.tests = self.tests.len() as i64))]
    pub async fn run(&self, context: &Context) -> Report {
        let secrets = &context.shared.setup.secrets;
        let command = self.invocation.argv.iter().map(|word| secrets.redact(word)).collect();
        context.emit(Event::RunnerStarted { label: self.label(), command });
        let mut report = attempt(self, context).await;
        self.explain_failures(&mut report, context).await;
        self.judge_steps(&mut report);
        let problems = report.problems.iter_mut().flat_map(|problem| [&mut problem.message, &mut problem.output]);
        for text in problems.chain(report.runners.iter_mut().flat_map(|runner| &mut runner.command)) {
            *text = secrets.redact(text);
        }
        context.emit(Event::RunnerFinished {
            label: self.label(),
            tests: self.tests.len(),
            runners: report.runners.clone(),
            results: report.results.clone(),
            problems: report.problems.clone(),
        });
        report
    }

    /// A step has passed if its command ran to a good end. After a failed test, it may not have run at all.
    fn judge_steps(&self, report: &mut Report) {
        let outcome = match report.problems.iter().map(|problem| problem.outcome).max() {
            Some(RunOutcome::Failed) => Outcome::Failed,
            None if report.succeeded => Outcome::Passed,
            _ => Outcome::Missing,
        };
        let steps = self.tests.iter().filter(|test| test.is_step);
        report.steps.extend(steps.map(|step| TestResult::whole(step, outcome, None)));
    }
}
