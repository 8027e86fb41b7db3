//! `[shared]`, and the variables that override it.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::Span;
use crate::repo::env::variable;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shared {
    pub url: Option<String>,
    pub mode: Mode,
    timeout: Option<Span>,
    /// Variables beyond the known ones that differ from job to job. A `*` stands for any text.
    pub job_variables: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Off,
    #[default]
    Read,
    Write,
}

impl Shared {
    pub fn heed_variables(&mut self) -> Result<()> {
        self.mode = match variable("TAMIZ_SHARED_MODE").map(|mode| mode.to_lowercase()).as_deref() {
            None => self.mode,
            Some("off") => Mode::Off,
            Some("read") => Mode::Read,
            Some("write") => Mode::Write,
            Some(other) => bail!("TAMIZ_SHARED_MODE is `{other}`; set it to read, write or off"),
        };
        self.url = variable("TAMIZ_SHARED_URL").or(self.url.take()).filter(|_| self.mode != Mode::Off);
        Ok(())
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
    }
}
