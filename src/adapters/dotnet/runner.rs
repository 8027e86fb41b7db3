//! Starts `dotnet test` on one project.

use anyhow::Result;
use tamiz_actors::protocol::Invocation;

use super::Dotnet;
use crate::adapters::serve::{RunRequest, invocation, words};
use crate::repo::{Repo, paths};

impl Dotnet {
    pub(super) fn invocation(
        &self,
        repo: &Repo,
        project: &str,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Result<Invocation> {
        let reports = request.new_folder()?.path("results");
        let mut argv =
            words(["dotnet", "test", &repo.absolute(project), "--logger", "trx", "--results-directory", &reports]);
        let selected: Vec<_> = tests.iter().filter_map(|id| self.tests.get(id)).collect();
        if !selected.is_empty() && selected.len() < self.tests.values().filter(|test| test.project == project).count() {
            // "Contains", because NUnit puts a case's arguments into its name. Identifiers hold no operator of this syntax.
            let terms: Vec<_> = selected.iter().map(|test| format!("FullyQualifiedName~{}", test.method)).collect();
            argv.extend(["--filter".into(), terms.join("|")]);
        }
        if request.params.record {
            argv.extend(words(["--collect", "XPlat Code Coverage"]));
        }
        argv.extend_from_slice(&request.params.args);
        // Projects share the output folders of their references.
        Ok(Invocation {
            reports: vec![reports],
            lock: Some("dotnet".into()),
            ..invocation(argv, paths::parent(project), tests)
        })
    }
}
