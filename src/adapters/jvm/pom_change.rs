//! Which modules a change to a POM affects, by its content.

use std::collections::{BTreeMap, BTreeSet};

use super::maven::Poms;
use crate::analysis::files::lockfile::changed_keys;
use crate::formats::xml::Element;
use crate::repo::{Repo, paths};

/// These say nothing of how the module is built, though a filtered resource can quote them.
const COSMETIC: [&str; 13] = [
    "description",
    "url",
    "inceptionYear",
    "organization",
    "licenses",
    "developers",
    "contributors",
    "mailingLists",
    "scm",
    "issueManagement",
    "ciManagement",
    "distributionManagement",
    "reporting",
];

struct Parts {
    properties: BTreeMap<String, String>,
    /// By artifact.
    managed: BTreeMap<String, Vec<Element>>,
    test_dependencies: Vec<Element>,
    modules: BTreeSet<Element>,
    cosmetic: Vec<Element>,
    rest: Element,
}

impl Parts {
    fn parse(text: &str) -> Option<Self> {
        let mut pom = Element::parse(text)?;
        let cosmetic = COSMETIC.iter().flat_map(|name| pom.take(name)).collect();
        let modules = [pom.take("modules"), pom.take("subprojects")]
            .concat()
            .into_iter()
            .flat_map(|list| list.children)
            .collect();
        let properties = pom
            .take("properties")
            .into_iter()
            .flat_map(|list| list.children)
            .map(|property| (property.name, property.text))
            .collect();
        let mut managed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in pom.take("dependencyManagement").iter().flat_map(|section| section.at("dependencies/dependency")) {
            managed.entry(entry.text_at("artifactId").to_owned()).or_default().push(entry.clone());
        }
        let (test_dependencies, others) = pom
            .take("dependencies")
            .into_iter()
            .flat_map(|list| list.children)
            .partition(|entry| entry.text_at("scope") == "test");
        pom.children.extend::<Vec<_>>(others);
        Some(Self { properties, managed, test_dependencies, modules, cosmetic, rest: pom })
    }
}

/// The modules that are affected, each with whether only its tests are.
pub fn affected<'a>(poms: &'a Poms, repo: &Repo, path: &str) -> Vec<(&'a str, bool)> {
    let folder = paths::parent(path);
    let heirs = heirs_of(poms, folder);
    let wholly = |modules: Vec<&'a str>| modules.into_iter().map(|module| (module, false));
    let Some((before, after)) = repo.before_and_after(path, Parts::parse) else {
        return wholly([heirs, importers(poms, folder)].concat()).collect();
    };
    let mut managed = changed_keys(&before.managed, &after.managed);
    let mut is_whole = before.rest != after.rest;
    let mut affected = Vec::new();
    // Others still name a renamed or unlisted module as it was.
    let unlisted = before
        .modules
        .difference(&after.modules)
        .filter_map(|module| poms.all.get(&paths::join(folder, &module.text)?));
    let renamed = ["artifactId", "groupId", "version"]
        .iter()
        .any(|field| before.rest.text_at(field) != after.rest.text_at(field));
    let gone: Vec<_> = unlisted.chain(renamed.then_some(&before.rest)).map(|pom| pom.text_at("artifactId")).collect();
    let names_gone = |module: &&str| {
        poms.inherited(module).flat_map(|pom| pom.named("artifactId")).any(|name| gone.contains(&name.text.as_str()))
    };
    affected.extend(wholly(poms.all.keys().map(String::as_str).filter(names_gone).collect()));
    // A module that joins the reactor may have been there, unbuilt, for long.
    let joined = after.modules.difference(&before.modules).filter_map(|module| paths::join(folder, &module.text));
    for joined in joined {
        affected.extend(wholly(
            poms.all.keys().map(String::as_str).filter(|module| paths::contains(&joined, module)).collect(),
        ));
    }
    if before.cosmetic != after.cosmetic || before.properties != after.properties {
        let filters =
            |heir: &&str| poms.inherited(heir).any(|pom| pom.named("filtering").any(|flag| flag.text == "true"));
        affected.extend(wholly(heirs.iter().copied().filter(filters).collect()));
    }
    for name in changed_keys(&before.properties, &after.properties) {
        let refers = |element: &Element| element.all().iter().any(|inner| inner.text.contains(&format!("${{{name}}}")));
        let versioned: Vec<_> = after
            .managed
            .iter()
            .filter(|(_, entries)| entries.iter().any(refers))
            .map(|(artifact, _)| artifact.clone())
            .collect();
        let referring: Vec<_> = heirs.iter().filter(|heir| **heir != folder && refers(&poms.all[**heir])).collect();
        // Plugins and filtered resources read properties that no POM refers to.
        let is_version = name.to_lowercase().contains("version") && !(versioned.is_empty() && referring.is_empty());
        is_whole |= !is_version
            || refers(&after.rest)
            || after.test_dependencies.iter().any(refers)
            || after.properties.values().any(|value| value.contains(&format!("${{{name}}}")));
        managed.extend(versioned);
        affected.extend(
            referring.into_iter().flat_map(|heir| wholly([heirs_of(poms, heir), importers(poms, heir)].concat())),
        );
    }
    if is_whole || before.test_dependencies != after.test_dependencies {
        affected.extend(heirs.iter().map(|heir| (*heir, !is_whole)));
    }
    if is_whole && before.properties != after.properties {
        affected.extend(wholly(importers(poms, folder)));
    }
    let sets_all = [&before, &after].iter().flat_map(|parts| &parts.managed).any(|(artifact, entries)| {
        managed.contains(artifact) && entries.iter().any(|entry| entry.text_at("scope") == "import")
    });
    for module in heirs.iter().copied().chain(importers(poms, folder)).filter(|_| !managed.is_empty()) {
        affected.extend(managed_users(poms, module, &managed, sets_all).map(|by_tests| (module, by_tests)));
    }
    affected
}

fn heirs_of<'a>(poms: &'a Poms, folder: &str) -> Vec<&'a str> {
    poms.all
        .keys()
        .map(String::as_str)
        .filter(|module| poms.lineage(module).any(|ancestor| ancestor == folder))
        .collect()
}

/// The modules that import the POM, or an heir of it, as a bill of materials.
fn importers<'a>(poms: &'a Poms, folder: &str) -> Vec<&'a str> {
    let mut sources: BTreeSet<_> = heirs_of(poms, folder).into_iter().collect();
    let mut found = Vec::new();
    let imports = |module: &str, sources: &BTreeSet<&str>| {
        let entries = poms
            .inherited(module)
            .flat_map(|pom| pom.named("dependency"))
            .filter(|entry| entry.text_at("scope") == "import");
        entries.flat_map(|entry| poms.named_by(module, entry)).any(|bom| sources.contains(bom))
    };
    while let Some(module) =
        poms.all.keys().map(String::as_str).find(|module| !found.contains(module) && imports(module, &sources))
    {
        sources.insert(module);
        found.push(module);
    }
    found
}

/// For each dependency that a managed version can reach, whether only tests use it.
fn managed_users<'a>(
    poms: &'a Poms,
    module: &'a str,
    managed: &'a BTreeSet<String>,
    sets_all: bool,
) -> impl Iterator<Item = bool> + 'a {
    let is_reached = move |entry: &&Element| {
        let is_junit = |name: &str| name.contains("junit") || name.contains("hamcrest") || name.contains("opentest4j");
        // Management also sets the versions of indirect dependencies, which are not known here.
        let is_third_party = poms.named_by(module, entry).is_empty();
        let may_bring_it =
            is_third_party && (!is_junit(entry.text_at("artifactId")) || managed.iter().any(|name| is_junit(name)));
        managed.contains(entry.text_at("artifactId")) || may_bring_it || (sets_all && is_third_party)
    };
    let local = poms
        .used(module)
        .into_iter()
        .flat_map(move |entry| poms.named_by(module, entry))
        .flat_map(|other| poms.used(other))
        .filter(|entry| entry.text_at("scope") != "test");
    poms.used(module)
        .into_iter()
        .chain(local)
        .filter(|entry| entry.name == "dependency")
        .filter(is_reached)
        .map(|entry| entry.text_at("scope") == "test")
}
