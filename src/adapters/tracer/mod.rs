//! Notes the files that a command and all its descendants use, by seccomp and ptrace.
//!
//! Seccomp's user notification would be as quick, but a signal interrupts a call that waits for its answer: under dash,
//! `[ -f FILE ]` then fails for a file that is there.

#[cfg(has_tracer)]
mod calls;
#[cfg(has_tracer)]
mod launch;
#[cfg(has_tracer)]
mod processes;
#[cfg(has_tracer)]
mod ptrace;
#[cfg(has_tracer)]
mod resolve;
#[cfg(has_tracer)]
mod sockets;
#[cfg(has_tracer)]
mod watcher;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use tamiz_actors::protocol::Invocation;

use super::serve::{Run, prefix};
use crate::analysis::recordings::Trace;
use crate::repo::Repo;
use crate::repo::git::Git;

/// The name of a trace among an invocation's reports.
pub const REPORT: &str = "files.trace";

#[cfg_attr(not(has_tracer), allow(dead_code))]
pub struct Request {
    /// Only the paths below it are noted.
    pub root: PathBuf,
    /// The folders in which git keeps the repository. They are all noted as `.git`.
    pub git_folders: Vec<PathBuf>,
    /// Where the trace of the whole command goes.
    pub output: Option<PathBuf>,
    /// A recorder in the command that opens a `*.take` file here finds in it what it has used since it last did so.
    pub inbox: Option<PathBuf>,
    /// The files, and folders of files, to remove before the command runs a second time.
    pub reports: Vec<PathBuf>,
    /// If it is empty, tracing is only tried.
    pub command: Vec<OsString>,
}

/// How a traced command ended.
#[cfg_attr(not(has_tracer), allow(dead_code))]
enum Ending {
    /// With this status, as `wait` gives it.
    Traced(i32),
    /// It needed what tracing takes away, so its result says nothing.
    Disturbed,
    /// It was not started.
    Refused(String),
}

/// Runs the command, and returns its exit code. Call it before starting a thread.
pub fn trace(mut request: Request) -> Result<u8> {
    let is_trial = request.command.is_empty();
    request.command.extend(is_trial.then(|| "true".into()));
    #[cfg(has_tracer)]
    let ending = launch::run(&request).unwrap_or_else(|error| Ending::Refused(error.to_string()));
    #[cfg(not(has_tracer))]
    let ending = Ending::Refused("only Linux on x86-64 and arm64 can be traced".into());
    match ending {
        Ending::Traced(status) => return Ok(exit_code(status)),
        Ending::Refused(cause) if is_trial => bail!("{cause}"),
        Ending::Refused(cause) => eprintln!("tamiz: this command runs untraced: {cause}"),
        Ending::Disturbed => {
            eprintln!("tamiz: this command needs a debugger or privileges, which tracing takes away; it runs again");
            request.reports.iter().for_each(|report| clear(report));
        }
    }
    let (program, args) = (&request.command[0], &request.command[1..]);
    Err(Command::new(program).args(args).exec()).with_context(|| format!("cannot start `{}`", program.display()))
}

/// A command that a signal ended ends this process in the same way.
fn exit_code(status: i32) -> u8 {
    if libc::WIFSIGNALED(status) {
        let no_core = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
        let _ = rustix::process::setrlimit(rustix::process::Resource::Core, no_core);
        // SAFETY: These calls touch no memory, and the default action needs no handler.
        unsafe {
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::raise(libc::WTERMSIG(status));
        }
        return 128 + libc::WTERMSIG(status) as u8;
    }
    libc::WEXITSTATUS(status) as u8
}

fn clear(report: &Path) {
    match report.read_dir() {
        Ok(folder) => folder.flatten().for_each(|entry| _ = std::fs::remove_file(entry.path())),
        Err(_) => _ = std::fs::remove_file(report),
    }
}

/// The words that start the tracer, or why nothing can be traced where the runners run.
pub fn command(repo: &Repo) -> Result<Vec<String>, String> {
    static TRIAL: OnceLock<Result<Vec<String>, String>> = OnceLock::new();
    let trial = || {
        let own = std::env::current_exe().map_err(|error| error.to_string())?;
        let mut words =
            vec![own.to_string_lossy().into(), "trace-files".into(), format!("--root={}", repo.absolute(""))];
        words.extend(Git::at(&repo.root).own_folders().iter().map(|folder| format!("--git={folder}")));
        let output = prefix::output(&words, &repo.root, &Default::default()).ok_or("tamiz cannot start there")?;
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.success() { Ok(words) } else { Err(said.trim().trim_start_matches("error: ").into()) }
    };
    TRIAL.get_or_init(trial).clone()
}

/// Lets the recorder in this invocation ask the tracer. Without a tracer it records as much as it can see itself.
pub fn attach(repo: &Repo, scratch: &Path, invocation: &mut Invocation) {
    let records = invocation.reports.iter().find(|report| report.ends_with("/recorded"));
    let Some(folder) = records.and_then(|report| Path::new(report).parent()) else { return };
    let Ok(mut words) = command(repo) else { return };
    words.push(format!("--inbox={}", folder.display()));
    let private = invocation.reports.iter().filter(|report| Path::new(report).starts_with(scratch));
    words.extend(private.map(|report| format!("--report={report}")).chain(["--".into()]));
    invocation.argv.splice(..0, words);
}

/// The trace that an invocation left.
pub fn read(run: &Run) -> Option<Trace> {
    serde_json::from_str(&run.reports.iter().find(|(path, _)| path.ends_with(REPORT))?.1).ok()
}
