//! Changes a runner's command so that it reports to tamiz and runs only the selected files. All else in it stays.

use anyhow::Result;
use serde_json::json;
use tamiz_actors::protocol::Invocation;

use super::command::{Amendment, Runner};
use super::scratch::write_module;
use super::suite::Suite;
use super::{catalog, recording};
use crate::adapters::serve::tools::Needed;
use crate::adapters::serve::{RunRequest, Scratch, variable, version_of, words};
use crate::formats::coverage;
use crate::repo::Repo;

pub const EVENTS: &str = "events.jsonl";
pub const TAP: &str = "ava.tap";
pub const JUNIT: &str = "bun.xml";
const OWN_WORKER_SETTINGS: [&str; 9] = [
    "maxWorkers",
    "fileParallelism",
    "poolOptions",
    "runInBand",
    "singleThread",
    "concurrency",
    "workers",
    " -i",
    " -w",
];
const THRESHOLDS: [&str; 3] = ["hreshold", "--test-coverage-", "check-coverage"];

/// The part of a suite to run.
#[derive(Default)]
pub struct Part<'a> {
    pub run: Vec<&'a str>,
    pub skip: Vec<&'a str>,
    /// Of those that run, the ones that a recorded run must give a process each, because the runner does not.
    pub apart: Vec<&'a str>,
}

/// Gives a helper its settings, and returns where it is.
fn helper(repo: &Repo, suite: &Suite, part: Option<&Part>, folder: &Scratch) -> Result<String> {
    let (name, source) = match suite.command.runner {
        Runner::Vitest => ("vitest-reporter.mjs", include_str!("vitest-reporter.mjs")),
        Runner::Jest => ("jest-filter.cjs", include_str!("jest-filter.cjs")),
        Runner::Mocha => ("mocha-hook.cjs", include_str!("mocha-hook.cjs")),
        Runner::Playwright => ("playwright-reporter.cjs", include_str!("playwright-reporter.cjs")),
        _ => ("reporter.mjs", include_str!("reporter.mjs")),
    };
    let absolute = |files: &[&str]| Vec::from_iter(files.iter().map(|file| repo.absolute(file)));
    let settings = json!({
        "report": folder.path(EVENTS),
        "lists": part.is_none(),
        "skip": absolute(part.map_or(&[], |part| &part.skip)),
        "apart": absolute(part.map_or(&[], |part| &part.apart)),
        "namesReporters": suite.command.has(&["--reporter", "--reporters"]),
    });
    write_module(folder, "settings.json", &settings.to_string())?;
    write_module(folder, "report.cjs", include_str!("report.cjs"))?;
    write_module(folder, name, source)
}

fn without_watching(runner: Runner) -> Amendment {
    let without = match runner {
        Runner::Vitest => vec!["--watch", "-w", "--ui", "--run"],
        Runner::Mocha | Runner::Ava => vec!["--watch", "-w"],
        _ => vec!["--watch", "--watchAll"],
    };
    Amendment {
        without,
        flags: Vec::from_iter((runner == Runner::Vitest).then(|| "--run".into())),
        ..Amendment::default()
    }
}

fn set_thresholds_aside(runner: Runner, amendment: &mut Amendment) {
    amendment.without_thresholds = true;
    amendment.without.extend([
        "--coverageThreshold",
        "--test-coverage-lines",
        "--test-coverage-branches",
        "--test-coverage-functions",
    ]);
    amendment.flags.extend((runner == Runner::Jest).then(|| "--coverageThreshold={}".into()));
}

impl Suite {
    pub fn may_have_threshold(&self) -> bool {
        let text = self.settings_text();
        self.command.is_measured || THRESHOLDS.iter().any(|word| text.contains(word))
    }

    /// The command that lists its tests and runs none.
    pub fn listing_text(&self, repo: &Repo, args: &[String], folder: &Scratch) -> Result<String> {
        let (runner, helper) = (self.command.runner, helper(repo, self, None, folder)?);
        let mut amendment = without_watching(runner);
        set_thresholds_aside(runner, &mut amendment);
        amendment.without.push("--reporter");
        amendment.flags.extend(match runner {
            Runner::Jest => vec!["--listTests".into(), format!("--filter={helper}")],
            Runner::Mocha => vec![format!("--require={helper}")],
            Runner::Playwright => vec!["--list".into(), format!("--reporter={helper}")],
            _ => vec![format!("--reporter={helper}")],
        });
        amendment.flags.extend_from_slice(args);
        Ok(self.command.text(&amendment))
    }

    /// The command that runs a part of it. Its reports, and what it lacks, go into `invocation`.
    pub fn run_text(
        &self,
        repo: &Repo,
        part: &Part,
        request: &RunRequest,
        invocation: &mut Invocation,
    ) -> Result<String> {
        let (command, params, folder) = (&self.command, &request.params, request.new_folder()?);
        let (runner, settings, is_partial) = (command.runner, self.settings_text(), !part.skip.is_empty());
        let (helper, events) = (helper(repo, self, Some(part), &folder)?, folder.path(EVENTS));
        let workers =
            request.worker_limit().filter(|_| !OWN_WORKER_SETTINGS.iter().any(|name| settings.contains(name)));
        // Absolute paths cannot be taken for flags.
        let files = |escape: &dyn Fn(&str) -> String| {
            is_partial.then(|| part.run.iter().map(|file| escape(&repo.absolute(file))).collect())
        };
        let mut amendment = without_watching(runner);
        let (flags, mut before, mut after) = (&mut amendment.flags, "", String::new());
        invocation.reports.push(events.clone());
        match runner {
            Runner::Vitest => {
                flags.push(format!("--reporter={helper}"));
                // The flags for this differ between releases; the variables are harmless where unknown.
                let most = ["VITEST_MAX_WORKERS", "VITEST_MAX_THREADS", "VITEST_MAX_FORKS"].map(|name| (name, workers));
                let least = ["VITEST_MIN_THREADS", "VITEST_MIN_FORKS"].map(|name| (name, workers.and(Some(1))));
                amendment.env.extend(
                    most.into_iter().chain(least).filter_map(|(name, limit)| Some((name.into(), limit?.to_string()))),
                );
            }
            Runner::Jest => {
                let report = folder.path("jest.json");
                amendment.without.push("--outputFile");
                flags.push(format!("--outputFile={report}"));
                // Jest writes its JSON to one place, so a script that asks for it gets a copy.
                if command.has(&["--json"]) {
                    let target = command.raw_value("--outputFile").map(|path| format!(" >{path}")).unwrap_or_default();
                    let copy = format!("cat {}{target}", shell_words::quote(&report));
                    (before, after) = ("(", format!("; code=$?; {copy}; exit $code)"));
                }
                invocation.reports.push(report);
                flags.extend((!command.has(&["--json"])).then(|| "--json".into()));
                flags.extend(self.files.is_some().then(|| format!("--filter={helper}")));
                flags.extend(workers.map(|workers| format!("--maxWorkers={workers}")));
            }
            Runner::Mocha => flags.push(format!("--require={helper}")),
            Runner::Playwright => {
                amendment
                    .env
                    .extend([("PW_TEST_REPORTER".into(), helper), ("PLAYWRIGHT_HTML_OPEN".into(), "never".into())]);
                amendment.files = files(&|file| format!("/^{}$/", escape_regex(file)));
            }
            Runner::NodeTest => {
                // Reporters and destinations pair up in order, and those of `NODE_OPTIONS` come first.
                let own = command.wrappers.iter().find_map(|word| word.text.strip_prefix("NODE_OPTIONS="));
                let options = own.map_or_else(|| variable("NODE_OPTIONS").unwrap_or_default(), String::from);
                let lacks_destination = options.contains("--test-reporter") && !options.contains("-destination");
                flags.extend(lacks_destination.then(|| "--test-reporter-destination=stdout".into()));
                flags.extend([format!("--test-reporter={helper}"), format!("--test-reporter-destination={events}")]);
                // Once there are several reporters, each needs a destination.
                flags.extend((!command.has(&["--test-reporter"])).then(|| "--test-reporter=spec".into()));
                flags.extend(
                    (!command.has(&["--test-reporter-destination"]))
                        .then(|| "--test-reporter-destination=stdout".into()),
                );
                flags.extend(workers.map(|workers| format!("--test-concurrency={workers}")));
                amendment.files = files(&|file| {
                    if escape_glob(file) != file && node_reads_globs() { escape_glob(file) } else { file.into() }
                });
            }
            Runner::Ava => {
                amendment.files = files(&escape_glob);
                // AVA has one reporter at a time, so where the script reads its TAP, that is a copy of the console.
                if !command.has(&["--tap", "-t"]) {
                    flags.push("--tap".into());
                    after = format!(" >{}", shell_words::quote(&folder.path(TAP)));
                    invocation.reports.push(folder.path(TAP));
                }
            }
            Runner::Bun => {
                amendment.files = files(&str::to_owned);
                if !command.has(&["--reporter"]) {
                    flags.extend(["--reporter=junit".into(), format!("--reporter-outfile={}", folder.path(JUNIT))]);
                    invocation.reports.push(folder.path(JUNIT));
                }
            }
        }
        if is_partial || params.coverage {
            set_thresholds_aside(runner, &mut amendment);
        }
        let mut runs_apart = false;
        if params.coverage {
            amendment.without.extend(["--coverage", "--collectCoverage"]);
            amendment.flags.extend(coverage_flags(repo, runner, &settings, &folder.path(coverage::REPORT), invocation));
        } else if params.record && !self.may_have_threshold() {
            // The recorder takes the place of the project's own coverage, which must stay if it can fail the run.
            let recordings = recording::prepare(repo, runner, &settings, &folder, &mut amendment)?;
            runs_apart = recordings.is_some() && !part.apart.is_empty();
            invocation.reports.extend(recordings);
        }
        amendment.flags.extend_from_slice(&params.args);
        let mut text = command.text(&amendment);
        if runs_apart {
            let plain = command.text(&Amendment { node_options: None, ..amendment });
            text = recording::one_by_one(repo, &part.apart, part.skip.is_empty(), &text, &plain);
        }
        Ok(format!("{before}{text}{after}"))
    }
}

fn coverage_flags(
    repo: &Repo,
    runner: Runner,
    settings: &str,
    report: &str,
    invocation: &mut Invocation,
) -> Vec<String> {
    invocation.reports.push(report.into());
    let (flags, lacking) = match runner {
        Runner::Vitest => (
            words([
                "--coverage.enabled",
                "--coverage.reportOnFailure",
                "--coverage.reporter=lcovonly",
                &format!("--coverage.reportsDirectory={report}"),
            ]),
            Needed::from(catalog::VITEST_COVERAGE)
                .absence(&repo.root.join(&invocation.cwd))
                .filter(|_| !settings.contains("istanbul")),
        ),
        Runner::Jest => {
            (words(["--coverage", "--coverageReporters=lcovonly", &format!("--coverageDirectory={report}")]), None)
        }
        Runner::NodeTest => (
            words([
                "--experimental-test-coverage",
                "--test-reporter=lcov",
                &format!("--test-reporter-destination={report}"),
            ]),
            None,
        ),
        _ => (
            Vec::new(),
            Some(format!(
                "coverage is not supported under {}; leave this package out with `exclude` under [checks.coverage]",
                runner.name()
            )),
        ),
    };
    invocation.unavailable = invocation.unavailable.take().or(lacking);
    flags
}

fn escape_regex(text: &str) -> String {
    text.chars().flat_map(|c| "\\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Brackets escape on every platform; braces cannot be, so any one character stands in for them.
fn escape_glob(path: &str) -> String {
    let escape = |c: char| match c {
        '*' | '?' | '[' | '(' | ')' => format!("[{c}]"),
        '{' | '}' => "?".into(),
        _ => c.into(),
    };
    path.chars().map(escape).collect()
}

/// Since version 21, `node --test` takes its arguments for globs.
fn node_reads_globs() -> bool {
    let version = version_of(&["node", "--version"]);
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse::<u32>().ok());
    major.is_none_or(|major| major >= 21)
}
