//! Python projects, and what their manifests declare.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::pytest_config::parse_ini;
use super::requirements;
use crate::formats::values::{entries, parse_toml, strings};
use crate::repo::{Repo, paths};

#[derive(Default)]
pub struct Project {
    /// False for a root without a manifest, which only collects the files that no project has.
    pub is_declared: bool,
    pub name: String,
    /// The normalised names of the distributions that it asks for.
    pub requires: BTreeSet<String>,
    /// The folders that its packages stand in.
    pub roots: Vec<String>,
    /// Packages that are installed under another name than their folder's: the name, and the folder.
    pub renamed: Vec<(String, String)>,
    /// The file that the build reads the version from.
    pub version_file: Option<String>,
    pub entry_points: Vec<EntryPoint>,
    /// Modules built from a crate: the file that the module would be, and the crate's folder.
    pub extensions: Vec<(String, String)>,
    /// Crates that it builds into modules whose names are not known.
    pub crates: Vec<String>,
    pub uses_pytest: bool,
}

pub struct EntryPoint {
    pub group: String,
    pub name: String,
    pub module: String,
}

pub fn find_all(repo: &Repo) -> BTreeMap<String, Project> {
    let manifests =
        ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"].into_iter().flat_map(|name| repo.manifests(name));
    let mut folders: BTreeSet<_> = manifests
        .map(paths::parent)
        .filter(|folder| folder.is_empty() || !repo.has_in(folder, "__init__.py"))
        .collect();
    // A service often has nothing but its requirements.
    let services = repo.manifests("requirements.txt").map(paths::parent);
    let is_helper = |folder: &str| {
        matches!(paths::name(folder), "test" | "tests" | "doc" | "docs" | "requirements" | "ci")
            || repo.has_in(folder, "__init__.py")
            || !repo.below(folder).any(|path| path.ends_with(".py"))
    };
    folders.extend(services.filter(|folder| !is_helper(folder)));
    let mut projects: BTreeMap<_, _> =
        folders.into_iter().map(|folder| (folder.to_owned(), Project::read(repo, folder))).collect();
    projects.entry(String::new()).or_insert_with(|| Project { is_declared: false, ..Project::read(repo, "") });
    projects
}

impl Project {
    fn read(repo: &Repo, folder: &str) -> Self {
        let text = |name: &str| repo.read(&paths::child(folder, name)).unwrap_or_default();
        let mut manifest = parse_toml(&text("pyproject.toml")).unwrap_or_default();
        let (setup, setup_script) = (parse_ini(&text("setup.cfg")), text("setup.py"));
        let mut requires: BTreeSet<_> = requirements::take_from_pyproject(&mut manifest).into_keys().collect();
        requires.extend(requirements::parse_list(&text("requirements.txt")).packages.into_keys());
        let (tool, project) = (&manifest["tool"], &manifest["project"]);
        let name = [&project["name"], &tool["poetry"]["name"], &setup["metadata"]["name"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default();

        let declared_roots = [
            &tool["setuptools"]["package-dir"][""],
            &tool["setuptools"]["packages"]["find"]["where"],
            &tool["maturin"]["python-source"],
        ];
        let roots =
            declared_roots.into_iter().flat_map(strings).chain(["src"]).filter_map(|root| paths::join(folder, root));
        let mut project = Self {
            is_declared: true,
            name: requirements::normalise(name),
            requires,
            roots: roots
                .filter(|root| repo.is_folder(root) && !repo.has_in(root, "__init__.py"))
                .chain([folder.into()])
                .collect(),
            renamed: entries(&tool["setuptools"]["package-dir"])
                .filter(|(name, _)| !name.is_empty())
                .filter_map(|(name, path)| Some((name.replace('.', "/"), paths::join(folder, path.as_str()?)?)))
                .collect(),
            version_file: [&tool["hatch"]["version"]["path"], &tool["pdm"]["version"]["path"]]
                .into_iter()
                .find_map(|path| paths::join(folder, path.as_str()?)),
            entry_points: entry_points(&manifest, &setup, &setup_script),
            ..Self::default()
        };
        project.find_crates(repo, folder, &manifest, &setup_script);
        project
    }

    fn find_crates(&mut self, repo: &Repo, folder: &str, manifest: &Value, setup_script: &str) {
        let builds_with = |tool: &str| {
            strings(&manifest["build-system"]["requires"]).any(|requirement| requirements::name_of(requirement) == tool)
        };
        let maturin = &manifest["tool"]["maturin"];
        if builds_with("setuptools-rust") || setup_script.contains("setuptools_rust") {
            self.crates = repo
                .below(folder)
                .filter(|path| paths::name(path) == "Cargo.toml")
                .map(|path| paths::parent(path).into())
                .collect();
        }
        if !builds_with("maturin") && maturin.is_null() {
            return;
        }
        let default = if repo.has_in(folder, "Cargo.toml") { "Cargo.toml" } else { "rust/Cargo.toml" };
        let Some(cargo_path) = paths::join(folder, maturin["manifest-path"].as_str().unwrap_or(default)) else {
            return;
        };
        let cargo = repo.read(&cargo_path).and_then(|text| parse_toml(&text)).unwrap_or_default();
        let name = [&maturin["module-name"], &cargo["lib"]["name"], &cargo["package"]["name"]]
            .into_iter()
            .find_map(Value::as_str);
        let Some(module) = name.map(|name| name.replace('-', "_").replace('.', "/")) else {
            return self.crates.push(paths::parent(&cargo_path).into());
        };
        // Where a Python package has the module's name, maturin puts the extension inside it.
        let module = paths::child(&self.roots[0], &module);
        let file = if repo.is_folder(&module) {
            format!("{module}/{}.so", paths::name(&module))
        } else {
            format!("{module}.so")
        };
        self.extensions.push((file, paths::parent(&cargo_path).into()));
    }
}

fn entry_points(manifest: &Value, setup: &Value, setup_script: &str) -> Vec<EntryPoint> {
    let mut found = Vec::new();
    let mut add = |group: &str, name: &str, target: &str| {
        let module = target.split([':', '[']).next().unwrap_or_default().trim().into();
        found.push(EntryPoint { group: group.into(), name: name.trim().into(), module });
    };
    let (project, poetry) = (&manifest["project"], &manifest["tool"]["poetry"]);
    let scripts =
        [&project["scripts"], &project["gui-scripts"], &poetry["scripts"]].map(|table| ("console_scripts", table));
    for (group, table) in
        scripts.into_iter().chain(entries(&project["entry-points"])).chain(entries(&poetry["plugins"]))
    {
        entries(table).for_each(|(name, target)| add(group, name, target.as_str().unwrap_or_default()));
    }
    for (group, lines) in entries(&setup["options.entry_points"]) {
        strings(lines)
            .flat_map(str::lines)
            .filter_map(|line| line.split_once('='))
            .for_each(|(name, target)| add(group, name, target));
    }
    let mut group = String::from("console_scripts");
    for text in super::facts::strings_in(setup_script).iter().flat_map(|text| text.lines()) {
        match text.split_once('=') {
            Some((name, target)) => add(&group, name, target),
            None if text.contains("pytest11") => group = "pytest11".into(),
            None if text.contains("_scripts") => group = "console_scripts".into(),
            None => {}
        }
    }
    found
}
