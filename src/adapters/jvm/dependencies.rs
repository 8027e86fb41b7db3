//! Links modules to their files and to each other, and each file to the ones that it names.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::classes::Classes;
use super::models::MODELS;
use super::scopes::Modules;
use super::{Jvm, Tool, gradle, is_test_set, pom_change, reflection, version_catalog};
use crate::adapters::imports::Imports;
use crate::adapters::serve::Change;
use crate::analysis::files::Import;
use crate::analysis::files::graph::Graph;
use crate::repo::{Repo, paths};

pub fn link(jvm: &Jvm, repo: &Repo, change: &Change, graph: &mut Graph) {
    let (modules, classes) = (Modules::link(jvm, graph), Classes::new(jvm));
    let link_modules = || {
        link_sources(jvm, &classes, &modules, graph);
        link_undeclared_modules(jvm, &classes, &modules, graph);
    };
    let ((), named) = rayon::join(link_modules, || all_named(&classes));
    let imports = link_imports(jvm, repo, &classes, &modules, named, graph);
    let (context, mut runs) = (graph.group(), BTreeMap::new());
    for (file, test) in &jvm.tests {
        let run = graph.group();
        graph.test(run, file);
        graph.import_file(run, Import::Test, file);
        graph.import(run, Import::Context, context);
        graph.edge(run, modules.of(&test.module).tests.inputs);
        let module = &jvm.modules[&test.module];
        if module.has_threshold {
            let usual = [paths::child(&test.module, "src/main")];
            usual.iter().chain(&module.main_folders).for_each(|folder| graph.uses_path(run, folder));
        }
        runs.insert(file.as_str(), run);
    }
    reflection::link_runs(jvm, &classes, &modules, &imports, &runs, graph);
    link_steps(jvm, &modules, change, graph);
    link_changed_inputs(jvm, repo, &modules, change, graph);
}

/// Links the changed files that affect a whole module. `heeds_by_comparison` lets in the sources that lost a declaration.
fn link_changed_inputs(jvm: &Jvm, repo: &Repo, modules: &Modules, change: &Change, graph: &mut Graph) {
    // Settings at the root affect every module, and other languages only through what the modules build.
    for path in change.iter().filter(|path| path.starts_with(".mvn/") || *path == "lombok.config") {
        if !change.declared_inert.contains(path) && !paths::is_prose(path) && !jvm.modules.is_empty() {
            let changed = graph.analysed(path);
            modules.below("").for_each(|(_, own)| graph.edge(own.main.inputs, changed));
        }
    }
    for path in change.iter() {
        let is_data = !change.declared_inert.contains(path)
            && (path.contains("/resources/") || !paths::is_about_the_project(path));
        let mut affected: Vec<_> =
            jvm.owners(path).into_iter().filter(|_| is_data).map(|(module, set)| (module, is_test_set(set))).collect();
        let of_pom = (paths::name(path) == "pom.xml" && jvm.poms.all.contains_key(paths::parent(path)))
            .then(|| pom_change::affected(&jvm.poms, repo, path));
        let of_builds: Vec<_> =
            jvm.builds.iter().filter_map(|build| version_catalog::affected(build, repo, path)).chain(of_pom).collect();
        if !of_builds.is_empty() || !affected.is_empty() {
            affected.extend(of_builds.concat());
            let changed = graph.analysed(path);
            for (module, is_for_tests) in affected {
                graph.edge(modules.of(module).scope(is_for_tests).inputs, changed);
            }
        }
    }
}

fn link_steps(jvm: &Jvm, modules: &Modules, change: &Change, graph: &mut Graph) {
    for (id, step) in &jvm.steps {
        let (node, module) = (graph.step(id), &jvm.modules[&step.module]);
        if step.only_reads {
            let is_build_file = |path: &&str| match module.tool {
                Tool::Maven => paths::name(path) == "pom.xml" || path.contains(".mvn/"),
                Tool::Gradle => gradle::is_script(path) || path.ends_with(".versions.toml"),
            };
            let own = change.iter().filter(|path| paths::contains(&step.module, path) && !paths::is_fixture(path));
            own.filter(is_build_file).for_each(|path| graph.uses_file(node, path));
            continue;
        }
        let all = modules.of(&step.module).tests;
        graph.edge(node, all.inputs);
        graph.edge(node, all.code);
        if module.checks_text {
            graph.may_lint(node);
            let usual = [paths::child(&step.module, "src")];
            let folders = usual.iter().chain(&module.main_folders).chain(&module.test_folders);
            folders.for_each(|folder| graph.uses_path(node, folder));
        }
    }
}

/// Puts each file into the groups of its modules.
fn link_sources(jvm: &Jvm, classes: &Classes, modules: &Modules, graph: &mut Graph) {
    for (file, facts, homes) in classes.files() {
        let source = graph.analysed(file);
        graph.mentions(source, file, &facts.literals);
        let is_test = jvm.tests.contains_key(file);
        for &(module, is_for_tests) in homes {
            let scope = modules.of(module).scope(is_for_tests);
            graph.import(scope.code, Import::Member, source);
            if !is_test || facts.may_be_component() {
                graph.import(scope.scanned, Import::Member, source);
            }
            // These two describe a module or a package, and may name its services.
            let is_descriptor = paths::stem(file).ends_with("-info");
            if is_descriptor {
                graph.reads_only(scope.inputs, file);
            }
            if is_descriptor || facts.uses(&MODELS.registering) {
                graph.import(scope.registered, Import::Member, source);
            }
            if !is_test && (facts.is_opaque || facts.uses(&MODELS.build_tools)) {
                graph.edge(scope.inputs, source);
            }
            if facts.is_opaque && !is_test {
                graph.edge(source, scope.scanned);
            }
            if facts.has_main && !is_for_tests {
                let (program, name) = (graph.stand_in(file), paths::name(module));
                graph.edge(program, scope.inputs);
                graph.edge(program, scope.code);
                for name in [format!("{}.{}", facts.package, paths::stem(file)), format!("{name}.jar"), name.into()] {
                    graph.program(program, name.trim_start_matches('.'));
                }
            }
        }
    }
}

/// Each file, with a name in it and a file that the name may mean.
fn all_named<'a>(classes: &Classes<'a>) -> Vec<(&'a str, &'a str, &'a str)> {
    let named_by = |file: &'a str| classes.named_by(file).into_iter().map(move |(name, used)| (file, name, used));
    Vec::from_iter(classes.files().map(|(file, ..)| file)).into_par_iter().flat_map_iter(named_by).collect()
}

/// Returns the imports between files.
fn link_imports<'a>(
    jvm: &'a Jvm,
    repo: &Repo,
    classes: &Classes<'a>,
    modules: &Modules,
    mut named: Vec<(&'a str, &'a str, &'a str)>,
    graph: &mut Graph,
) -> Imports<'a> {
    let subtypes = reflection::link_subtypes(jvm, classes, modules, &named, graph);
    let unnamed =
        BTreeSet::from_iter([subtypes, reflection::link_resources(jvm, repo, classes, modules, graph)].concat());
    named.extend(unnamed.into_iter().map(|(file, used)| (file, "", used)));
    let mut imports = Imports::default();
    for (file, name, used) in named {
        let user = graph.file(file);
        graph.import_file(user, Import::Text(name), used);
        imports.entry(file).or_default().push(used);
    }
    imports
}

/// A Gradle script can compute its dependencies, but code must import what it uses.
fn link_undeclared_modules(jvm: &Jvm, classes: &Classes, modules: &Modules, graph: &mut Graph) {
    let (mut packages, mut imports) = (FxHashMap::<_, BTreeSet<_>>::default(), BTreeSet::new());
    for (_, facts, homes) in classes.files() {
        for &(module, is_for_tests) in homes {
            if !is_for_tests {
                packages.entry(facts.package.as_str()).or_default().insert(module);
            }
            if jvm.modules[module].tool == Tool::Gradle {
                imports.extend(facts.imports.iter().map(|import| (module, is_for_tests, import.as_str())));
            }
        }
    }
    let mut undeclared = BTreeSet::new();
    for (module, is_for_tests, import) in imports {
        // The package is all of `a.b.*`, or what precedes a class, a member or both.
        let prefixes = std::iter::successors(Some(import), |name| name.rsplit_once('.').map(|(start, _)| start));
        let Some(providers) = prefixes.take(3).find_map(|prefix| packages.get(prefix)) else { continue };
        if !providers.contains(module)
            && !jvm.modules[module].uses.iter().any(|used| providers.contains(used.module.as_str()))
        {
            undeclared.extend(providers.iter().map(|provider| (module, is_for_tests, *provider)));
        }
    }
    for (module, is_for_tests, provider) in undeclared {
        modules.of(module).scope(is_for_tests).depends_on(modules.of(provider).main, graph);
    }
}
