//! Which scope of a shared store a job may write to.

use super::is_engine;
use super::job::Job;
use crate::repo::env::variable;
use crate::repo::git::Git;
use crate::store::shared::TRUSTED;

/// Only what is on the default branch, or has been approved for it, is trusted.
pub fn scope(git: &Git) -> String {
    if let Some(name) = variable("TAMIZ_SHARED_SCOPE") {
        return if name == TRUSTED { name } else { untrusted(&name) };
    }
    let job = Job::current();
    let is_default = |branch: &str| {
        let known = || git.default_branch().ok().flatten().map(|(name, _)| name);
        job.default_branch.clone().or_else(known).is_some_and(|name| name.trim_start_matches("origin/") == branch)
    };
    if job.queued_for.as_deref().is_some_and(is_default) {
        return TRUSTED.into();
    }
    if let Some(number) = &job.pull_request {
        return untrusted(&format!("pull-{number}"));
    }
    // A job that names no branch and runs on no known engine was given its right to write by hand.
    if job.targets.is_empty() && job.branch.is_none() && !is_engine() {
        return TRUSTED.into();
    }
    match job.branch.clone().or_else(|| git.branch()) {
        Some(branch) if job.targets.is_empty() && is_default(&branch) => TRUSTED.into(),
        // Jobs that have no name must not find one another's entries.
        branch => untrusted(&branch.or_else(|| git.commit("HEAD")).unwrap_or_default()),
    }
}

fn untrusted(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("untrusted/{plain:.60}-{:.8}", blake3::hash(name.as_bytes()).to_hex())
}
