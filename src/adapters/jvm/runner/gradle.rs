//! Gradle's command line, and what its init script is told.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use tamiz_actors::protocol::Invocation;

use super::Selection;
use crate::adapters::jvm::gradle::{names_threshold, scripts};
use crate::adapters::serve::{self, RunRequest, words};
use crate::repo::Repo;

pub(super) fn invocation(
    selection: &Selection,
    repo: &Repo,
    request: &RunRequest,
    warnings: &mut Vec<String>,
) -> Result<Invocation> {
    let (folder, root) = (request.new_folder()?, selection.root);
    let mut projects = serde_json::Map::new();
    let mut partial = Vec::new();
    for module in selection.modules() {
        let sets: BTreeSet<_> =
            selection.tests().filter(|test| test.module == module).map(|test| &test.run_by).collect();
        let left_out = selection.left_out().filter(|test| test.module == module);
        let excluded: Vec<_> = left_out.flat_map(|test| &test.classes).map(|class| class.replace('.', "/")).collect();
        partial.extend((!excluded.is_empty()).then_some(module));
        let reports = folder.path(&format!("reports/{module}/.results"));
        projects.insert(repo.absolute(module), json!({"sets": sets, "excluded": excluded, "reports": reports}));
    }
    let build = selection.jvm.builds.iter().filter(|build| build.root == root);
    let own_scripts = partial.iter().chain([&root]).map(|folder| scripts(repo, folder, false));
    let mut all_scripts = own_scripts.chain(build.map(|build| build.shared_logic(repo)));
    if !partial.is_empty() && all_scripts.any(|tokens| names_threshold(&tokens)) {
        warnings.push(selection.threshold_warning());
    }

    let mut argv = selection.launcher(repo, "gradlew", "gradle");
    let script = folder.write("tamiz.gradle", include_str!("tamiz.gradle"))?;
    argv.extend(words(["--init-script", &script, "--continue", "--console=plain", "tamizTests"]));
    argv.extend(request.worker_limit().map(|workers| format!("--max-workers={workers}")));
    argv.extend_from_slice(&request.params.args);
    let projects = folder.write("projects.json", &json!(projects).to_string())?;
    Ok(Invocation {
        reports: vec![folder.path("reports")],
        lock: Some(format!("jvm {root}")),
        env: [("TAMIZ_GRADLE_PROJECTS".into(), projects)].into(),
        ..serve::invocation(argv, root, selection.ids.iter().cloned().collect())
    })
}
