//! Starts a suite's runner in the project's own Python.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde::Serialize;
use tamiz_actors::protocol::Invocation;

use super::facts::Facts;
use super::interpreter::interpreter;
use super::options::Options;
use super::suites::{Runner, Suite};
use super::{Python, catalog};
use crate::adapters::serve::{Language, RunRequest, Scratch, is_on_path, prefix, variable, words};
use crate::adapters::tracer;
use crate::formats::coverage;
use crate::repo::{Repo, paths};

const HELPERS: [(&str, &str); 7] = [
    ("tamiz_report.py", include_str!("tamiz_report.py")),
    ("tamiz_pytest.py", include_str!("tamiz_pytest.py")),
    ("tamiz_pytest_list.py", include_str!("tamiz_pytest_list.py")),
    ("tamiz_cases.py", include_str!("tamiz_cases.py")),
    ("tamiz_django.py", include_str!("tamiz_django.py")),
    ("tamiz_django_list.py", include_str!("tamiz_django_list.py")),
    ("tamiz_unittest.py", include_str!("tamiz_unittest.py")),
];

const RECORDERS: [(&str, &str); 6] = [
    ("tamiz_django_record.py", include_str!("tamiz_django_record.py")),
    ("tamiz_stretches.py", include_str!("tamiz_stretches.py")),
    ("tamiz_isolate.py", include_str!("tamiz_isolate.py")),
    ("tamiz_record.py", include_str!("tamiz_record.py")),
    ("tamiz_pytest_record.py", include_str!("tamiz_pytest_record.py")),
    ("sitecustomize.py", include_str!("sitecustomize.py")),
];

/// What the helpers are told. `tamiz_report.py` says what each field means.
#[derive(Default, Serialize)]
struct Settings<'a> {
    root: String,
    report: String,
    run: Vec<&'a str>,
    skip: Vec<&'a str>,
    skip_folders: BTreeSet<&'a str>,
    spared: Vec<&'a str>,
    is_partial: bool,
    needs_tests: bool,
    coverage: bool,
    records: bool,
    by_case: bool,
    ties: Vec<&'a BTreeSet<String>>,
}

/// For each interpreter and module that were asked about, whether the one has the other.
#[derive(Default)]
pub struct Probes(Mutex<BTreeMap<Vec<String>, bool>>);

impl Probes {
    fn has(&self, interpreter: &[String], cwd: &str, module: &str) -> bool {
        let probe = || {
            let find = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)";
            let argv = [interpreter, &words(["-c", find, module])].concat();
            prefix::output(&argv, cwd.as_ref(), &BTreeMap::new()).is_some_and(|output| output.status.success())
        };
        *self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry([interpreter, &[cwd.into(), module.into()]].concat())
            .or_insert_with(probe)
    }
}

impl Python {
    /// `selected` holds tests of the suite, and perhaps its step.
    pub(super) fn invocation(
        &self,
        repo: &Repo,
        index: usize,
        selected: Vec<String>,
        request: &RunRequest,
        warnings: &mut Vec<String>,
    ) -> Result<Invocation> {
        let (suite, params, folder) = (&self.suites[index], &request.params, request.new_folder()?);
        let is_whole = suite.runs_whole && suite.step().is_some_and(|step| selected.contains(&step));
        let is_selected: BTreeSet<_> = selected.iter().map(String::as_str).collect();
        let run = self.with_tied(self.tests_of(index).filter(|test| is_whole || is_selected.contains(test)));
        let is_tied = |case: &str| self.ties.iter().any(|tie| tie.contains(case.split("::").next().unwrap_or(case)));
        let is_own = |case: &str| run.contains(case.split("::").next().unwrap_or(case));
        let spared: Vec<_> =
            params.skipped_cases.iter().map(String::as_str).filter(|case| is_own(case) && !is_tied(case)).collect();
        let is_partial = run.len() < self.tests_of(index).count() || !spared.is_empty() || params.name.is_some();
        // A project nested in another may be only a part of what the user's command collects.
        let stands_alone = self.suites.len() == 1 || (self.configs.contains_key(&suite.folder) && !run.is_empty());
        let settings = Settings {
            spared,
            is_partial,
            needs_tests: !is_partial && stands_alone && suite.runner == Runner::Pytest,
            coverage: params.coverage,
            records: params.record,
            by_case: Self::has_independent_cases(repo),
            ties: self.ties.iter().collect(),
            ..self.settings(suite, &run)
        };
        let mut invocation = self.prepare(repo, index, settings, &folder)?;
        let uses_pytest = invocation.argv.iter().any(|word| word == "tamiz_pytest");

        let options = Options::new(self.config_of(suite).filter(|_| uses_pytest), &params.args);
        let is_django =
            suite.runner == Runner::Django || self.any_module(repo, suite, |facts| facts.imports_any(&["django"]));
        // A worker of pytest-xdist would mix the files, so a recorded run is spread by batches instead.
        let replaces_workers = params.record && uses_pytest && options.is_parallel();
        let tells_workers_apart = replaces_workers && self.any_module(repo, suite, |facts| facts.names_workers);
        invocation.parallel = options.is_parallel() && !replaces_workers;
        // Batches of a suite would share Django's test database, and none could judge what holds for all tests.
        let is_indivisible = is_django || is_whole || options.shares_files() || (!is_partial && options.deselects());
        invocation.lock = (is_indivisible || tells_workers_apart).then(|| suite.id());
        if let Some(workers) = request.worker_limit().filter(|_| invocation.parallel) {
            // These only say what `auto` means, so a number that the project gives stands.
            let name = if uses_pytest { "PYTEST_XDIST_AUTO_NUM_WORKERS" } else { "DJANGO_TEST_PROCESSES" };
            invocation.env.extend(variable(name).is_none().then(|| (name.into(), workers.to_string())));
        }
        if is_partial && params.cases.is_empty() && options.has_coverage_threshold(repo, &suite.folder) {
            warnings.push(format!(
                "the coverage threshold of {} is set aside, since only some of its tests run; `--all` checks it",
                suite.id()
            ));
        }
        if params.record {
            RECORDERS.iter().try_for_each(|(name, source)| folder.write(name, source).map(drop))?;
            invocation.argv.extend(words(["-p", "tamiz_pytest_record"]).into_iter().filter(|_| uses_pytest));
            invocation.env.insert("TAMIZ_RECORD_ROOT".into(), repo.absolute(""));
            invocation.reports.push(folder.recordings()?);
        }
        if params.coverage {
            folder.write("tamiz_pytest_coverage.py", include_str!("tamiz_pytest_coverage.py"))?;
            let tool = catalog::in_environment(repo, &suite.folder, catalog::COVERAGE);
            invocation.unavailable = invocation.unavailable.or_else(|| tool.absence(&repo.root.join(&suite.folder)));
            invocation.argv.extend(words(["-p", "tamiz_pytest_coverage"]).into_iter().filter(|_| uses_pytest));
            invocation.reports.push(folder.path(coverage::REPORT));
        }
        invocation.argv.extend(params.name.iter().map(|name| format!("-k={name}")));
        invocation.argv.extend_from_slice(&params.args);
        invocation.argv.extend(replaces_workers.then(|| "--numprocesses=0".into()));
        tracer::attach(repo, &request.scratch, &mut invocation);
        Ok(Invocation { tests: selected, ..invocation })
    }

    pub(super) fn listing_invocation(
        &self,
        repo: &Repo,
        index: usize,
        args: &[String],
        folder: &Scratch,
    ) -> Result<Invocation> {
        let settings = self.settings(&self.suites[index], &self.tests_of(index).collect());
        let mut invocation = self.prepare(repo, index, settings, folder)?;
        if invocation.argv.iter().any(|word| word == "tamiz_pytest") {
            invocation.argv.extend(words(["-p", "tamiz_pytest_list", "--collect-only"]));
        } else if let Some(helper) = invocation.argv.iter_mut().find(|word| *word == "tamiz_django") {
            helper.push_str("_list");
        } else {
            invocation.unavailable.get_or_insert_with(|| "unittest runs the files that reading finds".into());
        }
        invocation.argv.extend_from_slice(args);
        Ok(invocation)
    }

    /// Naming what to leave out, not what to run, keeps whatever else the runner collects.
    fn settings<'a>(&'a self, suite: &Suite, run: &BTreeSet<&'a str>) -> Settings<'a> {
        let skip = self.tests.keys().map(String::as_str).filter(|test| paths::contains(&suite.folder, test));
        let is_foreign = |other: &&str| {
            *other != suite.folder
                && paths::contains(&suite.folder, other)
                && !run.iter().any(|test| paths::contains(other, test))
        };
        Settings {
            run: run.iter().copied().collect(),
            skip: skip.filter(|test| !run.contains(test)).collect(),
            skip_folders: self.suites.iter().map(|other| other.folder.as_str()).filter(is_foreign).collect(),
            ..Settings::default()
        }
    }

    /// The runner's plain command, with the helpers at hand.
    fn prepare(&self, repo: &Repo, index: usize, settings: Settings, folder: &Scratch) -> Result<Invocation> {
        HELPERS.iter().try_for_each(|(name, source)| folder.write(name, source).map(drop))?;
        let settings = Settings { root: repo.absolute(""), report: folder.path("report.jsonl"), ..settings };
        folder.write("settings.json", &serde_json::to_string(&settings)?)?;
        let suite = &self.suites[index];
        let mut invocation = Invocation { cwd: suite.folder.clone(), ..Invocation::default() };
        match self.command(repo, index, &settings.run) {
            Ok(argv) => invocation.argv = argv,
            Err(cause) => invocation.unavailable = Some(cause),
        }
        let projects = settings.run.iter().map(|test| self.project_of(test)).chain([self.project_of_suite(suite)]);
        let import_path = self.source_roots(repo, projects.collect()).into_iter().chain([folder.path("")]);
        invocation.prepend.insert("PYTHONPATH".into(), import_path.collect::<Vec<_>>().join(":"));
        Ok(Invocation { reports: vec![settings.report], ..invocation })
    }

    fn command(&self, repo: &Repo, index: usize, tests: &[&str]) -> Result<Vec<String>, String> {
        let suite = &self.suites[index];
        let python = interpreter(repo, &suite.folder)
            .ok_or("no Python was found; install one, or activate the project's virtual environment")?;
        // Asking a manager would make it install the environment, which is the runner's business.
        let is_managed = python.len() > 1;
        let has = |module| self.runner_probes.has(&python, &repo.absolute(&suite.folder), module);
        let lacks = |package: &str| {
            // An environment that uv made has no pip.
            let uses_uv = paths::upwards(&suite.folder).any(|folder| repo.has_in(folder, "uv.lock"));
            let install =
                if uses_uv { "uv sync --all-extras".into() } else { format!("{} -m pip install {package}", python[0]) };
            let python = &python[0];
            format!(
                "these tests need {package}, which {python} lacks; run `{install}`, or activate the project's environment"
            )
        };
        let in_python = |rest: Vec<String>| [python.clone(), rest].concat();
        let needs_pytest = |test: &&str| {
            self.modules.get(*test).is_none_or(|facts| facts.has_plain_tests || facts.imports_any(&["pytest"]))
        };
        let unittest = || in_python(words(["-m", "tamiz_unittest"]));
        let mut argv = match suite.runner {
            // Nobody can answer whether to replace the database of a run that was killed.
            Runner::Django if is_managed || has("django") => {
                return Ok(in_python(words(["-m", "tamiz_django", "test", "--noinput"])));
            }
            Runner::Django => return Err(lacks("django")),
            Runner::Unittest if is_managed || self.needs_unittest(repo, index) => return Ok(unittest()),
            _ if is_managed || has("pytest") => in_python(words(["-m", "pytest"])),
            _ if !tests.is_empty() && !tests.iter().any(needs_pytest) => return Ok(unittest()),
            _ if !python[0].contains('/') && is_on_path("pytest") => words(["pytest"]),
            _ => return Err(lacks("pytest")),
        };
        argv.extend(words(["-p", "tamiz_pytest"]));
        if suite.runner == Runner::Unittest {
            argv.extend(words(["-o", "python_files=test*.py *_test.py"]));
        }
        Ok(argv)
    }

    /// pytest knows nothing of `load_tests` and of cases in a package's own file, and refuses modules of one name.
    fn needs_unittest(&self, repo: &Repo, index: usize) -> bool {
        let tests: Vec<_> = self.tests_of(index).collect();
        let is_unknown = |test: &&str| {
            paths::name(test) == "__init__.py" || self.modules.get(*test).is_some_and(|facts| facts.has_load_tests)
        };
        tests.iter().any(is_unknown) || !self.namesakes(repo, &tests).is_empty()
    }

    fn any_module(&self, repo: &Repo, suite: &Suite, is_so: impl Fn(&Facts) -> bool) -> bool {
        repo.below(&suite.folder).filter_map(|path| self.modules.get(path)).any(is_so)
    }

    /// Makes the tests import the working tree, not a copy that was installed earlier.
    fn source_roots(&self, repo: &Repo, projects: BTreeSet<&str>) -> BTreeSet<String> {
        // A package with compiled parts works only as it was built.
        let is_compiled = |folder: &str| {
            repo.below(folder).any(|path| {
                matches!(paths::extension(path), "pyx" | "c" | "cc" | "cpp" | "rs") && !paths::is_among_tests(path)
            })
        };
        let pure = projects.into_iter().filter(|folder| self.projects[*folder].extensions.is_empty());
        let roots = pure.flat_map(|folder| self.projects[folder].roots.iter().filter(move |root| *root != folder));
        roots.filter(|root| !is_compiled(root)).map(|root| repo.absolute(root)).collect()
    }
}
