//! Finds the files whose words may be started as commands by code elsewhere.

use std::collections::{HashMap, HashSet};

use super::Node;
use super::resolve::Target;
use crate::repo::paths;

/// Libraries for testing programs, whose calls are not named like those that start one.
const DRIVERS: [&str; 7] =
    ["cli-testing-library", "cli-testlab", "clet", "coffee", "nixt", "node-pty", "@gmrchk/cli-testing-library"];

/// The files that can get at code which starts programs. `imports` pairs each file with one thing that it imports.
pub fn able_to_start<'a, 't: 'a>(
    node: &'a Node,
    imports: impl Iterator<Item = (&'a str, &'a Target<'t>)>,
) -> HashSet<&'a str> {
    let spawning = node.sources.iter().filter(|(_, facts)| facts.literals.spawns).map(|(file, _)| file.as_str());
    let mut pending: Vec<_> = spawning.collect();
    // A setup file can hand its helper to the tests as a global.
    let is_setup = |file: &&str| paths::name(file).to_lowercase().contains("setup");
    let mut importers: HashMap<_, Vec<_>> = HashMap::new();
    for (file, target) in imports {
        match target {
            Target::File(used) => importers.entry(used.as_str()).or_default().push(file),
            Target::External(name) if !DRIVERS.contains(&name.as_str()) => {}
            _ => pending.push(file),
        }
    }
    let mut able = HashSet::new();
    while let Some(file) = pending.pop() {
        pending.extend(importers.get(file).filter(|_| !able.contains(file)).into_iter().flatten());
        able.insert(file);
    }
    let prepared: HashSet<_> = able.iter().copied().filter(is_setup).map(|file| node.folder_of(file)).collect();
    let is_prepared = |file: &&str| paths::upwards(node.folder_of(file)).any(|folder| prepared.contains(folder));
    able.extend(node.sources.keys().map(String::as_str).filter(is_prepared));
    able
}
