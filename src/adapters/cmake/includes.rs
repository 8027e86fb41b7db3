//! Which C files include which: by their tokens, and by what the compiler last read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::depfiles::Objects;
use super::facts::{self, Facts, is_header};
use super::targets::{Model, Target};
use crate::repo::{Repo, paths};

/// The C files that a known build may read.
pub struct Sources {
    pub facts: BTreeMap<String, Facts>,
    /// For each name, the files that include one of that name. Those that compute a name stand under the empty one.
    includers: HashMap<String, Vec<String>>,
    /// The files that can start a program, by themselves or by what they include.
    pub starters: HashSet<String>,
    /// The same for listing a folder.
    pub listers: HashSet<String>,
}

impl Sources {
    pub fn read(models: &[&Model], repo: &Repo) -> Self {
        let targets = models.iter().flat_map(|model| &model.targets);
        let of_targets = targets.flat_map(|target| target.compiled.iter().chain(&target.listed)).map(String::as_str);
        let paths = repo.files().chain(of_targets).filter(|path| !models.is_empty() && facts::is_source(path));
        let facts = facts::SOURCES.facts(repo, BTreeSet::from_iter(paths).into_iter());
        let mut includers: HashMap<_, Vec<_>> = HashMap::new();
        for (path, facts) in &facts {
            let names = facts.includes.iter().map(|spelled| paths::name(spelled));
            for name in names.chain(facts.has_computed_include.then_some("")) {
                includers.entry(name.into()).or_default().push(path.clone());
            }
        }
        let mut sources = Self { facts, includers, starters: HashSet::new(), listers: HashSet::new() };
        // GoogleTest itself can start programs, for its death tests.
        let with = |is_so: fn(&Facts) -> bool| {
            let own =
                sources.facts.iter().filter(|(path, it)| is_so(it) && repo.has(path) && !paths::is_vendored(path));
            sources.with_includers(own.map(|(path, _)| path.as_str())).into_iter().map(String::from).collect()
        };
        (sources.starters, sources.listers) = (with(|it| it.literals.spawns), with(|it| it.literals.lists));
        sources
    }

    /// The files, and all that may include them under any condition.
    fn with_includers<'a>(&'a self, start: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
        let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(start));
        while let Some(file) = pending.pop() {
            if seen.insert(file) {
                // The folders before the name may be made by the build, so only the name is compared.
                let name = paths::name(file.strip_suffix(".in").unwrap_or(file));
                let names = [name].into_iter().chain(is_header(file).then_some(""));
                pending.extend(names.filter_map(|name| self.includers.get(name)).flatten().map(String::as_str));
            }
        }
        seen
    }
}

/// Who reads one changed file when it is compiled.
pub struct Readers<'a> {
    sources: &'a Sources,
    objects: &'a Objects,
    path: &'a str,
    includers: HashSet<&'a str>,
    /// The compiler has read it for some object.
    pub was_compiled: bool,
}

impl<'a> Readers<'a> {
    pub fn of(path: &'a str, sources: &'a Sources, objects: &'a Objects) -> Self {
        let was_compiled = objects.values().any(|object| object.files.contains(path));
        Self { sources, objects, path, includers: sources.with_includers([path].into_iter()), was_compiled }
    }

    /// The compiler's own list decides while it is fresh, unless no object at all has the file: then it may be new.
    pub fn include(&self, target: &Target) -> bool {
        target.compiled.iter().any(|source| match self.objects.get(&(target.name.clone(), source.clone())) {
            Some(object) if object.files.contains(self.path) || object.copies.contains(paths::name(self.path)) => true,
            Some(object) if object.is_fresh && self.was_compiled => false,
            // A source that is yet to be generated may include any header.
            _ if !self.sources.facts.contains_key(source) => is_header(self.path),
            _ => self.includers.contains(source.as_str()) || self.is_forced_on(target),
        })
    }

    /// By a flag, as a precompiled header is.
    fn is_forced_on(&self, target: &Target) -> bool {
        target.flags.contains("-include") && self.includers.iter().any(|file| target.flags.contains(paths::name(file)))
    }
}
