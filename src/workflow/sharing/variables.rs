//! A variable of the job that differs counts as an edit to each file that names it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::{Engine, Plan, Selected};

use super::{Sharing, key};
use crate::config::Level;
use crate::repo::git::{Git, Listing};
use crate::repo::{files, paths};
use crate::store::shared::entries::Passes;
use crate::workflow::edits::differing;
use crate::workflow::query;

/// An adapter takes a file whose earlier text it cannot read as changed whole.
const NO_TEXT: &str = "/";

impl Sharing<'_> {
    /// The tests that may read a variable which was different in one of the runs, each with the reason.
    pub(super) async fn readers_of_variables(
        &self,
        runs: &[Passes],
        plan: &Plan,
        listing: &Listing,
        engine: &Engine,
    ) -> Result<BTreeMap<(String, String), String>> {
        let names = runs.iter().flat_map(|run| differing(&run.setting.job_variables, &self.setting.job_variables));
        let names = Vec::from_iter(BTreeSet::from_iter(names));
        let all = |reason: &str| Ok(plan.work().map(|test| (key(test), reason.into())).collect());
        if let Some(name) = names.iter().find(|name| self.commands_name(name)) {
            return all(&format!("a command in tamiz.toml names the variable {name}, which differs"));
        }
        let top = Git::at(&self.project.top_level);
        let naming = if names.is_empty() { Some(Vec::new()) } else { top.files_naming(&names) };
        let Some(mut naming) = naming else { return all("git cannot tell which files name the variables that differ") };
        let (rules, prefix) = (self.project.config.selection_rules()?, self.project.prefix());
        // Prose and CI definitions name such variables all the time, and no test runs them.
        naming.retain(|from_top| {
            let path = from_top.strip_prefix(&prefix).unwrap_or(from_top);
            let is_idle = rules.is_inert(path)
                || rules.default_rules.iter().any(|rule| rule.when.matches(path))
                || (!from_top.starts_with(&prefix) && is_script(path));
            !is_idle || rules.rules.iter().any(|rule| rule.when.matches(path))
        });
        if naming.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut query = query::since_state(self.project, listing, naming.clone(), Level::File)?;
        query.before = query.changed.iter().map(|path| (path.clone(), Some(NO_TEXT.into()))).collect();
        // A release script counts only for the tests that are known to start it.
        let scripts = query.changed.iter().filter(|path| is_script(path) && !self.commands_name(path));
        query.rules.harmless.extend(scripts.cloned());
        let reason = |test: &Selected| {
            let blamed = test.reasons.iter().find_map(|reason| reason.path.as_ref());
            let suspects = blamed.map_or(naming.clone(), |path| vec![format!("{prefix}{path}")]);
            let more =
                if suspects.len() > 1 { format!(", as {} more files do", suspects.len() - 1) } else { String::new() };
            let text = files::read_text(self.project.top_level.join(&suspects[0])).unwrap_or_default();
            let name = names.iter().filter(|name| text.contains(**name)).max_by_key(|name| name.len());
            format!("{} names the variable {}, which differs{more}", suspects[0], name.unwrap_or(&names[0]))
        };
        Ok(engine.select(query).await?.work().map(|test| (key(test), reason(test))).collect())
    }

    /// Whether a prefix, a build command or the command of a suite holds the text.
    fn commands_name(&self, text: &str) -> bool {
        let config = &self.project.config;
        let prefixes = config.environments().filter_map(|environment| environment.prefix.as_ref());
        let builds = config.adapters.values().filter_map(|adapter| adapter.build_command.as_ref());
        let suites = config.suites.values().map(|suite| &suite.command);
        prefixes.chain(builds).chain(suites).flat_map(|words| &words.0).any(|word| word.contains(text))
    }
}

fn is_script(path: &str) -> bool {
    matches!(paths::extension(path), "sh" | "bash" | "zsh" | "ps1" | "bat" | "cmd" | "mk")
        || ["Makefile", "Dockerfile", "justfile"].iter().any(|name| paths::name(path).starts_with(name))
}
