//! Repeatable runs: the constraints that configuration asks for, and a truthful receipt for each.

pub mod network;

use std::num::NonZeroU16;
use std::path::Path;
use std::process::Command;
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail};
use serde::Deserialize;
use tamiz_actors::internal::{Receipt, RunOptions, Tier};

use crate::{adapters, ci};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repeatable {
    seed: Option<u32>,
    clock: Option<Instant>,
    locale: Option<String>,
    timezone: Option<String>,
    terminal: Option<TerminalSize>,
    private_tmp: bool,
    network: Option<bool>,
    /// The constraints for which `delivered` is not enough.
    require: Vec<Constraint>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Constraint {
    Seed,
    Clock,
    Locale,
    Timezone,
    Terminal,
    PrivateTmp,
    Network,
}

impl Constraint {
    fn name(self) -> &'static str {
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

    fn receipt(self, value: &str, tier: Tier, by: &str) -> Receipt {
        Receipt { constraint: self.name().into(), value: value.into(), tier, by: by.into() }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Instant {
    text: String,
    seconds: u64,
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
struct TerminalSize(NonZeroU16, NonZeroU16);

impl TryFrom<String> for TerminalSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size =
            text.split_once('x').and_then(|(columns, lines)| Some(Self(columns.parse().ok()?, lines.parse().ok()?)));
        size.ok_or_else(|| format!("`{text}` is not a terminal size; write it like 80x24"))
    }
}

impl Repeatable {
    /// Puts the constraints into `options`. Fails, before any test starts, if one cannot be met.
    pub fn apply(&self, options: &mut RunOptions) -> Result<Vec<Receipt>> {
        let mut receipts = Vec::new();
        let mut deliver = |constraint: Constraint, value: &str, variables: Vec<(&str, String)>| {
            let names: Vec<_> = variables.iter().map(|(name, _)| *name).collect();
            receipts.push(constraint.receipt(value, Tier::Delivered, &names.join(", ")));
            options.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
        };
        let same = |names: &[&'static str], value: &str| names.iter().map(|name| (*name, value.to_owned())).collect();
        if let Some(seed) = self.seed.map(|seed| seed.to_string()) {
            deliver(Constraint::Seed, &seed, same(&[&["TAMIZ_SEED"], adapters::SEED_VARIABLES].concat(), &seed));
        }
        if let Some(Instant { text, seconds }) = &self.clock {
            deliver(
                Constraint::Clock,
                text,
                vec![("TAMIZ_CLOCK", text.clone()), ("SOURCE_DATE_EPOCH", seconds.to_string())],
            );
        }
        if let Some(locale) = &self.locale {
            check_locale(locale)?;
            deliver(Constraint::Locale, locale, same(&["LC_ALL", "LANG"], locale));
        }
        if let Some(timezone) = &self.timezone {
            check_timezone(timezone)?;
            deliver(Constraint::Timezone, timezone, same(&["TZ"], timezone));
        }
        if let Some(TerminalSize(columns, lines)) = self.terminal {
            deliver(
                Constraint::Terminal,
                &format!("{columns}x{lines}"),
                vec![("COLUMNS", columns.to_string()), ("LINES", lines.to_string())],
            );
        }
        let mut obstacle = "it can only be passed in the environment".to_owned();
        if self.network == Some(false) {
            match network::wrapper() {
                Ok(wrapper) => {
                    options.wrapper = wrapper;
                    receipts.push(Constraint::Network.receipt(
                        "none",
                        Tier::Enforced,
                        "a network namespace with loopback only",
                    ));
                }
                Err(error) => {
                    deliver(Constraint::Network, "none", same(&["TAMIZ_NETWORK"], "none"));
                    obstacle = format!("{error:#}");
                }
            }
        }
        if self.private_tmp {
            options.private_tmp = true;
            receipts.push(Constraint::PrivateTmp.receipt("true", Tier::Delivered, "TMPDIR, TMP, TEMP"));
        }
        for name in self.require.iter().map(|constraint| constraint.name()) {
            match receipts.iter().find(|receipt| receipt.constraint == name) {
                None => {
                    bail!("[repeatable] requires `{name}` but does not set it; set it, or take it out of `require`")
                }
                Some(receipt) if receipt.tier != Tier::Enforced => bail!(
                    "[repeatable] requires `{name}`, which cannot be enforced here: {obstacle}; take it out of `require` to run without that guarantee"
                ),
                Some(_) => {}
            }
        }
        Ok(receipts)
    }
}

/// The C library falls back to "C" in silence, which would make the receipt untrue.
fn check_locale(locale: &str) -> Result<()> {
    let Ok(listed) = Command::new("locale").arg("-a").output() else { return Ok(()) };
    let plain = |name: &str| name.to_lowercase().replace('-', "");
    if !String::from_utf8_lossy(&listed.stdout).lines().any(|name| plain(name) == plain(locale)) {
        bail!(
            "[repeatable] asks for the locale {locale}, which is not installed; install it, or choose one from `locale -a`"
        );
    }
    Ok(())
}

/// The C library falls back to UTC in silence, likewise.
fn check_timezone(timezone: &str) -> Result<()> {
    let database = ci::variable("TZDIR").unwrap_or_else(|| "/usr/share/zoneinfo".into());
    if timezone != "UTC" && !Path::new(&database).join(timezone).is_file() {
        bail!(
            "[repeatable] asks for the timezone {timezone}, which is not in {database}; correct it, or install tzdata"
        );
    }
    Ok(())
}
