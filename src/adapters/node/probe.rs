//! Finds the files that a path means, in the listing instead of on the disk.
//! So deleted files still resolve, and nothing needs to be installed.

use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

const EXTENSIONS: [&str; 12] =
    [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json", ".vue", ".svelte", ".d.ts"];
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

    pub fn files(&self, path: &str) -> Vec<String> {
        self.known.get(path, || self.look_for(path))
    }

    /// Tools disagree on which of `a.ts` and `a.js` wins, and some prefer `a.native.js`, so all count.
    fn look_for(&self, path: &str) -> Vec<String> {
        // A `#` or a `?` may be part of a name, or start a fragment or a query.
        let resolved = self.resolve(path).or_else(|| self.resolve(path.split_once(['?', '#'])?.0));
        let found = resolved.as_deref();
        let mut files = Vec::from_iter(found.into_iter().chain(self.repo.has(path).then_some(path)).map(String::from));
        let stem = found
            .filter(|found| super::is_source(found))
            .and_then(|found| found.rsplit_once('.'))
            .map_or(path, |(stem, _)| stem);
        let is_variant = |file: &&str| {
            let rest = file[stem.len() + 1..].rsplit_once('.').map_or("", |(middle, _)| middle);
            super::is_source(file)
                && paths::parent(file) == paths::parent(stem)
                && matches!(rest, "" | "native" | "ios" | "android" | "web" | "node" | "browser")
        };
        files.extend(self.repo.starting_with([stem, "."].concat()).filter(is_variant).map(String::from));
        files.sort();
        files.dedup();
        files
    }

    /// Tries the path as a file, and then as a folder with an index. A manifest's entry points are followed elsewhere.
    fn resolve(&self, written: &str) -> Option<String> {
        let path = paths::join("", written)?;
        let first = |stem: &str, endings: &[&str]| {
            endings.iter().map(|ending| [stem, ending].concat()).find(|file| self.repo.has(file))
        };
        let as_file = || {
            let compiled = COMPILED_FROM.iter().find_map(|(ending, meant)| first(path.strip_suffix(ending)?, meant));
            compiled.or_else(|| first(&path, &[""])).or_else(|| first(&path, &EXTENSIONS))
        };
        let as_folder = || self.repo.is_folder(&path).then(|| first(&paths::child(&path, "index"), &EXTENSIONS))?;
        if written.is_empty() || written.ends_with('/') { as_folder() } else { as_file().or_else(as_folder) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_means_a_file_with_its_variants_or_else_a_folder() {
        let files = ["a.js", "a.native.js", "a.test.js", "a/index.js", "b.ts", "c/index.tsx", "d#1.js", "index.mjs"];
        let probe = Probe::new(&Repo::of(&files));
        let cases: [(&str, &[&str]); 10] = [
            ("a", &["a.js", "a.native.js"]),
            ("a/", &["a/index.js"]),
            ("b.js", &["b.ts"]),
            ("b.mjs", &[]),
            ("c/../b?raw", &["b.ts"]),
            ("b#part", &["b.ts"]),
            ("c", &["c/index.tsx"]),
            ("d#1", &["d#1.js"]),
            ("", &["index.mjs"]),
            ("../a", &[]),
        ];
        for (path, expected) in cases {
            assert_eq!(probe.files(path), expected, "{path}");
        }
    }
}
