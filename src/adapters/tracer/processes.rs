//! The tree of traced processes, and what each has used.

use libc::pid_t;
use rustc_hash::FxHashMap;

use crate::analysis::recordings::{Trace, Uses};

/// The index of the command itself.
pub const ROOT: usize = 0;

pub struct Processes {
    all: Vec<Process>,
    /// For each living thread, the index of its process.
    tasks: FxHashMap<pid_t, usize>,
}

#[derive(Default)]
pub struct Process {
    pid: pid_t,
    children: Vec<usize>,
    has_ended: bool,
    /// It asks for its own trace, so its parent's leaves it out.
    is_recorder: bool,
    /// It has tried to become another program, and so is no mere fork.
    pub is_program: bool,
    pub uses: Uses,
}

impl Processes {
    pub fn new(root: pid_t) -> Self {
        Self { all: vec![Process { pid: root, ..Process::default() }], tasks: FxHashMap::from_iter([(root, ROOT)]) }
    }

    /// A new task and its parent report in either order, so the first report of the two adds it.
    pub fn index_of(&mut self, task: pid_t) -> usize {
        if let Some(index) = self.tasks.get(&task) {
            return *index;
        }
        let Ok(status) = std::fs::read(format!("/proc/{task}/status")) else { return ROOT };
        let status = String::from_utf8_lossy(&status);
        // A quick child has been seen from start to end by the time that its parent reports it.
        if status.contains("\nState:\tZ") {
            return ROOT;
        }
        let known = |field: &str| {
            let id = status.lines().find_map(|line| line.strip_prefix(field))?;
            self.tasks.get(&id.trim().parse().ok()?).copied()
        };
        let (own, parent, new) = (known("Tgid:"), known("PPid:"), self.all.len());
        if own.is_none() {
            self.all.push(Process { pid: task, ..Process::default() });
            self.all[parent.unwrap_or(ROOT)].children.push(new);
        }
        *self.tasks.entry(task).or_insert(own.unwrap_or(new))
    }

    pub fn of(&mut self, task: pid_t) -> &mut Process {
        let index = self.index_of(task);
        &mut self.all[index]
    }

    pub fn end(&mut self, task: pid_t) {
        if let Some(index) = self.tasks.remove(&task) {
            self.all[index].has_ended |= self.all[index].pid == task;
        }
    }

    /// What the process and its descendants have used since it last asked. A program that still runs keeps its uses,
    /// because it may go on to serve another test.
    pub fn take(&mut self, index: usize) -> Trace {
        self.all[index].is_recorder = true;
        let mut trace = Trace { own: std::mem::take(&mut self.all[index].uses), ..Trace::default() };
        // Each entry is a process, with the place in `started` of the program that it descends from.
        let mut pending = vec![(index, None)];
        while let Some((parent, program)) = pending.pop() {
            for child in std::mem::take(&mut self.all[parent].children) {
                let process = &mut self.all[child];
                if process.is_recorder {
                    continue;
                }
                let is_first = program.is_none() && process.is_program;
                trace.started.extend(is_first.then(Uses::default));
                let program = program.or(is_first.then(|| trace.started.len() - 1));
                let uses = if process.has_ended { std::mem::take(&mut process.uses) } else { process.uses.clone() };
                program.map_or(&mut trace.own, |at| &mut trace.started[at]).merge(uses);
                trace.is_running |= program.is_some() && !process.has_ended;
                if !process.has_ended || !process.children.is_empty() {
                    self.all[parent].children.push(child);
                    pending.push((child, program));
                }
            }
        }
        trace
    }
}
