//! Starts a package's own runner on exactly the selected files.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use tamiz_actors::protocol::Invocation;

use super::discovery::Suite;
use super::script::Runner;
use super::{Node, catalog, recording};
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::tools::Needed;
use crate::adapters::shared::{RunRequest, coverage, is_on_path, paths, words};

/// Between the names of a test and of the suites around it.
pub const NAME_SEPARATOR: &str = " > ";
const LONGEST_OPTION: usize = 50_000;
const OWN_WORKER_SETTINGS: [&str; 8] = [
    "maxWorkers",
    "fileParallelism",
    "poolOptions",
    "runInBand",
    "singleThread",
    "test-concurrency",
    "\"-i\"",
    "\"-w\"",
];

impl Node {
    /// Mocha loads all files into one process, so a hook or a helper in one serves them all.
    pub(super) fn sets_up_mocha(&self, file: &str) -> bool {
        self.sources.get(file).is_some_and(|facts| facts.has_root_hooks || !facts.defines_tests)
    }

    pub(super) fn invocation(
        &self,
        repo: &Repo,
        index: usize,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Result<Invocation> {
        let (suite, params) = (&self.suites[index], &request.params);
        let (command, folder) = (&suite.command, request.new_folder()?);
        let report = folder.path("report.json");
        let mut invocation = Invocation {
            cwd: suite.folder.clone(),
            env: command.env.clone(),
            reports: vec![report.clone()],
            ..Invocation::default()
        };
        let bins: Vec<_> = repo
            .root
            .join(&suite.folder)
            .ancestors()
            .map(|above| above.join("node_modules/.bin"))
            .filter(|bin| bin.is_dir())
            .collect();
        if !bins.is_empty() {
            invocation
                .prepend
                .insert("PATH".into(), bins.iter().map(|bin| bin.to_string_lossy()).collect::<Vec<_>>().join(":"));
        }
        // A package manager sets these for its scripts.
        let manifest = &self.packages[&suite.folder].manifest;
        invocation.env.extend(
            ["name", "version"]
                .into_iter()
                .filter_map(|key| Some((format!("npm_package_{key}"), manifest[key].as_str()?.into()))),
        );
        let manager = package_manager(repo, &suite.folder);
        if command.runner == Runner::Script {
            let separator = words(["--"]).into_iter().filter(|_| manager == "npm" && !params.args.is_empty());
            let argv =
                words([manager, "run", "test"]).into_iter().chain(separator).chain(params.args.clone()).collect();
            return Ok(Invocation { argv, tests, ..invocation });
        }
        let argv = &mut invocation.argv;
        match bins.iter().map(|bin| bin.join(&command.program)).find(|program| program.exists()) {
            Some(program) => argv.push(program.to_string_lossy().into()),
            None if paths::upwards(&suite.folder).any(|above| repo.root.join(above).join(".pnp.cjs").exists()) => {
                argv.extend(words(["yarn", &command.program]))
            }
            None if is_on_path(&command.program) => argv.push(command.program.clone()),
            None if command.program == "node" => {
                invocation.unavailable = Some("node is not on PATH; install Node.js".into())
            }
            None => {
                invocation.unavailable = Some(format!("{} is not installed; run `{manager} install`", command.program))
            }
        }
        let settings = format!(
            "{:?} {}",
            command.flags,
            suite.projects.iter().map(|project| project.settings.to_string()).collect::<String>()
        );
        let workers =
            request.worker_limit().filter(|_| !OWN_WORKER_SETTINGS.iter().any(|name| settings.contains(name)));
        let others: Vec<_> = self
            .tests
            .iter()
            .filter(|(test, suites)| suites.contains(&index) && tests.binary_search(test).is_err())
            .map(|(test, _)| test)
            .collect();
        // The plain command would also run what an inner package runs for itself.
        let collects_more =
            || self.tests.iter().any(|(test, suites)| !suites.contains(&index) && paths::contains(&suite.folder, test));
        let is_whole = others.is_empty() && command.patterns.is_empty() && !collects_more();
        // Absolute paths cannot be taken for flags.
        let mut files: Vec<_> = tests.iter().filter(|_| !is_whole).map(|test| repo.absolute(test)).collect();
        let names = name_pattern(&tests, &params.cases);
        let mut own = Vec::new();
        match command.runner {
            Runner::Vitest => {
                own = words([
                    "run",
                    "--reporter=default",
                    "--reporter=json",
                    &format!("--outputFile.json={report}"),
                    "--passWithNoTests",
                ]);
                own.extend(names.map(|names| format!("--testNamePattern={names}")));
                // The flags for this differ between releases; the variables are harmless where unknown.
                let limits =
                    ["VITEST_MAX_WORKERS", "VITEST_MAX_THREADS", "VITEST_MAX_FORKS"].map(|name| (name, workers));
                let limits = limits
                    .into_iter()
                    .chain(["VITEST_MIN_THREADS", "VITEST_MIN_FORKS"].map(|name| (name, workers.and(Some(1)))));
                invocation.env.extend(limits.filter_map(|(name, limit)| Some((name.into(), limit?.to_string()))));
            }
            Runner::Jest => {
                own = words(["--json", &format!("--outputFile={report}"), "--passWithNoTests"]);
                own.extend(names.map(|names| format!("--testNamePattern={names}")));
                own.extend(workers.map(|workers| format!("--maxWorkers={workers}")));
                files.splice(0..0, (!is_whole).then(|| "--runTestsByPath".into()));
            }
            Runner::Mocha => {
                own.extend(words(["--reporter=json", &format!("--reporter-option=output={report}")]));
                own.extend(names.filter(|_| !command.has(&["-g", "--grep"])).map(|names| format!("--grep=/{names}/")));
                let (helpers, unwanted): (Vec<&String>, Vec<_>) =
                    others.into_iter().partition(|test| self.sets_up_mocha(test));
                files.extend(helpers.iter().map(|helper| repo.absolute(helper)));
                files.sort();
                own.extend(mocha_exclusions(suite, &unwanted));
            }
            _ => {
                let reporter = folder.write("reporter.mjs", include_str!("reporter.mjs"))?;
                own.extend(words(["--test", "--test-reporter=spec", "--test-reporter-destination=stdout"]));
                own.extend([format!("--test-reporter={reporter}"), format!("--test-reporter-destination={report}")]);
                own.extend(workers.map(|workers| format!("--test-concurrency={workers}")));
                if files.iter().any(|file| escape_glob(file) != *file) && node_reads_globs() {
                    files = files.iter().map(|file| escape_glob(file)).collect();
                }
            }
        }
        if params.coverage {
            own.extend(coverage_flags(
                repo,
                command.runner,
                &settings,
                &folder.path(coverage::REPORT),
                &mut invocation,
            ));
        } else if params.record {
            own.extend(recording::prepare(repo, command.runner, &settings, &folder, &mut invocation)?);
        }
        let inherited =
            command.flags.iter().filter(|(flag, _)| !own.contains(flag)).flat_map(|(flag, value)| match value {
                Some(value) if flag.starts_with("--") => vec![format!("{flag}={value}")],
                _ => [flag].into_iter().chain(value).cloned().collect(),
            });
        let inherited: Vec<_> = inherited.collect();
        // Node's own flags must precede the files; elsewhere a flag that takes a list would swallow them.
        let rest = if command.runner == Runner::NodeTest {
            [inherited, params.args.clone(), files]
        } else {
            [files, inherited, params.args.clone()]
        };
        invocation.argv.extend(own.into_iter().chain(rest.concat()));
        Ok(Invocation { tests, parallel: command.runner != Runner::Mocha, ..invocation })
    }

    /// Warns of workspace packages whose built output the tests would load although it is missing or old.
    pub(super) fn stale_output(&self, repo: &Repo, tests: &[String]) -> Vec<String> {
        let mut pending: Vec<_> = BTreeSet::from_iter(tests.iter().map(|test| self.folder_of(test)))
            .into_iter()
            .filter_map(|folder| self.packages.get(folder))
            .collect();
        let (mut seen, mut warnings) = (BTreeSet::new(), Vec::new());
        let modified = |path: &str| Path::new(&repo.absolute(path)).metadata().and_then(|meta| meta.modified()).ok();
        while let Some(user) = pending.pop() {
            for package in
                self.packages.values().filter(|package| user.declares(package.name()) && seen.insert(&package.folder))
            {
                pending.push(package);
                let declared = super::package::leaves(&package.manifest["exports"])
                    .into_iter()
                    .chain(package.manifest["main"].as_str());
                let outputs = declared
                    .filter_map(|path| paths::join(&package.folder, path.split('*').next()?))
                    .filter(|path| !repo.is_folder(path) && repo.starting_with(path.clone()).next().is_none());
                let on_disk = |path: String| {
                    std::fs::read_dir(repo.absolute(&path)).map_or_else(
                        |_| modified(&path),
                        |files| files.flatten().filter_map(|file| file.metadata().ok()?.modified().ok()).max(),
                    )
                };
                let Some(built) = outputs.map(on_disk).max() else { continue };
                let sources = repo.below(&package.folder).filter(|file| {
                    super::is_source(file) && !self.tests.contains_key(*file) && !paths::is_among_tests(file)
                });
                if built < sources.filter_map(modified).max() {
                    let state = if built.is_none() { "has not been built" } else { "has changed since it was built" };
                    warnings.push(format!("{} {state}, and tests may load its output; build it, or set `build_command` under [adapters.node]", package.name()));
                }
            }
        }
        warnings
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
    let lacking = match runner {
        Runner::Vitest if !settings.contains("istanbul") => {
            Needed::from(catalog::VITEST_COVERAGE).absence(&repo.root.join(&invocation.cwd))
        }
        Runner::Mocha => Some(
            "coverage is not supported under Mocha; leave this package out with `exclude` under [checks.coverage]"
                .into(),
        ),
        _ => None,
    };
    invocation.unavailable = invocation.unavailable.take().or(lacking);
    match runner {
        Runner::Vitest => words([
            "--coverage.enabled",
            "--coverage.reportOnFailure",
            "--coverage.reporter=lcovonly",
            &format!("--coverage.reportsDirectory={report}"),
        ]),
        Runner::Jest => words([
            "--coverage",
            "--coverageReporters=lcovonly",
            "--coverageThreshold={}",
            &format!("--coverageDirectory={report}"),
        ]),
        _ => words([
            "--experimental-test-coverage",
            "--test-reporter=lcov",
            &format!("--test-reporter-destination={report}"),
        ]),
    }
}

fn package_manager(repo: &Repo, folder: &str) -> &'static str {
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("package-lock.json", "npm")];
    paths::upwards(folder)
        .find_map(|above| locks.iter().find(|(lock, _)| repo.has_in(above, lock)))
        .map_or("npm", |(_, manager)| manager)
}

/// A regular expression for the names of the cases to retry.
fn name_pattern(tests: &[String], cases: &[String]) -> Option<String> {
    let escape = |name: &str| {
        name.chars()
            .flat_map(|c| "\\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c]))
            .collect::<String>()
            .replace('\n', "\\n")
    };
    let names =
        cases.iter().filter_map(|case| tests.iter().find_map(|test| case.strip_prefix(test)?.strip_prefix("::")));
    let names: Vec<_> = names.map(|name| escape(name).replace(NAME_SEPARATOR, "(?: | > )")).collect();
    Some(format!("(?:{})$", names.join("|"))).filter(|pattern| !names.is_empty() && pattern.len() < LONGEST_OPTION)
}

/// Mocha adds its arguments to the configured `spec`, so the other files must be named to stay out.
fn mocha_exclusions(suite: &Suite, unwanted: &[&String]) -> Vec<String> {
    let has_spec =
        suite.command.has(&["--spec"]) || suite.projects.iter().any(|project| !project.settings["spec"].is_null());
    let flags: Vec<_> = unwanted
        .iter()
        .filter_map(|test| paths::within(&suite.folder, test))
        .map(|test| format!("--ignore={{,./}}{}", escape_glob(test)))
        .collect();
    if has_spec && flags.iter().map(String::len).sum::<usize>() < LONGEST_OPTION { flags } else { Vec::new() }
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
    let version =
        std::process::Command::new("node").arg("--version").output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&version)
        .trim_start_matches('v')
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok())
        .is_none_or(|major| major >= 21)
}
