//! Turns the stops of traced tasks into the uses of their processes.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use libc::pid_t;

use super::Request;
use super::calls::{self, Call, Effect, Operand};
use super::processes::{Processes, ROOT};
use super::ptrace::{self, Event, SystemCall};
use super::resolve::{Kind, Resolved, Resolver};
use super::sockets::{self, Address, Sockets};
use crate::analysis::recordings::Access;

/// The set-user-ID and set-group-ID bits, which have no effect on a traced program.
const PRIVILEGES: u32 = 0o6000;

pub struct Watcher {
    root: PathBuf,
    git_folders: Vec<PathBuf>,
    inbox: Option<PathBuf>,
    processes: Processes,
    resolver: Resolver,
    sockets: Sockets,
    /// Without one, the filter is not in force.
    pub has_seen_a_call: bool,
    /// A process has needed what tracing takes away.
    pub is_disturbed: bool,
}

impl Watcher {
    pub fn new(request: &Request, command: pid_t) -> Self {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        Self {
            root: real(&request.root),
            git_folders: request.git_folders.iter().map(real).collect(),
            inbox: request.inbox.as_ref().map(real),
            processes: Processes::new(command),
            resolver: Resolver::default(),
            sockets: Sockets::default(),
            has_seen_a_call: false,
            is_disturbed: false,
        }
    }

    pub fn handle(&mut self, task: pid_t, event: &Event) {
        match event {
            Event::Call(call) => {
                self.has_seen_a_call = true;
                // After any other error the call fails too, or the task is gone.
                if self.note_call(task, call).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
                    self.doubt(task, "started a program that hides its memory");
                }
            }
            Event::Forked(child) => _ = self.processes.index_of(*child),
            Event::Executed(thread) => self.note_program(task, *thread),
            Event::Ended(_) => self.processes.end(task),
            _ => _ = self.processes.index_of(task),
        }
    }

    pub fn write_whole(&mut self, path: &Path) {
        self.write(ROOT, path);
    }

    /// Whoever finds no trace takes the run as unproven.
    fn write(&mut self, process: usize, path: &Path) {
        let _ = serde_json::to_vec(&self.processes.take(process)).map(|json| std::fs::write(path, json));
    }

    fn doubt(&mut self, task: pid_t, reason: &str) {
        self.processes.of(task).uses.doubt.get_or_insert_with(|| reason.into());
    }

    fn disturb(&mut self, task: pid_t) {
        self.is_disturbed = true;
        self.doubt(task, "needs a debugger or privileges");
    }

    /// The kernel opens the interpreter of a script by itself, so only now does it show.
    fn note_program(&mut self, task: pid_t, thread: pid_t) {
        if thread != task {
            self.processes.end(thread);
        }
        let Ok(program) = executable(task) else { return };
        if !rustix::process::geteuid().is_root() && program.metadata().is_ok_and(|meta| meta.mode() & PRIVILEGES != 0) {
            self.disturb(task);
        }
        self.note_executed(task, &program);
    }

    fn note_executed(&mut self, task: pid_t, program: &Path) {
        if program.starts_with(&self.root) {
            self.note(task, program, Access::Read);
        } else {
            self.processes.of(task).uses.programs.insert(program.to_string_lossy().into());
        }
    }

    fn note_call(&mut self, task: pid_t, call: &SystemCall) -> io::Result<()> {
        match calls::find(call.number) {
            _ if call.data == calls::FOREIGN => self.doubt(task, "ran a program for another processor"),
            Some(Call::Paths(operands)) => {
                operands.iter().try_for_each(|(operand, effect)| self.note_operand(task, call, *operand, *effect))?
            }
            Some(Call::Address { at, is_own }) => {
                let length = (call.args[at + 1] as u32 as usize).min(size_of::<libc::sockaddr_storage>());
                let Some(address) = Address::parse(&ptrace::read(task, call.args[at], length)?) else { return Ok(()) };
                self.note_address(task, call.args[0], address, is_own)?;
            }
            Some(Call::Listen) => self.sockets.add(task, call.args[0]),
            Some(Call::Debug) => self.disturb(task),
            // Node.js has a ring in any case, and is told to open no file through it.
            Some(Call::IoUring) if executable(task)?.ends_with("node") => {}
            Some(Call::IoUring) => self.doubt(task, "used io_uring"),
            Some(Call::Unfollowable) => self.doubt(task, "changed its view of the file system"),
            None => {}
        }
        Ok(())
    }

    fn note_operand(&mut self, task: pid_t, call: &SystemCall, operand: Operand, effect: Effect) -> io::Result<()> {
        let (folder, at) = match operand {
            Operand::Cwd(at) => (libc::AT_FDCWD, at),
            Operand::At(at) => (call.args[at - 1] as i32, at),
        };
        self.processes.of(task).is_program |= effect == Effect::Execute;
        let end = self.resolve(task, folder, &ptrace::read_path(task, call.args[at])?, effect != Effect::Replace)?;
        let access = match (effect, end.kind) {
            (_, Kind::Absent) if end.is_cut_short => Access::Missing,
            _ if end.is_cut_short => Access::Examined,
            (Effect::Open, kind) => access_by_flags(call.args[at + 1] as i32, kind),
            (Effect::OpenHow, kind) => {
                let flags = ptrace::read(task, call.args[at + 1], size_of::<u64>())?;
                access_by_flags(flags.first_chunk().map_or(0, |flags| u64::from_ne_bytes(*flags)) as i32, kind)
            }
            (Effect::Write | Effect::Replace, _) | (Effect::MakeFolder, Kind::Absent) => Access::Written,
            (_, Kind::Absent) => Access::Missing,
            (Effect::Read | Effect::Execute, Kind::File) => Access::Read,
            _ => Access::Examined,
        };
        if effect == Effect::Replace && end.kind == Kind::Folder {
            self.resolver.forget();
        }
        if effect == Effect::Execute && access == Access::Read {
            self.note_executed(task, &end.path);
        }
        let is_question = end.path.extension().is_some_and(|extension| extension == "take");
        if is_question && effect == Effect::Open && end.path.parent() == self.inbox.as_deref() {
            let process = self.processes.index_of(task);
            self.write(process, &end.path);
        }
        self.note(task, &end.path, access);
        Ok(())
    }

    /// Also notes the links on the way.
    fn resolve(&mut self, task: pid_t, folder: i32, path: &[u8], follows_last: bool) -> io::Result<Resolved> {
        let start = match folder {
            _ if path.starts_with(b"/") => "/".into(),
            libc::AT_FDCWD => std::fs::read_link(format!("/proc/{task}/cwd"))?,
            _ => std::fs::read_link(format!("/proc/{task}/fd/{folder}"))?,
        };
        let end = self.resolver.resolve(task, start, path, follows_last);
        end.links.iter().for_each(|link| self.note(task, link, Access::Examined));
        Ok(end)
    }

    fn note(&mut self, task: pid_t, path: &Path, access: Access) {
        // Most paths lie elsewhere, which their bytes show sooner than their components do.
        let may_hold = |folder: &PathBuf| path.as_os_str().as_bytes().starts_with(folder.as_os_str().as_bytes());
        if !may_hold(&self.root) && !self.git_folders.iter().any(may_hold) {
            return;
        }
        let in_git =
            self.git_folders.iter().find_map(|folder| Some(Path::new(".git").join(path.strip_prefix(folder).ok()?)));
        match in_git.as_deref().map_or_else(|| path.strip_prefix(&self.root), Ok).map(Path::to_str) {
            Ok(Some(inside)) => self.processes.of(task).uses.note(inside.into(), access),
            Ok(None) => self.doubt(task, "used a file whose name is not UTF-8"),
            Err(_) => {}
        }
    }

    fn note_address(&mut self, task: pid_t, descriptor: u64, address: Address, is_own: bool) -> io::Result<()> {
        let (name, exists) = match address {
            Address::Internet(_) if is_own => {
                self.sockets.add(task, descriptor);
                return Ok(());
            }
            Address::Internet(address) => {
                if self.sockets.is_foreign_host(task, address) {
                    self.doubt(task, &format!("talked to a process outside its own, at {address}"));
                }
                return Ok(());
            }
            Address::Abstract(name) => (sockets::abstract_name(&name), true),
            Address::Path(path) => {
                let end = self.resolve(task, libc::AT_FDCWD, &path, true)?;
                (end.path, end.kind != Kind::Absent)
            }
        };
        if is_own {
            self.note(task, &name, Access::Written);
            self.sockets.add_name(name);
        } else if exists && self.sockets.is_foreign_name(&name) {
            self.doubt(task, &format!("talked to a process outside its own, at {}", name.display()));
        }
        Ok(())
    }
}

fn executable(task: pid_t) -> io::Result<PathBuf> {
    std::fs::read_link(format!("/proc/{task}/exe"))
}

fn access_by_flags(flags: i32, kind: Kind) -> Access {
    let (has, mode) = (|flag| flags & flag != 0, flags & 0b11);
    match kind {
        Kind::Absent if has(libc::O_CREAT) => Access::Written,
        Kind::Absent => Access::Missing,
        _ if has(libc::O_PATH) => Access::Examined,
        // Stopping each `getdents` as well would add nothing: a folder is opened to be listed.
        Kind::Folder => Access::Listed,
        Kind::File if has(libc::O_TRUNC) || mode == libc::O_WRONLY => Access::Written,
        Kind::File if mode == libc::O_RDWR => Access::Updated,
        Kind::File => Access::Read,
    }
}
