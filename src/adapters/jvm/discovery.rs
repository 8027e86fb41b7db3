//! Which classes the build tool would run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::facts::Class;
use super::{Jvm, Tool, is_test_set};
use crate::repo::paths;

/// Source sets that do not run on this machine's JVM, or hold no tests.
const NOT_RUN: [&str; 9] =
    ["testFixtures", "androidTest", "androidInstrumented", "ios", "js", "wasm", "native", "linux", "macos"];

pub struct Test {
    pub module: String,
    /// Qualified names.
    pub classes: Vec<String>,
    /// Maven's plugin or Gradle's source set.
    pub run_by: String,
}

impl Jvm {
    /// The tests, and the files with tests that the build does not run.
    pub(super) fn discover(&self) -> (BTreeMap<String, Test>, BTreeSet<String>) {
        let mut by_name: HashMap<&str, Vec<&Class>> = HashMap::new();
        self.sources
            .values()
            .flat_map(|facts| &facts.classes)
            .for_each(|class| by_name.entry(&class.name).or_default().push(class));
        let (mut tests, mut unclaimed, unlisted) = (BTreeMap::new(), BTreeSet::new(), self.unlisted_builds());
        let mut filters = HashMap::new();
        for (file, facts) in self.sources.iter().filter(|(file, _)| !file.contains("/resources/")) {
            let Some((module, set)) = self.owners(file).into_iter().find(|(_, set)| is_test_set(set)) else { continue };
            for class in facts.classes.iter().filter(|class| !class.is_abstract && has_tests(class, &by_name, 0)) {
                let qualified = paths::child(&facts.package.replace('.', "/"), &class.name);
                let run_by = match self.modules[module].tool {
                    Tool::Maven if set == "test" && !unlisted.contains(self.build_of(module).1) => filters
                        .entry(module)
                        .or_insert_with(|| self.poms.test_filters(module))
                        .iter()
                        .find(|filter| filter.takes(&qualified))
                        .map(|filter| filter.plugin),
                    Tool::Maven => None,
                    Tool::Gradle => Some(set).filter(|set| !NOT_RUN.iter().any(|start| set.starts_with(start))),
                };
                if let Some(run_by) = run_by {
                    let test = tests.entry(file.clone()).or_insert_with(|| Test {
                        module: module.into(),
                        classes: Vec::new(),
                        run_by: run_by.into(),
                    });
                    test.classes.push(qualified.replace('/', "."));
                } else if class.is_annotated && set != "testFixtures" {
                    unclaimed.insert(file.clone());
                }
            }
        }
        unclaimed.retain(|file| !tests.contains_key(file));
        (tests, unclaimed)
    }
}

fn has_tests(class: &Class, by_name: &HashMap<&str, Vec<&Class>>, depth: usize) -> bool {
    let is_named_so =
        |name: &str| ["Test", "Tests", "TestCase", "Spec", "Suite", "IT"].iter().any(|ending| name.ends_with(ending));
    let inherits = |name: &String| match by_name.get(name.as_str()) {
        Some(parents) => {
            depth < 8
                && parents.iter().any(|parent| !std::ptr::eq(*parent, class) && has_tests(parent, by_name, depth + 1))
        }
        None => is_named_so(name),
    };
    // A class so named may get its tests from a library, or from a framework that tamiz does not know.
    class.is_annotated || class.supertypes.iter().any(inherits) || (depth == 0 && is_named_so(&class.name))
}
