//! The programs that an adapter starts, or asks the host to start.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use tamiz_actors::protocol::Invocation;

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
    which::which(program).ok()
}

pub fn is_on_path(program: &str) -> bool {
    find_on_path(program).is_some()
}

/// All that a command prints, asked once. Empty if it cannot be started.
pub fn version_of(argv: &[&str]) -> String {
    static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let ask = || {
        let output = Command::new(argv[0]).args(&argv[1..]).stdin(Stdio::null()).output();
        output
            .map(|output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
            .unwrap_or_default()
    };
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(argv.join(" ")).or_insert_with(ask).clone()
}
