//! Finds the files whose words may be started as commands by code elsewhere.

use rustc_hash::FxHashSet;

use super::Node;
use super::resolve::Target;
use crate::adapters::imports::{Imports, closure};
use crate::repo::paths;

/// Libraries for testing programs, whose calls are not named like those that start one.
const DRIVERS: [&str; 7] =
    ["cli-testing-library", "cli-testlab", "clet", "coffee", "nixt", "node-pty", "@gmrchk/cli-testing-library"];

/// The tests and their helpers that are loaded along with code that starts programs. `imports` pairs each file with one
/// thing that it imports.
pub fn among_tests<'a, 't: 'a>(
    node: &'a Node,
    imports: impl Iterator<Item = (&'a str, &'a Target<'t>)>,
) -> FxHashSet<String> {
    let spawning = node.sources.iter().filter(|(_, facts)| facts.literals.spawns).map(|(file, _)| file.as_str());
    let (mut starting, mut importers, mut imported) =
        (Vec::from_iter(spawning), Imports::default(), Imports::default());
    for (file, target) in imports {
        match target {
            Target::File(used) => {
                importers.entry(used).or_default().push(file);
                imported.entry(file).or_default().push(used);
            }
            Target::External(name) if !DRIVERS.contains(&name.as_str()) => {}
            _ => starting.push(file),
        }
    }
    let able = closure(starting, &importers);
    // A setup file can hand its helper to the tests of its package as a global.
    let setups = able.iter().filter(|file| paths::name(file).to_lowercase().contains("setup"));
    let prepared: FxHashSet<_> = setups.map(|file| node.folder_of(file)).collect();
    let is_prepared = |file: &str| paths::upwards(node.folder_of(file)).any(|folder| prepared.contains(folder));
    let is_test_code = |file: &&str| paths::is_among_tests(file) || node.tests.contains(*file);
    let files = node.sources.keys().map(String::as_str).filter(is_test_code);
    let tests = files.filter(|file| able.contains(file) || is_prepared(file)).collect();
    closure(tests, &imported).into_iter().filter(is_test_code).map(String::from).collect()
}
