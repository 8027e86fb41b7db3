//! A language's tests and graph, kept for as long as all that they were made from stays the same.
//!
//! That is the list of files, the facts of each source, and the content of whatever else was read. Most edits to a
//! function leave its file's facts as they were, so a warm run parses the edited files and no others.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tamiz_actors::protocol::{Role, TestItem};

use super::{Change, Language};
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::{assets, scripts, tools};
use crate::repo::{Inputs, Listings, Repo, cache, list, paths};

/// What a snapshot was made from. It is stored first, so that the rest of an outdated one need not be decoded.
#[derive(Default, Serialize, Deserialize)]
struct Origin {
    /// A fingerprint of the changes that shaped the graph.
    change: u64,
    listing: u64,
    listings: Listings,
    #[serde(with = "cache::as_bytes")]
    versions: Vec<u64>,
    inputs: Inputs,
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(skip)]
    origin: Origin,
    /// For each test: its id, kind, file, component and group, each ended by NUL.
    tests: String,
    /// The entries that are no tests, as JSON.
    others: String,
    pub components: Vec<String>,
    pub graph: FileGraph,
}

/// The graph of an ordinary change has a file of its own, so that an unusual one does not displace it. Nor does the
/// graph that follows the runners' lists.
fn file_name(language: &str, repo: &Repo, change: &Change) -> String {
    let changed = if change.files.is_empty() { "" } else { "-changed" };
    format!("{language}-graph{changed}{}", if repo.listings.is_empty() { "" } else { "-listed" })
}

fn fingerprint(repo: &Repo, change: &Change) -> u64 {
    let versions: Vec<_> =
        change.iter().map(|path| (path, repo.version(path), change.declared_inert.contains(path))).collect();
    if versions.is_empty() { 0 } else { cache::digest(format!("{versions:?} {}", repo.basis()).as_bytes()) }
}

impl Snapshot {
    #[tracing::instrument(skip_all)]
    pub fn link<L: Language>(name: &str, repo: &Repo, language: &L, change: &Change) -> Self {
        let with_deleted = repo.with_files(change.iter().filter(|path| !repo.has(path)));
        let mut graph = Graph::new(&with_deleted, &language.components());
        language.link(&with_deleted, change, &mut graph);
        assets::link(repo, &mut graph);
        tools::link(&with_deleted, change.iter(), &mut graph);
        // Source that was not read may use any file.
        for path in repo.inputs().too_large.iter().filter(|path| paths::is_code(path)) {
            let user = graph.file(path);
            with_deleted.files().filter(|used| used != path).for_each(|used| graph.uses_file(user, used));
        }
        let fields = |test: TestItem| {
            [
                test.node_id,
                test.suite_kind,
                test.file,
                test.component.unwrap_or_default(),
                test.group.unwrap_or_default(),
            ]
        };
        let (tests, others): (Vec<_>, Vec<_>) = language.tests().into_iter().partition(|test| test.role == Role::Test);
        let origin = Origin {
            change: fingerprint(repo, change),
            listing: repo.listing_digest(),
            listings: (*repo.listings).clone(),
            versions: repo.versions().collect(),
            inputs: repo.inputs(),
        };
        let snapshot = Self {
            origin,
            others: serde_json::to_string(&others).unwrap_or_default(),
            tests: tests.into_iter().flat_map(fields).map(|field| field.replace('\0', "") + "\0").collect(),
            components: language.components().into_iter().map(|folder| paths::or_dot(folder).into()).collect(),
            graph: graph.into(),
        };
        if L::IS_CACHED {
            cache::write(&repo.root, &file_name(name, repo, change), &(&snapshot.origin, &snapshot));
        }
        snapshot
    }

    /// One whose tests are true, although its graph may be for another change.
    pub fn load_any<L: Language>(name: &str, repo: &Repo) -> Option<Self> {
        let unusual = Change { files: [String::new()].into(), ..Change::default() };
        [Change::default(), unusual].iter().find_map(|it| Self::read::<L>(repo, &file_name(name, repo, it), |_| true))
    }

    pub fn load<L: Language>(name: &str, repo: &Repo, change: &Change) -> Option<Self> {
        Self::read::<L>(repo, &file_name(name, repo, change), |origin| origin.change == fingerprint(repo, change))
    }

    #[tracing::instrument(name = "load", skip_all)]
    fn read<L: Language>(repo: &Repo, file: &str, is_wanted: impl Fn(&Origin) -> bool) -> Option<Self> {
        let bytes = cache::read(&repo.root, file)?;
        let (origin, rest) = postcard::take_from_bytes::<Origin>(&bytes).ok()?;
        let rest = (is_wanted(&origin) && origin.holds::<L>(repo)).then_some(rest)?;
        Some(Self { origin, ..postcard::from_bytes(rest).ok()? })
    }

    pub fn holds<L: Language>(&self, repo: &Repo) -> bool {
        self.origin.holds::<L>(repo)
    }

    /// Readies the graph for this change, if it was linked for the same.
    pub fn serves(&mut self, repo: &Repo, change: &Change) -> bool {
        self.graph.mentions.repo = repo.with_files(change.iter().filter(|path| !repo.has(path)));
        self.origin.change == fingerprint(repo, change)
    }

    pub fn tests(&self) -> Vec<TestItem> {
        let fields: Vec<_> = list::entries(&self.tests).collect();
        let optional = |field: &str| Some(field.to_owned()).filter(|field| !field.is_empty());
        let test = |[id, kind, file, component, group]: &[&str; 5]| TestItem {
            node_id: (*id).into(),
            suite_kind: (*kind).into(),
            file: (*file).into(),
            component: optional(component),
            group: optional(group),
            ..TestItem::default()
        };
        let others: Vec<_> = serde_json::from_str(&self.others).unwrap_or_default();
        fields.as_chunks().0.iter().map(test).chain(others).collect()
    }
}

impl Origin {
    fn holds<L: Language>(&self, repo: &Repo) -> bool {
        if !L::IS_CACHED || self.listing != repo.listing_digest() || self.listings != *repo.listings {
            return false;
        }
        let versions = repo.files().zip(repo.versions()).zip(&self.versions).zip(0..);
        let edited: Vec<_> =
            versions.filter(|(((_, now), then), _)| now != *then).map(|(((path, _), _), at)| (path, at)).collect();
        let has_same_facts = |(path, at): &(&str, u64)| {
            L::INDEXES.iter().chain([&assets::INDEX, &scripts::INDEX]).all(|index| {
                let known = self.inputs.facts.get(index.name()).and_then(|digests| digests.of(*at));
                known.is_none_or(|known| index.digest(repo, path) == Some(known))
            })
        };
        self.inputs.read.iter().all(|(path, version)| repo.version(path) == *version)
            && edited.par_iter().all(has_same_facts)
    }
}
