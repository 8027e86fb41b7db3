//! Imports between paths, for what a language must know before its graph is finished.

use rustc_hash::{FxHashMap, FxHashSet};

pub type Imports<'a> = FxHashMap<&'a str, Vec<&'a str>>;

pub fn reversed<'a>(edges: &Imports<'a>) -> Imports<'a> {
    let mut users = Imports::default();
    for (user, all) in edges {
        all.iter().for_each(|used| users.entry(used).or_default().push(user));
    }
    users
}

/// The paths, and all that `edges` leads to from them.
pub fn closure<'a>(mut pending: Vec<&'a str>, edges: &Imports<'a>) -> FxHashSet<&'a str> {
    let mut seen = FxHashSet::default();
    while let Some(path) = pending.pop() {
        if seen.insert(path) {
            pending.extend(edges.get(path).into_iter().flatten());
        }
    }
    seen
}
