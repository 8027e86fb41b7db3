//! Tells the resolver which files declare which methods, and which of those can be called without being named.

use std::collections::BTreeSet;

use super::Go;
use super::facts::Facts;
use super::models::MODELS;
use super::resolver::{EXPOSED, dynamic_tag, method_tag};
use crate::adapters::imports::{Imports, closure, reversed};
use crate::analysis::files::graph::Graph;
use crate::repo::{Repo, paths};

/// `imports` leads from each package's folder to those that it or its tests import. `libraries` has each import that is
/// not in the repository, after the folder of its importer.
pub fn tag<'a>(go: &'a Go, repo: &Repo, imports: &Imports<'a>, libraries: &[(&'a str, &str)], graph: &mut Graph) {
    let is_template = |path: &str| {
        let extension = paths::extension(path);
        ["tmpl", "tpl", "html", "template"].iter().any(|known| extension.ends_with(known)) || path.contains("testdata/")
    };
    let has_template_files = repo.files().any(is_template) || go.sources.values().any(|facts| !facts.embeds.is_empty());
    let data_files = BTreeSet::from_iter(repo.files().filter(|path| !paths::is_code(path)).map(paths::name));
    // Most tests that read a file have written it themselves.
    let reads_data = |(file, facts): (&String, &Facts)| {
        let names_data = || facts.literals.iter().any(|(_, text)| data_files.contains(paths::name(text)));
        facts.reads_files && (!file.ends_with("_test.go") || names_data())
    };
    let reads_templates = |folder| has_template_files || go.files_in(folder).any(reads_data);
    let calls_anything = |(folder, import): &&(&'a str, &str)| {
        MODELS.may_call_any_method(import) || (paths::name(import) == "template" && reads_templates(folder))
    };
    let of_libraries = libraries.iter().filter(calls_anything).map(|(folder, _)| *folder);
    let reflecting = go.sources.iter().filter(|(_, facts)| facts.looks_up_methods).map(|(file, _)| paths::parent(file));
    // A value can get to such code from any package that is linked into the same program.
    let importers = reversed(imports);
    let programs = closure(of_libraries.chain(reflecting).collect(), &importers);
    let exposed = closure(programs.into_iter().collect(), imports);

    let mut dynamic = BTreeSet::new();
    for (file, facts) in &go.sources {
        let (node, is_exposed) = (graph.file(file), exposed.contains(paths::parent(file)));
        if is_exposed {
            graph.tag(EXPOSED, node);
        }
        let by_name = facts.methods.iter().filter(|name| !(is_exposed && name.starts_with(char::is_uppercase)));
        by_name.for_each(|name| graph.tag(&method_tag(name), node));
        for name in facts.dynamic_methods.iter().filter(|name| dynamic.insert(*name)) {
            graph.tag(&dynamic_tag(name), node);
        }
    }
}
