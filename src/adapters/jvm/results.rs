//! Reads the JUnit reports of Surefire, Failsafe and Gradle. They name the cases; the build's exit status is the verdict.

use std::collections::{BTreeSet, HashMap};

use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::maven::standing_args;
use super::{Jvm, Tool};
use crate::adapters::serve::{Run, options};
use crate::formats::junit;
use crate::formats::results::{case, ingested};
use crate::repo::{Repo, paths};

/// How Surefire and Gradle say that a test JVM did not get to its end.
const BREAKDOWNS: [(&str, &str); 4] = [
    ("There was a timeout in the fork", "a test JVM ran past the build's time limit"),
    ("The forked VM terminated without", "a test JVM crashed"),
    ("There was an error in the forked process", "a test JVM crashed"),
    ("Process 'Gradle Test Executor", "a test JVM crashed"),
];

/// Whether a report is of a recorded run that a plain one has followed.
pub fn is_set_aside(report: &str) -> bool {
    paths::name(paths::parent(paths::parent(report))) == "recorded"
}

/// By class, the test files that declare it.
fn holders(jvm: &Jvm) -> HashMap<&str, Vec<&String>> {
    let mut holders: HashMap<&str, Vec<&String>> = HashMap::new();
    for (file, test) in &jvm.tests {
        test.classes.iter().for_each(|class| holders.entry(class).or_default().push(file));
    }
    holders
}

fn module_of(jvm: &Jvm, repo: &Repo, report: &str) -> Option<String> {
    let of_gradle =
        report.split_once("/.results/").and_then(|(start, _)| paths::join("", start.split_once("/reports")?.1));
    of_gradle.or_else(|| Some(paths::nearest(&jvm.modules, &repo.relative(report)?)?.0.into()))
}

/// The cases of the reports that are set aside, or else of the others.
pub fn cases(jvm: &Jvm, repo: &Repo, run: &Run, are_set_aside: bool) -> Vec<CaseResult> {
    let (holders, selected, mut results) = (holders(jvm), BTreeSet::from_iter(&run.tests), Vec::new());
    for (path, xml) in run.reports.iter().filter(|(path, _)| is_set_aside(path) == are_set_aside) {
        let module = module_of(jvm, repo, path);
        // A nested class reports as `Outer$Inner`, and a report may lie outside its module.
        let holder = |name: &str| {
            let files = holders.get(name.split(['$', '[', '(']).next()?)?;
            let likeness =
                |file: &&String| (Some(&jvm.tests[*file].module) == module.as_ref(), selected.contains(file));
            files.iter().copied().max_by_key(likeness)
        };
        for case in junit::cases(xml) {
            // A display name can take the place of either name.
            let in_file_name = paths::name(path).trim_start_matches("TEST-").trim_end_matches(".xml");
            let found = holder(&case.class).or_else(|| holder(&case.suite)).or_else(|| holder(in_file_name));
            let mut result = found
                .map_or_else(|| CaseResult { node_id: None, ..case.result(&case.class) }, |file| case.result(file));
            if let Some(file) = found.filter(|file| jvm.tests[*file].classes != [case.class.as_str()]) {
                result.test_id = format!("{file}::{}.{}", case.class.rsplit('.').next().unwrap_or_default(), case.name);
            }
            results.push(result);
        }
    }
    results
}

pub fn read(jvm: &Jvm, repo: &Repo, run: &Run) -> Ingested {
    let (holders, selected, mut results) =
        (holders(jvm), BTreeSet::from_iter(&run.tests), cases(jvm, repo, run, false));
    let marks = run.reports.iter().filter(|(path, _)| paths::name(path) == "finished");
    let finished: BTreeSet<_> = marks.filter_map(|(path, _)| module_of(jvm, repo, path)).collect();
    let succeeded = run.exit_code == Some(0);
    for result in results.iter_mut().filter(|result| succeeded && result.outcome == Outcome::Failed) {
        let words = result.error_text.take().unwrap_or_default();
        result.outcome = Outcome::Skipped;
        result.error_text = Some(format!("it failed, but the build is set to ignore that\n{words}"));
    }
    let (mut runner_error, mut reported) =
        (None, BTreeSet::from_iter(results.iter().filter_map(|result| result.node_id.clone())));
    let mut reached_surefire = !run.reports.is_empty();
    for line in run.console_lines() {
        reached_surefire |= line.contains("surefire");
        let breakdown = BREAKDOWNS.iter().find(|(sign, _)| !succeeded && line.contains(sign));
        runner_error = runner_error.or(breakdown.map(|(_, words)| (*words).to_owned()));
        // A build may write no reports, or write them where reading did not look.
        let started = line.split_once("Running ").and_then(|(_, class)| holders.get(class.trim()));
        let files = started.into_iter().flatten().filter(|file| succeeded && selected.contains(*file));
        results
            .extend(files.filter(|file| reported.insert((**file).clone())).map(|file| case(file, "", Outcome::Passed)));
    }
    let is_quiet = |module: &str| options::has_any(&standing_args(repo, jvm.build_of(module).1), &["-q", "--quiet"]);
    // The build's own filters, such as tags, can leave a class out.
    let was_passed_over = |file: &str| {
        jvm.tests.get(file).is_some_and(|test| match jvm.modules[&test.module].tool {
            Tool::Maven => succeeded && (reached_surefire || is_quiet(&test.module)),
            Tool::Gradle => finished.contains(&test.module),
        })
    };
    run.skip_rest(&mut results, was_passed_over);
    Ingested { runner_error, ..ingested(results) }
}
