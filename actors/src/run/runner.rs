//! Runs one invocation to its end, and finds the reports that it wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use tokio::process::Command;
use tracing::Span;
use tracing::field::Empty;

use super::job::{Context, Job};
use crate::prefix::{self, Inside};
use crate::process::{Exit, ProcessGroup};
use crate::protocol::FinishedRun;
use crate::trace::{self, TraceContext, mark_failed};

const LONGEST_TRACED_COMMAND: usize = 2000;
const LONGEST_PREFIX_OUTPUT: u64 = 1000;

pub(super) enum Ending {
    ByItself,
    TimedOut(Duration),
    Halted,
}

pub(super) struct Finished {
    pub ending: Ending,
    pub exit: Option<Exit>,
    pub started: SystemTime,
    pub elapsed: Duration,
    pub trace: TraceContext,
    pub console: PathBuf,
    /// Only those that this invocation wrote.
    pub reports: Vec<PathBuf>,
}

impl Finished {
    /// What its adapter is told of it.
    pub fn describe(&self, tests: &[String]) -> FinishedRun {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let exit_code = match (&self.ending, self.exit) {
            (Ending::ByItself, Some(Exit::Code(code))) => Some(code),
            _ => None,
        };
        let reports = self.reports.iter().map(text).collect();
        FinishedRun { tests: tests.into(), console: text(&self.console), reports, exit_code }
    }
}

#[tracing::instrument(name = "runner", skip_all, fields(
    otel.name = format!("run {}", job.label()),
    tamiz.adapter = job.adapter,
    process.executable.name = job.invocation.argv.first().and_then(|program| program.rsplit('/').next()),
    process.command_line = command_line(job, context),
    process.working_directory = job.invocation.cwd,
    process.pid = Empty,
    process.exit.code = Empty,
    error.type = Empty,
    otel.status_description = Empty,
))]
pub(super) async fn run(job: &Job, context: &Context) -> Result<Finished, String> {
    let finished = run_to_end(job, context).await;
    let span = Span::current();
    if let Ok(Finished { exit: Some(Exit::Code(code)), .. }) = &finished {
        span.record("process.exit.code", code);
    }
    match &finished {
        Err(cause) => mark_failed(&span, "spawn", cause),
        Ok(Finished { ending: Ending::TimedOut(_), .. }) => mark_failed(&span, "timeout", "it timed out"),
        Ok(Finished { ending: Ending::Halted, .. }) => mark_failed(&span, "stopped", "the run was stopped"),
        Ok(Finished { exit: Some(exit), .. }) if *exit != Exit::Code(0) => {
            mark_failed(&span, "exit", &exit.to_string())
        }
        Ok(_) => {}
    }
    finished
}

fn command_line(job: &Job, context: &Context) -> String {
    let line = context.shared.setup.secrets.redact(&job.invocation.argv.join(" "));
    line[..line.floor_char_boundary(LONGEST_TRACED_COMMAND)].into()
}

async fn run_to_end(job: &Job, context: &Context) -> Result<Finished, String> {
    let (root, options, invocation) = (&context.shared.root, &context.options, &job.invocation);
    let (folder, prefix) = (context.new_folder()?, options.prefix_of(&job.adapter));
    let (console, trace) = (folder.join("console"), context.shared.setup.tracing.context());
    let mut command = command(job, context, &trace, &console, &folder)
        .map_err(|error| format!("cannot write in {}: {error}; free some space, or set TMPDIR", folder.display()))?;
    let before = stamps(root, &invocation.reports);
    let (started, stopwatch) = (SystemTime::now(), Instant::now());
    let mut process = ProcessGroup::spawn(&mut command).map_err(|error| {
        let program = prefix.first().or(invocation.argv.first()).map_or("", String::as_str);
        format!("cannot start `{program}`: {error}; install it, or put it on PATH")
    })?;
    Span::current().record("process.pid", process.child.id().map(i64::from));
    let limit = options.timeout.unwrap_or(Duration::MAX);
    let ending = tokio::select! {
        biased;
        _ = process.wait() => Ending::ByItself,
        () = tokio::time::sleep(limit) => Ending::TimedOut(limit),
        () = context.halted() => Ending::Halted,
    };
    let exit = process.stop(Duration::ZERO).await;
    if !prefix.is_empty() && matches!(ending, Ending::ByItself) && !prefix::has_started(&folder) {
        return Err(format!(
            "the prefix `{}` did not start the runner; it must run its arguments, and leave the project writable at the same path. It said: {}",
            prefix.join(" "),
            read_tail(&console, LONGEST_PREFIX_OUTPUT).trim()
        ));
    }
    let written = stamps(root, &invocation.reports).into_iter().filter(|(path, stamp)| before.get(path) != Some(stamp));
    Ok(Finished {
        ending,
        exit,
        started,
        elapsed: stopwatch.elapsed(),
        trace,
        console,
        reports: written.map(|(path, _)| path).collect(),
    })
}

fn command(job: &Job, context: &Context, trace: &TraceContext, console: &Path, folder: &Path) -> io::Result<Command> {
    let (root, options, invocation) = (&context.shared.root, &context.options, &job.invocation);
    let cwd: PathBuf = root.join(&invocation.cwd).components().collect();
    let mut env = invocation.env.clone();
    env.extend(options.env.clone());
    env.extend(trace::variables(trace).map(|(name, value)| (name.to_string(), value.to_string())));
    if options.private_tmp {
        let tmp = folder.join("tmp");
        fs::create_dir(&tmp)?;
        env.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), tmp.to_string_lossy().into())));
    }
    let inside = Inside { argv: &invocation.argv, cwd: &cwd, env: &env, prepend: &invocation.prepend };
    let mut command = match options.prefix_of(&job.adapter) {
        [] => direct(&options.wrapper, &inside),
        prefix => inside.command(&[&options.wrapper, prefix].concat(), root, folder)?.into(),
    };
    // Some runners do not create their report's folder. If this fails, the report goes missing.
    for parent in
        invocation.reports.iter().map(|report| root.join(report)).filter_map(|path| Some(path.parent()?.to_owned()))
    {
        let _ = fs::create_dir_all(parent);
    }
    // A file, not a pipe: it keeps both streams in order, and no descendant can hold it open against us.
    let output = File::options().create(true).append(true).open(console)?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    Ok(command)
}

fn direct(wrapper: &[String], Inside { argv, cwd, env, prepend }: &Inside) -> Command {
    let mut words = wrapper.iter().chain(*argv);
    let mut command = Command::new(words.next().map_or("", String::as_str));
    command.args(words).current_dir(cwd).env("PWD", cwd).envs(*env);
    for (name, first) in *prepend {
        let rest = std::env::var(name).ok().filter(|rest| !rest.is_empty());
        command.env(name, rest.map_or_else(|| first.clone(), |rest| format!("{first}:{rest}")));
    }
    command
}

/// For each file in the report locations, a value that changes when it is written.
fn stamps(root: &Path, locations: &[String]) -> BTreeMap<PathBuf, (u64, u64, i64, i64)> {
    let mut stamps = BTreeMap::new();
    let mut paths: Vec<_> = locations.iter().map(|location| root.join(location)).collect();
    while let Some(path) = paths.pop() {
        match fs::symlink_metadata(&path) {
            Ok(meta) if meta.is_dir() => {
                paths.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()))
            }
            Ok(meta) if meta.is_file() => {
                stamps.extend([(path, (meta.ino(), meta.len(), meta.mtime(), meta.mtime_nsec()))])
            }
            _ => {}
        }
    }
    stamps
}

/// The last whole lines of a file, up to `limit` bytes. Empty if it cannot be read.
pub(super) fn read_tail(path: &Path, limit: u64) -> String {
    let read = || -> io::Result<_> {
        let mut file = File::open(path)?;
        let start = file.metadata()?.len().saturating_sub(limit);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.take(limit).read_to_end(&mut bytes)?;
        let cut = bytes.iter().position(|byte| start > 0 && *byte == b'\n').map_or(0, |at| at + 1);
        Ok(String::from_utf8_lossy(&bytes[cut..]).into_owned())
    };
    read().unwrap_or_default()
}
