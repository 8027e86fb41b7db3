//! Ends the children of a process that is killed, and so cannot end them itself.
//!
//! A shell waits on a pipe that only this process writes to. The kernel closes the pipe however the process dies.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::Pid;

/// Descendants inherit this variable, which is how those that left their process group are found on Linux.
pub(super) const VARIABLE: &str = "TAMIZ_PROCESS_TREE";

/// The first line is the variable with its value, and each later line lists the process groups. The search is repeated,
/// because a process may start another meanwhile.
const SCRIPT: &str = r#"
read -r mark || exit
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for round in 1 2 3; do
    for file in $(grep -lsF "$mark" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        kill -s KILL "${file%/*}"
    done
done
"#;

struct Watchdog {
    shell: Child,
    value: String,
}

static WATCHDOG: Mutex<Option<Watchdog>> = Mutex::new(None);

fn current() -> MutexGuard<'static, Option<Watchdog>> {
    WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Where there is no shell, children are still ended on every exit but a kill.
pub(super) fn start() {
    let mut command = Command::new("/bin/sh");
    // Its own group and environment keep it from being killed along with this process.
    command.args(["-c", SCRIPT]).process_group(0).current_dir("/").env_clear();
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let Ok(shell) = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() else { return };
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let value = format!("{}-{time}", std::process::id());
    let line = format!("{VARIABLE}={value}");
    *current() = Some(Watchdog { shell, value });
    send(&line);
}

pub(super) fn stop() {
    if let Some(Watchdog { mut shell, .. }) = current().take() {
        let _ = shell.kill().and_then(|()| shell.wait());
    }
}

/// The value of `VARIABLE` for a new child.
pub(super) fn value() -> Option<String> {
    current().as_ref().map(|watchdog| watchdog.value.clone())
}

pub(super) fn set_groups(leaders: &[Pid]) {
    send(&leaders.iter().map(|leader| format!("{} ", leader.as_raw_nonzero())).collect::<String>());
}

fn send(line: &str) {
    if let Some(pipe) = current().as_mut().and_then(|watchdog| watchdog.shell.stdin.as_mut()) {
        let _ = pipe.write_all(format!("{line}\n").as_bytes());
    }
}
