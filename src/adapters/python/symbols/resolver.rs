//! What a name means in Python: a module's own definitions, its wildcard imports, a package's submodules, the built-ins.

use std::collections::BTreeSet;

use super::fixtures;
use super::models::MODELS;
use crate::adapters::python::modules::{self, submodule};
use crate::analysis::files::{Import, Label, Node};
use crate::analysis::symbols::models::Models;
use crate::analysis::symbols::resolve::{Meaning, Program, Resolver, Search, join, split};
use crate::analysis::symbols::summary::{EdgeKind, Kind, NameUse, Operation, Reference, Role, Root, Step, Verb};
use crate::repo::paths;

/// Tags the modules in which any class may be found through `__subclasses__`.
pub const LISTED_CLASSES: &str = "listed classes";

/// Tags the modules that list the subclasses of a class of this name.
pub fn listed_subclasses_tag(class: &str) -> String {
    format!("lists subclasses of {class}")
}

pub struct PythonResolver;

impl Resolver for PythonResolver {
    fn models(&self) -> Option<&Models> {
        Some(&MODELS.shared)
    }

    fn resolve(&self, search: &mut Search, file: Node, root: &Root, path: &str) {
        let (graph, (first, rest)) = (search.program.graph(), split(path));
        match root {
            Root::Scope if search.find_with_wildcards(file, first, rest) => {}
            // Loading a submodule binds its name in the package.
            Root::Scope if enter_submodule(search, file, path) => {}
            Root::Scope => search.library("builtins", path),
            Root::Itself => enter(search, file, path),
            Root::Specifier(specifier) => import(search, file, specifier, path),
            Root::Text(top) => {
                graph.imported(file, Import::Text(top)).for_each(|package| enter(search, package, path));
                graph.imported(file, Import::Call(&join(top, path))).for_each(|module| search.module(module));
            }
            Root::Call(name) => graph.imported(file, Import::Call(name)).for_each(|module| search.module(module)),
            Root::Fixture => {}
        }
    }

    fn labels(&self, Reference { root, path }: &Reference) -> Vec<Label> {
        let mut labels = Vec::from_iter(root.as_import().map(Label::from));
        match root {
            Root::Specifier(module) => labels.push(Import::Specifier(&submodule(module, split(path).0)).into()),
            Root::Text(top) => {
                labels.extend([Import::Text(&join(top, path)), Import::Call(&join(top, path))].map(Label::from))
            }
            _ => {}
        }
        labels
    }

    fn loaded_by(&self, program: &Program, file: Node, Reference { root, path }: &Reference) -> Vec<Node> {
        let Root::Specifier(specifier) = root else { return Vec::new() };
        let modules = program.imported(file, specifier);
        let mut inner = if path.is_empty() { Vec::new() } else { program.imported(file, &submodule(specifier, path)) };
        if inner.is_empty() && !path.is_empty() && program.earlier.is_some() {
            let packages =
                modules.iter().filter_map(|module| program.graph().path(*module)?.strip_suffix("/__init__.py"));
            let files = packages.flat_map(|folder| files_of_module(&paths::child(folder, path)));
            inner.extend(files.filter_map(|file| program.graph().find(&file)));
        }
        [modules, inner].concat()
    }

    fn guess_paths(&self, file: &str, specifier: &str) -> Vec<String> {
        let module = specifier.trim_start_matches('.');
        let above = paths::upwards(paths::parent(file));
        let folders: Vec<String> = match specifier.len() - module.len() {
            0 if self.is_standard_library(specifier) => Vec::new(),
            0 => above.flat_map(|folder| [folder.into(), paths::child(folder, "src")]).collect(),
            level => above.skip(level - 1).take(1).map(String::from).collect(),
        };
        let places = folders.into_iter().filter_map(|folder| paths::join(&folder, &module.replace('.', "/")));
        places.flat_map(|place| files_of_module(&place)).collect()
    }

    fn is_standard_library(&self, specifier: &str) -> bool {
        modules::is_standard(split(specifier).0)
    }

    fn has_hidden_effect(&self, program: &Program, file: Node, step: &Step) -> bool {
        let operations = step.operations.as_deref().unwrap_or_default();
        has_listed_base(program, file, operations, &mut BTreeSet::new()) || imports_fixture(program, file, step)
    }

    fn runner_uses(&self, program: &Program, run: Node) -> Vec<(Node, NameUse)> {
        fixtures::of_run(program, run)
    }
}

fn files_of_module(path: &str) -> [String; 2] {
    [paths::child(path, "__init__.py"), format!("{path}.py")]
}

fn import(search: &mut Search, file: Node, specifier: &str, path: &str) {
    let (mut module, mut rest, mut is_own) = (specifier.to_owned(), path, false);
    // The file may import a submodule whose package is no file, or lies elsewhere.
    loop {
        for module in search.program.imported(file, &module) {
            is_own = true;
            enter(search, module, rest);
        }
        if rest.is_empty() {
            break;
        }
        (module, rest) = (submodule(&module, split(rest).0), split(rest).1);
    }
    if !is_own {
        search.library(specifier, path);
    }
}

fn enter(search: &mut Search, module: Node, path: &str) {
    let (first, rest) = split(path);
    if path.is_empty() {
        return search.module(module);
    }
    let is_submodule = enter_submodule(search, module, path);
    let is_intrinsic = matches!(first, "__file__" | "__path__" | "__doc__" | "__package__" | "__all__");
    // Until a submodule is loaded, the package's `__getattr__` answers for it.
    if !search.find_with_wildcards(module, first, rest) && !is_intrinsic {
        search.find(module, "__getattr__", "");
        search.found.lacking.extend((!is_submodule).then_some(module));
    }
}

/// Returns whether the path starts with the name of a submodule.
fn enter_submodule(search: &mut Search, package: Node, path: &str) -> bool {
    let graph = search.program.graph();
    let Some(file) = graph.path(package).filter(|file| paths::name(file) == "__init__.py") else { return false };
    let (mut place, mut rest) = (paths::parent(file).to_owned(), path);
    // A folder on the way may be no package.
    while !rest.is_empty() {
        (place, rest) = (paths::child(&place, split(rest).0), split(rest).1);
        if let Some(inner) = files_of_module(&place).iter().find_map(|file| graph.find(file)) {
            if !rest.is_empty() || !is_shadowed(&search.program, package, path, inner) {
                enter(search, inner, rest);
            }
            return true;
        }
    }
    false
}

/// After `from .name import name`, the package's attribute is no longer the submodule.
fn is_shadowed(program: &Program, package: Node, name: &str, submodule: Node) -> bool {
    let is_from_it = |NameUse { reference: Reference { root, path }, kind, .. }: &NameUse| match root {
        Root::Specifier(module) if *kind == EdgeKind::Aliases => {
            !path.is_empty() && program.imported(package, module) == [submodule]
        }
        _ => false,
    };
    let own = program.summary(package).and_then(|summary| summary.definitions.get(name));
    own.is_some_and(|own| own.kind == Kind::Alias && own.uses.iter().all(is_from_it))
}

/// To define a class changes what `__subclasses__` gives for its ancestors.
fn has_listed_base(
    program: &Program,
    file: Node,
    operations: &[Operation],
    seen: &mut BTreeSet<(Node, String)>,
) -> bool {
    let graph = program.graph();
    let bases = operations.iter().filter(|it| matches!(it.verb, Verb::Inherit | Verb::InheritWithConstructor));
    bases.flat_map(|base| program.resolve(file, &base.reference).meanings).any(|meaning| match meaning {
        Meaning::Definition { file, name, definition, .. } if seen.insert((file, name.into())) => {
            graph.tagged(LISTED_CLASSES).binary_search(&file).is_ok()
                || !graph.tagged(&listed_subclasses_tag(name)).is_empty()
                || definition.known_pure.iter().any(|(_, needs)| has_listed_base(program, file, needs, seen))
        }
        _ => false,
    })
}

/// To import a fixture into a `conftest.py` gives it to the tests.
fn imports_fixture(program: &Program, file: Node, step: &Step) -> bool {
    if program.graph().path(file).is_none_or(|path| paths::name(path) != "conftest.py") {
        return false;
    }
    let aliases = step.uses.iter().filter(|name_use| name_use.kind == EdgeKind::Aliases);
    aliases.flat_map(|alias| program.resolve(file, &alias.reference).meanings).any(|meaning| match meaning {
        Meaning::Definition { definition, .. } => definition.role != Role::Plain,
        Meaning::Library(name) => {
            !PythonResolver.is_standard_library(&name) && !MODELS.shared.allows(Verb::Import, split(&name).0)
        }
        Meaning::Module(_) => false,
    })
}
