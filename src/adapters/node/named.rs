//! The modules that strings name: in settings, in a package's scripts, and in code that starts or embeds other code.

use serde_json::Value;

use super::command::Command;
use super::facts::Facts;
use super::package::Package;
use super::resolve::{Resolver, Target};
use super::script::{Reader, Script};
use super::{Node, is_source};
use crate::analysis::files::literals::{HERE, UNKNOWN, Usage};
use crate::formats::shell::Word;
use crate::formats::values::{entries, items};
use crate::repo::paths;

/// Settings whose strings label, choose or redirect files and packages, and load none.
pub const NOT_LOADED: &[&str] = &[
    "name",
    "displayName",
    "deps",
    "optimizeDeps",
    "external",
    "noExternal",
    "dedupe",
    "conditions",
    "transformIgnorePatterns",
    "testPathIgnorePatterns",
    "modulePathIgnorePatterns",
    "coveragePathIgnorePatterns",
    "watchPathIgnorePatterns",
    "include",
    "exclude",
    "includeSource",
    "coverage",
    "alias",
    "projects",
    "workspace",
    "root",
    "dir",
    "build",
    "rootDir",
    "roots",
    "moduleNameMapper",
    "testMatch",
    "collectCoverageFrom",
    "modulePaths",
    "spec",
    "files",
    "testDir",
    "testIgnore",
];
pub const BUNDLERS: [&str; 9] =
    ["build", "tsup", "tsdown", "rollup", "rolldown", "webpack", "esbuild", "vite", "rslib"];

pub fn is_config(path: &str) -> bool {
    let name = paths::name(path);
    let is_runners = matches!(paths::stem(path), "vitest" | "jest" | "vite")
        && name.matches('.').count() > 1
        && !name.to_lowercase().contains("setup");
    (name.contains(".config.") || name.starts_with(".mocharc") || is_runners)
        && !name.contains(".test.")
        && !name.contains(".spec.")
}

/// Whether a literal names one file, or files of a kind that is not code.
pub fn is_file_or_data(text: &str) -> bool {
    let has_ending = paths::extension(text).starts_with(char::is_alphabetic);
    has_ending && !(text.contains(UNKNOWN) && paths::is_code(text))
}

/// The strings of a runner's settings that may name a module for it to load.
pub fn loaded_strings(settings: &Value) -> Vec<&str> {
    let nested =
        entries(settings).filter(|(key, _)| !NOT_LOADED.contains(key)).map(|(_, value)| value).chain(items(settings));
    nested.flat_map(loaded_strings).chain(settings.as_str()).collect()
}

/// Scripts that a file starts or a configuration loads, named without their extension or by their built path.
pub fn named_by_literals<'a>(node: &'a Node, resolver: &Resolver<'a>, file: &str, facts: &Facts) -> Vec<Target<'a>> {
    let is_runner_config = is_config(file) && !BUNDLERS.contains(&paths::stem(file)) || paths::stem(file) == "vite";
    let starts_programs = facts.literals.iter().any(|(usage, _)| usage == Usage::Command)
        || facts.imports.iter().any(|name| name.ends_with("worker_threads"));
    if !is_runner_config && !starts_programs {
        return Vec::new();
    }
    let runs_scripts =
        facts.literals.iter().any(|(usage, text)| usage == Usage::Command && matches!(text, "npm" | "pnpm" | "yarn"));
    let mut targets = Vec::new();
    // It takes the path of the program from the manifest.
    if facts.literals.spawns && facts.imports.iter().any(|import| import.ends_with("package.json")) {
        targets
            .extend(node.packages_above(file).take(1).flat_map(Package::bins).flat_map(|(_, path)| resolver.at(&path)));
    }
    for (usage, text) in facts
        .literals
        .iter()
        .filter(|(_, text)| !text.trim_start_matches(UNKNOWN).contains(UNKNOWN) && text.contains(char::is_alphanumeric))
    {
        if let Some(package) =
            node.packages_above(file).next().filter(|_| runs_scripts && usage == Usage::Command && text != "test")
        {
            targets.extend(script_targets(node, resolver, package, text));
        }
        let relative = text.trim_start_matches(HERE).trim_start_matches(UNKNOWN).trim_start_matches("<rootDir>");
        if !relative.contains(['/', '.']) {
            continue;
        }
        for path in
            [paths::parent(file), node.folder_of(file)].into_iter().filter_map(|base| paths::join(base, relative))
        {
            if is_runner_config {
                let loaded = resolver.probe.files(&path).into_iter().filter(|found| {
                    paths::parent(found) != path
                        && !is_config(found)
                        && !matches!(paths::stem(found), "package" | "tsconfig")
                        && (is_source(found) || usage == Usage::Path)
                });
                targets.extend(
                    loaded
                        .filter(|found| {
                            paths::stem(found) != "index"
                                && !node.tests.contains(found)
                                && !resolver.is_alias_target(found)
                        })
                        .map(Target::File),
                );
            } else {
                targets.extend(resolver.at(&path));
            }
        }
    }
    targets
}

/// What the code in a file's strings imports. Much of it is only a sample for a compiler, so it never widens.
pub fn embedded<'a>(node: &'a Node, resolver: &Resolver<'a>, file: &str, facts: &Facts) -> Vec<Target<'a>> {
    let is_evaluator = |name: &String| {
        let name = name.trim_start_matches("node:");
        BUNDLERS.contains(&name) || matches!(name, "vm" | "worker_threads" | "jiti" | "miniflare")
    };
    let may_run_it = facts.literals.spawns || facts.imports.iter().any(is_evaluator);
    let resolve = |specifier: &String| {
        let relative = specifier.trim_start_matches("file://").trim_start_matches(UNKNOWN).replacen(HERE, ".", 1);
        match relative.chars().next() {
            _ if relative.contains(UNKNOWN) => Vec::new(),
            Some('.' | '/') => {
                let paths = [paths::parent(file), node.folder_of(file)]
                    .into_iter()
                    .filter_map(|base| paths::join(base, &relative));
                paths
                    .flat_map(|path| if may_run_it { resolver.at(&path) } else { resolver.sources_at(&path) })
                    .collect()
            }
            Some(_) if may_run_it => resolver.known(file, &relative),
            _ => Vec::new(),
        }
    };
    // A library's messages and templates quote imports too.
    let counts = may_run_it || paths::is_among_tests(file) || node.tests.contains(file);
    facts.embedded_imports.iter().filter(|_| counts).flat_map(resolve).collect()
}

pub fn build_tools<'a>(
    node: &Node,
    resolver: &Resolver<'a>,
    package: &Package,
) -> impl Iterator<Item = Target<'a>> + use<'a> {
    let is_tool = |target: &Target| matches!(target, Target::File(file) if !file.contains("src/") && !is_config(file));
    script_targets(node, resolver, package, "build").into_iter().filter(is_tool)
}

fn script_targets<'a>(node: &Node, resolver: &Resolver<'a>, package: &Package, name: &str) -> Vec<Target<'a>> {
    let script = Reader::new(&node.packages, package).call(name, &[], &[]);
    script.map(|script| script_words(resolver, &script)).unwrap_or_default()
}

/// What the words of a script's commands name.
pub fn script_words<'a>(resolver: &Resolver<'a>, script: &Script) -> Vec<Target<'a>> {
    let of_steps = script.steps().flat_map(|(words, folder)| word_targets(resolver, folder, words.iter()));
    let of_runner = |command: &Command| {
        let values: Vec<_> = command.flags().filter_map(|(_, value)| value).map(Word::literal).collect();
        word_targets(resolver, &command.folder, command.wrappers.iter().chain(command.patterns()).chain(&values))
    };
    of_steps.chain(script.runners().flat_map(of_runner)).collect()
}

pub fn word_targets<'a, 'w>(
    resolver: &Resolver<'a>,
    folder: &str,
    words: impl Iterator<Item = &'w Word>,
) -> Vec<Target<'a>> {
    let named = words.filter(|word| word.text.contains(['/', '.'])).filter_map(|word| paths::join(folder, &word.text));
    named.flat_map(|path| resolver.at(&path)).collect()
}
