//! The outside programs that an adapter needs. Each language lists its own in one catalog.

use std::path::Path;

use tamiz_actors::protocol::Signal;

use super::prefix;

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// The signal that cannot be had without it.
    pub signal: Signal,
    /// The command that prints its version.
    pub probe: &'static [&'static str],
    pub how_to_get: &'static str,
}

pub const LIZARD: Tool = Tool {
    name: "lizard",
    signal: Signal::Complexity,
    probe: &["lizard", "--version"],
    how_to_get: "run `pipx install lizard`",
};

/// A tool as one package needs it.
pub struct Needed {
    pub tool: Tool,
    /// What stands before the probe, such as the package's own interpreter.
    pub launcher: Vec<String>,
}

impl From<Tool> for Needed {
    fn from(tool: Tool) -> Self {
        Self { tool, launcher: Vec::new() }
    }
}

impl Tool {
    pub fn absence(self) -> Option<String> {
        Needed::from(self).absence(Path::new("."))
    }
}

impl Needed {
    /// The first line with a digit that the probe prints. `None` if the tool is missing.
    pub fn version(&self, folder: &Path) -> Option<String> {
        let probe = self.tool.probe.iter().copied().map(String::from);
        let argv = Vec::from_iter(self.launcher.iter().cloned().chain(probe));
        let output = prefix::output(&argv, folder, &Default::default()).filter(|output| output.status.success())?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let line =
            text.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()) && !line.starts_with("Picked up"))?;
        // The rest of the line may name the platform or the date, which differ between equal installations.
        let version =
            line.split([' ', '"', ',']).find(|word| word.contains('.') && word.contains(|c: char| c.is_ascii_digit()));
        Some(version.unwrap_or(line).trim_start_matches("go").trim_start_matches('v').into())
    }

    pub fn absence(&self, folder: &Path) -> Option<String> {
        self.version(folder).is_none().then(|| format!("{} is not installed; {}", self.tool.name, self.tool.how_to_get))
    }
}
