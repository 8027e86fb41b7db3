//! Which projects a change to Gradle's own files affects, by their content.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::gradle::{self, Build};
use super::tokens::{Token, lex, names, statements, texts};
use crate::analysis::files::lockfile::changed_keys;
use crate::formats::values::{entries, parse_toml, strings};
use crate::repo::{Repo, paths};

/// The projects that are affected, each with whether only its tests are. `None` if the file is not the build's.
pub fn affected<'a>(build: &'a Build, repo: &Repo, path: &str) -> Option<Vec<(&'a str, bool)>> {
    let below = |folder: &str| {
        build
            .projects
            .keys()
            .filter(|project| folder == build.root || paths::contains(folder, project))
            .map(|project| (project.as_str(), false))
            .collect::<Vec<_>>()
    };
    let (inside, folder) = (paths::within(&build.root, path).unwrap_or(path), paths::parent(path));
    if inside.starts_with("gradle/")
        && path.ends_with(".versions.toml")
        && let Some((before, after)) = repo.before_and_after(path, parse_catalog)
    {
        return Some(users(build, repo, &Vec::from_iter(changed_keys(&before, &after))));
    }
    let is_logic = build.included.iter().any(|included| {
        paths::contains(included, path) && (paths::name(included) == "buildSrc" || !path.contains("src/"))
    });
    if build.projects.contains_key(folder) && (gradle::is_script(path) || paths::name(path) == "gradle.properties") {
        let is_same = gradle::is_script(path)
            && repo
                .before_and_after(path, |text| {
                    Some(if paths::stem(path) == "settings" {
                        split_includes(&lex(text))
                    } else {
                        (lex(text), BTreeSet::new())
                    })
                })
                .is_some_and(|(before, after)| before.0 == after.0 && before.1.is_subset(&after.1));
        return Some(if is_same { Vec::new() } else { below(folder) });
    }
    ((is_logic || inside.starts_with("gradle/") || inside == "gradlew") && !paths::is_prose(path))
        .then(|| below(&build.root))
}

/// A script's other tokens, and the projects that it includes: adding one affects no other.
fn split_includes(tokens: &[Token]) -> (Vec<Token>, BTreeSet<String>) {
    let lines = tokens.split(|token| *token == Token::EndOfLine).filter(|line| !line.is_empty());
    let (includes, others): (Vec<_>, Vec<_>) = lines.partition(|line| names(line).eq(["include"]));
    (others.join(&Token::EndOfLine), includes.into_iter().flat_map(texts).map(String::from).collect())
}

fn accessor(alias: &str) -> String {
    alias.replace(['-', '_'], ".")
}

/// Each entry by its accessor, with the versions and libraries that it refers to filled in.
fn parse_catalog(text: &str) -> Option<BTreeMap<String, Value>> {
    let catalog = parse_toml(text)?;
    let mut resolved = BTreeMap::new();
    for (table, prefix) in
        [("versions", "versions."), ("libraries", ""), ("plugins", "plugins."), ("bundles", "bundles.")]
    {
        for (alias, entry) in entries(&catalog[table]) {
            let version = entry["version"]["ref"].as_str().map(|name| &catalog["versions"][name]);
            let members: Vec<_> = strings(entry)
                .filter(|_| table == "bundles")
                .map(|member| resolved.get(&accessor(member)).cloned())
                .collect();
            resolved.insert(format!("{prefix}{}", accessor(alias)), serde_json::json!([entry, version, members]));
        }
    }
    Some(resolved)
}

fn users<'a>(build: &'a Build, repo: &Repo, changed: &[String]) -> Vec<(&'a str, bool)> {
    let uses = |tokens: &[Token]| {
        let by_accessor = |name: &str, entry: &str| {
            name.split_once(&format!(".{entry}"))
                .is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with(".get") || rest.starts_with(".as"))
        };
        // A plugin looks entries up by name, as in `findLibrary("a-b")`.
        let looks_up = names(tokens).any(|name| name.contains("find"));
        let by_text = |text: &str, entry: &str| {
            let alias = accessor(text);
            let (start, is_computed) = alias.split_once('$').map_or((&*alias, false), |(start, _)| (start, true));
            let own = ["versions.", "plugins.", "bundles."].iter().find_map(|table| entry.strip_prefix(table));
            let own = own.unwrap_or(entry);
            let fits =
                own == start || ((is_computed || start.ends_with('.')) && !start.is_empty() && own.starts_with(start));
            text.contains(&format!("libs.{entry}")) || (looks_up && fits)
        };
        changed.iter().any(|entry| {
            names(tokens).any(|name| by_accessor(name, entry)) || texts(tokens).any(|text| by_text(text, entry))
        })
    };
    let of_included = build.included.iter().flat_map(|folder| gradle::scripts(repo, folder, false));
    let is_shared = uses(&build.shared_logic(repo).into_iter().chain(of_included).collect::<Vec<_>>());
    let mut affected = Vec::new();
    for folder in build.projects.keys() {
        let tokens = gradle::scripts(repo, folder, false);
        for statement in statements(&tokens).filter(|statement| uses(statement)) {
            let by_tests = names(statement).next().is_some_and(|first| first.starts_with("test"));
            affected.extend(
                build
                    .projects
                    .keys()
                    .filter(|project| paths::contains(folder, project))
                    .map(|project| (project.as_str(), by_tests)),
            );
        }
        affected.extend(is_shared.then_some((folder.as_str(), false)));
    }
    affected
}
