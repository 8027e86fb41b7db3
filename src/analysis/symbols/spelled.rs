//! Names in files other than code. A template, a setting or a table of cases can make code call a method.

use std::collections::HashSet;

use rayon::prelude::*;

use super::web::MODULE;
use crate::repo::{Repo, paths};

/// Anything larger is bulk data.
const LARGEST: u64 = 256 << 10;
const EXTENSIONS: [&str; 21] = [
    "html", "htm", "jinja", "jinja2", "j2", "tmpl", "tpl", "mako", "mustache", "txt", "json", "jsonl", "yaml", "yml",
    "toml", "ini", "cfg", "xml", "csv", "feature", "robot",
];

/// Those of `names` that such a file holds.
pub fn in_data<'a>(repo: &Repo, names: &'a [String]) -> HashSet<&'a str> {
    let names: HashSet<_> = names.iter().map(String::as_str).collect();
    let is_data = |path: &&str| {
        let is_aside =
            path.split('/').any(|step| step.starts_with('.') || matches!(step, "doc" | "docs" | "node_modules"));
        EXTENSIONS.contains(&paths::extension(path))
            && !is_aside
            && !paths::is_about_the_project(path)
            && !path.contains("-lock.")
    };
    let is_name_part = |c: char| c.is_alphanumeric() || c == '_';
    let found_in = |path: &str| {
        let text = repo
            .root
            .join(path)
            .metadata()
            .ok()
            .filter(|meta| meta.len() <= LARGEST)
            .and_then(|_| repo.read_unnoted(path));
        let words = text.iter().flat_map(|text| text.split(|c| !is_name_part(c)));
        let pieces = text.iter().flat_map(|text| text.match_indices(MODULE).map(move |(at, _)| &text[at..]));
        let modules =
            pieces.map(|rest| &rest[..rest[1..].find(|c| !is_name_part(c)).map_or(rest.len(), |end| end + 1)]);
        words.chain(modules).filter_map(|word| names.get(word).copied()).collect::<HashSet<_>>()
    };
    repo.files().filter(is_data).collect::<Vec<_>>().into_par_iter().flat_map(found_in).collect()
}
