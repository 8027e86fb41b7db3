//! What a name means. The language knows where to look; this code follows aliases, and keeps what is found.

use std::collections::BTreeMap;
use std::ops::Bound;

use rustc_hash::FxHashSet;

use super::models::Models;
use super::store::SummaryStore;
use super::summary::{Definition, EdgeKind, FileSummary, Kind, NameId, NameUse, Reference, Root, Step};
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::{Import, Label, Node, NodeSet};

/// Longer than any real chain of aliases. Those that extend each other would never end.
const MOST_ALIASES: usize = 1000;

/// A language's rules for names. The defaults serve one whose files are not divided into definitions.
pub trait Resolver: Sync {
    fn models(&self) -> Option<&Models> {
        None
    }

    /// Tells `search` each place where `path` may be found, when it starts at `root` in `file`.
    fn resolve(&self, _search: &mut Search, _file: Node, _root: &Root, _path: &str) {}

    /// The labels of the file graph's imports that `resolve` follows for a reference.
    fn labels(&self, reference: &Reference) -> Vec<Label> {
        Vec::from_iter(reference.root.as_import().map(Label::from))
    }

    /// The modules that an import loads, the most specific last. None if it names a library.
    fn loaded_by(&self, _: &Program, _file: Node, _import: &Reference) -> Vec<Node> {
        Vec::new()
    }

    /// The paths that a specifier in a file may mean, judged without the graph.
    fn guess_paths(&self, _file: &str, _specifier: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether its steps compile all that a change can break, so that no test must run to show that a module loads.
    fn is_compiled(&self) -> bool {
        false
    }

    fn is_standard_library(&self, _specifier: &str) -> bool {
        false
    }

    /// Whether a step has an effect that its operations do not show.
    fn has_hidden_effect(&self, _: &Program, _file: Node, _: &Step) -> bool {
        false
    }

    /// What the runner uses for a test, beside the test file: each a name in the given file.
    fn runner_uses(&self, _: &Program, _run: Node) -> Vec<(Node, NameUse)> {
        Vec::new()
    }
}

pub struct Undivided;

impl Resolver for Undivided {}

/// All of one language's code, as it is now or as it was before the change.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub store: &'a SummaryStore<'a>,
    pub resolver: &'a dyn Resolver,
    /// The summaries that stand in for those of the store.
    pub earlier: Option<&'a BTreeMap<Node, FileSummary>>,
}

impl<'a> Program<'a> {
    pub fn graph(&self) -> &'a FileGraph {
        self.store.graph
    }

    pub fn summary(&self, file: Node) -> Option<&'a FileSummary> {
        self.earlier.and_then(|earlier| earlier.get(&file)).or_else(|| self.store.get(file))
    }

    /// The modules that a specifier in a file means.
    pub fn imported(&self, file: Node, specifier: &str) -> Vec<Node> {
        let graph = self.graph();
        let mut modules: Vec<_> = graph.imported(file, Import::Specifier(specifier)).collect();
        modules.dedup();
        // The graph has no edge for an import that the change removed.
        if modules.is_empty() && self.earlier.is_some_and(|earlier| earlier.contains_key(&file)) {
            let paths = self.resolver.guess_paths(graph.path(file).unwrap_or_default(), specifier);
            modules.extend(paths.iter().find_map(|path| graph.find(path)));
        }
        modules
    }

    /// What a reference means in the end.
    pub fn resolve(self, file: Node, reference: &Reference) -> Found<'a> {
        self.search(file, reference, None)
    }

    /// The same, but an alias that is named as a whole is not followed, and only the files of `scope` are searched.
    pub fn resolve_within(self, scope: &'a NodeSet, file: Node, reference: &Reference) -> Found<'a> {
        self.search(file, reference, Some(scope))
    }

    fn search(self, file: Node, reference: &Reference, scope: Option<&'a NodeSet>) -> Found<'a> {
        let mut search = Search { program: self, scope, found: Found::default(), tried: FxHashSet::default() };
        self.resolver.resolve(&mut search, file, &reference.root, &reference.path);
        search.found
    }
}

#[derive(Default)]
pub struct Found<'a> {
    pub meanings: Vec<Meaning<'a>>,
    /// The aliases on the way, and the names that were looked for in vain. To bind one anew changes the meaning.
    pub passed: Vec<(Node, NameId)>,
    /// The modules that lack the name, unless they make it at run time.
    pub lacking: Vec<Node>,
    /// The files in which it may be too, but which are out of scope.
    pub unsearched: Vec<Node>,
}

impl Found<'_> {
    pub fn definitions(&self) -> impl Iterator<Item = (Node, NameId)> {
        self.meanings.iter().filter_map(|meaning| match *meaning {
            Meaning::Definition { file, name, .. } => Some((file, NameId::of(name))),
            _ => None,
        })
    }
}

pub enum Meaning<'a> {
    /// `has_attribute` tells that something within the definition is meant.
    Definition {
        file: Node,
        name: &'a str,
        definition: &'a Definition,
        has_attribute: bool,
    },
    Module(Node),
    /// Something outside the repository, by its full name.
    Library(String),
}

pub struct Search<'a> {
    pub program: Program<'a>,
    pub found: Found<'a>,
    scope: Option<&'a NodeSet>,
    /// The aliases and wildcards that were followed, so that a cycle ends.
    tried: FxHashSet<(Node, String)>,
}

impl<'a> Search<'a> {
    /// Notes a file that is out of scope as unsearched.
    fn may_search(&mut self, file: Node) -> bool {
        let is_in_scope = self.scope.is_none_or(|scope| scope.contains(file));
        self.found.unsearched.extend((!is_in_scope).then_some(file));
        is_in_scope
    }

    /// Looks for `name` among a file's definitions, with `rest` as its attributes. Returns whether it may be there.
    pub fn find(&mut self, file: Node, name: &str, rest: &str) -> bool {
        if !self.may_search(file) {
            return true;
        }
        let Some(summary) = self.program.summary(file) else {
            self.found.meanings.push(Meaning::Module(file));
            return true;
        };
        let Some((name, definition)) = summary.definitions.get_key_value(name) else {
            self.found.passed.push((file, NameId::of(name)));
            return false;
        };
        // In the graph, an alias has edges of its own to what it stands for.
        let stops = (self.scope.is_some() && rest.is_empty()) || self.tried.len() > MOST_ALIASES;
        if stops || definition.kind != Kind::Alias {
            self.found.meanings.push(Meaning::Definition { file, name, definition, has_attribute: !rest.is_empty() });
        }
        // A name that is both imported and assigned is a value with aliases.
        if stops || matches!(definition.kind, Kind::Function | Kind::Class) {
            return true;
        }
        self.found.passed.push((file, NameId::of(name)));
        let aliases = || definition.uses.iter().filter(|name_use| name_use.kind == EdgeKind::Aliases);
        if aliases().next().is_some() && self.tried.insert((file, [name, " ", rest].concat())) {
            for Reference { root, path } in aliases().map(|alias| &alias.reference) {
                self.program.resolver.resolve(self, file, root, &join(path, rest));
            }
        }
        true
    }

    /// Looks among the files of one package for the definitions that `is_wanted` picks, whose names all have this start.
    pub fn find_among(
        &mut self,
        files: impl IntoIterator<Item = Node>,
        is_wanted: impl Fn(Node, &str) -> bool,
        start: &str,
    ) {
        for file in files {
            if !self.may_search(file) {
                continue;
            }
            let Some(summary) = self.program.summary(file) else {
                self.found.meanings.push(Meaning::Module(file));
                continue;
            };
            let later = summary.definitions.range::<str, _>((Bound::Included(start), Bound::Unbounded));
            let wanted =
                later.take_while(|(name, _)| name.starts_with(start)).filter(|(name, _)| is_wanted(file, name));
            let meanings =
                wanted.map(|(name, definition)| Meaning::Definition { file, name, definition, has_attribute: false });
            self.found.meanings.extend(meanings);
        }
    }

    /// The same as `find`, and also in each module from which the file takes all names.
    pub fn find_with_wildcards(&mut self, file: Node, name: &str, rest: &str) -> bool {
        let mut is_found = self.find(file, name, rest);
        let is_searched = self.scope.is_none_or(|scope| scope.contains(file));
        let wildcards = is_searched.then(|| self.program.summary(file)).flatten().map(|summary| &summary.wildcards);
        if wildcards.is_none_or(Vec::is_empty) || !self.tried.insert((file, join(name, rest))) {
            return is_found;
        }
        for specifier in wildcards.into_iter().flatten() {
            let modules = self.program.imported(file, specifier);
            if modules.is_empty() && !is_found {
                self.library(specifier, &join(name, rest));
            }
            modules.into_iter().for_each(|module| is_found |= self.find_with_wildcards(module, name, rest));
        }
        is_found
    }

    pub fn module(&mut self, module: Node) {
        self.found.meanings.push(Meaning::Module(module));
    }

    pub fn library(&mut self, module: &str, path: &str) {
        self.found.meanings.push(Meaning::Library(join(module, path)));
    }
}

/// The first name of a path, and the rest.
pub fn split(path: &str) -> (&str, &str) {
    path.bytes().position(|byte| byte == b'.').map_or((path, ""), |at| (&path[..at], &path[at + 1..]))
}

pub fn join(start: &str, rest: &str) -> String {
    if start.is_empty() || rest.is_empty() { [start, rest].concat() } else { [start, ".", rest].concat() }
}
