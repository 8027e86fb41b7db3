//! Links each project to its files, its references and the build files that shape it.

use std::collections::{BTreeMap, BTreeSet};

use super::project::Project;
use super::types::{self, Parts};
use super::{ADAPTER, Dotnet};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::lockfile::changed_keys;
use crate::formats::xml::Element;
use crate::repo::{Repo, paths};

/// Settings that apply to every project below them.
const SETTINGS: [&str; 5] = ["directory.build.rsp", "nuget.config", "global.json", ".editorconfig", ".globalconfig"];

pub fn link<'a>(dotnet: &'a Dotnet, repo: &Repo, change: &Change, graph: &mut Graph) {
    let new_parts = |path: &'a String| (path.as_str(), Parts { inputs: graph.group(), whole: graph.stand_in(path) });
    let parts: BTreeMap<_, _> = dotnet.projects.keys().map(new_parts).collect();
    let data: BTreeSet<_> = change.possible_data().collect();
    let bumps: BTreeMap<_, _> =
        change.iter().filter(|path| is_build_file(path)).map(|path| (path, changed_packages(repo, path))).collect();
    // Evaluated again now that the deleted files are listed, since an import may have been one.
    let has_deletions = change.iter().any(|path| is_build_file(path) && repo.read(path).is_none());
    for (path, known) in &dotnet.projects {
        let with_deleted = has_deletions.then(|| Project::evaluate(repo, path));
        let (project, folder) = (with_deleted.as_ref().unwrap_or(known), paths::parent(path));
        let Parts { inputs: node, whole } = parts[path.as_str()];
        graph.edge(whole, node);
        graph.member(folder, node);
        for reference in &project.references {
            match parts.get(reference.as_str()) {
                Some(other) => {
                    graph.edge(node, if project.tools.contains(reference) { other.whole } else { other.inputs });
                    graph.edge(whole, other.whole);
                }
                None => graph.uses_path(node, paths::parent(reference)),
            }
        }
        for file in dotnet.files_of(repo, path).iter().filter(|file| !is_build_file(file)) {
            let is_named = || {
                !paths::is_about_the_project(file)
                    && project
                        .items
                        .iter()
                        .any(|item| item == file || paths::glob(item).is_some_and(|glob| glob.is_match(file)))
            };
            // A project in the root would otherwise account for every other language's files.
            let is_own_data =
                data.contains(file.as_str()) && !folder.is_empty() && (project.is_test || !paths::is_prose(file));
            let is_input =
                paths::has_name(ADAPTER.files, file) || is_own_data || (change.files.contains(file) && is_named());
            // `heeds_by_comparison` lets only the sources into the change that lost a declaration.
            if is_input && (change.files.contains(file) || !dotnet.sources.contains_key(file)) {
                graph.uses_analysed(node, file);
            }
        }
        if project.property("outputtype").to_lowercase().ends_with("exe") && !project.is_test {
            let name = project.property("assemblyname");
            [name.into(), format!("{name}.dll")].iter().for_each(|name: &String| graph.program(whole, name));
        }
        for changed in change.iter() {
            let name = paths::name(changed).to_lowercase();

            let applies = project.build_files.contains(changed)
                || (SETTINGS.contains(&name.as_str()) && paths::contains(paths::parent(changed), folder));
            let pins_indirect = project.property("centralpackagetransitivepinningenabled").eq_ignore_ascii_case("true");
            let bumped = bumps.get(changed).and_then(Option::as_ref);
            if applies
                && bumped.is_none_or(|names| {
                    !names.is_disjoint(&project.packages)
                        || (pins_indirect && !names.is_empty() && !project.packages.is_empty())
                })
            {
                graph.uses_analysed(node, changed);
            }
        }
    }
    for path in change.iter() {
        let is_imported = dotnet.projects.values().any(|project| project.build_files.contains(path));
        // Tests are run by project, so a solution takes no part in them.
        if is_imported
            || matches!(paths::extension(path), "sln" | "slnx" | "slnf")
            || (is_build_file(path) && paths::stem(path) == "Directory")
        {
            graph.analysed(path);
        }
    }
    types::link(dotnet, repo, &parts, graph);
    for (id, project) in dotnet.steps() {
        let step = graph.step(&id);
        graph.edge(step, parts[project].whole);
    }
}

fn is_build_file(path: &str) -> bool {
    matches!(paths::extension(path), "props" | "targets" | "projitems") || path.ends_with("proj")
}

/// The packages whose central versions changed. `None` if anything else did.
fn changed_packages(repo: &Repo, path: &str) -> Option<BTreeSet<String>> {
    let split = |text: &str| {
        let mut root = Element::parse(text)?;
        let mut versions: BTreeMap<_, Vec<(_, Element)>> = BTreeMap::new();
        for group in &mut root.children {
            for item in group.take("PackageVersion") {
                let name = format!("{}{}", item.attribute("Include"), item.attribute("Update")).to_lowercase();
                versions.entry(name).or_default().push((group.attributes.clone(), item));
            }
        }
        // A property that only versions use is part of those versions.
        let properties: Vec<_> =
            root.at("PropertyGroup").into_iter().flat_map(|group| group.children.clone()).collect();
        for property in properties {
            let reference = format!("$({})", property.name);
            let users: Vec<_> = versions
                .values_mut()
                .flatten()
                .filter(|(_, item)| item.attribute("Version").contains(&reference))
                .collect();
            if !users.is_empty()
                && text.matches(&reference).count() == users.len()
                && paths::name(path) == "Directory.Packages.props"
            {
                users.into_iter().for_each(|(_, item)| item.children.push(property.clone()));
                root.children.iter_mut().for_each(|group| drop(group.take(&property.name)));
            }
        }
        root.children.retain(|group| !group.name.ends_with("Group") || !group.children.is_empty());
        Some((root, versions))
    };
    let (before, after) = repo.before_and_after(path, split).filter(|(before, after)| before.0 == after.0)?;
    Some(changed_keys(&before.1, &after.1))
}
