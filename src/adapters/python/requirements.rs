//! Manifests and lockfiles, compared by content.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::pytest_config::{self, parse_ini};
use crate::adapters::serve::Change;
use crate::analysis::files::lockfile::{self, Lock, Package, changed_keys};
use crate::formats::values::{entries, items, parse_json, parse_toml, take};
use crate::repo::{Repo, paths};

/// Tools that read code without taking part in its tests.
pub const BYSTANDERS: [&str; 13] = [
    "ruff",
    "black",
    "isort",
    "flake8",
    "pylint",
    "mypy",
    "pyright",
    "pre-commit",
    "codespell",
    "towncrier",
    "bumpversion",
    "twine",
    "cibuildwheel",
];
/// Lockfiles that record each package's dependencies.
const GRAPH_LOCKS: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];
const COSMETIC_FIELDS: [&str; 9] =
    ["description", "readme", "authors", "maintainers", "license", "license-files", "keywords", "classifiers", "urls"];
const SETUPTOOLS: &str = "setuptools.build_meta";
/// These copy a project's files as they are, unless it gives them a hook. With each comes the script that it runs unasked.
const PLAIN_BACKENDS: [(&str, Option<&str>); 6] = [
    ("flit_core.buildapi", None),
    ("hatchling.build", None),
    ("pdm.backend", Some("pdm_build.py")),
    ("poetry.core.masonry.api", None),
    (SETUPTOOLS, Some("setup.py")),
    ("uv_build", None),
];
/// With these settings a backend runs the project's code, or installs a copy of one of its files.
const BUILD_HOOKS: [&str; 7] =
    ["backend-path", "cmdclass", "custom-hook", "data-files", "force-include", "hooks", "shared-data"];

pub enum Effect {
    /// Anything in the folder may behave differently.
    Everything,
    Bump {
        names: BTreeSet<String>,
        /// Whether `names` includes the distributions that depend on the changed ones.
        is_closed: bool,
    },
}

/// What the change of a file means, if it is a manifest, a lockfile or pytest's settings.
pub fn effect(repo: &Repo, change: &Change, path: &str) -> Option<Effect> {
    let name = paths::name(path);
    let locked = |parse: fn(&str) -> Option<Lock>| {
        let (before, after) = repo.before_and_after(path, parse)?;
        let is_closed =
            after.packages.values().any(|package| !package.dependencies.is_empty()) || GRAPH_LOCKS.contains(&name);
        Some(Effect::Bump { names: lockfile::compare((before, after))?.names, is_closed })
    };
    let effect = match name {
        _ if paths::is_fixture(path) => return None,
        "pyproject.toml" => {
            // A lockfile that changed with it shows what else the new requirements brought.
            let is_relocked = change
                .iter()
                .any(|other| GRAPH_LOCKS.contains(&paths::name(other)) && paths::contains(paths::parent(other), path));
            pyproject_effect(repo, path, is_relocked)
        }
        _ if GRAPH_LOCKS.contains(&name) => locked(parse_lock),
        "Pipfile.lock" => locked(parse_pipfile_lock),
        _ if is_requirement_list(path) => locked(|text| Some(parse_list(text))),
        "setup.py" | "Pipfile" | "MANIFEST.in" => None,
        _ if pytest_config::FILE_NAMES.contains(&name) => {
            let without_linters = |text: &str| {
                let mut settings = parse_ini(text);
                BYSTANDERS.iter().for_each(|tool| drop(take(&mut settings, tool)));
                Some(settings)
            };
            repo.before_and_after(path, without_linters)
                .filter(|(before, after)| before == after)
                .map(|_| Effect::Bump { names: BTreeSet::new(), is_closed: true })
        }
        _ => return None,
    };
    Some(effect.unwrap_or(Effect::Everything))
}

pub fn is_requirement_list(path: &str) -> bool {
    let is_named_so = ["requirements", "constraints"]
        .iter()
        .any(|word| paths::name(path).contains(word) || paths::name(paths::parent(path)) == *word);
    is_named_so && matches!(paths::extension(path), "txt" | "in")
}

fn pyproject_effect(repo: &Repo, path: &str, is_closed: bool) -> Option<Effect> {
    let (mut before, mut after) = repo.before_and_after(path, parse_toml)?;
    let names = changed_keys(&take_from_pyproject(&mut before), &take_from_pyproject(&mut after));
    [&mut before, &mut after].into_iter().for_each(drop_cosmetics);
    (before == after).then_some(Effect::Bump { names, is_closed })
}

fn drop_cosmetics(manifest: &mut Value) {
    COSMETIC_FIELDS.iter().for_each(|field| drop_field(manifest, field));
    BYSTANDERS.iter().for_each(|tool| drop(take(manifest, &format!("tool/{tool}"))));
}

fn drop_field(manifest: &mut Value, field: &str) {
    ["project", "tool/poetry"].iter().for_each(|table| drop(take(manifest, &format!("{table}/{field}"))));
}

/// A `pyproject.toml` without its version and what else describes the project. `None` if its build runs code of its
/// own, which may put those anywhere.
pub fn without_metadata(repo: &Repo, path: &str) -> Option<String> {
    let text = Some(path).filter(|path| paths::name(path) == "pyproject.toml").and_then(|it| repo.read_unnoted(it))?;
    let mut manifest = parse_toml(&text)?;
    let backend = manifest["build-system"]["build-backend"].as_str().unwrap_or(SETUPTOOLS);
    let (_, script) = PLAIN_BACKENDS.iter().find(|(name, _)| *name == backend)?;
    let has_hook = ["build-system", "tool"].iter().any(|table| has_any_key(&manifest[table], &BUILD_HOOKS))
        || !manifest["tool"]["poetry"]["build"].is_null()
        || script.is_some_and(|script| repo.has_in(paths::parent(path), script));
    if has_hook {
        return None;
    }
    drop_cosmetics(&mut manifest);
    drop_field(&mut manifest, "version");
    Some(manifest.to_string())
}

fn has_any_key(table: &Value, keys: &[&str]) -> bool {
    entries(table).any(|(key, inner)| keys.contains(&key) || has_any_key(inner, keys))
}

pub fn normalise(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The distribution that a requirement such as `Flask[async] >= 3` asks for.
pub fn name_of(requirement: &str) -> String {
    normalise(
        requirement
            .trim()
            .split(|c: char| !(c.is_alphanumeric() || matches!(c, '-' | '_' | '.')))
            .next()
            .unwrap_or_default(),
    )
}

/// Removes the requirements from a manifest, and gives them by distribution.
pub fn take_from_pyproject(manifest: &mut Value) -> BTreeMap<String, BTreeSet<String>> {
    let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let places = [
        "project/dependencies",
        "project/optional-dependencies",
        "dependency-groups",
        "tool/uv/dev-dependencies",
        "tool/pdm/dev-dependencies",
    ];
    for place in places {
        let taken = take(manifest, place);
        for (group, list) in entries(&taken).chain([("", &taken)]) {
            for requirement in items(list).map(|item| item.as_str().map_or_else(|| item.to_string(), String::from)) {
                found
                    .entry(name_of(&requirement))
                    .or_default()
                    .insert(format!("{place} {group} {}", requirement.replace(' ', "")));
            }
        }
    }
    let groups = take(manifest, "tool/poetry/group");
    let tables = ["tool/poetry/dependencies", "tool/poetry/dev-dependencies"].map(|place| take(manifest, place));
    for (name, constraint) in
        tables.iter().chain(entries(&groups).map(|(_, group)| &group["dependencies"])).flat_map(entries)
    {
        found.entry(normalise(name)).or_default().insert(constraint.to_string());
    }
    found
}

/// Reads a requirements file. Compiled ones say in `# via` comments what needs each entry.
pub fn parse_list(text: &str) -> Lock {
    let (mut lock, mut options, mut needs) = (Lock::default(), Vec::new(), Vec::new());
    let (mut current, mut in_via) = (String::new(), false);
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let (code, comment) = if line.trim_start().starts_with('#') {
            ("", &line.trim_start()[1..])
        } else {
            line.split_once(" #").unwrap_or((line, ""))
        };
        let code: String = code.split_whitespace().collect();
        if code.starts_with(['-', '.', '/'])
            || (code.contains("://") && !code.contains("@http") && !code.contains("@git"))
        {
            options.push(code);
        } else if !code.is_empty() {
            (current, in_via) = (name_of(&code), false);
            let package = lock.packages.entry(current.clone()).or_insert(Package {
                name: current.clone(),
                content: json!([]),
                dependencies: Vec::new(),
            });
            package.content = json!([package.content, code]);
        }
        let via = comment.trim().strip_prefix("via");
        in_via |= via.is_some();
        if in_via {
            needs.extend(via.unwrap_or(comment).split(',').map(|user| (name_of(user), current.clone())));
        }
    }
    for (user, needed) in needs {
        lock.packages.entry(user).and_modify(|package| package.dependencies.push(needed));
    }
    Lock { settings: json!(options), ..lock }
}

/// uv, Poetry and PDM all keep an array of packages, each with its dependencies.
fn parse_lock(text: &str) -> Option<Lock> {
    let document = parse_toml(text)?;
    let mut lock = Lock::default();
    for package in items(document.get("package")?) {
        let name = normalise(package["name"].as_str()?);
        let extras = entries(&package["optional-dependencies"]).map(|(_, list)| list);
        let listed = extras
            .chain([&package["dependencies"]])
            .flat_map(items)
            .filter_map(|entry| entry.as_str().or(entry["name"].as_str()));
        let mut dependencies: Vec<_> =
            listed.chain(entries(&package["dependencies"]).map(|(name, _)| name)).map(name_of).collect();
        // The repository's own packages are followed through their imports and manifests.
        let source = &package["source"];
        if source.get("editable").or(source.get("virtual")).or(source.get("directory")).is_none()
            && source["type"] != "directory"
        {
            dependencies.sort();
            lock.packages.insert(
                format!("{name} {} {}", package["version"], package["extras"]),
                Package { name, content: source.clone(), dependencies },
            );
        }
    }
    Some(lock)
}

fn parse_pipfile_lock(text: &str) -> Option<Lock> {
    let document = parse_json(text)?;
    let groups = entries(&document).filter(|(group, _)| *group != "_meta");
    let package = |group, (name, entry): (&str, &Value)| {
        (format!("{group} {name}"), Package { name: normalise(name), content: entry.clone(), dependencies: Vec::new() })
    };
    let packages = groups.flat_map(|(group, table)| entries(table).map(move |entry| package(group, entry))).collect();
    Some(Lock { packages, settings: document["_meta"]["requires"].clone(), ..Lock::default() })
}
