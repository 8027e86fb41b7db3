//! The graph of definitions: an edge leads from code to what it may run or read.

use std::collections::{HashMap, HashSet};

use super::compare::Part;
use super::library::{Found, Library, Place, Scope, submodule};
use super::outline::{
    ANY, ANY_FIXTURE, Handoff, Kind, LISTS_SUBCLASSES, Outline, READS_DOCS, Reference, Role, Subject, TOP, Use,
};
use super::{PARENT, PLUGIN, TEST};
use crate::analysis::files::graph::{Node, label};
use crate::repo::paths;

/// Starts the gate of a module that only a data file can open.
pub const MODULE: &str = ".";

pub type Changes = HashMap<Place, Vec<Part>>;

/// The ways in which a file is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Slot {
    Definition(usize),
    /// The docstring of a definition.
    Doc(usize),
    /// All that it exports.
    Whole,
    /// Of a group: those of its files whose names are spelled.
    IfNamed,
    /// All of it, and of whatever it imports.
    Everything,
    AsTest,
    AsPlugin,
    /// Not a file: the run of one test.
    Run,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub to: usize,
    /// The index of a word without which the link is not followed.
    pub gate: Option<usize>,
}

pub struct Web<'a> {
    library: &'a Library<'a>,
    scope: Scope<'a>,
    changes: &'a Changes,
    pub points: Vec<(Node, Slot)>,
    pub links: Vec<Vec<Link>>,
    pub gates: Vec<String>,
    /// The gates of methods, which code that tamiz cannot see may call by name.
    pub method_gates: HashSet<usize>,
    /// Those, and the gates of the members of modules: what reflection can open.
    pub attribute_gates: HashSet<usize>,
    indexes: HashMap<(Node, Slot), usize>,
    gate_indexes: HashMap<String, usize>,
    members: HashMap<Node, HashMap<usize, Vec<usize>>>,
}

/// What a class inherits.
#[derive(Default)]
struct Family {
    /// The class and its ancestors in the repository.
    classes: Vec<Place>,
    /// A base that tamiz cannot read may call any method, and may keep a list of its subclasses.
    is_foreign: bool,
    has_hooks: bool,
}

impl<'a> Web<'a> {
    /// Holds all that the roots can reach. They are its first points, in order.
    pub fn new(library: &'a Library<'a>, scope: Scope<'a>, changes: &'a Changes, roots: &[(Node, Slot)]) -> Self {
        let (points, links, gates, method_gates, attribute_gates, indexes, gate_indexes, members) = Default::default();
        let mut web = Self {
            library,
            scope,
            changes,
            points,
            links,
            gates,
            method_gates,
            attribute_gates,
            indexes,
            gate_indexes,
            members,
        };
        roots.iter().for_each(|root| _ = web.point(*root));
        while let Some(&(file, slot)) = web.points.get(web.links.len()) {
            web.links.push(Vec::new());
            web.expand(file, slot);
            if let Some(links) = web.links.last_mut() {
                links.sort_unstable_by_key(|link| (link.to, link.gate));
                links.dedup_by_key(|link| (link.to, link.gate));
            }
        }
        web
    }

    pub fn index_of(&self, file: Node, slot: Slot) -> Option<usize> {
        self.indexes.get(&(file, slot)).copied()
    }

    pub fn gate_of(&self, word: &str) -> Option<usize> {
        self.gate_indexes.get(word).copied()
    }

    pub fn words(&self, point: usize) -> Vec<&'a str> {
        let (file, Slot::Definition(index)) = self.points[point] else { return Vec::new() };
        match self.library.definition((file, index)) {
            Some(definition) => definition.words.iter().map(String::as_str).collect(),
            None => Vec::from_iter(self.library.graph.path(file).map(|_| ANY)),
        }
    }

    fn point(&mut self, point: (Node, Slot)) -> usize {
        *self.indexes.entry(point).or_insert_with(|| {
            self.points.push(point);
            self.points.len() - 1
        })
    }

    /// Links the point that is being expanded.
    fn link_if(&mut self, file: Node, slot: Slot, word: Option<&str>) -> Option<usize> {
        if self.scope.is_some_and(|scope| !scope.contains(&file)) {
            return None;
        }
        let gate = word.map(|word| {
            self.gate_of(word).unwrap_or_else(|| {
                self.gate_indexes.insert(word.into(), self.gates.len());
                self.gates.push(word.into());
                self.gates.len() - 1
            })
        });
        let to = self.point((file, slot));
        self.links.last_mut()?.push(Link { to, gate });
        gate
    }

    fn link(&mut self, file: Node, slot: Slot) {
        self.link_if(file, slot, None);
    }

    fn expand(&mut self, file: Node, slot: Slot) {
        let (library, graph) = (self.library, self.library.graph);
        if slot == Slot::Run {
            graph.imported(file, TEST).for_each(|test| self.link(test, Slot::AsTest));
            return graph.imported(file, PLUGIN).for_each(|plugin| self.link(plugin, Slot::AsPlugin));
        }
        let Some(outline) = library.outline(file) else {
            // A group passes the use on to its files.
            let is_group = graph.path(file).is_none();
            let passed_on = if is_group || slot == Slot::Everything { slot } else { Slot::Whole };
            if !is_group {
                self.link(file, Slot::Definition(TOP));
            }
            for (_, used) in graph.imports(file) {
                // A module in a package has a dotted name, and a string that spells one is followed by itself.
                let name = graph
                    .path(used)
                    .filter(|_| passed_on == Slot::IfNamed)
                    .map(|path| paths::stem(path.trim_end_matches("/__init__.py")));
                let is_nested = graph.imported(used, PARENT).next().is_some();
                self.link_if(
                    used,
                    if name.is_some() { Slot::Whole } else { passed_on },
                    name.map(|name| if is_nested { format!("{MODULE}{name}") } else { name.into() }).as_deref(),
                );
            }
            return;
        };
        if !matches!(slot, Slot::Doc(_)) {
            self.link(file, Slot::Definition(TOP));
        }
        match slot {
            Slot::Definition(index) => self.expand_definition((file, index), outline),
            Slot::Everything => {
                self.link(file, Slot::Whole);
                (1..outline.definitions.len()).for_each(|index| self.link(file, Slot::Definition(index)));
                graph.imports(file).for_each(|(_, used)| self.link(used, slot));
            }
            Slot::Doc(_) | Slot::Run => {}
            Slot::Whole | Slot::IfNamed | Slot::AsTest | Slot::AsPlugin => self.expand_names(file, slot, outline),
        }
    }

    fn expand_names(&mut self, file: Node, slot: Slot, outline: &'a Outline) {
        let library = self.library;
        outline
            .stars
            .iter()
            .flat_map(|star| library.graph.imported(file, star))
            .for_each(|module| self.link(module, slot));
        for (index, definition) in outline.definitions.iter().enumerate().skip(1) {
            if definition.owner.is_some() {
                // A runner finds the methods of test classes, and examples, for itself.
                (slot == Slot::AsTest).then(|| self.link(file, Slot::Definition(index)));
                continue;
            }
            let Some(name) = definition.name.strip_prefix(outline.export_prefix) else { continue };
            let found = library.export(file, name, self.scope);
            let role = library.ends(&found).map(|(_, end)| end.role).max().unwrap_or_default();
            let is_lost_import = found.steps.iter().any(|(place, _)| {
                library.definition(*place).is_some_and(|step| step.is_gone && step.kind == Kind::Alias)
            });
            let gate = match (slot, role) {
                (Slot::AsPlugin, _) if is_lost_import => None,
                (Slot::AsPlugin, Role::Plain) => continue,
                (Slot::AsPlugin, Role::Fixture) => Some(name),
                _ => None,
            };
            for ((file, index), _) in found.steps {
                self.link_if(file, Slot::Definition(index), gate);
                self.link_if(file, Slot::Definition(index), gate.and(Some(ANY_FIXTURE)));
            }
            for module in found.modules {
                // What a module imports is seldom taken from it again, unless it is the package's own.
                let is_own =
                    library.locate(file, &format!("/{name}")) == Some(module) || !outline.export_prefix.is_empty();
                if matches!(slot, Slot::Whole | Slot::IfNamed) || library.outline(module).is_none() {
                    let opened = self.link_if(module, Slot::Whole, gate.or((!is_own).then_some(name)));
                    self.attribute_gates.extend(opened);
                }
            }
        }
    }

    fn expand_definition(&mut self, place: Place, outline: &'a Outline) {
        let (file, index) = place;
        let definition = &outline.definitions[index];
        definition.references.iter().for_each(|reference| self.refer(file, reference));
        let family = self.family(place);
        let members = self.members.entry(file).or_insert_with(|| members_by_owner(outline));
        for member in members.get(&index).cloned().unwrap_or_default() {
            let gate = outline.definitions[member].gate.as_deref();
            let opened = self.link_if(file, Slot::Definition(member), gate);
            if index != TOP {
                self.method_gates.extend(opened);
                self.attribute_gates.extend(opened);
                gate.into_iter().for_each(|gate| {
                    _ = self.link_if(file, Slot::Definition(member), Some(&format!("{}.{gate}", definition.name)))
                });
            }
        }
        for &(home, ancestor) in &family.classes {
            let Some(outline) = self.library.outline(home) else { continue };
            // Reflection in any class of the family sees the members of all.
            let relatives: Vec<_> = family
                .classes
                .iter()
                .filter_map(|class| Some(self.library.definition(*class)?.name.as_str()))
                .collect();
            let members = self.members.entry(home).or_insert_with(|| members_by_owner(outline));
            for member in members.get(&ancestor).cloned().unwrap_or_default() {
                let Some(gate) = &outline.definitions[member].gate else { continue };
                if family.is_foreign {
                    self.link(home, Slot::Definition(member));
                }
                for class in relatives.iter().filter(|_| !family.is_foreign && relatives.len() > 1) {
                    self.link_if(home, Slot::Definition(member), Some(&format!("{class}.{gate}")));
                }
            }
        }
        if self.has_changed(place, Part::Doc) {
            let is_given_away =
                |handoff: &Handoff| matches!(handoff.subject, Subject::Own(own) if own == index) && !handoff.is_tame;
            let is_read = family.is_foreign || outline.handoffs.iter().any(is_given_away);
            self.link_if(file, Slot::Doc(index), (!is_read).then_some(READS_DOCS));
        }
        if index == TOP {
            self.expand_loading(file, outline);
        }
    }

    fn expand_loading(&mut self, file: Node, outline: &'a Outline) {
        let (library, graph) = (self.library, self.library.graph);
        graph.imported(file, PARENT).for_each(|package| self.link(package, Slot::Definition(TOP)));
        for star in &outline.stars {
            let list = library.resolve(file, &Reference::import(star, "__all__", Use::Reads), self.scope);
            list.steps.iter().for_each(|((file, index), _)| self.link(*file, Slot::Definition(*index)));
        }
        for handoff in &outline.handoffs {
            let found = library.resolve(file, &handoff.wrapper, self.scope);
            for (place, _) in found.steps {
                // Importing a decorator for a new use of it changes no old use.
                if library.definition(place).is_some_and(|step| step.kind != Kind::Alias)
                    || !self.has_changed(place, Part::Existence)
                {
                    self.link(place.0, Slot::Definition(place.1));
                }
            }
            found.modules.into_iter().for_each(|module| self.link(module, Slot::Whole));
            match &handoff.subject {
                _ if library.only_wraps(file, handoff) => {}
                Subject::Own(index) => self.link(file, Slot::Definition(*index)),
                Subject::Other(reference) => self.refer(file, reference),
            }
        }
        for index in (1..outline.definitions.len()).filter(|index| !outline.definitions[*index].bases.is_empty()) {
            let family = self.family((file, index));
            let is_registered = family.is_foreign || family.has_hooks;
            self.link_if(file, Slot::Definition(index), (!is_registered).then_some(LISTS_SUBCLASSES));
        }
        // An import that no definition accounts for may be used in any way.
        let claimed = claimed_labels(outline);
        graph
            .imports(file)
            .filter(|(label, _)| !claimed.contains(label))
            .for_each(|(_, used)| self.link(used, Slot::Whole));
    }

    fn family(&self, class: Place) -> Family {
        let mut family = Family::default();
        let mut pending = vec![class];
        while let Some(place) = pending.pop() {
            let Some(definition) = self.library.definition(place) else { continue };
            if family.classes.contains(&place) || (definition.kind != Kind::Class && definition.bases.is_empty()) {
                continue;
            }
            family.classes.push(place);
            family.has_hooks |= definition.has_class_hooks && (place != class || !definition.bases.is_empty());
            for base in &definition.bases {
                let found = self.library.resolve(place.0, &base.reference, None);
                let is_unread =
                    !found.modules.is_empty() || self.library.ends(&found).any(|(_, end)| end.kind != Kind::Class);
                family.is_foreign |= is_unread || (found.is_foreign && !base.is_tame);
                pending.extend(self.library.ends(&found).map(|(place, _)| place));
            }
        }
        family
    }

    fn has_changed(&self, place: Place, part: Part) -> bool {
        self.changes.get(&place).is_some_and(|parts| parts.contains(&part))
    }

    fn refer(&mut self, file: Node, reference: &Reference) {
        let (library, usage) = (self.library, reference.usage);
        let found = library.resolve(file, reference, self.scope);
        if let (Use::Loads, Some(specifier)) = (usage, &reference.module) {
            library.graph.imported(file, specifier).for_each(|module| self.link(module, Slot::Definition(TOP)));
        }
        let of_modules = match usage {
            Use::Loads | Use::Names | Use::Reads => Slot::Definition(TOP),
            Use::Searches => Slot::IfNamed,
            Use::Spells | Use::Uses => Slot::Whole,
            Use::Evaluates => Slot::Everything,
        };
        found.modules.iter().for_each(|module| self.link(*module, of_modules));
        if usage >= Use::Searches {
            found.steps.iter().for_each(|((file, index), _)| self.link(*file, Slot::Definition(*index)));
        } else {
            self.touch(&found, reference);
        }
    }

    /// Links to those definitions whose change could make the mere evaluation of a name fail.
    fn touch(&mut self, found: &Found, reference: &Reference) {
        for &(place, rest) in &found.steps {
            let (Some(outline), Some(definition)) = (self.library.outline(place.0), self.library.definition(place))
            else {
                continue;
            };
            let looks_inside = rest > 0 || definition.name == READS_DOCS || reference.usage == Use::Reads;
            if definition.is_gone
                || (looks_inside && (definition.kind == Kind::Value || self.has_changed(place, Part::Header)))
            {
                self.link(place.0, Slot::Definition(place.1));
            }
            let attribute = reference.path.len().checked_sub(rest).and_then(|at| reference.path.get(at));
            let member = attribute.and_then(|name| outline.find(&format!("{}.{name}", definition.name)));
            member
                .filter(|member| self.has_changed((place.0, *member), Part::Header))
                .into_iter()
                .for_each(|member| self.link(place.0, Slot::Definition(member)));
            if reference.path.last().is_some_and(|name| name == READS_DOCS) && self.has_changed(place, Part::Doc) {
                self.link(place.0, Slot::Doc(place.1));
            }
        }
    }
}

fn members_by_owner(outline: &Outline) -> HashMap<usize, Vec<usize>> {
    let mut members: HashMap<_, Vec<_>> = HashMap::new();
    for (index, definition) in outline.definitions.iter().enumerate() {
        definition.owner.into_iter().for_each(|owner| members.entry(owner).or_default().push(index));
    }
    members
}

fn claimed_labels(outline: &Outline) -> HashSet<u32> {
    let references =
        outline.definitions.iter().flat_map(|definition| definition.references.iter().chain(&definition.aliases));
    let mut claimed = HashSet::from([label(PARENT)]);
    for reference in references {
        let Some(specifier) = &reference.module else { continue };
        claimed.insert(label(specifier));
        claimed.extend(reference.path.first().map(|name| label(&submodule(specifier, name))));
    }
    claimed
}
