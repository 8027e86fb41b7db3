//! Reads each runner's configuration and flags into projects.

use regex::Regex;
use serde_json::{Value, json};

use super::{Pattern, Project, any_matches};
use crate::adapters::node::command::{Command, Runner};
use crate::adapters::node::evaluate::{Configs, merge};
use crate::adapters::node::is_source;
use crate::adapters::node::package::Package;
use crate::formats::values::{entries, items, parse_toml, strings};
use crate::repo::{Repo, paths};

const CONFIG_ENDINGS: [&str; 11] =
    [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", ".yaml", ".yml", ".jsonc", ".json", ""];
const VITEST_DEFAULT: [&str; 1] = ["**/*.{test,spec}.{,c,m}[jt]s{,x}"];
const JEST_DEFAULT: [&str; 2] = ["**/__tests__/**/*.{,c,m}[jt]s{,x}", "**/{,*.}{spec,test}.{,c,m}[jt]s{,x}"];
const PLAYWRIGHT_DEFAULT: [&str; 1] = VITEST_DEFAULT;
const BUN_DEFAULT: [&str; 1] = ["**/*[._]{test,spec}.{,c,m}[jt]s{,x}"];
const AVA_DEFAULT: [&str; 4] =
    ["{,src/,source/}test", "**/{test,tests,__tests__}/**/*", "**/*.{spec,test}", "**/test-*"];
const AVA_HELPERS: [&str; 2] = [
    "**/_*.*",
    "**/{test,tests,__tests__}/**/{helper,helpers,fixture,fixtures,__helper__,__helpers__,__fixture__,__fixtures__}",
];
const NODE_DEFAULT: [&str; 2] = ["**/{test,test-*,*[._-]test}.{,c,m}[jt]s", "**/test/**/*.{,c,m}[jt]s"];

pub struct Finder<'a> {
    pub configs: Configs<'a>,
    pub package: &'a Package,
    pub command: &'a Command,
}

pub fn config_file(repo: &Repo, folder: &str, stems: &[&str]) -> Option<String> {
    let names = stems.iter().flat_map(|stem| CONFIG_ENDINGS.map(|ending| format!("{stem}{ending}")));
    names.map(|name| paths::child(folder, &name)).find(|path| repo.has(path))
}

impl Finder<'_> {
    pub fn projects(&self) -> Vec<Project> {
        let (repo, folder) = (self.configs.repo, self.command.folder.as_str());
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
            Runner::NodeTest => vec![self.node_test(Project { root: folder.into(), ..Project::default() })],
            Runner::Playwright => {
                let inside = given.iter().find_map(|folder| config_file(repo, folder, &["playwright.config"]));
                let file = inside.or_else(|| found(&["playwright.config"]));
                let root = file.as_deref().map_or(folder, paths::parent).to_owned();
                self.playwright(&self.project(&root, file, Value::Null))
            }
            Runner::Ava => {
                vec![self.ava(self.project(
                    &self.package.folder,
                    found(&["ava.config"]),
                    self.package.manifest["ava"].clone(),
                ))]
            }
            Runner::Bun => vec![self.bun(folder)],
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
                crate::formats::values::take(&mut inherited, "test/projects");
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
                } else if is_source(path) || path.ends_with(".json") {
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
        project.takes_any_test |= test.get("include").is_some_and(|globs| !globs.is_array());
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
        project.takes_any_test |=
            ["testMatch", "testRegex"].iter().any(|key| settings.get(key).is_some_and(Value::is_null));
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
        let specs: Vec<_> =
            self.command.patterns().map(|word| word.text.as_str()).chain(setting(&["--spec"])).collect();
        project.takes_any_test = self.command.ambiguous.is_some();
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
        let (repo, root) = (self.configs.repo, project.root.clone());
        if self.command.patterns().next().is_none() {
            project.add_globs(&root, &Value::Null, &NODE_DEFAULT);
        }
        for word in self.command.patterns() {
            match project.locate(&word.text).filter(|path| repo.is_folder(path)) {
                Some(folder) if paths::name(&folder) == "test" => {
                    project.add_globs(&folder, &Value::Null, &["**/*.{,c,m}js"])
                }
                Some(folder) => project.add_globs(&folder, &Value::Null, &NODE_DEFAULT),
                None => {
                    let matches_any =
                        |glob: &Pattern| repo.files().any(|path| any_matches(std::slice::from_ref(glob), path));
                    // To sh, `**` is `*`. It passes on a pattern that matches nothing, and then Node expands it.
                    let by_shell = project
                        .glob(&root, &word.text.replace("**", "*"))
                        .filter(|glob| word.is_unquoted_glob() && matches_any(glob));
                    let glob = by_shell.or_else(|| project.glob(&root, &word.text).filter(matches_any));
                    project.is_guess |= glob.is_none();
                    project.include.extend(glob);
                }
            }
        }
        project
    }

    fn playwright(&self, top: &Project) -> Vec<Project> {
        let members: Vec<_> = items(&top.settings["projects"]).collect();
        let one = |member: &Value| {
            let setting = |key: &str| member.get(key).or(top.settings.get(key)).unwrap_or(&Value::Null);
            let root =
                setting("testDir").as_str().and_then(|folder| top.locate(folder)).unwrap_or_else(|| top.root.clone());
            let (settings, config_files) = (top.settings.clone(), top.config_files.clone());
            let mut project = Project {
                root: top.root.clone(),
                folders: vec![root.clone()],
                settings,
                config_files,
                is_guess: top.is_guess,
                ..Project::default()
            };
            let patterns = |key: &str| {
                let compile = |pattern: &Value| match pattern["regex"].as_str() {
                    Some(regex) => Regex::new(regex).ok().map(Pattern::Regex),
                    None => project.glob("", &format!("**/{}", pattern.as_str()?)),
                };
                setting(key)
                    .as_array()
                    .map_or(std::slice::from_ref(setting(key)), Vec::as_slice)
                    .iter()
                    .filter_map(compile)
                    .collect()
            };
            (project.include, project.exclude) = (patterns("testMatch"), patterns("testIgnore"));
            if project.include.is_empty() {
                project.add_globs(&root, &Value::Null, &PLAYWRIGHT_DEFAULT);
            }
            project
        };
        if members.is_empty() { vec![one(&Value::Null)] } else { members.into_iter().map(one).collect() }
    }

    fn ava(&self, mut project: Project) -> Project {
        let (settings, root) = (project.settings.clone(), project.root.clone());
        let of_typescript = settings
            .get("typescript")
            .map(|own| own.get("extensions").map_or(vec!["ts"], |list| strings(list).collect()));
        let own = strings(&settings["extensions"]).chain(entries(&settings["extensions"]).map(|(ending, _)| ending));
        let endings: Vec<_> = own.chain(of_typescript.into_iter().flatten()).collect();
        let endings = if endings.is_empty() { "js,cjs,mjs".into() } else { endings.join(",") };
        let default = AVA_DEFAULT.map(|glob| format!("{glob}.{{{endings}}}"));
        let has_own = strings(&settings["files"]).any(|glob| !glob.starts_with('!'));
        project.add_globs(&root, &settings["files"], &[]);
        if !has_own {
            project.add_globs(&root, &Value::Null, &default.each_ref().map(String::as_str));
            project.add_exclusion(&root, AVA_HELPERS[1]);
        }
        project.add_exclusion(&root, AVA_HELPERS[0]);
        project.endings = endings.split(',').map(String::from).collect();
        // A configuration that is code can choose in ways that reading does not show.
        let is_computed = |file: &String| self.configs.is_computed(file);
        project.is_guess |= project.config_files.iter().any(is_computed) || self.command.patterns().next().is_some();
        project
    }

    fn bun(&self, folder: &str) -> Project {
        let file = Some(paths::child(folder, "bunfig.toml")).filter(|file| self.configs.repo.has(file));
        let settings = file.as_ref().map(|file| self.configs.repo.read(file).and_then(|text| parse_toml(&text)));
        let is_guess = matches!(settings, Some(None));
        let settings = settings.flatten().unwrap_or_default();
        let mut project = Project {
            root: folder.into(),
            config_files: Vec::from_iter(file),
            is_guess,
            settings,
            ..Project::default()
        };
        let test = project.settings["test"].clone();
        let base = test["root"].as_str().and_then(|root| project.locate(root)).unwrap_or_else(|| folder.into());
        project.add_globs(&base, &Value::Null, &BUN_DEFAULT);
        strings(&test["pathIgnorePatterns"]).chain(["**/.*/*"]).for_each(|glob| project.add_exclusion(folder, glob));
        // Bun has no flag that sets a threshold aside, and a path among its arguments need not match its patterns.
        project.is_guess |= !test["coverageThreshold"].is_null()
            || self.command.has(&["--reporter", "--path-ignore-patterns", "--config", "-c", "--cwd"])
            || self.command.patterns().any(|word| {
                word.is_unquoted_glob()
                    || word.text.starts_with(['.', '/'])
                        && !project.locate(&word.text).is_some_and(|path| self.configs.repo.is_folder(&path))
            });
        project
    }
}
