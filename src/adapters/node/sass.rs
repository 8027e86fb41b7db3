//! Links a stylesheet to the Sass files that it loads, which it names without their underscore and ending.

use std::collections::HashMap;

use crate::analysis::files::graph::Graph;
use crate::repo::index::Index;
use crate::repo::{Repo, paths};

const RULES: [&str; 4] = ["@use", "@forward", "@import", "load-css("];

pub const LOADED: Index<Vec<String>> = Index { name: "sass", extract: |_, text| loaded_names(text) };

/// A load path or an alias can lead anywhere, so every file of the name counts.
pub fn link(repo: &Repo, graph: &mut Graph) {
    let is_sass = |path: &&str| matches!(paths::extension(path), "scss" | "sass");
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for path in repo.files().filter(is_sass) {
        let folder = Some(paths::name(paths::parent(path))).filter(|_| short_name(path) == "index");
        [short_name(path)].into_iter().chain(folder).for_each(|name| by_name.entry(name).or_default().push(path));
    }
    // A bundler's configuration can put such rules before every stylesheet.
    let may_load = |path: &&str| {
        is_sass(path) || matches!(paths::extension(path), "vue" | "svelte" | "astro") || super::named::is_config(path)
    };
    for (user, names) in LOADED.facts(repo, repo.files().filter(|_| !by_name.is_empty()).filter(may_load)) {
        let user = graph.file(&user);
        names
            .iter()
            .filter_map(|name| by_name.get(name.as_str()))
            .flatten()
            .for_each(|path| graph.uses_file(user, path));
    }
}

fn short_name(path: &str) -> &str {
    let name = paths::name(path.trim_end_matches('/')).trim_start_matches(['_', '~']);
    name.strip_suffix(".scss").or(name.strip_suffix(".sass")).unwrap_or(name)
}

/// Every word of such a rule counts, since one too many only adds an edge.
fn loaded_names(text: &str) -> Vec<String> {
    let starts = RULES.iter().flat_map(|rule| text.match_indices(rule).map(|(at, _)| &text[at + rule.len()..]));
    let rules = starts.map(|rest| rest.split([';', '{']).next().unwrap_or_default());
    let words = rules.flat_map(|rule| rule.split(|c: char| c.is_whitespace() || "\"'`,()\\".contains(c)));
    let mut names: Vec<_> = words.map(short_name).filter(|name| !name.is_empty()).map(String::from).collect();
    names.sort();
    names.dedup();
    names
}
