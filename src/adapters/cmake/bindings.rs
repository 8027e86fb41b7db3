//! Finds the code of other languages that may load a library which CMake builds.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Deserialize;

use super::facts;
use crate::repo::git::Git;
use crate::repo::{Repo, paths};

/// `bindings.toml` says what each list means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Signs {
    in_cmake: Vec<String>,
    in_code: Vec<String>,
    build_files: Vec<String>,
    in_build_files: Vec<String>,
}

static SIGNS: LazyLock<Signs> =
    LazyLock::new(|| toml::from_str(include_str!("bindings.toml")).expect("the table of bindings is valid"));

/// `words` are those of the project's CMake files.
pub fn loaders<'a>(repo: &'a Repo, words: &[String]) -> BTreeSet<&'a str> {
    let is_other_code = |path: &&str| paths::is_code(path) && !facts::is_source(path);
    let all = || repo.files().filter(is_other_code);
    let is_sign = |word: &String| word == "MODULE" || SIGNS.in_cmake.iter().any(|it| word.to_lowercase().contains(it));
    if words.iter().any(is_sign) {
        return all().collect();
    }
    // A project of C alone is spared the search.
    if all().next().is_none() {
        return BTreeSet::new();
    }
    let signs = Vec::from_iter(SIGNS.in_code.iter().map(String::as_str));
    let holding = Git::at(&repo.root).files_holding(&signs).map(BTreeSet::from_iter);
    let mut loaders = BTreeSet::from_iter(all().filter(|path| holding.as_ref().is_none_or(|all| all.contains(*path))));
    for path in repo.files().filter(|path| paths::has_name(&SIGNS.build_files, path)) {
        let text = repo.read_unnoted(path).unwrap_or_default().to_lowercase();
        if paths::name(path) == "binding.gyp" || SIGNS.in_build_files.iter().any(|sign| text.contains(sign)) {
            loaders.extend(repo.below(paths::parent(path)).filter(is_other_code));
        }
    }
    loaders
}
