//! Compares two versions of a lockfile, of any ecosystem, by what they install.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

#[derive(Default)]
pub struct Lock {
    /// Third-party packages, each under a key that tells its versions apart.
    pub packages: BTreeMap<String, Package>,
    /// The repository's own packages' direct dependencies, where the lockfile has them.
    pub uses: BTreeSet<Use>,
    /// All else that can change what is installed.
    pub settings: Value,
}

#[derive(PartialEq)]
pub struct Package {
    pub name: String,
    pub content: Value,
    /// Keys or, where the lockfile is not that exact, names.
    pub dependencies: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub owner: String,
    pub name: String,
    pub key: String,
}

/// What differs, and all that depends on it.
#[derive(Default)]
pub struct Bump {
    pub names: BTreeSet<String>,
    /// Owners, each with the name of a direct dependency.
    pub uses: BTreeSet<(String, String)>,
}

/// `None` if the difference may affect any package.
pub fn compare((before, after): (Lock, Lock)) -> Option<Bump> {
    if before.settings != after.settings {
        return None;
    }
    let all = || before.packages.iter().chain(&after.packages);
    let mut dependents: HashMap<&str, Vec<_>> = HashMap::new();
    for (key, package) in all() {
        package
            .dependencies
            .iter()
            .for_each(|dependency| dependents.entry(dependency).or_default().push((key, package)));
    }
    let mut pending: Vec<_> = all().filter(|(key, _)| before.packages.get(*key) != after.packages.get(*key)).collect();
    let (mut keys, mut bump) = (BTreeSet::new(), Bump::default());
    while let Some((key, package)) = pending.pop() {
        if keys.insert(key) {
            bump.names.insert(package.name.clone());
            pending.extend(
                [key, &package.name].into_iter().filter_map(|reference| dependents.get(reference.as_str())).flatten(),
            );
        }
    }
    let is_affected = |used: &&Use| keys.contains(&used.key) || bump.names.contains(&used.key);
    let uses = before.uses.union(&after.uses).filter(is_affected).chain(before.uses.symmetric_difference(&after.uses));
    bump.uses = uses.map(|used| (used.owner.clone(), used.name.clone())).collect();
    Some(bump)
}

/// The keys whose values differ between two tables.
pub fn changed_keys<K: Ord + Clone, V: PartialEq>(before: &BTreeMap<K, V>, after: &BTreeMap<K, V>) -> BTreeSet<K> {
    before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key)).cloned().collect()
}
