//! The options of a run, from the configuration and what overrides it.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tamiz_actors::Plan;
use tamiz_actors::internal::{Receipt, RunOptions, RunnerSettings};

use super::project::Project;
use super::{ci, repeatable};
use crate::adapters;
use crate::repo::{env, state};

/// What one command asks for beyond the configuration.
#[derive(Default)]
pub struct Overrides {
    pub jobs: Option<NonZeroUsize>,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    pub fail_fast: bool,
    pub record: bool,
    pub no_reuse: bool,
    pub coverage: bool,
    /// `I/N`, `auto` or `auto/N`.
    pub shard: Option<String>,
    /// Each is `ADAPTER=ARG`.
    pub runner_args: Vec<String>,
    /// Arguments for the runner, when the tests belong to one adapter.
    pub passed_through: Vec<String>,
}

impl Overrides {
    /// A test must really run to be recorded or measured.
    pub fn allows_reuse(&self) -> bool {
        !(self.no_reuse || self.record || self.coverage || self.is_filtered())
    }

    /// Whether a runner gets arguments, which may make it leave cases out.
    pub fn is_filtered(&self) -> bool {
        !(self.passed_through.is_empty() && self.runner_args.is_empty())
    }
}

/// Also returns a receipt for each constraint under `[repeatable]`.
pub fn resolve(overrides: &Overrides, project: &Project) -> Result<(RunOptions, Vec<Receipt>)> {
    let config = &project.config;
    let has_prefix = config.environments().any(|environment| environment.prefix.is_some());
    let mut options = RunOptions {
        jobs: overrides
            .jobs
            .or(config.run.jobs)
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, usize::from),
        timeout: overrides.timeout.or(config.run.timeout.map(|span| span.0)),
        retries: overrides.retries.unwrap_or(config.run.retries),
        fail_fast: overrides.fail_fast,
        record: overrides.record || (config.run.record && !overrides.is_filtered() && !overrides.coverage),
        quarantine: config.quarantine.clone(),
        shard: overrides.shard.as_deref().map(|text| ci::shard(text, env::variable)).transpose()?,
        prefix: config.environment.prefix.clone().map(|words| words.0).unwrap_or_default(),
        scratch: has_prefix.then(|| state::scratch(&project.root)).transpose().context("cannot create .tamiz/tmp")?,
        ..RunOptions::default()
    };
    for (name, adapter) in &config.adapters {
        let settings = RunnerSettings {
            args: adapter.args.clone(),
            max_jobs: adapter.max_jobs.map(usize::from),
            build_command: adapter.build_command.clone().map(|words| words.0),
            fallback_command: adapter.fallback_command.clone().map(|words| words.0),
            prefix: Some(config.prefix(name).into()),
        };
        options.runners.insert(name.clone(), settings);
    }
    for pair in &overrides.runner_args {
        let is_known = |(name, _): &(&str, &str)| {
            config.adapters.contains_key(*name) || config.suite(name).is_some() || adapters::find(name).is_some()
        };
        let (name, arg) = pair
            .split_once('=')
            .filter(is_known)
            .with_context(|| format!("--runner-arg {pair} does not start with an adapter's name; write ADAPTER=ARG"))?;
        options.runners.entry(name.into()).or_default().args.push(arg.into());
    }
    let receipts = repeatable::apply(&config.repeatable, &mut options)?;
    Ok((options, receipts))
}

/// Gives the arguments to the one adapter that the plan has work for.
pub fn pass_through(args: &[String], plan: &Plan, options: &mut RunOptions) -> Result<()> {
    let adapters: BTreeSet<_> = plan.work().map(|test| test.adapter.as_str()).collect();
    if adapters.len() > 1 && !args.is_empty() {
        bail!(
            "the arguments after -- suit one runner, but the tests belong to {}; use --runner-arg ADAPTER=ARG",
            Vec::from_iter(adapters).join(", ")
        );
    }
    for adapter in adapters {
        options.runners.entry(adapter.into()).or_default().args.extend_from_slice(args);
    }
    Ok(())
}
