//! The three levels of selection, in order: by names where files can be compared, by files for the rest, and then by
//! what recorded runs showed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tamiz_actors::internal::Patterns;
use tamiz_actors::protocol::{Edge, LoadCheck, StaticDeps, StaticDepsParams};

use super::chain::DependencyChain;
use super::files::Node;
use super::files::file_graph::FileGraph;
use super::files::walk::Walk;
use super::recordings::{Change, EvidenceChecker, Surroundings};
use super::sources::Sources;
use super::symbols::compare::{Difference, Earlier, compare_all};
use super::symbols::effects::Effects;
use super::symbols::linker::Linked;
use super::symbols::propagate::{HolderWalk, Propagator};
use super::symbols::resolve::Program;
use super::symbols::store;
use super::symbols::summary::Syntax;
use crate::repo::{Repo, paths};

/// A host needs only a few tests to choose the cheapest from.
const MOST_LOADERS: usize = 50;

pub struct Selection {
    pub deps: StaticDeps,
    /// The tests whose traces show that the change cannot get to them through another language.
    pub proven: BTreeSet<String>,
}

/// What one round of a selection leaves for the next.
#[derive(Default)]
pub struct Progress {
    linked: Option<Linked>,
    holder_walk: HolderWalk,
}

/// A changed file, where the walk through the file graph starts.
enum Start {
    File(String),
    /// Names or evidence judge its other users, so only those that read its text are followed.
    Text(String),
}

/// Reads both versions of the changed files, for `select`.
pub fn read_change(repo: &Repo, syntax: &Syntax, params: &StaticDepsParams) -> Earlier {
    let comparable = params.changed_files.iter().filter(|path| params.by_name && (syntax.reads)(path));
    let paths = Vec::from_iter(comparable.map(String::as_str));
    let earlier = || Earlier::new(syntax, repo.earlier_texts(paths.iter().copied()));
    rayon::join(earlier, || store::cache_summaries(repo, syntax, &paths)).0
}

pub fn select(
    program: Program,
    Progress { linked, holder_walk }: &mut Progress,
    mut earlier: Earlier,
    params: &StaticDepsParams,
    surroundings: &Surroundings,
) -> Selection {
    let (store, graph, effects) = (program.store, program.graph(), Effects::new(program));
    let (mut differences, mut sources) = (compare_all(&effects, &mut earlier), Sources::new(&effects, params));
    let before = earlier.texts;
    if params.recordings.is_empty() && is_read_by_every_importer(graph, &sources, &differences) {
        differences.retain(|_, difference| difference.is_layout_only());
        sources.by_name = false;
    }
    let (evidence, mut propagator) =
        (EvidenceChecker::new(&effects, params, surroundings), Propagator::new(&effects, linked));
    let discounted = [&params.exclude, &params.quarantine].map(|globs| Patterns::new(globs).unwrap_or_default());
    let counts = |test: &str| !discounted.iter().any(|patterns| patterns.matches_test(test, test));
    let mut by_name = propagator.changes(&differences, evidence.is_empty(), counts);

    let compared = |path: &str| graph.find(path).filter(|file| differences.contains_key(file));
    let starts = |changed: &[&String]| {
        let start = |path: &&String| match compared(path).is_some() || evidence.is_judged_manifest(path) {
            true => Start::Text((*path).clone()),
            false => Start::File((*path).clone()),
        };
        Vec::from_iter(changed.iter().map(start))
    };
    let mut by_file = |starts: Vec<Start>, affected: &[_], partial: &BTreeMap<Node, DependencyChain>| {
        let mut walk = Walk::new(graph, params, &sources);
        for start in &starts {
            match start {
                Start::File(path) => walk.start_at_file(path),
                Start::Text(path) => walk.start_at_text(path),
            }
        }
        partial.iter().for_each(|(file, chain)| walk.start_at_part(*file, chain.clone()));
        affected.iter().for_each(|affected| walk.start_at_affected(affected));
        // Evidence can spare what a walk finds, and then a later one must find it again. Later rounds have no evidence,
        // and leave out the same proven tests each time.
        let (shares_walk, mut own) = (params.only_news && evidence.is_empty(), HolderWalk::default());
        finish(walk, &sources, &mut propagator, if shares_walk { &mut *holder_walk } else { &mut own })
    };
    let mut edges: BTreeMap<_, _> = by_name.tests.iter().map(|(id, chain)| (id.clone(), chain.to_test(id))).collect();
    let mut proven = BTreeSet::new();
    let mut deps;
    if evidence.is_empty() {
        deps = by_file(starts(&Vec::from_iter(&params.changed_files)), &params.affected, &by_name.files);
    } else {
        // A recorder sees who runs or reads source code. It does not see who lists a folder, or reads data from C.
        let is_edited_code =
            |path: &&String| compared(path).is_some() && before[*path].is_some() && store.repo.has(path);
        let (of_code, others): (Vec<_>, Vec<_>) = params.changed_files.iter().partition(is_edited_code);
        deps = by_file(starts(&others), &params.affected, &BTreeMap::new());
        let by_code = by_file(starts(&of_code), &[], &by_name.files);
        let naming: HashSet<_> = by_code.edges.iter().map(|edge| edge.from.clone()).collect();
        by_code.edges.into_iter().for_each(|edge| _ = edges.entry(edge.from.clone()).or_insert(edge));
        deps.reached.extend(by_code.reached);
        for manifest in others.iter().filter(|path| evidence.is_judged_manifest(path)) {
            let by_manifest = by_file(vec![Start::File((*manifest).clone())], &[], &BTreeMap::new());
            deps.reached.extend(by_manifest.reached);
            let tests = by_manifest.edges.iter().map(|edge| &edge.from);
            let tests = tests.filter(|test| counts(test) && graph.run_of(test).is_some());
            by_name.load_checks.extend(manifest_check(store.repo, manifest, tests));
            for edge in by_manifest.edges {
                match evidence.lapses_with(&edge.from, manifest) {
                    true => _ = edges.entry(edge.from.clone()).or_insert(edge),
                    false => deps.edges.push(edge),
                }
            }
        }
        // These are judged even if they have no edge yet, since another adapter may go on to give them one.
        proven = evidence.tests_that_trace(&others);
        let guesses = deps.edges.extract_if(.., |edge| proven.contains(&edge.from));
        guesses
            .chain(proven.iter().map(|id| Edge::new(id, "")))
            .for_each(|it| _ = edges.entry(it.from.clone()).or_insert(it));
        let (paths, unproven) = (&params.changed_files, &by_name.unproven);
        let mut readers = |paths: &[&String]| {
            by_file(starts(paths), &[], &BTreeMap::new()).edges.into_iter().map(|it| (it.from, it.to)).collect()
        };
        let data = &evidence.compare_data(&edges, &mut readers);
        let change = Change { paths, before: &before, differences: &differences, unproven, naming: &naming, data };
        deps.warnings.extend(evidence.amend(&mut edges, &change, &mut propagator));
        proven.retain(|id| !edges.contains_key(id));
        edges.retain(|_, edge| !edge.to.is_empty());
    }
    deps.edges.extend(edges.into_values());

    (deps.analysed, deps.unresolved) = params.changed_files.iter().cloned().partition(|path| graph.accounts_for(path));
    let unparsed = params.changed_files.iter().filter(|path| graph.unparsed.contains(*path));
    deps.warnings
        .extend(unparsed.map(|path| format!("{path} does not parse, so it is taken to depend on its whole package")));
    let selected: BTreeSet<_> = deps.edges.iter().map(|edge| edge.from.clone()).collect();
    for mut check in by_name.load_checks {
        check.tests.sort_by_key(|test| !selected.contains(test));
        check.tests.truncate(MOST_LOADERS);
        deps.load_checks.push(check);
    }
    let deps = StaticDeps { candidates: selected.into_iter().collect(), unreached: by_name.unreached, ..deps };
    Selection { deps, proven }
}

/// The runner's parser may refuse a manifest that tamiz's accepts, which any test of its project shows.
fn manifest_check<'a>(repo: &Repo, manifest: &str, tests: impl Iterator<Item = &'a String>) -> Option<LoadCheck> {
    let (folder, name) = (paths::parent(manifest), paths::name(manifest));
    let is_own = |test: &&String| paths::upwards(paths::parent(test)).find(|it| repo.has_in(it, name)) == Some(folder);
    let tests = Vec::from_iter(tests.filter(is_own).cloned());
    (!tests.is_empty()).then(|| LoadCheck { module: manifest.into(), cause: manifest.into(), tests })
}

/// Whether each test that imports a changed file also depends on the very text of one. Names could then spare none, and
/// the symbol graph need not be made.
fn is_read_by_every_importer<'a>(
    graph: &'a FileGraph,
    sources: &Sources<'a>,
    differences: &BTreeMap<Node, Difference>,
) -> bool {
    let params = StaticDepsParams { most_causes: Some(1), ..Default::default() };
    let mut walk = Walk::new(graph, &params, sources);
    differences.keys().filter_map(|file| graph.path(*file)).for_each(|path| walk.start_at_text(path));
    walk.run();
    let readers: HashSet<_> = walk.deps.edges.iter().map(|edge| edge.from.as_str()).collect();
    let importers = graph.with_importers(differences.keys().copied().filter(|_| !readers.is_empty()));
    let mut tests = importers.iter().flat_map(|node| graph.tests(node)).peekable();
    tests.peek().is_some() && tests.all(|test| readers.contains(test))
}

/// Takes turns between the two graphs: a path leads to the definitions that hold it, and those to further files.
fn finish<'a>(
    mut walk: Walk<'a, '_>,
    sources: &Sources<'a>,
    propagator: &mut Propagator,
    holder_walk: &mut HolderWalk,
) -> StaticDeps {
    loop {
        let mut holders = BTreeMap::new();
        for (literal, chain) in walk.run() {
            sources
                .holders(literal)
                .into_iter()
                .flatten()
                .for_each(|it| _ = holders.entry(it).or_insert(chain.clone()));
        }
        if holders.is_empty() {
            return walk.deps;
        }
        let affected = propagator.holders(holders, holder_walk);
        walk.deps.edges.extend(affected.tests.iter().map(|(id, chain)| chain.to_test(id)));
        affected.files.into_iter().for_each(|(file, chain)| walk.start_at_part(file, chain));
    }
}
