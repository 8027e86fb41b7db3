//! Links files to what they import.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::named::{BUNDLERS, build_tools, embedded, is_config, is_file_or_data, named_by_literals};
use super::package::{Package, leaves};
use super::resolve::{Resolver, Target};
use super::{Node, is_source, lockfiles, starters};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::literals::{self, HERE};
use crate::analysis::files::{self, Import};
use crate::repo::{Repo, paths};

pub(super) struct Linker<'a, 'g> {
    pub node: &'a Node,
    pub repo: &'a Repo,
    pub resolver: &'g Resolver<'a>,
    pub graph: &'g mut Graph,
    /// For each package: all its sources, and its build.
    pub packages: BTreeMap<&'a str, (files::Node, files::Node)>,
    /// Each file with a third-party package that it imports.
    externals: Vec<(&'a str, String)>,
    /// For each file, a node that its types' dependencies affect.
    types: FxHashMap<String, files::Node>,
    /// For each package, a node that any edit to its sources affects, or to those that it depends on.
    pub texts: FxHashMap<&'a str, files::Node>,
    /// For each build script and each module that a configuration imports, a node for the code that its folders and
    /// patterns cover. That says where things are, so it affects neither the build nor the configuration.
    searches: FxHashMap<String, files::Node>,
}

pub fn link(node: &Node, repo: &Repo, change: &Change, graph: &mut Graph) {
    node.sources.iter().filter(|(_, facts)| facts.is_unparsed).for_each(|(path, _)| graph.note_unparsed(path));
    let resolver = Resolver::new(node, repo);
    let folders = node.packages.keys().map(String::as_str).chain([""]);
    let packages = folders.map(|folder| (folder, (graph.group(), graph.group()))).collect();
    let mut linker = Linker {
        node,
        repo,
        resolver: &resolver,
        graph,
        packages,
        externals: Vec::new(),
        types: FxHashMap::default(),
        texts: FxHashMap::default(),
        searches: FxHashMap::default(),
    };
    linker.link_files();
    node.packages.values().for_each(|package| linker.link_package(package));
    node.scripts.iter().for_each(|script| linker.link_script(script, change));
    change.iter().for_each(|path| linker.link_changed(change, path));
}

impl<'a> Linker<'a, '_> {
    pub(super) fn add(&mut self, user: files::Node, file: &'a str, targets: Vec<Target>) {
        for target in targets {
            match target {
                Target::File(path) => {
                    self.graph.uses_file(user, &path);
                    self.searches_with(user, &path);
                }
                Target::Package(folder) => {
                    self.graph.edge(user, self.packages[folder].0);
                    paths::side_folder(folder, file).iter().for_each(|side| self.graph.uses_path(user, side));
                }
                Target::Build(folder) => self.graph.edge(user, self.packages[folder].1),
                Target::External(name) => {
                    self.graph.uses_library(user, &name);
                    self.externals.push((file, name));
                }
            }
        }
    }

    fn searches_with(&mut self, user: files::Node, helper: &str) {
        self.searches.get(helper).into_iter().for_each(|search| self.graph.edge(user, *search));
    }

    pub(super) fn types_of(&mut self, file: &str) -> files::Node {
        *self.types.entry(file.into()).or_insert_with(|| {
            let types = self.graph.group();
            self.graph.uses_file(types, file);
            types
        })
    }

    /// The components whose types a compiler turns into code, and all the files that those types may come from.
    fn with_compiled_types(&self) -> FxHashSet<&'a str> {
        let sources = &self.node.sources;
        let mut pending: Vec<_> = sources.iter().filter(|(_, facts)| facts.compiles_types).collect();
        let mut files = FxHashSet::default();
        while let Some((file, facts)) = pending.pop() {
            if files.insert(file.as_str()) {
                let specifiers = facts.imports.iter().chain(&facts.type_imports).chain(&facts.inline_type_imports);
                let targets = specifiers.flat_map(|specifier| self.resolver.resolve(file, specifier));
                pending.extend(targets.filter_map(|target| match target {
                    Target::File(used) => sources.get_key_value(&used),
                    _ => None,
                }));
            }
        }
        files
    }

    fn link_files(&mut self) {
        let (node, resolver) = (self.node, self.resolver);
        for file in self.repo.files().filter(|file| is_source(file) || node.sources.contains_key(*file)) {
            // A file in no package may belong to a program in another language, such as a web server's script.
            // A script may be started through PATH, where no path leads to it.
            let is_bin = |package: &Package| package.bins().into_iter().any(|(_, path)| path == file);
            let source = if node.packages_above(file).any(|package| is_source(file) || is_bin(package)) {
                self.graph.analysed(file)
            } else {
                self.graph.file(file)
            };
            if !node.tests.contains(file) && paths::side_folder(node.folder_of(file), file).is_none() {
                self.graph.edge(self.packages[node.folder_of(file)].0, source);
            }
        }
        let (checks_types, compiled) = (node.checks_types(), self.with_compiled_types());
        let follows_types = |file: &str| checks_types || compiled.contains(file);
        let resolve_all = |(file, facts): (&'a String, &'a Facts)| {
            let keeps_inline = resolver.tsconfigs_above(file).any(|config| config.keeps_inline_type_imports);
            let running = facts.imports.iter().chain(facts.inline_type_imports.iter().filter(|_| keeps_inline));
            let resolve = |specifier: &'a String| {
                resolver.resolve(file, specifier).into_iter().map(move |target| (Some(specifier), target))
            };
            let named = [named_by_literals(node, resolver, file, facts), embedded(node, resolver, file, facts)];
            let named = named.into_iter().flatten().map(|target| (None, target));
            let targets: Vec<_> = running.flat_map(resolve).chain(named).collect();
            let typing = facts.type_imports.iter().chain(&facts.inline_type_imports).filter(|_| follows_types(file));
            (file, facts, targets, typing.flat_map(|specifier| resolver.resolve(file, specifier)).collect::<Vec<_>>())
        };
        let resolved: Vec<_> = node.sources.par_iter().map(resolve_all).collect();
        let of_configs =
            resolved.iter().filter(|(file, ..)| self.is_settings(file)).flat_map(|(_, _, targets, _)| targets);
        let imported = of_configs.filter(|(specifier, _)| specifier.is_some()).map(|(_, target)| target.clone());
        for target in imported
            .chain(node.packages.values().flat_map(|package| build_tools(node, resolver, package)))
            .collect::<Vec<_>>()
        {
            if let Target::File(helper) = target
                && is_source(&helper)
                && !is_config(&helper)
                && !node.tests.contains(&helper)
            {
                self.searches.entry(helper).or_insert_with_key(|helper| self.graph.stand_in(helper));
            }
        }
        let imports = resolved.iter().flat_map(|(file, _, targets, _)| targets.iter().map(|it| (file.as_str(), &it.1)));
        let starters = starters::among_tests(node, imports);
        for (file, facts, targets, type_targets) in resolved {
            if follows_types(file) {
                let types = self.types_of(file);
                for target in targets.iter().map(|(_, target)| target).chain(&type_targets) {
                    if let Target::File(used) = target {
                        let used = self.types_of(used);
                        self.graph.edge(types, used);
                    }
                }
                self.add(types, file, type_targets);
            }
            let source = self.graph.file(file);
            if facts.compiles_types {
                let types = self.types_of(file);
                self.graph.edge(source, types);
            }
            for (specifier, target) in targets {
                match (specifier, target) {
                    // A query or a loader, as in `./a.js?raw`, can ask for the text itself.
                    (Some(specifier), Target::File(used)) if specifier.contains(['?', '!']) => {
                        self.graph.reads(source, &used)
                    }
                    (Some(specifier), Target::File(used)) => {
                        self.graph.import_file(source, Import::Specifier(specifier), &used);
                        if !self.is_settings(file) {
                            self.searches_with(source, &used);
                        }
                    }
                    (_, target) => self.add(source, file, vec![target]),
                }
            }
            if file.ends_with('x') {
                // The compiler adds the import of the JSX runtime.
                self.externals.extend(["react", "preact", "solid-js"].map(|name| (file.as_str(), name.into())));
            }
            // A configuration's globs and folders say where things are, not that it reads them.
            if !self.is_settings(file) {
                let search = self.searches.get(file).copied();
                self.graph.mentions(search.unwrap_or(source), file, &facts.literals);
                self.graph.mentions(search.unwrap_or(source), file, &facts.exclusions);
                search
                    .into_iter()
                    .for_each(|_| self.graph.mentions(source, file, &facts.literals.only(is_file_or_data)));
            }
            if starters.contains(file) {
                self.graph.may_start(source, &facts.literals);
            }
            for (generated, _) in facts.imports.iter().filter_map(|import| paths::stem(import).split_once("_pb")) {
                self.graph.uses_schema(source, &format!("{}.proto", generated.trim_end_matches("_grpc")));
            }
        }
    }

    /// A tool's configuration, and not a module of the program that is named like one.
    fn is_settings(&self, file: &str) -> bool {
        is_config(file) && (self.node.packages.contains_key(paths::parent(file)) || !file.contains("src/"))
    }

    fn link_package(&mut self, package: &'a Package) {
        let (resolver, folder) = (self.resolver, package.folder.as_str());
        let (all, build) = self.packages[folder];
        for other in package.dependencies().flat_map(|(name, _)| resolver.workspace_packages(name)) {
            self.graph.edge(all, self.packages[other.folder.as_str()].0);
        }
        for source in package.crates(self.repo) {
            self.graph.uses_crate(all, &source);
        }
        self.graph.member(folder, all);
        self.graph.member(folder, build);
        for (name, path) in package.bins() {
            let program = self.graph.stand_in(&path);
            self.graph.program(program, name);
            self.add(program, folder, resolver.at(&path));
        }
        let entry = package.entry_points("").into_iter().next().unwrap_or_else(|| paths::child(folder, "index.js"));
        let main = self.graph.stand_in(&entry);
        self.graph.program(main, &literals::folder_program(folder));
        self.add(main, folder, package.entry_points("").iter().flat_map(|path| resolver.sources_at(path)).collect());
        for target in build_tools(self.node, resolver, package) {
            if let Target::File(tool) = target {
                self.graph.uses_file(build, &tool);
            }
        }
        let configs = self.configs_in(folder).filter(|file| BUNDLERS.contains(&paths::stem(file)));
        let exported: Vec<_> = leaves(&package.manifest["exports"])
            .into_iter()
            .filter_map(|path| paths::join(folder, path))
            .chain(package.entry_points(""))
            .flat_map(|path| resolver.sources_at(&path))
            .collect();
        for config in configs.collect::<Vec<_>>() {
            self.graph.uses_file(build, config);
            // An entry that no export's name leads to may be bundled under any of those names.
            let named = self.node.sources.get(config).into_iter().flat_map(|facts| facts.literals.iter());
            let entries = named
                .filter_map(|(_, text)| paths::join(folder, text.trim_start_matches(HERE)))
                .filter(|path| path.len() > folder.len())
                .flat_map(|path| resolver.probe.files(&path));
            let renamed = entries
                .filter(|file| is_source(file) && !is_config(file) && !paths::name(file).contains(".d."))
                .map(Target::File)
                .filter(|entry| !exported.contains(entry))
                .collect();
            self.add(build, config, renamed);
        }
    }

    pub(super) fn configs_in(&self, folder: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.repo.children(folder).filter(|file| is_config(file) || paths::name(file).starts_with(".babelrc"))
    }

    fn link_changed(&mut self, change: &Change, path: &str) {
        let extending = self
            .resolver
            .tsconfigs
            .iter()
            .filter(|(_, configs)| configs.iter().any(|config| config.files.iter().any(|file| file == path)));
        let mut folders: Vec<_> = extending.map(|(folder, _)| folder.as_str()).collect();
        let mut files = Vec::new();
        match lockfiles::effect(self.node, self.repo, change, path, &self.externals) {
            Some(effect) => {
                folders.extend(effect.folders);
                files = effect.files;
            }
            None if folders.is_empty() => return,
            None => {}
        }
        let changed = self.graph.analysed(path);
        let is_code = |file: &&str| is_source(file) || self.node.sources.contains_key(*file);
        for file in folders.iter().flat_map(|folder| self.repo.below(folder)).filter(is_code).chain(files) {
            let user = self.graph.file(file);
            self.graph.edge(user, changed);
        }
        for folder in folders {
            self.packages
                .get(folder)
                .iter()
                .for_each(|(all, build)| [all, build].into_iter().for_each(|user| self.graph.edge(*user, changed)));
        }
    }
}
