//! The three levels of selection, in order: by names where files can be compared, by files for the rest, and then by
//! what recorded runs showed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tamiz_actors::protocol::{StaticDeps, StaticDepsParams};

use super::files::Node;
use super::files::file_graph::FileGraph;
use super::recordings::{EvidenceChecker, Surroundings};
use super::symbols::compare::{Difference, compare_all};
use super::symbols::effects::Effects;
use super::symbols::propagate::propagate;
use super::symbols::resolve::Program;

/// A host needs only a few tests to choose the cheapest from.
const MOST_LOADERS: usize = 50;

pub fn select(program: Program, params: &StaticDepsParams, surroundings: &Surroundings) -> StaticDeps {
    let (store, graph) = (program.store, program.graph());
    let comparable = params.changed_files.iter().filter(|path| params.by_name && (store.syntax.reads)(path));
    let before = store.repo.earlier_texts(comparable.map(String::as_str));
    let mut differences = compare_all(&Effects::new(program), &before);
    if params.recordings.is_empty() && is_read_by_every_importer(graph, &differences) {
        differences.retain(|_, difference| difference.is_layout_only());
    }
    let evidence = EvidenceChecker::new(store, &differences, &before, params, surroundings);
    let entered = evidence.entered_files();
    let by_name = propagate(program, &differences, |file| entered.contains(&file));

    let compared = paths_of(graph, &differences);
    let by_file = |changed_files, affected: &[_], partial| {
        let (most_causes, report_reached, affected) = (params.most_causes, params.report_reached, affected.to_vec());
        let params = StaticDepsParams { changed_files, affected, most_causes, report_reached, ..Default::default() };
        graph.propagate(&params, &compared, partial)
    };
    let mut edges: BTreeMap<_, _> = by_name.tests.iter().map(|(id, chain)| (id.clone(), chain.to_test(id))).collect();
    let mut deps;
    if evidence.is_empty() {
        deps = by_file(params.changed_files.clone(), &params.affected, &by_name.files);
    } else {
        // A test may name a script that it never starts. If only bodies changed there, evidence can tell that it does not.
        let keeps_skeleton = |path: &String| {
            compared.contains(path)
                && graph.find(path).is_some_and(|file| !by_name.files_beyond_bodies.contains_key(&file))
        };
        let (of_bodies, others) = params.changed_files.iter().cloned().partition(keeps_skeleton);
        deps = by_file(others, &params.affected, &by_name.files_beyond_bodies);
        let naming = by_file(of_bodies, &[], &by_name.files);
        let tests = naming.edges.iter().map(|edge| edge.from.clone()).collect();
        naming.edges.into_iter().for_each(|edge| _ = edges.entry(edge.from.clone()).or_insert(edge));
        deps.reached.extend(naming.reached);
        deps.analysed.extend(naming.analysed);
        deps.unresolved.extend(naming.unresolved);
        evidence.amend(&mut edges, &tests, &by_name.tests_beyond_bodies);
    }
    deps.edges.extend(edges.into_values());

    let selected: BTreeSet<_> = deps.edges.iter().map(|edge| edge.from.clone()).collect();
    for mut check in by_name.load_checks {
        check.tests.sort_by_key(|test| !selected.contains(test));
        check.tests.truncate(MOST_LOADERS);
        deps.load_checks.push(check);
    }
    StaticDeps { candidates: selected.into_iter().collect(), unreached: by_name.unreached, ..deps }
}

fn paths_of(graph: &FileGraph, differences: &BTreeMap<Node, Difference>) -> HashSet<String> {
    differences.keys().filter_map(|file| graph.path(*file)).map(String::from).collect()
}

/// Whether each test that imports a changed file also depends on the very text of one, so that names could spare none.
fn is_read_by_every_importer(graph: &FileGraph, differences: &BTreeMap<Node, Difference>) -> bool {
    let compared = paths_of(graph, differences);
    let params = StaticDepsParams {
        changed_files: compared.iter().cloned().collect(),
        most_causes: Some(1),
        ..Default::default()
    };
    let readers = graph.propagate(&params, &compared, &BTreeMap::new()).edges;
    let readers: HashSet<_> = readers.iter().map(|edge| edge.from.as_str()).collect();
    let importers = graph.with_importers(differences.keys().copied().filter(|_| !readers.is_empty()));
    let mut tests = importers.iter().flat_map(|node| graph.tests(node)).peekable();
    tests.peek().is_some() && tests.all(|test| readers.contains(test))
}
