//! Reads TRX results and Cobertura coverage.

use std::collections::{BTreeSet, HashMap};

use tamiz_actors::protocol::{CaseResult, Edge, Ingested, Outcome};

use super::Dotnet;
use crate::adapters::serve::Run;
use crate::formats::results::{case, ingested};
use crate::formats::xml::Element;
use crate::repo::Repo;

pub fn read(dotnet: &Dotnet, repo: &Repo, run: &Run) -> Ingested {
    let project = run.tests.iter().find_map(|test| dotnet.tests.get(test)).map(|test| &test.project);
    let by_method: HashMap<_, _> = dotnet
        .tests
        .iter()
        .filter(|(_, test)| project.is_none_or(|project| test.project == *project))
        .map(|(id, test)| (test.method.as_str(), id))
        .collect();
    let reports: Vec<_> = run.reports.iter().filter_map(|(_, text)| Element::parse(text)).collect();
    let runs = || reports.iter().filter(|report| report.name == "TestRun");
    let mut results: Vec<_> = runs().flat_map(|trx| cases(trx, &by_method)).collect();
    let was_aborted = runs()
        .flat_map(|trx| trx.named("RunInfo"))
        .any(|info| info.attribute("outcome") == "Error" && info.text_at("Text").contains("aborted"));
    // With no report, the exit status speaks for all.
    if project.is_some_and(|project| dotnet.report_flag(repo, project).is_none()) && run.exit_code == Some(0) {
        let tests = run.tests.iter().filter(|id| dotnet.tests.contains_key(*id));
        results.extend(tests.map(|id| case(id, "", Outcome::Passed)));
    }
    // Conditional compilation leaves some methods out of a build. A failure may have cut them off instead.
    let has_results = !results.is_empty();
    run.skip_rest(&mut results, |id| {
        dotnet.tests.contains_key(id) && has_results && run.exit_code == Some(0) && !was_aborted
    });

    // Coverage is gathered for the run as a whole, so each of its tests gets every file.
    let covered: BTreeSet<_> = reports
        .iter()
        .filter(|report| report.name == "coverage")
        .flat_map(|report| covered_files(report, repo))
        .collect();
    let tests: BTreeSet<_> = results.iter().filter_map(|result| result.node_id.as_ref()).collect();
    let runtime_edges = tests
        .iter()
        .flat_map(|test| covered.iter().map(|file| Edge { origin: "runtime".into(), ..Edge::new(*test, file) }))
        .collect();
    Ingested {
        runtime_edges,
        runner_error: was_aborted.then(|| "the test run was aborted".into()),
        ..ingested(results)
    }
}

fn cases(trx: &Element, by_method: &HashMap<&str, &String>) -> Vec<CaseResult> {
    let bare = |name: &'_ str| name.split(['(', ',', '<', '`']).next().unwrap_or_default().trim().to_owned();
    let method_of = |test: &Element| {
        let method = *test.at("TestMethod").first()?;
        let (class, name) = (bare(method.attribute("className")), bare(method.attribute("name")));
        Some(format!("{class}.{}", name.rsplit('.').next()?))
    };
    let methods: HashMap<_, _> = trx
        .at("TestDefinitions/UnitTest")
        .into_iter()
        .filter_map(|test| Some((test.attribute("id"), method_of(test)?)))
        .collect();
    let case = |result: &Element| {
        let shown = result.attribute("testName");
        let method = methods.get(result.attribute("testId")).cloned().unwrap_or_else(|| bare(shown));
        let node_id = by_method.get(method.as_str()).or(by_method.get("")).map(|id| (*id).clone());
        let project = node_id
            .as_deref()
            .and_then(|id| id.split("::").next())
            .map_or_else(String::new, |project| format!("{project}::"));
        let seconds = result
            .attribute("duration")
            .split(':')
            .try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?));
        CaseResult {
            test_id: format!("{project}{method}{}", shown.find('(').map_or("", |at| &shown[at..])),
            outcome: match result.attribute("outcome") {
                "Passed" => Outcome::Passed,
                "NotExecuted" | "Inconclusive" => Outcome::Skipped,
                _ => Outcome::Failed,
            },
            started_at: None,
            duration_ms: seconds.map(|seconds| (seconds * 1000.0).round() as u64),
            error_text: Some(
                ["Message", "StackTrace"].map(|part| result.text_at(&format!("Output/ErrorInfo/{part}"))).join("\n"),
            ),
            node_id,
        }
    };
    trx.at("Results/UnitTestResult").into_iter().map(case).collect()
}

fn covered_files(report: &Element, repo: &Repo) -> Vec<String> {
    let bases: Vec<_> = report.at("sources/source").iter().map(|source| source.text.as_str()).chain([""]).collect();
    let executed = report.named("class").filter(|class| class.named("line").any(|line| line.attribute("hits") != "0"));
    let locate = |class: &Element| {
        let mut places =
            bases.iter().map(|base| repo.root.join(base).join(class.attribute("filename").replace('\\', "/")));
        places.find_map(|path| repo.relative(path.to_str()?).filter(|path| repo.has(path)))
    };
    executed.filter_map(locate).collect()
}
