//! Which definitions differ between two versions of a file.

use super::outline::{Definition, Handoff, Kind, Outline, Reference, TOP};

/// The part of a definition that changed, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Doc,
    Body,
    Header,
    /// Comes with `Header`, for a definition that the old version lacks.
    Existence,
}

#[derive(Default)]
pub struct Difference {
    /// By index into the new outline.
    pub changed: Vec<(usize, Part)>,
    pub old_loads: Vec<Reference>,
    pub old_handoffs: Vec<Handoff>,
    pub is_new_file: bool,
}

/// Adds the definitions that are gone to `new`, so that whatever still names them finds them.
pub fn compare(old: Option<Outline>, new: &mut Outline) -> Difference {
    let mut difference = Difference { is_new_file: old.is_none(), ..Difference::default() };
    let old = old.unwrap_or_else(|| Outline::new(new.export_prefix));
    difference.old_loads = old.loads().cloned().collect();
    let mut loads_otherwise = old.stars != new.stars;
    for (index, now) in new.definitions.iter_mut().enumerate() {
        let Some(earlier) = (index == TOP).then_some(TOP).or_else(|| old.find(&now.name)) else {
            difference.changed.extend([(index, Part::Header), (index, Part::Existence)]);
            continue;
        };
        let before = &old.definitions[earlier];
        // What an effect can see depends on where it stands among the definitions.
        loads_otherwise |= now.owner.is_none() && before.rank != now.rank;
        now.role = now.role.max(before.role);
        difference.changed.extend(parts(before, now).map(|part| (index, part)));
    }
    if loads_otherwise {
        difference.changed.push((TOP, Part::Header));
    }
    for before in old.definitions.iter().skip(1) {
        if new.find(&before.name).is_none() {
            let gone = Definition {
                name: before.name.clone(),
                kind: before.kind,
                owner: before.owner.and_then(|owner| new.find(&old.definitions[owner].name)),
                gate: before.gate.clone(),
                role: before.role,
                aliases: before.aliases.clone(),
                is_gone: true,
                ..Definition::default()
            };
            difference.changed.push((new.push(gone), Part::Header));
        }
    }
    Difference { old_handoffs: old.handoffs, ..difference }
}

/// A deleted file keeps its outline, in which everything is gone.
pub fn deleted(mut old: Outline) -> (Outline, Difference) {
    old.definitions.iter_mut().for_each(|definition| definition.is_gone = true);
    let changed = (0..old.definitions.len()).map(|index| (index, Part::Header)).collect();
    (old, Difference { changed, ..Difference::default() })
}

fn parts(before: &Definition, now: &Definition) -> impl Iterator<Item = Part> + use<> {
    let code = if (before.kind, before.header) != (now.kind, now.header) {
        Some(Part::Header)
    } else {
        (before.body != now.body).then_some(if now.kind == Kind::Function { Part::Body } else { Part::Header })
    };
    code.into_iter().chain((before.doc != now.doc).then_some(Part::Doc))
}
