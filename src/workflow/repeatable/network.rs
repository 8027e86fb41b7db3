//! Takes the network away from a runner, on Linux.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::workflow::project;

/// The words to put before a runner's command, once a trial has shown that they work here.
pub fn wrapper() -> Result<Vec<String>> {
    let wrapper = vec![project::own_executable()?, "isolate".into(), "--".into()];
    let trial = Command::new(&wrapper[0]).args(&wrapper[1..]).output()?;
    if !trial.status.success() {
        bail!("{}", String::from_utf8_lossy(&trial.stderr).trim().trim_start_matches("error: "));
    }
    Ok(wrapper)
}

/// Enters a new network namespace and becomes `command`. With no command, only tries the first.
pub fn isolate(command: &[OsString]) -> Result<()> {
    enter_namespace().context("the system refuses a network namespace")?;
    let Some((program, args)) = command.split_first() else { return Ok(()) };
    Err(Command::new(program).args(args).exec())
        .with_context(|| format!("cannot start `{}`; install it, or put it on PATH", program.display()))
}

#[cfg(not(target_os = "linux"))]
fn enter_namespace() -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn enter_namespace() -> std::io::Result<()> {
    use std::os::fd::AsRawFd;
    use std::{fs, io, net};

    let checked = |status: libc::c_int| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: these flags touch no memory and no file descriptor, and the process has one thread.
    let unshare = |flags| checked(unsafe { libc::unshare(flags) });
    if unshare(libc::CLONE_NEWNET).is_err() {
        // Without privilege, a user namespace in which the user stays who they are grants it.
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    let socket = net::UdpSocket::bind((net::Ipv4Addr::UNSPECIFIED, 0))?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: the socket is open, and `request` is the type that this call reads.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
}
