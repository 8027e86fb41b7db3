//! Asks the adapters how to run the selected tests, and turns their answers into jobs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use tokio::task::JoinSet;
use tracing::Instrument;

use super::batching::{Estimates, Shape, batches};
use super::job::{Context, Job, Source};
use crate::actor::handle::AdapterHandle;
use crate::event::Event;
use crate::plan::Selected;
use crate::protocol::{Invocation, RunArgsParams};

/// Linux takes no single argument above 128 KiB, and runners pass their whole line on to shells.
const LONGEST_COMMAND: usize = 100_000;

/// One adapter's part of the plan.
pub(super) struct Work {
    pub adapter: String,
    pub handle: Option<AdapterHandle>,
    pub tests: Vec<Selected>,
    /// Its tests are not all known, so only the fallback command will do.
    pub unlisted: bool,
}

pub(super) struct Request<'a> {
    pub handle: &'a AdapterHandle,
    pub adapter: &'a str,
    pub slots: Option<usize>,
    pub cases: Vec<String>,
    /// These tests have run before, and were measured and recorded then.
    pub is_repeat: bool,
}

impl Request<'_> {
    /// Halves the list until every command is short enough to start.
    pub async fn jobs(&self, tests: Vec<&Selected>, context: &Context) -> Result<Vec<Job>, String> {
        let (mut jobs, mut lists) = (Vec::new(), vec![tests]);
        while let Some(list) = lists.pop() {
            let by_id: HashMap<_, _> = list.iter().map(|test| (test.id.as_str(), *test)).collect();
            let (invocations, source) = self.ask(&list, context).await?;
            for invocation in invocations {
                let mut tests: Vec<_> =
                    invocation.tests.iter().filter_map(|id| by_id.get(id.as_str()).copied()).collect();
                if tests.len() > 1 && invocation.argv.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_COMMAND
                {
                    lists.extend([tests.split_off(tests.len() / 2), tests]);
                } else {
                    let (adapter, tests) = (self.adapter.to_owned(), tests.into_iter().cloned().collect());
                    jobs.push(Job {
                        adapter,
                        tests,
                        invocation,
                        source: source.clone(),
                        slots: self.slots.unwrap_or(1),
                        is_named_by_test: context.shared.adapters[self.handle.adapter].suite.is_declared,
                    });
                }
            }
        }
        Ok(jobs)
    }

    async fn ask(&self, tests: &[&Selected], context: &Context) -> Result<(Vec<Invocation>, Source), String> {
        let selected: Vec<_> = BTreeSet::from_iter(tests.iter().map(|test| test.id.clone())).into_iter().collect();
        let (scratch, args) = (context.new_folder()?, context.options.settings(self.adapter).args);
        let params = RunArgsParams {
            selected: selected.clone(),
            test_ids: selected.clone(),
            scratch: Some(scratch.to_string_lossy().into_owned()),
            cases: self.cases.clone(),
            skipped_cases: tests.iter().flat_map(|test| &test.skipped_cases).cloned().collect(),
            workers: self.slots,
            args: args.clone(),
            coverage: context.options.coverage.contains(self.adapter) && !self.is_repeat,
            name: context.options.name.clone(),
            record: context.options.record && !self.is_repeat,
        };
        let mut reply = tokio::select! {
            reply = self.handle.ask(params) => reply?,
            () = context.halted() => return Err("the run was stopped".into()),
        };
        for warning in reply.warnings.drain(..) {
            context.emit(Event::Warning(context.shared.setup.secrets.redact(&warning)));
        }
        if reply.invocations.is_empty() {
            let invocation = context.shared.dialect(self.handle.adapter).invocation(reply, &selected, &args, &scratch);
            return Ok((vec![invocation], Source::Text(self.handle.clone())));
        }
        Ok((reply.invocations, Source::Files(self.handle.clone())))
    }
}

/// The jobs of all adapters, batched for the budget.
pub(super) async fn jobs(work: Vec<Work>, estimates: &Estimates, context: &Arc<Context>) -> Vec<Job> {
    let propose = |work| propose(work, Arc::clone(context)).in_current_span();
    let mut proposed: Vec<_> =
        work.into_iter().map(propose).collect::<JoinSet<_>>().join_all().await.into_iter().flatten().collect();
    proposed.sort_by(|a, b| a.adapter.cmp(&b.adapter));
    let shapes: Vec<_> = proposed
        .iter()
        .map(|job| Shape {
            tests: job.tests.iter().collect(),
            parallel: job.invocation.parallel,
            lock: job.invocation.lock.clone(),
            cap: context.options.cap(&job.adapter),
        })
        .collect();
    let mut replacements = BTreeMap::new();
    for (index, batches) in batches(&shapes, estimates, context.options.jobs).into_iter().enumerate() {
        let job = &proposed[index];
        let (Source::Files(handle) | Source::Text(handle)) = &job.source else { continue };
        if job.invocation.unavailable.is_some()
            || job.invocation.prepares
            || (batches.len() == 1 && !job.invocation.parallel)
        {
            continue;
        }
        let mut parts = Ok(Vec::new());
        for batch in batches {
            let Ok(so_far) = &mut parts else { break };
            let request = Request {
                handle,
                adapter: &job.adapter,
                slots: Some(batch.slots),
                cases: Vec::new(),
                is_repeat: false,
            };
            match request.jobs(batch.tests, context).await {
                Ok(jobs) => so_far.extend(jobs.into_iter().filter(|job| !job.invocation.prepares)),
                Err(error) => parts = Err(error),
            }
        }
        // A command that ignores the list of tests would only run them all several times.
        let is_plain = matches!(job.source, Source::Text(_));
        let differ = |parts: &Vec<Job>| {
            !is_plain || parts.windows(2).all(|pair| pair[0].invocation.argv != pair[1].invocation.argv)
        };
        replacements.extend(parts.ok().filter(differ).map(|parts| (index, parts)));
    }
    proposed
        .into_iter()
        .enumerate()
        .flat_map(|(index, job)| replacements.remove(&index).unwrap_or_else(|| vec![job]))
        .collect()
}

async fn propose(work: Work, context: Arc<Context>) -> Vec<Job> {
    let Work { adapter, handle, tests, unlisted } = work;
    let cause = match &handle {
        _ if unlisted => "its tests could not be listed".to_owned(),
        None => "the plan names it, but it is not configured here".to_owned(),
        Some(handle) => {
            let request = Request { handle, adapter: &adapter, slots: None, cases: Vec::new(), is_repeat: false };
            match request.jobs(tests.iter().collect(), &context).await {
                Ok(jobs) => return jobs,
                Err(cause) => cause,
            }
        }
    };
    let argv = context.options.settings(&adapter).fallback_command;
    let unavailable =
        argv.is_none().then(|| format!("{cause}; mend the adapter, or give it a `fallback_command` in tamiz.toml"));
    vec![Job::command(
        adapter,
        tests,
        Invocation { argv: argv.unwrap_or_default(), unavailable, ..Invocation::default() },
    )]
}

impl Job {
    pub(super) fn command(adapter: String, tests: Vec<Selected>, invocation: Invocation) -> Self {
        Self { adapter, tests, invocation, source: Source::ExitStatus, slots: 1, is_named_by_test: false }
    }
}
