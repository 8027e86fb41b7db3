//! Holds measurements against budgets.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::Selected;
use tamiz_actors::internal::{RunOutcome, RunRecord};
use tamiz_actors::protocol::{MeasuredItem, Outcome};

use super::row::{Row, Verdict};
use crate::config::checks::{Coverage, Deps};
use crate::report::count;

pub type Lines = BTreeMap<String, BTreeSet<u32>>;

/// For size and complexity: no item may pass the limit.
pub fn limit(row: &mut Row, items: &[MeasuredItem], name: &'static str, (max, warn): (u64, Option<u64>)) {
    row.measurement.insert(name, items.iter().map(|item| item.value as f64).reduce(f64::max));
    row.budget.insert(name, max as f64);
    for item in items.iter().filter(|item| item.value > warn.unwrap_or(max).min(max)) {
        let (verdict, bound) =
            if item.value > max { (Verdict::Fail, max) } else { (Verdict::Warn, warn.unwrap_or(max)) };
        row.offend(verdict, &item.file, item.line, format!("{} {}, above {bound}", item.name, item.value));
    }
}

pub fn deps(row: &mut Row, imports: &[MeasuredItem], table: &Deps) {
    let is_forbidden = |import: &&MeasuredItem| {
        table.forbid.iter().any(|rule| rule.from.matches(&import.file) && rule.to.matches(&import.name))
    };
    imports
        .iter()
        .filter(is_forbidden)
        .for_each(|import| row.offend(Verdict::Fail, &import.file, None, format!("imports {}", import.name)));
    row.measurement.insert("forbidden", Some(row.offenders.len() as f64));
    row.budget.insert("forbidden", 0.0);
}

pub fn mutation(row: &mut Row, mutants: &[MeasuredItem], budget: f64) {
    let survivors: Vec<_> = mutants.iter().filter(|mutant| mutant.value == 0).collect();
    let verdict = if row.at_least("caught", (mutants.len() - survivors.len(), mutants.len()), budget) {
        Verdict::Fail
    } else {
        Verdict::Warn
    };
    row.measurement.insert("mutants", Some(mutants.len() as f64));
    survivors
        .iter()
        .for_each(|mutant| row.offend(verdict, &mutant.file, mutant.line, format!("no test notices {}", mutant.name)));
}

fn first_problem<'a>(row: &Row, record: &'a RunRecord) -> Option<&'a str> {
    let problems =
        record.problems.iter().filter(|problem| problem.adapter.as_ref().is_none_or(|adapter| *adapter == row.adapter));
    problems.map(|problem| problem.message.as_str()).next()
}

pub fn tests(row: &mut Row, tests: &[&Selected], record: &RunRecord) {
    let ids: BTreeSet<_> = tests.iter().map(|test| &test.id).collect();
    let results: Vec<_> = record
        .results
        .iter()
        .filter(|result| result.adapter == row.adapter && result.test.as_ref().is_some_and(|test| ids.contains(test)))
        .collect();
    let number = |outcome| Some(results.iter().filter(|result| result.outcome == outcome).count() as f64);
    row.measurement.extend([("passed", number(Outcome::Passed)), ("failed", number(Outcome::Failed))]);
    row.budget.insert("failed", 0.0);
    for result in results.iter().filter(|result| matches!(result.outcome, Outcome::Failed | Outcome::Flaky)) {
        row.offend(
            if result.fails_the_run() { Verdict::Fail } else { Verdict::Warn },
            &result.file,
            None,
            format!("{} {}", result.id, result.outcome.as_str()),
        );
    }
    let crashed = record
        .problems
        .iter()
        .find(|problem| problem.outcome == RunOutcome::Failed && problem.adapter.as_ref() == Some(&row.adapter));
    if let Some(problem) = crashed.filter(|_| !tests.is_empty()) {
        row.conclude(Verdict::Fail, &problem.message);
    } else if results
        .into_iter()
        .chain(record.steps.iter().filter(|step| ids.contains(&step.id)))
        .any(|result| result.outcome == Outcome::Missing)
    {
        row.conclude(Verdict::Missing, first_problem(row, record).unwrap_or("some tests left no result"));
    }
}

/// `changed` is `None` if there is no base to compare with.
pub fn coverage(
    row: &mut Row,
    files: &[String],
    tests: &[&Selected],
    record: &RunRecord,
    changed: Option<&Lines>,
    table: &Coverage,
) {
    let reports: Vec<_> = record
        .coverage
        .iter()
        .filter(|report| report.adapter == row.adapter && tests.iter().any(|test| report.tests.contains(&test.id)))
        .collect();
    if reports.is_empty() && !tests.is_empty()
        || record
            .results
            .iter()
            .any(|result| result.outcome == Outcome::Missing && tests.iter().any(|test| result.id == test.id))
    {
        return row.conclude(
            Verdict::Missing,
            first_problem(row, record).unwrap_or("the runner left no coverage report that can be read"),
        );
    }
    let (mut lines, mut branches, mut has_branches) = (BTreeMap::<_, bool>::new(), BTreeMap::<_, bool>::new(), false);
    for found in
        reports.iter().flat_map(|report| &report.files).filter(|found| files.binary_search(&found.file).is_ok())
    {
        found.lines.iter().for_each(|(line, ran)| *lines.entry((found.file.as_str(), *line)).or_default() |= ran);
        found
            .branches
            .iter()
            .flatten()
            .for_each(|(id, was_taken)| *branches.entry((&found.file, id)).or_default() |= was_taken);
        has_branches |= found.branches.is_some();
    }
    if lines.is_empty() {
        return row.conclude(Verdict::Fail, "there is no evidence: no test reports on any line of it");
    }
    let tally = |flags: &mut dyn Iterator<Item = &bool>| {
        flags.fold((0, 0), |(part, whole), flag| (part + usize::from(*flag), whole + 1))
    };
    let is_changed = |(file, line): &(&str, u32)| {
        changed.is_none_or(|changed| changed.get(*file).is_some_and(|lines| lines.contains(line)))
    };
    let name_misses = |row: &mut Row, kind: &str, is_wanted: &dyn Fn(&(&str, u32)) -> bool| {
        let missed: Vec<_> =
            lines.iter().filter(|(place, ran)| !**ran && is_wanted(place)).map(|(place, _)| place).collect();
        missed.chunk_by(|a, b| a.0 == b.0).for_each(|own| {
            row.offend(Verdict::Fail, own[0].0, Some(own[0].1), format!("no test runs {}", count(own.len(), kind)))
        });
    };
    if table.lines.is_some_and(|budget| row.at_least("lines", tally(&mut lines.values()), budget.0)) {
        name_misses(row, "line", &|_| true);
    }
    let of_change = tally(&mut lines.iter().filter(|(place, _)| is_changed(place)).map(|(_, ran)| ran));
    if table.changed_lines.is_some_and(|budget| row.at_least("changed_lines", of_change, budget.0)) {
        name_misses(row, "changed line", &is_changed);
    }
    if table.branches.is_some_and(|budget| row.at_least("branches", tally(&mut branches.values()), budget.0)) {
        let missed: Vec<_> = branches.iter().filter(|(_, was_taken)| !**was_taken).map(|((file, _), _)| file).collect();
        missed.chunk_by(|a, b| a == b).for_each(|own| {
            row.offend(Verdict::Fail, own[0], None, format!("branches that no test takes: {}", own.len()))
        });
    } else if table.branches.is_some() && !has_branches {
        row.conclude(
            Verdict::Fail,
            "there is no evidence: its tool reports no branches; limit `branches` with `adapters`, or drop it",
        );
    }
    let reported: BTreeSet<_> = reports.iter().flat_map(|report| &report.files).map(|found| &found.file).collect();
    for file in files.iter().filter(|file| !reported.contains(file)) {
        let counts = table.changed_lines.is_some() && changed.is_some_and(|changed| changed.contains_key(file));
        row.offend(
            if counts { Verdict::Fail } else { Verdict::Warn },
            file,
            None,
            "the report says nothing of it; test it, or `exclude` it".into(),
        );
    }
}
