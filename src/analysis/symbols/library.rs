//! The outlines of files, read when they are needed, and what a name in one of them means.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use rayon::prelude::*;

use super::Syntax;
use super::outline::{Definition, Handoff, ITSELF, Kind, Outline, Reference, Use};
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::graph::Node;
use crate::repo::Repo;

/// A definition: its file, and its index in the outline.
pub type Place = (Node, usize);

pub struct Library<'a> {
    pub repo: &'a Repo,
    pub graph: &'a FileGraph,
    pub syntax: &'a Syntax,
    outlines: Vec<OnceLock<Option<Box<Outline>>>>,
}

/// What a reference leads to.
#[derive(Default)]
pub struct Found {
    /// Each definition on the way, aliases too, with how many names of the path were left there.
    pub steps: Vec<(Place, usize)>,
    /// The modules that it means as a whole.
    pub modules: Vec<Node>,
    /// On some way it leaves the repository.
    pub is_foreign: bool,
    /// A module of the repository lacks the name.
    pub is_missing: bool,
    tried: HashSet<(Node, String)>,
}

/// The files that are worth looking into. Without a set, all are.
pub type Scope<'a> = Option<&'a HashSet<Node>>;

impl<'a> Library<'a> {
    pub fn new(repo: &'a Repo, graph: &'a FileGraph, syntax: &'a Syntax, known: HashMap<Node, Outline>) -> Self {
        let mut outlines: Vec<_> = std::iter::repeat_with(OnceLock::new).take(graph.len()).collect();
        known.into_iter().for_each(|(file, outline)| outlines[file.index()] = Some(Box::new(outline)).into());
        Self { repo, graph, syntax, outlines }
    }

    /// `None` for a file that cannot be divided, of which any part may use anything that it imports.
    pub fn outline(&self, file: Node) -> Option<&Outline> {
        let read = || {
            let path = self.graph.path(file).filter(|path| (self.syntax.reads)(path))?;
            (self.syntax.outline)(path, &self.repo.read_unnoted(path)?).map(Box::new)
        };
        self.outlines[file.index()].get_or_init(read).as_deref()
    }

    pub fn read_all(&self, files: &HashSet<Node>) {
        files.par_iter().for_each(|file| _ = self.outline(*file));
    }

    pub fn definition(&self, (file, index): Place) -> Option<&Definition> {
        self.outline(file)?.definitions.get(index)
    }

    pub fn resolve(&self, file: Node, reference: &Reference, scope: Scope) -> Found {
        let mut search =
            Search { library: self, scope, is_guess: reference.usage == Use::Spells, found: Found::default() };
        search.follow(file, reference, &[]);
        search.found
    }

    /// What another file gets when it imports `name` from this one.
    pub fn export(&self, file: Node, name: &str, scope: Scope) -> Found {
        let mut search = Search { library: self, scope, is_guess: false, found: Found::default() };
        search.enter(file, &[name]);
        search.found
    }

    /// The module that a specifier in `file` seems to mean, judged by the names of files alone.
    pub fn locate(&self, file: Node, specifier: &str) -> Option<Node> {
        (self.syntax.locate)(self.graph.path(file)?, specifier).iter().find_map(|path| self.graph.find(path))
    }

    pub fn only_wraps(&self, file: Node, handoff: &Handoff) -> bool {
        let found = self.resolve(file, &handoff.wrapper, None);
        let wraps = |end: &Definition| if handoff.is_factory { end.makes_wrapper } else { end.only_wraps };
        let is_attribute = found.steps.last().is_some_and(|(_, rest)| *rest > 0);
        if self.ends(&found).next().is_none() || is_attribute {
            return handoff.is_tame;
        }
        self.ends(&found).all(|(_, end)| wraps(end))
    }

    /// The definitions that were found, apart from aliases.
    pub fn ends<'f>(&'f self, found: &'f Found) -> impl Iterator<Item = (Place, &'f Definition)> {
        let definitions = found.steps.iter().filter_map(|(place, _)| Some((*place, self.definition(*place)?)));
        definitions.filter(|(_, definition)| definition.kind != Kind::Alias)
    }
}

struct Search<'a> {
    library: &'a Library<'a>,
    scope: Scope<'a>,
    /// The name may mean nothing at all.
    is_guess: bool,
    found: Found,
}

/// Longer than any real chain of attributes; aliases that extend each other would never end.
const LONGEST_PATH: usize = 64;

impl Search<'_> {
    fn follow(&mut self, file: Node, reference: &Reference, rest: &[&str]) {
        let path: Vec<_> =
            reference.path.iter().map(String::as_str).chain(rest.iter().copied()).take(LONGEST_PATH).collect();
        match reference.module.as_deref() {
            Some(ITSELF) => self.enter(file, &path),
            Some(specifier) => self.import(file, specifier, &path),
            None => {
                let is_bound = self.look_up(file, "", &path);
                self.found.is_foreign |= !is_bound;
            }
        }
    }

    fn import(&mut self, file: Node, specifier: &str, path: &[&str]) {
        let graph = self.library.graph;
        let (mut is_known, mut specifier, mut path) = (false, specifier.to_owned(), path);
        // The file may import a submodule that its package, if there is one at all, does not name.
        loop {
            for module in graph.imported(file, &specifier) {
                is_known = true;
                self.enter(module, path);
            }
            let Some((first, rest)) = path.split_first().filter(|_| self.library.syntax.has_submodules) else { break };
            (specifier, path) = (submodule(&specifier, first), rest);
        }
        self.found.is_foreign |= !is_known;
    }

    fn enter(&mut self, module: Node, path: &[&str]) {
        let Some((first, rest)) = path.split_first() else { return self.found.modules.push(module) };
        let inner = self.library.locate(module, &format!("/{first}"));
        inner
            .filter(|inner| !(rest.is_empty() && self.is_shadowed(module, first, *inner)))
            .into_iter()
            .for_each(|inner| self.enter(inner, rest));
        if self.scope.is_some_and(|scope| !scope.contains(&module)) {
            return;
        }
        let Some(outline) = self.library.outline(module) else { return self.found.modules.push(module) };
        let is_intrinsic = first.starts_with("__") && *first != "__dict__";
        if !self.look_up(module, outline.export_prefix, path) && inner.is_none() && !is_intrinsic {
            // The name is made at run time, from anything that the module has.
            self.found.is_missing = true;
            self.found.modules.extend((!self.is_guess).then_some(module));
        }
    }

    /// After `from .name import name`, the package's attribute is no longer the submodule.
    fn is_shadowed(&self, package: Node, name: &str, submodule: Node) -> bool {
        let Some(outline) = self.library.outline(package) else { return false };
        let is_from_it = |alias: &Reference| {
            let mut sources = alias.module.iter().flat_map(|specifier| self.library.graph.imported(package, specifier));
            !alias.path.is_empty() && sources.any(|source| source == submodule)
        };
        outline.find(name).map(|index| &outline.definitions[index]).is_some_and(|own| {
            own.kind == Kind::Alias && !own.is_gone && !own.is_conditional && own.aliases.iter().all(is_from_it)
        })
    }

    /// Returns whether the first name is defined, or may be in a file that is out of scope.
    fn look_up(&mut self, file: Node, prefix: &str, path: &[&str]) -> bool {
        let (library, Some((first, rest))) = (self.library, path.split_first()) else { return false };
        let Some(outline) = library.outline(file) else {
            self.found.modules.push(file);
            return true;
        };
        let own = outline.find(&format!("{prefix}{first}"));
        let mut is_bound = own.is_some();
        if (outline.stars.is_empty() && own.is_none())
            || !self.found.tried.insert((file, format!("{prefix}{}", path.join("."))))
        {
            return is_bound;
        }
        if let Some(index) = own {
            self.found.steps.push(((file, index), rest.len()));
            let definition = &outline.definitions[index];
            for alias in &definition.aliases {
                // The graph has no edge for an import that is gone.
                match alias
                    .module
                    .as_ref()
                    .filter(|_| definition.is_gone)
                    .and_then(|specifier| library.locate(file, specifier))
                {
                    Some(module) => self.enter(
                        module,
                        &Vec::from_iter(alias.path.iter().map(String::as_str).chain(rest.iter().copied())),
                    ),
                    None => self.follow(file, alias, rest),
                }
            }
        }
        for star in outline.stars.iter().filter(|_| prefix == outline.export_prefix) {
            for module in library.graph.imported(file, star) {
                if self.scope.is_none_or(|scope| scope.contains(&module)) {
                    is_bound |= self.look_up(module, prefix, path);
                } else {
                    is_bound = true;
                }
                if let Some(inner) = library.locate(module, &format!("/{first}")) {
                    is_bound = true;
                    self.enter(inner, rest);
                }
            }
        }
        is_bound
    }
}

pub fn submodule(specifier: &str, name: &str) -> String {
    if specifier.ends_with('.') { format!("{specifier}{name}") } else { format!("{specifier}.{name}") }
}
