//! Starts `go test` on whole packages: their test files compile together.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};

use tamiz_actors::protocol::Invocation;

use super::Go;
use super::steps::Kind;
use crate::adapters::serve::{RunRequest, invocation, options, words};
use crate::formats::coverage;
use crate::repo::{Repo, paths};

impl Go {
    /// Whether build constraints might leave the file out. Any `_` in its name may be one.
    pub(super) fn may_be_excluded(&self, file: &str) -> bool {
        paths::stem(file).trim_end_matches("_test").contains('_')
            || self.sources.get(file).is_some_and(|facts| facts.has_constraint || facts.imports.contains(&"C".into()))
    }

    pub(super) fn may_be_empty(&self, folder: &str) -> bool {
        self.files_in(folder).all(|(file, _)| self.may_be_excluded(file))
    }

    pub(super) fn invocations(&self, repo: &Repo, request: &RunRequest) -> Vec<Invocation> {
        let place = |id: &str| match self.steps.get(id) {
            Some(step) if step.kind == Kind::Workspace => Some((paths::parent(&step.file), true)),
            Some(step) => Some((self.module_of(&step.file), false)),
            None => self.sources.contains_key(id).then(|| (self.module_of(id), false)),
        };
        let start = |((folder, is_workspace), ids)| match is_workspace {
            true => invocation(words(["go", "list", "-m"]), folder, ids),
            false => self.invocation(repo, folder, ids, request),
        };
        request.by(place).into_iter().map(start).collect()
    }

    fn invocation(&self, repo: &Repo, module: &str, ids: Vec<String>, request: &RunRequest) -> Invocation {
        let is_outside_workspace =
            self.workspace_of(module).is_some_and(|(_, members)| !members.iter().any(|member| member == module));
        let env = BTreeMap::from_iter(is_outside_workspace.then(|| ("GOWORK".to_owned(), "off".to_owned())));
        let build_flags = options::pick(
            &request.params.args,
            &["-race", "-msan", "-asan"],
            &["-tags", "--tags", "-mod", "-modfile", "-overlay"],
        );
        let mut folders: BTreeSet<_> = ids.iter().filter_map(|id| self.package_of(id)).collect();
        let is_whole = self
            .test_files()
            .chain(self.steps.values().filter(|step| step.kind == Kind::Package).map(|step| step.file.as_str()))
            .all(|file| self.module_of(file) != module || folders.contains(paths::parent(file)));
        // Naming a package that has no file for this build is an error, while `./...` passes it over.
        let mut doubtful = folders.iter().map(|folder| self.may_be_empty(folder));
        let must_ask = if is_whole { doubtful.all(|doubt| doubt) } else { doubtful.any(|doubt| doubt) };
        if must_ask && let Some(matched) = matched_folders(repo, module, &build_flags, &env) {
            folders.retain(|folder| matched.contains(*folder) || !self.may_be_empty(folder));
        }
        if folders.is_empty() {
            let argv = [words(["go", "list", "-test"]), build_flags, words(["./..."])].concat();
            return Invocation { env, ..invocation(argv, module, ids) };
        }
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
        let pattern = |folder: &&str| format!("./{}", paths::within(module, folder).unwrap_or_default());
        argv.extend(if is_whole { words(["./..."]) } else { folders.iter().map(pattern).collect() });
        argv.extend_from_slice(&request.params.args);
        Invocation { env, reports: Vec::from_iter(profile), ..invocation(argv, module, ids) }
    }
}

/// The folders that Go takes `./...` to mean. `None` if it cannot say, which `go test` will then explain.
fn matched_folders(
    repo: &Repo,
    module: &str,
    build_flags: &[String],
    env: &BTreeMap<String, String>,
) -> Option<BTreeSet<String>> {
    let mut list = Command::new("go");
    list.args(["list", "-e", "-find", "-f", "{{.Dir}}"]).args(build_flags).arg("./...");
    let output = list.envs(env).current_dir(repo.absolute(module)).stdin(Stdio::null()).output().ok()?;
    let folders = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| folders.lines().filter_map(|folder| repo.relative(folder)).collect())
}
