//! Starts Maven or Gradle, by the project's wrapper if it has one.
//!
//! A run is narrowed by excluding the tests that were not selected. Including the selected ones would override the
//! build's own filters, and lose the tests that reading did not find.

mod gradle;
mod maven;

use std::collections::BTreeSet;

use anyhow::Result;
use tamiz_actors::protocol::RunArgs;

use super::discovery::Test;
use super::{Jvm, Tool};
use crate::adapters::serve::{RunRequest, setting, words};
use crate::repo::{Repo, paths};

/// The selected tests and steps of one build.
struct Selection<'a> {
    jvm: &'a Jvm,
    root: &'a str,
    ids: BTreeSet<String>,
}

impl Jvm {
    pub(super) fn invocations(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let build_of = |id: &str| {
            let module = self.tests.get(id).map(|test| &test.module).or_else(|| Some(&self.steps.get(id)?.module));
            module.map(|module| self.build_of(module))
        };
        let mut reply = RunArgs::default();
        for ((tool, root), ids) in request.by(build_of) {
            if let Some(rival) = self.rivals.get(root).filter(|_| setting(repo, "jvm", "build_tool").is_null()) {
                reply.warnings.push(format!(
                    "{} has two builds, and {} runs its tests; for the other, set `build_tool = \"{}\"` under [adapters.jvm] in tamiz.toml",
                    if root.is_empty() { "the project" } else { root },
                    tool.name(),
                    rival.name()
                ));
            }
            let selection = Selection { jvm: self, root, ids: ids.into_iter().collect() };
            let mut invocation = match tool {
                Tool::Maven => maven::invocation(&selection, repo, request, &mut reply.warnings)?,
                Tool::Gradle => gradle::invocation(&selection, repo, request, &mut reply.warnings)?,
            };
            if request.params.record && selection.tests().next().is_some() {
                self.record(repo, tool, selection.has_whole_module(), &request.new_folder()?, &mut invocation)?;
            }
            reply.invocations.push(invocation);
        }
        Ok(reply)
    }
}

impl<'a> Selection<'a> {
    fn tests(&self) -> impl Iterator<Item = &'a Test> {
        self.ids.iter().filter_map(|id| self.jvm.tests.get(id))
    }

    /// Those that have a test to run or must be built.
    fn modules(&self) -> BTreeSet<&'a str> {
        let steps = self.ids.iter().filter_map(|id| self.jvm.steps.get(id)).filter(|step| !step.only_reads);
        self.tests().map(|test| test.module.as_str()).chain(steps.map(|step| step.module.as_str())).collect()
    }

    /// Whether all of some module's tests run, and they are several.
    fn has_whole_module(&self) -> bool {
        let is_whole = |module: &str| self.left_out().all(|test| test.module != module);
        self.modules().into_iter().any(|it| is_whole(it) && self.tests().filter(|test| test.module == it).count() > 1)
    }

    fn left_out(&self) -> impl Iterator<Item = &'a Test> {
        self.jvm.tests.iter().filter(|(file, _)| !self.ids.contains(*file)).map(|(_, test)| test)
    }

    fn launcher(&self, repo: &Repo, wrapper: &str, program: &str) -> Vec<String> {
        let Some(folder) = paths::upwards(self.root).find(|folder| repo.has_in(folder, wrapper)) else {
            return words([program]);
        };
        let path = repo.absolute(&paths::child(folder, wrapper));
        // A checkout made on Windows loses the wrapper's permission to execute.
        if rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok() { vec![path] } else { words(["sh", &path]) }
    }

    fn threshold_warning(&self) -> String {
        format!(
            "the coverage threshold of {} is set aside, since only some of its tests run; `--all` holds it",
            self.jvm.suite_id(self.root)
        )
    }
}
