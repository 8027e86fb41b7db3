//! Reads the JUnit reports of Surefire, Failsafe and Gradle.

use std::collections::BTreeSet;

use tamiz_actors::protocol::{CaseResult, Ingested};

use super::{Jvm, Tool};
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::{Run, ingested, junit, paths};

/// How Surefire and Gradle say that a test JVM died.
const CRASHES: [&str; 3] =
    ["The forked VM terminated without", "There was an error in the forked process", "Process 'Gradle Test Executor"];

pub fn read(jvm: &Jvm, repo: &Repo, run: &Run) -> Ingested {
    let (mut results, mut reporting) = (Vec::new(), BTreeSet::new());
    for (path, xml) in &run.reports {
        let of_gradle =
            path.split_once("/.results/").and_then(|(start, _)| paths::join("", start.split_once("/reports")?.1));
        let Some(module) = of_gradle.or_else(|| Some(paths::nearest(&jvm.modules, &repo.relative(path)?)?.0.into()))
        else {
            continue;
        };
        for case in junit::cases(xml) {
            // A nested class reports as `Outer$Inner`; a display name can take the place of either name.
            let holder = |name: &str| {
                let outer = name.split(['$', '[']).next().unwrap_or(name);
                jvm.tests
                    .iter()
                    .find(|(_, test)| test.module == module && test.classes.iter().any(|class| class == outer))
            };
            let in_file_name = paths::name(path).trim_start_matches("TEST-").trim_end_matches(".xml");
            let found = holder(&case.class).or_else(|| holder(&case.suite)).or_else(|| holder(in_file_name));
            let mut result = found.map_or_else(
                || CaseResult { node_id: None, ..case.result(&case.class) },
                |(file, _)| case.result(file),
            );
            if let Some((file, _)) = found.filter(|(_, test)| test.classes.len() > 1 || case.class != test.classes[0]) {
                result.test_id = format!("{file}::{}.{}", case.class.rsplit('.').next().unwrap_or_default(), case.name);
            }
            results.push(result);
        }
        reporting.insert(module);
    }
    let runner_error =
        CRASHES.iter().find(|sign| run.console.contains(**sign)).map(|_| "a test JVM crashed".to_owned());
    // The build's own filters, such as tags, can leave a class out.
    let was_passed_over = |file: &str| {
        let Some(test) = jvm.tests.get(file).filter(|_| runner_error.is_none()) else { return false };
        match jvm.modules[&test.module].tool {
            Tool::Maven => {
                run.exit_code == Some(0)
                    && (!reporting.is_empty()
                        || ["Tests are skipped", "Tests run: 0", "No tests"]
                            .iter()
                            .any(|sign| run.console.contains(sign)))
            }
            Tool::Gradle => run.exit_code.is_some() && reporting.contains(&test.module),
        }
    };
    run.skip_rest(&mut results, was_passed_over);
    Ingested { runner_error, ..ingested(results) }
}
