//! Links the files of tools and languages that have no adapter to the code that can use them.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::graph::Graph;
use super::mentions::Source;
use super::node::Node;
use crate::repo::{Repo, paths};

/// No word of a command equals it.
const ANY_LINTER: &str = "any linter";

static TOOLS: LazyLock<Tools> =
    LazyLock::new(|| toml::from_str(include_str!("tools.toml")).expect("the table of tools is valid"));
static NAMES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    let tools = TOOLS.linters.iter().chain(&TOOLS.others).chain(&TOOLS.languages);
    tools.flat_map(|tool| &tool.names).chain(&TOOLS.lint_runners).map(String::as_str).collect()
});

#[derive(Deserialize)]
struct Tools {
    lint_runners: Vec<String>,
    linters: Vec<Tool>,
    others: Vec<Tool>,
    shell: Tool,
    languages: Vec<Tool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tool {
    files: Vec<String>,
    names: Vec<String>,
    #[serde(default)]
    manifests: Vec<String>,
}

impl Graph {
    /// `user` imports a third-party library, which may be a tool or a plugin that runs one.
    pub fn uses_library(&mut self, user: Node, library: &str) {
        for name in library.split(|c: char| !c.is_alphanumeric()).chain([library]).filter(|name| NAMES.contains(name)) {
            self.mentions.add_starter(Source { user, file: None }, name);
        }
    }

    /// `user` is a check whose tools are not known.
    pub fn may_lint(&mut self, user: Node) {
        self.mentions.add_starter(Source { user, file: None }, ANY_LINTER);
    }
}

pub fn is_other_language(path: &str) -> bool {
    TOOLS.languages.iter().any(|language| language.covers(path))
}

/// The programs that run a file of such a language, or a shell script. Files of one language have the same.
pub fn interpreters(path: &str) -> &'static [String] {
    let mut languages = TOOLS.languages.iter().chain([&TOOLS.shell]);
    languages.find(|language| paths::has_name(&language.files, path)).map_or(&[], |language| &language.names)
}

pub fn link<'a>(repo: &Repo, changed: impl Iterator<Item = &'a str>, graph: &mut Graph) {
    // Among tests, such a file is a sample.
    let changed: Vec<_> = changed.filter(|path| !paths::is_among_tests(path) && !paths::is_fixture(path)).collect();
    let lint_runners: Vec<_> = TOOLS.lint_runners.iter().map(String::as_str).chain([ANY_LINTER]).collect();
    TOOLS.linters.iter().for_each(|linter| linter.link_settings(&changed, &lint_runners, graph));
    TOOLS.others.iter().for_each(|tool| tool.link_settings(&changed, &[], graph));
    TOOLS.languages.iter().for_each(|language| language.link_sources(repo, &changed, graph));
}

impl Tool {
    fn covers(&self, path: &str) -> bool {
        paths::has_name(&self.files, path) || paths::has_name(&self.manifests, path)
    }

    fn link_settings(&self, changed: &[&str], more_names: &[&str], graph: &mut Graph) {
        for path in changed.iter().filter(|path| self.covers(path)) {
            let settings = graph.analysed(path);
            let names = self.names.iter().map(String::as_str).chain(more_names.iter().copied());
            names.for_each(|name| graph.program(settings, name));
        }
    }

    /// Their imports are not read, so each may load any that changed.
    fn link_sources(&self, repo: &Repo, changed: &[&str], graph: &mut Graph) {
        if !changed.iter().any(|path| self.covers(path)) {
            return;
        }
        let projects: FxHashSet<_> =
            repo.files().filter(|path| paths::has_name(&self.manifests, path)).map(paths::parent).collect();
        let is_in_project = |path: &&str| paths::upwards(paths::parent(path)).any(|folder| projects.contains(folder));
        let changed: Vec<_> = changed.iter().copied().filter(|path| self.covers(path)).filter(is_in_project).collect();
        self.link_settings(&changed, &[], graph);
        let all = graph.group();
        changed.iter().for_each(|path| graph.uses_file(all, path));
        for path in repo.files().filter(|path| self.covers(path)) {
            let source = graph.file(path);
            graph.edge(source, all);
        }
    }
}
