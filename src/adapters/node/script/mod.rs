//! A package's script, divided into runners, other scripts and the steps around them.

mod delegation;

use std::collections::BTreeMap;
use std::ops::Range;

use super::command::{Command, measures_coverage, program_name, wrapper_words};
use super::package::Package;
use crate::formats::shell::{self, SimpleCommand, Word};
use crate::formats::values::entries;
use crate::repo::paths;
use delegation::Delegation;

/// Scripts that call each other more deeply than this are left to the package manager.
const DEEPEST_CALL: usize = 8;
/// These only set the scene for the commands after them.
const BUILTINS: [&str; 11] = ["cd", "pushd", "popd", "set", "echo", "exit", "true", ":", "test", "[", "."];

#[derive(Debug, Clone)]
pub struct Script {
    pub name: String,
    text: String,
    parts: Vec<Part>,
}

#[derive(Debug, Clone)]
struct Part {
    range: Range<usize>,
    statement: Range<usize>,
    kind: Kind,
}

#[derive(Debug, Clone)]
enum Kind {
    Action(Action),
    Call(Call),
}

/// Scripts of the same package that run one after another.
#[derive(Debug, Clone)]
struct Call {
    /// The variables and the programs that stand before the package manager.
    wrappers: Vec<Word>,
    /// How far below the package's folder the caller has gone.
    depth: usize,
    scripts: Vec<Script>,
}

#[derive(Debug, Clone)]
pub enum Action {
    Runner(Command),
    /// It runs the test scripts of other packages.
    Delegation(Delegation),
    /// Anything else, with the folder that it runs in.
    Step(Vec<Word>, String),
}

/// What becomes of an action when its script runs.
pub enum Edit {
    Keep,
    Skip,
    Replace(String),
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub packages: &'a BTreeMap<String, Package>,
    pub package: &'a Package,
    /// The scripts that are being read, each with its package's folder, the outermost first.
    pub callers: &'a [(&'a str, &'a str)],
    /// One of them runs under a program that measures coverage.
    pub is_measured: bool,
    /// The variables that they have set. Another package's script runs apart from them, and has to be given these.
    pub variables: &'a [Word],
}

impl<'a> Reader<'a> {
    pub fn new(packages: &'a BTreeMap<String, Package>, package: &'a Package) -> Self {
        Self { packages, package, callers: &[], is_measured: false, variables: &[] }
    }

    /// What `npm run NAME -- ARGUMENTS` does, under `wrappers`.
    pub fn call(self, name: &str, wrappers: &[Word], arguments: &[Word]) -> Option<Script> {
        let kind = Kind::Call(Call { wrappers: wrappers.into(), depth: 0, scripts: self.with_hooks(name, arguments)? });
        Some(Script {
            name: name.into(),
            text: String::new(),
            parts: vec![Part { range: 0..0, statement: 0..0, kind }],
        })
    }

    fn with_hooks(self, name: &str, arguments: &[Word]) -> Option<Vec<Script>> {
        let hook = |start: &str| self.script(&format!("{start}{name}"), &[]).filter(|_| self.package.runs_hooks);
        Some([hook("pre"), Some(self.script(name, arguments)?), hook("post")].into_iter().flatten().collect())
    }

    fn script(self, name: &str, arguments: &[Word]) -> Option<Script> {
        let own = (self.package.folder.as_str(), name);
        let text =
            self.package.script(name).filter(|_| self.callers.len() < DEEPEST_CALL && !self.callers.contains(&own))?;
        let text = arguments.iter().fold(text.to_owned(), |text, word| format!("{text} {}", word.raw));
        Some(Reader { callers: &[self.callers, &[own]].concat(), ..self }.line(name, text))
    }

    /// Reads a line of shell as if it were the script `name`.
    pub fn line(self, name: &str, text: String) -> Script {
        let unparsed = || {
            let words = text.split_whitespace().map(Word::literal).collect();
            let kind = Kind::Action(Action::Step(words, self.package.folder.clone()));
            vec![Part { range: 0..text.len(), statement: 0..text.len(), kind }]
        };
        let read =
            |commands: Vec<SimpleCommand>| commands.into_iter().filter_map(|command| self.part(command)).collect();
        Script {
            name: name.into(),
            parts: shell::commands(&text, &self.package.folder).map_or_else(unparsed, read),
            text,
        }
    }

    fn part(self, command: SimpleCommand) -> Option<Part> {
        let SimpleCommand { words, range, statement, folder, exported } = command;
        let program = words.iter().find(|word| word.assignment().is_none())?;
        if BUILTINS.contains(&program.text.as_str()) && range == statement {
            return None;
        }
        let is_setting = |word: &&Word| word.assignment().is_some() || word.text == "cross-env" || word.text == "env";
        let set = words.iter().take_while(is_setting).filter(|word| word.assignment().is_some());
        let variables: Vec<_> = self.variables.iter().chain(&exported).chain(set).cloned().collect();
        let inner = Reader { variables: &variables, ..self };
        let known = folder.as_ref().and_then(|folder| {
            let delegation = || Delegation::parse(inner, &words, folder).map(Action::Delegation);
            let runner = || {
                Command::parse(&words, folder).map(|command| {
                    Action::Runner(Command { is_measured: command.is_measured || self.is_measured, ..command })
                })
            };
            let is_own = paths::nearest(self.packages, &paths::child(folder, "_"))
                .is_some_and(|(own, _)| own == self.package.folder);
            delegation()
                .map(Kind::Action)
                .or_else(|| inner.called(&words, folder).filter(|_| is_own))
                .or_else(|| runner().map(Kind::Action))
        });
        let step =
            || Kind::Action(Action::Step(words.clone(), folder.clone().unwrap_or_else(|| self.package.folder.clone())));
        Some(Part { kind: known.unwrap_or_else(step), range, statement })
    }

    /// The scripts of this package that the words call.
    fn called(mut self, words: &[Word], folder: &str) -> Option<Kind> {
        let is_caller = |word: &Word| {
            matches!(
                program_name(word),
                "npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all" | "npm-run-all2"
            )
        };
        let by_node = |pair: &[Word]| pair[0].text == "node" && pair[1].text == "--run";
        let at = words.iter().position(is_caller).or_else(|| words.windows(2).position(by_node))?;
        self.is_measured |= words[..at].iter().any(measures_coverage);
        let is_noise = |word: &&Word| matches!(word.text.as_str(), "-s" | "--silent" | "--if-present");
        let rest: Vec<_> = words[at + 1..].iter().filter(|word| !is_noise(word)).cloned().collect();
        let texts: Vec<_> = rest.iter().map(|word| word.text.as_str()).collect();
        let scripts = match (program_name(&words[at]), &texts[..]) {
            ("node", ["--run", name, ..]) => vec![self.script(name, after_dashes(&rest[2..]))?],
            ("npm", ["run" | "run-script", name, ..]) => self.with_hooks(name, npm_arguments(&rest[2..])?)?,
            ("npm", ["test" | "t", ..]) => self.with_hooks("test", npm_arguments(&rest[1..])?)?,
            ("pnpm" | "yarn" | "bun", ["run", name, ..]) => self.with_hooks(name, after_dashes(&rest[2..]))?,
            ("npm", _) | ("bun", ["test", ..]) => return None,
            ("pnpm" | "yarn" | "bun", [name, ..]) => self.with_hooks(name, after_dashes(&rest[1..]))?,
            _ => self.in_turn(&texts)?,
        };
        let depth = paths::within(&self.package.folder, folder)?.split('/').filter(|step| !step.is_empty()).count();
        Some(Kind::Call(Call { wrappers: words[..at].into(), depth, scripts }))
    }

    /// The scripts that npm-run-all's arguments name. With any other flag, such as `--race`, it has to run them itself.
    fn in_turn(self, arguments: &[&str]) -> Option<Vec<Script>> {
        let is_order =
            |word: &&&str| matches!(**word, "--serial" | "--sequential" | "-p" | "--parallel" | "-l" | "--print-label");
        let mut scripts = Vec::new();
        for pattern in arguments.iter().filter(|word| !is_order(word)) {
            let glob = paths::glob(&pattern.replace(':', "/"))?;
            let names = entries(&self.package.manifest["scripts"]).map(|(name, _)| name);
            let named: Vec<_> = names.filter(|name| glob.is_match(name.replace(':', "/"))).collect();
            named.first()?;
            for name in named {
                scripts.extend(self.with_hooks(name, &[])?);
            }
        }
        Some(scripts).filter(|scripts| !scripts.is_empty())
    }
}

fn after_dashes(words: &[Word]) -> &[Word] {
    words.split_first().filter(|(first, _)| first.text == "--").map_or(words, |(_, rest)| rest)
}

/// npm keeps the flags before `--` for itself, and one of them may change what it runs.
fn npm_arguments(words: &[Word]) -> Option<&[Word]> {
    words.first().is_none_or(|first| first.text == "--" || !first.text.starts_with('-')).then(|| after_dashes(words))
}

impl Script {
    /// In the order of the text, those of called scripts too.
    pub fn actions(&self) -> Vec<&Action> {
        let of_part = |part| match part {
            &Part { kind: Kind::Action(ref action), .. } => vec![action],
            Part { kind: Kind::Call(call), .. } => call.scripts.iter().flat_map(Self::actions).collect(),
        };
        self.parts.iter().flat_map(of_part).collect()
    }

    /// Whether it does nothing but fail, like the placeholder that `npm init` writes.
    pub fn only_fails(&self) -> bool {
        let calls_one =
            |part: &Part| matches!(&part.kind, Kind::Call(call) if call.scripts.iter().any(Self::only_fails));
        self.actions().is_empty() && (self.text.trim_end().ends_with("exit 1") || self.parts.iter().any(calls_one))
    }

    pub fn runners(&self) -> impl Iterator<Item = &Command> {
        self.actions()
            .into_iter()
            .filter_map(|action| if let Action::Runner(command) = action { Some(command) } else { None })
    }

    pub fn delegations(&self) -> impl Iterator<Item = &Delegation> {
        self.actions()
            .into_iter()
            .filter_map(|action| if let Action::Delegation(it) = action { Some(it) } else { None })
    }

    pub fn steps(&self) -> impl Iterator<Item = (&[Word], &str)> {
        self.actions().into_iter().filter_map(Action::as_step)
    }

    /// The script as shell text that starts in the package's folder. `edits` has one for each action.
    pub fn text(&self, edits: &mut impl Iterator<Item = Edit>, without_thresholds: bool) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for part in &self.parts {
            let (range, new) = match &part.kind {
                Kind::Action(_) => match edits.next() {
                    Some(Edit::Skip) => (&part.statement, ":".into()),
                    Some(Edit::Replace(new)) => (&part.range, new),
                    Some(Edit::Keep) | None => continue,
                },
                Kind::Call(call) => (&part.range, call.text(edits, without_thresholds)),
            };
            text.extend([&self.text[done..range.start], &new]);
            done = range.end;
        }
        text + &self.text[done..]
    }
}

impl Call {
    fn text(&self, edits: &mut impl Iterator<Item = Edit>, without_thresholds: bool) -> String {
        let in_subshell = |script: &Script| {
            let text = script.text(edits, without_thresholds);
            // A comment would swallow the closing bracket.
            let end = if text.contains('#') { "\n" } else { "" };
            format!("(export npm_lifecycle_event={}; {text}{end})", shell_words::quote(&script.name))
        };
        let all = self.scripts.iter().map(in_subshell).collect::<Vec<_>>().join(" && ");
        let all = if self.depth == 0 { all } else { format!("cd {} && {all}", "../".repeat(self.depth)) };
        match &self.wrappers[..] {
            [] if self.depth == 0 && self.scripts.len() == 1 => all,
            [] => format!("( {all} )"),
            // Without `env`, a wrapper would take `sh` for the value of its last flag, and `-c` for a flag of its own.
            wrappers => format!(
                "{} env sh -c {}",
                wrapper_words(wrappers, without_thresholds).join(" "),
                shell_words::quote(&all)
            ),
        }
    }
}

impl Action {
    pub fn as_step(&self) -> Option<(&[Word], &str)> {
        if let Self::Step(words, folder) = self { Some((words, folder)) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(scripts: serde_json::Value) -> Script {
        let package = Package { manifest: json!({"scripts": scripts}), runs_hooks: true, ..Package::default() };
        let packages = BTreeMap::from([(String::new(), package)]);
        Reader::new(&packages, &packages[""]).call("test", &[], &[]).unwrap()
    }

    fn run(script: &Script, edits: Vec<Edit>) -> String {
        let output =
            std::process::Command::new("sh").args(["-c", &script.text(&mut edits.into_iter(), false)]).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    #[test]
    fn hooks_calls_and_arguments_keep_their_order_when_a_runner_is_replaced() {
        let script = read(json!({
            "pretest": "printf 'pre '", "posttest": "printf post", "lint": "printf \"$npm_lifecycle_event \"",
            "test": "npm run -s lint&&WHO='it'\\''s' npm run unit",
            "unit": "npm run inner -- --ci | cat", "inner": "jest",
        }));
        assert!(script.runners().all(|command| command.has(&["--ci"])) && script.runners().count() == 1);
        let edits = |runner| vec![Edit::Keep, Edit::Keep, runner, Edit::Keep];
        assert_eq!(run(&script, edits(Edit::Replace("printf \"$WHO \"".into()))), "pre lint it's post");
        assert_eq!(run(&script, edits(Edit::Skip)), "pre lint post");
        assert_eq!(
            run(&script, edits(Edit::Replace("exit 1".into()))),
            "pre lint post",
            "a pipeline ends as its last part"
        );
    }

    #[test]
    fn a_script_that_calls_itself_is_left_to_the_package_manager() {
        assert_eq!(read(json!({"test": "npm test"})).steps().count(), 1);
    }

    #[test]
    fn the_placeholder_of_a_new_package_does_nothing() {
        assert!(read(json!({"test": "echo \"Error: no test specified\" && exit 1"})).actions().is_empty());
    }
}
