//! Asks adapters for measurements, and runs the tools that they name within the budget.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::RunOptions;
use super::job::{Context, Job};
use super::runner::{self, read_tail};
use crate::actor::handle::AdapterHandle;
use crate::engine::Engine;
use crate::protocol::{HandshakeParams, MeasureParams, Measured, MeasuredItem, Signals};

const LONGEST_OUTPUT: u64 = 2000;

impl Engine {
    /// The signals that an adapter declares.
    #[doc(hidden)]
    pub async fn signals(&self, adapter: &str) -> Result<Signals, String> {
        let handle = self.handle(adapter).ok_or("it is not configured")?;
        Ok(handle.ask(HandshakeParams::default()).await?.capabilities.signals)
    }

    /// One answer for each request, in order. Dropping the future ends the tools.
    #[doc(hidden)]
    #[tracing::instrument(skip_all)]
    pub async fn measure(
        &self,
        requests: Vec<(String, MeasureParams)>,
        options: RunOptions,
    ) -> Vec<Result<Vec<MeasuredItem>, String>> {
        let budget = Arc::new(Semaphore::new(options.jobs.clamp(1, 1 << 16)));
        let context = match Context::new(&self.shared, options) {
            Ok(context) => context,
            Err(cause) => return vec![Err(cause); requests.len()],
        };
        let mut tasks = JoinSet::new();
        for (index, (adapter, params)) in requests.into_iter().enumerate() {
            let (handle, context, budget) = (self.handle(&adapter), Arc::clone(&context), Arc::clone(&budget));
            let work = async move {
                let items = measure(adapter, handle, params, &context, &budget).await;
                (index, items.map_err(|cause| context.shared.setup.secrets.redact(&cause)))
            };
            tasks.spawn(work.in_current_span());
        }
        let mut answers = tasks.join_all().await;
        answers.sort_by_key(|(index, _)| *index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }
}

async fn measure(
    adapter: String,
    handle: Option<AdapterHandle>,
    mut params: MeasureParams,
    context: &Context,
    budget: &Semaphore,
) -> Result<Vec<MeasuredItem>, String> {
    let handle = handle.ok_or("the adapter is not configured")?;
    let ask = async |params: MeasureParams| match handle.ask(params).await? {
        Measured { error: Some(error), .. } => Err(error),
        measured => Ok(measured),
    };
    params.scratch = context.new_folder()?.to_string_lossy().into();
    let first = ask(params.clone()).await?;
    let Some(invocation) = first.invocation else { return Ok(first.items) };
    invocation.unavailable.clone().map_or(Ok(()), Err)?;
    let slots = if invocation.parallel { context.options.jobs.clamp(1, 1 << 16) as u32 } else { 1 };
    let _permit = budget.acquire_many(slots).await;
    let finished = runner::run(&Job::command(adapter, Vec::new(), invocation), context).await?;
    params.run = Some(finished.describe(&[])).filter(|run| run.exit_code.is_some());
    params.run.as_ref().ok_or("the tool crashed or timed out")?;
    let with_output =
        |cause| format!("{cause}; its output ends: {}", read_tail(&finished.console, LONGEST_OUTPUT).trim());
    Ok(ask(params).await.map_err(with_output)?.items)
}
