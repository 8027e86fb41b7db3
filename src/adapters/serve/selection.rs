//! Hands a language's snapshot to the analysis, to select tests or to turn a recorder's notes into evidence.

use std::collections::BTreeSet;

use tamiz_actors::protocol::{Recording, StaticDepsParams};

use super::language::Language;
use super::snapshot::Snapshot;
use crate::analysis::recordings::{self, Fingerprints, Observed, Surroundings};
use crate::analysis::select::{Progress, Selection, select};
use crate::analysis::symbols::compare::Earlier;
use crate::analysis::symbols::resolve::Program;
use crate::analysis::symbols::store::{Summaries, SummaryStore};
use crate::repo::Repo;

/// What an adapter keeps between the rounds of one selection.
#[derive(Default)]
pub struct Rounds {
    summaries: Summaries,
    progress: Progress,
}

pub fn answer<L: Language>(
    repo: &Repo,
    snapshot: &Snapshot,
    rounds: &mut Rounds,
    earlier: Earlier,
    params: &StaticDepsParams,
) -> Selection {
    let has_independent_cases = !params.recordings.is_empty() && L::has_independent_cases(repo);
    let surroundings = surroundings::<L>(repo, has_independent_cases);
    let Rounds { summaries, progress } = rounds;
    let Selection { mut deps, proven } = with_program::<L, _>(repo, snapshot, summaries, |program| {
        select(program, progress, earlier, params, &surroundings)
    });
    deps.components.clone_from(&snapshot.components);
    let folders = snapshot.components.iter().map(String::as_str).filter(|folder| *folder != ".").chain([""]);
    deps.environment = params.report_environment.then(|| environment(folders.map(|folder| L::toolchain(repo, folder))));
    Selection { deps, proven }
}

pub fn record<L: Language>(repo: &Repo, snapshot: &Snapshot, observed: Observed) -> Option<Recording> {
    with_program::<L, _>(repo, snapshot, &Summaries::default(), |program| {
        recordings::record(program.store, observed, &surroundings::<L>(repo, false))
    })
}

fn surroundings<L: Language>(repo: &Repo, has_independent_cases: bool) -> Surroundings<'_> {
    Surroundings {
        installed: Fingerprints::new(|folder| environment([L::installed(repo, folder)])),
        without_versions: Fingerprints::new(|folder| L::without_versions(repo, folder).map(|text| environment([text]))),
        without_metadata: Fingerprints::new(|path| L::without_metadata(repo, path).map(|text| environment([text]))),
        has_independent_cases,
    }
}

fn with_program<L: Language, T>(
    repo: &Repo,
    snapshot: &Snapshot,
    loaded: &Summaries,
    act: impl FnOnce(Program) -> T,
) -> T {
    let store = SummaryStore::new(repo, &snapshot.graph, &L::SYNTAX, loaded);
    let result = act(Program { store: &store, resolver: L::RESOLVER, earlier: None });
    store.save();
    result
}

/// A fingerprint of the tools and packages that run the tests of some folders.
fn environment(installed: impl IntoIterator<Item = String>) -> String {
    let texts: BTreeSet<_> = installed.into_iter().map(|text| *blake3::hash(text.as_bytes()).as_bytes()).collect();
    blake3::hash(&Vec::from_iter(texts).concat()).to_hex()[..20].into()
}
