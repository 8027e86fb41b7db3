//! Holds the coverage of a whole run, which may have been joined from shards, against `[checks.coverage]`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use tamiz_actors::Plan;
use tamiz_actors::internal::{Problem, RunOutcome, RunRecord};

use super::focus::Focus;
use super::row::{Row, Verdict};
use super::tasks::Check;
use crate::adapters;
use crate::workflow::observer::Observer;
use crate::workflow::project::Project;
use crate::workflow::targets;

const MOST_OFFENDERS: usize = 10;

/// The adapters whose runners are to measure.
pub fn covered_adapters(project: &Project, plan: &Plan) -> Result<BTreeSet<String>> {
    ensure!(
        project.config.checks.coverage.is_some(),
        "--coverage needs a budget under [checks.coverage] in tamiz.toml"
    );
    ensure!(plan.all && plan.only.is_empty(), "--coverage is about every test; select with --all, and without --only");
    Ok(rows(project, &RunRecord { plan: plan.clone(), ..RunRecord::default() })?
        .into_iter()
        .map(|row| row.adapter)
        .collect())
}

/// A budget that is not met becomes a problem of the run.
pub fn hold_coverage(project: &Project, record: &mut RunRecord, observer: &impl Observer) -> Result<()> {
    // Tests that did not run, or a shard that did not measure, would pass for code that is not covered.
    let measured =
        BTreeSet::from_iter(record.coverage.iter().flat_map(|it| it.tests.iter().map(|id| (&it.adapter, id))));
    let mut problems = Vec::new();
    for mut row in rows(project, record)? {
        let mut own =
            record.plan.selected.iter().filter(|test| test.adapter == row.adapter && test.component == row.root);
        if let Some(test) = own.find(|test| !measured.contains(&(&test.adapter, &test.id))) {
            (row.outcome, row.message) = (Verdict::Missing, Some(format!("{} was not measured", test.id)));
        }
        let outcome = match row.outcome {
            Verdict::Pass | Verdict::Warn => {
                observer.progress(&describe(&row));
                continue;
            }
            Verdict::Missing => RunOutcome::Incomplete,
            Verdict::Fail => RunOutcome::Failed,
        };
        let offenders = row.offenders.iter().take(MOST_OFFENDERS).map(|it| format!("{}: {}\n", it.path, it.message));
        problems.push(Problem {
            adapter: None,
            outcome,
            message: describe(&row),
            output: offenders.collect(),
            tests: Vec::new(),
        });
    }
    record.outcome = problems.iter().map(|problem| problem.outcome).fold(record.outcome, Ord::max);
    record.problems.extend(problems);
    Ok(())
}

fn rows(project: &Project, record: &RunRecord) -> Result<Vec<Row>> {
    let files = project.git.listing(&adapters::by_products())?.files;
    let suites = project.adapters(|built_in| built_in.has_work_in(&files))?.into_iter().map(|(suite, _)| suite);
    let (plan, focus) = (&record.plan, &Focus::default());
    let targets = &targets::find(&Vec::from_iter(suites), &files, plan);
    Check { project, focus, targets, affected: plan, all: plan, is_for_all: true }.coverage_of(record)
}

fn describe(row: &Row) -> String {
    let figure = |(name, value): (&&str, &Option<f64>)| {
        Some(format!("{name} {}% of {}% needed", (*value)?, row.budget.get(name)?))
    };
    let details = Vec::from_iter(row.measurement.iter().filter_map(figure).chain(row.message.clone()));
    format!("coverage of {}: {}", row.target, details.join(", "))
}
