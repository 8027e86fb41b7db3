//! What libraries do, as each language's `models.toml` says. Whatever has no model can have any effect.

use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::summary::Verb;

#[derive(Default, Deserialize)]
pub struct Models {
    pub known_pure: KnownPure,
    pub reflection: Reflection,
    pub state: State,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnownPure {
    calls: NameSet,
    decorator_factories: NameSet,
    bases: NameSet,
    instantiating_bases: NameSet,
    imports: NameSet,
    pub methods: NameSet,
}

/// What reaches code that it does not name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reflection {
    pub own_module: NameSet,
    pub anything: NameSet,
    pub source_text: NameSet,
}

/// What can differ from one test to the next, and from one moment of an import to the next.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct State {
    varying: NameSet,
    except: NameSet,
}

impl Models {
    /// Whether doing this with a library's name has no effect, and gives the same whenever it is done.
    pub fn allows(&self, verb: Verb, name: &str) -> bool {
        let pure = &self.known_pure;
        match verb {
            Verb::Read => !self.state.varying.has(name) || self.state.except.has(name),
            Verb::Call | Verb::CallMethod | Verb::Decorate => {
                pure.calls.has(name) || pure.decorator_factories.has(name)
            }
            Verb::CallResult | Verb::DecorateWithResult => pure.decorator_factories.has(name),
            Verb::Inherit => pure.bases.has(name) || pure.instantiating_bases.has(name),
            Verb::InheritWithConstructor => pure.bases.has(name),
            Verb::Import => pure.imports.has(name),
        }
    }
}

/// Resolved names. An entry that ends in `.*` stands for that name and all below it.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct NameSet {
    exact: FxHashSet<String>,
    trees: FxHashSet<String>,
}

impl From<Vec<String>> for NameSet {
    fn from(entries: Vec<String>) -> Self {
        let trees = entries.iter().filter_map(|entry| entry.strip_suffix(".*")).map(String::from).collect();
        Self { trees, exact: entries.into_iter().collect() }
    }
}

impl NameSet {
    pub fn has(&self, name: &str) -> bool {
        let above = name.match_indices('.').map(|(at, _)| &name[..at]);
        self.exact.contains(name) || above.chain([name]).any(|tree| self.trees.contains(tree))
    }
}
