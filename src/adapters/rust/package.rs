//! Cargo's manifests, read directly: that needs no toolchain, no network and no lockfile.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::adapters::serve::setting;
use crate::formats::values::{entries, parse_toml, strings};
use crate::repo::{Repo, paths};

pub const VENDOR_MARK: &str = ".cargo-checksum.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Normal,
    Build,
    Dev,
}

pub const DEPENDENCY_TABLES: [(&str, Kind); 5] = [
    ("dependencies", Kind::Normal),
    ("build-dependencies", Kind::Build),
    ("build_dependencies", Kind::Build),
    ("dev-dependencies", Kind::Dev),
    ("dev_dependencies", Kind::Dev),
];

pub struct Dependency {
    /// What the manifest calls it.
    pub key: String,
    pub name: String,
    pub kind: Kind,
    /// Its folder, if it is in the repository.
    pub folder: Option<String>,
}

pub struct Package {
    pub folder: String,
    pub manifest: Value,
    /// The root of its workspace. `None` if it lies in one without being a member, so that cargo refuses it.
    pub workspace: Option<String>,
    pub dependencies: Vec<Dependency>,
    /// Its workspace's test command takes it in. `default-members` and `exclude` leave packages out.
    pub is_tested: bool,
}

impl Package {
    pub fn name(&self) -> &str {
        self.manifest["package"]["name"].as_str().unwrap_or_default()
    }
}

/// Each dependency's key, kind and specification, for every platform.
pub fn declared(manifest: &Value) -> impl Iterator<Item = (&str, Kind, &Value)> {
    let sections = entries(&manifest["target"]).map(|(_, section)| section).chain([manifest]);
    sections.flat_map(|section| {
        DEPENDENCY_TABLES
            .iter()
            .flat_map(move |(table, kind)| entries(&section[table]).map(|(key, spec)| (key, *kind, spec)))
    })
}

pub fn find_all(repo: &Repo) -> BTreeMap<String, Package> {
    let read = |path: &str| {
        // A broken manifest still marks a package, whose tests then fail with cargo's own message.
        let broken = || serde_json::json!({"package": {"name": paths::name(paths::parent(path))}});
        Some((paths::parent(path).to_owned(), parse_toml(&repo.read(path)?).unwrap_or_else(broken)))
    };
    let own =
        repo.files().filter(|path| paths::name(path) == "Cargo.toml" && !repo.has_in(paths::parent(path), VENDOR_MARK));
    let manifests: BTreeMap<_, _> = own.filter_map(read).collect();
    let mut packages = BTreeMap::new();
    for (folder, manifest) in &manifests {
        let root = workspace_root(folder, &manifests);
        let config = repo
            .read(&paths::child(&root, ".cargo/config.toml"))
            .and_then(|text| parse_toml(&text))
            .unwrap_or_default();
        let dependencies = dependencies(folder, manifest, &root, manifests.get(&root).unwrap_or(manifest), &config);
        packages.insert(
            folder.clone(),
            Package {
                folder: folder.clone(),
                manifest: manifest.clone(),
                workspace: Some(root),
                dependencies,
                is_tested: false,
            },
        );
    }
    let is_listed = |package: &&Package| {
        let root = package.workspace.as_deref().unwrap_or_default();
        (root == package.folder && !paths::is_fixture(&paths::child(root, "Cargo.toml")))
            || manifests
                .get(root)
                .is_some_and(|manifest| lists(root, &manifest["workspace"]["members"], &package.folder))
    };
    // Path dependencies of members are members too.
    let mut members: Vec<String> = packages.values().filter(is_listed).map(|package| package.folder.clone()).collect();
    let mut next = 0;
    while let Some(package) = members.get(next).and_then(|folder| packages.get(folder)) {
        let new: Vec<_> = package
            .dependencies
            .iter()
            .filter_map(|dependency| dependency.folder.clone())
            .filter(|folder| packages.contains_key(folder) && !members.contains(folder))
            .collect();
        members.extend(new);
        next += 1;
    }
    packages.retain(|folder, _| members.contains(folder) || !paths::is_fixture(&paths::child(folder, "Cargo.toml")));
    for package in packages.values_mut().filter(|package| !members.contains(&package.folder)) {
        package.workspace = None;
    }
    let takes_all = setting(repo, "rust", "all_packages") == true;
    for package in packages.values_mut() {
        package.is_tested =
            package.workspace.as_ref().is_some_and(|root| takes_all || is_default(&package.folder, root, &manifests));
    }
    packages
}

fn lists(root: &str, patterns: &Value, folder: &str) -> bool {
    let mut globs = strings(patterns).filter_map(|member| paths::glob(&paths::join(&globset::escape(root), member)?));
    globs.any(|glob| glob.is_match(folder))
}

fn is_default(folder: &str, root: &str, manifests: &BTreeMap<String, Value>) -> bool {
    let setting =
        |above: &str, key: &str| manifests.get(above).map_or(&Value::Null, |manifest| &manifest["workspace"][key]);
    let excludes = |above: &str| {
        strings(setting(above, "exclude"))
            .filter_map(|path| paths::join(above, path))
            .any(|path| paths::contains(&path, root))
    };
    let defaults = setting(root, "default-members");
    !paths::upwards(root).skip(1).any(excludes) && (defaults.is_null() || lists(root, defaults, folder))
}

fn workspace_root(folder: &str, manifests: &BTreeMap<String, Value>) -> String {
    let named = manifests[folder]["package"]["workspace"].as_str().and_then(|root| paths::join(folder, root));
    let takes_it = |above: &&str| {
        let Some(workspace) = manifests.get(*above).and_then(|manifest| manifest.get("workspace")) else {
            return false;
        };
        let covers = |key: &str| {
            strings(&workspace[key])
                .filter_map(|path| paths::join(above, path))
                .any(|path| paths::contains(&path, folder))
        };
        *above == folder || !covers("exclude") || covers("members")
    };
    named.unwrap_or_else(|| paths::upwards(folder).find(takes_it).unwrap_or(folder).into())
}

fn dependencies(folder: &str, manifest: &Value, root: &str, root_manifest: &Value, config: &Value) -> Vec<Dependency> {
    let patches: Vec<_> = entries(&root_manifest["patch"])
        .chain(entries(&config["patch"]))
        .flat_map(|(_, source)| entries(source))
        .filter_map(|(name, spec)| Some((name, paths::join(root, spec["path"].as_str()?)?)))
        .collect();
    let mut found = Vec::new();
    for (key, kind, spec) in declared(manifest) {
        let (spec, base) = if spec["workspace"] == true {
            (&root_manifest["workspace"]["dependencies"][key], root)
        } else {
            (spec, folder)
        };
        let name = spec["package"].as_str().unwrap_or(key);
        let local = spec["path"].as_str().and_then(|path| paths::join(base, path));
        // A third-party crate may be built on a patched one.
        let through_patches =
            patches.iter().filter(|_| local.is_none()).map(|(name, folder)| (*name, Some(folder.clone())));
        found.extend(through_patches.chain([(name, local.clone())]).map(|(name, folder)| Dependency {
            key: key.into(),
            name: name.into(),
            kind,
            folder,
        }));
    }
    found
}
