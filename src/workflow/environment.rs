//! The tools and lockfiles that a project runs with, and `tamiz.lock`, which pins them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tamiz_actors::protocol::Signal;

use super::documents::write_file;
use super::observer::Observer;
use super::project::Project;
use super::targets::{self, Target};
use crate::adapters;
use crate::repo::{Repo, paths};

pub const LOCK: &str = "tamiz.lock";

#[derive(Serialize)]
pub struct Environment {
    pub schema: u32,
    pub targets: Vec<Equipped>,
    /// The digest of each lockfile.
    pub lockfiles: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Equipped {
    pub target: String,
    pub adapter: String,
    pub files: usize,
    pub tools: Vec<Found>,
}

#[derive(Serialize)]
pub struct Found {
    pub name: &'static str,
    /// Null if it is missing.
    pub version: Option<String>,
    pub signal: Signal,
    pub how_to_get: &'static str,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lock {
    schema: u32,
    #[serde(default)]
    tools: BTreeMap<String, BTreeMap<String, String>>,
    #[serde(default)]
    lockfiles: BTreeMap<String, String>,
}

impl Environment {
    /// Asks for the versions of the tools that tests and the enabled signals need.
    pub fn probe(project: &Project) -> Result<Self> {
        let mut files = project.git.listing(&adapters::by_products())?.files;
        files.retain(|path| project.root.join(path).is_file());
        let suites: Vec<_> =
            project.adapters(|built_in| built_in.has_work_in(&files))?.into_iter().map(|(suite, _)| suite).collect();
        let (repo, enabled) = (Repo::at(&project.root, &files), project.config.checks.enabled());
        let equip = |target: &Target| {
            let is_needed = |signal: Signal| {
                signal == Signal::Test
                    || enabled.iter().any(|(other, scope)| {
                        *other == signal && scope.adapters.is_none_or(|names| names.contains(&target.adapter))
                    })
            };
            let catalog = adapters::find(&target.adapter)
                .map(|built_in| (built_in.catalog)(&repo, target.folder()))
                .unwrap_or_default();
            let tools = catalog.into_iter().filter(|needed| is_needed(needed.tool.signal)).map(|needed| {
                let version = needed.version(&project.root.join(target.folder()));
                Found {
                    name: needed.tool.name,
                    version,
                    signal: needed.tool.signal,
                    how_to_get: needed.tool.how_to_get,
                }
            });
            Equipped {
                target: target.name(),
                files: target.files.len(),
                tools: tools.collect(),
                adapter: target.adapter.clone(),
            }
        };
        let (found, mut targets) = (targets::find(&suites, &files, &Default::default()), Vec::new());
        let prefix_of = |target: &Target| project.config.prefix(&target.adapter);
        for group in found.chunk_by(|a, b| prefix_of(a) == prefix_of(b)) {
            adapters::enter(prefix_of(&group[0]), &project.root);
            targets.par_extend(group.par_iter().map(equip));
        }
        adapters::enter(&[], &project.root);
        let is_lockfile = |path: &&String| {
            let is_usual = adapters::BUILT_IN.iter().any(|built_in| built_in.lockfiles.contains(&paths::name(path)));
            (is_usual && !paths::is_fixture(path)) || project.config.environments().any(|it| it.files.matches(path))
        };
        // Line endings differ between checkouts.
        let digest = |path: &String| {
            Some((path.clone(), blake3::hash(repo.read_unnoted(path)?.replace("\r\n", "\n").as_bytes()).to_string()))
        };
        Ok(Self { schema: 1, targets, lockfiles: files.iter().filter(is_lockfile).filter_map(digest).collect() })
    }

    pub fn missing(&self) -> impl Iterator<Item = (&Equipped, &Found)> {
        self.targets.iter().flat_map(|target| {
            target.tools.iter().filter(|tool| tool.version.is_none()).map(move |tool| (target, tool))
        })
    }

    fn lock(&self) -> Lock {
        let versions = |target: &Equipped| {
            target.tools.iter().filter_map(|tool| Some((tool.name.into(), tool.version.clone()?))).collect()
        };
        Lock {
            schema: 1,
            tools: self.targets.iter().map(|target| (target.target.clone(), versions(target))).collect(),
            lockfiles: self.lockfiles.clone(),
        }
    }

    fn lock_text(&self) -> Result<String> {
        Ok(format!(
            "# Written by `tamiz lock`. A run with other tools or lockfiles is refused.\n{}",
            toml::to_string(&self.lock())?
        ))
    }
}

impl Lock {
    fn entries(&self) -> BTreeMap<String, String> {
        let tools = self.tools.iter().flat_map(|(target, tools)| {
            tools.iter().map(move |(name, version)| (format!("{name} for {target}"), version.clone()))
        });
        tools
            .chain(self.lockfiles.iter().map(|(path, digest)| (path.clone(), format!("digest {digest:.12}"))))
            .collect()
    }
}

/// Pins the tools and lockfiles that are here now.
pub fn write_lock(project: &Project, observer: &impl Observer) -> Result<Environment> {
    let found = Environment::probe(project)?;
    for (target, tool) in found.missing() {
        observer.warning(&format!(
            "{} is missing for {}, and is locked as absent; {}",
            tool.name, target.target, tool.how_to_get
        ));
    }
    write_file(&project.root.join(LOCK), &found.lock_text()?)?;
    Ok(found)
}

/// Without a lock this costs one failed `open`.
pub fn verify_lock(project: &Project) -> Result<()> {
    let bytes = match crate::repo::files::read(project.root.join(LOCK)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        read => read.with_context(|| format!("cannot read {LOCK}"))?,
    };
    let lock: Lock = toml::from_str(&crate::repo::files::decode_text(bytes))
        .with_context(|| format!("{LOCK} is not valid; write it again with `tamiz lock`"))?;
    let (locked, found) = (lock.entries(), Environment::probe(project)?.lock().entries());
    let side = |entries: &BTreeMap<String, String>, name: &String| {
        entries.get(name).cloned().unwrap_or_else(|| "absent".into())
    };
    let names: BTreeSet<_> =
        locked.keys().chain(found.keys()).filter(|name| locked.get(*name) != found.get(*name)).collect();
    let differences: Vec<_> = names
        .into_iter()
        .map(|name| format!("  {name} is {} here, and {} in the lock", side(&found, name), side(&locked, name)))
        .collect();
    if !differences.is_empty() {
        bail!("{LOCK} is stale; install what it names, or accept these with `tamiz lock`:\n{}", differences.join("\n"));
    }
    Ok(())
}
