//! Finds what a specifier can mean. Every reading that a runner or bundler might take counts.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Node;
use super::package::{Package, leaves, mapped, split_specifier};
use super::probe::Probe;
use super::projects::Project;
use super::tsconfig::{self, Tsconfig};
use crate::analysis::files::literals::{HERE, UNKNOWN};
use crate::formats::values::{entries, items, strings};
use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

const OUTPUT_FOLDERS: [&str; 9] = ["dist", "build", "lib", "out", "esm", "cjs", "es", "types", "umd"];
/// Imported in tests without always being declared.
const AMBIENT: [&str; 6] = ["vitest", "vite", "@jest/globals", "mocha", "vue", "svelte"];
/// A runtime provides these. Other schemes, such as `virtual:`, are made by a plugin from who knows what.
const RUNTIME_SCHEMES: [&str; 6] = ["node", "bun", "cloudflare", "jsr", "npm", "https"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target<'a> {
    File(String),
    /// Any file of the package in this folder.
    Package(&'a str),
    /// The build of the package in this folder.
    Build(&'a str),
    External(String),
}

struct Alias<'a> {
    project: &'a Project,
    pattern: Regex,
    replacement: String,
    /// Jest replaces the whole specifier, Vite only what matched.
    replaces_all: bool,
}

pub struct Resolver<'a> {
    node: &'a Node,
    repo: &'a Repo,
    pub probe: Probe,
    pub tsconfigs: BTreeMap<String, Vec<Tsconfig>>,
    by_name: FxHashMap<&'a str, Vec<&'a Package>>,
    aliases: Vec<Alias<'a>>,
    /// The files of `__mocks__` folders, by the path or name that they stand in for.
    mocks: FxHashMap<String, Vec<&'a str>>,
    locked: BTreeSet<String>,
    /// By the folder and the specifier, since all files of a folder resolve alike.
    resolved: Memo<String, Vec<Target<'a>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(node: &'a Node, repo: &'a Repo) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for package in node.packages.values() {
            by_name.entry(package.name()).or_default().push(package);
            for (name, range) in package.dependencies() {
                let linked =
                    range.split_once(':').filter(|(kind, _)| matches!(*kind, "file" | "link" | "portal" | "workspace"));
                let Some((_, place)) = linked else { continue };
                let by_folder = paths::join(&package.folder, place).and_then(|folder| node.packages.get(&folder));
                let renamed = node
                    .packages
                    .values()
                    .find(|other| place.rsplit_once('@').is_some_and(|(real, _)| real == other.name()));
                by_name.entry(name).or_default().extend(by_folder.or(renamed).filter(|other| other.name() != name));
            }
        }
        let mut mocks: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (file, (folder, mocked)) in repo.files().filter_map(|file| Some((file, file.split_once("__mocks__/")?))) {
            let mocked = mocked.rsplit_once('.').map_or(mocked, |(stem, _)| stem).trim_end_matches("/index");
            for key in [format!("/{folder}{mocked}"), mocked.into()] {
                mocks.entry(key).or_default().push(file);
            }
        }
        let aliases = node.suites().flat_map(|suite| &suite.projects).flat_map(aliases).collect();
        Self {
            node,
            repo,
            probe: Probe::new(repo),
            tsconfigs: tsconfig::find_all(repo, &node.packages),
            by_name,
            aliases,
            mocks,
            locked: super::lockfiles::installed_names(repo),
            resolved: Memo::default(),
        }
    }

    pub fn workspace_packages(&self, name: &str) -> &[&'a Package] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn tsconfigs_above(&self, file: &str) -> impl Iterator<Item = &Tsconfig> {
        paths::upwards(paths::parent(file)).filter_map(|folder| self.tsconfigs.get(folder)).flatten()
    }

    pub fn resolve(&self, file: &str, specifier: &str) -> Vec<Target<'a>> {
        let folder = paths::parent(file);
        self.resolved
            .get(&[folder, "\0", specifier].concat(), || self.resolve_anew(&paths::child(folder, "_"), specifier))
    }

    fn resolve_anew(&self, file: &str, specifier: &str) -> Vec<Target<'a>> {
        let specifier = specifier.rsplit('!').next().unwrap_or(specifier).split('?').next().unwrap_or_default();
        let specifier = specifier.trim_start_matches("file://").replacen(HERE, ".", 1);
        let own = Target::Package(self.node.folder_of(file));
        let mut targets = self.known(file, &specifier);
        let (name, _) = split_specifier(&specifier);
        let is_bare = !specifier.starts_with(['.', '/']);
        let is_built_in = specifier.split_once(':').is_some_and(|(scheme, _)| RUNTIME_SCHEMES.contains(&scheme))
            || nodejs_built_in_modules::is_nodejs_builtin_module(&specifier);
        let is_declared = AMBIENT.contains(&name)
            || self
                .node
                .packages_above(file)
                .any(|package| package.declares(name) || package.declares(&format!("@types/{name}")));
        // A linked folder that is not in the repository is some build's output.
        let is_generated = targets.is_empty()
            && self.node.packages_above(file).flat_map(Package::dependencies).any(|(declared, range)| {
                declared == name && (range.starts_with("file:") || range.starts_with("link:"))
            });
        if is_generated || specifier.ends_with(".node") || matches!(name, "bindings" | "node-gyp-build") {
            targets.push(own);
        } else if targets.is_empty() && !is_built_in && !(is_bare && (is_declared || self.is_hoisted(name))) {
            // An alias that could not be read, or a generated file.
            targets = self.guess(file, &specifier);
            targets.extend(targets.is_empty().then_some(own));
        }
        if is_built_in && self.node.packages_above(file).any(|package| package.declares("babel-plugin-module-resolver"))
        {
            targets.extend(self.guess(file, &format!("~/{specifier}")));
        }
        if is_bare && !is_built_in {
            targets.push(Target::External(name.into()));
        }
        let stems = targets.iter().filter_map(|target| match target {
            Target::File(path) if !self.mocks.is_empty() => Some(format!("/{}", path.rsplit_once('.')?.0)),
            _ => None,
        });
        let mocked: Vec<_> = stems
            .chain([specifier.trim_start_matches("node:").into()])
            .filter_map(|key| self.mocks.get(&key))
            .flatten()
            .collect();
        targets.extend(mocked.into_iter().map(|mock| Target::File((*mock).into())));
        targets
    }

    /// A dependency of a dependency. Without a scope, its name could as well be an alias.
    fn is_hoisted(&self, name: &str) -> bool {
        name.starts_with('@') && self.locked.contains(name)
    }

    /// What the specifier means by the rules that are in force for the file.
    pub fn known(&self, file: &str, specifier: &str) -> Vec<Target<'a>> {
        let folder = paths::parent(file);
        let in_force = self.aliases.iter().filter(|alias| paths::contains(&alias.project.root, file));
        let mut targets: Vec<_> = in_force.flat_map(|alias| self.through_alias(alias, file, specifier)).collect();
        if specifier.starts_with(['.', '/']) {
            let base = if specifier.starts_with('/') { self.node.folder_of(file) } else { folder };
            targets.extend(paths::join(base, specifier).iter().flat_map(|path| self.at(path)));
            return targets;
        }
        if specifier.starts_with(UNKNOWN) {
            return targets;
        }
        let projects =
            self.node.suites().flat_map(|suite| &suite.projects).filter(|project| paths::contains(&project.root, file));
        let module_folders = projects.flat_map(|project| {
            ["modulePaths", "moduleDirectories"]
                .into_iter()
                .flat_map(|key| strings(&project.settings[key]))
                .filter_map(|folder| project.locate(folder))
        });
        let candidates = self
            .tsconfigs_above(file)
            .flat_map(|config| config.candidates(specifier))
            .chain(module_folders.filter_map(|folder| paths::join(&folder, specifier)));
        targets.extend(
            candidates.flat_map(|path| if path.contains(UNKNOWN) { self.at(&path) } else { self.sources_at(&path) }),
        );
        if let Some(package) = self.node.packages_above(file).next().filter(|_| specifier.starts_with('#')) {
            for target in mapped(&package.manifest["imports"], specifier) {
                let inside = paths::join(&package.folder, &target).filter(|_| target.starts_with('.'));
                targets.extend(inside.map_or_else(|| self.in_workspace(&target), |path| self.at(&path)));
                targets.extend((!target.starts_with('.')).then(|| Target::External(split_specifier(&target).0.into())));
            }
        }
        targets.extend(self.in_workspace(specifier));
        targets
    }

    fn through_alias(&self, alias: &Alias, file: &str, specifier: &str) -> Vec<Target<'a>> {
        let Some(captures) = alias.pattern.captures(specifier) else { return Vec::new() };
        let mut replaced = String::new();
        captures.expand(&alias.replacement, &mut replaced);
        if !alias.replaces_all {
            let matched = captures.get_match();
            replaced = format!("{}{replaced}{}", &specifier[..matched.start()], &specifier[matched.end()..]);
        }
        let from_file = paths::join(paths::parent(file), &replaced).filter(|_| replaced.starts_with('.'));
        let paths = alias.project.locate(&replaced).into_iter().chain(from_file);
        paths.flat_map(|path| self.at(&path)).chain(self.in_workspace(&replaced)).collect()
    }

    fn guess(&self, file: &str, specifier: &str) -> Vec<Target<'a>> {
        // An alias applies to every file that its project loads, also in other packages.
        let mut targets: Vec<_> =
            self.aliases.iter().flat_map(|alias| self.through_alias(alias, file, specifier)).collect();
        if let Some(("@" | "~" | "~~" | "@@" | "$lib" | "src", rest)) = specifier.split_once('/') {
            let bases = ["", "src", "src/lib", "app"].map(|base| paths::child(self.node.folder_of(file), base));
            targets.extend(bases.iter().filter_map(|base| paths::join(base, rest)).flat_map(|path| self.at(&path)));
        }
        targets
    }

    fn in_workspace(&self, specifier: &str) -> Vec<Target<'a>> {
        if let Some((start, _)) = specifier.split_once(UNKNOWN) {
            let may_be = |package: &&Package| {
                !start.is_empty() && (package.name().starts_with(start) || split_specifier(start).0 == package.name())
            };
            return self
                .node
                .packages
                .values()
                .filter(may_be)
                .map(|package| Target::Package(&package.folder))
                .collect();
        }
        let (name, subpath) = split_specifier(specifier);
        self.workspace_packages(name)
            .iter()
            .filter(|_| !name.is_empty())
            .flat_map(|package| self.entry(package, subpath))
            .collect()
    }

    fn entry(&self, package: &'a Package, subpath: &str) -> Vec<Target<'a>> {
        let found: Vec<_> = package.entry_points(subpath).iter().map(|path| self.sources_at(path)).collect();
        let is_unmapped = found.iter().any(Vec::is_empty);
        found.into_iter().flatten().chain(is_unmapped.then_some(Target::Package(&package.folder))).collect()
    }

    /// What is at a path, which may have computed parts or be the folder of a package.
    pub fn at(&self, path: &str) -> Vec<Target<'a>> {
        if let Some((start, _)) = path.split_once(UNKNOWN) {
            let end = path.rsplit(UNKNOWN).next().unwrap_or_default();
            let end =
                end.rsplit_once('.').filter(|_| super::is_source(&format!("x{end}"))).map_or(end, |(stem, _)| stem);
            let fits = |file: &&str| {
                file.contains(end)
                    && !paths::is_about_the_project(file)
                    && (path.contains("test") || !self.node.tests.contains(*file))
            };
            return self.repo.starting_with(start.into()).filter(fits).map(|file| Target::File(file.into())).collect();
        }
        let mut targets = self.sources_at(path);
        targets.extend(self.node.packages.get(path).map(|package| self.entry(package, "")).into_iter().flatten());
        if let Some((folder, _)) =
            paths::nearest(&self.node.packages, path).filter(|_| targets.is_empty() && self.is_output(path))
        {
            targets.push(Target::Package(folder));
        }
        targets
    }

    fn is_output(&self, path: &str) -> bool {
        let inside = paths::within(self.node.folder_of(path), path).unwrap_or_default();
        OUTPUT_FOLDERS.contains(&inside.split('/').next().unwrap_or_default())
    }

    /// The files at a path or, if a build writes it, the sources behind it.
    pub fn sources_at(&self, path: &str) -> Vec<Target<'a>> {
        let mut targets: Vec<_> = self.probe.files(path).into_iter().map(Target::File).collect();
        let folder = self.node.folder_of(path);
        let configs = || self.tsconfigs.get(folder).into_iter().flatten();
        let mut rests: Vec<_> = configs().filter_map(|config| paths::within(config.out_dir.as_ref()?, path)).collect();
        let mut rest = paths::within(folder, path).unwrap_or_default();
        while let Some((first, after)) = rest.split_once('/').or(Some((rest, "")))
            && OUTPUT_FOLDERS.contains(&first)
        {
            rests.push(after);
            rest = after;
        }
        for rest in rests {
            let stem = [".d.ts", ".d.mts", ".d.cts", ".js", ".mjs", ".cjs", ".min", ".esm", ".cjs", ".umd", ".es"]
                .iter()
                .fold(rest, |stem, ending| stem.strip_suffix(ending).unwrap_or(stem));
            let roots = configs()
                .filter_map(|config| config.root_dir.clone())
                .chain(["src", "source"].map(|name| paths::child(folder, name)));
            let mut sources: Vec<_> = roots
                .filter_map(|root| paths::join(&root, stem))
                .flat_map(|source| self.probe.files(&source))
                .collect();
            if sources.is_empty() && targets.is_empty() {
                // A root `index.js` often only passes on to the output, so it is no source of it.
                sources = self.probe.files(&paths::child(folder, stem));
                sources.retain(|source| source.contains(".ts") && !source.contains(".d.") || stem.contains('/'));
            }
            targets.extend((!sources.is_empty()).then_some(Target::Build(folder)));
            targets.extend(sources.into_iter().map(Target::File));
        }
        targets
    }

    /// Whether an alias leads to the file.
    pub fn is_alias_target(&self, file: &str) -> bool {
        self.aliases
            .iter()
            .filter_map(|alias| alias.project.locate(&alias.replacement))
            .any(|path| self.probe.files(&path).iter().any(|found| found == file))
    }
}

fn aliases(project: &Project) -> Vec<Alias<'_>> {
    let settings = &project.settings;
    let mut found = Vec::new();
    let mut add = |pattern: &str, replacement: &Value, replaces_all: bool| {
        let Ok(pattern) = Regex::new(pattern) else { return };
        // In Rust's syntax `$1x` would be one name.
        let braced = |text: &str| {
            (0..10).fold(text.to_owned(), |text, group| text.replace(&format!("${group}"), &format!("${{{group}}}")))
        };
        found.extend(leaves(replacement).into_iter().map(|text| Alias {
            project,
            pattern: pattern.clone(),
            replacement: braced(text),
            replaces_all,
        }));
    };
    entries(&settings["moduleNameMapper"]).for_each(|(pattern, replacement)| add(pattern, replacement, true));
    for list in [&settings["resolve"]["alias"], &settings["test"]["alias"]] {
        let prefix = |name: &str| format!("^{}", regex::escape(name));
        entries(list).for_each(|(name, replacement)| add(&prefix(name), replacement, false));
        for alias in items(list) {
            let pattern = alias["find"].as_str().map(prefix).or(alias["find"]["regex"].as_str().map(String::from));
            pattern.iter().for_each(|pattern| add(pattern, &alias["replacement"], false));
        }
    }
    found
}
