//! Which files each runner would collect, as its configuration says.

mod finder;

use std::sync::Arc;

use globset::GlobMatcher;
use regex::Regex;
use serde_json::Value;

use super::facts::Facts;
use crate::formats::values::{items, strings};
use crate::repo::paths;
pub use finder::{Finder, config_file};

/// One set of tests with its own settings; Vitest and Jest allow several in a suite.
#[derive(Default)]
pub struct Project {
    pub root: String,
    pub config_files: Vec<String>,
    pub settings: Value,
    pub checks_types: bool,
    /// Part of its patterns is computed, or names no file.
    pub is_guess: bool,
    /// The patterns that choose its tests are not all known, so any file that defines a test may be one.
    takes_any_test: bool,
    include: Vec<Pattern>,
    inline_include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// If there are any, a test must lie in one of them.
    pub folders: Vec<String>,
    /// If there are any, a test must have one of them.
    endings: Vec<String>,
}

enum Pattern {
    Glob(Arc<GlobMatcher>),
    /// Applied to the path with `/` for the root.
    Regex(Regex),
}

fn any_matches(patterns: &[Pattern], path: &str) -> bool {
    patterns.iter().any(|pattern| match pattern {
        Pattern::Glob(glob) => paths::upwards(path).any(|step| glob.is_match(step)),
        Pattern::Regex(regex) => regex.is_match(&format!("/{path}")),
    })
}

/// Rewrites the extended globs of micromatch, such as `+(spec|test)`, with braces.
fn plain_glob(pattern: &str) -> String {
    let (mut plain, mut open) = (String::new(), Vec::new());
    for c in pattern.chars() {
        match c {
            '(' => {
                let kind = plain.chars().last().filter(|kind| "?*+@!".contains(*kind));
                plain.truncate(plain.len() - usize::from(kind.is_some()));
                open.push((plain.len(), kind));
                plain += if kind == Some('?') { "{," } else { "{" };
            }
            '|' if !open.is_empty() => plain.push(','),
            ')' if let Some((start, Some('*' | '!'))) = open.last().copied() => {
                open.pop();
                plain.replace_range(start.., "*");
            }
            ')' if open.pop().is_some() => plain.push('}'),
            _ => plain.push(c),
        }
    }
    plain
}

impl Project {
    /// A path of the configuration, as one from the repository's root.
    pub fn locate(&self, path: &str) -> Option<String> {
        match path.strip_prefix("<rootDir>") {
            Some(rest) => paths::join(&self.root, rest),
            None => paths::join(if path.starts_with('/') { "" } else { &self.root }, path),
        }
    }

    fn glob(&self, base: &str, pattern: &str) -> Option<Pattern> {
        let base = if pattern.starts_with('/') { String::new() } else { globset::escape(base) };
        paths::glob(&paths::join(&base, &plain_glob(pattern.trim_start_matches("<rootDir>")))?).map(Pattern::Glob)
    }

    fn add_globs(&mut self, base: &str, globs: &Value, default: &[&str]) {
        let is_partial = globs.is_null() || items(globs).any(Value::is_null);
        self.is_guess |= is_partial && !globs.is_null();
        self.takes_any_test |= is_partial && !globs.is_null();
        for glob in strings(globs).chain(default.iter().copied().filter(|_| is_partial)) {
            match glob.strip_prefix('!') {
                Some(negated) => self.add_exclusion(base, negated),
                None => self.include.extend(self.glob(base, glob)),
            }
        }
    }

    fn add_exclusion(&mut self, base: &str, glob: &str) {
        // Its rewriting matches more than it does, which must not hide a test.
        let is_inexact = glob.contains("!(") || glob.contains("*(");
        self.is_guess |= is_inexact;
        self.exclude.extend(self.glob(base, glob).filter(|_| !is_inexact));
    }

    fn regexes(&self, list: &Value) -> Vec<Option<Pattern>> {
        let root = if self.root.is_empty() { "^".into() } else { format!("^/{}", regex::escape(&self.root)) };
        let compile = |text: &str| {
            Regex::new(&text.replace("^<rootDir>", "<rootDir>").replace("<rootDir>", &root)).ok().map(Pattern::Regex)
        };
        strings(list).map(compile).collect()
    }

    pub fn collects(&self, path: &str, facts: &Facts) -> bool {
        let is_in_reach = self.folders.is_empty() || self.folders.iter().any(|folder| paths::contains(folder, path));
        let is_included = || {
            any_matches(&self.include, path)
                || (facts.has_inline_tests && any_matches(&self.inline_include, path))
                || (self.takes_any_test
                    && facts.defines_tests
                    && paths::contains(&self.root, path)
                    && !paths::is_fixture(path))
        };
        let has_ending = self.endings.is_empty() || self.endings.iter().any(|ending| ending == paths::extension(path));
        is_in_reach && has_ending && is_included() && !any_matches(&self.exclude, path)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn extended_globs_become_braces() {
        assert_eq!(super::plain_glob("**/?(*.)+(spec|test).[jt]s?(x)"), "**/{,*.}{spec,test}.[jt]s{,x}");
        assert_eq!(super::plain_glob("a/!(b|c).js)"), "a/*.js)");
    }
}
