//! Finds the files that a path means, in the listing instead of on the disk.
//! So deleted files still resolve, and nothing needs to be installed.

use std::collections::BTreeSet;

use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

const EXTENSIONS: [&str; 12] =
    [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json", ".vue", ".svelte", ".d.ts"];
/// The only ones of those that Node's own `require` tries.
const REQUIRED: [&str; 2] = [".js", ".json"];
/// What TypeScript lets each written extension stand for.
const COMPILED_FROM: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".js", ".jsx", ".d.ts"]),
    (".jsx", &[".tsx", ".jsx"]),
    (".mjs", &[".mts", ".mjs"]),
    (".cjs", &[".cts", ".cjs"]),
];

pub struct Probe {
    repo: Repo,
    known: Memo<String, Vec<String>>,
}

impl Probe {
    pub fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone(), known: Memo::default() }
    }

    /// Tools disagree on which of `a.ts`, `a.js` and `a/index.js` wins, and some prefer `a.native.js`, so all count.
    /// The likeliest comes first.
    pub fn files(&self, path: &str) -> Vec<String> {
        self.known.get(path, || self.look_for(path))
    }

    fn look_for(&self, path: &str) -> Vec<String> {
        let mut files = self.resolve(path);
        // A `#` or a `?` may be part of a name, or start a fragment or a query.
        if files.is_empty()
            && let Some((start, _)) = path.split_once(['?', '#'])
        {
            files = self.resolve(start);
        }
        let sources = files.iter().filter(|file| super::is_source(file));
        let stems = sources.filter_map(|file| Some(file.rsplit_once('.')?.0));
        let stems = BTreeSet::from_iter(stems.chain([path]));
        let variants = Vec::from_iter(stems.into_iter().flat_map(|stem| self.variants(stem)).map(String::from));
        files.extend(variants);
        let mut seen = BTreeSet::new();
        files.retain(|file| seen.insert(file.clone()));
        files
    }

    /// Tries the path as a file, and as a folder with an index. A manifest's entry points are followed elsewhere.
    fn resolve(&self, written: &str) -> Vec<String> {
        let Some(path) = paths::join("", written) else { return Vec::new() };
        let first_listed = |stem: &str, endings: &[&str]| {
            endings.iter().map(|ending| [stem, ending].concat()).find(|file| self.repo.has(file))
        };
        let completed = |stem: &str| [&EXTENSIONS[..], &REQUIRED].map(|endings| first_listed(stem, endings));
        let compiled = COMPILED_FROM.iter().find_map(|(ending, meant)| first_listed(path.strip_suffix(ending)?, meant));
        let mut files = Vec::from_iter(compiled.into_iter().chain(first_listed(&path, &[""])));
        if files.is_empty() && !path.is_empty() {
            files.extend(completed(&path).into_iter().flatten());
        }
        if self.repo.is_folder(&path) {
            files.extend(completed(&paths::child(&path, "index")).into_iter().flatten());
        }
        files
    }

    /// The sources that differ from `stem` only by an extension, and perhaps a platform.
    fn variants<'a>(&'a self, stem: &'a str) -> impl Iterator<Item = &'a str> {
        self.repo.starting_with([stem, "."].concat()).filter(move |file| {
            let platform = file[stem.len() + 1..].rsplit_once('.').map_or("", |(middle, _)| middle);
            super::is_source(file)
                && paths::parent(file) == paths::parent(stem)
                && matches!(platform, "" | "native" | "ios" | "android" | "web" | "node" | "browser")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_means_a_file_with_its_variants_and_the_index_of_a_folder() {
        let files = ["a.js", "a.native.js", "a.test.js", "a/index.js", "b.ts", "c/index.tsx", "d#1.js", "index.mjs"];
        let rivals = ["e.d.ts", "e/index.js", "e/index.web.js", "f.json", "f.mjs", "g.js", "g.json", "h.ios.js"];
        let probe = Probe::new(&Repo::of(&[files, rivals].concat()));
        let cases: [(&str, &[&str]); 14] = [
            ("a", &["a.js", "a/index.js", "a.native.js"]),
            ("a.js", &["a.js", "a.native.js"]),
            ("b.js", &["b.ts"]),
            ("b.mjs", &[]),
            ("c/../b?raw", &["b.ts"]),
            ("b#part", &["b.ts"]),
            ("c", &["c/index.tsx"]),
            ("d#1", &["d#1.js"]),
            ("e", &["e.d.ts", "e/index.js", "e/index.web.js"]),
            ("f", &["f.mjs", "f.json"]),
            ("g", &["g.js"]),
            ("h", &["h.ios.js"]),
            ("", &["index.mjs"]),
            ("../a", &[]),
        ];
        for (path, expected) in cases {
            assert_eq!(probe.files(path), expected, "{path}");
        }
    }
}
