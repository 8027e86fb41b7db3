//! The test methods of each test project.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Dotnet;
use super::facts::Class;
use super::project::matching;
use crate::repo::{Repo, paths};

pub struct Test {
    pub project: String,
    pub file: String,
    /// Qualified. Empty if the project is one test because its methods are not known.
    pub method: String,
}

impl Dotnet {
    /// The files in the project's folder, which the SDK takes by default, and those that it links.
    pub(super) fn files_of(&self, repo: &Repo, path: &str) -> BTreeSet<String> {
        let (project, folder) = (&self.projects[path], paths::parent(path));
        let removed: BTreeSet<_> = project.not_compiled.iter().flat_map(|pattern| matching(repo, pattern)).collect();
        // A nested project's files are, in practice, always excluded from the outer one.
        let nested: Vec<_> = self
            .projects
            .keys()
            .map(|other| paths::parent(other))
            .filter(|other| *other != folder && paths::contains(folder, other))
            .collect();
        let own = repo
            .below(folder)
            .filter(|file| !removed.contains(*file) && !nested.iter().any(|other| paths::contains(other, file)));
        own.map(String::from).chain(project.items.iter().flat_map(|pattern| matching(repo, pattern))).collect()
    }

    /// Each step's id and project. A test project is built even if none of its known tests is selected. A project that does not parse may hide tests, so the SDK gets to judge it.
    pub(super) fn steps(&self) -> impl Iterator<Item = (String, &str)> {
        let broken = self.projects.iter().filter(|(path, project)| project.is_broken && !paths::is_fixture(path));
        let tested = BTreeSet::from_iter(self.tests.values().map(|test| test.project.as_str()));
        let built = tested.into_iter().map(|path| (format!("build {path}"), path));
        broken.map(|(path, _)| (format!("read {path}"), path.as_str())).chain(built)
    }

    pub(super) fn discover(&self, repo: &Repo) -> BTreeMap<String, Test> {
        let mut by_name: HashMap<&str, Vec<&Class>> = HashMap::new();
        for class in self.sources.values().flat_map(|facts| &facts.classes) {
            by_name.entry(class.qualified.rsplit(['.', '+']).next().unwrap_or_default()).or_default().push(class);
        }
        let mut tests = BTreeMap::new();
        for (project, settings) in
            self.projects.iter().filter(|(path, project)| project.is_test && !paths::is_fixture(path))
        {
            let known = tests.len();
            for file in self.files_of(repo, project) {
                for class in self
                    .sources
                    .get(&file)
                    .into_iter()
                    .flat_map(|facts| &facts.classes)
                    .filter(|class| !class.is_abstract)
                {
                    for name in methods(class, &by_name, 0) {
                        let method = format!("{}.{name}", class.qualified);
                        tests.entry(format!("{project}::{method}")).or_insert_with(|| Test {
                            project: project.clone(),
                            file: file.clone(),
                            method,
                        });
                    }
                }
            }
            // F#, Visual Basic and generated tests. A library of helpers has a framework but no test SDK.
            if tests.len() == known
                && (settings.packages.contains("microsoft.net.test.sdk") || !project.ends_with(".csproj"))
            {
                tests.insert(
                    project.clone(),
                    Test { project: project.clone(), file: project.clone(), method: String::new() },
                );
            }
        }
        tests
    }
}

/// A class's own test methods, and those that it inherits.
fn methods<'a>(class: &'a Class, by_name: &HashMap<&str, Vec<&'a Class>>, depth: usize) -> Vec<&'a String> {
    let bases = class.bases.iter().filter(|_| depth < 8).filter_map(|base| by_name.get(base.as_str())).flatten();
    class
        .attributes
        .iter()
        .filter(|(attribute, _)| marks_test(attribute, by_name, 0))
        .map(|(_, method)| method)
        .chain(
            bases.filter(|base| base.qualified != class.qualified).flat_map(|base| methods(base, by_name, depth + 1)),
        )
        .collect()
}

/// The attributes of xUnit, NUnit and MSTest, and those that are named after them or derived from them.
fn marks_test(attribute: &str, by_name: &HashMap<&str, Vec<&Class>>, depth: usize) -> bool {
    let name = attribute.trim_end_matches("Attribute");
    let mut bases =
        by_name.get(format!("{name}Attribute").as_str()).into_iter().flatten().flat_map(|class| &class.bases);
    ["Fact", "Theory", "Test", "TestCase", "TestCaseSource", "TestMethod"].iter().any(|known| name.ends_with(known))
        || (depth < 8 && bases.any(|base| marks_test(base, by_name, depth + 1)))
}
