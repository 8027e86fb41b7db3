//! All that a result depends on apart from the repository's files, in digests that are equal on like machines.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};
use serde::Deserialize;
use tamiz_actors::Query;

use super::observer::Silent;
use super::project::Project;
use super::reuse::unseen_files;
use super::session::Session;
use crate::adapters;
use crate::repo::files;
use crate::store::shared::entries::Setting;

/// A shell sets these anew for each command.
const SET_BY_THE_SHELL: [&str; 3] = ["_", "OLDPWD", "SHLVL"];

/// The first call starts the adapters, and so must not come from within a session.
pub fn of(project: &Project) -> Result<&Setting> {
    if let Some(known) = project.setting.get() {
        return Ok(known);
    }
    let mut setting = variables(project)?;
    setting.parts.insert("the system".into(), digest(&system()));
    setting.parts.insert("the version of tamiz".into(), digest(env!("CARGO_PKG_VERSION")));
    for name in unseen_files(project) {
        let text = files::read_text(project.root.join(&name)).ok();
        setting.parts.extend(text.map(|text| (name, digest(&text.replace("\r\n", "\n")))));
    }
    setting.parts.extend(tools(project)?.into_iter().map(|(adapter, digest)| (tools_of(&adapter), digest)));
    Ok(project.setting.get_or_init(|| setting))
}

/// The name of the part that stands for an adapter's tools. One that cannot report them has no such part.
pub fn tools_of(adapter: &str) -> String {
    format!("the tools and packages of {adapter}")
}

fn tools(project: &Project) -> Result<BTreeMap<String, String>> {
    let (listing, mut query) = (project.git.listing(&adapters::by_products())?, Query::default());
    query.wants_environments = true;
    let session = Session::for_selection(project, &mut query, &listing, None)?;
    Ok(session.run(&Silent, async |engine, interrupt| Ok(interrupt.unless(engine.select(query)).await??))?.environments)
}

fn system() -> String {
    let release = files::read_text("/etc/os-release").unwrap_or_default();
    let lines = release.lines().filter(|line| line.starts_with("ID=") || line.starts_with("VERSION_ID="));
    Vec::from_iter([OS, ARCH].into_iter().chain(lines)).join(" ")
}

fn variables(project: &Project) -> Result<Setting> {
    let (of_jobs, mut setting) = (job_variables(project)?, Setting::default());
    let checkout = project.top_level.to_string_lossy();
    for (name, value) in std::env::vars_os().filter(|(name, _)| !SET_BY_THE_SHELL.iter().any(|set| name == set)) {
        let name = name.to_string_lossy();
        let digest = digest(&format!("{name}={}", value.to_string_lossy().replace(&*checkout, "\0")));
        match of_jobs.is_match(&*name) {
            true => setting.job_variables.insert(name.into(), digest),
            false => setting.parts.insert(format!("the variable {name}"), digest),
        };
    }
    Ok(setting)
}

fn job_variables(project: &Project) -> Result<GlobSet> {
    #[derive(Deserialize)]
    struct Known {
        names: Vec<String>,
    }
    let known: Known = toml::from_str(include_str!("job_variables.toml"))?;
    let globs = known.names.iter().chain(&project.config.shared.job_variables).map(|name| Glob::new(name));
    globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).context("`job_variables` under [shared] is not valid")
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].into()
}
