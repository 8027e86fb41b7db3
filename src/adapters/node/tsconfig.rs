//! The parts of tsconfig.json that say where modules are.

use std::collections::BTreeMap;

use serde_json::Value;

use super::package::{Package, mapped, split_specifier};
use crate::formats::values::{parse_json, strings};
use crate::repo::{Repo, paths};

#[derive(Default)]
pub struct Tsconfig {
    /// The file itself, and all that it extends.
    pub files: Vec<String>,
    /// The map, and the folder of the file that holds it.
    paths: Option<(Value, String)>,
    base_url: Option<String>,
    pub out_dir: Option<String>,
    pub root_dir: Option<String>,
    pub keeps_inline_type_imports: bool,
    pub isolates_modules: bool,
}

/// By folder. A folder often has several, and any of them may apply.
pub fn find_all(repo: &Repo, packages: &BTreeMap<String, Package>) -> BTreeMap<String, Vec<Tsconfig>> {
    let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in
        repo.files().filter(|path| path.ends_with(".json") && matches!(paths::stem(path), "tsconfig" | "jsconfig"))
    {
        let mut config = Tsconfig::default();
        config.read(repo, packages, path);
        found.entry(paths::parent(path).to_owned()).or_default().push(config);
    }
    found
}

impl Tsconfig {
    fn read(&mut self, repo: &Repo, packages: &BTreeMap<String, Package>, path: &str) {
        if self.files.iter().any(|seen| seen == path) {
            return;
        }
        self.files.push(path.into());
        let (folder, document) =
            (paths::parent(path), repo.read(path).and_then(|text| parse_json(&text)).unwrap_or_default());
        for parent in strings(&document["extends"]) {
            let (name, subpath) = split_specifier(parent);
            let shared = packages.values().filter(|package| package.name() == name);
            let shared =
                shared.flat_map(|package| package.entry_points(subpath).into_iter().chain([package.folder.clone()]));
            let candidates = paths::join(folder, parent).into_iter().chain(shared);
            let mut candidates =
                candidates.flat_map(|path| [format!("{path}.json"), paths::child(&path, "tsconfig.json"), path]);
            if let Some(parent) = candidates.find(|path| repo.has(path) && path.ends_with(".json")) {
                self.read(repo, packages, &parent);
            }
        }
        let options = &document["compilerOptions"];
        let own_folder = paths::parent(&self.files[0]).to_owned();
        let located = |key: &str| match options[key].as_str()?.strip_prefix("${configDir}") {
            Some(rest) => paths::join(&own_folder, rest),
            None => paths::join(folder, options[key].as_str()?),
        };
        self.base_url = located("baseUrl").or(self.base_url.take());
        self.out_dir = located("outDir").or(self.out_dir.take());
        self.root_dir = located("rootDir").or(self.root_dir.take());
        self.keeps_inline_type_imports |=
            options["verbatimModuleSyntax"] == true || options["preserveValueImports"] == true;
        self.isolates_modules = options["isolatedModules"].as_bool().unwrap_or(self.isolates_modules);
        if options["paths"].is_object() {
            self.paths = Some((options["paths"].clone(), folder.into()));
        }
    }

    /// The paths that a bare specifier may stand for.
    pub fn candidates(&self, specifier: &str) -> Vec<String> {
        let mut found = Vec::from_iter(self.base_url.as_ref().and_then(|base| paths::join(base, specifier)));
        if let Some((map, folder)) = &self.paths {
            found.extend(mapped(map, specifier).iter().filter_map(
                |target| match target.strip_prefix("${configDir}") {
                    Some(rest) => paths::join(paths::parent(&self.files[0]), rest),
                    None => paths::join(self.base_url.as_ref().unwrap_or(folder), target),
                },
            ));
        }
        found
    }
}
