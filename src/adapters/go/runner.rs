//! Starts `go test` on whole packages: their test files compile together.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use tamiz_actors::protocol::Invocation;

use super::Go;
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::{RunRequest, coverage, invocation, paths, words};

impl Go {
    /// Whether build constraints might leave the package without a file. Any `_` in a name may be one.
    pub(super) fn may_be_excluded(&self, folder: &str) -> bool {
        self.files_in(folder)
            .all(|(file, facts)| facts.has_constraint || paths::stem(file).trim_end_matches("_test").contains('_'))
    }

    pub(super) fn invocation(&self, repo: &Repo, module: &str, tests: Vec<String>, request: &RunRequest) -> Invocation {
        let is_outside_workspace =
            self.workspace_of(module).is_some_and(|(_, members)| !members.iter().any(|member| member == module));
        let env: Vec<_> = is_outside_workspace.then(|| ("GOWORK".to_owned(), "off".to_owned())).into_iter().collect();
        let pattern = |folder: &str| format!("./{}", paths::within(module, folder).unwrap_or_default());
        // Naming a package that has no file for this build is an error, while `./...` passes it over.
        let is_excluded = |folder: &str| {
            let tags = request.params.args.iter().skip_while(|arg| !arg.starts_with("-tags"));
            let tags =
                tags.clone().take(if tags.clone().next().is_some_and(|flag| flag.contains('=')) { 1 } else { 2 });
            let mut list = Command::new("go");
            list.args(["list", "-e", "-find", "-f", "{{.Error}}"])
                .args(tags)
                .arg(pattern(folder))
                .envs(env.clone())
                .current_dir(repo.absolute(module));
            list.stdin(Stdio::null())
                .output()
                .is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("build constraints exclude all"))
        };
        let folders: BTreeSet<_> = tests.iter().map(|test| paths::parent(test)).collect();
        let is_whole = self
            .test_files()
            .filter(|test| self.module_of(test) == module)
            .all(|test| folders.contains(paths::parent(test)));
        let packages = match is_whole && !folders.iter().all(|folder| self.may_be_excluded(folder)) {
            true => words(["./..."]),
            false => folders
                .iter()
                .filter(|folder| !(self.may_be_excluded(folder) && is_excluded(folder)))
                .map(|folder| pattern(folder))
                .collect(),
        };
        // Go's cache of results does not see what a test's child processes read.
        let mut argv = words(["go", "test", "-json", "-count=1"]);
        argv.extend(request.worker_limit().map(|workers| format!("-p={workers}")));
        let profile = request
            .params
            .coverage
            .then(|| request.new_folder().ok())
            .flatten()
            .map(|folder| folder.path(coverage::REPORT));
        argv.extend(profile.iter().flat_map(|profile| ["-coverpkg=./...".into(), format!("-coverprofile={profile}")]));
        let retried: BTreeSet<_> =
            request.params.cases.iter().filter_map(|case| case.split_once(".go::")?.1.split('/').next()).collect();
        argv.extend((!retried.is_empty()).then(|| format!("-run=^({})$", Vec::from_iter(retried).join("|"))));
        let argv = if packages.is_empty() {
            words(["go", "version"])
        } else {
            [argv, packages, request.params.args.clone()].concat()
        };
        Invocation {
            env: env.into_iter().collect(),
            reports: Vec::from_iter(profile),
            ..invocation(argv, module, tests)
        }
    }
}
