//! One runner as one script starts it: its tests, and whether reading can be sure of them.

use super::Node;
use super::command::{Command, Runner};
use super::facts::Facts;
use super::projects::Project;
use crate::formats::values::strings;
use crate::repo::{Listing, paths};

/// Flags that have no bearing on which files are tests.
const NEUTRAL_FLAGS: [&str; 14] = [
    "--run",
    "--watch",
    "--watchAll",
    "--coverage",
    "--ci",
    "--verbose",
    "--silent",
    "--passWithNoTests",
    "--runInBand",
    "--forceExit",
    "--exit",
    "--bail",
    "--recursive",
    "--reporter",
];

pub struct Suite {
    pub id: String,
    pub command: Command,
    pub projects: Vec<Project>,
    /// Why reading cannot be sure of its tests.
    pub doubt: Option<String>,
    /// All that its runner collects, sorted, even those that another script runs. `None` if it has to run whole.
    pub files: Option<Vec<String>>,
    /// What the runner says that it loads for every test.
    pub loads: Vec<String>,
}

impl Suite {
    pub fn new(node: &Node, id: String, command: Command, projects: Vec<Project>, listing: Option<&Listing>) -> Self {
        let mut suite = Self { id, command, projects, doubt: None, files: None, loads: Vec::new() };
        let start = paths::child(suite.scope(), "");
        let below = node.sources.range(start.clone()..).take_while(|(path, _)| path.starts_with(&start));
        let read: Vec<_> = below
            .filter(|(path, facts)| super::is_source(path) && suite.collects(path, facts))
            .map(|(path, _)| path.clone())
            .collect();
        suite.doubt = suite.find_doubt(&read);
        suite.files = match listing {
            _ if !suite.can_narrow() => None,
            Some(listing) => listing.tests.clone(),
            None => Some(read),
        };
        suite.loads = listing.map(|listing| listing.loads.clone()).unwrap_or_default();
        suite
    }

    /// The folder that all its tests lie in.
    pub fn scope(&self) -> &str {
        let roots = || self.projects.iter().flat_map(|project| project.folders.iter().chain([&project.root]));
        let keys = ["/test/include", "/testMatch", "/spec", "/files"];
        let settings = self.projects.iter().flat_map(|project| keys.map(|key| project.settings.pointer(key))).flatten();
        let mut patterns = settings.flat_map(strings).chain(self.command.patterns().map(|word| word.text.as_str()));
        let climbs = patterns.any(|pattern| pattern.contains("..") || pattern.starts_with('/'));
        let holds_all = |folder: &&str| !climbs && roots().all(|root| paths::contains(folder, root));
        paths::upwards(&self.command.folder).find(holds_all).unwrap_or_default()
    }

    /// Its command and its configuration, for a look at whether they mention a setting.
    pub fn settings_text(&self) -> String {
        let settings = self.projects.iter().map(|project| project.settings.to_string());
        settings.chain([self.command.text(&Default::default())]).collect()
    }

    /// Whether the runner can be made to run some files and no others.
    pub fn can_narrow(&self) -> bool {
        let (command, is_guess) = (&self.command, self.projects.iter().any(|project| project.is_guess));
        let is_set = |key: &str| self.projects.iter().any(|project| project.settings.get(key).is_some());
        match command.runner {
            _ if command.has(command.runner.flags_for_whole()) => false,
            Runner::Ava if is_set("match") => false,
            Runner::Vitest | Runner::Mocha => true,
            Runner::Jest => !is_set("filter"),
            Runner::Playwright => {
                command.ambiguous.is_none() || command.patterns().next().is_none() && command.has(&["--project"])
            }
            Runner::NodeTest | Runner::Ava | Runner::Bun => command.ambiguous.is_none() && !is_guess,
        }
    }

    fn find_doubt(&self, files: &[String]) -> Option<String> {
        let command = &self.command;
        if !self.can_narrow() {
            let cause = command.ambiguous.as_ref().map_or("its settings choose or judge its files".into(), |word| {
                format!("`{word}` may choose its files")
            });
            return Some(cause);
        }
        if !command.runner.can_list() {
            return None;
        }
        let configured = self.projects.iter().flat_map(|project| &project.config_files).next();
        let is_set = self.projects.iter().any(|project| !project.settings.is_null());
        let argument = command
            .patterns()
            .map(|word| word.raw.as_str())
            .chain(command.flags().map(|(name, _)| name).filter(|name| !NEUTRAL_FLAGS.contains(name)))
            .next();
        // The runners' default patterns have changed from release to release.
        let is_borderline = |file: &&String| {
            file.split('/').any(|part| part.starts_with('.') || matches!(part, "dist" | "cypress"))
                || (command.runner == Runner::Jest && paths::extension(file).starts_with(['c', 'm']))
        };
        match (configured, argument, files.iter().find(is_borderline)) {
            (Some(file), ..) => Some(format!("{file} configures it")),
            _ if is_set => Some("package.json configures it".into()),
            (_, Some(word), _) => Some(format!("`{word}` may choose its files")),
            (.., Some(file)) => Some(format!("its release decides whether {file} is a test")),
            _ => (command.runner == Runner::Playwright).then(|| "only loading its files shows their tests".into()),
        }
    }

    fn collects(&self, path: &str, facts: &Facts) -> bool {
        let command = &self.command;
        let is_declaration = path.contains(".d.") && !path.contains("-d.");
        let is_unfiltered = command.patterns().next().is_none();
        let passes_filter = match command.runner {
            Runner::Vitest | Runner::Jest | Runner::Playwright | Runner::Bun => {
                let is_plain = |filter: &str| {
                    filter.chars().all(|c| c.is_alphanumeric() || "/._-@".contains(c)) && !filter.contains("..")
                };
                let occurs = |filter: &str| {
                    format!("/{path}")
                        .to_lowercase()
                        .contains(&filter.trim_start_matches("./").trim_end_matches('.').to_lowercase())
                };
                is_unfiltered
                    || command.ambiguous.is_some()
                    || command.patterns().any(|word| !is_plain(&word.text) || occurs(&word.text))
            }
            // Whether Node runs TypeScript depends on its version, so the file must show its intent.
            Runner::NodeTest if is_unfiltered && path.ends_with("ts") => facts.imports.contains("node:test"),
            _ => true,
        };
        passes_filter && !is_declaration && self.projects.iter().any(|project| project.collects(path, facts))
    }
}
