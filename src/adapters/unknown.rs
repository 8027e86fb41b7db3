//! Finds tests that no adapter answers for, so that they are never passed over in silence.

use std::collections::BTreeMap;

use tamiz_actors::internal::{Patterns, Suite};

use crate::repo::paths;

const TEST_ENDINGS: [&str; 12] =
    ["_test", "_tests", "_unittest", "_spec", ".test", ".spec", "-test", "Test", "Tests", "Spec", "Suite", "_SUITE"];

pub fn unknown_tests(files: &[String], suites: &[Suite], exclude: &Patterns) -> Vec<String> {
    let mut by_extension: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in files.iter().filter(|path| looks_like_test(path)) {
        if !suites.iter().any(|suite| suite.files.matches(path)) && !paths::is_fixture(path) && !exclude.matches(path) {
            by_extension.entry(paths::extension(path)).or_default().push(paths::parent(path));
        }
    }
    let describe = |(extension, mut folders): (&str, Vec<&str>)| {
        folders.sort_unstable();
        folders.dedup_by(|inner, outer| paths::contains(outer, inner));
        let named: Vec<_> = folders.iter().take(5).map(|folder| paths::or_dot(folder)).collect();
        let more = if folders.len() > named.len() { " and more" } else { "" };
        format!(
            "no adapter knows the .{extension} tests in {}{more}, so they are not run; declare them under [suites], or `exclude` them, in tamiz.toml",
            named.join(", ")
        )
    };
    by_extension.into_iter().map(describe).collect()
}

pub(super) fn looks_like_test(path: &str) -> bool {
    let name = paths::name(path);
    let extension = paths::extension(name);
    let stem = name.strip_suffix(extension).and_then(|start| start.strip_suffix('.')).unwrap_or_default();
    match extension {
        "bats" => true,
        "t" => paths::name(paths::parent(path)) == "t",
        // Mostly these start other tests, or are included by them.
        "sh" | "bash" | "h" | "hpp" | "sql" | "proto" => false,
        _ => {
            // Comparing the last letters first spares most of the rest.
            let ends_so = |end: &&str| end.as_bytes().last() == stem.as_bytes().last() && stem.ends_with(end);
            let is_so_named = TEST_ENDINGS.iter().any(ends_so)
                || ["test_", "test-", "runtests"].iter().any(|start| stem.starts_with(start));
            is_so_named && paths::is_code(name)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_have_any_letters_and_no_extension() {
        let paths = ["docs/café", "é_test", "é.", "größe_test.rb", "test_é.rb"];
        assert_eq!(paths.map(looks_like_test), [false, false, false, true, true]);
    }
}
