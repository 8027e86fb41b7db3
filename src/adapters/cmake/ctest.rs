//! CTest's tests, gathered by the source file of the executable that runs them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::build_folder::{BuildFolder, locate};
use super::targets::{Kind, Model};
use super::{LISTS, script};
use crate::adapters::unknown::looks_like_test;
use crate::formats::values::{items, strings};
use crate::repo::{Repo, files, paths};

/// The note that holds what `ctest --show-only=json-v1` last said.
pub const LISTING: &str = "tests.json";
/// Until an executable is built and asked for its cases, a test of this name after the target's stands for them.
const NOT_BUILT: &str = "_NOT_BUILT";

/// What is selected as one test.
#[derive(Default)]
pub struct TestFile {
    /// CTest's names for its cases.
    pub names: BTreeSet<String>,
    /// The targets that it starts, or is given.
    pub targets: BTreeSet<usize>,
    /// The project's files and folders among its arguments.
    pub paths: BTreeSet<String>,
    /// Its command is no target, and so may use any.
    pub is_script: bool,
    /// The test files that must run with it: its fixtures, and those that it `DEPENDS` on.
    pub needs: BTreeSet<String>,
}

/// By path.
pub fn read(repo: &Repo, build: &BuildFolder, model: &Model) -> Option<BTreeMap<String, TestFile>> {
    let listing: Value = serde_json::from_slice(&files::read_up_to(build.note(LISTING), 1 << 30).ok()?).ok()?;
    let (reader, mut all) = (Reader::new(repo, build, model, &listing), BTreeMap::<_, TestFile>::new());
    let owners = Vec::from_iter(items(&listing["tests"]).map(|test| (test, reader.add(test, &mut all))));
    let mut providers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (test, file) in &owners {
        let fixtures = ["FIXTURES_SETUP", "FIXTURES_CLEANUP"].into_iter().flat_map(|name| property(test, name));
        fixtures.chain(test["name"].as_str()).for_each(|name| providers.entry(name).or_default().push(file));
    }
    for (test, file) in &owners {
        let needed = ["FIXTURES_REQUIRED", "DEPENDS"].into_iter().flat_map(|name| property(test, name));
        let needed = needed.filter_map(|name| providers.get(name)).flatten().filter(|other| **other != file);
        all.get_mut(file)?.needs.extend(needed.map(|other| (*other).clone()));
    }
    Some(all)
}

fn property<'a>(test: &'a Value, name: &'a str) -> impl Iterator<Item = &'a str> {
    items(&test["properties"]).filter(move |it| it["name"] == name).flat_map(|it| strings(&it["value"]))
}

struct Reader<'a> {
    repo: &'a Repo,
    build: &'a BuildFolder,
    model: &'a Model,
    listing: &'a Value,
    /// CTest leaves out the command of a test whose executable is not built, so that comes from its own scripts.
    commands: BTreeMap<String, Vec<String>>,
    /// For each source, how many executables have it.
    sharers: BTreeMap<&'a str, usize>,
    executables: BTreeMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    fn new(repo: &'a Repo, build: &'a BuildFolder, model: &'a Model, listing: &'a Value) -> Self {
        let scripts = model.folders.iter().filter_map(|it| files::read_text(it.join("CTestTestfile.cmake")).ok());
        let mut commands: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for command in scripts.flat_map(|text| script::commands(&text)) {
            if let [verb, name, words @ ..] = &command[..]
                && verb == "add_test"
            {
                commands.entry(name.clone()).or_default().extend_from_slice(words);
            }
        }
        let (mut sharers, mut executables) = (BTreeMap::new(), BTreeMap::new());
        for (index, target) in model.targets.iter().enumerate().filter(|(_, it)| it.kind == Kind::Executable) {
            target.compiled.iter().for_each(|source| *sharers.entry(source.as_str()).or_default() += 1);
            executables.extend(target.artifacts.iter().chain([&target.name]).map(|name| (name.as_str(), index)));
        }
        Self { repo, build, model, listing, commands, sharers, executables }
    }

    /// Adds one of CTest's tests to its file, and returns that file.
    fn add(&self, test: &Value, all: &mut BTreeMap<String, TestFile>) -> String {
        let name = test["name"].as_str().unwrap_or_default();
        let mut words = Vec::from_iter(strings(&test["command"]));
        if words.is_empty() {
            words.extend(self.commands.get(name).into_iter().flatten().map(String::as_str));
            words.extend(name.split_once(NOT_BUILT).map(|(target, _)| target));
        }
        let own = words.first().and_then(|program| self.executables.get(program)).copied();
        let cwd = self.build.path.join(property(test, "WORKING_DIRECTORY").next().unwrap_or_default());
        let settings = ["ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "REQUIRED_FILES"];
        words.extend(settings.into_iter().flat_map(|name| property(test, name)));
        let arguments = || words.iter().skip(usize::from(own.is_some()));
        let targets = Vec::from_iter(own.into_iter().chain(arguments().flat_map(|word| self.model.named_in(word))));
        let pieces = arguments().flat_map(|word| word.split(['=', ':', ';'])).filter(|it| !it.starts_with('-'));
        let paths = pieces.filter(|piece| !piece.is_empty()).map(|piece| locate(self.repo, &cwd, piece));
        let is_own =
            |path: &String| (self.repo.has(path) || self.repo.is_folder(path)) && !self.build.holds(self.repo, path);
        let paths = Vec::from_iter(paths.filter(is_own));

        let is_its_script = |path: &&String| own.is_none() && self.repo.has(path);
        let file = paths.iter().find(is_its_script).cloned();
        let file = file.or_else(|| targets.iter().find_map(|target| self.main_source(*target)));
        let file = file.unwrap_or_else(|| self.defining_file(test));
        let entry = all.entry(file.clone()).or_default();
        entry.names.insert(name.into());
        entry.targets.extend(targets);
        entry.paths.extend(paths);
        entry.is_script |= own.is_none();
        file
    }

    /// Of an executable's sources, the one that is most likely to hold its tests.
    fn main_source(&self, target: usize) -> Option<String> {
        let target = Some(&self.model.targets[target]).filter(|target| target.kind == Kind::Executable)?;
        let rank = |path: &&String| {
            (self.sharers.get(path.as_str()), paths::stem(path) != target.name, !looks_like_test(path))
        };
        let is_own = |path: &&String| self.repo.has(path) && !self.build.holds(self.repo, path);
        let unity = || target.listed.iter().filter(is_own).min_by_key(rank);
        target.compiled.iter().filter(is_own).min_by_key(rank).or_else(unity).cloned()
    }

    fn defining_file(&self, test: &Value) -> String {
        let graph = &self.listing["backtraceGraph"];
        let index = |value: &Value| usize::try_from(value.as_u64()?).ok();
        let file = || graph["files"][index(&graph["nodes"][index(&test["backtrace"])?]["file"])?].as_str();
        let own = file().and_then(|file| self.repo.relative(file)).filter(|file| self.repo.has(file));
        own.unwrap_or_else(|| paths::child(&self.build.source, LISTS))
    }
}
