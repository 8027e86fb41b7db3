//! Narrows a change from files to definitions, and follows names from each test to them.
//!
//! The graph of files says who may be affected; only those files are outlined. An edge of that graph which is not an
//! import, such as starting a program, is followed whenever any definition of the file is affected.

mod compare;
pub mod library;
mod loading;
pub mod outline;
pub mod reach;
mod spelled;
pub mod web;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rayon::prelude::*;
use tamiz_actors::protocol::Edge;

use super::files::file_graph::FileGraph;
use super::files::graph::Node;
use crate::repo::{Repo, paths};
use compare::{Difference, Part, compare, deleted};
use library::Library;
pub use library::submodule;
use outline::{Kind, Outline, TOP};
use reach::{Walker, follow, ways_to, within_reach};
use web::{Changes, Slot, Web};

/// The labels of imports that no statement spells: a module's package, a file of a group, and what a runner loads for a test.
pub const MEMBER: &str = "\u{1}member";
pub const PARENT: &str = "\u{1}parent";
pub const TEST: &str = "\u{1}test";
pub const PLUGIN: &str = "\u{1}plugin";

/// How the files of one language are read.
pub struct Syntax {
    /// Whether a file of this name can have an outline.
    pub reads: fn(&str) -> bool,
    /// From a path and its text. `None` if it is not valid.
    pub outline: fn(&str, &str) -> Option<Outline>,
    /// The paths that a specifier in a file may mean. `/name` asks for a submodule of the file.
    pub locate: fn(&str, &str) -> Vec<String>,
    pub is_standard: fn(&str) -> bool,
    pub has_submodules: bool,
}

impl Syntax {
    /// For a language in which only an edit to comments and layout is told from any other.
    pub const fn undivided(reads: fn(&str) -> bool, outline: fn(&str, &str) -> Option<Outline>) -> Self {
        Self { reads, outline, locate: |_, _| Vec::new(), is_standard: |_| false, has_submodules: false }
    }
}

/// How a change gets somewhere.
#[derive(Clone, Default)]
pub struct Trail {
    /// The changed file.
    pub cause: String,
    /// The files between the two, starting next to the cause.
    pub via: Vec<String>,
    /// The definitions, as `path::name`, starting with the changed one.
    pub definitions: Vec<String>,
}

#[derive(Default)]
pub struct Narrowed {
    /// The changed files that were compared by definition.
    pub compared: HashSet<String>,
    /// The files in which something is affected.
    pub files: BTreeMap<Node, Trail>,
    /// Those that are affected by more of the change than the bodies of functions.
    pub files_beyond_bodies: BTreeMap<Node, Trail>,
    pub tests: BTreeMap<String, Trail>,
    /// The tests that reach more of the change than the bodies of functions.
    pub beyond_bodies: HashSet<String>,
    /// For each compared file, the definitions whose code changed.
    pub functions: HashMap<String, BTreeSet<String>>,
    /// Changed definitions that no test reaches, each as `path::name`.
    pub unreached: Vec<String>,
}

/// `before` has each changed file's old text, or `None` if it is new.
#[tracing::instrument(skip_all)]
pub fn narrow(repo: &Repo, graph: &FileGraph, syntax: &Syntax, before: &BTreeMap<String, Option<String>>) -> Narrowed {
    if before.is_empty() {
        return Narrowed::default();
    }
    let differ = |(path, old): (&String, &Option<String>)| {
        // Source among fixtures is mostly read as data.
        let file = graph.find(path).filter(|_| !paths::is_fixture(path))?;
        let old = match old {
            Some(text) => Some((syntax.outline)(path, text)?),
            None => None,
        };
        let (new, difference) = match repo.read_unnoted(path) {
            Some(text) => {
                let mut new = (syntax.outline)(path, &text)?;
                let difference = compare(old, &mut new);
                (new, difference)
            }
            None => deleted(old?),
        };
        Some(((file, new), (file, difference)))
    };
    let (outlines, differences): (HashMap<_, _>, BTreeMap<_, _>) = before.par_iter().filter_map(differ).unzip();
    let library = Library::new(repo, graph, syntax, outlines);
    let changes = settle(&library, &differences);
    let mut narrowed = Narrowed {
        compared: differences.keys().filter_map(|file| graph.path(*file)).map(String::from).collect(),
        ..Narrowed::default()
    };
    let scope = graph.with_importers(changes.keys().map(|(file, _)| *file));
    library.read_all(&scope);
    narrowed.follow(&library, &scope, &changes);
    narrowed
}

fn settle(library: &Library, differences: &BTreeMap<Node, Difference>) -> Changes {
    let files = differences.keys().copied().collect();
    let settle_one = |(file, difference): (&Node, &Difference)| {
        let is_settled = difference.changed.contains(&(TOP, Part::Header));
        let loading =
            (!is_settled && library.loads_differently(*file, difference, &files)).then_some((TOP, Part::Header));
        difference
            .changed
            .iter()
            .copied()
            .chain(loading)
            .map(|(index, part)| ((*file, index), part))
            .collect::<Vec<_>>()
    };
    let mut changes = Changes::new();
    for (place, part) in differences.par_iter().flat_map(settle_one).collect::<Vec<_>>() {
        changes.entry(place).or_default().push(part);
    }
    changes
}

/// The points of the web that changed, in the parts that `is_wanted`.
fn changed_points(web: &Web, changes: &Changes, is_wanted: impl Fn(Part) -> bool) -> Vec<usize> {
    let parts = changes.iter().flat_map(|(place, parts)| parts.iter().map(move |part| (*place, *part)));
    let point = |((file, index), part)| {
        web.index_of(file, if part == Part::Doc { Slot::Doc(index) } else { Slot::Definition(index) })
    };
    let mut points: Vec<_> = parts.filter(|(_, part)| is_wanted(*part)).filter_map(point).collect();
    points.sort_unstable();
    points
}

impl Narrowed {
    /// By test.
    pub fn edges(&self) -> BTreeMap<String, Edge> {
        let edge = |(test, trail): (&String, &Trail)| {
            let via = trail.via.iter().filter(|path| *path != test).cloned().collect();
            (test.clone(), Edge { via, definitions: trail.definitions.clone(), ..Edge::new(test, &trail.cause) })
        };
        self.tests.iter().map(edge).collect()
    }

    fn follow(&mut self, library: &Library, scope: &HashSet<Node>, changes: &Changes) {
        let graph = library.graph;
        let mut nodes = Vec::from_iter(scope.iter().copied());
        nodes.sort_unstable();
        let runs: Vec<_> = nodes
            .iter()
            .filter(|node| graph.imported(**node, TEST).next().is_some())
            .map(|run| (*run, Slot::Run))
            .collect();
        let files: Vec<_> =
            nodes.iter().filter(|node| graph.path(**node).is_some()).map(|file| (*file, Slot::Whole)).collect();
        let web = Web::new(library, Some(scope), changes, &[&runs[..], &files].concat());
        let targets = changed_points(&web, changes, |_| true);
        let (surely, perhaps) = (ways_to(&web, &targets, false), ways_to(&web, &targets, true));
        let beyond_bodies = ways_to(&web, &changed_points(&web, changes, |part| part != Part::Body), true);

        for (offset, (file, _)) in files.iter().enumerate() {
            let along = |steps| follow(steps, runs.len() + offset).map(|way| (*file, trail(library, &web, way)));
            self.files.extend(along(&perhaps));
            self.files_beyond_bodies.extend(along(&beyond_bodies));
        }
        for (&(file, index), parts) in changes {
            let path = graph.path(file).unwrap_or_default();
            let itself = Trail { cause: path.into(), ..Trail::default() };
            self.files_beyond_bodies.extend((parts != &[Part::Body]).then(|| (file, itself.clone())));
            self.files.insert(file, itself);
            let name = library
                .definition((file, index))
                .filter(|_| parts != &[Part::Doc])
                .map(|function| function.name.clone());
            self.functions.entry(path.into()).or_default().extend(name);
        }

        let mut trails: Vec<_> = (0..runs.len()).map(|run| Some(trail(library, &web, follow(&surely, run)?))).collect();
        let doubtful: Vec<_> =
            (0..runs.len()).filter(|run| surely[*run].is_none() && perhaps[*run].is_some()).collect();
        for (run, trail) in by_words(library, changes, &runs, &doubtful) {
            trails[run] = Some(trail);
        }
        let reached = within_reach(&web, (0..runs.len()).filter(|run| trails[*run].is_some()));
        for (run, trail) in trails.into_iter().enumerate() {
            for test in graph.tests(runs[run].0) {
                self.tests.extend(trail.clone().map(|trail| (test.into(), trail)));
                self.beyond_bodies.extend(beyond_bodies[run].map(|_| test.into()));
            }
        }
        for (&(file, index), parts) in changes {
            let (Some(path), Some(definition)) = (graph.path(file), library.definition((file, index))) else {
                continue;
            };
            let is_code = index != TOP
                && !definition.is_gone
                && matches!(definition.kind, Kind::Function | Kind::Class)
                && parts != &[Part::Doc];
            if is_code && !web.index_of(file, Slot::Definition(index)).is_some_and(|point| reached[point]) {
                self.unreached.push(format!("{path}::{}", definition.name.rsplit(' ').next().unwrap_or_default()));
            }
        }
        self.unreached.sort();
    }
}

/// Decides the runs that reach the change only through gates. Any code that a test loads may hold the word, so this
/// reads all that they import.
#[tracing::instrument(skip_all)]
fn by_words(library: &Library, changes: &Changes, runs: &[(Node, Slot)], doubtful: &[usize]) -> Vec<(usize, Trail)> {
    if doubtful.is_empty() {
        return Vec::new();
    }
    let graph = library.graph;
    let loaded = graph.with_imports(runs.iter().map(|(run, _)| *run));
    library.read_all(&loaded);
    let web = Web::new(library, None, changes, runs);
    let spelled = spelled::in_data(library.repo, &web.gates);
    let walker = Walker::new(&web, |word| spelled.contains(word));
    let targets = changed_points(&web, changes, |_| true);
    let decide = |run: &usize| {
        let (previous, goal) = walker.walk(&[*run], |point| targets.binary_search(&point).is_ok(), |_| false);
        let mut way = follow(&previous, goal?)?;
        way.reverse();
        Some((*run, trail(library, &web, way)))
    };
    doubtful.par_iter().filter_map(decide).collect()
}

/// A deep chain tells no more than its ends do, and every file on it would repeat it.
pub const LONGEST_TRAIL: usize = 40;

/// `way` leads from the user to the change.
fn trail(library: &Library, web: &Web, mut way: Vec<usize>) -> Trail {
    way.reverse();
    let mut trail = Trail::default();
    for (file, slot) in way.into_iter().map(|point| web.points[point]) {
        let Some(path) = library.graph.path(file) else { continue };
        if trail.cause.is_empty() {
            trail.cause = path.into();
        } else if path != trail.cause && !trail.via.iter().any(|known| known == path) {
            trail.via.push(path.into());
        }
        let (Slot::Definition(index) | Slot::Doc(index)) = slot else { continue };
        let prefix = library.outline(file).map_or("", |outline| outline.export_prefix);
        let name = library
            .definition((file, index))
            .map_or("", |definition| definition.name.strip_prefix(prefix).unwrap_or(&definition.name));
        trail.definitions.push(if name.is_empty() { path.into() } else { format!("{path}::{name}") });
    }
    trail.definitions.dedup();
    trail
}
