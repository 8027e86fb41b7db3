//! go.mod, go.work and go.sum, and what a change to them affects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::analysis::files::lockfile::changed_keys;
use crate::repo::{Repo, paths};

#[derive(Debug, Default, PartialEq)]
pub struct ModFile {
    pub path: String,
    /// Each module's version.
    pub requires: BTreeMap<String, String>,
    /// Each module's replacement: a folder, or a module and version.
    pub replaces: BTreeMap<String, String>,
    pub uses: Vec<String>,
    /// The folders that `./...` leaves out.
    ignores: Vec<String>,
    /// Every other directive.
    settings: BTreeSet<String>,
}

impl ModFile {
    pub fn parse(text: &str) -> Self {
        let (mut file, mut block) = (Self::default(), None);
        for line in text.lines() {
            let line = line.split("//").next().unwrap_or_default().replace('(', " ( ").replace('`', "\"");
            let words: Vec<_> = block.iter().cloned().chain(shell_words::split(&line).unwrap_or_default()).collect();
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                [] | [_] | ["retract", _, _, ..] => {}
                [verb, "("] => block = Some(verb.to_owned()),
                [_, ")"] => block = None,
                ["module", path] => file.path = path.into(),
                ["require", module, version] => file.requires.extend([(module.into(), version.into())]),
                ["use", folder] => file.uses.push(folder.into()),
                ["replace", module, "=>", ref new @ ..] | ["replace", module, _, "=>", ref new @ ..] => {
                    file.replaces.extend([(module.into(), new.join(" "))])
                }
                ["ignore", folder] => file.ignores.push(folder.into()),
                ["retract", _] => {}
                _ => file.settings.extend([words.join(" ")]),
            }
        }
        file
    }

    /// `folder` is from the module's. A pattern without `./` matches at any depth.
    pub fn ignores(&self, folder: &str) -> bool {
        let enclosed = |path: &str| format!("/{}/", path.trim_matches('/'));
        self.ignores.iter().any(|pattern| match pattern.strip_prefix("./") {
            Some(top) => enclosed(folder).starts_with(&enclosed(top)),
            None => enclosed(folder).contains(&enclosed(pattern)),
        })
    }

    /// Modules that are replaced by a folder, each with that folder. `folder` is this file's.
    pub fn local_replacements<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, String)> {
        self.replaces
            .iter()
            .filter(|(_, new)| new.starts_with('.'))
            .filter_map(move |(module, new)| Some((module.as_str(), paths::join(folder, new)?)))
    }

    /// The required module that provides an import path.
    pub fn provider<'a>(&self, import: &'a str) -> Option<&'a str> {
        paths::upwards(import).find(|prefix| self.requires.contains_key(*prefix))
    }

    /// Whether `module` may be built on one of `changed`. Only the module cache can rule that out.
    pub fn may_use(&self, module: &str, changed: &BTreeSet<String>) -> bool {
        let (mut pending, mut seen) = (vec![module.to_owned()], BTreeSet::new());
        while let Some(module) = pending.pop() {
            if changed.contains(&module) || self.replaces.contains_key(&module) {
                return true;
            }
            // What the main module does not list provides no package to its build.
            let Some(version) = self.requires.get(&module).filter(|_| seen.insert(module.clone())) else { continue };
            // A module from before go.mod has one without a `go` line, and it lists nothing.
            match cached_manifest(&module, version)
                .filter(|manifest| !manifest.settings.is_empty() || !manifest.requires.is_empty())
            {
                Some(manifest) => pending.extend(manifest.requires.into_keys()),
                None => return true,
            }
        }
        false
    }
}

fn cached_manifest(module: &str, version: &str) -> Option<ModFile> {
    let gopath = std::env::var_os("GOPATH")
        .and_then(|list| std::env::split_paths(&list).next())
        .or_else(|| Some(std::env::home_dir()?.join("go")));
    let cache = std::env::var_os("GOMODCACHE").map(PathBuf::from).or_else(|| Some(gopath?.join("pkg/mod")))?;
    let escaped: String = format!("{module}/@v/{version}.mod")
        .chars()
        .map(|c| if c.is_ascii_uppercase() { format!("!{}", c.to_ascii_lowercase()) } else { c.into() })
        .collect();
    crate::repo::files::read_text(cache.join("cache/download").join(escaped)).ok().map(|text| ModFile::parse(&text))
}

/// The third-party modules that the file's change concerns. `None` if it concerns all code.
pub fn changed_modules(repo: &Repo, path: &str) -> Option<BTreeSet<String>> {
    if path.ends_with(".sum") {
        // A new sum breaks nothing; a lost one breaks the build if its version is still required.
        let (before, after) = repo.before_and_after(path, |text| {
            Some(text.lines().map(|line| line.trim().to_owned()).collect::<BTreeSet<_>>())
        })?;
        let manifest = ModFile::parse(&repo.read(&paths::child(paths::parent(path), "go.mod")).unwrap_or_default());
        let still_required = |line: &String| {
            let mut words = line.split(' ');
            let module = words.next()?;
            (manifest.requires.get(module)? == words.next()?.trim_end_matches("/go.mod")).then(|| module.to_owned())
        };
        return Some(before.difference(&after).filter_map(still_required).collect());
    }
    let (before, after) = repo.before_and_after(path, |text| Some(ModFile::parse(text)))?;
    let is_same_otherwise = (&before.path, &before.uses, &before.ignores, &before.settings)
        == (&after.path, &after.uses, &after.ignores, &after.settings);
    is_same_otherwise
        .then(|| &changed_keys(&before.requires, &after.requires) | &changed_keys(&before.replaces, &after.replaces))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ignored_folder_is_anchored_only_by_a_dot() {
        let file = ModFile::parse("module m\nignore (\n./old\nweb/static\n)\n");
        let folders = ["old", "old/a", "a/old", "older", "a/web/static/b", "web", ""];
        assert_eq!(folders.map(|folder| file.ignores(folder)), [true, true, false, false, true, false, false]);
    }

    #[test]
    fn layout_and_comments_do_not_matter() {
        let block = ModFile::parse(
            "module \"a/b\"\r\n\r\nrequire(\r\n\tc/d v1.0.0 // indirect\r\n)\r\nreplace c/d v1.0.0 => ../d\r\n",
        );
        assert_eq!(block, ModFile::parse("module a/b\nreplace c/d => ../d\nrequire c/d v1.0.0"));
        assert_eq!(Vec::from_iter(block.local_replacements("x/y")), [("c/d", "x/d".into())]);
    }
}
