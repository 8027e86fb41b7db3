//! Reads which runners a package's test script starts, and how.

use std::collections::BTreeMap;

use super::package::Package;
use crate::adapters::shared::paths;

/// Flags whose value may be the next word, which is then no test pattern.
const TAKE_A_VALUE: [&str; 40] = [
    "-c",
    "--config",
    "-r",
    "--require",
    "--import",
    "--loader",
    "--experimental-loader",
    "-R",
    "--reporter",
    "--reporters",
    "-t",
    "--timeout",
    "--testTimeout",
    "-u",
    "--ui",
    "-g",
    "--grep",
    "--file",
    "--ignore",
    "--exclude",
    "--extension",
    "--environment",
    "--env",
    "--project",
    "--root",
    "--rootDir",
    "--dir",
    "--mode",
    "--pool",
    "--maxWorkers",
    "--retries",
    "--slow",
    "-s",
    "--test-reporter",
    "--test-reporter-destination",
    "--conditions",
    "--env-file",
    "--selectProjects",
    "--test-concurrency",
    "--test-timeout",
];
/// Flags for watching, coverage and reporting, which a partial run under tamiz must not inherit.
const NOT_INHERITED: [&str; 13] = [
    "--watch",
    "--watchAll",
    "--run",
    "--coverage",
    "--collectCoverage",
    "-R",
    "--reporter",
    "--reporters",
    "--json",
    "--outputFile",
    "--test",
    "--test-reporter",
    "--test-reporter-destination",
];
const DELEGATING: [&str; 12] = [
    "turbo",
    "nx",
    "lerna",
    "moon",
    "wireit",
    "-r",
    "--recursive",
    "--workspaces",
    "-ws",
    "--filter",
    "workspaces",
    "--workspace",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Runner {
    Vitest,
    Jest,
    Mocha,
    NodeTest,
    /// Any other: the test script is run as it stands.
    #[default]
    Script,
}

#[derive(Debug, Clone, Default)]
pub struct Command {
    pub runner: Runner,
    /// The runner's own program: `tsx` where that stands in for `node`.
    pub program: String,
    pub env: BTreeMap<String, String>,
    pub flags: Vec<(String, Option<String>)>,
    pub patterns: Vec<String>,
}

impl Command {
    pub fn plain(runner: Runner, program: &str) -> Self {
        Self { runner, program: program.into(), ..Self::default() }
    }

    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(|(name, _)| names.contains(&name.as_str())).filter_map(|(_, value)| value.as_deref())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.flags.iter().any(|(name, _)| names.contains(&name.as_str()))
    }

    fn parse(words: &[String]) -> Option<Self> {
        let runner_of = |word: &String| match paths::stem(word) {
            _ if word.starts_with('-')
                || word.contains('=')
                || (word.contains('.') && !word.contains("node_modules")) =>
            {
                None
            }
            "vitest" => Some((Runner::Vitest, "vitest")),
            "jest" => Some((Runner::Jest, "jest")),
            "mocha" | "_mocha" => Some((Runner::Mocha, "mocha")),
            "node" if words.iter().any(|word| word == "--test") => Some((Runner::NodeTest, "node")),
            "tsx" if words.iter().any(|word| word == "--test") => Some((Runner::NodeTest, "tsx")),
            _ => None,
        };
        let (at, (runner, program)) = words.iter().enumerate().find_map(|(at, word)| Some((at, runner_of(word)?)))?;
        let mut command = Self::plain(runner, program);
        let (before, after) = (&words[..at], &words[at + 1..]);
        let assignments = before.iter().filter(|word| !word.starts_with('-')).filter_map(|word| word.split_once('='));
        command.env = assignments.map(|(name, value)| (name.into(), value.into())).collect();
        if let Some(node) = before.iter().position(|word| word == "node") {
            command.env.insert("NODE_OPTIONS".into(), before[node + 1..].join(" "));
        }
        let mut rest = after.iter().filter(|word| *word != "--");
        while let Some(word) = rest.next() {
            if !word.starts_with('-') {
                command.patterns.extend(
                    (runner != Runner::Vitest || !matches!(word.as_str(), "run" | "watch" | "dev"))
                        .then(|| word.clone()),
                );
                continue;
            }
            let (name, value) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value.to_owned())));
            let takes_value =
                TAKE_A_VALUE.contains(&name) && (runner == Runner::Mocha || !matches!(name, "-u" | "--ui"));
            let value =
                value.or_else(|| rest.clone().next().filter(|_| takes_value).and_then(|_| rest.next().cloned()));
            if !NOT_INHERITED.contains(&name.split('.').next().unwrap_or(name)) {
                command.flags.push((name.into(), value));
            }
        }
        Some(command)
    }
}

pub struct TestScript {
    pub commands: Vec<Command>,
    /// It runs something of its own, and does not merely pass on to other packages.
    pub does_work: bool,
    pub checks_types: bool,
}

pub fn test_script(package: &Package) -> TestScript {
    let mut steps = Vec::new();
    expand(package, if package.script("test").is_some() { "test" } else { "test:unit" }, &mut Vec::new(), &mut steps);
    let is_idle = |words: &Vec<String>| {
        let is_manager =
            matches!(words[0].as_str(), "npm" | "pnpm" | "yarn" | "npx" | "turbo" | "nx" | "lerna" | "moon" | "wireit");
        matches!(words[0].as_str(), "echo" | "exit" | "true" | ":")
            || (is_manager && words.iter().any(|word| DELEGATING.contains(&word.split('=').next().unwrap_or(word))))
    };
    let changes_folder = steps.iter().any(|words| words[0] == "cd");
    steps.retain(|words| !is_idle(words));
    TestScript {
        commands: steps.iter().filter(|_| !changes_folder).filter_map(|words| Command::parse(words)).collect(),
        does_work: !steps.is_empty() && package.script("test").is_some(),
        checks_types: steps
            .iter()
            .flatten()
            .any(|word| word.starts_with("ts-node") && !word.contains("transpile-only")),
    }
}

/// The commands of a script, with the package's other scripts that it calls put in their place.
pub fn expand<'a>(package: &'a Package, name: &str, seen: &mut Vec<String>, steps: &mut Vec<Vec<String>>) {
    let Some(script) = package.script(name).filter(|_| !seen.iter().any(|known| known == name)) else { return };
    seen.push(name.into());
    let words = shell_words::split(script).unwrap_or_else(|_| script.split_whitespace().map(String::from).collect());
    for step in
        words.split(|word| matches!(word.as_str(), "&&" | "||" | ";" | "|" | "&")).filter(|step| !step.is_empty())
    {
        let is_runner = step
            .iter()
            .any(|word| matches!(word.as_str(), "npm" | "pnpm" | "yarn" | "run-s" | "run-p" | "npm-run-all"))
            || step.contains(&"--run".into()) && step[0] == "node";
        let names = |script: &&'a str| {
            step[1..].iter().any(|word| {
                word == script
                    || word.strip_suffix('*').is_some_and(|start| start.ends_with(':') && script.starts_with(start))
            })
        };
        let called: Vec<_> = package.manifest["scripts"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
            .filter(names)
            .filter(|script| *script != name)
            .collect();
        if is_runner && !called.is_empty() && !step.iter().any(|word| DELEGATING.contains(&word.as_str())) {
            called.into_iter().for_each(|script| expand(package, script, seen, steps));
        } else {
            steps.push(step.to_vec());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(scripts: serde_json::Value) -> TestScript {
        test_script(&Package { folder: String::new(), manifest: serde_json::json!({"scripts": scripts}) })
    }

    #[test]
    fn follows_scripts_to_their_runner() {
        let script = read(serde_json::json!({
            "test": "npm run lint && npm run unit", "lint": "eslint .",
            "unit": "cross-env TZ=UTC c8 mocha -r tsx --reporter dot --exit 'spec/**/*.ts'",
        }));
        let [command] = &script.commands[..] else { panic!("{:?}", script.commands) };
        assert_eq!((command.runner, command.env["TZ"].as_str()), (Runner::Mocha, "UTC"));
        assert_eq!(command.flags, [("-r".into(), Some("tsx".into())), ("--exit".into(), None)]);
        assert_eq!(command.patterns, ["spec/**/*.ts"]);
    }

    #[test]
    fn a_script_that_only_delegates_is_no_test() {
        for test in ["pnpm -r test", "turbo run test", "echo \"Error: no test specified\" && exit 1"] {
            assert!(!read(serde_json::json!({"test": test})).does_work, "{test}");
        }
    }
}
