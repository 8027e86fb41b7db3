//! A copy of the working tree, with its installed packages, as a repository of its own.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;

use crate::adapters;
use crate::repo::git::Git;
use crate::repo::state;
use crate::workflow::interrupt::{Interrupt, Interrupted};
use crate::workflow::project::{Project, own_executable};

const LEFT_OUT: [&str; 4] = [".git", ".tamiz", "__pycache__", ".tox"];

pub struct Scratch {
    folder: tempfile::TempDir,
    root: PathBuf,
}

impl Scratch {
    pub fn of(project: &Project) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("tamiz-audit-").tempdir()?;
        let top = folder.path().canonicalize()?.join(project.top_level.file_name().unwrap_or("work".as_ref()));
        copy(&project.top_level, &top, folder.path())
            .context("cannot copy the working tree; free some space, or set TMPDIR")?;
        let files = Git::at(&project.top_level)
            .listing(&adapters::by_products())?
            .files
            .into_iter()
            .filter(|path| top.join(path).symlink_metadata().is_ok());
        let list = folder.path().join("files");
        fs::write(&list, files.collect::<Vec<_>>().join("\0"))?;
        let git = Git::at(&top);
        git.output(&["init", "--quiet"])?;
        git.output(&[
            "--literal-pathspecs",
            "add",
            "--force",
            "--pathspec-file-nul",
            "--pathspec-from-file",
            &list.to_string_lossy(),
        ])?;
        let settings =
            ["user.name=tamiz", "user.email=audit@example.com", "commit.gpgsign=false", "core.hooksPath=/dev/null"];
        git.output(
            &settings
                .iter()
                .flat_map(|setting| ["-c", setting])
                .chain(["commit", "--quiet", "--message", "Audit"])
                .collect::<Vec<_>>(),
        )?;
        Ok(Self { root: top.join(project.prefix()), folder })
    }

    pub fn read(&self, path: &str) -> io::Result<String> {
        let path = self.root.join(path);
        // A link may lead back to the user's own files.
        if path.is_symlink() {
            Err(io::ErrorKind::InvalidInput.into())
        } else {
            io::read_to_string(crate::repo::files::open(path)?)
        }
    }

    /// Compilers' caches trust a size and a timestamp in whole seconds, so each version gets a second of its own.
    pub fn write(&self, path: &str, text: &str) -> io::Result<()> {
        let path = self.root.join(path);
        let age = path.metadata()?.modified()?.elapsed().unwrap_or_default();
        std::thread::sleep(Duration::from_millis(1100).saturating_sub(age));
        fs::write(&path, text)
    }

    pub fn keep_history(&self) -> io::Result<()> {
        fs::copy(state::folder(&self.root).join(state::STORE), self.folder.path().join(state::STORE)).map(drop)
    }

    /// Forgets the failures of the last fault, which would be selected for the next one.
    pub fn restore_history(&self) -> io::Result<()> {
        fs::copy(self.folder.path().join(state::STORE), state::folder(&self.root).join(state::STORE)).map(drop)
    }

    pub async fn tamiz<T: DeserializeOwned>(&self, args: &[&str], interrupt: &Interrupt) -> Result<T> {
        let mut command = tokio::process::Command::new(own_executable()?);
        command
            .args(["--json", "--quiet"])
            .args(args)
            .current_dir(&self.root)
            .env("OTEL_SDK_DISABLED", "true")
            .env("TAMIZ_SHARED_MODE", "off")
            .stdin(Stdio::null());
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let mut output = std::pin::pin!(child.wait_with_output());
        let Ok(output) = interrupt.unless(&mut output).await else {
            id.into_iter().for_each(|id| _ = kill_process(id, Signal::TERM));
            output.await?;
            return Err(Interrupted.into());
        };
        let output = output?;
        serde_json::from_slice(&output.stdout).map_err(|_| {
            anyhow!("`tamiz {}` failed in the copy: {}", args.join(" "), String::from_utf8_lossy(&output.stderr))
        })
    }
}

fn copy(from: &Path, to: &Path, scratch: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let (from, to, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        // A tag marks build output and caches. A virtual environment cannot be moved, and holds none of the code.
        if kind.is_dir() && from.join("pyvenv.cfg").exists() {
            std::os::unix::fs::symlink(from, to)?;
        } else if LEFT_OUT.iter().any(|name| entry.file_name() == *name)
            || from == scratch
            || from.join("CACHEDIR.TAG").exists()
        {
            continue;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(from.read_link()?, to)?;
        } else if kind.is_dir() {
            copy(&from, &to, scratch)?;
        } else if kind.is_file() {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}
