//! Repeatable runs: the constraints that configuration asks for, and a truthful receipt for each.

pub mod network;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use tamiz_actors::internal::{Receipt, RunOptions, Tier};

use crate::adapters;
use crate::config::repeatable::{Constraint, Instant, Repeatable, TerminalSize};
use crate::repo::env;

/// Puts the constraints into `options`. Fails, before any test starts, if one cannot be met.
pub fn apply(config: &Repeatable, options: &mut RunOptions) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::new();
    let mut deliver = |constraint: Constraint, value: &str, variables: Vec<(&str, String)>| {
        let names: Vec<_> = variables.iter().map(|(name, _)| *name).collect();
        receipts.push(receipt(constraint, value, Tier::Delivered, &names.join(", ")));
        options.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
    };
    let same = |names: &[&'static str], value: &str| names.iter().map(|name| (*name, value.to_owned())).collect();
    if let Some(seed) = config.seed.map(|seed| seed.to_string()) {
        deliver(Constraint::Seed, &seed, same(&[&["TAMIZ_SEED"], adapters::SEED_VARIABLES].concat(), &seed));
    }
    if let Some(Instant { text, seconds }) = &config.clock {
        deliver(
            Constraint::Clock,
            text,
            vec![("TAMIZ_CLOCK", text.clone()), ("SOURCE_DATE_EPOCH", seconds.to_string())],
        );
    }
    if let Some(locale) = &config.locale {
        check_locale(locale)?;
        deliver(Constraint::Locale, locale, same(&["LC_ALL", "LANG"], locale));
    }
    if let Some(timezone) = &config.timezone {
        check_timezone(timezone)?;
        deliver(Constraint::Timezone, timezone, same(&["TZ"], timezone));
    }
    if let Some(TerminalSize(columns, lines)) = config.terminal {
        deliver(
            Constraint::Terminal,
            &format!("{columns}x{lines}"),
            vec![("COLUMNS", columns.to_string()), ("LINES", lines.to_string())],
        );
    }
    let mut obstacle = "it can only be passed in the environment".to_owned();
    if config.network == Some(false) {
        match network::wrapper() {
            Ok(wrapper) => {
                options.wrapper = wrapper;
                receipts.push(receipt(
                    Constraint::Network,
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
    if config.private_tmp {
        options.private_tmp = true;
        receipts.push(receipt(Constraint::PrivateTmp, "true", Tier::Delivered, "TMPDIR, TMP, TEMP"));
    }
    for name in config.require.iter().map(|constraint| constraint.name()) {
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

fn receipt(constraint: Constraint, value: &str, tier: Tier, by: &str) -> Receipt {
    Receipt { constraint: constraint.name().into(), value: value.into(), tier, by: by.into() }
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
    let database = env::variable("TZDIR").unwrap_or_else(|| "/usr/share/zoneinfo".into());
    if timezone != "UTC" && !Path::new(&database).join(timezone).is_file() {
        bail!(
            "[repeatable] asks for the timezone {timezone}, which is not in {database}; correct it, or install tzdata"
        );
    }
    Ok(())
}
