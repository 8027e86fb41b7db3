//! Links modules to their files and to each other, and test classes to the ones that they name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Jvm, Tool, gradle, is_test_set, pom_change, version_catalog};
use crate::adapters::serve::Change;
use crate::analysis::files::Node;
use crate::analysis::files::graph::Graph;
use crate::repo::{Repo, paths};

#[derive(Clone, Copy)]
struct Parts {
    main: Node,
    /// What every test of the module stands on: its helpers, resources and test dependencies.
    support: Node,
    /// All its test code, as a test jar has it.
    test_code: Node,
}

impl Parts {
    fn part(self, is_for_tests: bool) -> Node {
        if is_for_tests { self.support } else { self.main }
    }
}

pub fn link(jvm: &Jvm, repo: &Repo, change: &Change, graph: &mut Graph) {
    let parts: BTreeMap<_, _> = jvm
        .modules
        .keys()
        .map(|folder| {
            (folder.as_str(), Parts { main: graph.group(), support: graph.group(), test_code: graph.group() })
        })
        .collect();
    for (folder, module) in &jvm.modules {
        let own = parts[folder.as_str()];
        graph.member(folder, own.main);
        graph.edge(own.support, own.main);
        graph.edge(own.test_code, own.support);
        for (used, other) in module
            .uses
            .iter()
            .filter(|used| used.module != *folder)
            .filter_map(|used| Some((used, parts.get(used.module.as_str())?)))
        {
            graph.edge(own.part(used.by_tests), if used.of_tests { other.test_code } else { other.main });
        }
        module.inputs.iter().for_each(|input| graph.uses_path(own.main, input));
    }
    link_sources(jvm, &parts, graph);
    link_steps(jvm, &parts, change, graph);
    // Settings at the root affect every module, and other languages only through what the modules build.
    for path in change.iter().filter(|path| path.starts_with(".mvn/") || *path == "lombok.config") {
        if !change.declared_inert.contains(path) && !paths::is_prose(path) && !parts.is_empty() {
            let changed = graph.analysed(path);
            parts.values().for_each(|own| graph.edge(own.main, changed));
        }
    }
    for path in change.iter().filter(|path| !jvm.sources.contains_key(*path)) {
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
            affected
                .into_iter()
                .for_each(|(module, is_for_tests)| graph.edge(parts[module].part(is_for_tests), changed));
        }
    }
}

fn link_steps(jvm: &Jvm, parts: &BTreeMap<&str, Parts>, change: &Change, graph: &mut Graph) {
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
        graph.edge(node, parts[step.module.as_str()].test_code);
        if module.checks_text {
            graph.may_lint(node);
            let usual = [paths::child(&step.module, "src")];
            let folders = usual.iter().chain(&module.main_folders).chain(&module.test_folders);
            folders.for_each(|folder| graph.uses_path(node, folder));
        }
    }
}

fn link_sources(jvm: &Jvm, parts: &BTreeMap<&str, Parts>, graph: &mut Graph) {
    let mut test_classes: HashMap<_, Vec<_>> = HashMap::new();
    for (file, test) in &jvm.tests {
        jvm.sources[file]
            .classes
            .iter()
            .for_each(|class| test_classes.entry((test.module.as_str(), &class.name)).or_default().push(file));
    }
    let mut packages: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    let mut imports = BTreeSet::new();
    for (file, facts) in &jvm.sources {
        for (module, set) in jvm.owners(file) {
            let (own, source) = (parts[module], graph.analysed(file));
            graph.mentions(source, file, &facts.literals);
            match jvm.tests.get(file) {
                Some(test) if test.module == module && !serves_all_tests(facts) => graph.edge(own.test_code, source),
                _ => graph.edge(own.part(is_test_set(set)), source),
            }
            if is_test_set(set) {
                facts
                    .names
                    .iter()
                    .filter_map(|name| test_classes.get(&(module, name)))
                    .flatten()
                    .for_each(|named| graph.uses_file(source, named));
            } else {
                packages.entry(&facts.package).or_default().insert(module);
            }
            if facts.has_main && !is_test_set(set) {
                let program = graph.stand_in(file);
                graph.edge(program, own.main);
                for name in [
                    format!("{}.{}", facts.package, paths::stem(file)),
                    format!("{}.jar", paths::name(module)),
                    paths::name(module).into(),
                ] {
                    graph.program(program, name.trim_start_matches('.'));
                }
            }
            if jvm.modules[module].tool == Tool::Gradle {
                imports.extend(facts.imports.iter().map(|import| (module, is_test_set(set), import.as_str())));
            }
        }
    }
    // A script can compute its dependencies, but code must import what it uses.
    for (module, is_for_tests, import) in imports {
        // The package is all of `a.b.*`, or what precedes a class, a member or both.
        let prefixes = std::iter::successors(Some(import), |name| name.rsplit_once('.').map(|(start, _)| start));
        let Some(providers) = prefixes.take(3).find_map(|prefix| packages.get(prefix)) else { continue };
        if !providers.contains(module)
            && !jvm.modules[module].uses.iter().any(|used| providers.contains(used.module.as_str()))
        {
            providers.iter().for_each(|provider| graph.edge(parts[module].part(is_for_tests), parts[provider].main));
        }
    }
    for (file, test) in &jvm.tests {
        let (run, source) = (graph.group(), graph.file(file));
        graph.test(run, file);
        graph.edge(run, source);
        graph.edge(run, parts[test.module.as_str()].support);
    }
}

/// Whether other tests can use what a test file declares without naming its class.
fn serves_all_tests(facts: &super::Facts) -> bool {
    let is_scanned = ["Configuration", "Component", "Service", "ApplicationScoped", "Entity"]
        .iter()
        .any(|annotation| facts.names.contains(*annotation));
    facts.has_loose_members || is_scanned
}
