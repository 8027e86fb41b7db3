//! The executor: starts jobs as the budget, the caps and the locks allow.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use tokio::task::JoinSet;
use tracing::Instrument;

use super::RunOptions;
use super::batching::Estimates;
use super::job::{Context, Job, Report};
use super::prepare::{self, Work};
use crate::engine::Engine;
use crate::event::Event;
use crate::plan::{Plan, ReasonKind, Selected};
use crate::protocol::{Invocation, Outcome};
use crate::record::{Problem, RunOutcome, RunRecord, TestResult};

impl Engine {
    /// Runs the plan, or one shard of it. When `interrupt` completes, the runners are ended and
    /// the results so far are kept.
    #[doc(hidden)]
    #[tracing::instrument(name = "execute", skip_all, fields(tamiz.shard = options.shard.map(|shard| shard.to_string())))]
    pub async fn run(&self, plan: &Plan, mut options: RunOptions, interrupt: impl Future<Output = ()>) -> RunRecord {
        let (started, since_epoch) = (Instant::now(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        options.jobs = options.jobs.max(1);
        let mut tests: Vec<_> = match options.shard {
            Some(shard) if options.shared_plan => shard.of_shared_plan(plan),
            Some(shard) => shard.of_own_plan(plan),
            None => plan.work().collect(),
        };
        // One command runs an unlisted suite whole, so all of it belongs to the first shard.
        let unlisted: BTreeSet<_> = plan.unlisted().collect();
        tests.retain(|test| !unlisted.contains(test.adapter.as_str()));
        let is_first = options.shard.is_none_or(|shard| shard.index == 1);
        let unlisted = if is_first { unlisted } else { BTreeSet::new() };
        tests.extend(plan.work().filter(|test| unlisted.contains(test.adapter.as_str())));
        let added = std::mem::take(&mut options.added);
        tests.extend(added.iter().filter(|_| is_first));

        let seed = format!("{since_epoch:?} {} {:?}", std::process::id(), options.shard);
        let mut record = RunRecord {
            id: blake3::hash(seed.as_bytes()).to_hex()[..32].into(),
            started_at: since_epoch.as_millis() as u64,
            shard: options.shard,
            ..RunRecord::of(plan)
        };
        let is_cached = |test: &&Selected| options.cached.get(&test.adapter).is_some_and(|ids| ids.contains(&test.id));
        let (cached, tests): (Vec<_>, Vec<_>) = tests.into_iter().partition(is_cached);
        for test in cached {
            let list = if test.is_step { &mut record.steps } else { &mut record.results };
            list.push(TestResult { cached: true, ..TestResult::whole(test, Outcome::Passed, None) });
        }
        let is_disowned =
            |test: &&Selected| options.disowned.get(&test.adapter).is_some_and(|ids| ids.contains(&test.id));
        let (disowned, tests): (Vec<_>, Vec<_>) = tests.into_iter().partition(is_disowned);
        let passed_over = |test| TestResult::whole(test, Outcome::Skipped, Some("its runner does not list it".into()));
        record.results.extend(disowned.into_iter().map(passed_over));
        let work = self.work(&tests, &unlisted);
        if !work.is_empty() {
            self.shared.setup.events.emit(Event::RunStarted { tests: tests.len() });
            self.execute(work, options, interrupt, &mut record).await;
        }
        record.duration_ms = started.elapsed().as_millis() as u64;
        record.reconcile(tests);
        record
    }

    fn work(&self, tests: &[&Selected], unlisted: &BTreeSet<&str>) -> Vec<Work> {
        let mut by_adapter: BTreeMap<_, Vec<_>> = unlisted.iter().map(|adapter| (*adapter, Vec::new())).collect();
        for test in tests {
            by_adapter.entry(&test.adapter).or_default().push((*test).clone());
        }
        let work = |(adapter, tests): (&str, _)| Work {
            adapter: adapter.into(),
            handle: self.handle(adapter),
            tests,
            unlisted: unlisted.contains(adapter),
        };
        by_adapter.into_iter().map(work).collect()
    }

    async fn execute(
        &self,
        work: Vec<Work>,
        options: RunOptions,
        interrupt: impl Future<Output = ()>,
        record: &mut RunRecord,
    ) {
        let incomplete = |message: String| Problem::new(None, RunOutcome::Incomplete, message);
        let context = match Context::new(&self.shared, options) {
            Ok(context) => context,
            Err(cause) => return record.problems.push(incomplete(cause)),
        };
        let mut all_jobs = std::pin::pin!(build_and_test(work, &context));
        let (reports, interrupted) = tokio::select! {
            reports = &mut all_jobs => (reports, false),
            () = interrupt => {
                context.halt.send_replace(true);
                (all_jobs.await, true)
            }
        };
        for report in reports {
            record.results.extend(report.results);
            record.steps.extend(report.steps);
            record.problems.extend(report.problems);
            record.coverage.extend(report.coverage);
            record.runners.extend(report.runners);
            record.runtime_edges.extend(report.runtime_edges);
            report
                .recording
                .into_iter()
                .for_each(|(adapter, recording)| record.recordings.entry(adapter).or_default().push(recording));
        }
        if *context.halt.borrow() {
            let cause = if interrupted { "the run was interrupted" } else { "the run stopped at the first failure" };
            record.problems.push(incomplete(cause.into()));
        }
    }
}

async fn build_and_test(mut work: Vec<Work>, context: &Arc<Context>) -> Vec<Report> {
    let build = |work: &Work| {
        let argv = context.options.settings(&work.adapter).build_command?;
        Some(Job::command(work.adapter.clone(), Vec::new(), Invocation { argv, ..Invocation::default() }))
    };
    let mut reports = schedule(work.iter().filter_map(build).collect(), context).await;
    // Tests of a failed build would only exercise stale output.
    work.retain(|work| !has_problem(&reports, &work.adapter));

    let estimates = Estimates::new(work.iter().flat_map(|work| &work.tests));
    let (preparations, mut jobs): (Vec<_>, Vec<_>) =
        prepare::jobs(work, &estimates, context).await.into_iter().partition(|job| job.invocation.prepares);
    reports.extend(schedule(preparations, context).await);
    jobs.retain(|job| !has_problem(&reports, &job.adapter));
    let failed_before =
        |job: &Job| job.tests.iter().flat_map(|test| &test.reasons).any(|reason| reason.kind == ReasonKind::Failed);
    jobs.sort_by_cached_key(|job| Reverse((failed_before(job), estimates.total(&job.tests) / job.slots as u64)));
    reports.extend(schedule(jobs, context).await);
    reports
}

fn has_problem(reports: &[Report], adapter: &str) -> bool {
    reports.iter().flat_map(|report| &report.problems).any(|problem| problem.adapter.as_deref() == Some(adapter))
}

/// Starts each job, in order, as soon as it fits beside those that are running.
async fn schedule(mut waiting: Vec<Job>, context: &Arc<Context>) -> Vec<Report> {
    let options = &context.options;
    let mut tasks = JoinSet::new();
    let mut running: HashMap<_, Arc<Job>> = HashMap::new();
    let mut reports = Vec::new();
    loop {
        while !*context.halt.borrow()
            && let Some(next) = waiting.iter().position(|job| fits(job, &running, options))
        {
            let (job, context) = (Arc::new(waiting.remove(next)), Arc::clone(context));
            let held = Arc::clone(&job);
            running.insert(tasks.spawn(async move { job.run(&context).await }.in_current_span()).id(), held);
        }
        let (id, report) = match tasks.join_next_with_id().await {
            Some(Ok(done)) => done,
            Some(Err(error)) => {
                let problems = vec![Problem::new(None, RunOutcome::Incomplete, error.to_string())];
                (error.id(), Report { problems, ..Report::default() })
            }
            None => return reports,
        };
        running.remove(&id);
        let failed = report.results.iter().any(|result| result.fails_the_run())
            || report.problems.iter().any(|problem| problem.outcome == RunOutcome::Failed);
        if failed && options.fail_fast && !(waiting.is_empty() && running.is_empty()) {
            context.halt.send_replace(true);
        }
        reports.push(report);
    }
}

fn fits(job: &Job, running: &HashMap<tokio::task::Id, Arc<Job>>, options: &RunOptions) -> bool {
    let used = |counts: &dyn Fn(&Job) -> bool| {
        running.values().filter(|other| counts(other)).map(|other| other.slots).sum::<usize>()
    };
    let lock = &job.invocation.lock;
    used(&|_| true) + job.slots <= options.jobs
        && used(&|other| other.adapter == job.adapter) + job.slots <= options.cap(&job.adapter)
        && (lock.is_none() || used(&|other| other.invocation.lock == *lock) == 0)
}
