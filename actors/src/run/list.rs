//! Settles the suites that reading left in doubt, by asking their runners.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::job::{Context, Job};
use super::{RunOptions, runner};
use crate::actor::handle::AdapterHandle;
use crate::engine::Engine;
use crate::event::Event;
use crate::plan::{Plan, Selected, SuiteReport};
use crate::protocol::ListParams;

/// A runner that lists for longer than this is taken to be unable to.
const LONGEST_LISTING: Duration = Duration::from_secs(300);
/// A shell sets these anew for each command.
const SET_BY_THE_SHELL: [&str; 3] = ["_", "OLDPWD", "SHLVL"];

impl Engine {
    /// Asks the runners that the plan calls for. Selections after this know their answers.
    /// Dropping the future ends the runners.
    #[doc(hidden)]
    #[tracing::instrument(name = "list", skip_all)]
    pub async fn ask_runners(&self, plan: &Plan, options: &RunOptions) -> Result<(), String> {
        let timeout = Some(options.timeout.unwrap_or(LONGEST_LISTING));
        let context = Context::new(&self.shared, RunOptions { timeout, ..options.clone() })?;
        let budget = Arc::new(Semaphore::new(options.jobs.clamp(1, 1 << 16)));
        let mut tasks = JoinSet::new();
        for suite in plan.suites.iter().filter(|suite| suite.ask).cloned() {
            let Some(handle) = self.handle(&suite.adapter) else { continue };
            let (context, budget) = (Arc::clone(&context), Arc::clone(&budget));
            let work = async move {
                let _permit = budget.acquire().await;
                settle(&suite, &handle, &context)
                    .await
                    .map_err(|cause| format!("{} could not be listed: {cause}", suite.id))
            };
            tasks.spawn(work.in_current_span());
        }
        tasks
            .join_all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()
            .map_err(|cause| self.shared.setup.secrets.redact(&cause))
    }
}

async fn settle(suite: &SuiteReport, handle: &AdapterHandle, context: &Context) -> Result<(), String> {
    let ask = async |params: ListParams| {
        let listed = handle.ask(params).await?;
        for warning in listed.warnings {
            context.emit(Event::Warning(context.shared.setup.secrets.redact(&warning)));
        }
        Ok::<_, String>(listed.invocation)
    };
    let params = ListParams {
        suite: suite.id.clone(),
        scratch: context.new_folder()?.to_string_lossy().into(),
        args: context.options.settings(&suite.adapter).args,
        variables: variables(&context.options),
        run: None,
    };
    let Some(invocation) = ask(params.clone()).await? else { return Ok(()) };
    // What reading found stands, and those of its tests that are selected will be incomplete.
    if let Some(cause) = &invocation.unavailable {
        context.emit(Event::Warning(format!("{} cannot be asked for its tests: {cause}", suite.id)));
        return Ok(());
    }
    context.emit(Event::Listing { suite: suite.id.clone() });
    let finished = runner::run(&Job::command(suite.adapter.clone(), Vec::new(), invocation), context).await;
    let run = finished.map(|finished| finished.describe(&[])).unwrap_or_default();
    ask(ListParams { run: Some(run), ..params }).await.map(drop)
}

/// A configuration can read any variable.
fn variables(options: &RunOptions) -> String {
    let own: BTreeMap<_, _> =
        std::env::vars_os().filter(|(name, _)| !SET_BY_THE_SHELL.iter().any(|set| name == set)).collect();
    blake3::hash(format!("{own:?} {:?}", options.env).as_bytes()).to_string()
}

impl RunOptions {
    /// Makes up for the difference between a saved plan and `all`, which selects everything that the runners list.
    pub fn amend_saved_plan(&mut self, saved: &Plan, all: &Plan) {
        let key = |test: &Selected| (test.adapter.clone(), test.id.clone());
        let was_asked =
            |test: &&Selected| saved.suites.iter().any(|suite| suite.ask && suite.may_hold(&test.adapter, &test.file));
        let skipped =
            saved.skipped.iter().flat_map(|(adapter, ids)| ids.iter().map(|id| (adapter.clone(), id.clone())));
        let known: HashSet<_> = saved.work().map(key).chain(skipped).collect();
        self.added = all.work().filter(was_asked).filter(|test| !known.contains(&key(test))).cloned().collect();
        let listed: HashSet<_> = all.work().map(key).collect();
        for test in saved.selected.iter().filter(was_asked).filter(|test| !listed.contains(&key(test))) {
            self.disowned.entry(test.adapter.clone()).or_default().insert(test.id.clone());
        }
    }
}
