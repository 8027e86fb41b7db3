//! A module loads once, and a memoised function computes once. What they ran counts for whoever may get the result.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::observed::{Code, Observed, Work, last_name};
use crate::analysis::files::{Node, NodeSet};
use crate::analysis::symbols::effects::Effects;
use crate::analysis::symbols::graph::{Part, Symbol, SymbolGraph};
use crate::analysis::symbols::linker::link;
use crate::analysis::symbols::resolve::Program;
use crate::analysis::symbols::summary::{EdgeKind, Kind, NameId};

/// Where a function keeps a result for later callers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    #[default]
    None,
    Instance,
    Process,
}

/// What a function's code shows of how it keeps and gets results.
#[derive(Default)]
pub struct Habits {
    pub memory: Memory,
    /// A decorator remembers its results, so a caller may not enter it at all.
    pub is_cached: bool,
    pub calls_argument: bool,
    /// The methods that it calls on its parameters, other than its own object.
    pub calls_on_arguments: Vec<String>,
    /// The names of the attributes that it takes from anything.
    pub attributes: HashSet<String>,
}

/// The code that the run saw, and what depends on what within it.
struct Watched<'a> {
    graph: SymbolGraph,
    used: FxHashMap<Symbol, Vec<Symbol>>,
    /// Each definition, with its kind.
    definitions: FxHashMap<Symbol, (Code<'a>, Kind)>,
    habits: HashMap<Node, HashMap<String, Habits>>,
}

/// For each stretch, its own work and that which it inherits.
pub fn share<'a>(
    program: Program<'a>,
    habits: fn(&str) -> HashMap<String, Habits>,
    observed: &Observed,
    files: &NodeSet,
    own: &[Work<'a>],
) -> Vec<Work<'a>> {
    let (watched, mut shared) = (Watched::new(program, habits, files), own.to_vec());
    let remembers = |code: &Code| code.1.is_none() || watched.habits(*code).is_some_and(|it| it.memory != Memory::None);
    for memo in own.iter().flat_map(|work| &work.ran).copied().filter(remembers).collect::<BTreeSet<_>>() {
        let callers = watched.callers(memo);
        let is_of_instance = watched.habits(memo).is_some_and(|habits| habits.memory == Memory::Instance);
        let class = memo.1.and_then(|name| name.rsplit_once('.')).filter(|_| is_of_instance);
        let circles = match class {
            Some((class, _)) => sharers(observed, own, (memo.0, Some(&format!("{class}.__init__")))),
            None => vec![(0..own.len()).collect()],
        };
        for circle in circles {
            let is_filler = |stretch: &&usize| {
                let keeps_module = || {
                    program
                        .graph()
                        .path(memo.0)
                        .is_some_and(|path| observed.stretches[**stretch].modules.contains(path))
                };
                own[**stretch].ran.contains(&memo)
                    && (memo.1.is_some() || (keeps_module() && !observed.loading.contains(stretch)))
            };
            let fillers: Vec<_> = circle.iter().filter(is_filler).map(|stretch| &own[*stretch]).collect();
            if fillers.is_empty() {
                continue;
            }
            let under = watched.run_under(memo, &fillers.iter().flat_map(|work| &work.ran).copied().collect());
            let openers = fillers.iter().flat_map(|work| &work.openers);
            let opened: BTreeSet<_> = openers.filter(|(opener, _)| *opener == memo).map(|(_, path)| *path).collect();
            let calls = |stretch: &usize, callers: &[Code]| {
                !observed.loading.contains(stretch) && callers.iter().any(|caller| own[*stretch].ran.contains(caller))
            };
            let heirs = match &callers {
                Some(callers) => circle.into_iter().filter(|stretch| calls(stretch, callers)).collect(),
                None => observed.loading.clone(),
            };
            for heir in heirs {
                shared[heir].ran.extend(&under);
                shared[heir].opened.extend(&opened);
            }
        }
    }
    shared
}

fn symbol((file, name): Code) -> Symbol {
    name.map_or(Part::Effects, |name| Part::Definition(NameId::of(name))).of(file)
}

impl<'a> Watched<'a> {
    fn new(program: Program<'a>, habits: fn(&str) -> HashMap<String, Habits>, files: &NodeSet) -> Self {
        let (graph, store) = (link(&Effects::new(program), files), program.store);
        let mut used: FxHashMap<_, Vec<_>> = FxHashMap::default();
        graph.edges().for_each(|edge| used.entry(edge.from).or_default().push(edge.to));
        let mut definitions = FxHashMap::default();
        for (file, summary) in files.iter().filter_map(|file| Some((file, store.get(file)?))) {
            for (name, definition) in &summary.definitions {
                let code = (file, Some(name.as_str()));
                definitions.insert(symbol(code), (code, definition.kind));
            }
        }
        let read = |file| Some((file, habits(&store.repo.read_unnoted(store.graph.path(file)?)?)));
        Self { graph, used, definitions, habits: files.iter().filter_map(read).collect() }
    }

    fn habits(&self, (file, name): Code) -> Option<&Habits> {
        self.habits.get(&file)?.get(name?)
    }

    /// Of the functions that the fillers ran, those that the memo can reach through such functions.
    fn run_under(&self, memo: Code<'a>, ran: &HashSet<Code<'a>>) -> Vec<Code<'a>> {
        let mut roots = vec![symbol(memo)];
        if self.habits(memo).is_some_and(|habits| habits.calls_argument) {
            // Whoever calls it may have passed it anything that they name.
            roots.extend(
                self.naming(memo).into_iter().filter(|(code, _)| ran.contains(code)).map(|(code, _)| symbol(code)),
            );
        }
        // An argument may be an object of any class, so for a method that is called on one the name is enough.
        let by_name = self.reach(memo, &roots, ran);
        let calls = by_name.iter().filter_map(|code| self.habits(*code)).flat_map(|habits| &habits.calls_on_arguments);
        let called: HashSet<_> = calls.map(String::as_str).collect();
        let is_called =
            |code: &&Code| code.1.is_some_and(|name| name.contains('.') && called.contains(last_name(name)));
        roots.extend(ran.iter().filter(is_called).map(|code| symbol(*code)));
        self.reach(memo, &roots, ran)
    }

    fn reach(&self, memo: Code<'a>, roots: &[Symbol], ran: &HashSet<Code<'a>>) -> Vec<Code<'a>> {
        let (mut reached, mut seen, mut pending) = (vec![memo], FxHashSet::default(), roots.to_vec());
        while let Some(next) = pending.pop() {
            let function =
                self.definitions.get(&next).filter(|(_, kind)| *kind == Kind::Function).map(|(code, _)| code);
            // Another module's loading is a memo of its own.
            let is_idle =
                function.map_or(next.part == Part::Effects && next != symbol(memo), |code| !ran.contains(code));
            if !is_idle && seen.insert(next) {
                reached.extend(function);
                pending.extend(self.used.get(&next).into_iter().flatten());
            }
        }
        reached
    }

    /// The definitions that name a function: directly, through aliases or, if it is a method, as an attribute.
    fn naming(&self, function: Code<'a>) -> Vec<(Code<'a>, Kind)> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![symbol(function)]);
        while let Some(next) = pending.pop() {
            let edges =
                self.graph.users(next).iter().filter(|edge| edge.kind != EdgeKind::Holds && seen.insert(edge.from));
            for (code, kind) in edges.filter_map(|edge| self.definitions.get(&edge.from)) {
                if *kind == Kind::Alias { pending.push(symbol(*code)) } else { found.push((*code, *kind)) }
            }
        }
        let method = function.1.and_then(|name| name.rsplit_once('.')).map(|(_, method)| method);
        let takes =
            |code: Code| method.zip(self.habits(code)).is_some_and(|(name, habits)| habits.attributes.contains(name));
        found.extend(self.definitions.values().filter(|(code, _)| method.is_some() && takes(*code)));
        found
    }

    /// The functions whose running shows that a stretch may have got the result. `None` if any stretch may have.
    fn callers(&self, memo: Code<'a>) -> Option<Vec<Code<'a>>> {
        // A decorator answers from its cache without entering the function, so those who name it are its callers.
        let naming = if self.habits(memo)?.is_cached { self.naming(memo) } else { Vec::new() };
        // One that is no function keeps it under another name, such as an attribute of a class.
        naming.into_iter().map(|(code, kind)| (kind == Kind::Function).then_some(code)).chain([Some(memo)]).collect()
    }
}

/// The sets of stretches that may share an instance of a class: those that make none themselves, and the users of
/// each shared fixture that makes one.
fn sharers(observed: &Observed, own: &[Work], constructor: Code) -> Vec<BTreeSet<usize>> {
    let constructs = |stretch: &usize| own[*stretch].ran.contains(&constructor);
    let mut circles: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for case in &observed.cases {
        let fixtures =
            case.stretches.iter().filter(|stretch| observed.shared.contains(stretch) && constructs(stretch)).map(Some);
        for key in fixtures.chain((!case.stretches.iter().any(constructs)).then_some(None)) {
            circles.entry(key).or_default().extend(case.stretches.iter().chain(&observed.loading));
        }
    }
    circles.into_values().collect()
}
