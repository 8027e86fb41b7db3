//! Starts Maven or Gradle, by the project's wrapper if it has one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::json;
use tamiz_actors::protocol::Invocation;

use super::maven::{FAILSAFE, SUREFIRE};
use super::{Jvm, Tool};
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::{RunRequest, invocation, paths, words};

fn launcher(repo: &Repo, root: &str, wrapper: &str, program: &str) -> Vec<String> {
    let found = paths::upwards(root).find(|folder| repo.has_in(folder, wrapper));
    let Some(path) = found.map(|folder| repo.absolute(&paths::child(folder, wrapper))) else { return words([program]) };
    // A checkout made on Windows loses the wrapper's permission to execute.
    if rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok() { vec![path] } else { words(["sh", &path]) }
}

const JACOCO: &str = "org.jacoco:jacoco-maven-plugin:0.8.13";

impl Jvm {
    /// The classes of a test file or, on a retry, `class` and method joined by `separator`.
    fn filters(&self, file: &str, request: &RunRequest, separator: char) -> Vec<String> {
        let classes = &self.tests[file].classes;
        let retried = request.params.cases.iter().filter_map(|case| case.strip_prefix(file)?.strip_prefix("::"));
        let method = |name: &str| {
            let method = name.strip_suffix("()").unwrap_or(name);
            (classes.len() == 1 && method.chars().all(|c| c.is_alphanumeric() || c == '_'))
                .then(|| format!("{}{separator}{method}", classes[0]))
        };
        let methods: Option<Vec<_>> = retried.map(method).collect();
        methods
            .filter(|methods| !methods.is_empty())
            .unwrap_or_else(|| classes.iter().flat_map(|class| [class.clone(), format!("{class}$*")]).collect())
    }

    pub(super) fn maven_invocation(
        &self,
        repo: &Repo,
        root: &str,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Invocation {
        let selected: BTreeSet<_> = tests.iter().map(|test| self.tests[test].module.as_str()).collect();
        let mut built = selected.clone();
        while let Some(more) = built
            .iter()
            .flat_map(|module| &self.modules[*module].uses)
            .find(|used| self.modules.contains_key(&used.module) && !built.contains(used.module.as_str()))
        {
            built.insert(&more.module);
        }
        let needs_failsafe = tests.iter().any(|test| self.tests[test].run_by == FAILSAFE);
        let mut argv = launcher(repo, root, "mvnw", "mvn");
        // Ignoring failures lets the modules downstream run too; the reports still show them.
        argv.extend(words([
            "--batch-mode",
            "--fail-at-end",
            "-Dmaven.test.failure.ignore=true",
            if needs_failsafe { "verify" } else { "test" },
        ]));
        if request.params.coverage {
            argv.insert(argv.len() - 1, format!("{JACOCO}:prepare-agent"));
            argv.push(format!("{JACOCO}:report"));
        }
        let in_reactor =
            |module: &str| (self.modules[module].tool, self.modules[module].build_root.as_str()) == (Tool::Maven, root);
        let is_left_out = |file: &String| tests.binary_search(file).is_err();
        if self.tests.iter().any(|(file, test)| in_reactor(&test.module) && is_left_out(file)) {
            let selector = |module: &&str| {
                format!(
                    "./{}",
                    paths::within(root, module)
                        .map_or_else(|| "../".repeat(paths::upwards(root).count() - 1) + module, String::from)
                )
            };
            argv.extend([
                "--projects".into(),
                selected.iter().map(selector).collect::<Vec<_>>().join(","),
                "--also-make".into(),
            ]);
        }
        if !request.params.cases.is_empty()
            || self.tests.iter().any(|(file, test)| built.contains(test.module.as_str()) && is_left_out(file))
        {
            for (plugin, property, prefix) in [(SUREFIRE, "test", "surefire"), (FAILSAFE, "it.test", "failsafe")]
                .into_iter()
                .take(1 + usize::from(needs_failsafe))
            {
                let filters: Vec<_> = tests
                    .iter()
                    .filter(|test| self.tests[*test].run_by == plugin)
                    .flat_map(|test| self.filters(test, request, '#'))
                    .collect();
                argv.push(format!("-D{property}={}", if filters.is_empty() { "!*".into() } else { filters.join(",") }));
                argv.push(format!("-D{prefix}.failIfNoSpecifiedTests=false"));
            }
            argv.extend(words(["-DfailIfNoTests=false", "-Dit.failIfNoSpecifiedTests=false"]));
        }
        // Its data file would otherwise add this run to earlier ones.
        argv.extend(request.params.coverage.then(|| "-Djacoco.append=false".into()));
        argv.extend_from_slice(&request.params.args);
        let reports = selected
            .iter()
            .flat_map(|module| {
                ["surefire-reports", "failsafe-reports", "site/jacoco/jacoco.xml"]
                    .map(|place| paths::child(module, &format!("target/{place}")))
            })
            .collect();
        Invocation { reports, lock: Some(format!("jvm {root}")), parallel: false, ..invocation(argv, root, tests) }
    }

    pub(super) fn gradle_invocation(
        &self,
        repo: &Repo,
        root: &str,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Result<Invocation> {
        let folder = request.new_folder()?;
        let mut projects = serde_json::Map::new();
        let mut by_module: BTreeMap<_, Vec<_>> = BTreeMap::new();
        tests.iter().for_each(|test| by_module.entry(self.tests[test].module.as_str()).or_default().push(test));
        for (module, files) in by_module {
            let is_whole = request.params.cases.is_empty()
                && files.len() == self.tests.values().filter(|test| test.module == module).count();
            let filters: Vec<_> =
                files.iter().filter(|_| !is_whole).flat_map(|file| self.filters(file, request, '.')).collect();
            let sets: BTreeSet<_> = files.iter().map(|file| &self.tests[*file].run_by).collect();
            projects.insert(repo.absolute(module), json!({"sets": sets, "filters": filters, "reports": folder.path(&format!("reports/{module}/.results"))}));
        }
        folder.write("projects.json", &json!(projects).to_string())?;
        let mut argv = launcher(repo, root, "gradlew", "gradle");
        argv.extend(words([
            "--init-script",
            &folder.write("tamiz.gradle", include_str!("tamiz.gradle"))?,
            "--continue",
            "--console=plain",
            "tamizTests",
        ]));
        argv.extend(request.worker_limit().map(|workers| format!("--max-workers={workers}")));
        argv.extend_from_slice(&request.params.args);
        let mut invocation = Invocation {
            reports: vec![folder.path("reports")],
            lock: Some(format!("jvm {root}")),
            ..invocation(argv, root, tests)
        };
        invocation.env.insert("TAMIZ_GRADLE_PROJECTS".into(), folder.path("projects.json"));
        Ok(invocation)
    }
}
