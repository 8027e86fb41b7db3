//! The faults that an audit seeds in source code, and the edits that make them in any language.

use std::collections::HashSet;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Raise,
    Constant,
    Condition,
    DeletedLine,
    Reorder,
    RemovedDefinition,
    MovedImport,
    RemovedImport,
    Decorator,
    Default,
    BaseClass,
}

pub struct Fault {
    pub kind: FaultKind,
    pub range: Range<usize>,
    pub replacement: String,
    /// The other half of a swap or a move. It does not overlap `range`.
    second: Option<(Range<usize>, String)>,
}

impl Fault {
    pub fn new(kind: FaultKind, range: Range<usize>, replacement: impl Into<String>) -> Self {
        Self { kind, range, replacement: replacement.into(), second: None }
    }

    pub fn and(self, range: Range<usize>, replacement: impl Into<String>) -> Self {
        Self { second: Some((range, replacement.into())), ..self }
    }

    pub fn applied_to(&self, text: &str) -> String {
        let mut edits = vec![(&self.range, &self.replacement)];
        edits.extend(self.second.iter().map(|(range, replacement)| (range, replacement)));
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = text.to_owned();
        // The later edit goes first, so that it does not shift the other.
        edits.into_iter().rev().for_each(|(range, replacement)| text.replace_range(range.clone(), replacement));
        text
    }
}

/// One fault for each two neighbours that differ. `frame` gives an item what it needs to stand in another's place.
pub fn swaps(kind: FaultKind, text: &str, items: &[Range<usize>], frame: fn(&str) -> String) -> Vec<Fault> {
    let swap = |[first, second]: &[Range<usize>; 2]| {
        let (earlier, later) = (&text[first.clone()], &text[second.clone()]);
        (earlier != later).then(|| Fault::new(kind, first.clone(), frame(later)).and(second.clone(), frame(earlier)))
    };
    items.array_windows().filter_map(swap).collect()
}

/// One fault for each item of a list, which takes it out with its comma. The only item of a list stays.
pub fn removals(kind: FaultKind, items: &[Range<usize>]) -> Vec<Fault> {
    let leading = items.array_windows().map(|[item, next]| item.start..next.start);
    let last = items.last_chunk().map(|[previous, item]| previous.end..item.end);
    leading.chain(last).map(|range| Fault::new(kind, range, "")).collect()
}

/// Where two kinds make the same edit, the one that was found first stays.
pub fn distinct(mut faults: Vec<Fault>) -> Vec<Fault> {
    let mut seen = HashSet::new();
    faults.retain(|fault| seen.insert((fault.range.clone(), fault.replacement.clone(), fault.second.clone())));
    faults
}
