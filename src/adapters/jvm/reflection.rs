//! Links the classes that a test can load although no code on its way names them.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::classes::Classes;
use super::facts::Facts;
use super::models::MODELS;
use super::scopes::Modules;
use super::{Jvm, gradle, is_test_set};
use crate::adapters::imports::{Imports, closure, reversed};
use crate::adapters::syntax::simple_name;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::{Import, Node};
use crate::repo::{Repo, paths};

const VAGUE_TYPES: [&str; 5] = ["Cloneable", "Comparable", "Error", "Exception", "Serializable"];

/// A subtype that nothing names can still be made from a computed name, and then used as one of its supertypes. Those are
/// named by the code that makes it, or by its callers. A sealed class knows its subtypes too.
///
/// Returns more imports, each as its user and the file that is used.
pub fn link_subtypes<'a>(
    jvm: &Jvm,
    classes: &Classes<'a>,
    modules: &Modules,
    named: &[(&'a str, &'a str, &'a str)],
    graph: &mut Graph,
) -> Vec<(&'a str, &'a str)> {
    let (mut subtypes, mut callers, mut added) = (Imports::default(), FxHashSet::default(), BTreeSet::new());
    let reflecting = || classes.files().filter(|(_, facts, _)| facts.reflects);
    // Reflection makes objects with `newInstance`, and libraries with `getInstance` and its like.
    let factories = reflecting().filter(|(_, facts, _)| facts.names.iter().any(|it| it.ends_with("Instance")));
    let factories: FxHashSet<_> = factories.map(|(file, ..)| file).collect();
    callers.extend(reflecting().map(|(file, ..)| file));
    for of_file in named.chunk_by(|one, other| one.0 == other.0) {
        let (file, ..) = of_file[0];
        let (supertypes, is_test) = (&jvm.sources[file].supertypes, jvm.tests.contains_key(file));
        for &(_, name, used) in of_file {
            if !is_test && supertypes.contains(name) {
                subtypes.entry(used).or_default().push(file);
                added.extend((!jvm.sources[used].sealed.is_disjoint(supertypes)).then_some((used, file)));
            }
            callers.extend(factories.contains(used).then_some(file));
        }
    }
    let naming = named.iter().filter(|(file, ..)| callers.contains(file));
    let mut candidates = Vec::from_iter(naming.map(|&(file, _, used)| (file, used)));
    for (file, facts, _) in reflecting() {
        // The supertype may be a library's. Some of those say nothing of what a class is for.
        let is_telling = |name: &String| {
            facts.names.contains(name)
                && !facts.supertypes.contains(name)
                && !VAGUE_TYPES.iter().any(|it| name.ends_with(it))
        };
        let extending = classes
            .files()
            .filter(|(other, it, _)| it.supertypes.iter().any(is_telling) && !jvm.tests.contains_key(*other));
        candidates.extend(extending.map(|(other, ..)| (file, other)));
    }
    let (mut families, mut unseen) = (FxHashMap::default(), BTreeSet::new());
    for (file, used) in FxHashSet::from_iter(candidates) {
        for &subtype in &*families.entry(used).or_insert_with(|| closure(vec![used], &subtypes)) {
            if classes.sees(file, subtype) {
                added.insert((file, subtype));
            } else {
                unseen.insert(subtype);
            }
        }
    }
    for subtype in unseen {
        modules.homes_of(jvm, subtype).for_each(|scope| graph.import_file(scope.subtypes, Import::Member, subtype));
    }
    added.into_iter().collect()
}

/// Returns more imports: from code that loads a resource, to the classes named in that.
pub fn link_resources<'a>(
    jvm: &'a Jvm,
    repo: &Repo,
    classes: &Classes<'a>,
    modules: &Modules,
    graph: &mut Graph,
) -> Vec<(&'a str, &'a str)> {
    let mut added = Vec::new();
    for (path, names) in &jvm.names_in_resources {
        let is_build_file = paths::name(path) == "pom.xml" || gradle::is_script(path);
        // Builds and loggers name packages for other reasons than to scan them.
        let packages = names.iter().filter(|_| !is_build_file && !paths::name(path).contains("log"));
        let declaring = |name: &String| {
            if name.contains('.') { classes.declaring_dotted(name) } else { classes.declaring_anywhere(name) }
        };
        let found = names.iter().flat_map(declaring);
        let named = Vec::from_iter(found.chain(packages.flat_map(|name| classes.below(name))));
        if named.is_empty() {
            continue;
        }
        if is_build_file {
            let runs_programs =
                repo.read(path).is_some_and(|text| text.contains("exec-maven") || text.contains("JavaExec"));
            for file in named {
                for (_, own) in modules.below(paths::parent(path)) {
                    match jvm.sources[file].has_main {
                        true if runs_programs && !jvm.tests.contains_key(file) => {
                            graph.uses_file(own.main.inputs, file)
                        }
                        true => {}
                        false => graph.import_file(own.tests.registered, Import::Member, file),
                    }
                }
            }
            continue;
        }
        let loaders = loaders_of(classes, path);
        for file in named {
            added.extend(loaders.iter().map(|loader| (*loader, file)));
            for scope in modules.homes_of(jvm, path).filter(|_| loaders.is_empty()) {
                graph.import_file(scope.registered, Import::Member, file);
            }
        }
    }
    added
}

/// The files that may load a resource which lies in a package. Empty for any other, which a library may look for.
fn loaders_of<'a>(classes: &Classes<'a>, path: &str) -> Vec<&'a str> {
    let (folder, name) = (paths::parent(path), paths::name(path));
    let is_beside = |facts: &Facts| {
        let mut folders = folder.rsplit('/');
        facts.package.contains('.')
            && facts.package.rsplit('.').all(|step| folders.next() == Some(step))
            && folders.next().is_some()
    };
    let names_it = |facts: &Facts| facts.dotted_texts.iter().any(|text| text.ends_with(name));
    let loads_any = |facts: &Facts| facts.names.iter().any(|name| name.starts_with("getResource"));
    if !classes.files().any(|(_, facts, _)| is_beside(facts)) || !classes.files().any(|(_, facts, _)| names_it(facts)) {
        return Vec::new();
    }
    let loaders = classes.files().filter(|(_, facts, _)| names_it(facts) || (is_beside(facts) && loads_any(facts)));
    loaders.map(|(file, ..)| file).collect()
}

/// Gives the run of each test the groups of classes that something on its way can find. `imports` are between files.
pub fn link_runs(
    jvm: &Jvm,
    classes: &Classes,
    modules: &Modules,
    imports: &Imports,
    runs: &BTreeMap<&str, Node>,
    graph: &mut Graph,
) {
    let importers = reversed(imports);
    let leading_to = |is_so: &dyn Fn(&str, &Facts) -> bool| -> FxHashSet<_> {
        closure(
            classes.files().filter(|(file, facts, _)| is_so(file, facts)).map(|(file, ..)| file).collect(),
            &importers,
        )
    };
    let scanning = leading_to(&|file, facts| {
        let shapes_tests = jvm.tests.contains_key(file)
            || (facts.classes.iter().any(|it| it.is_abstract)
                && jvm.owners(file).iter().any(|(_, it)| is_test_set(it)));
        facts.is_opaque || facts.uses(&MODELS.scanners) || (shapes_tests && has_unknown_annotation(classes, facts))
    });
    let reflecting = leading_to(&|_, facts| facts.reflects);
    let reading = leading_to(&|_, facts| facts.uses(&MODELS.code_readers));
    for (file, run) in runs {
        let scope = modules.of(&jvm.tests[*file].module).tests;
        let groups = [(true, scope.registered), (scanning.contains(file), scope.scanned)];
        let groups = groups.into_iter().chain([(reflecting.contains(file), scope.subtypes)]);
        groups.filter(|(is_found, _)| *is_found).for_each(|(_, group)| graph.import(*run, Import::Plugin, group));
        if reading.contains(file) {
            graph.edge(*run, scope.code);
        }
    }
}

fn has_unknown_annotation(classes: &Classes, facts: &Facts) -> bool {
    let by_name = facts.imports.iter().filter(|import| facts.annotations.contains(simple_name(import)));
    let is_package = |import: &&String| !facts.annotations.is_empty() && !import.contains(char::is_uppercase);
    let qualified = facts.annotations.iter().filter(|name| name.contains('.') && name.starts_with(char::is_lowercase));
    let mut origins = by_name.chain(facts.wildcards.iter().filter(is_package)).chain(qualified);
    origins.any(|name| {
        !MODELS.plain_annotations.covers(name) && !classes.is_package(name) && classes.declaring_dotted(name).is_empty()
    })
}
