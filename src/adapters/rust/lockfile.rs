//! Cargo.toml and Cargo.lock, compared by content.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Rust;
use super::package::{self, DEPENDENCY_TABLES, Kind, Package};
use crate::analysis::files::lockfile::{self, Lock, Use, changed_keys};
use crate::formats::values::{entries, items, parse_toml, strings, take};
use crate::repo::{Repo, paths};

const COSMETIC_FIELDS: [&str; 9] = [
    "documentation",
    "readme",
    "keywords",
    "categories",
    "license-file",
    "publish",
    "include",
    "exclude",
    "metadata/docs",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The package's own tests.
    Tests,
    /// The package, and so its dependents too.
    Code,
}

type Reached<'a> = Vec<(&'a str, Reach)>;

/// The packages that a change to the file affects, if it is a manifest or a lockfile.
pub fn effect<'a>(rust: &'a Rust, repo: &Repo, path: &str) -> Option<Reached<'a>> {
    let package = rust.packages.get(paths::parent(path))?;
    let root = package.workspace.as_deref().unwrap_or(&package.folder);
    let members = rust
        .packages
        .values()
        .filter(|member| member.workspace.as_deref() == Some(root) || member.folder == package.folder)
        .collect();
    let workspace = Workspace {
        rust,
        members,
        lock: repo.read(&paths::child(root, "Cargo.lock")).and_then(|text| parse_lock(&text)),
    };
    match paths::name(path) {
        "Cargo.lock" => Some(match repo.before_and_after(path, parse_lock).and_then(lockfile::compare) {
            Some(bump) => workspace
                .users(|member, dependency| bump.uses.contains(&(member.name().into(), dependency.name.clone()))),
            None => workspace.everything(),
        }),
        "Cargo.toml" => Some(workspace.manifest_effect(package, repo.before_and_after(path, parse_toml))),
        _ => None,
    }
}

struct Workspace<'a> {
    rust: &'a Rust,
    members: Vec<&'a Package>,
    lock: Option<Lock>,
}

impl<'a> Workspace<'a> {
    fn everything(&self) -> Reached<'a> {
        self.members.iter().map(|member| (member.folder.as_str(), Reach::Code)).collect()
    }

    fn users(&self, is_affected: impl Fn(&Package, &package::Dependency) -> bool) -> Reached<'a> {
        // Local packages outside the workspace are built with its lockfile too.
        let mut built = self.members.clone();
        let mut next = 0;
        while let Some(package) = built.get(next) {
            let used = package
                .dependencies
                .iter()
                .filter_map(|dependency| self.rust.packages.get(dependency.folder.as_ref()?));
            let new: Vec<_> = used.filter(|used| built.iter().all(|known| known.folder != used.folder)).collect();
            built.extend(new);
            next += 1;
        }
        let uses =
            built.into_iter().flat_map(|user| user.dependencies.iter().map(move |dependency| (user, dependency)));
        uses.filter(|(user, dependency)| is_affected(user, dependency))
            .map(|(user, dependency)| (user.folder.as_str(), reach(dependency.kind)))
            .collect()
    }

    fn manifest_effect(&self, package: &'a Package, versions: Option<(Value, Value)>) -> Reached<'a> {
        let is_root = package.manifest.get("workspace").is_some();
        let Some((before, after)) = versions else {
            let own = if is_root { self.everything() } else { vec![(package.folder.as_str(), Reach::Code)] };
            return [
                own,
                self.unified(package.dependencies.iter().map(|dependency| dependency.name.clone()).collect()),
            ]
            .concat();
        };
        let (before, after) = (Parts::of(before), Parts::of(after));
        if is_root && (before.shared != after.shared || !before.members.is_subset(&after.members)) {
            return self.everything();
        }
        let inherited = changed_keys(&before.inherited, &after.inherited);
        let mut reached = self.users(|_, dependency| inherited.contains(&dependency.key));
        let features = changed_keys(&before.features, &after.features);
        if before.own != after.own || !features.is_empty() {
            reached.push((&package.folder, Reach::Code));
        }
        let dependencies = changed_keys(&before.dependencies, &after.dependencies);
        reached.extend(dependencies.iter().map(|(_, kind)| (package.folder.as_str(), reach(*kind))));

        // With a lockfile, a new version shows there. Anything else may switch features for the whole build.
        let switches = |specs: Option<&Vec<Value>>| {
            specs.map(|specs| {
                specs
                    .iter()
                    .map(|spec| if self.lock.is_some() { without_version(spec) } else { spec.clone() })
                    .collect::<Vec<_>>()
            })
        };
        let own = dependencies
            .iter()
            .filter(|key| switches(before.dependencies.get(*key)) != switches(after.dependencies.get(*key)))
            .map(|(key, _)| key);
        let shared =
            inherited.iter().filter(|key| switches(before.inherited.get(*key)) != switches(after.inherited.get(*key)));
        let mut keys: BTreeSet<_> = own.chain(shared).cloned().collect();
        if !features.is_empty() {
            let lists = before.features.values().chain(after.features.values()).flat_map(strings);
            keys.extend(
                lists.map(|entry| {
                    entry.trim_start_matches("dep:").split(['/', '?']).next().unwrap_or_default().to_owned()
                }),
            );
        }
        let renamed = self
            .members
            .iter()
            .flat_map(|member| &member.dependencies)
            .filter(|dependency| keys.contains(&dependency.key));
        let names = renamed.map(|dependency| dependency.name.clone()).chain(keys.iter().cloned()).collect();
        [reached, self.unified(names)].concat()
    }

    /// A workspace build gives each crate the union of the features that anyone asks of it,
    /// and it passes features on to its own dependencies.
    fn unified(&self, mut names: BTreeSet<String>) -> Reached<'a> {
        let locked = || self.lock.iter().flat_map(|lock| lock.packages.values());
        let name_of = |reference: &String| reference.split(' ').next().unwrap_or_default().to_owned();
        let grow = |names: &mut BTreeSet<String>, more: &dyn Fn(&BTreeSet<String>) -> Vec<String>| loop {
            let known = names.len();
            names.extend(more(names));
            if names.len() == known {
                break;
            }
        };
        let local = || {
            self.rust.packages.values().filter(|package| {
                package.manifest.get("features").is_some()
                    || package::declared(&package.manifest).any(|(.., spec)| spec["optional"] == true)
            })
        };
        grow(&mut names, &|names| {
            let of_local = local()
                .filter(|package| names.contains(package.name()))
                .flat_map(|package| &package.dependencies)
                .map(|dependency| dependency.name.clone());
            of_local
                .chain(
                    locked()
                        .filter(|package| names.contains(&package.name))
                        .flat_map(|package| &package.dependencies)
                        .map(name_of),
                )
                .collect()
        });
        let is_third_party = |name: &String| self.rust.packages.values().all(|package| package.name() != name);
        let mut third_party: BTreeSet<_> = names.iter().filter(|name| is_third_party(name)).cloned().collect();
        grow(&mut third_party, &|names| {
            locked()
                .filter(|package| package.dependencies.iter().any(|used| names.contains(&name_of(used))))
                .map(|package| package.name.clone())
                .collect()
        });
        let may_be_built_on_one = self.lock.is_none() && !third_party.is_empty();
        let users = self.users(|_, dependency| {
            dependency.folder.is_none() && (may_be_built_on_one || third_party.contains(&dependency.name))
        });
        local()
            .filter(|package| names.contains(package.name()))
            .map(|package| (package.folder.as_str(), Reach::Code))
            .chain(users)
            .collect()
    }
}

fn reach(kind: Kind) -> Reach {
    if kind == Kind::Dev { Reach::Tests } else { Reach::Code }
}

fn without_version(spec: &Value) -> Value {
    let inner = spec.get("spec").unwrap_or(spec);
    json!([spec["platform"], entries(inner).filter(|(key, _)| *key != "version").collect::<BTreeMap<_, _>>()])
}

/// A manifest, split by whom each part concerns.
struct Parts {
    dependencies: BTreeMap<(String, Kind), Vec<Value>>,
    inherited: BTreeMap<String, Vec<Value>>,
    features: BTreeMap<String, Value>,
    members: BTreeSet<String>,
    shared: Value,
    own: Value,
}

impl Parts {
    fn of(mut manifest: Value) -> Self {
        let mut dependencies: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let platforms = take(&mut manifest, "target");
        for (platform, section) in entries(&platforms).chain([("", &manifest)]) {
            package::declared(section).for_each(|(key, kind, spec)| {
                dependencies.entry((key.into(), kind)).or_default().push(json!({"platform": platform, "spec": spec}))
            });
        }
        DEPENDENCY_TABLES.iter().for_each(|(table, _)| drop(take(&mut manifest, table)));
        for field in COSMETIC_FIELDS {
            take(&mut manifest, &format!("package/{field}"));
            take(&mut manifest, &format!("workspace/package/{field}"));
        }
        Self {
            dependencies,
            inherited: entries(&take(&mut manifest, "workspace/dependencies"))
                .map(|(key, spec)| (key.into(), vec![spec.clone()]))
                .collect(),
            features: entries(&take(&mut manifest, "features"))
                .map(|(name, list)| (name.into(), list.clone()))
                .collect(),
            members: strings(&take(&mut manifest, "workspace/members")).map(String::from).collect(),
            shared: json!(["workspace", "profile", "patch", "replace"].map(|table| take(&mut manifest, table))),
            own: manifest,
        }
    }
}

fn parse_lock(text: &str) -> Option<Lock> {
    let document = parse_toml(text)?;
    let mut lock = Lock::default();
    // An entry is `name`, or `name version` where several are locked, perhaps with its source.
    let reference = |entry: &str| entry.split(" (").next().unwrap_or(entry).to_owned();
    let is_local =
        |name: &str| items(&document["package"]).all(|package| package["name"] != name || package["source"].is_null());
    for package in items(&document["package"]) {
        let (name, dependencies) = (package["name"].as_str()?, strings(&package["dependencies"]).map(reference));
        if package["source"].is_null() {
            let used = dependencies.map(|key| Use {
                owner: name.into(),
                name: key.split(' ').next().unwrap_or_default().into(),
                key,
            });
            lock.uses.extend(used.filter(|used| !is_local(&used.name)));
        } else {
            let content = json!([package["source"], package["checksum"]]);
            lock.packages.insert(
                format!("{name} {}", package["version"].as_str()?),
                lockfile::Package { name: name.into(), content, dependencies: dependencies.collect() },
            );
        }
    }
    Some(lock)
}
