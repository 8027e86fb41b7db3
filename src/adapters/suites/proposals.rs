//! Proposes a suite for each well-known runner whose tests a project has.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::json;

use crate::repo::{Repo, paths};

/// `proposals.toml` says what each field means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Runner {
    name: String,
    folders: Vec<String>,
    tests: Vec<String>,
    #[serde(default)]
    helpers: Vec<String>,
    commands: Vec<Command>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Command {
    words: String,
    beside: Option<String>,
    mentions: Option<String>,
}

/// Tables for `tamiz.toml`.
pub fn proposals(repo: &Repo) -> String {
    let table: BTreeMap<String, Vec<Runner>> =
        toml::from_str(include_str!("proposals.toml")).expect("the table of runners is valid");
    let mut text = String::new();
    for runner in table.values().flatten() {
        for (project, tests) in runner.tests_by_project(repo) {
            text += &runner.table(repo, project, &tests);
        }
    }
    text
}

impl Runner {
    /// A project is the folder above the runner's usual one.
    fn tests_by_project<'a>(&self, repo: &'a Repo) -> BTreeMap<&'a str, Vec<&'a str>> {
        let mut projects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let is_test = |path: &&str| paths::has_name(&self.tests, path) && !paths::has_name(&self.helpers, path);
        let is_own = |path: &&str| !paths::is_fixture(path) && !paths::is_vendored(path);
        for path in repo.files().filter(is_test).filter(is_own) {
            let project = self.usual_folder(path).map(paths::parent).or(self.folders.is_empty().then_some(""));
            project.into_iter().for_each(|project| projects.entry(project).or_default().push(path));
        }
        projects
    }

    fn usual_folder<'a>(&self, test: &'a str) -> Option<&'a str> {
        paths::upwards(paths::parent(test)).filter(|folder| paths::has_name(&self.folders, folder)).last()
    }

    fn table(&self, repo: &Repo, project: &str, tests: &[&str]) -> String {
        let folder_of = |test| self.usual_folder(test).unwrap_or(paths::parent(test));
        let folders = BTreeSet::from_iter(tests.iter().map(|test| folder_of(test)));
        let in_folders = |names: &[String], sign: &str| {
            let is_used = |folder, name| repo.below(folder).any(|path| paths::has_name(&[name], path));
            let pairs = folders.iter().flat_map(|folder| names.iter().map(move |name| (*folder, name)));
            let pattern =
                |(folder, name)| format!("{sign}{}", paths::child(&globset::escape(folder), &format!("**/{name}")));
            pairs.filter(|(folder, name)| is_used(folder, *name)).map(pattern).collect::<Vec<_>>()
        };
        let mentions = |word: &str| {
            let mut texts = folders.iter().flat_map(|folder| repo.below(folder)).filter_map(|it| repo.read_unnoted(it));
            texts.any(|text| text.contains(word))
        };
        let fits = |command: &&Command| {
            command.beside.as_ref().is_none_or(|name| repo.has_in(project, name))
                && command.mentions.as_deref().is_none_or(mentions)
        };
        let command = self.commands.iter().find(fits).map_or("", |command| &command.words);
        let command = command.replace("{folder}", folders.first().map_or("", |folder| paths::name(folder)));
        let place = project.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let (name, folder) = match project {
            "" => (self.name.clone(), String::new()),
            _ => (format!("{}-{place}", self.name), format!("folder = {}\n", json!(project))),
        };
        let patterns = json!([in_folders(&self.tests, ""), in_folders(&self.helpers, "!")].concat());
        let patterns = patterns.to_string().replace("\",\"", "\", \"");
        format!("[suites.{name}]\ntests = {patterns}\ncommand = {}\n{folder}\n", json!(command))
    }
}
