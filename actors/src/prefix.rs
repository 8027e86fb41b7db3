//! Starts a command inside an environment, through words such as `pixi run`.
//!
//! A prefix may clear the variables, change the folder or split its arguments anew. So all that it is given is a
//! script, which sets those up once it is inside.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Command;

use shell_words::quote;

const STARTED: &str = "started";

/// What is to run inside.
pub struct Inside<'a> {
    pub argv: &'a [String],
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    /// Entries that go before those which a list such as `PATH` has inside.
    pub prepend: &'a BTreeMap<String, String>,
}

impl Inside<'_> {
    /// The prefix starts in `root`. The script goes into `folder`, which must have the same path inside.
    pub fn command(&self, prefix: &[String], root: &Path, folder: &Path) -> io::Result<Command> {
        let script = folder.join("run.sh");
        std::fs::write(&script, self.script(folder))?;
        let (program, args) = prefix.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(if program.contains('/') { root.join(program) } else { program.into() });
        command.args(args).arg("sh").arg(script).current_dir(root).env("PWD", root);
        Ok(command)
    }

    fn script(&self, folder: &Path) -> String {
        let path = |path: &Path| quote(&path.to_string_lossy()).into_owned();
        let set = self.env.iter().map(|(name, value)| quote(&format!("{name}={value}")).into_owned());
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let lists = self.prepend.iter().filter(|(name, _)| is_name(name));
        let lists = lists.map(|(name, first)| format!("{name}={}\"${{{name}:+:${name}}}\"", quote(first)));
        let variables = Vec::from_iter(set.chain(lists)).join(" ");
        let (cwd, started) = (path(self.cwd), path(&folder.join(STARTED)));
        format!("cd {cwd} && : >{started} && exec env {variables} {}\n", shell_words::join(self.argv))
    }
}

/// Whether the prefix got as far as the command whose script is in this folder.
pub fn has_started(folder: &Path) -> bool {
    folder.join(STARTED).exists()
}
