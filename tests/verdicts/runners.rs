//! The runners that cases use: the sets that `tests/tools.sh` installs from `tests/runners`, and toolchains on PATH.

use std::path::{Path, PathBuf};

/// The program that a file with this ending calls for.
const TOOLCHAINS: [(&str, &str); 8] = [
    ("CMakeLists.txt", "cmake"),
    (".rb", "ruby"),
    ("go.mod", "go"),
    ("Cargo.toml", "cargo"),
    ("pom.xml", "mvn"),
    ("build.gradle", "gradle"),
    ("build.gradle.kts", "gradle"),
    (".csproj", "dotnet"),
];

fn tools() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools")
}

/// The `node_modules` of a set, if it is one for Node.js.
pub fn modules(set: &str) -> Option<PathBuf> {
    set.starts_with("node").then(|| tools().join(set).join("node_modules"))
}

fn programs(set: &str) -> PathBuf {
    modules(set).map_or_else(|| tools().join(set).join("bin"), |modules| modules.join(".bin"))
}

/// The folders of PATH, with those of these sets first.
pub fn search_path(sets: &[String]) -> Vec<PathBuf> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    sets.iter().map(|set| programs(set)).chain([tools().join("bin")]).chain(std::env::split_paths(&inherited)).collect()
}

/// A set or a toolchain that is needed for these files, and is not installed.
pub fn missing<'a>(sets: &[String], files: impl Iterator<Item = &'a String>) -> Option<String> {
    if let Some(set) = sets.iter().find(|set| !programs(set).is_dir()) {
        return Some(format!(".tools/{set}"));
    }
    let folders = search_path(sets);
    files
        .filter_map(|file| TOOLCHAINS.iter().find(|(ending, _)| file.ends_with(ending)))
        .find(|(_, program)| !folders.iter().any(|folder| folder.join(program).is_file()))
        .map(|(_, program)| (*program).into())
}
