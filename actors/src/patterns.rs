//! Lists of globs, read much as git reads an ignore file.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

/// A pattern without `/` matches at any depth, one that matches a folder covers what is in it,
/// `!` negates, and the last pattern that matches decides.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    sources: Vec<String>,
    /// One for each source.
    globs: GlobSet,
}

impl Patterns {
    pub fn new<S: Into<String>>(sources: impl IntoIterator<Item = S>) -> Result<Self, String> {
        let sources: Vec<String> = sources.into_iter().map(Into::into).collect();
        let mut globs = GlobSetBuilder::new();
        for source in &sources {
            let body = source.strip_prefix('!').unwrap_or(source).trim_end_matches('/');
            let anchored = match body.strip_prefix("./").or(body.strip_prefix('/')) {
                Some(rest) => rest.to_owned(),
                None if body.contains('/') || body == "**" => body.to_owned(),
                None => format!("**/{body}"),
            };
            let glob = GlobBuilder::new(&anchored).literal_separator(true).empty_alternates(true).build();
            globs.add(glob.map_err(|e| format!("`{source}` is not a valid glob: {}", e.kind()))?);
        }
        Ok(Self { sources, globs: globs.build().map_err(|error| error.to_string())? })
    }

    pub fn sources(&self) -> &[String] {
        &self.sources
    }

    /// Whether the last matching pattern is a positive one, if any matches.
    pub fn verdict(&self, path: &str) -> Option<bool> {
        if self.sources.is_empty() {
            return None;
        }
        // Trying each folder is quicker than compiling a second glob for all that lies below a match.
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let last = folders.chain([path]).flat_map(|path| self.globs.matches(path)).max()?;
        Some(!self.sources[last].starts_with('!'))
    }

    pub fn matches(&self, path: &str) -> bool {
        // Unless a pattern negates, a match of the whole path settles it, and its folders need no look.
        let has_negation = || self.sources.iter().any(|source| source.starts_with('!'));
        (self.globs.is_match(path) && !has_negation()) || self.verdict(path) == Some(true)
    }

    /// Ids hold brackets and stars of their own, so they are also compared as plain text.
    pub fn matches_test(&self, id: &str, file: &str) -> bool {
        let names_it = |source: &String| {
            id.strip_prefix(source.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("::") || rest.starts_with('['))
        };
        self.sources.iter().any(names_it) || self.verdict(id).or_else(|| self.verdict(file)) == Some(true)
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(sources: Vec<String>) -> Result<Self, String> {
        Self::new(sources)
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.sources
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_like_an_ignore_file() {
        let patterns = Patterns::new(["*.md", "!tests/", "/Makefile", "a/*.c"]).unwrap();
        for path in ["x.md", "deep/x.md", "Makefile", "a/b.c"] {
            assert!(patterns.matches(path), "{path}");
        }
        for path in ["lib/tests/x.md", "lib/Makefile", "a/b/c.c"] {
            assert!(!patterns.matches(path), "{path}");
        }
    }

    #[test]
    fn names_a_test_with_brackets_literally() {
        let patterns = Patterns::new(["t/a::x[1-2]", "t/b::y"]).unwrap();
        assert!(patterns.matches_test("t/a::x[1-2]", "t/a"));
        assert!(patterns.matches_test("t/b::y[3]", "t/b"));
        assert!(!patterns.matches_test("t/b::yes", "t/b"));
    }
}
