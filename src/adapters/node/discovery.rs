//! Which files each runner would collect, as its configuration says.

use globset::GlobMatcher;
use regex::Regex;
use serde_json::{Value, json};

use super::Node;
use super::evaluate::{Configs, merge};
use super::facts::Facts;
use super::package::Package;
use super::probe::Probe;
use super::script::{self, Command, Runner};
use crate::adapters::shared::paths;
use crate::adapters::shared::repo::{Repo, items, strings};

const CONFIG_ENDINGS: [&str; 11] =
    [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", ".yaml", ".yml", ".jsonc", ".json", ""];
const VITEST_DEFAULT: [&str; 1] = ["**/*.{test,spec}.{,c,m}[jt]s{,x}"];
const JEST_DEFAULT: [&str; 2] = ["**/__tests__/**/*.{,c,m}[jt]s{,x}", "**/{,*.}{spec,test}.{,c,m}[jt]s{,x}"];
const NODE_DEFAULT: [&str; 2] = ["**/{test,test-*,*[._-]test}.{,c,m}[jt]s", "**/test/**/*.{,c,m}[jt]s"];

/// One command of one package.
pub struct Suite {
    pub folder: String,
    pub command: Command,
    pub projects: Vec<Project>,
}

/// One set of tests with its own settings; Vitest and Jest allow several in a suite.
#[derive(Default)]
pub struct Project {
    pub root: String,
    pub config_files: Vec<String>,
    pub settings: Value,
    pub checks_types: bool,
    /// Part of its patterns is computed, so the runner may leave out a file that tamiz lists.
    pub is_guess: bool,
    include: Vec<Pattern>,
    inline_include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// If there are any, a test must lie in one of them.
    folders: Vec<String>,
}

enum Pattern {
    Glob(GlobMatcher),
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
        let is_included =
            || any_matches(&self.include, path) || (facts.has_inline_tests && any_matches(&self.inline_include, path));
        is_in_reach && is_included() && !any_matches(&self.exclude, path)
    }
}

struct Finder<'a> {
    configs: Configs<'a>,
    package: &'a Package,
    command: &'a Command,
}

impl Node {
    pub(super) fn discover(&mut self, repo: &Repo) {
        let configs = Configs { repo, probe: &Probe::new(repo), packages: &self.packages };
        // Inner packages first: their own way to run a test wins over an outer one's.
        let mut opaque_folders = Vec::new();
        for package in self.packages.values().rev() {
            let script = script::test_script(package);
            let commands = if script.commands.is_empty() && !script.does_work {
                implied_commands(repo, package)
            } else {
                script.commands
            };
            let (first_suite, known) = (self.suites.len(), self.tests.len());
            for command in commands {
                let mut projects = Finder { configs, package, command: &command }.projects();
                projects.iter_mut().for_each(|project| project.checks_types |= script.checks_types);
                let suite = Suite { folder: package.folder.clone(), command, projects };
                for (path, facts) in self
                    .sources
                    .iter()
                    .filter(|(path, _)| !opaque_folders.iter().any(|folder: &&str| paths::contains(folder, path)))
                {
                    if suite.collects(path, facts) && self.tests.get(path).is_none_or(|suites| suites[0] >= first_suite)
                    {
                        self.tests.entry(path.clone()).or_default().push(self.suites.len());
                    }
                }
                self.suites.push(suite);
            }
            // Tests that exist only once they are built, or that an unknown runner finds.
            let has_tests_below = self.tests.keys().any(|test| paths::contains(&package.folder, test));
            let tolerates_none = self.suites[first_suite..].iter().any(|suite| suite.may_have_no_tests());
            let is_unknown = self.suites.len() == first_suite;
            if script.does_work && self.tests.len() == known && (is_unknown || !(has_tests_below || tolerates_none)) {
                self.tests.insert(paths::child(&package.folder, "package.json"), vec![self.suites.len()]);
                self.suites.push(Suite {
                    folder: package.folder.clone(),
                    command: Command::default(),
                    projects: Vec::new(),
                });
                opaque_folders.push(package.folder.as_str());
            }
        }
    }
}

impl Suite {
    /// Otherwise, finding none means that they are built first, or that the configuration was misread.
    fn may_have_no_tests(&self) -> bool {
        let is_unread = |project: &Project| {
            project.is_guess && project.config_files.iter().any(|file| paths::parent(file) == self.folder)
        };
        let takes_files = matches!(self.command.runner, Runner::Mocha | Runner::NodeTest);
        !(self.projects.iter().any(is_unread) || (takes_files && !self.command.patterns.is_empty()))
    }
    fn collects(&self, path: &str, facts: &Facts) -> bool {
        let is_declaration = path.contains(".d.") && !path.contains("-d.");
        let passes_filter = match self.command.runner {
            Runner::Vitest | Runner::Jest => {
                let occurs = |filter: &String| {
                    path.contains(filter.trim_start_matches("./")) || filter.contains(['*', '(', '\\', '$', '['])
                };
                self.command.patterns.is_empty() || self.command.patterns.iter().any(occurs)
            }
            // Whether Node runs TypeScript depends on its version, so the file must show its intent.
            Runner::NodeTest if self.command.patterns.is_empty() && path.ends_with("ts") => {
                facts.imports.contains("node:test")
            }
            _ => true,
        };
        passes_filter && !is_declaration && self.projects.iter().any(|project| project.collects(path, facts))
    }
}

/// The runner of a package that has no test script of its own.
fn implied_commands(repo: &Repo, package: &Package) -> Vec<Command> {
    let has_config = |stem: &str| config_file(repo, &package.folder, &[stem]).is_some();
    let signs = [
        (Runner::Vitest, "vitest", "vitest.config"),
        (Runner::Jest, "jest", "jest.config"),
        (Runner::Mocha, "mocha", ".mocharc"),
    ];
    let configured = signs.iter().find(|(_, name, config)| has_config(config) || !package.manifest[name].is_null());
    let found = configured.or_else(|| signs.iter().find(|(_, name, _)| package.declares(name)));
    Vec::from_iter(found.map(|(runner, name, _)| Command::plain(*runner, name)))
}

fn config_file(repo: &Repo, folder: &str, stems: &[&str]) -> Option<String> {
    let names = stems.iter().flat_map(|stem| CONFIG_ENDINGS.map(|ending| format!("{stem}{ending}")));
    names.map(|name| paths::child(folder, &name)).find(|path| repo.has(path))
}

impl Finder<'_> {
    fn projects(&self) -> Vec<Project> {
        let (repo, folder) = (self.configs.repo, self.package.folder.as_str());
        let given = self.command.values(&["-c", "--config"]).find_map(|path| paths::join(folder, path));
        let found = |stems: &[&str]| given.clone().or_else(|| config_file(repo, folder, stems));
        match self.command.runner {
            Runner::Vitest => {
                // Vitest also takes the configuration of a folder above.
                let file = given.clone().or_else(|| {
                    paths::upwards(folder).find_map(|above| config_file(repo, above, &["vitest.config", "vite.config"]))
                });
                let root = self.command.values(&["-r", "--root"]).find_map(|root| paths::join(folder, root));
                let mut top = self.project(root.as_deref().unwrap_or(folder), file, Value::Null);
                let listing = config_file(repo, folder, &["vitest.workspace", "vitest.projects"]);
                let listed = listing.iter().map(|file| self.configs.read(file));
                let members = listed
                    .chain(["projects", "workspace"].map(|key| top.settings["test"][key].clone()))
                    .fold(Value::Null, merge);
                let is_own = top.config_files.iter().all(|file| paths::contains(folder, file));
                top.config_files.extend(listing);
                self.members(top, if is_own { &members } else { &Value::Null }, &["vitest.config", "vite.config"])
                    .into_iter()
                    .map(|project| self.vitest(project))
                    .collect()
            }
            Runner::Jest => {
                let file = found(&["jest.config"]);
                let root = file.as_deref().map_or(folder, paths::parent).to_owned();
                let top = self.project(&root, file, self.package.manifest["jest"].clone());
                let members = top.settings["projects"].clone();
                self.members(top, &members, &["jest.config"]).into_iter().map(|project| self.jest(project)).collect()
            }
            Runner::Mocha => {
                vec![self.mocha(self.project(folder, found(&[".mocharc"]), self.package.manifest["mocha"].clone()))]
            }
            _ => vec![self.node_test(Project { root: folder.into(), ..Project::default() })],
        }
    }

    fn project(&self, root: &str, file: Option<String>, inline: Value) -> Project {
        let read = file.as_ref().map(|file| self.configs.read(file));
        let is_guess = read.as_ref().is_some_and(Value::is_null);
        Project {
            root: root.into(),
            settings: merge(inline, read.unwrap_or_default()),
            config_files: Vec::from_iter(file),
            is_guess,
            ..Project::default()
        }
    }

    /// The projects that `members` lists, or else `top` alone.
    fn members(&self, top: Project, members: &Value, stems: &[&str]) -> Vec<Project> {
        let repo = self.configs.repo;
        let mut projects = Vec::new();
        for member in items(members) {
            if member.is_object() {
                let mut inherited = match &member["extends"] {
                    Value::String(path) => top.locate(path).map(|path| self.configs.read(&path)).unwrap_or_default(),
                    Value::Bool(true) => top.settings.clone(),
                    _ => json!({"resolve": top.settings["resolve"]}),
                };
                crate::adapters::shared::repo::take(&mut inherited, "test/projects");
                projects.push(self.project(&top.root, None, merge(inherited, member.clone())));
            }
            let Some(Pattern::Glob(glob)) = member.as_str().and_then(|pattern| top.glob(&top.root, pattern)) else {
                continue;
            };
            let mut matches: Vec<_> =
                repo.files().filter_map(|path| paths::upwards(path).find(|step| glob.is_match(step))).collect();
            matches.dedup();
            for path in matches {
                if !repo.has(path) {
                    let manifest = repo
                        .read(&paths::child(path, "package.json"))
                        .and_then(|text| serde_json::from_str::<Value>(&text).ok());
                    projects.push(self.project(
                        path,
                        config_file(repo, path, stems),
                        manifest.unwrap_or_default()["jest"].clone(),
                    ));
                } else if super::is_source(path) || path.ends_with(".json") {
                    projects.push(self.project(paths::parent(path), Some(path.into()), Value::Null));
                }
            }
        }
        let is_partial = items(members).any(Value::is_null)
            || top.settings.pointer("/projects").or(top.settings.pointer("/test/projects")).is_some_and(Value::is_null);
        // A list that is computed most likely gathers the configurations below.
        let is_nested_config = |file: &&str| {
            paths::parent(file) != top.root
                && !paths::is_fixture(file)
                && config_file(repo, paths::parent(file), &stems[..1]).as_deref() == Some(*file)
        };
        for file in
            repo.below(&top.root).filter(|file| is_partial && file.contains(".config.")).filter(is_nested_config)
        {
            projects
                .push(Project { is_guess: true, ..self.project(paths::parent(file), Some(file.into()), Value::Null) });
        }
        for project in &mut projects {
            project.config_files.extend_from_slice(&top.config_files);
            project.is_guess |= strings(members).any(|member| member.starts_with('!'));
            project.settings =
                merge(project.settings.take(), json!({"globalSetup": top.settings["test"]["globalSetup"]}));
        }
        if projects.is_empty() || is_partial {
            projects.push(Project { is_guess: top.is_guess || is_partial, ..top });
        }
        projects
    }

    fn vitest(&self, mut project: Project) -> Project {
        let test = project.settings["test"].clone();
        let root = test["root"].as_str().or(project.settings["root"].as_str()).and_then(|root| project.locate(root));
        project.root = root.unwrap_or(project.root);
        let dir = self.command.values(&["--dir"]).next().or(test["dir"].as_str()).and_then(|dir| project.locate(dir));
        let base = dir.unwrap_or_else(|| project.root.clone());
        project.add_globs(&base, &test["include"], &VITEST_DEFAULT);
        project.inline_include = strings(&test["includeSource"]).filter_map(|glob| project.glob(&base, glob)).collect();
        project.checks_types = self.command.has(&["--typecheck"]) || test["typecheck"]["enabled"] == true;
        if project.checks_types {
            project.add_globs(&base, &test["typecheck"]["include"], &["**/*.{test,spec}-d.{,c,m}[jt]s{,x}"]);
        }
        strings(&test["exclude"])
            .chain(self.command.values(&["--exclude"]))
            .for_each(|glob| project.add_exclusion(&base, glob));
        project.is_guess |= self.command.has(&["--project"])
            || ["include", "exclude"].iter().any(|key| test.get(key).is_some_and(Value::is_null));
        project
    }

    fn jest(&self, mut project: Project) -> Project {
        if let Some(preset) = project.settings["preset"]
            .as_str()
            .filter(|preset| preset.starts_with('.'))
            .and_then(|preset| project.locate(preset))
        {
            let file = self
                .configs
                .probe
                .files(&paths::child(&preset, "jest-preset"))
                .into_iter()
                .chain(self.configs.probe.files(&preset))
                .next();
            project.settings = merge(
                file.iter().map(|file| self.configs.read(file)).fold(Value::Null, merge),
                project.settings.take(),
            );
            project.config_files.extend(file);
        }
        let settings = project.settings.clone();
        let root = self
            .command
            .values(&["--rootDir"])
            .next()
            .or(settings["rootDir"].as_str())
            .and_then(|root| project.locate(root));
        project.root = root.unwrap_or(project.root);
        project.folders = strings(&settings["roots"]).filter_map(|root| project.locate(root)).collect();
        if project.folders.is_empty() {
            project.folders.push(project.root.clone());
        }
        let named = project.regexes(&settings["testRegex"]);
        if named.is_empty() || named.iter().any(Option::is_none) {
            // Jest applies these to whole paths, so one that starts with `**` has no base.
            let rooted = |glob: &Value| {
                glob.as_str().map(|glob| {
                    glob.replacen(
                        "**/",
                        if glob.trim_start_matches('!').starts_with("**/") { "/**/" } else { "**/" },
                        1,
                    )
                })
            };
            let globs: Value =
                settings["testMatch"].as_array().map(|globs| globs.iter().map(rooted).collect::<Vec<_>>()).into();
            let default = JEST_DEFAULT.map(|glob| format!("/{glob}"));
            project.add_globs(&project.root.clone(), &globs, &default.each_ref().map(String::as_str));
        }
        let ignored = ["testPathIgnorePatterns", "modulePathIgnorePatterns"]
            .into_iter()
            .flat_map(|key| project.regexes(&settings[key]))
            .collect::<Vec<_>>();
        project.is_guess |= named.iter().chain(&ignored).any(Option::is_none)
            || !self.command.patterns.is_empty()
            || self.command.flags.iter().any(|(flag, _)| flag.starts_with("--testPath") || flag.ends_with("Projects"));
        project.include.extend(named.into_iter().flatten());
        project.exclude.extend(ignored.into_iter().flatten());
        let text = settings.to_string();
        let uses_ts_jest = text.contains("ts-jest") || (self.package.declares("ts-jest") && !text.contains("swc"));
        project.checks_types =
            uses_ts_jest && !text.contains(r#""isolatedModules":true"#) && !text.contains(r#""diagnostics":false"#);
        project
    }

    fn mocha(&self, mut project: Project) -> Project {
        let (settings, root) = (project.settings.clone(), project.root.clone());
        let setting = |flags: &'static [&'static str]| {
            self.command
                .values(flags)
                .chain(flags.iter().flat_map(|flag| strings(&settings[flag.trim_start_matches('-')])))
        };
        let extensions: Vec<_> = setting(&["--extension"])
            .flat_map(|list| list.split(','))
            .map(|ending| ending.trim_start_matches('.'))
            .collect();
        let extensions = if extensions.is_empty() { "js,cjs,mjs".into() } else { extensions.join(",") };
        let depth = if self.command.has(&["--recursive"]) || settings["recursive"] == true { "**/" } else { "" };
        let specs: Vec<_> = self.command.patterns.iter().map(String::as_str).chain(setting(&["--spec"])).collect();
        for spec in if specs.is_empty() { vec!["test"] } else { specs } {
            let is_folder = project.locate(spec).is_some_and(|path| self.configs.repo.is_folder(&path));
            let glob = if is_folder { format!("{spec}/{depth}*.{{{extensions}}}") } else { format!("{spec}{{,.js}}") };
            project.include.extend(project.glob(&root, &glob));
        }
        setting(&["--ignore", "--exclude"]).for_each(|glob| project.add_exclusion(&root, glob));
        project.checks_types = settings.to_string().contains("ts-node");
        project
    }

    fn node_test(&self, mut project: Project) -> Project {
        let root = project.root.clone();
        for pattern in
            self.command.patterns.iter().map(String::as_str).chain(self.command.patterns.is_empty().then_some("."))
        {
            match project.locate(pattern).filter(|path| self.configs.repo.is_folder(path)) {
                Some(folder) if paths::name(&folder) == "test" => {
                    project.add_globs(&folder, &Value::Null, &["**/*.{,c,m}js"])
                }
                Some(folder) => project.add_globs(&folder, &Value::Null, &NODE_DEFAULT),
                None => project.include.extend(project.glob(&root, pattern)),
            }
        }
        project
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
