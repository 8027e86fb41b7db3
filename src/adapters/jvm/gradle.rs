//! Gradle builds, as far as their scripts can be read without running them.

use std::collections::BTreeMap;

use super::tokens::{Token, lex, names, statements, texts};
use super::{Module, Tool, Use, is_test_set};
use crate::repo::{Repo, paths};

pub struct Build {
    pub root: String,
    /// Each project's folder, with its path such as `:feature:cart`.
    pub projects: BTreeMap<String, String>,
    /// The folders of `buildSrc` and of included builds.
    pub included: Vec<String>,
}

pub fn is_script(path: &str) -> bool {
    path.ends_with(".gradle") || path.ends_with(".gradle.kts")
}

/// The tokens of the scripts that stand directly in a folder.
pub fn scripts(repo: &Repo, folder: &str, are_settings: bool) -> Vec<Token> {
    let own = repo.below(folder).filter(|path| {
        paths::parent(path) == folder && is_script(path) && (paths::stem(path) == "settings") == are_settings
    });
    own.flat_map(|path| lex(&repo.read(path).unwrap_or_default()).into_iter().chain([Token::EndOfLine])).collect()
}

pub fn find_all(repo: &Repo) -> Vec<Build> {
    let folders_with = |stem: &'static str| {
        repo.files()
            .filter(move |path| is_script(path) && paths::stem(path) == stem && !paths::is_fixture(path))
            .map(paths::parent)
    };
    let settled: Vec<_> = folders_with("settings").collect();
    let alone = folders_with("build").filter(|folder| !settled.iter().any(|root| paths::contains(root, folder)));
    let roots: Vec<_> = settled.iter().copied().chain(alone).collect();
    roots.iter().map(|root| Build::read(repo, root, &roots)).collect()
}

/// A path as a script writes it, from the root.
fn locate(root: &str, folder: &str, text: &str) -> Option<String> {
    match text.split_once('/').filter(|(start, _)| start.starts_with('$')) {
        Some((start, rest)) => {
            paths::join(if start.contains("root") || start.contains("settings") { root } else { folder }, rest)
        }
        None => paths::join(folder, text),
    }
}

/// The parts of a script that configure `project`, which may be the script's own or one below it.
fn about(tokens: &[Token], project: &str, is_own_script: bool) -> Vec<Token> {
    let (mut kept, mut applies, mut start) = (Vec::new(), vec![is_own_script], 0);
    for (at, token) in tokens.iter().enumerate() {
        let (outer, header) = (applies.last() == Some(&true), &tokens[start..at]);
        match (token, header) {
            (Token::Sign('{'), [Token::Name(name), _, Token::Text(path), _])
                if name == "project" && path.starts_with(':') && !path.contains('$') =>
            {
                applies.push(path == project)
            }
            (Token::Sign('{'), _) => applies.push(
                outer
                    || names(header)
                        .flat_map(|name| name.split('.'))
                        .any(|word| matches!(word, "subprojects" | "allprojects" | "configure" | "project")),
            ),
            (Token::Sign('}'), _) if applies.len() > 1 => applies.truncate(applies.len() - 1),
            _ => {}
        }
        kept.extend(outer.then(|| token.clone()));
        if matches!(token, Token::EndOfLine | Token::Sign('{' | '}')) {
            start = at + 1;
        }
    }
    kept
}

/// Whether a script may tie a task, such as Checkstyle's, to those of `test`.
fn checks_text(tokens: &[Token]) -> bool {
    statements(tokens).any(|statement| {
        let words: Vec<_> = names(statement).chain(texts(statement)).flat_map(|word| word.split('.')).collect();
        let is_harmless = |word: &&str| matches!(*word, "check" | "build" | "assemble") || word.starts_with("jacoco");
        words.iter().any(|word| matches!(*word, "dependsOn" | "finalizedBy")) && !words.iter().any(is_harmless)
    })
}

/// Whether a script names the task that holds JaCoCo's or Kover's threshold.
pub fn names_threshold(tokens: &[Token]) -> bool {
    names(tokens).chain(texts(tokens)).any(|name| name.contains("CoverageVerification") || name.contains("koverVerify"))
}

/// Whether a script may have that task follow those of `test`.
fn has_threshold(tokens: &[Token]) -> bool {
    statements(tokens)
        .any(|statement| names(statement).any(|name| name.ends_with("finalizedBy")) && names_threshold(statement))
}

impl Build {
    fn read(repo: &Repo, root: &str, all_roots: &[&str]) -> Self {
        let settings = scripts(repo, root, true);
        let mut folders: BTreeMap<String, Option<String>> = BTreeMap::from([(":".into(), Some(root.into()))]);
        let mut included = vec![paths::child(root, "buildSrc")];
        let mut is_computed = false;
        let full = |name: &str| format!(":{}", name.trim_start_matches(':'));
        for statement in statements(&settings) {
            let (words, texts): (Vec<_>, Vec<_>) = (names(statement).collect(), texts(statement).collect());
            match (words.first().copied().unwrap_or_default(), &texts[..]) {
                ("includeBuild", [folder, ..]) => {
                    included.extend(locate(root, root, folder).filter(|folder| folder != root))
                }
                ("include" | "includeFlat", _) => {
                    is_computed |= texts.is_empty() || words.len() > 1 || texts.iter().any(|name| name.contains('$'));
                    let up = if words[0] == "includeFlat" { "../" } else { "" };
                    folders.extend(
                        texts
                            .iter()
                            .map(|name| (full(name), paths::join(root, &format!("{up}{}", name.replace(':', "/"))))),
                    );
                }
                ("project", [name, folder]) if words.contains(&"projectDir") => {
                    folders.extend([(full(name), locate(root, root, folder))])
                }
                _ => {
                    is_computed |= words.iter().any(|word| {
                        word.ends_with("projectDir")
                            || word.to_lowercase().contains("include") && !word.starts_with("includeGroup")
                    })
                }
            }
        }
        let mut projects: BTreeMap<_, _> = folders
            .into_iter()
            .filter_map(|(path, folder)| Some((folder.filter(|folder| repo.is_folder(folder))?, path)))
            .collect();
        // Where the settings compute the list, each folder with a script may be a project.
        for folder in repo
            .below(root)
            .filter(|path| is_computed && is_script(path) && !paths::is_fixture(path))
            .map(paths::parent)
        {
            let is_elsewhere = all_roots
                .iter()
                .copied()
                .chain(included.iter().map(String::as_str))
                .any(|other| other.len() > root.len() && paths::contains(other, folder));
            if !is_elsewhere && repo.is_folder(&paths::child(folder, "src")) {
                projects
                    .entry(folder.into())
                    .or_insert_with(|| full(&paths::within(root, folder).unwrap_or_default().replace('/', ":")));
            }
        }
        included.retain(|folder| repo.is_folder(folder));
        Self { root: root.into(), projects, included }
    }

    /// The tokens of the scripts that configure many projects at once: plugins, and files that are applied.
    pub fn shared_logic(&self, repo: &Repo) -> Vec<Token> {
        let of_plugins = self.included.iter().flat_map(|folder| repo.below(folder)).filter(|path| {
            path.contains("src/main/") && (is_script(path) || path.ends_with(".kt") || path.ends_with(".groovy"))
        });
        let applied = repo.below(&self.root).filter(|path| {
            is_script(path)
                && !self.projects.contains_key(paths::parent(path))
                && !matches!(paths::stem(path), "build" | "settings")
        });
        of_plugins
            .chain(applied)
            .flat_map(|path| lex(&repo.read(path).unwrap_or_default()).into_iter().chain([Token::EndOfLine]))
            .collect()
    }

    pub fn modules(&self, repo: &Repo, all: &[Self]) -> Vec<(String, Module)> {
        let own: BTreeMap<_, _> =
            self.projects.keys().map(|folder| (folder.as_str(), scripts(repo, folder, false))).collect();
        let shared = self.shared_logic(repo);
        let mut everyones = self.uses(&shared);
        let composed =
            all.iter().filter(|other| self.included.contains(&other.root)).flat_map(|other| other.projects.keys());
        everyones.extend(composed.map(|module| Use {
            module: module.clone(),
            by_tests: false,
            of_tests: false,
            by_build: true,
        }));
        let (all_check_text, all_have_threshold) = (checks_text(&shared), has_threshold(&shared));
        let module = |folder: &&str| {
            let mut module = Module {
                tool: Tool::Gradle,
                build_root: self.root.clone(),
                main_folders: Vec::new(),
                test_folders: Vec::new(),
                uses: everyones.clone(),
                inputs: Vec::new(),
                checks_text: all_check_text,
                has_threshold: all_have_threshold,
            };
            for (above, tokens) in &own {
                if paths::contains(above, folder) || *above == self.root {
                    let tokens = about(tokens, &self.projects[*folder], above == folder);
                    module.uses.extend(self.uses(&tokens));
                    module.checks_text |= checks_text(&tokens);
                    module.has_threshold |= has_threshold(&tokens);
                    self.add_paths(repo, &tokens, folder, above == folder, &mut module);
                }
            }
            ((*folder).to_owned(), module)
        };
        own.keys().map(module).collect()
    }

    fn uses(&self, tokens: &[Token]) -> Vec<Use> {
        let plain = |name: &str| {
            name.to_lowercase().replace(['-', '_'], "").replace(':', ".").trim_start_matches('.').to_owned()
        };
        let mut uses = Vec::new();
        for statement in statements(tokens) {
            let words: Vec<_> = names(statement).collect();
            let calls_project = words.iter().any(|word| word.rsplit('.').next() == Some("project"));
            // `project(':a') { … }` configures that project; it does not use it.
            let is_use = calls_project && words[0] != "project";
            // A path that is computed may be any project's.
            let is_computed = is_use && statement.windows(3).any(|call| matches!(call, [Token::Name(name), Token::Sign('('), Token::Name(argument)] if name == "project" && (argument != "path" || texts(statement).next().is_none())));
            let root = words.iter().skip(1).any(|word| *word == "rootProject")
                && matches!(statement.get(1), Some(Token::Name(_) | Token::Sign('(')));
            let written =
                texts(statement).filter(|_| is_use).chain(is_computed.then_some("$any")).chain(root.then_some(":"));
            let accessed = words.iter().filter_map(|word| word.strip_prefix("projects."));
            for name in written
                .map(|name| {
                    name.split('$').next().map_or_else(String::new, plain) + if name.contains('$') { "*" } else { "" }
                })
                .chain(accessed.map(plain))
            {
                let is_meant = |path: &str| match name.strip_suffix('*') {
                    Some(start) => plain(path).starts_with(start),
                    None => plain(path) == name,
                };
                let mut meant: Vec<_> = self.projects.iter().filter(|(_, path)| is_meant(path)).collect();
                if meant.is_empty() {
                    // A relative path, a renamed project, or an accessor with a member after it.
                    meant = self
                        .projects
                        .iter()
                        .filter(|(folder, path)| {
                            *path != ":" && (name.contains(&plain(paths::name(folder))) || plain(path).ends_with(&name))
                        })
                        .collect();
                }
                let details = words.iter().skip(1).copied().filter(|word| !word.starts_with("projects."));
                let of_tests = details.chain(texts(statement).skip(1)).any(is_test_set);
                // Kotlin's scripts may give the configuration as a string.
                let first = &statement[..1];
                let configuration = String::from_iter(names(first).chain(texts(first))).to_lowercase();
                let is_class_path =
                    ["implementation", "api", "compile", "runtime"].iter().any(|it| configuration.contains(it));
                uses.extend(meant.into_iter().map(|(folder, _)| Use {
                    module: folder.clone(),
                    by_tests: words[0].starts_with("test"),
                    of_tests,
                    by_build: !is_class_path,
                }));
            }
        }
        uses
    }

    fn add_paths(&self, repo: &Repo, tokens: &[Token], folder: &str, is_own_script: bool, module: &mut Module) {
        let mut in_tests = false;
        for statement in statements(tokens) {
            let words: Vec<_> = names(statement)
                .chain(texts(statement).filter(|text| matches!(*text, "main" | "test")))
                .flat_map(|word| word.split('.'))
                .collect();
            in_tests = words.contains(&"test") || (in_tests && !words.contains(&"main"));
            let is_source = words.iter().any(|word| word.to_lowercase().contains("srcdir"));
            let start = if words.iter().any(|word| word.starts_with("root")) { &self.root } else { folder };
            for (text, path) in texts(statement)
                .filter_map(|text| Some((text, locate(&self.root, start, text)?)))
                .filter(|(_, path)| !paths::contains(path, folder))
            {
                match (is_source && repo.is_folder(&path), in_tests) {
                    (true, true) => module.test_folders.push(path),
                    (true, false) => module.main_folders.push(path),
                    _ if paths::is_about_the_project(&path) || paths::contains(&paths::child(folder, "src"), &path) => {
                    }
                    _ => module.inputs.extend(
                        (repo.has(&path) || (is_own_script && text.contains('/') && repo.is_folder(&path)))
                            .then_some(path),
                    ),
                }
            }
        }
    }
}
