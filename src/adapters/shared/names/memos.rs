//! A module loads once, and a memoised function computes once. What they ran counts for whoever may get the result.

use std::collections::{BTreeSet, HashSet};

use super::library::{Library, Place};
use super::outline::{Definition, Kind, Memory, TOP};
use super::reach::Walker;
use super::recording::{Observed, Work};
use super::web::{Changes, Slot, Web};
use crate::adapters::shared::graph::Node;

/// For each stretch, its own work and that which it inherits.
pub fn share<'a>(library: &Library, observed: &Observed, watched: &HashSet<Node>, own: &[Work<'a>]) -> Vec<Work<'a>> {
    let mut shared = own.to_vec();
    let all: BTreeSet<_> = own.iter().flat_map(|work| &work.ran).copied().collect();
    let long_lived: BTreeSet<_> =
        observed.loading.iter().chain(&observed.shared).flat_map(|stretch| &own[*stretch].ran).copied().collect();
    let memos: Vec<_> = all.iter().copied().filter(|place| remembers(library, *place, &long_lived)).collect();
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
        let is_filler = |stretch: &usize| {
            own[*stretch].ran.contains(&memo) && !(memo.1 == TOP && observed.loading.contains(stretch))
        };
        let fillers: Vec<_> = (0..own.len()).filter(is_filler).map(|stretch| &own[stretch]).collect();
        let ran: HashSet<_> = fillers.iter().flat_map(|work| &work.ran).collect();
        let place = |point: usize| {
            if let (file, Slot::Definition(index)) = web.points[point] { Some((file, index)) } else { None }
        };
        // Nothing under it was reached through a function that never ran, or through a module that had been loaded.
        let is_barred = |point| {
            place(point).is_some_and(|place| {
                place != memo
                    && (place.1 == TOP
                        || (library.definition(place).is_some_and(|step| step.kind == Kind::Function)
                            && !ran.contains(&place)))
            })
        };
        let (reached, _) = walker.walk(start, |_| false, is_barred);
        let under: Vec<_> = (0..reached.len())
            .filter(|point| reached[*point].is_some())
            .filter_map(place)
            .filter(|place| ran.contains(place))
            .collect();
        let opened: BTreeSet<_> = fillers.iter().flat_map(|work| &work.opened).copied().collect();
        let callers = callers(library, &web, (memo, start), function);
        for (stretch, work) in shared.iter_mut().enumerate() {
            if callers.as_ref().map_or_else(
                || observed.loading.contains(&stretch),
                |callers| callers.iter().any(|caller| own[stretch].ran.contains(caller)),
            ) {
                work.ran.extend(&under);
                work.opened.extend(&opened);
            }
        }
    }
    shared
}

fn remembers(library: &Library, (file, index): Place, long_lived: &BTreeSet<Place>) -> bool {
    let Some(outline) = library.outline(file) else { return false };
    let function = &outline.definitions[index];
    let outlives_case = |class: usize| {
        outline
            .find(&format!("{}.__init__", outline.definitions[class].name))
            .is_none_or(|constructor| long_lived.contains(&(file, constructor)))
    };
    index == TOP
        || function.memory == Memory::Process
        || (function.memory == Memory::Instance && function.owner.is_some_and(outlives_case))
}

/// The functions whose running shows that a stretch may have got the result. `None` if any stretch may have.
fn callers(library: &Library, web: &Web, (memo, start): (Place, usize), function: &Definition) -> Option<Vec<Place>> {
    let mut callers = vec![memo];
    // A decorator answers from its cache without entering the function, so those who name it are its callers.
    let name = function.name.rsplit('.').next().unwrap_or_default();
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
