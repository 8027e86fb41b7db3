//! Finds the project's own Python, and starts pytest or unittest in it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde_json::json;
use tamiz_actors::protocol::Invocation;

use super::{Python, catalog};
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::{RunRequest, coverage, is_on_path, paths, words};

const HELPERS: [(&str, &str); 3] = [
    ("tamiz_report.py", include_str!("tamiz_report.py")),
    ("tamiz_pytest.py", include_str!("tamiz_pytest.py")),
    ("tamiz_unittest.py", include_str!("tamiz_unittest.py")),
];

const RECORDERS: [(&str, &str); 3] = [
    ("tamiz_record.py", include_str!("tamiz_record.py")),
    ("tamiz_pytest_record.py", include_str!("tamiz_pytest_record.py")),
    ("sitecustomize.py", include_str!("sitecustomize.py")),
];

/// For each interpreter that was asked, whether it has pytest.
#[derive(Default)]
pub struct Probes(Mutex<BTreeMap<Vec<String>, bool>>);

impl Probes {
    fn has_pytest(&self, interpreter: &[String], cwd: &str) -> bool {
        let probe = || {
            let find = "import importlib.util, sys; sys.exit(importlib.util.find_spec('pytest') is None)";
            let mut command = Command::new(&interpreter[0]);
            command
                .args(&interpreter[1..])
                .args(["-c", find])
                .current_dir(cwd)
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|output| output.status.success())
        };
        *self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry([interpreter, &[cwd.into()]].concat())
            .or_insert_with(probe)
    }
}

pub(super) fn interpreter(repo: &Repo, cwd: &str) -> Option<Vec<String>> {
    let active = std::env::var("VIRTUAL_ENV").ok().filter(|folder| !folder.is_empty());
    let local =
        paths::upwards(cwd).flat_map(|folder| [".venv", "venv"].map(|name| repo.absolute(&paths::child(folder, name))));
    if let Some(python) = active
        .into_iter()
        .chain(local)
        .map(|folder| format!("{folder}/bin/python"))
        .find(|python| std::path::Path::new(python).exists())
    {
        return Some(vec![python]);
    }
    let manages =
        |tool: &str| paths::upwards(cwd).any(|folder| repo.has_in(folder, &format!("{tool}.lock"))) && is_on_path(tool);
    if manages("uv") {
        Some(words(["uv", "run", "--frozen", "python"]))
    } else if manages("poetry") {
        Some(words(["poetry", "run", "python"]))
    } else {
        ["python3", "python"].into_iter().find(|name| is_on_path(name)).map(|name| words([name]))
    }
}

impl Python {
    pub(super) fn invocation(
        &self,
        repo: &Repo,
        cwd: &str,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Result<Invocation> {
        let folder = request.new_folder()?;
        for (name, source) in HELPERS {
            folder.write(name, source)?;
        }
        let selected: BTreeSet<_> = tests.iter().collect();
        // Naming what to leave out, not what to run, keeps whatever else pytest collects.
        let others: Vec<_> =
            self.tests.keys().filter(|test| paths::contains(cwd, test) && !selected.contains(test)).collect();
        let foreign: BTreeSet<_> =
            self.tests.values().filter(|other| *other != cwd && paths::contains(cwd, other)).collect();
        let foreign: Vec<_> =
            foreign.into_iter().filter(|other| !tests.iter().any(|test| paths::contains(other, test))).collect();
        let report = folder.path("report.jsonl");
        let settings = json!({"root": repo.absolute(""), "report": report, "run": tests, "skip": others, "skip_folders": foreign, "cases": request.params.cases, "spared": request.params.skipped_cases});
        folder.write("settings.json", &settings.to_string())?;

        let config = paths::nearest(&self.configs, &paths::child(cwd, "_")).map(|(_, config)| config);
        let mut invocation = Invocation {
            cwd: cwd.into(),
            reports: vec![report],
            parallel: config.is_some_and(|config| config.uses_xdist),
            ..Invocation::default()
        };
        match self.command(repo, cwd, &tests) {
            Ok(argv) => invocation.argv = argv,
            Err(cause) => invocation.unavailable = Some(cause),
        }
        if let Some(workers) = request.params.workers.filter(|_| invocation.parallel) {
            invocation.argv.push(format!("--numprocesses={workers}"));
        }
        if request.params.record && invocation.argv.iter().any(|word| word == "tamiz_pytest") {
            RECORDERS.iter().try_for_each(|(name, source)| folder.write(name, source).map(drop))?;
            invocation.argv.extend(words(["-p", "tamiz_pytest_record"]));
            invocation.env.insert("TAMIZ_RECORD_ROOT".into(), repo.absolute(""));
            invocation.reports.push(folder.recordings()?);
        }
        if request.params.coverage {
            folder.write("tamiz_pytest_coverage.py", include_str!("tamiz_pytest_coverage.py"))?;
            let lacks_pytest = (!invocation.argv.iter().any(|word| word == "tamiz_pytest"))
                .then(|| "coverage needs pytest; install it".into());
            let lacks_coverage = || catalog::in_environment(repo, cwd, catalog::COVERAGE).absence(&repo.root.join(cwd));
            invocation.unavailable = invocation.unavailable.or(lacks_pytest).or_else(lacks_coverage);
            invocation.argv.extend(words(["-p", "tamiz_pytest_coverage"]));
            invocation.reports.push(folder.path(coverage::REPORT));
        }
        invocation.argv.extend(request.params.name.iter().map(|name| format!("-k={name}")));
        invocation.argv.extend_from_slice(&request.params.args);
        let import_path = self.source_roots(repo, &tests).into_iter().chain([folder.path("")]);
        invocation.prepend.insert("PYTHONPATH".into(), import_path.collect::<Vec<_>>().join(":"));
        Ok(Invocation { tests, ..invocation })
    }

    fn command(&self, repo: &Repo, cwd: &str, tests: &[String]) -> Result<Vec<String>, String> {
        let python = interpreter(repo, cwd)
            .ok_or("no Python was found; install one, or activate the project's virtual environment")?;
        let needs_pytest = |test: &String| {
            self.modules.get(test).is_none_or(|facts| facts.has_plain_tests || facts.imports_any(&["pytest"]))
        };
        let needs_pytest = tests.iter().any(needs_pytest);
        let follows_unittest = tests.iter().all(|test| self.follows_unittest(test));
        // Asking a manager would make it install the environment, which is the runner's business.
        let is_managed = python.len() > 1;
        let mut argv = if (is_managed && !follows_unittest)
            || (!is_managed && self.runner_probes.has_pytest(&python, &repo.absolute(cwd)))
        {
            [python, words(["-m", "pytest"])].concat()
        } else if !needs_pytest {
            return Ok([python, words(["-m", "tamiz_unittest"])].concat());
        } else if !python[0].contains('/') && is_on_path("pytest") {
            words(["pytest"])
        } else {
            // An environment that uv made has no pip.
            let uses_uv = paths::upwards(cwd).any(|folder| repo.has_in(folder, "uv.lock"));
            let install =
                if uses_uv { "uv sync --all-extras".into() } else { format!("{} -m pip install pytest", python[0]) };
            return Err(format!(
                "these tests need pytest, which {} lacks; run `{install}`, or activate the project's environment",
                python[0]
            ));
        };
        argv.extend(words(["-p", "tamiz_pytest", "--continue-on-collection-errors"]));
        if follows_unittest {
            argv.extend(words(["-o", "python_files=test*.py *_test.py"]));
        }
        Ok(argv)
    }

    /// Makes the tests import the working tree, not a copy that was installed earlier.
    fn source_roots(&self, repo: &Repo, tests: &[String]) -> BTreeSet<String> {
        let projects: BTreeSet<_> = tests.iter().map(|test| self.project_of(test)).collect();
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
