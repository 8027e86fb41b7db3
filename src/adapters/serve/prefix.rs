//! The environment that the runners get. What an adapter asks of a program or a variable is answered inside it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{PoisonError, RwLock};

use tamiz_actors::internal::Inside;

use crate::repo::{files, state};

/// An adapter is a process of its own, and has one for life.
static ENTERED: RwLock<Option<(Vec<String>, PathBuf)>> = RwLock::new(None);

/// From now on, this process starts programs through these words, from this root.
pub fn enter(prefix: &[String], root: &Path) {
    *ENTERED.write().unwrap_or_else(PoisonError::into_inner) =
        (!prefix.is_empty()).then(|| (prefix.into(), root.into()));
}

pub fn entered() -> Option<(Vec<String>, PathBuf)> {
    ENTERED.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Runs a program to its end. `None` if it cannot be started.
pub fn output(argv: &[String], cwd: &Path, env: &BTreeMap<String, String>) -> Option<Output> {
    let Some((prefix, root)) = entered() else {
        let (program, args) = argv.split_first()?;
        return Command::new(program).args(args).envs(env).current_dir(cwd).stdin(Stdio::null()).output().ok();
    };
    let folder = tempfile::tempdir_in(state::scratch(&root).ok()?).ok()?;
    // The prefix may print words of its own, so the program writes to files.
    let to_files =
        ["sh", "-c", r#"exec "$@" >"$0/out" 2>"$0/err""#, &folder.path().to_string_lossy()].map(String::from);
    let inside = Inside { argv: &[&to_files, argv].concat(), cwd: &root.join(cwd), env, prepend: &BTreeMap::new() };
    let status = inside.command(&prefix, &root, folder.path()).ok()?.stdin(Stdio::null()).output().ok()?.status;
    let read = |name| files::read(folder.path().join(name)).ok();
    Some(Output { status, stdout: read("out")?, stderr: read("err")? })
}

pub fn check() -> anyhow::Result<()> {
    let Some((prefix, _)) = entered() else { return Ok(()) };
    let works = output(&["true".into()], Path::new("."), &BTreeMap::new()).is_some();
    let words = shell_words::join(prefix);
    anyhow::ensure!(works, "the prefix `{words}` starts nothing; try `{words} sh -c true` in the project's root");
    Ok(())
}
