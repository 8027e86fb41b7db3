//! A module loads once, and a memoised function computes once. What they ran counts for whoever may get the result.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::recording::{Observed, Work, short_name};
use crate::analysis::files::graph::Node;
use crate::analysis::symbols::library::{Library, Place};
use crate::analysis::symbols::outline::{Definition, Kind, Memory, Outline, TOP};
use crate::analysis::symbols::reach::Walker;
use crate::analysis::symbols::web::{Changes, Slot, Web};

/// For each stretch, its own work and that which it inherits.
pub fn share<'a>(library: &Library, observed: &Observed, watched: &HashSet<Node>, own: &[Work<'a>]) -> Vec<Work<'a>> {
    let mut shared = own.to_vec();
    let all: BTreeSet<_> = own.iter().flat_map(|work| &work.ran).copied().collect();
    let remembers = |place: &Place| {
        let computes =
            |outline: &Outline| outline.effects > 0 || outline.handoffs.iter().any(|handoff| !handoff.is_tame);
        (place.1 == TOP && library.outline(place.0).is_some_and(computes))
            || library.definition(*place).is_some_and(|function| function.memory != Memory::None)
    };
    let memos: Vec<_> = all.iter().copied().filter(remembers).collect();
    if memos.is_empty() {
        return shared;
    }
    let (changes, roots) =
        (Changes::new(), Vec::from_iter(all.iter().map(|(file, index)| (*file, Slot::Definition(*index)))));
    let web = Web::new(library, Some(watched), &changes, &roots);
    let walker = Walker::new(&web, |_| false);
    for memo in memos {
        let (Some(start), Some(function)) = (web.index_of(memo.0, Slot::Definition(memo.1)), library.definition(memo))
        else {
            continue;
        };
        let callers = callers(library, &web, (memo, start), function);
        let class = function.owner.map(|class| (memo.0, class)).filter(|_| function.memory == Memory::Instance);
        let circles =
            class.map_or_else(|| vec![(0..own.len()).collect()], |class| sharers(library, observed, own, class));
        for circle in circles {
            let is_filler = |stretch: &&usize| {
                let keeps_module = || {
                    library.graph.path(memo.0).is_some_and(|path| observed.stretches[**stretch].modules.contains(path))
                };
                own[**stretch].ran.contains(&memo)
                    && (memo.1 != TOP || (keeps_module() && !observed.loading.contains(stretch)))
            };
            let fillers: Vec<_> = circle.iter().filter(is_filler).map(|stretch| &own[*stretch]).collect();
            if fillers.is_empty() {
                continue;
            }
            let under = run_under(library, &web, &walker, (memo, start), &fillers);
            let opened: BTreeSet<_> = fillers
                .iter()
                .flat_map(|work| &work.openers)
                .filter(|(opener, _)| *opener == memo)
                .map(|(_, path)| *path)
                .collect();
            let heirs: Vec<_> = match &callers {
                Some(callers) => circle
                    .into_iter()
                    .filter(|stretch| {
                        !observed.loading.contains(stretch)
                            && callers.iter().any(|caller| own[*stretch].ran.contains(caller))
                    })
                    .collect(),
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

/// The functions that the fillers ran and that the memo can reach through such functions.
fn run_under(
    library: &Library,
    web: &Web,
    walker: &Walker,
    (memo, start): (Place, usize),
    fillers: &[&Work],
) -> Vec<Place> {
    let ran: HashSet<_> = fillers.iter().flat_map(|work| &work.ran).collect();
    let place =
        |point: usize| if let (file, Slot::Definition(index)) = web.points[point] { Some((file, index)) } else { None };
    // Another module's loading is a memo of its own.
    let is_idle = |place: Place| {
        place.1 == TOP
            || (library.definition(place).is_some_and(|step| step.kind == Kind::Function) && !ran.contains(&place))
    };
    let point = |(file, index): Place| web.index_of(file, Slot::Definition(index));
    let function = library.definition(memo);
    // A method that keeps one object for the process often makes it from its own class.
    let own_class = function
        .filter(|function| function.memory == Memory::Process)
        .and_then(|function| point((memo.0, function.owner?)));
    let mut roots = Vec::from_iter([start].into_iter().chain(own_class));
    if let Some(function) = function.filter(|function| function.calls_argument) {
        // Whoever calls it may have passed it anything that they name.
        let calls_it = |user: &usize| {
            web.links[*user].iter().any(|link| link.to == start) || web.words(*user).contains(&short_name(function))
        };
        roots.extend(ran.iter().filter(|place| place.1 != TOP).filter_map(|place| point(**place)).filter(calls_it));
    }
    let reach = |roots: &[usize]| {
        let (steps, _) = walker.walk(roots, |_| false, |point| point != start && place(point).is_some_and(is_idle));
        let reached = (0..steps.len()).filter(|point| steps[*point].is_some());
        reached.filter(|point| place(*point).is_some_and(|place| ran.contains(&place))).collect::<Vec<_>>()
    };
    let by_name: Vec<_> = reach(&roots).into_iter().filter_map(place).collect();
    if !function.is_some_and(|memo| memo.takes_arguments) {
        return by_name;
    }
    // An argument may be an object of any class, so for a method that is called on one the name is enough.
    let functions = by_name.into_iter().filter_map(|place| library.definition(place));
    let called: HashSet<_> = functions.flat_map(|function| &function.calls_on_arguments).map(String::as_str).collect();
    let is_called = |method: &Definition| method.owner.is_some() && called.contains(short_name(method));
    let methods = ran.iter().filter(|place| library.definition(***place).is_some_and(is_called));
    roots.extend(methods.filter_map(|place| point(**place)));
    reach(&roots).into_iter().filter_map(place).collect()
}

/// The sets of stretches that may share an instance of a class: those that make none themselves, and the users of
/// each shared fixture that makes one.
fn sharers(library: &Library, observed: &Observed, own: &[Work], (file, class): Place) -> Vec<BTreeSet<usize>> {
    let constructor = library
        .outline(file)
        .and_then(|outline| outline.find(&format!("{}.__init__", outline.definitions[class].name)));
    let constructs =
        |stretch: &usize| constructor.is_some_and(|constructor| own[*stretch].ran.contains(&(file, constructor)));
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

/// The functions whose running shows that a stretch may have got the result. `None` if any stretch may have.
fn callers(library: &Library, web: &Web, (memo, start): (Place, usize), function: &Definition) -> Option<Vec<Place>> {
    let mut callers = vec![memo];
    // A decorator answers from its cache without entering the function, so those who name it are its callers.
    let name = short_name(function);
    for (point, (file, slot)) in web.points.iter().enumerate().filter(|_| function.is_cached) {
        let Slot::Definition(index) = *slot else { continue };
        let is_linked = web.links[point].iter().any(|link| link.to == start && link.gate.is_none());
        match library.definition((*file, index)).map(|user| user.kind) {
            Some(Kind::Function) if is_linked || (function.owner.is_some() && web.words(point).contains(&name)) => {
                callers.push((*file, index))
            }
            // It is also kept under another name, such as an attribute of a class.
            Some(Kind::Value | Kind::Class) if is_linked && index != TOP && function.owner != Some(index) => {
                return None;
            }
            _ => {}
        }
    }
    (memo.1 != TOP).then_some(callers)
}
