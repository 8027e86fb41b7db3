//! Answers `static-deps` from a snapshot: by names where it can, by files where it must, and then by evidence.

use std::collections::{BTreeSet, HashSet};

use tamiz_actors::protocol::{StaticDeps, StaticDepsParams};

use super::Language;
use super::names::{self, Judge};
use super::repo::Repo;
use super::snapshot::Snapshot;

pub fn answer<L: Language>(repo: &Repo, snapshot: &Snapshot, params: &StaticDepsParams) -> StaticDeps {
    let (graph, syntax) = (&snapshot.graph, &L::SYNTAX);
    let comparable =
        params.changed_files.iter().map(String::as_str).filter(|path| params.by_name && (syntax.reads)(path));
    let narrowed = names::narrow(repo, graph, syntax, &repo.earlier_texts(comparable));
    let installed = |folder: &str| environment::<L>(repo, [folder]);
    let judge = Judge::new(repo, syntax, &narrowed, params, &installed);
    let opened = judge.opened();

    // Evidence may overrule the edges of the files that it can see being opened, and no others.
    let (watched, others) = params.changed_files.iter().cloned().partition(|path| opened.contains(path));
    let plain = StaticDepsParams {
        most_causes: params.most_causes,
        report_reached: params.report_reached,
        ..Default::default()
    };
    let mut deps = graph.spread(
        &StaticDepsParams { changed_files: others, affected: params.affected.clone(), ..plain.clone() },
        &narrowed,
    );
    let mut amendable = narrowed.edges();
    if !params.recordings.is_empty() {
        let of_data = graph.spread(&StaticDepsParams { changed_files: watched, ..plain }, &Default::default());
        of_data.edges.into_iter().for_each(|edge| _ = amendable.entry(edge.from.clone()).or_insert(edge));
        deps.reached.extend(of_data.reached);
        deps.analysed.extend(of_data.analysed);
        deps.unresolved.extend(of_data.unresolved);
        let known: HashSet<_> = snapshot.tests().into_iter().map(|test| test.node_id).collect();
        judge.amend(&mut amendable, |id| known.contains(id));
    }
    deps.edges.extend(amendable.into_values());
    deps.candidates = BTreeSet::from_iter(deps.edges.iter().map(|edge| edge.from.clone())).into_iter().collect();
    deps.unreached.clone_from(&narrowed.unreached);
    deps.components.clone_from(&snapshot.components);
    let folders = snapshot.components.iter().map(String::as_str).filter(|folder| *folder != ".").chain([""]);
    deps.environment = params.report_environment.then(|| environment::<L>(repo, folders));
    deps
}

/// A fingerprint of the tools and packages that run the tests of these folders.
pub fn environment<'a, L: Language>(repo: &Repo, folders: impl IntoIterator<Item = &'a str>) -> String {
    let texts: BTreeSet<_> =
        folders.into_iter().map(|folder| *blake3::hash(L::installed(repo, folder).as_bytes()).as_bytes()).collect();
    blake3::hash(&Vec::from_iter(texts).concat()).to_hex()[..20].into()
}
