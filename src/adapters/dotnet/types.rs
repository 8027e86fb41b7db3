//! Links each C# file to the files that declare the names which it uses. Namespaces are not told apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Dotnet;
use super::facts::Facts;
use super::models::MODELS;
use crate::adapters::imports::{Imports, closure};
use crate::analysis::files::Node;
use crate::analysis::files::graph::Graph;
use crate::repo::{Repo, paths};

/// Such files are compiled and not read here, so they may use any class.
const OTHER_CODE: [&str; 8] = ["razor", "cshtml", "xaml", "axaml", "fs", "vb", "feature", "tt"];

#[derive(Clone, Copy)]
pub struct Parts {
    /// What affects all its classes.
    pub inputs: Node,
    /// That, and all its classes and those of its references.
    pub whole: Node,
}

pub fn link(dotnet: &Dotnet, repo: &Repo, parts: &BTreeMap<&str, Parts>, graph: &mut Graph) {
    let files: BTreeMap<_, _> = parts.keys().map(|project| (*project, dotnet.files_of(repo, project))).collect();
    let sources = |project| files[project].iter().filter_map(|file| dotnet.sources.get_key_value(file));
    let mut declarers: HashMap<&str, Vec<(&str, &str)>> = HashMap::new();
    for (project, (file, facts)) in files.keys().flat_map(|project| sources(*project).map(move |it| (*project, it))) {
        facts.declared.iter().for_each(|name| declarers.entry(name).or_default().push((project, file)));
    }
    let references = dotnet.projects.iter().map(|(path, it)| (path.as_str(), it.references.iter().map(String::as_str)));
    let references: Imports = references.map(|(path, used)| (path, used.collect())).collect();
    let test_files = BTreeSet::from_iter(dotnet.tests.values().map(|test| test.file.as_str()));
    let mut scanning = Vec::new();
    let mut users = Imports::default();
    for (project, own) in parts {
        let in_sight = closure(vec![project], &references);
        let is_opaque = files[project].iter().any(|file| OTHER_CODE.contains(&paths::extension(file)))
            || dotnet.projects[*project]
                .packages
                .iter()
                .any(|it| MODELS.build_packages.split_whitespace().any(|start| it.starts_with(start)));
        if is_opaque {
            graph.edge(own.inputs, own.whole);
        }
        let usings = dotnet.projects[*project].usings.iter().filter_map(|name| declarers.get(name.as_str())).flatten();
        usings.filter(|(home, _)| in_sight.contains(home)).for_each(|(_, file)| graph.uses_file(own.inputs, file));
        for (file, facts) in sources(project) {
            let source = graph.analysed(file);
            graph.mentions(source, file, &facts.literals);
            graph.edge(if facts.affects_project { own.inputs } else { own.whole }, source);
            let named = facts
                .names
                .iter()
                .flat_map(|name| declarers.get(name.as_str()).into_iter().flatten().map(move |it| (name, it)));
            for (name, &(home, used)) in named.filter(|(_, (home, _))| in_sight.contains(home)) {
                users.entry(used).or_default().push(file);
                graph.uses_file(source, used);
                // Whoever has a type may be given any of its subtypes.
                if home == *project && facts.bases.contains(name) && !test_files.contains(file.as_str()) {
                    let base = graph.file(used);
                    users.entry(file).or_default().push(used);
                    graph.edge(base, source);
                }
            }
            scanning.extend(scans(facts).then_some(file.as_str()));
        }
    }
    // What no other file names is used in a way that cannot be seen here, such as by the compiler.
    let is_named = |file: &str| users.get(file).is_some_and(|users| users.iter().any(|user| *user != file));
    for (project, own) in parts {
        let unnamed = sources(project).filter(|(file, _)| !test_files.contains(file.as_str()) && !is_named(file));
        unnamed.for_each(|(file, _)| graph.uses_path(own.inputs, file));
    }
    let scanning = closure(scanning, &users);
    for (id, test) in &dotnet.tests {
        let (run, own) = (graph.group(), parts[test.project.as_str()]);
        let is_whole = test.method.is_empty()
            || scanning.contains(test.file.as_str())
            || sources(&test.project).any(|(file, facts)| facts.affects_project && scanning.contains(file.as_str()));
        graph.test(run, id);
        graph.edge(run, if is_whole { own.whole } else { own.inputs });
        graph.uses_file(run, &test.file);
    }
}

/// Whether it may find classes by reflection, or start a host or a library that does.
fn scans(facts: &Facts) -> bool {
    facts.names.iter().any(|name| name == "Host" || MODELS.scanners.split_whitespace().any(|sign| name.contains(sign)))
        || facts.finds_types_by_name
}
