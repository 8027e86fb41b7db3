//! Answers `static-deps` from a snapshot: by names where it can, by files where it must, and then by evidence.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tamiz_actors::protocol::{StaticDeps, StaticDepsParams};

use super::Language;
use super::snapshot::Snapshot;
use crate::analysis::recordings::EvidenceChecker;
use crate::analysis::symbols::{self, Narrowed};
use crate::repo::Repo;

pub fn answer<L: Language>(repo: &Repo, snapshot: &Snapshot, params: &StaticDepsParams) -> StaticDeps {
    let (graph, syntax) = (&snapshot.graph, &L::SYNTAX);
    let comparable =
        params.changed_files.iter().map(String::as_str).filter(|path| params.by_name && (syntax.reads)(path));
    let narrowed = symbols::narrow(repo, graph, syntax, &repo.earlier_texts(comparable));
    let mut deps = if params.recordings.is_empty() {
        let mut deps = graph.propagate(params, &narrowed.compared, &narrowed.files);
        deps.edges.extend(narrowed.edges().into_values());
        deps
    } else {
        with_evidence::<L>(repo, snapshot, params, &narrowed)
    };
    deps.candidates = BTreeSet::from_iter(deps.edges.iter().map(|edge| edge.from.clone())).into_iter().collect();
    deps.unreached.clone_from(&narrowed.unreached);
    deps.components.clone_from(&snapshot.components);
    let folders = snapshot.components.iter().map(String::as_str).filter(|folder| *folder != ".").chain([""]);
    deps.environment = params.report_environment.then(|| environment::<L>(repo, folders));
    deps
}

/// Evidence may overrule names, the edges of data that it saw being opened, and what is merely suspected of reading or
/// starting a file in which only the bodies of functions changed. All other edges stand.
fn with_evidence<L: Language>(
    repo: &Repo,
    snapshot: &Snapshot,
    params: &StaticDepsParams,
    narrowed: &Narrowed,
) -> StaticDeps {
    let graph = &snapshot.graph;
    let installed = |folder: &str| environment::<L>(repo, [folder]);
    let judge = EvidenceChecker::new(repo, &L::SYNTAX, narrowed, params, &installed);
    let spread = |changed_files: Vec<String>, affected: &[_], partial: &_| {
        let (most_causes, report_reached, affected) = (params.most_causes, params.report_reached, affected.to_vec());
        let params = StaticDepsParams { changed_files, affected, most_causes, report_reached, ..Default::default() };
        graph.propagate(&params, &narrowed.compared, partial)
    };
    let opened = judge.opened();
    let keeps_shape = |path: &String| {
        narrowed.compared.contains(path)
            && graph.find(path).is_some_and(|file| !narrowed.files_beyond_bodies.contains_key(&file))
    };
    let (data, others): (Vec<_>, Vec<_>) = params.changed_files.iter().cloned().partition(|path| opened.contains(path));
    let (bodies, others) = others.into_iter().partition(keeps_shape);
    let mut deps = spread(others, &params.affected, &narrowed.files_beyond_bodies);
    let (of_data, of_bodies) = (spread(data, &[], &BTreeMap::new()), spread(bodies, &[], &narrowed.files));

    let opaque = of_bodies.edges.iter().map(|edge| edge.from.clone()).collect();
    let mut amendable = narrowed.edges();
    for more in [of_data, of_bodies] {
        more.edges.into_iter().for_each(|edge| _ = amendable.entry(edge.from.clone()).or_insert(edge));
        deps.reached.extend(more.reached);
        deps.analysed.extend(more.analysed);
        deps.unresolved.extend(more.unresolved);
    }
    let known: HashSet<_> = snapshot.tests().into_iter().map(|test| test.node_id).collect();
    judge.amend(&mut amendable, &opaque, |id| known.contains(id));
    deps.edges.extend(amendable.into_values());
    deps
}

/// A fingerprint of the tools and packages that run the tests of these folders.
pub fn environment<'a, L: Language>(repo: &Repo, folders: impl IntoIterator<Item = &'a str>) -> String {
    let texts: BTreeSet<_> =
        folders.into_iter().map(|folder| *blake3::hash(L::installed(repo, folder).as_bytes()).as_bytes()).collect();
    blake3::hash(&Vec::from_iter(texts).concat()).to_hex()[..20].into()
}
