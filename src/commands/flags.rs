//! Turns the flags that several commands share into what the workflows take.

use super::cli::{ChangeArgs, RunArgs};
use crate::workflow::change::Change;
use crate::workflow::options::Overrides;

pub fn change(args: &ChangeArgs) -> Change {
    Change {
        base: args.base.clone(),
        head: args.head.clone(),
        files: args.files.clone(),
        all: args.all,
        shadow: args.shadow,
        level: args.level,
        transcript: args.transcript.clone(),
        ..Change::default()
    }
}

pub fn overrides(args: &RunArgs) -> Overrides {
    Overrides {
        jobs: args.jobs,
        timeout: args.timeout,
        retries: args.retries,
        fail_fast: args.fail_fast,
        record: args.record,
        no_reuse: args.no_reuse,
        coverage: args.coverage,
        shard: args.shard.clone(),
        runner_args: args.runner_arg.clone(),
        passed_through: args.passed_through.clone(),
    }
}
