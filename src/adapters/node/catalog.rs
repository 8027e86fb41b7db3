//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use crate::adapters::serve::tools::{LIZARD, Needed, Tool};
use crate::formats::values::{entries, parse_json};
use crate::repo::{Repo, paths};

const NODE: Tool =
    Tool { name: "node", signal: Signal::Test, probe: &["node", "--version"], how_to_get: "install Node.js" };
const VITEST: Tool = Tool {
    name: "vitest",
    signal: Signal::Test,
    probe: &["node", "-p", "require('vitest/package.json').version"],
    how_to_get: "install the packages of package.json",
};
const JEST: Tool = Tool {
    name: "jest",
    signal: Signal::Test,
    probe: &["node", "-p", "require('jest/package.json').version"],
    how_to_get: "install the packages of package.json",
};
const MOCHA: Tool = Tool {
    name: "mocha",
    signal: Signal::Test,
    probe: &["node", "-p", "require('mocha/package.json').version"],
    how_to_get: "install the packages of package.json",
};
pub const VITEST_COVERAGE: Tool = Tool {
    name: "@vitest/coverage-v8",
    signal: Signal::Coverage,
    probe: &["node", "-p", "require('@vitest/coverage-v8/package.json').version"],
    how_to_get: "add it to devDependencies, in the version of vitest",
};

pub fn of(repo: &Repo, folder: &str) -> Vec<Needed> {
    let manifest =
        repo.read(&paths::child(folder, "package.json")).and_then(|text| parse_json(&text)).unwrap_or_default();
    let uses = |tool: &Tool| {
        manifest["devDependencies"][tool.name].is_string()
            || entries(&manifest["scripts"]).any(|(_, script)| {
                script.as_str().is_some_and(|script| script.split(' ').any(|word| word == tool.name))
            })
    };
    let runners = [VITEST, JEST, MOCHA].into_iter().filter(uses).chain(uses(&VITEST).then_some(VITEST_COVERAGE));
    [NODE].into_iter().chain(runners).chain([LIZARD]).map(Needed::from).collect()
}
