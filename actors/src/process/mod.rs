//! Child processes that cannot outlive their owner.

pub mod orphans;
mod watchdog;

use std::fmt;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// How long a process may take to act on SIGTERM.
const TERM_GRACE: Duration = Duration::from_secs(1);
/// A process stuck in the kernel survives even SIGKILL, and must not hold tamiz with it.
const KILL_GRACE: Duration = Duration::from_secs(5);

/// An exit status as the operating system reported it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit status {code}"),
            Self::Signal(signal) => write!(f, "ended by signal {signal}"),
        }
    }
}

/// A child that leads a process group of its own. Dropping it kills the group.
pub(crate) struct ProcessGroup {
    pub child: Child,
    leader: Pid,
    ended: bool,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // Held across the spawn, so that the reaper cannot mistake the new child for an orphan.
        let mut owned = orphans::owned();
        command.envs(watchdog::value().map(|value| (watchdog::VARIABLE, value)));
        let child = command.process_group(0).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let leader = leader.ok_or_else(|| io::Error::other("the new process has no id"))?;
        owned.push(leader);
        watchdog::set_groups(&owned);
        Ok(Self { child, leader, ended: false })
    }

    /// Waits for the leader alone. `None` means that its status could not be had.
    pub async fn wait(&mut self) -> Option<Exit> {
        let status = self.child.wait().await.ok()?;
        status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))
    }

    /// Gives the leader `patience` to end by itself, then signals the group, then kills it.
    pub async fn stop(&mut self, patience: Duration) -> Option<Exit> {
        if !self.ended && timeout(patience, self.wait()).await.is_err() {
            // Found first: once their parent is gone, nothing links those that left the group to it.
            let descendants = orphans::descendants(self.leader);
            self.signal(Signal::TERM, &descendants);
            let _ = timeout(TERM_GRACE, self.wait()).await;
            self.signal(Signal::KILL, &descendants);
        }
        self.kill_rest();
        timeout(KILL_GRACE, self.wait()).await.ok().flatten()
    }

    fn signal(&self, signal: Signal, strays: &[Pid]) {
        // An error means that the target has already gone.
        let _ = kill_process_group(self.leader, signal);
        for &stray in strays {
            if rustix::process::getpgid(Some(stray)) != Ok(self.leader) {
                let _ = kill_process(stray, signal);
            }
        }
    }

    fn kill_rest(&mut self) {
        if !std::mem::replace(&mut self.ended, true) {
            self.signal(Signal::KILL, &[]);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill_rest();
        let mut owned = orphans::owned();
        owned.retain(|&pid| pid != self.leader);
        watchdog::set_groups(&owned);
    }
}
