//! Finds the files that a changed manifest or lockfile can affect.

use std::collections::BTreeSet;

use super::Python;
use super::facts::Facts;
use super::modules::{Modules, is_standard};
use super::requirements::{self, BYSTANDERS, Effect};
use crate::analysis::files::graph::Graph;
use crate::repo::{Repo, paths};

/// Common modules whose distributions have other names.
const DISTRIBUTIONS: [(&str, &str); 10] = [
    ("yaml", "pyyaml"),
    ("pil", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("sklearn", "scikit-learn"),
    ("dateutil", "python-dateutil"),
    ("attr", "attrs"),
    ("jwt", "pyjwt"),
    ("dotenv", "python-dotenv"),
    ("cv2", "opencv-python"),
    ("rest-framework", "djangorestframework"),
];
/// Libraries and pytest load these if they are installed, without depending on them.
const BACKENDS: [&str; 16] = [
    "psycopg",
    "psycopg2",
    "asyncpg",
    "pymysql",
    "aiosqlite",
    "redis",
    "httpx",
    "jinja2",
    "lxml",
    "numpy",
    "pyarrow",
    "openpyxl",
    "scipy",
    "matplotlib",
    "cryptography",
    "orjson",
];
/// A list that is named so is not installed with its project.
const FOR_DEVELOPMENT: [&str; 7] = ["test", "tests", "testing", "dev", "lint", "benchmark", "ci"];
const PLUGINS: [&str; 5] = ["anyio", "hypothesis", "faker", "syrupy", "typeguard"];

pub struct Bumps<'a> {
    pub python: &'a Python,
    pub repo: &'a Repo,
    pub modules: &'a Modules<'a>,
}

impl<'a> Bumps<'a> {
    pub fn link(&self, path: &str, effect: &Effect, graph: &mut Graph) {
        let manifest = graph.analysed(path);
        for file in self.scopes(path, effect).into_iter().flat_map(|scope| self.users(scope, effect)) {
            let node = graph.file(file);
            graph.edge(node, manifest);
        }
    }

    /// The folders whose environments the file shapes.
    fn scopes<'p>(&'p self, path: &'p str, effect: &Effect) -> Vec<&'p str> {
        let mut scopes = vec![paths::parent(path)];
        if requirements::is_requirement_list(path) {
            let includes_it = |list: &&str| {
                let text = self.repo.read(list).unwrap_or_default();
                text.split_whitespace().any(|word| paths::join(paths::parent(list), word).as_deref() == Some(path))
            };
            let lists = self
                .repo
                .files()
                .filter(|list| requirements::is_requirement_list(list))
                .filter(includes_it)
                .chain([path]);
            let is_for_docs = |list: &&str| {
                let mut words = list.split(['/', '-', '_', '.']);
                words.any(|word| matches!(word, "doc" | "docs")) && self.is_untested(list)
            };
            scopes = lists.filter(|list| !is_for_docs(list)).map(|list| self.python.project_of(list)).collect();
        }
        // A project's requirements bind those that require it.
        let projects = &self.python.projects;
        let is_for_development = paths::name(path).split(['-', '_', '.']).any(|word| FOR_DEVELOPMENT.contains(&word));
        while matches!(effect, Effect::Bump { .. })
            && !is_for_development
            && let Some((folder, _)) = projects.iter().find(|(folder, user)| {
                !scopes.contains(&folder.as_str())
                    && scopes
                        .iter()
                        .filter_map(|scope| projects.get(*scope))
                        .any(|used| user.requires.contains(&used.name))
            })
        {
            scopes.push(folder);
        }
        scopes
    }

    /// Whether a list for the documentation lies in its folder, or no code imports a tool that builds it.
    fn is_untested(&self, list: &str) -> bool {
        let folder = paths::parent(list);
        let is_own_folder = folder.split('/').any(|name| matches!(name, "doc" | "docs"));
        is_own_folder || !self.python.modules.values().any(|facts| facts.imports_any(&["sphinx", "mkdocs"]))
    }

    /// The distributions that the file imports, going by their usual names.
    fn third_party(&self, facts: &Facts) -> Vec<String> {
        let is_foreign = |name: &&str| {
            !is_standard(name) && name.starts_with(char::is_alphabetic) && !self.modules.is_top_level(name)
        };
        let distribution = |name: String| {
            DISTRIBUTIONS.iter().find(|(module, _)| *module == name).map_or(name, |(_, known)| (*known).into())
        };
        facts.top_level_imports().filter(is_foreign).map(requirements::normalise).map(distribution).collect()
    }

    fn users(&self, scope: &str, effect: &Effect) -> Vec<&'a str> {
        let files = || {
            self.python.modules.iter().chain(&self.python.documents).filter(|(file, _)| paths::contains(scope, file))
        };
        let everything = || files().map(|(file, _)| file.as_str()).collect();
        let Effect::Bump { names: all_names, is_closed } = effect else { return everything() };
        let imported: BTreeSet<_> = files().flat_map(|(_, facts)| self.third_party(facts)).collect();
        let projects = || self.python.projects.iter().filter(|(folder, _)| paths::contains(scope, folder));
        let is_bystander =
            |name: &str| !imported.contains(name) && (BYSTANDERS.contains(&name) || name.starts_with("types-"));
        let names: BTreeSet<_> = all_names.iter().map(String::as_str).filter(|name| !is_bystander(name)).collect();
        // What is installed but not imported by its name is a plugin, a driver, or imported as something else.
        let unseen: Vec<_> = names.iter().filter(|name| !imported.contains(**name)).collect();
        let knows_askers = *is_closed && projects().any(|(_, project)| !project.requires.is_empty());
        if names.iter().any(|name| name.starts_with("pytest") || PLUGINS.contains(name))
            || (!unseen.is_empty() && !knows_askers)
        {
            return everything();
        }
        let askers: Vec<_> = projects()
            .filter(|(_, project)| unseen.iter().any(|name| project.requires.contains(**name)))
            .map(|(folder, _)| folder)
            .collect();
        // Without the dependency graph, any other distribution may be built on a changed one.
        let reaches_any = !names.is_empty() && (!is_closed || names.iter().any(|name| BACKENDS.contains(name)));
        let is_declared = |name: &str| projects().any(|(_, project)| project.requires.contains(name));
        let is_affected = |name: &String| {
            names.contains(name.as_str())
                || (name != "pytest" && (reaches_any || (!unseen.is_empty() && !is_declared(name))))
        };
        let uses = |(file, facts): &(&String, &Facts)| {
            askers.iter().any(|folder| paths::contains(folder, file))
                || self.third_party(facts).iter().any(is_affected)
                || (facts.literals.spawns
                    && (!names.is_empty() || facts.literals.iter().any(|(_, text)| all_names.contains(text))))
        };
        files().filter(uses).map(|(file, _)| file.as_str()).collect()
    }
}
