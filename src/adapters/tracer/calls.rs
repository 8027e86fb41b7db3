//! The system calls that the tracer stops, and what their arguments mean.

use std::collections::BTreeMap;
use std::io;

use libc::*;
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use Call::{Address, Debug, IoUring, Listen, Paths, Unfollowable};
use Effect::{Examine, Execute, MakeFolder, Open, OpenHow, Read, Replace, Write};
use Operand::{At, Cwd};

/// What the filter returns for each call of a program that was built for another processor.
pub const FOREIGN: u32 = 1;
/// The `libc` crate lacks it for glibc on arm64.
const RENAMEAT: c_long = if cfg!(target_arch = "aarch64") { 38 } else { 264 };

#[derive(Clone, Copy)]
pub enum Call {
    Paths(&'static [(Operand, Effect)]),
    /// This argument is a socket's address, and the next its length.
    Address {
        at: usize,
        is_own: bool,
    },
    Listen,
    /// It starts a debugger, or a thread that no tracer may follow, as LeakSanitizer does.
    Debug,
    IoUring,
    /// Paths mean other files after it.
    Unfollowable,
}

/// The argument that holds a path.
#[derive(Clone, Copy)]
pub enum Operand {
    Cwd(usize),
    /// The argument before it is the folder that it starts from.
    At(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Examine,
    Read,
    Write,
    Execute,
    /// The next argument holds the flags.
    Open,
    /// The next argument points to the flags.
    OpenHow,
    /// It makes or removes the entry itself, even if that is a link.
    Replace,
    MakeFolder,
}

const COMMON: &[(c_long, Call)] = &[
    (SYS_openat, Paths(&[(At(1), Open)])),
    (SYS_openat2, Paths(&[(At(1), OpenHow)])),
    (SYS_newfstatat, Paths(&[(At(1), Examine)])),
    (SYS_statx, Paths(&[(At(1), Examine)])),
    (SYS_faccessat, Paths(&[(At(1), Examine)])),
    (SYS_faccessat2, Paths(&[(At(1), Examine)])),
    (SYS_readlinkat, Paths(&[(At(1), Examine)])),
    (SYS_fchmodat, Paths(&[(At(1), Examine)])),
    (SYS_chdir, Paths(&[(Cwd(0), Examine)])),
    (SYS_execve, Paths(&[(Cwd(0), Execute)])),
    (SYS_execveat, Paths(&[(At(1), Execute)])),
    (SYS_truncate, Paths(&[(Cwd(0), Write)])),
    (SYS_mkdirat, Paths(&[(At(1), MakeFolder)])),
    (SYS_mknodat, Paths(&[(At(1), Replace)])),
    (SYS_unlinkat, Paths(&[(At(1), Replace)])),
    (SYS_symlinkat, Paths(&[(At(2), Replace)])),
    (SYS_linkat, Paths(&[(At(1), Read), (At(3), Replace)])),
    (RENAMEAT, Paths(&[(At(1), Replace), (At(3), Replace)])),
    (SYS_renameat2, Paths(&[(At(1), Replace), (At(3), Replace)])),
    (SYS_connect, Address { at: 1, is_own: false }),
    (SYS_sendto, Address { at: 4, is_own: false }),
    (SYS_bind, Address { at: 1, is_own: true }),
    (SYS_listen, Listen),
    (SYS_ptrace, Debug),
    (SYS_clone, Debug),
    (SYS_io_uring_setup, IoUring),
    (SYS_mount, Unfollowable),
    (SYS_move_mount, Unfollowable),
    (SYS_chroot, Unfollowable),
    (SYS_pivot_root, Unfollowable),
    (SYS_setns, Unfollowable),
    (SYS_open_by_handle_at, Unfollowable),
];

#[cfg(target_arch = "x86_64")]
const LEGACY: &[(c_long, Call)] = &[
    (SYS_open, Paths(&[(Cwd(0), Open)])),
    (SYS_creat, Paths(&[(Cwd(0), Write)])),
    (SYS_stat, Paths(&[(Cwd(0), Examine)])),
    (SYS_lstat, Paths(&[(Cwd(0), Examine)])),
    (SYS_access, Paths(&[(Cwd(0), Examine)])),
    (SYS_readlink, Paths(&[(Cwd(0), Examine)])),
    (SYS_chmod, Paths(&[(Cwd(0), Examine)])),
    (SYS_mkdir, Paths(&[(Cwd(0), MakeFolder)])),
    (SYS_mknod, Paths(&[(Cwd(0), Replace)])),
    (SYS_rmdir, Paths(&[(Cwd(0), Replace)])),
    (SYS_unlink, Paths(&[(Cwd(0), Replace)])),
    (SYS_symlink, Paths(&[(Cwd(1), Replace)])),
    (SYS_link, Paths(&[(Cwd(0), Read), (Cwd(1), Replace)])),
    (SYS_rename, Paths(&[(Cwd(0), Replace), (Cwd(1), Replace)])),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY: &[(c_long, Call)] = &[];

pub fn find(number: u64) -> Option<Call> {
    COMMON.iter().chain(LEGACY).find(|(known, _)| *known as u64 == number).map(|(_, call)| *call)
}

pub fn filter() -> io::Result<BpfProgram> {
    let compile = || {
        let rules = COMMON.iter().chain(LEGACY).map(|(number, _)| Ok((*number, rules_of(*number)?)));
        let (rules, architecture) = (rules.collect::<Result<BTreeMap<_, _>, _>>()?, std::env::consts::ARCH.try_into()?);
        BpfProgram::try_from(SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), architecture)?)
    };
    let mut program = compile().map_err(io::Error::other)?;
    // The compiler's filter would kill a 32-bit program.
    let is_return = |code| u32::from(code) == BPF_RET | BPF_K;
    for step in program.iter_mut().filter(|step| is_return(step.code) && step.k == SECCOMP_RET_KILL_PROCESS) {
        step.k = SeccompAction::Trace(FOREIGN).into();
    }
    Ok(program)
}

/// Each stop costs two switches of context, so the frequent calls stop only when they can matter.
fn rules_of(number: c_long) -> Result<Vec<SeccompRule>, BackendError> {
    let (argument, comparison, value) = match number {
        // With this flag they are `fstat`.
        _ if number == SYS_newfstatat => (3, MaskedEq(AT_EMPTY_PATH as u64), 0),
        _ if number == SYS_statx => (2, MaskedEq(AT_EMPTY_PATH as u64), 0),
        _ if number == SYS_clone => (0, MaskedEq(CLONE_UNTRACED as u64), CLONE_UNTRACED as u64),
        _ if number == SYS_sendto => (4, Ne, 0),
        _ => return Ok(Vec::new()),
    };
    Ok(vec![SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Qword, comparison, value)?])?])
}
