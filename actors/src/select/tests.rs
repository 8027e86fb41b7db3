use super::*;
use crate::patterns::Patterns;
use crate::plan::{Plan, ReasonKind};
use crate::protocol::{Edge, Reached, StaticDeps, TestItem};

fn patterns(globs: &[&str]) -> Patterns {
    Patterns::new(globs.iter().copied()).unwrap()
}

fn suite(name: &str) -> Suite {
    Suite { name: name.into(), files: patterns(&[&format!("*.{name}")]), ..Suite::default() }
}

fn answer(tests: &[&str], deps: StaticDeps) -> Answer {
    let item = |id: &&str| TestItem { node_id: (*id).into(), file: (*id).into(), ..TestItem::default() };
    Answer { tests: Some(tests.iter().map(item).collect()), rounds: vec![deps], ..Answer::default() }
}

fn edges(pairs: &[(&str, &str)]) -> StaticDeps {
    StaticDeps { edges: pairs.iter().map(|(test, file)| Edge::new(*test, *file)).collect(), ..StaticDeps::default() }
}

fn plan(query: &Query, first: Answer) -> Plan {
    Merge::new(query, &[&suite("a"), &suite("b")], &[first, answer(&["t.b"], edges(&[]))]).plan()
}

fn ids(plan: &Plan) -> Vec<&str> {
    plan.selected.iter().map(|test| test.id.as_str()).collect()
}

#[test]
fn an_owned_file_without_an_edge_widens_its_own_suite_only() {
    let plan = plan(&Query::changed(["x.a", "y.a"]), answer(&["t1.a", "t2.a"], edges(&[("t1.a", "x.a")])));
    assert_eq!(ids(&plan), ["t1.a", "t2.a"]);
    assert!(plan.fallbacks[0].reason.contains("y.a"));
}

#[test]
fn an_edge_from_an_unlisted_test_widens() {
    assert_eq!(ids(&plan(&Query::changed(["x.a"]), answer(&["t1.a"], edges(&[("ghost", "x.a")])))), ["t1.a"]);
}

#[test]
fn an_unowned_file_widens_to_everything_unless_it_is_inert() {
    let mut query = Query::changed(["notes.txt"]);
    assert_eq!(ids(&plan(&query, answer(&["t.a"], edges(&[])))), ["t.a", "t.b"]);
    query.rules.default_inert = patterns(&["*.txt"]);
    assert!(plan(&query, answer(&["t.a"], edges(&[]))).is_empty());
    query.rules.inert = patterns(&["!notes.txt"]);
    assert_eq!(ids(&plan(&query, answer(&["t.a"], edges(&[])))), ["t.a", "t.b"]);
}

#[test]
fn a_rule_accounts_for_a_file_only_if_it_names_a_test() {
    let mut query = Query::changed(["api.proto"]);
    query.rules.rules = vec![Rule { when: patterns(&["*.proto"]), run: patterns(&["t.b"]) }];
    assert_eq!(ids(&plan(&query, answer(&["t.a"], edges(&[])))), ["t.b"]);
    query.rules.rules[0].run = patterns(&["typo/**"]);
    let plan = plan(&query, answer(&["t.a"], edges(&[])));
    assert_eq!(ids(&plan), ["t.a", "t.b"]);
    assert!(plan.warnings[0].contains("typo/**"));
}

#[test]
fn what_one_adapter_reaches_is_put_to_the_other_once() {
    let reached = vec![Reached { path: "main.a".into(), cause: "x.a".into(), ..Reached::default() }];
    let first = StaticDeps { analysed: vec!["x.a".into()], reached, ..StaticDeps::default() };
    let cross = |answer| Answer { cross_language: true, ..answer };
    let mut answers = [cross(answer(&["t.a"], first)), cross(answer(&["t.b"], edges(&[])))];
    let (query, suites) = (Query::changed(["x.a"]), [&suite("a"), &suite("b")]);

    let follow_ups = Merge::new(&query, &suites, &answers).follow_ups();
    assert_eq!((follow_ups[0].len(), follow_ups[1][0].path.as_str()), (0, "main.a"));

    answers[1].asked.extend(follow_ups[1].clone());
    answers[1].rounds.push(edges(&[("t.b", "main.a")]));
    let merge = Merge::new(&query, &suites, &answers);
    assert!(merge.follow_ups().iter().all(Vec::is_empty));
    let reason = &merge.plan().selected[0].reasons[0];
    assert_eq!(
        (reason.kind, reason.path.as_deref(), &reason.via[..]),
        (ReasonKind::Static, Some("x.a"), &["main.a".to_owned()][..])
    );
}

#[test]
fn a_failed_cross_language_adapter_makes_all_its_files_suspect() {
    let failed = Answer { cross_language: true, failure: Some("crashed".into()), ..Answer::default() };
    let answers = [failed, Answer { cross_language: true, ..answer(&["t.b"], edges(&[])) }];
    let follow_ups = Merge::new(&Query::changed(["x.a"]), &[&suite("a"), &suite("b")], &answers).follow_ups();
    assert_eq!((follow_ups[1][0].path.as_str(), follow_ups[1][0].kind), ("*.a", AffectedKind::Pattern));
}
