//! Django projects that run their tests with `manage.py test`, and the files that its discovery finds.

use std::collections::BTreeSet;

use super::Python;
use crate::repo::{Repo, paths};

impl Python {
    /// The folders of the `manage.py` scripts whose tests are not left to pytest.
    pub(super) fn django_folders<'a>(&self, repo: &'a Repo) -> BTreeSet<&'a str> {
        // Other frameworks have a `manage.py` too.
        let starts_django = |path: &&str| {
            self.modules.get(*path).is_some_and(|facts| facts.imports_any(&["django", "configurations"]))
                || repo.read(path).is_some_and(|text| text.contains("DJANGO_SETTINGS_MODULE"))
        };
        let scripts = repo.manifests("manage.py").filter(|path| !path.contains("{{")).filter(starts_django);
        scripts.filter(|script| !self.pytest_sets_up_django(repo, script)).map(paths::parent).collect()
    }

    /// Without this, pytest cannot run a test that needs Django's settings.
    fn pytest_sets_up_django(&self, repo: &Repo, script: &str) -> bool {
        let project = self.project_of(script);
        let shows_it = |path: &str| {
            let Some(facts) = self.modules.get(path) else { return false };
            let is_for_pytest = paths::name(path) == "conftest.py"
                || facts.imports_any(&["pytest"])
                || (facts.has_plain_tests && paths::nearest(&self.configs, path).is_some());
            facts.names_django_fixtures || (is_for_pytest && facts.imports_any(&["django", "pytest_django"]))
        };
        paths::nearest(&self.configs, script).is_some_and(|(_, config)| config.names_django_settings)
            || self.projects[project].requires.contains("pytest-django")
            || repo.below(project).any(|path| shows_it(path) && self.project_of(path) == project)
    }

    /// Whether unittest's discovery, started in the folder, finds tests in the file.
    pub(super) fn is_discovered(&self, repo: &Repo, folder: &str, path: &str) -> bool {
        let mut between = paths::upwards(paths::parent(path)).take_while(|step| step.len() > folder.len());
        let is_importable = paths::name(path).strip_suffix(".py").is_some_and(|name| !name.contains(['-', '.', ' ']));
        is_importable && self.suits_unittest(path) && between.all(|step| repo.has_in(step, "__init__.py"))
    }

    /// Whether the file has unittest's tests, under a name that its discovery looks at.
    pub(super) fn suits_unittest(&self, path: &str) -> bool {
        let is_named = paths::name(path).starts_with("test")
            || (paths::name(path) == "__init__.py" && paths::name(paths::parent(path)).starts_with("test"));
        is_named && self.modules.get(path).is_some_and(|facts| facts.has_test_cases || facts.has_load_tests)
    }
}
