//! The programs that an adapter starts, or asks the host to start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Mutex, PoisonError};

use tamiz_actors::protocol::Invocation;

use super::prefix;

/// An invocation of a runner that is parallel by itself, or the reason why it cannot start.
pub fn invocation(argv: Vec<String>, cwd: &str, tests: Vec<String>) -> Invocation {
    let program = argv.first().filter(|program| !program.contains('/') && !is_on_path(program));
    let unavailable = program.map(|program| format!("{program} is not on PATH; install it"));
    Invocation { argv, cwd: cwd.into(), tests, parallel: true, unavailable, ..Invocation::default() }
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    match prefix::entered() {
        None => which::which(program).ok(),
        Some(_) => answer_of(&["sh", "-c", r#"command -v "$0""#, program]).map(PathBuf::from),
    }
}

pub fn is_on_path(program: &str) -> bool {
    find_on_path(program).is_some()
}

/// The value that a runner finds in a variable.
pub fn variable(name: &str) -> Option<String> {
    match prefix::entered() {
        None => std::env::var(name).ok(),
        Some(_) => answer_of(&["printenv", name]),
    }
}

/// All that a command prints. Empty if it cannot be started.
pub fn version_of(argv: &[&str]) -> String {
    let text = |output: Output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
    ask_once(argv).map(text).unwrap_or_default()
}

/// What a command writes to stdout, if it succeeds.
pub fn answer_of(argv: &[&str]) -> Option<String> {
    let output = ask_once(argv).filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
}

fn ask_once(argv: &[&str]) -> Option<Output> {
    static KNOWN: Mutex<BTreeMap<String, Option<Output>>> = Mutex::new(BTreeMap::new());
    let argv = Vec::from_iter(argv.iter().copied().map(String::from));
    let ask = || prefix::output(&argv, Path::new("."), &BTreeMap::new());
    let key = format!("{:?} {argv:?}", prefix::entered());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(ask).clone()
}
