//! Paths relative to the root, with `/`. The root itself is the empty string.

use std::sync::{Arc, LazyLock};

use globset::{GlobBuilder, GlobMatcher};

use super::memo::Memo;

const FIXTURE_FOLDERS: [&str; 11] = [
    "fixtures",
    "fixture",
    "__fixtures__",
    "test-fixtures",
    "test_fixtures",
    "testdata",
    "test-data",
    "test_data",
    "__snapshots__",
    "node_modules",
    "site-packages",
];
const TEST_FOLDERS: [&str; 4] = ["test", "tests", "__tests__", "testing"];
const VENDORED_FOLDERS: [&str; 10] = [
    "vendor",
    "vendored",
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "external",
    "extern",
    "deps",
    "googletest",
];
/// Among the files that a recording depends on, it stands for all. No path is spelled so.
pub const ANY_FILE: &str = "/";

/// On texts as short as names, this takes a fraction of the time of `rsplit_once`.
#[inline]
fn split_at_last(text: &str, mark: u8) -> Option<(&str, &str)> {
    text.as_bytes().iter().rposition(|byte| *byte == mark).map(|at| (&text[..at], &text[at + 1..]))
}

pub fn parent(path: &str) -> &str {
    split_at_last(path, b'/').map_or("", |(folder, _)| folder)
}

pub fn name(path: &str) -> &str {
    split_at_last(path, b'/').map_or(path, |(_, name)| name)
}

/// The name up to its first dot.
pub fn stem(path: &str) -> &str {
    name(path).split('.').next().unwrap_or_default()
}

pub fn extension(path: &str) -> &str {
    split_at_last(name(path), b'.').map_or("", |(_, extension)| extension)
}

pub fn or_dot(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}

pub fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { [folder, "/", name].concat() }
}

/// Resolves `.` and `..`. `None` if the result would lie outside the root.
pub fn join(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// `path` as seen from `folder`, if it is that folder or lies in it.
pub fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() {
        return Some(path);
    }
    match path.strip_prefix(folder)? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

pub fn contains(folder: &str, path: &str) -> bool {
    within(folder, path).is_some()
}

/// The folder, then each one above it, ending with the root.
pub fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| parent(folder)))
}

/// The entry of the nearest folder above `path`.
pub fn nearest<'a, T>(folders: &'a std::collections::BTreeMap<String, T>, path: &str) -> Option<(&'a str, &'a T)> {
    upwards(parent(path))
        .find_map(|folder| folders.get_key_value(folder))
        .map(|(folder, entry)| (folder.as_str(), entry))
}

/// Whether it lies in a folder of test data, where a manifest or a test is only a sample.
pub fn is_fixture(path: &str) -> bool {
    let mut previous = "";
    parent(path).split('/').any(|part| {
        // A package may well be called `fixtures`.
        let is_package = matches!(std::mem::replace(&mut previous, part), "packages" | "crates" | "libs" | "apps");
        (FIXTURE_FOLDERS.contains(&part) && !is_package)
            || (part == "resources" && path.contains("src/test/resources/"))
    })
}

/// Whether it lies in a copy of another project.
pub fn is_vendored(path: &str) -> bool {
    parent(path).split('/').any(|part| VENDORED_FOLDERS.iter().any(|name| name.eq_ignore_ascii_case(part)))
}

/// Tests' helpers, and the settings and scripts of a build.
pub fn is_scaffolding(path: &str) -> bool {
    is_among_tests(path)
        || path.contains(".config.")
        || matches!(name(path), "conftest.py" | "setup.py" | "build.rs")
        || path.ends_with(".d.ts")
}

pub fn is_among_tests(path: &str) -> bool {
    is_test_folder(parent(path))
}

/// Whether it is a folder of tests, or lies in one.
pub fn is_test_folder(folder: &str) -> bool {
    folder.contains("test") && folder.split('/').any(|part| TEST_FOLDERS.contains(&part))
}

/// The folder of examples, documentation or benchmarks that holds the file, directly in `package`.
/// Code elsewhere in the package does not load such files without naming them.
pub fn side_folder<'a>(package: &str, path: &'a str) -> Option<&'a str> {
    let (first, _) = within(package, path)?.split_once('/')?;
    matches!(first, "examples" | "example" | "docs" | "doc" | "benchmarks" | "bench")
        .then(|| &path[..child(package, first).len()])
}

/// A README, a licence and their like.
pub fn is_about_the_project(path: &str) -> bool {
    let is_known = matches!(
        stem(path).split('-').next(),
        Some(
            "README"
                | "CHANGELOG"
                | "CHANGES"
                | "HISTORY"
                | "NEWS"
                | "LICENSE"
                | "LICENCE"
                | "COPYING"
                | "NOTICE"
                | "AUTHORS"
                | "CONTRIBUTING"
                | "CODEOWNERS"
        )
    );
    (is_known && !is_code(path)) || name(path) == ".gitignore"
}

pub fn is_prose(path: &str) -> bool {
    matches!(extension(path), "md" | "markdown" | "rst" | "adoc" | "asciidoc")
}

pub fn is_code(path: &str) -> bool {
    matches!(
        extension(path),
        "py" | "pyx"
            | "js"
            | "jsx"
            | "mjs"
            | "cjs"
            | "ts"
            | "tsx"
            | "mts"
            | "cts"
            | "vue"
            | "svelte"
            | "rs"
            | "go"
            | "java"
            | "kt"
            | "scala"
            | "groovy"
            | "clj"
            | "cs"
            | "fs"
            | "vb"
            | "c"
            | "cc"
            | "cpp"
            | "cxx"
            | "h"
            | "hpp"
            | "m"
            | "swift"
            | "rb"
            | "php"
            | "pl"
            | "lua"
            | "ex"
            | "exs"
            | "erl"
            | "hs"
            | "ml"
            | "dart"
            | "jl"
            | "R"
            | "zig"
            | "nim"
            | "bats"
    )
}

/// Whether the file has one of the names. A `*` in one stands for any text.
pub fn has_name(names: &[impl AsRef<str>], path: &str) -> bool {
    // Comparing the last letters first spares most of the rest.
    let may_fit = |wanted: &&str| wanted.ends_with('*') || wanted.as_bytes().last() == path.as_bytes().last();
    names.iter().map(AsRef::as_ref).filter(may_fit).any(|wanted| {
        let own = name(path);
        let around = split_at_last(wanted, b'*');
        around.map_or(own == wanted, |(start, end)| own.starts_with(start) && own.ends_with(end))
    })
}

/// Compiles a glob in which `*` stays within one name. A bad one gives `None`.
pub fn glob(pattern: &str) -> Option<Arc<GlobMatcher>> {
    static COMPILED: LazyLock<Memo<String, Option<Arc<GlobMatcher>>>> = LazyLock::new(Memo::default);
    COMPILED.get(pattern, || {
        let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
        Some(glob.ok()?.compile_matcher().into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_and_compares_by_whole_names() {
        assert_eq!(join("a/b", "../c/./d").as_deref(), Some("a/c/d"));
        assert_eq!(join("a", "../.."), None);
        assert!(contains("", "a") && contains("a", "a/b") && !contains("a", "ab"));
        assert_eq!(Vec::from_iter(upwards("a/b")), ["a/b", "a", ""]);
    }
}
