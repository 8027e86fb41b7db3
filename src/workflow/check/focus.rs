//! The signals, files, packages and cases that a check is narrowed to.

use anyhow::{Result, bail};
use tamiz_actors::protocol::Signal;

use crate::repo::paths;
use crate::workflow::project::Project;
use crate::workflow::query;

/// What narrows a check. Paths are relative to the root.
#[derive(Default)]
pub struct Focus {
    pub signals: Vec<Signal>,
    pub files: Vec<String>,
    pub packages: Vec<String>,
    pub name: Option<String>,
}

impl Focus {
    /// Paths are read as a command line gives them.
    pub fn new(
        project: &Project,
        signals: &[String],
        files: &[String],
        packages: &[String],
        name: Option<String>,
    ) -> Result<Self> {
        let enabled: Vec<_> = project.config.checks.enabled().into_iter().map(|(signal, _)| signal).collect();
        if enabled.is_empty() {
            bail!("no signal is enabled; add a table such as [checks.test] to tamiz.toml, or start from `tamiz init`");
        }
        let mut focus = Self { name, ..Self::default() };
        for name in signals {
            let Some(signal) = enabled.iter().find(|signal| signal.as_str() == name) else {
                bail!("the signal {name} is not enabled; give it a budget under [checks.{name}] in tamiz.toml");
            };
            focus.signals.push(*signal);
        }
        let from_root =
            |paths: &[String]| paths.iter().map(|path| query::from_root(project, path)).collect::<Result<_>>();
        (focus.files, focus.packages) = (from_root(files)?, from_root(packages)?);
        Ok(focus)
    }

    pub(super) fn selectors(&self) -> Vec<&'static str> {
        let given =
            [("file", !self.files.is_empty()), ("package", !self.packages.is_empty()), ("name", self.name.is_some())];
        given.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name).collect()
    }

    pub fn is_narrow(&self) -> bool {
        !self.signals.is_empty() || !self.selectors().is_empty()
    }

    pub(super) fn admits(&self, path: &str) -> bool {
        self.files.is_empty() || self.files.iter().any(|file| paths::contains(file, path))
    }
}
