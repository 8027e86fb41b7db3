//! Descendants that left their process group or lost their parent. They can be found on Linux only.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, waitid, waitpid};

use super::watchdog;

static OWNED: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// The children whose exit status someone is waiting for.
pub(super) fn owned() -> MutexGuard<'static, Vec<Pid>> {
    OWNED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes this process the parent of its descendants' orphans, and ends them when dropped, or when the process is killed.
pub struct Adoption {
    reaper: tokio::task::JoinHandle<()>,
    /// Children handed over by a shell's `exec`, which are not ours to end.
    inherited: Vec<Pid>,
}

impl Adoption {
    pub fn begin() -> Self {
        let inherited = if peek().is_ok() { descendants(getpid()) } else { Vec::new() };
        watchdog::start();
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(getpid()));
        // Tests that wait for an orphan to vanish must not find it lingering as a zombie.
        let reaper = tokio::spawn(async {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
                if peek() == Ok(true) {
                    reap();
                }
            }
        });
        Self { reaper, inherited }
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        self.reaper.abort();
        watchdog::stop();
        let started = Instant::now();
        while peek().is_ok() && started.elapsed() < Duration::from_secs(3) {
            let mut left = descendants(getpid());
            left.retain(|pid| !self.inherited.contains(pid));
            if left.is_empty() {
                break;
            }
            let gently = started.elapsed() < Duration::from_millis(500);
            for pid in left {
                let _ = kill_process(pid, if gently { Signal::TERM } else { Signal::KILL });
            }
            std::thread::sleep(Duration::from_millis(5));
            reap();
        }
    }
}

/// Whether some child has ended, without collecting it. An error means that there are no children.
fn peek() -> rustix::io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, options).map(|status| status.is_some())
}

fn reap() {
    let owned = owned();
    for (pid, parent) in process_table() {
        // A child in this process's own group was started directly, and whoever did so waits for it.
        if parent == getpid()
            && !owned.contains(&pid)
            && rustix::process::getpgid(Some(pid)) != Ok(rustix::process::getpgrp())
        {
            let _ = waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
}

pub(super) fn descendants(ancestor: Pid) -> Vec<Pid> {
    let mut table = process_table();
    let mut found = vec![ancestor];
    let mut next = 0;
    while let Some(&current) = found.get(next) {
        found.extend(table.extract_if(.., |(_, parent)| *parent == current).map(|(pid, _)| pid));
        next += 1;
    }
    found.split_off(1)
}

/// Each process with its parent.
fn process_table() -> Vec<(Pid, Pid)> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok()?);
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let own = pid(entry.file_name().to_str()?)?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // The name in parentheses may hold anything; the state and the parent follow it.
            let stat = String::from_utf8_lossy(&stat);
            Some((own, pid(stat.rsplit_once(')')?.1.split_whitespace().nth(1)?)?))
        })
        .collect()
}
