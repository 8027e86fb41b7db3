//! Starts the tracer and the command, each in a process of its own.
//!
//! Without its tracer a process can open no file. So the tracer outlives this process for as long as any daemon does
//! that the command left behind.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::ptrace::{self, Event};
use super::watcher::Watcher;
use super::{Ending, Request, calls};

/// Tells a recorder where to ask the tracer.
const INBOX_VARIABLE: &str = "TAMIZ_TRACE_INBOX";
/// What the tracer writes in place of a status.
const DISTURBED: &str = "disturbed";

pub fn run(request: &Request) -> io::Result<Ending> {
    let (mut listener, teller) = io::pipe()?;
    if fork()? == 0 {
        let mut teller = Some(teller);
        if let Err(error) = follow(request, &mut teller) {
            tell(&mut teller, &error.to_string());
        }
        std::process::exit(0);
    }
    drop(teller);
    // The command gets this signal too, and may want time to clean up.
    on_termination(libc::SIG_IGN);
    let mut said = String::new();
    listener.read_to_string(&mut said)?;
    on_termination(libc::SIG_DFL);
    Ok(match said.as_str() {
        // The tracer was killed, and the command with it.
        "" => Ending::Traced(libc::SIGKILL),
        DISTURBED => Ending::Disturbed,
        _ => said.parse().map_or(Ending::Refused(said), Ending::Traced),
    })
}

fn follow(request: &Request, teller: &mut Option<PipeWriter>) -> io::Result<()> {
    let root = start(request)?;
    // The command's process group is killed when the command ends, and a daemon has left it by then.
    let _ = rustix::process::setpgid(None, None);
    on_termination(libc::SIG_IGN);
    release_streams();
    let mut watcher = Watcher::new(request, root);
    while let Some((task, event)) = ptrace::next() {
        watcher.handle(task, &event);
        ptrace::resume(task, &event);
        match event {
            Event::Ended(status) if task == root && teller.is_some() => {
                if !watcher.has_seen_a_call {
                    return Err(io::Error::other("the system refuses a seccomp filter"));
                }
                request.output.iter().for_each(|output| watcher.write_whole(output));
                let was_stopped = libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGTERM;
                let runs_again = watcher.is_disturbed && !was_stopped;
                tell(teller, &if runs_again { DISTURBED.into() } else { status.to_string() });
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns the id of the command, which is traced from its first call on.
fn start(request: &Request) -> io::Result<libc::pid_t> {
    let (filter, (mut gate, mut opener)) = (calls::filter()?, io::pipe()?);
    let pid = fork()?;
    if pid != 0 {
        ptrace::seize(pid).map_err(|error| io::Error::other(format!("the system refuses ptrace: {error}")))?;
        return opener.write_all(b"\n").map(|()| pid);
    }
    drop(opener);
    if gate.read_exact(&mut [0]).is_ok() && seccompiler::apply_filter(&filter).is_ok() {
        let mut command = Command::new(&request.command[0]);
        command.args(&request.command[1..]).env_remove(INBOX_VARIABLE);
        command.envs(request.inbox.iter().map(|inbox| (INBOX_VARIABLE, inbox)));
        // Some versions of Node.js would open files through io_uring, where no filter sees it.
        let error = command.env("UV_USE_IO_URING", "0").exec();
        eprintln!("cannot start `{}`: {error}", request.command[0].display());
    }
    std::process::exit(127)
}

/// Whoever reads the command's output from a pipe would otherwise wait for the tracer.
fn release_streams() {
    let Ok(nothing) = std::fs::File::options().read(true).write(true).open("/dev/null") else { return };
    // SAFETY: Both descriptors are open, and nothing here keeps state about the standard streams.
    (0..=2).for_each(|stream| _ = unsafe { libc::dup2(nothing.as_raw_fd(), stream) });
}

fn fork() -> io::Result<libc::pid_t> {
    // SAFETY: The process has one thread, so the child finds no lock held.
    let pid = unsafe { libc::fork() };
    if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(pid) }
}

fn on_termination(action: libc::sighandler_t) {
    // SAFETY: Neither action is a handler.
    unsafe { libc::signal(libc::SIGTERM, action) };
}

/// Closing the pipe lets the first process end.
fn tell(teller: &mut Option<PipeWriter>, text: &str) {
    let _ = teller.take().map(|mut pipe| pipe.write_all(text.as_bytes()));
}
