//! Packages, and the entry points that their manifests declare.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::GlobMatcher;
use serde_json::Value;

use crate::formats::values::{entries, parse_json, parse_yaml, strings};
use crate::repo::{Repo, paths};

pub const DEPENDENCY_FIELDS: [&str; 4] =
    ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

#[derive(Default)]
pub struct Package {
    pub folder: String,
    pub manifest: Value,
    /// Why no package manager could read its manifest.
    pub fault: Option<String>,
    /// Whether `pretest` and its like run. Yarn has not run them since version 2, and npm can be told not to.
    pub runs_hooks: bool,
    /// The shell that `.npmrc` names for its scripts.
    pub shell: Option<String>,
    /// What `.npmrc` puts in `NODE_OPTIONS` for them.
    pub node_options: Option<String>,
    /// The folders of its workspace, each with whether it adds or removes members.
    pub workspaces: Vec<(Arc<GlobMatcher>, bool)>,
}

pub fn find_all(repo: &Repo) -> BTreeMap<String, Package> {
    let read = |path: &str| {
        let (folder, text) = (paths::parent(path).to_owned(), repo.read(path)?);
        let manifest = parse_json(&text);
        // A file such as {"type": "module"} only sets how a folder is read.
        let is_marker = !folder.is_empty()
            && manifest
                .as_ref()
                .is_some_and(|manifest| entries(manifest).all(|(key, _)| matches!(key, "type" | "sideEffects")));
        // Templates and tests' samples are not meant to parse.
        let is_sample = paths::is_among_tests(path) || ["{{", "{%", "<%"].iter().any(|hole| text.contains(hole));
        let fault = serde_json::from_str::<BTreeMap<String, serde::de::IgnoredAny>>(&text)
            .err()
            .filter(|_| folder.is_empty() || !is_sample);
        let manifest = manifest.unwrap_or_default();
        let is_above = |name: &str| paths::upwards(&folder).any(|above| repo.has_in(above, name));
        let setting = |key: &str| npm_setting(repo, &folder, key);
        let ignores_hooks =
            setting("ignore-scripts").is_some_and(|value| value == "true") && package_manager(repo, &folder) == "npm";
        let package = Package {
            fault: fault.map(|error| format!("{path} is not valid JSON ({error}); mend it")),
            runs_hooks: !is_above(".yarnrc.yml") && !ignores_hooks,
            shell: setting("script-shell"),
            node_options: setting("node-options").filter(|options| !options.contains("${")),
            workspaces: workspaces(repo, &folder, &manifest),
            folder: folder.clone(),
            manifest,
        };
        (!is_marker).then_some((folder, package))
    };
    repo.manifests("package.json").filter_map(read).collect()
}

/// Its value in the nearest `.npmrc` that has it.
fn npm_setting(repo: &Repo, folder: &str, key: &str) -> Option<String> {
    let files = paths::upwards(folder).map(|above| paths::child(above, ".npmrc")).filter(|path| repo.has(path));
    files.filter_map(|path| repo.read(&path)).find_map(|text| {
        let (_, value) = text.lines().filter_map(|line| line.split_once('=')).rfind(|(name, _)| name.trim() == key)?;
        Some(value.trim().trim_matches(['"', '\'']).to_owned())
    })
}

pub fn package_manager(repo: &Repo, folder: &str) -> &'static str {
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("package-lock.json", "npm")];
    paths::upwards(folder)
        .find_map(|above| locks.iter().find(|(lock, _)| repo.has_in(above, lock)))
        .map_or("npm", |(_, manager)| manager)
}

fn workspaces(repo: &Repo, folder: &str, manifest: &Value) -> Vec<(Arc<GlobMatcher>, bool)> {
    let of_pnpm = Some(paths::child(folder, "pnpm-workspace.yaml")).filter(|path| repo.has(path));
    let of_pnpm = of_pnpm.and_then(|path| parse_yaml(&repo.read(&path)?)).unwrap_or_default();
    let compile = |pattern: &str| {
        let path = paths::join(&globset::escape(folder), pattern.trim_start_matches('!'))?;
        Some((paths::glob(&path)?, !pattern.starts_with('!')))
    };
    let lists = [&of_pnpm["packages"], &manifest["workspaces"], &manifest["workspaces"]["packages"]];
    lists.into_iter().flat_map(strings).filter_map(compile).collect()
}

/// `@scope/name` or `name`, and the rest.
pub fn split_specifier(specifier: &str) -> (&str, &str) {
    let slash = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    slash.map_or((specifier, ""), |(at, _)| (&specifier[..at], &specifier[at + 1..]))
}

/// Every string in a value, however deep.
pub fn leaves(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        _ => entries(value).flat_map(|(_, value)| leaves(value)).collect(),
    }
}

/// The targets of the most specific key that matches, in a map such as `exports` or `paths`.
pub fn mapped(map: &Value, request: &str) -> Vec<String> {
    let matched = entries(map).filter_map(|(key, targets)| match key.split_once('*') {
        Some((start, end)) => Some((start.len(), request.strip_prefix(start)?.strip_suffix(end)?, targets)),
        None => (key == request).then_some((usize::MAX, "", targets)),
    });
    let matched: Vec<_> = matched.collect();
    let best = matched.iter().map(|(rank, ..)| *rank).max();
    let chosen = matched.into_iter().filter(|(rank, ..)| Some(*rank) == best);
    chosen
        .flat_map(|(_, star, targets)| leaves(targets).into_iter().map(move |target| target.replace('*', star)))
        .collect()
}

impl Package {
    pub fn name(&self) -> &str {
        self.manifest["name"].as_str().unwrap_or_default()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    /// Whether the package in `folder` belongs to its workspace. If it declares none, any below it may.
    pub fn has_member(&self, folder: &str) -> bool {
        let matches = |adds: bool| self.workspaces.iter().any(|(glob, kind)| *kind == adds && glob.is_match(folder));
        folder != self.folder
            && paths::contains(&self.folder, folder)
            && (self.workspaces.is_empty() || (matches(true) && !matches(false)))
    }

    /// Each name with its version range.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        DEPENDENCY_FIELDS
            .iter()
            .flat_map(|field| entries(&self.manifest[field]))
            .map(|(name, range)| (name, range.as_str().unwrap_or_default()))
    }

    pub fn declares(&self, name: &str) -> bool {
        DEPENDENCY_FIELDS.iter().any(|field| !self.manifest[field][name].is_null())
    }

    /// Each command's name and path.
    pub fn bins(&self) -> Vec<(&str, String)> {
        let bin = &self.manifest["bin"];
        let all = entries(bin).chain([(paths::name(self.name()), bin)]);
        all.filter_map(|(name, path)| Some((name, paths::join(&self.folder, path.as_str()?)?))).collect()
    }

    /// The paths that importing `subpath` of this package can mean, under any condition.
    pub fn entry_points(&self, subpath: &str) -> Vec<String> {
        let exports = &self.manifest["exports"];
        let mut targets = match entries(exports).any(|(key, _)| key.starts_with('.')) {
            true => mapped(exports, if subpath.is_empty() { ".".into() } else { format!("./{subpath}") }.as_str()),
            false => leaves(exports).into_iter().filter(|_| subpath.is_empty()).map(String::from).collect(),
        };
        if subpath.is_empty() {
            let fields = ["main", "module", "source", "react-native"].map(|field| self.manifest[field].as_str());
            targets.extend(fields.into_iter().flatten().chain(leaves(&self.manifest["browser"])).map(String::from));
        }
        let is_declaration = |target: &String| target.contains(".d.") && target.ends_with("ts");
        if !targets.iter().all(is_declaration) {
            targets.retain(|target| !is_declaration(target));
        }
        if targets.is_empty() {
            targets.push(if subpath.is_empty() { "index" } else { subpath }.into());
        }
        targets.iter().filter_map(|target| paths::join(&self.folder, target)).collect()
    }

    /// The crates that it builds into a native or WebAssembly module.
    pub fn crates(&self, repo: &Repo) -> Vec<String> {
        let scripts = leaves(&self.manifest["scripts"]);
        let builds = |script: &&&str| ["napi", "neon", "wasm-pack", "cargo"].iter().any(|tool| script.contains(tool));
        let named = scripts
            .iter()
            .filter(builds)
            .flat_map(|script| script.split([' ', '=']))
            .filter_map(|word| paths::join(&self.folder, word.trim_end_matches("Cargo.toml")));
        let is_native = !self.manifest["napi"].is_null()
            || self.declares("@napi-rs/cli")
            || scripts.iter().any(|script| builds(&script));
        let own = [self.folder.clone(), paths::child(&self.folder, "native")].into_iter().filter(|_| is_native);
        let linked = self.dependencies().filter_map(|(_, range)| {
            paths::join(&self.folder, range.strip_prefix("file:").or(range.strip_prefix("link:"))?)
        });
        named
            .chain(own)
            .chain(linked.filter(|output| !repo.is_folder(output)).map(|output| paths::parent(&output).into()))
            .filter(|folder| repo.has_in(folder, "Cargo.toml"))
            .collect()
    }
}
