//! Which files a file or a resource names. No types are known, so a name means all that is in sight under it.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::{ANY_NAME, Facts};
use super::{Jvm, Tool, is_test_set};
use crate::adapters::imports::{Imports, closure};
use crate::adapters::syntax::simple_name;
use crate::repo::paths;

/// By the name of a top-level declaration, the files that have one.
type Package<'a> = FxHashMap<&'a str, Vec<&'a str>>;

/// A file's modules, each with whether it is among the tests there.
type Homes<'a> = Vec<(&'a str, bool)>;

pub struct Classes<'a> {
    jvm: &'a Jvm,
    files: Vec<(&'a str, &'a Facts, Homes<'a>)>,
    packages: FxHashMap<&'a str, Package<'a>>,
    sorted_packages: BTreeSet<&'a str>,
    homes: FxHashMap<&'a str, Homes<'a>>,
    /// For each module, itself and all that it depends on.
    class_paths: FxHashMap<&'a str, FxHashSet<&'a str>>,
    /// The modules whose test code another uses.
    lenders: BTreeSet<&'a str>,
}

impl<'a> Classes<'a> {
    pub fn new(jvm: &'a Jvm) -> Self {
        let (mut packages, mut files) = (FxHashMap::<_, Package>::default(), Vec::new());
        for (file, facts) in &jvm.sources {
            let owners = Vec::from_iter(jvm.owners(file).into_iter().map(|(module, set)| (module, is_test_set(set))));
            if !owners.is_empty() {
                let package = packages.entry(facts.package.as_str()).or_default();
                facts.declared.iter().for_each(|name| package.entry(name.as_str()).or_default().push(file.as_str()));
                files.push((file.as_str(), facts, owners));
            }
        }
        let uses =
            jvm.modules.iter().map(|(folder, it)| (folder.as_str(), it.uses.iter().map(|it| it.module.as_str())));
        let uses: Imports = uses.map(|(folder, used)| (folder, used.collect())).collect();
        let class_paths = uses.keys().map(|folder| (*folder, closure(vec![folder], &uses)));
        let lenders =
            jvm.modules.values().flat_map(|it| &it.uses).filter(|it| it.of_tests).map(|it| it.module.as_str());
        let homes = files.iter().map(|(file, _, homes)| (*file, homes.clone())).collect();
        let sorted_packages = packages.keys().copied().collect();
        Self {
            jvm,
            files,
            packages,
            sorted_packages,
            homes,
            class_paths: class_paths.collect(),
            lenders: lenders.collect(),
        }
    }

    /// The files that a build compiles, each with its modules.
    pub fn files(&self) -> impl Iterator<Item = (&'a str, &'a Facts, &[(&'a str, bool)])> {
        self.files.iter().map(|(file, facts, homes)| (*file, *facts, &homes[..]))
    }

    pub fn is_package(&self, name: &str) -> bool {
        self.packages.contains_key(name)
    }

    /// Each file that `file` names, with the name.
    pub fn named_by(&self, file: &'a str) -> BTreeSet<(&'a str, &'a str)> {
        let in_packages = self.in_named_packages(file).into_iter().map(|used| (ANY_NAME, used));
        let all = self.by_simple_names(file).into_iter().chain(self.by_dotted_names(file)).chain(in_packages);
        all.filter(|(_, used)| *used != file).collect()
    }

    fn by_simple_names(&self, file: &'a str) -> Vec<(&'a str, &'a str)> {
        let (facts, mut named) = (&self.jvm.sources[file], Vec::new());
        let imported = FxHashSet::from_iter(facts.imports.iter().map(|import| simple_name(import)));
        let operators = (!file.ends_with(".java")).then_some(ANY_NAME);
        let (is_test_code, has_script) = (self.is_test_code(file), self.has_script(file));
        for package in facts.wildcards.iter().chain([&facts.package]) {
            let Some(declared) = self.packages.get(package.as_str()) else { continue };
            for name in facts.names.iter().map(String::as_str).chain(operators) {
                let find = if imported.contains(name) { declaring } else { declaring_or_generating };
                let found = find(declared, name);
                if found.is_empty() {
                    continue;
                }
                let is_evident = *package != facts.package || (is_test_code && name.starts_with(char::is_uppercase));
                let reachable =
                    if is_evident && has_script { self.nearest(file, found) } else { self.in_sight(file, &found) };
                named.extend(reachable.into_iter().map(|used| (name, used)));
            }
        }
        named
    }

    fn by_dotted_names(&self, file: &'a str) -> Vec<(&'a str, &'a str)> {
        let (facts, mut named) = (&self.jvm.sources[file], Vec::new());
        let of_code = facts
            .imports
            .iter()
            .chain(&facts.dotted_names)
            .map(|it| (it, self.nearest(file, self.declaring_dotted(it))));
        // A string can name a class of any module, and even a test's.
        for (dotted, found) in of_code.chain(facts.dotted_texts.iter().map(|it| (it, self.declaring_dotted(it)))) {
            // The code may know it by the name of any class in the chain, or by the last name.
            let names =
                dotted.split('.').filter(|step| step.starts_with(char::is_uppercase)).chain([simple_name(dotted)]);
            named.extend(names.flat_map(|name| found.iter().map(move |used| (name, *used))));
        }
        named
    }

    fn in_named_packages(&self, file: &str) -> Vec<&'a str> {
        let facts = &self.jvm.sources[file];
        let asks_for_own = facts.reflects && facts.names.iter().any(|name| name.starts_with("getPackage"));
        // Code that loads no class spells out its top package to shorten or to filter names.
        let texts = facts.dotted_texts.iter().filter(|text| facts.reflects || text.trim_end_matches('.').contains('.'));
        let packages = texts.chain(asks_for_own.then_some(&facts.package));
        self.in_sight(file, &Vec::from_iter(packages.flat_map(|text| self.below(text))))
    }

    /// Those of the files that are in sight. If none is, the build has a dependency that reading did not find.
    fn nearest(&self, user: &str, mut files: Vec<&'a str>) -> Vec<&'a str> {
        files.retain(|file| !self.is_test_code(file) || self.is_test_code(user));
        Some(self.in_sight(user, &files)).filter(|seen| !seen.is_empty()).unwrap_or(files)
    }

    /// Whether its build is a script, which can compute its dependencies.
    fn has_script(&self, file: &str) -> bool {
        self.homes[file].iter().any(|(module, _)| self.jvm.modules[*module].tool == Tool::Gradle)
    }

    pub fn declaring_anywhere(&self, name: &str) -> Vec<&'a str> {
        self.sorted_packages.iter().flat_map(|package| declaring(&self.packages[package], name)).collect()
    }

    /// The files that declare what a qualified name starts with.
    pub fn declaring_dotted(&self, dotted: &str) -> Vec<&'a str> {
        let splits = dotted.match_indices('.').map(|(at, _)| (&dotted[..at], &dotted[at + 1..]));
        let known =
            splits.chain([("", dotted)]).filter_map(|(package, rest)| Some((self.packages.get(package)?, rest)));
        known.flat_map(|(package, rest)| declaring_or_generating(package, paths::stem(rest))).collect()
    }

    /// The files of the package that a text names, and of those below it. A single word is seldom meant as one.
    pub fn below(&self, text: &str) -> Vec<&'a str> {
        let (name, start) = (text.trim_end_matches('.'), format!("{}.", text.trim_end_matches('.')));
        let inner = self.sorted_packages.range(start.as_str()..).take_while(|package| package.starts_with(&start));
        let all = self.packages.get(name).into_iter().chain(inner.map(|package| &self.packages[package]));
        all.filter(|_| text.contains('.')).flat_map(|names| names.values().flatten().copied()).collect()
    }

    fn is_test_code(&self, file: &str) -> bool {
        self.homes[file].iter().all(|(_, is_for_tests)| *is_for_tests)
    }

    /// Whether `file` is on the class path of `user`.
    pub fn sees(&self, user: &str, file: &str) -> bool {
        let sees = |(module, is_for_tests): &(&str, bool), (other, is_test_code): &(&str, bool)| {
            let shares_tests = if module == other { *is_for_tests } else { self.lenders.contains(other) };
            self.class_paths[module].contains(other) && (!is_test_code || shares_tests)
        };
        self.homes[user].iter().any(|own| self.homes[file].iter().any(|other| sees(own, other)))
    }

    fn in_sight(&self, user: &str, files: &[&'a str]) -> Vec<&'a str> {
        files.iter().copied().filter(|file| self.sees(user, file)).collect()
    }
}

fn declaring<'a>(package: &Package<'a>, name: &str) -> Vec<&'a str> {
    package.get(name).cloned().unwrap_or_default()
}

/// The same, but a class that no file declares may be generated from one that is part of its name.
fn declaring_or_generating<'a>(package: &Package<'a>, name: &str) -> Vec<&'a str> {
    let own = declaring(package, name);
    if !own.is_empty() || !name.starts_with(char::is_uppercase) {
        return own;
    }
    let cuts = name.match_indices(|letter: char| letter.is_uppercase() || letter == '_').skip(1);
    let parts = cuts.flat_map(|(at, _)| [&name[..at], &name[at..]]).chain(name.split('_'));
    parts.flat_map(|part| declaring(package, part)).collect()
}
