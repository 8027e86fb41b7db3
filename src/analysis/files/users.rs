//! What depends on a file other than by importing it, and whether that is all.

use rustc_hash::FxHashSet;
use tamiz_actors::protocol::{Affected, AffectedKind};

use super::file_graph::FileGraph;
use super::mentions::Hit;
use super::node::Node;
use crate::repo::paths;

/// The name of a program whose real name is not known.
pub const ANY_PROGRAM: &str = "*";

impl FileGraph {
    pub(super) fn users(&self, node: Node) -> impl Iterator<Item = Hit<'_>> {
        let naming = self.path(node).into_iter().flat_map(|path| self.mentions.hits(path));
        let starting = self.programs(node).flat_map(|program| self.mentions.starters(program));
        self.direct_users(node).map(Hit::from).chain(naming).chain(starting)
    }

    /// The file's own node or, if it has none, the code that names it.
    pub(super) fn first_users(&self, path: &str) -> Vec<Hit<'_>> {
        self.find(path).map_or_else(|| self.mentions.hits(path), |node| vec![node.into()])
    }

    pub(super) fn first_affected(&self, affected: &Affected) -> Vec<Hit<'_>> {
        match affected.kind {
            AffectedKind::Component => {
                let folder = if affected.path == "." { "" } else { &affected.path };
                let is_own = |path: &&str| {
                    self.mentions.component_of(paths::parent(path)).is_none_or(|nearest| nearest.len() <= folder.len())
                };
                let members = self.members.iter().filter(|(component, _)| component == folder).map(|(_, node)| *node);
                let files = self.mentions.repo.below(folder).filter(is_own).filter_map(|path| self.find(path));
                members.chain(files).map(Hit::from).collect()
            }
            AffectedKind::File if affected.programs.iter().any(|name| name == ANY_PROGRAM) => self
                .mentions
                .all_starters()
                .into_iter()
                .map(Hit::from)
                .chain(self.first_users(&affected.path))
                .collect(),
            AffectedKind::File => {
                let starters = affected.programs.iter().flat_map(|program| self.mentions.starters(program));
                starters.chain(self.first_users(&affected.path)).collect()
            }
            _ => {
                let files = self.mentions.repo.glob(&format!("**/{}", affected.path.trim_start_matches('/')));
                let users = files.into_iter().flat_map(|path| self.first_users(path));
                users.chain(self.mentions.all_starters().into_iter().map(Hit::from)).collect()
            }
        }
    }

    /// Whether the file's whole effect is known: it was analysed, or a test surely uses it.
    pub fn accounts_for(&self, path: &str) -> bool {
        let own = self.find(path);
        // Source code among fixtures is mostly read as data, in ways that no import shows.
        if own.is_some_and(|node| self.is_analysed(node)) && !paths::is_fixture(path) {
            return true;
        }
        let mut pending: Vec<_> =
            self.mentions.hits(path).iter().filter(|hit| hit.is_firm).map(|hit| hit.user).collect();
        if let Some(node) = own {
            if self.tests(node).next().is_some() {
                return true;
            }
            pending.extend(self.direct_users(node).chain(self.importers(node)));
        }
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop() {
            if self.tests(node).next().is_some() {
                return true;
            }
            if seen.insert(node) {
                pending.extend(self.users(node).map(|hit| hit.user).chain(self.importers(node)));
            }
        }
        false
    }
}
