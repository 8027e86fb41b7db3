//! Shell scripts and Makefiles that code starts: what they name, their starter depends on too.

use super::graph::Graph;
use super::literals::{Literals, Usage};
use super::paths;
use super::repo::Repo;

pub(super) fn link(repo: &Repo, graph: &mut Graph) {
    let is_script = |path: &&str| {
        matches!(paths::extension(path), "sh" | "bash")
            || paths::name(path) == "Makefile"
            || paths::name(paths::parent(path)) == "bin" && paths::extension(path).is_empty()
    };
    let mut unread: Vec<_> = repo.files().filter(is_script).collect();
    let is_started = |path: &str, graph: &Graph| match paths::name(path) {
        "Makefile" => graph.mentions.starters("make").next().is_some(),
        name => graph.mentions.is_named(name),
    };
    // One script may start another.
    while let Some(at) = unread.iter().position(|path| is_started(path, graph)) {
        let path = unread.swap_remove(at);
        let mut literals = Literals::default();
        for line in repo.read(path).unwrap_or_default().lines().filter(|line| !line.trim_start().starts_with('#')) {
            line.split_whitespace().for_each(|word| literals.add(word, Usage::Command));
        }
        let node = graph.file(path);
        graph.mentions(node, path, &literals.finish());
        if paths::name(path) == "Makefile" {
            graph.program(node, "make");
        }
    }
}
