use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::failure::Fault;
use crate::protocol::Outcome;

fn decoder() -> Decoder<'static> {
    Decoder::new(Path::new("/project"))
}

#[test]
fn julia_nests_its_edges_and_makes_them_absolute() {
    let line = r#"{"ok":true,"result":{"edges":[
        {"from":"/project/test/a.jl:3","to":"/project/src/a.jl:12"},
        {"from":"/project/test/a.jl:3","to":"/project/../depot/b.jl"}]}}"#;
    let mut decoder = decoder();
    let Ok(Dependencies::Edges(deps)) = decoder.static_deps(line) else { panic!() };
    let edges: Vec<_> = deps.edges.iter().map(|edge| (&*edge.from, &*edge.to)).collect();
    assert_eq!(edges, [("/project/test/a.jl:3", "src/a.jl")]);
    assert_eq!(Vec::from_iter(decoder.outside), ["/project/../depot/b.jl"]);
}

#[test]
fn julia_is_told_the_exit_status_as_json_lines() {
    let run = PlainRun { tests: &["/p/a.jl:0".into()], console: Path::new(""), reports: &[], succeeded: false };
    let requests = Dialect::Julia.ingest_requests(&run, |_| "console text".into());
    assert_eq!(requests[0].run_output, "{\"test_id\":\"/p/a.jl:0\",\"outcome\":\"failed\"}\n");
}

#[test]
fn titi_is_asked_for_trx_and_its_results_are_read() {
    let line = r#"{"result":{"command":["dotnet","test","x.proj"]}}"#;
    let reply = decoder().run_args(line).unwrap();
    let invocation = Dialect::Titi.invocation(reply, &[], &[], Path::new("/s"));
    assert_eq!(invocation.argv[3..], ["--logger", "trx", "--results-directory", "/s/reports"]);

    let reports = ["/s/reports/a.trx".into(), "/s/reports/1/coverage.cobertura.xml".into()];
    let run = PlainRun { tests: &[], console: Path::new(""), reports: &reports, succeeded: true };
    let requests = Dialect::Titi.ingest_requests(&run, |_| String::new());
    assert_eq!(requests[0].trx_path.as_deref(), Some("/s/reports/a.trx"));
    assert_eq!(requests[0].cobertura_path.as_deref(), reports[1].to_str());

    let line = r#"{"result":{"results":[{"TestName":"N.C.A","Outcome":2,"DurationMs":1.6,"ErrorMessage":"no"},
        {"TestName":"N.C.B","Outcome":4}],"edges":[{"From":"N.C.A","To":"/project/a.cs"}]}}"#;
    let read = decoder().ingested(line).unwrap();
    let outcomes: Vec<_> = read.per_test_results.iter().map(|case| (case.outcome, case.duration_ms)).collect();
    assert_eq!(outcomes, [(Outcome::Failed, Some(2)), (Outcome::Missing, None)]);
    assert_eq!(read.runtime_edges[0].to, "a.cs");
}

#[test]
fn an_absent_null_or_empty_collection_path_means_no_report() {
    for path in ["", r#","collection_path":null"#, r#","collection_path":"""#] {
        let line = format!(r#"{{"ok":true,"result":{{"runner_args":["bb"]{path}}}}}"#);
        let reply = decoder().run_args(&line).unwrap();
        assert!(Dialect::DirectImports.invocation(reply, &[], &[], Path::new("/s")).reports.is_empty());
    }
}

#[test]
fn fingerprints_come_in_three_shapes() {
    let row = r#"[{"file":"a","fingerprint":"1"}]"#;
    let shapes = [
        (format!(r#"{{"fingerprints":{row}}}"#), 1),
        (format!(r#"{{"result":{{"fingerprints":{row}}}}}"#), 1),
        (r#"{"result":{"fingerprints":{}}}"#.into(), 0),
    ];
    for (line, count) in shapes {
        let reply = decoder().fingerprints(&line);
        assert!(matches!(reply, Ok(rows) if rows.len() == count), "{line}");
    }
}

#[test]
fn errors_come_in_two_shapes() {
    for line in [r#"{"ok":false,"error":"no"}"#, r#"{"error":{"message":"no"}}"#] {
        assert_eq!(decoder().static_deps(line).unwrap_err(), Fault::ErrorReply("no".into()));
    }
}

#[test]
fn deep_nesting_is_malformed() {
    let line = format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert!(matches!(decoder().static_deps(&line), Err(Fault::Malformed(_))));
}

#[test]
fn result_ids_find_their_nodes() {
    let nodes = [
        "tests/test_a.py",
        "src::low::same(Test)",
        "src::high::same(Test)",
        "a.test.ts::sums::adds",
        "app.core-test::works(Test)",
        "N.C.Rows",
    ]
    .map(String::from);
    let mut matcher = NodeMatcher::new(&nodes);
    let results = [
        "tests/test_a.py::test_x[1]",
        "low::tests::same - should panic",
        "high::tests::same",
        "a.test.ts::sums > adds",
        "app.core-test::works",
        "N.C.Rows(n: 1.5)",
    ];
    for (result, node) in results.iter().zip(&nodes) {
        assert_eq!(matcher.node_of(result), Some(node.as_str()));
    }
    assert_eq!(matcher.node_of("tests/test_b.py::test_x"), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_edge_leaves_the_root(parts in prop::collection::vec("\\.\\.|\\.|project|é|a:1|", 0..6)) {
        let line = serde_json::json!({"edges": [{"from": "t", "to": parts.join("/")}]}).to_string();
        let Ok(Dependencies::Edges(deps)) = decoder().static_deps(&line) else { panic!() };
        for edge in deps.edges {
            prop_assert!(!edge.to.starts_with('/') && !edge.to.split('/').any(|part| part == ".."));
        }
    }
}
