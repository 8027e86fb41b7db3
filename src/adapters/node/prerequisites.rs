//! What a task runner does before a package's tests, such as building the packages that it uses.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use crate::adapters::serve::Scratch;

/// Turborepo or Nx, as a script starts it. Both can print the graph of their tasks.
#[derive(Debug, Clone)]
pub struct TaskRunner {
    pub program: String,
    /// The script's command as shell text, without the arguments that it passes on to the tasks.
    pub command: String,
    /// The folder of its workspace.
    pub folder: String,
}

impl TaskRunner {
    /// Shell text that has it run all that the `targets` of the `selected` packages depend on.
    pub fn prerequisites(&self, targets: &BTreeSet<&str>, selected: &[&str], scratch: &Scratch) -> Result<String> {
        let folders = selected.iter().filter_map(|folder| folder.strip_prefix(&self.folder));
        let folders: Vec<_> = folders.map(|folder| folder.trim_start_matches('/')).collect();
        let request = json!({"tool": self.program, "targets": targets, "folders": folders});
        let files = [
            scratch.write("prerequisites.cjs", include_str!("prerequisites.cjs"))?,
            scratch.write("request.json", &request.to_string())?,
        ];
        // The command may begin with assignments, which `env` carries out.
        Ok(format!("node {} env {}", shell_words::join(files), self.command))
    }
}
