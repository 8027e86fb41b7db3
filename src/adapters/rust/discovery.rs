//! A package's targets, the files of each, and the tests among them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::facts::{Facts, Module, PACKAGE_FOLDER, Role};
use super::package::Package;
use crate::formats::values::items;
use crate::repo::{Repo, paths};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Lib,
    Bin,
    Test,
    Example,
    Bench,
    BuildScript,
}

/// Each kind's table, its folder, and the switch of its automatic discovery.
const CONVENTIONS: [(Kind, &str, &str, &str); 4] = [
    (Kind::Bin, "bin", "src/bin", "autobins"),
    (Kind::Test, "test", "tests", "autotests"),
    (Kind::Example, "example", "examples", "autoexamples"),
    (Kind::Bench, "bench", "benches", "autobenches"),
];

pub struct Target {
    /// The package's folder.
    pub package: String,
    pub kind: Kind,
    pub name: String,
    pub root: String,
    /// Each file, with its module path and its role.
    pub files: BTreeMap<String, (String, Role)>,
    pub is_tested: bool,
    pub has_doctests: bool,
    pub has_harness: bool,
    pub needs_features: bool,
}

/// The tests, or the documentation's examples, of one file.
pub struct Unit {
    pub file: String,
    pub is_doc: bool,
    /// A helper module can be part of several.
    pub targets: Vec<usize>,
}

pub fn doc_id(file: &str) -> String {
    format!("{file} (doc)")
}

pub fn targets(repo: &Repo, package: &Package, sources: &BTreeMap<String, Facts>) -> Vec<Target> {
    let (folder, manifest) = (package.folder.as_str(), &package.manifest);
    let existing = |path: &str| paths::join(folder, path).filter(|path| repo.has(path));
    let mut found: Vec<(Kind, String, String, &Value)> = Vec::new();
    if package.name().is_empty() && manifest["package"].is_null() {
        return Vec::new();
    }
    let lib = &manifest["lib"];
    let lib_name = lib["name"].as_str().unwrap_or(package.name()).replace('-', "_");
    let lib_root = existing(lib["path"].as_str().unwrap_or("src/lib.rs"))
        .filter(|_| !lib.is_null() || manifest["package"]["autolib"] != false);
    found.extend(lib_root.map(|root| (Kind::Lib, lib_name, root, lib)));
    let script = &manifest["package"]["build"];
    found.extend(
        existing(script.as_str().unwrap_or("build.rs"))
            .filter(|_| *script != false)
            .map(|root| (Kind::BuildScript, "build".into(), root, &Value::Null)),
    );

    for (kind, table, conventional, switch) in CONVENTIONS {
        let conventional = paths::child(folder, conventional);
        let named = |file: &str| {
            let inside = paths::within(&conventional, file)?;
            let name = inside
                .strip_suffix("/main.rs")
                .or(inside.strip_suffix(".rs"))
                .filter(|name| !name.contains('/') && !name.starts_with('.'))?;
            Some((name.to_owned(), file.to_owned()))
        };
        let main = existing("src/main.rs").filter(|_| kind == Kind::Bin).map(|root| (package.name().to_owned(), root));
        let inferred: BTreeMap<_, _> = repo.below(&conventional).filter_map(named).chain(main).collect();
        for settings in items(&manifest[table]) {
            let name = settings["name"].as_str().unwrap_or_default();
            // A target that has lost its file stays, so that Cargo gets to complain of it.
            let root = match settings["path"].as_str() {
                Some(path) => paths::join(folder, path),
                None => Some(inferred.get(name).cloned().unwrap_or_else(|| format!("{conventional}/{name}.rs"))),
            };
            found.extend(root.map(|root| (kind, name.to_owned(), root, settings)));
        }
        // In the 2015 edition, declaring one target turns discovery off.
        let is_old = manifest["package"]["edition"].is_null() || manifest["package"]["edition"] == "2015";
        if manifest["package"][switch].as_bool().unwrap_or(!is_old || manifest[table].is_null()) {
            for (name, root) in inferred {
                if !found.iter().any(|known| known.0 == kind && (known.1 == name || known.2 == root)) {
                    found.push((kind, name, root, &Value::Null));
                }
            }
        }
    }
    let target = |(kind, name, root, settings): (Kind, String, String, &Value)| {
        let is_linkable = settings["crate-type"].is_null()
            || items(&settings["crate-type"])
                .any(|kind| ["lib", "rlib", "proc-macro"].iter().any(|linkable| kind == linkable));
        Target {
            package: folder.into(),
            files: module_tree(folder, &root, sources),
            // Started as a test, a fuzz target never ends.
            is_tested: settings["test"].as_bool().unwrap_or(matches!(kind, Kind::Lib | Kind::Bin | Kind::Test))
                && !(kind == Kind::Bin && manifest["package"]["metadata"]["cargo-fuzz"] == true),
            has_doctests: kind == Kind::Lib && settings["doctest"] != false && is_linkable,
            has_harness: settings["harness"] != false,
            needs_features: items(&settings["required-features"]).next().is_some(),
            kind,
            name,
            root,
        }
    };
    found.into_iter().map(target).collect()
}

/// Where an included path leads. It may have computed parts.
pub fn included(package: &str, file: &str, path: &str) -> Option<String> {
    path.strip_prefix(PACKAGE_FOLDER)
        .map_or_else(|| paths::join(paths::parent(file), path), |rest| paths::join(package, rest))
}

fn module_tree(package: &str, root: &str, sources: &BTreeMap<String, Facts>) -> BTreeMap<String, (String, Role)> {
    let mut files: BTreeMap<String, (String, Role)> = BTreeMap::new();
    // A file, whether its submodules lie beside it, its module path and its role.
    let mut pending = vec![(root.to_owned(), true, String::new(), Role::Code)];
    while let Some((file, owns_folder, path, role)) = pending.pop() {
        let Some(facts) = sources.get(&file) else { continue };
        if files.get(&file).is_some_and(|(_, known)| *known == Role::Code || *known == role) {
            continue;
        }
        let inner = |own: Role| if own == Role::Code { role } else { Role::Tests };
        for module in &facts.modules {
            let path = module.trail.iter().fold(path.clone(), |path, (name, _)| format!("{path}{name}::"));
            pending.extend(
                module_files(&file, owns_folder, module)
                    .into_iter()
                    .map(|(file, owns_folder)| (file, owns_folder, path.clone(), inner(module.role))),
            );
        }
        let code = facts.includes.iter().filter(|(_, role)| *role != Role::Docs);
        pending.extend(code.filter_map(|(included_path, own)| {
            Some((included(package, &file, included_path)?, true, path.clone(), inner(*own)))
        }));
        files.insert(file, (path, role));
    }
    files
}

fn module_files(file: &str, owns_folder: bool, module: &Module) -> Vec<(String, bool)> {
    let Some(((name, attributes), inline)) = module.trail.split_last() else { return Vec::new() };
    let mut folder = if owns_folder { paths::parent(file) } else { file.trim_end_matches(".rs") }.to_owned();
    // Outside inline modules, `#[path]` starts at the file's own folder.
    let mut path_base = paths::parent(file).to_owned();
    for (name, attributes) in inline {
        folder = attributes
            .first()
            .and_then(|path| paths::join(&path_base, path))
            .unwrap_or_else(|| paths::child(&folder, name));
        path_base.clone_from(&folder);
    }
    let usual = [
        (paths::child(&folder, &format!("{name}.rs")), false),
        (paths::child(&folder, &format!("{name}/mod.rs")), true),
    ];
    attributes.iter().filter_map(|path| Some((paths::join(&path_base, path)?, true))).chain(usual).collect()
}

pub fn units(
    targets: &[Target],
    packages: &BTreeMap<String, Package>,
    sources: &BTreeMap<String, Facts>,
) -> BTreeMap<String, Unit> {
    let mut units = BTreeMap::new();
    for (index, target) in targets.iter().enumerate().filter(|(_, target)| packages[&target.package].is_tested) {
        let mut add = |id: String, file: &String, is_doc| {
            units
                .entry(id)
                .or_insert_with(|| Unit { file: file.clone(), is_doc, targets: Vec::new() })
                .targets
                .push(index);
        };
        let with_tests: Vec<_> =
            target.files.keys().filter(|file| target.has_harness && sources[*file].has_tests).collect();
        // The root stands for tests that cannot be seen, such as those that a macro generates.
        let root = (with_tests.is_empty() || target.kind == Kind::Test) && !with_tests.contains(&&target.root);
        for file in with_tests.into_iter().chain(root.then_some(&target.root)).filter(|_| target.is_tested) {
            add(file.clone(), file, false);
        }
        for file in target.files.keys().filter(|file| target.has_doctests && sources[*file].has_examples) {
            add(doc_id(file), file, true);
        }
    }
    units
}
