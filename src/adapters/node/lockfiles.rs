//! package.json and the lockfiles of npm, pnpm, Yarn and Bun, compared by content.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Node;
use super::package::DEPENDENCY_FIELDS;
use crate::adapters::serve::Change;
use crate::analysis::files::lockfile::{self, Bump, Lock, Package, Use, changed_keys};
use crate::formats::values::{entries, items, parse_json, parse_yaml, take};
use crate::repo::index::Index;
use crate::repo::{Repo, paths};

const COSMETIC_FIELDS: [&str; 17] = [
    "version",
    "description",
    "keywords",
    "author",
    "contributors",
    "maintainers",
    "license",
    "homepage",
    "repository",
    "bugs",
    "funding",
    "private",
    "publishConfig",
    "prettier",
    "eslintConfig",
    "lint-staged",
    "commitlint",
];
/// Parts of the names of tools that read code without taking part in its tests.
const BYSTANDERS: [&str; 10] = [
    "eslint",
    "prettier",
    "stylelint",
    "commitlint",
    "husky",
    "lint-staged",
    "changesets",
    "biomejs",
    "oxlint",
    "typedoc",
];
/// Parts of the names of tools that take part in every test, imported or not.
const TOOLCHAIN: [&str; 11] =
    ["vite", "vitejs", "vitest", "jest", "mocha", "typescript", "tsx", "ts-node", "babel", "swc", "esbuild"];

const COMMON_PEERS: [&str; 10] =
    ["react", "react-dom", "vue", "svelte", "graphql", "rxjs", "pg", "mysql2", "sqlite3", "better-sqlite3"];

#[derive(Default)]
pub struct Effect<'a> {
    /// Everything in these is affected.
    pub folders: Vec<&'a str>,
    pub files: Vec<&'a str>,
}

/// What a change to the file affects, if it is a manifest or a lockfile.
pub fn effect<'a>(
    node: &'a Node,
    repo: &Repo,
    change: &Change,
    path: &'a str,
    externals: &[(&'a str, String)],
) -> Option<Effect<'a>> {
    let folder = paths::parent(path);
    let locked = |parse: fn(&str) -> Option<Lock>| {
        let (before, after) = repo.before_and_after(path, parse)?;
        let knows_owners = !after.uses.is_empty();
        Some((lockfile::compare((before, after))?, knows_owners))
    };
    node.packages.get(folder)?;
    let compared = match paths::name(path) {
        "package.json" => manifest_bump(repo, path).map(|bump| (bump, true)),
        name if let Some(parse) = parser_of(name) => locked(parse),
        // A catalog takes effect through the lockfile.
        "pnpm-workspace.yaml" if change.files.contains(&paths::child(folder, "pnpm-lock.yaml")) => {
            let without_catalogs = |text: &str| {
                let mut settings = parse_yaml(text)?;
                ["catalog", "catalogs"].iter().for_each(|key| drop(take(&mut settings, key)));
                Some(settings)
            };
            repo.before_and_after(path, without_catalogs)
                .filter(|(before, after)| before == after)
                .map(|_| (Bump::default(), true))
        }
        _ => return None,
    };
    let Some((bump, knows_owners)) = compared else { return Some(Effect { folders: vec![folder], files: Vec::new() }) };
    let is_bumped = |owner: &str, name: &str| match paths::within(folder, owner) {
        Some(owner) if knows_owners => bump.uses.contains(&(owner.into(), name.into())),
        inside => inside.is_some() && bump.names.contains(name),
    };
    let mut effect = Effect::default();
    // Yarn 1 and manifests do not record peers, so these may serve any other package.
    let lacks_peers = matches!(paths::name(path), "yarn.lock" | "package.json");
    let bumps_peer = |owner: &str| lacks_peers && COMMON_PEERS.iter().any(|name| is_bumped(owner, name));
    for (file, facts) in node.sources.iter().filter(|(file, _)| paths::contains(folder, file)) {
        // A parser or a driver is often chosen by its name.
        let is_named = |(_, text): (_, &str)| {
            bump.names.contains(text) && node.packages_above(file).any(|package| is_bumped(&package.folder, text))
        };
        effect.files.extend(facts.literals.iter().any(is_named).then_some(file.as_str()));
    }
    let mut imported = BTreeSet::new();
    for (file, name) in externals.iter().filter(|(file, _)| paths::contains(folder, file)) {
        // An import that no package declares finds whatever was hoisted.
        let owner =
            node.packages_above(file).find(|package| package.declares(name)).map(|package| package.folder.as_str());
        if owner.map_or_else(|| bump.names.contains(name), |owner| is_bumped(owner, name)) {
            effect.files.push(file);
            imported.insert((owner, name.as_str()));
        } else if owner.is_some_and(bumps_peer) && !is_named_after(name, &TOOLCHAIN) {
            effect.files.push(file);
        }
    }
    let declared = node
        .packages
        .values()
        .flat_map(|package| package.dependencies().map(move |(name, _)| (package.folder.clone(), name.to_owned())));
    for (owner, name) in
        declared.chain(bump.uses.iter().filter_map(|(owner, name)| Some((paths::join(folder, owner)?, name.clone()))))
    {
        let is_among = |words: &[&str]| is_named_after(&name, words);
        let is_only_types = name.starts_with("@types/") && !node.checks_types();
        // What is installed but never imported is a plugin, an environment or a command.
        let acts_unseen = || is_among(&TOOLCHAIN) || !imported.contains(&(Some(owner.as_str()), name.as_str()));
        if is_bumped(&owner, &name) && acts_unseen() && !is_among(&BYSTANDERS) && !is_only_types {
            effect.folders.extend(node.packages.get_key_value(&owner).map(|(owner, _)| owner.as_str()));
        }
    }
    effect.folders.sort_unstable();
    effect.folders.dedup();
    Some(effect)
}

fn parser_of(name: &str) -> Option<fn(&str) -> Option<Lock>> {
    match name {
        "package-lock.json" | "npm-shrinkwrap.json" => Some(parse_npm),
        "pnpm-lock.yaml" => Some(parse_pnpm),
        "yarn.lock" => Some(parse_yarn),
        "bun.lock" => Some(parse_bun),
        _ => None,
    }
}

pub const INSTALLED: Index<BTreeSet<String>> = Index {
    name: "node-installed",
    extract: |path, text| {
        let lock = parser_of(path).and_then(|parse| parse(text));
        lock.into_iter().flat_map(|lock| lock.packages.into_values()).map(|package| package.name).collect()
    },
};

/// The third-party packages that the lockfile at the root installs, directly or not.
pub fn installed_names(repo: &Repo) -> BTreeSet<String> {
    INSTALLED.facts(repo, repo.children("").filter(|name| parser_of(name).is_some())).into_values().flatten().collect()
}

fn is_named_after(name: &str, tools: &[&str]) -> bool {
    let name = format!("-{}-", name.replace(['@', '/'], "-"));
    tools.iter().any(|tool| name.contains(tool) && name.contains(&format!("-{tool}-")))
}

fn manifest_bump(repo: &Repo, path: &str) -> Option<Bump> {
    let split = |text: &str| {
        let mut manifest = parse_json(text)?;
        let mut ranges: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for field in DEPENDENCY_FIELDS {
            entries(&take(&mut manifest, field))
                .for_each(|(name, range)| ranges.entry(name.into()).or_default().extend([range.to_string()]));
        }
        let idle_scripts =
            ["lint", "lint:fix", "format", "dev", "docs", "release", "clean"].map(|name| format!("scripts/{name}"));
        COSMETIC_FIELDS
            .into_iter()
            .chain(idle_scripts.iter().map(String::as_str))
            .for_each(|field| drop(take(&mut manifest, field)));
        // The order of conditions matters, and objects compare without it.
        let ordered = json!([take(&mut manifest, "exports"), take(&mut manifest, "imports")]).to_string();
        Some(((manifest, ordered), ranges))
    };
    let (before, after) = repo.before_and_after(path, split).filter(|(before, after)| before.0 == after.0)?;
    let names = changed_keys(&before.1, &after.1);
    Some(Bump { uses: names.iter().map(|name| (String::new(), name.clone())).collect(), names })
}

fn dependencies_of(entry: &Value) -> impl Iterator<Item = (&str, &Value)> {
    DEPENDENCY_FIELDS.iter().flat_map(|field| entries(&entry[field]))
}

fn parse_npm(text: &str) -> Option<Lock> {
    let document = parse_json(text)?;
    let installed = document.get("packages")?;
    // As Node finds it: in the nearest node_modules above.
    let locate = |from: &str, name: &str| {
        paths::upwards(from)
            .map(|folder| paths::child(folder, &format!("node_modules/{name}")))
            .find(|key| installed.get(key).is_some())
    };
    let mut lock = Lock::default();
    for (key, entry) in entries(installed) {
        let needs = dependencies_of(entry).filter_map(|(name, _)| Some((name, locate(key, name)?)));
        match key.rsplit_once("node_modules/") {
            Some((_, name)) => {
                let content = json!([
                    entry["version"],
                    entry["integrity"],
                    entry["name"],
                    if entry["integrity"].is_null() { &entry["resolved"] } else { &Value::Null }
                ]);
                lock.packages.insert(
                    key.into(),
                    Package { name: name.into(), content, dependencies: needs.map(|(_, key)| key).collect() },
                );
            }
            None => {
                lock.uses.extend(needs.map(|(name, found)| Use { owner: key.into(), name: name.into(), key: found }))
            }
        }
    }
    Some(lock)
}

/// `name` from `name@range`, whose name may itself start with `@`.
fn name_of(descriptor: &str) -> &str {
    descriptor.match_indices('@').find(|(at, _)| *at > 0).map_or(descriptor, |(at, _)| &descriptor[..at])
}

fn parse_pnpm(text: &str) -> Option<Lock> {
    let document = parse_yaml(text)?;
    // Before version 6, keys have another form.
    document["lockfileVersion"].as_str()?.parse::<f64>().ok().filter(|version| *version >= 6.0)?;
    let key_of = |name: &str, version: &Value| {
        let version = version.as_str().or(version["version"].as_str()).unwrap_or_default();
        let is_alias = version.split('(').next().is_some_and(|plain| name_of(plain) != plain);
        if is_alias || version.starts_with('/') {
            version.trim_start_matches('/').into()
        } else {
            format!("{name}@{version}")
        }
    };
    let mut lock = Lock {
        settings: json!([document["settings"], document["patchedDependencies"], document["pnpmfileChecksum"]]),
        ..Lock::default()
    };
    for (key, entry) in entries(document.get("snapshots").unwrap_or(&document["packages"])) {
        let content = document["packages"][key.split('(').next().unwrap_or(key)]
            .get("resolution")
            .unwrap_or(&entry["resolution"])
            .clone();
        let key = key.trim_start_matches('/');
        let dependencies = dependencies_of(entry).map(|(name, version)| key_of(name, version)).collect();
        lock.packages.insert(key.into(), Package { name: name_of(key).into(), content, dependencies });
    }
    for (owner, entry) in entries(&document["importers"]).chain([(".", &document)]) {
        let owner = paths::join("", owner)?;
        lock.uses.extend(dependencies_of(entry).map(|(name, version)| Use {
            owner: owner.clone(),
            name: name.into(),
            key: key_of(name, version),
        }));
    }
    Some(lock)
}

/// A key is a package's name, after those of the packages that it is installed under. An entry is a list that starts
/// with `name@version`, and holds a table of dependencies.
fn parse_bun(text: &str) -> Option<Lock> {
    let mut document = parse_json(text)?;
    let (installed, workspaces) = (take(&mut document, "packages"), take(&mut document, "workspaces"));
    // A catalog takes effect through the packages.
    ["catalog", "catalogs"].iter().for_each(|key| drop(take(&mut document, key)));
    let locate = |from: &str, name: &str| {
        let owners = paths::upwards(from).filter(|owner| !paths::name(owner).starts_with('@'));
        owners.map(|owner| paths::child(owner, name)).find(|key| installed.get(key).is_some())
    };
    let mut lock = Lock { settings: document, ..Lock::default() };
    for (key, entry) in entries(&installed) {
        let needs = items(entry).flat_map(dependencies_of).filter_map(|(name, _)| locate(key, name));
        let name = name_of(entry[0].as_str()?).into();
        lock.packages.insert(key.into(), Package { name, content: entry.clone(), dependencies: needs.collect() });
    }
    for (owner, entry) in entries(&workspaces) {
        let own = entry["name"].as_str().filter(|_| !owner.is_empty()).unwrap_or_default();
        let used = |name: &str| Some(Use { owner: owner.into(), name: name.into(), key: locate(own, name)? });
        lock.uses.extend(dependencies_of(entry).filter_map(|(name, _)| used(name)));
    }
    Some(lock)
}

fn parse_yarn(text: &str) -> Option<Lock> {
    let document = if text.contains("__metadata:") { parse_yaml(text)? } else { parse_classic_yarn(text)? };
    let mut lock = Lock::default();
    for (descriptors, entry) in
        entries(&document).filter(|(key, _)| *key != "__metadata" && !key.contains("@workspace:"))
    {
        for descriptor in descriptors.split(',').map(|descriptor| descriptor.trim().trim_matches('"')) {
            let content = json!([entry["version"], entry["resolution"], entry["integrity"], entry["resolved"]]);
            let dependencies = dependencies_of(entry).map(|(name, _)| name.into()).collect();
            lock.packages
                .insert(descriptor.into(), Package { name: name_of(descriptor).into(), content, dependencies });
        }
    }
    Some(lock)
}

/// Yarn 1 has a format of its own: keys, and values after a space, nested by two spaces.
fn parse_classic_yarn(text: &str) -> Option<Value> {
    let mut document = json!({});
    let mut trail: Vec<&str> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        trail.truncate((line.len() - line.trim_start().len()) / 2);
        let table = trail.iter().try_fold(&mut document, |table, key| table.get_mut(*key))?.as_object_mut()?;
        if let Some(key) = line.trim().strip_suffix(':') {
            table.insert(key.into(), json!({}));
            trail.push(key);
        } else {
            let (key, value) = line.trim().split_once(' ').filter(|_| !trail.is_empty())?;
            table.insert(key.trim_matches('"').into(), value.trim_matches('"').into());
        }
    }
    Some(document)
}
