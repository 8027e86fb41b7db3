//! The groups that stand for a module in the graph, and how they follow the dependencies between modules.

use std::collections::BTreeMap;

use super::{Jvm, is_test_set};
use crate::analysis::files::graph::Graph;
use crate::analysis::files::{Import, Node};
use crate::repo::paths;

/// A module's main code or its tests. Each group takes in its like from all that is on the class path.
#[derive(Clone, Copy)]
pub struct Scope {
    /// What affects all its classes: build files, resources, and code that runs in the build.
    pub inputs: Node,
    /// All its classes.
    pub code: Node,
    /// Those that a container can find by scanning.
    pub scanned: Node,
    /// Those that a library loads for any test, as from `META-INF/services`.
    pub registered: Node,
    /// Those that code in another scope may make from a computed name.
    pub subtypes: Node,
}

#[derive(Clone, Copy)]
pub struct Scopes {
    pub main: Scope,
    pub tests: Scope,
}

impl Scope {
    fn new(graph: &mut Graph) -> Self {
        let [inputs, code, scanned, registered, subtypes] = [(); 5].map(|()| graph.group());
        Self { inputs, code, scanned, registered, subtypes }
    }

    pub fn depends_on(self, other: Self, graph: &mut Graph) {
        graph.edge(self.inputs, other.inputs);
        let groups = |scope: Self| [scope.code, scope.scanned, scope.registered, scope.subtypes];
        groups(self).into_iter().zip(groups(other)).for_each(|(user, used)| graph.import(user, Import::Member, used));
    }
}

impl Scopes {
    pub fn scope(self, is_for_tests: bool) -> Scope {
        if is_for_tests { self.tests } else { self.main }
    }
}

pub struct Modules<'a>(BTreeMap<&'a str, Scopes>);

impl<'a> Modules<'a> {
    pub fn link(jvm: &'a Jvm, graph: &mut Graph) -> Self {
        let new = |folder: &'a String| (folder.as_str(), Scopes { main: Scope::new(graph), tests: Scope::new(graph) });
        let modules = Self(jvm.modules.keys().map(new).collect());
        for (folder, module) in &jvm.modules {
            let own = modules.of(folder);
            graph.member(folder, own.main.inputs);
            own.tests.depends_on(own.main, graph);
            for used in module.uses.iter().filter(|used| used.module != *folder) {
                let Some(other) = modules.0.get(used.module.as_str()) else { continue };
                let (user, other) = (own.scope(used.by_tests), other.scope(used.of_tests));
                user.depends_on(other, graph);
                if used.by_build {
                    graph.edge(user.inputs, other.code);
                }
            }
            module.inputs.iter().for_each(|input| graph.uses_path(own.main.inputs, input));
        }
        modules
    }

    pub fn of(&self, folder: &str) -> Scopes {
        self.0[folder]
    }

    pub fn below(&self, folder: &str) -> impl Iterator<Item = (&'a str, Scopes)> {
        self.0.iter().filter(move |(own, _)| paths::contains(folder, own)).map(|(own, scopes)| (*own, *scopes))
    }

    /// The scopes that compile or package a file.
    pub fn homes_of(&self, jvm: &Jvm, path: &str) -> impl Iterator<Item = Scope> + use<> {
        let homes = jvm.owners(path).into_iter().map(|(module, set)| self.of(module).scope(is_test_set(set)));
        Vec::from_iter(homes).into_iter()
    }
}
