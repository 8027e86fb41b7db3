//! The few requests of ptrace that the tracer makes.

use std::io;

use libc::pid_t;

const PAGE: u64 = 4096;
/// Linux 5.3 brought it, and musl's headers lack it.
const GET_SYSCALL_INFO: u32 = 0x420e;

pub enum Event {
    /// The filter has stopped a system call before it runs.
    Call(SystemCall),
    /// The task has started this thread or process.
    Forked(pid_t),
    /// The process has become another program, in the thread that had this id.
    Executed(pid_t),
    Signal(i32),
    /// Job control has stopped the task.
    Suspended,
    /// With this status, as `wait` gives it.
    Ended(i32),
    Other,
}

/// The kernel's `ptrace_syscall_info`, as it is for a stop by seccomp.
#[derive(Default)]
#[repr(C)]
pub struct SystemCall {
    _header: [u64; 3],
    pub number: u64,
    pub args: [u64; 6],
    /// What the filter returned along with its action.
    pub data: u32,
}

fn request(request: u32, task: pid_t, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: A caller that gives a pointer gives one to as much memory as its request writes.
    let result = unsafe { libc::syscall(libc::SYS_ptrace, request as usize, task as usize, address, data) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn seize(process: pid_t) -> io::Result<()> {
    let forks = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    let options = forks | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESECCOMP | libc::PTRACE_O_EXITKILL;
    request(libc::PTRACE_SEIZE as _, process, 0, options as usize)
}

/// Waits for a task to stop or end. `None` once none is left.
pub fn next() -> Option<(pid_t, Event)> {
    let mut status = 0;
    // SAFETY: `status` is an integer to write to.
    let task = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL) };
    if task < 0 {
        return (io::Error::last_os_error().kind() == io::ErrorKind::Interrupted).then(next)?;
    }
    let other_task = || {
        let mut message: libc::c_ulong = 0;
        request(libc::PTRACE_GETEVENTMSG as _, task, 0, &raw mut message as usize).map(|()| message as pid_t)
    };
    let event = match status >> 16 {
        _ if !libc::WIFSTOPPED(status) => Event::Ended(status),
        0 => Event::Signal(libc::WSTOPSIG(status)),
        libc::PTRACE_EVENT_SECCOMP => {
            let mut call = SystemCall::default();
            let asked = request(GET_SYSCALL_INFO, task, size_of::<SystemCall>(), &raw mut call as usize);
            asked.map_or(Event::Other, |()| Event::Call(call))
        }
        libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
            other_task().map_or(Event::Other, Event::Forked)
        }
        libc::PTRACE_EVENT_EXEC => Event::Executed(other_task().unwrap_or(task)),
        libc::PTRACE_EVENT_STOP if libc::WSTOPSIG(status) != libc::SIGTRAP => Event::Suspended,
        _ => Event::Other,
    };
    Some((task, event))
}

/// Lets the task go on as it would have untraced. That fails only if it has been killed meanwhile.
pub fn resume(task: pid_t, event: &Event) {
    let _ = match event {
        Event::Ended(_) => Ok(()),
        Event::Suspended => request(libc::PTRACE_LISTEN as _, task, 0, 0),
        Event::Signal(signal) => request(libc::PTRACE_CONT as _, task, 0, *signal as usize),
        _ => request(libc::PTRACE_CONT as _, task, 0, 0),
    };
}

pub fn read(task: pid_t, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; length];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as _, iov_len: length };
    // SAFETY: `local` covers `bytes`, and `remote` is only read, in another process.
    let count = unsafe { libc::process_vm_readv(task, &raw const local, 1, &raw const remote, 1, 0) };
    bytes.truncate(usize::try_from(count).map_err(|_| io::Error::last_os_error())?);
    Ok(bytes)
}

/// Reads page by page, since the one after the text may not be mapped.
pub fn read_path(task: pid_t, mut address: u64) -> io::Result<Vec<u8>> {
    let mut path = Vec::new();
    while path.len() < libc::PATH_MAX as usize {
        let length = (PAGE - address % PAGE).min(256);
        let piece = read(task, address, length as usize)?;
        let end = piece.iter().position(|byte| *byte == 0);
        path.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
        if end.is_some() || piece.is_empty() {
            break;
        }
        address += length;
    }
    Ok(path)
}
