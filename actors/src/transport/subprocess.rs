use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::Connection;
use crate::clock::BoxFuture;
use crate::failure::{Fault, Teardown};
use crate::process::ProcessGroup;
use crate::trace::{self, TraceContext};

const DEFAULT_MAX_LINE: usize = 32 << 20;
/// A longer line waits in a temporary file until it ends, so that an endless one costs no memory.
const LONGEST_IN_MEMORY: usize = 4 << 20;
const STDERR_TAIL: usize = 2048;
/// How long an adapter may take to exit once its input is closed, after success and after failure.
const EXIT_GRACE: Duration = Duration::from_secs(1);
const FAILED_EXIT_GRACE: Duration = Duration::from_millis(200);
/// How long a pipe that a descendant holds open is still read after the adapter's exit.
const DRAIN: Duration = Duration::from_millis(200);
const ALWAYS_ALLOWED: [&str; 11] =
    ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "TMPDIR", "XDG_*", "LD_LIBRARY_PATH", "CI"];

/// Starts an adapter as a child process in the root, with an allow-listed environment.
#[derive(Debug, Clone)]
pub struct Subprocess {
    argv: Vec<String>,
    allowed: Vec<String>,
    max_line: usize,
}

impl Subprocess {
    /// `argv` is the program and its arguments. No shell reads them.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { argv, allowed: ALWAYS_ALLOWED.map(String::from).into(), max_line: DEFAULT_MAX_LINE }
    }

    /// Lets more environment variables through. A name that ends in `*` is a prefix.
    pub fn allow_env<S: Into<String>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.allowed.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the length, in bytes, of the longest reply that is accepted. The default is 32 MiB.
    pub fn max_line(mut self, bytes: usize) -> Self {
        self.max_line = bytes;
        self
    }

    fn allows(&self, name: &str) -> bool {
        self.allowed
            .iter()
            .any(|allowed| allowed.strip_suffix('*').map_or(allowed == name, |start| name.starts_with(start)))
    }

    pub(super) fn connect(&self, root: &Path, trace: &TraceContext) -> Result<Box<dyn Connection>, Fault> {
        let (program, args) = self.argv.split_first().ok_or_else(|| Fault::Spawn("its command is empty".into()))?;
        let mut command = Command::new(program);
        let environment = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(|name| self.allows(name)));
        command.args(args).current_dir(root).env_clear().envs(environment).envs(trace::variables(trace));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = ProcessGroup::spawn(&mut command).map_err(|error| {
            Fault::Spawn(format!("{program}: {error}; install it, or correct the adapter's `command`"))
        })?;
        let child = &mut process.child;
        let (stdin, Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take()) else {
            return Err(Fault::Spawn("its pipes could not be opened".into()));
        };
        let stderr_tail = Arc::default();
        let drain = Some(tokio::spawn(keep_tail(stderr, Arc::clone(&stderr_tail))));
        let stdout = BufReader::with_capacity(1 << 16, stdout);
        Ok(Box::new(Pipes { process, stdin, stdout, stderr_tail, drain, max_line: self.max_line }))
    }
}

async fn keep_tail(mut stderr: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = vec![0; 1 << 16];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend_from_slice(&chunk[..length]);
        if let Some(excess @ 1..) = tail.len().checked_sub(STDERR_TAIL) {
            // Cut between words: half a secret would escape redaction.
            let gap = tail[excess..].iter().position(u8::is_ascii_whitespace);
            tail.drain(..excess + gap.unwrap_or(0));
        }
    }
}

struct Pipes {
    process: ProcessGroup,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    drain: Option<JoinHandle<()>>,
    max_line: usize,
}

impl Connection for Pipes {
    fn exchange<'a>(&'a mut self, request: &'a str) -> BoxFuture<'a, Result<String, Fault>> {
        let Self { process, stdin, stdout, max_line, .. } = self;
        Box::pin(async move {
            let stdin = stdin.as_mut().ok_or(Fault::Eof)?;
            let talk = async {
                expect_silence(stdout).await?;
                let line = format!("{request}\n");
                let write = async { stdin.write_all(line.as_bytes()).await.map_err(|_| Fault::Eof) };
                let ((), reply) = tokio::try_join!(write, read_line(stdout, *max_line))?;
                expect_silence(stdout).await?;
                Ok(reply)
            };
            // A descendant can keep the pipe open, so the adapter's exit counts as its end.
            let exited = async {
                process.wait().await;
                sleep(DRAIN).await;
            };
            tokio::select! {
                biased;
                reply = talk => reply,
                () = exited => Err(Fault::Eof),
            }
        })
    }

    fn close(&mut self, failed: bool) -> BoxFuture<'_, Teardown> {
        Box::pin(async move {
            self.stdin = None;
            let exit = self.process.stop(if failed { FAILED_EXIT_GRACE } else { EXIT_GRACE }).await;
            if let Some(mut drain) = self.drain.take() {
                let _ = timeout(DRAIN, &mut drain).await;
                drain.abort();
            }
            let tail = self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner);
            Teardown { exit, stderr: String::from_utf8_lossy(&tail).into_owned() }
        })
    }
}

/// Replies carry no request id, so a spare one would be taken for the answer to the next request.
async fn expect_silence(stdout: &mut BufReader<ChildStdout>) -> Result<(), Fault> {
    tokio::select! {
        biased;
        Ok(waiting) = stdout.fill_buf() => if waiting.trim_ascii().is_empty() { Ok(()) } else { Err(Fault::Unsolicited) },
        () = std::future::ready(()) => Ok(()),
    }
}

async fn read_line(stdout: &mut BufReader<ChildStdout>, max_line: usize) -> Result<String, Fault> {
    let unheld = |error: std::io::Error| Fault::Malformed(format!("it could not be held in a temporary file: {error}"));
    let (mut held, mut length) = (tempfile::spooled_tempfile(LONGEST_IN_MEMORY), 0);
    loop {
        let waiting = stdout.fill_buf().await.ok().filter(|waiting| !waiting.is_empty()).ok_or(Fault::Eof)?;
        let end = waiting.iter().position(|byte| *byte == b'\n');
        let taken = end.unwrap_or(waiting.len());
        length += taken;
        if length > max_line {
            return Err(Fault::LineTooLong(max_line));
        }
        held.write_all(&waiting[..taken]).map_err(unheld)?;
        stdout.consume(taken + usize::from(end.is_some()));
        if end.is_some() {
            let mut line = vec![0; std::mem::take(&mut length)];
            held.rewind().and_then(|()| held.read_exact(&mut line)).and_then(|()| held.rewind()).map_err(unheld)?;
            if !line.trim_ascii().is_empty() {
                return String::from_utf8(line).map_err(|_| Fault::Malformed("it is not UTF-8".into()));
            }
        }
    }
}
