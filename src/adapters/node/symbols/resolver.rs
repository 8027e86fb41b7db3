//! What a name means in JavaScript: a variable of the module, a global, or an export of another module.

use std::sync::LazyLock;

use super::{ALL_EXPORTS, EXTENSIONS, exported};
use crate::analysis::files::Node;
use crate::analysis::symbols::models::Models;
use crate::analysis::symbols::resolve::{Program, Resolver, Search, split};
use crate::analysis::symbols::summary::{Reference, Root};
use crate::repo::paths;

/// Without its models the analysis is only less precise, and the test below would fail.
pub static MODELS: LazyLock<Models> =
    LazyLock::new(|| toml::from_str(include_str!("../models.toml")).unwrap_or_default());

pub struct NodeResolver;

impl Resolver for NodeResolver {
    fn models(&self) -> Option<&Models> {
        Some(&MODELS)
    }

    fn resolve(&self, search: &mut Search, file: Node, root: &Root, path: &str) {
        match root {
            Root::Scope if search.find(file, split(path).0, split(path).1) => {}
            Root::Scope => search.library("globalThis", path),
            Root::Specifier(specifier) => {
                let modules = search.program.imported(file, specifier);
                if modules.is_empty() {
                    search
                        .library(specifier.trim_start_matches("node:"), path.strip_prefix("default.").unwrap_or(path));
                }
                modules.into_iter().for_each(|module| enter(search, module, path));
            }
            _ => enter(search, file, path),
        }
    }

    fn loaded_by(&self, program: &Program, file: Node, import: &Reference) -> Vec<Node> {
        let Root::Specifier(specifier) = &import.root else { return Vec::new() };
        program.imported(file, specifier)
    }

    fn guess_paths(&self, file: &str, specifier: &str) -> Vec<String> {
        let Some(place) = paths::join(paths::parent(file), specifier).filter(|_| specifier.starts_with('.')) else {
            return Vec::new();
        };
        let stem = place.strip_suffix(".js").unwrap_or(&place);
        let guesses =
            EXTENSIONS.iter().flat_map(|ending| [format!("{stem}.{ending}"), format!("{stem}/index.{ending}")]);
        [place.clone()].into_iter().chain(guesses).collect()
    }

    fn is_standard_library(&self, specifier: &str) -> bool {
        specifier.starts_with("node:") || nodejs_built_in_modules::is_nodejs_builtin_module(specifier)
    }
}

fn enter(search: &mut Search, module: Node, path: &str) {
    if path.is_empty() {
        return search.module(module);
    }
    search.find(module, ALL_EXPORTS, path);
    // The default export of a CommonJS module is all that it exports.
    if let Some(rest) = path.strip_prefix("default.") {
        search.find(module, &exported(split(rest).0), split(rest).1);
    }
    if !search.find_with_wildcards(module, &exported(split(path).0), split(path).1) {
        search.found.lacking.push(module);
    }
}

#[test]
fn the_models_parse() {
    toml::from_str::<Models>(include_str!("../models.toml")).unwrap();
}
