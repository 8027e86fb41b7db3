//! The constraints under `[repeatable]`.

use std::num::NonZeroU16;
use std::time::UNIX_EPOCH;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repeatable {
    pub seed: Option<u32>,
    pub clock: Option<Instant>,
    pub locale: Option<String>,
    pub timezone: Option<String>,
    pub terminal: Option<TerminalSize>,
    pub private_tmp: bool,
    pub network: Option<bool>,
    /// The constraints for which `delivered` is not enough.
    pub require: Vec<Constraint>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Constraint {
    Seed,
    Clock,
    Locale,
    Timezone,
    Terminal,
    PrivateTmp,
    Network,
}

impl Constraint {
    pub fn name(self) -> &'static str {
        match self {
            Self::Seed => "seed",
            Self::Clock => "clock",
            Self::Locale => "locale",
            Self::Timezone => "timezone",
            Self::Terminal => "terminal",
            Self::PrivateTmp => "private_tmp",
            Self::Network => "network",
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Instant {
    pub text: String,
    pub seconds: u64,
}

impl TryFrom<String> for Instant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let since_epoch =
            humantime::parse_rfc3339_weak(&text).ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let seconds = since_epoch
            .ok_or_else(|| format!("`{text}` is not a time in UTC; write it like 2024-01-31T12:00:00Z"))?
            .as_secs();
        Ok(Self { text, seconds })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct TerminalSize(pub NonZeroU16, pub NonZeroU16);

impl TryFrom<String> for TerminalSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size =
            text.split_once('x').and_then(|(columns, lines)| Some(Self(columns.parse().ok()?, lines.parse().ok()?)));
        size.ok_or_else(|| format!("`{text}` is not a terminal size; write it like 80x24"))
    }
}
