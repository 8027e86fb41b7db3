//! Reads libtest's console output, or nextest's JUnit report.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tamiz_actors::protocol::{CaseResult, Ingested, Outcome};

use super::Rust;
use super::discovery::{Kind, doc_id};
use crate::adapters::serve::Run;
use crate::formats::excerpt::Excerpt;
use crate::formats::junit;
use crate::formats::results::{case, ingested};
use crate::repo::{Repo, paths};

/// What one test program printed.
#[derive(Default)]
struct Section {
    target: usize,
    output: Excerpt,
    cases: BTreeMap<String, (Outcome, Excerpt)>,
    did_fail: bool,
    /// Known once the harness has printed its summary.
    seconds: Option<f64>,
    in_failures: bool,
    /// The failed case whose output is being shown.
    quoting: Option<String>,
}

impl Section {
    fn add(&mut self, line: &str) {
        self.output.push_line(line);
        self.did_fail |= line.starts_with("error: ") && line.contains("failed, to rerun pass");
        if let Some(summary) = line.strip_prefix("test result: ") {
            let elapsed = summary.rsplit(' ').next().and_then(|time| time.trim_end_matches('s').parse::<f64>().ok());
            self.seconds = Some(self.seconds.unwrap_or(0.0) + elapsed.unwrap_or(0.0));
            (self.in_failures, self.quoting) = (false, None);
        } else if line == "failures:" {
            (self.in_failures, self.quoting) = (true, None);
        } else if self.in_failures {
            match (line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")), &self.quoting) {
                (Some(name), _) => self.quoting = Some(name.into()),
                (None, Some(name)) => self
                    .cases
                    .entry(name.clone())
                    .or_insert_with(|| (Outcome::Failed, Excerpt::default()))
                    .1
                    .push_line(line),
                (None, None) => line
                    .strip_prefix("    ")
                    .into_iter()
                    .for_each(|name| self.cases.entry(name.into()).or_default().0 = Outcome::Failed),
            }
        } else if let Some((name, verdict)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            let outcome = match verdict.split([',', ' ']).next() {
                Some("ok" | "bench:") => Outcome::Passed,
                Some("FAILED") => Outcome::Failed,
                Some("ignored") => Outcome::Skipped,
                // Output of a child process came between the name and the verdict.
                _ => Outcome::Missing,
            };
            let name = [" - should panic", " - compile fail", " - compile"]
                .iter()
                .fold(name, |name, note| name.trim_end_matches(note));
            self.cases.entry(name.into()).or_default().0 = outcome;
        }
    }
}

pub fn read(rust: &Rust, repo: &Repo, run: &Run) -> Ingested {
    let targets = rust.targets_of(&run.tests);
    let reader =
        Reader { rust, is_doc: run.tests.iter().any(|test| rust.tests.get(test).is_some_and(|unit| unit.is_doc)) };
    let mut results = Vec::new();
    if let Some((_, xml)) = run.reports.iter().find(|(path, _)| path.ends_with(".xml")) {
        for case in junit::cases(xml) {
            let is_its = |index: &&usize| {
                rust.targets[**index].binary_id(rust.packages[&rust.targets[**index].package].name()) == case.class
            };
            results.extend(targets.iter().find(is_its).map(|target| case.result(&reader.unit_of(*target, &case.name))));
        }
        // 100 is nextest's status for a run that ended with failures.
        run.skip_rest(&mut results, |test| rust.tests.contains_key(test) && matches!(run.exit_code, Some(0 | 100)));
        return ingested(results);
    }
    let (sections, console) = split(rust, repo, run, &targets);
    let mut finished = BTreeSet::new();
    let last = sections.len().saturating_sub(1);
    for (position, section) in sections.iter().enumerate().filter(|(_, section)| targets.contains(&section.target)) {
        if reader.read_section(section, position < last || run.exit_code.is_some(), &mut results) {
            finished.insert(section.target);
        }
    }
    // Cargo passes over a target whose features are off.
    let is_done = |index: &usize| {
        finished.contains(index)
            || (rust.targets[*index].needs_features
                && run.exit_code.is_some()
                && (run.exit_code == Some(0) || !sections.is_empty()))
    };
    run.skip_rest(&mut results, |test| rust.tests.get(test).is_some_and(|unit| unit.targets.iter().all(is_done)));
    Ingested { console: Some(console), ..ingested(results) }
}

/// Also returns the console without cargo's JSON messages.
fn split(rust: &Rust, repo: &Repo, run: &Run, selected: &BTreeSet<usize>) -> (Vec<Section>, String) {
    let (mut sections, mut console, mut programs) = (Vec::<Section>::new(), Excerpt::default(), BTreeMap::new());
    let find = |is_it: &dyn Fn(&super::Target) -> bool| {
        selected.iter().copied().find(|index| is_it(&rust.targets[*index])).unwrap_or(usize::MAX)
    };
    for line in run.console_lines() {
        if line.starts_with("{\"reason\":")
            && let Ok(message) = serde_json::from_str::<Value>(&line)
        {
            if let (Some(program), Some(root)) =
                (message["executable"].as_str(), message["target"]["src_path"].as_str())
            {
                let root = repo.relative(root).unwrap_or_default();
                let name = message["target"]["name"].as_str().unwrap_or_default().replace('-', "_");
                programs.insert(
                    paths::name(program).to_owned(),
                    find(&|target| target.root == root && target.name.replace('-', "_") == name),
                );
            }
            continue;
        }
        let started = match line.trim_start().split_once(' ') {
            Some(("Running", rest)) => programs.get(paths::name(rest).trim_end_matches(')')).copied(),
            Some(("Doc-tests", name)) => {
                Some(find(&|target| target.kind == Kind::Lib && target.name == name.replace('-', "_")))
            }
            _ => None,
        };
        sections.extend(started.map(|target| Section { target, ..Section::default() }));
        sections.last_mut().into_iter().for_each(|section| section.add(&line));
        console.push_line(&line);
    }
    (sections, console.text())
}

struct Reader<'a> {
    rust: &'a Rust,
    is_doc: bool,
}

impl Reader<'_> {
    /// The unit of the target that holds the case, or else its first.
    fn unit_of(&self, index: usize, name: &str) -> String {
        let target = &self.rust.targets[index];
        let units = target
            .files
            .iter()
            .map(|(file, (module, _))| (if self.is_doc { doc_id(file) } else { file.clone() }, file, module));
        let likeness = |(_, file, module): &(String, &String, &String)| match self.is_doc {
            true => name.split(" - ").next().and_then(|path| file.ends_with(path).then_some(path.len())),
            false => name.starts_with(*module).then_some(module.len()),
        };
        let known = units.filter(|(id, ..)| self.rust.tests.contains_key(id));
        known
            .max_by_key(|unit| (likeness(unit), *unit.1 == target.root))
            .map_or_else(|| target.root.clone(), |(id, ..)| id)
    }

    /// Returns whether the program ran to its end.
    fn read_section(&self, section: &Section, has_exited: bool, results: &mut Vec<CaseResult>) -> bool {
        let &Section { ref cases, did_fail, seconds, .. } = section;
        let whole = |outcome| CaseResult {
            error_text: did_fail.then(|| section.output.text()),
            ..case(&self.unit_of(section.target, ""), "", outcome)
        };
        if !self.rust.targets[section.target].has_harness && !self.is_doc {
            results.extend(has_exited.then(|| whole(if did_fail { Outcome::Failed } else { Outcome::Passed })));
            return has_exited;
        }
        // The harness times only the whole program.
        let duration_ms = seconds.map(|seconds| (seconds * 1000.0 / cases.len().max(1) as f64).round() as u64);
        let names_failure = cases.values().any(|(outcome, _)| *outcome == Outcome::Failed);
        for (name, (outcome, text)) in cases {
            // The closing list names every failure, so the others passed.
            let outcome = if *outcome == Outcome::Missing && seconds.is_some() { Outcome::Passed } else { *outcome };
            let shown = if self.is_doc { name.split_once(" - ").map_or(name.as_str(), |(_, item)| item) } else { name };
            results.push(CaseResult {
                duration_ms,
                error_text: Some(text.text()),
                ..case(&self.unit_of(section.target, name), shown, outcome)
            });
        }
        results.extend((did_fail && (seconds.is_none() || !names_failure)).then(|| whole(Outcome::Failed)));
        seconds.is_some()
    }
}
