//! The command that starts a test runner: what can be read of its arguments, and its text with some of them changed.

use crate::formats::shell::Word;
use crate::repo::paths;

/// Programs that start the command which follows their own arguments.
const WRAPPERS: [&str; 20] = [
    "cross-env",
    "env",
    "env-cmd",
    "dotenv",
    "dotenvx",
    "c8",
    "nyc",
    "npx",
    "pnpx",
    "bunx",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "node",
    "tsx",
    "xvfb-run",
    "xvfb-maybe",
    "time",
    "exec",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Vitest,
    Jest,
    Mocha,
    NodeTest,
    Playwright,
    Ava,
    Bun,
}

impl Runner {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Mocha => "mocha",
            Self::NodeTest => "node --test",
            Self::Playwright => "playwright",
            Self::Ava => "ava",
            Self::Bun => "bun test",
        }
    }

    pub fn can_list(self) -> bool {
        matches!(self, Self::Vitest | Self::Jest | Self::Mocha | Self::Playwright)
    }

    /// The flags whose effect on one file depends on the others, or on git, so that a part cannot stand for the whole.
    pub fn flags_for_whole(self) -> &'static [&'static str] {
        match self {
            Self::Vitest => &["--shard", "--changed"],
            // Jest takes one filter, so its own leaves no room for tamiz's.
            Self::Jest => &["--shard", "--filter", "-o", "--onlyChanged", "--changedSince", "--lastCommit"],
            Self::Mocha => &[],
            Self::NodeTest => &["--test-shard"],
            Self::Playwright => &["--shard", "--only-changed"],
            // These two fail if no title matches.
            Self::Ava => &["-m", "--match"],
            Self::Bun => &["-t", "--test-name-pattern"],
        }
    }

    /// The flags that take the next word, and those that do not. After any other, a word may be either.
    fn flags(self) -> (&'static str, &'static str) {
        match self {
            Self::Vitest => (
                "-c --config -r --root --dir --project --exclude --reporter --outputFile --environment --mode --pool -t",
                "--run --watch -w --ui --coverage --typecheck --globals --passWithNoTests",
            ),
            Self::Jest => (
                "-c --config --rootDir -w --maxWorkers --env --outputFile --filter --coverageThreshold -t",
                "--ci --coverage --watch --watchAll -i --runInBand --verbose --silent --forceExit --passWithNoTests --json",
            ),
            Self::Mocha => (
                "--config -r --require --import --loader --file --spec --ignore --exclude --extension -R --reporter -t \
                 --timeout -u --ui -g --grep -s --slow --retries",
                "--recursive --exit -b --bail --watch -w --check-leaks -p --parallel --forbid-only",
            ),
            Self::NodeTest => (
                "-r --require --import --loader --experimental-loader -C --conditions --env-file --tsconfig \
                 --test-reporter --test-reporter-destination --test-concurrency --test-timeout --test-name-pattern \
                 --test-skip-pattern --test-coverage-include --test-coverage-exclude --test-coverage-lines \
                 --test-coverage-branches --test-coverage-functions",
                "--test --watch --test-only --test-force-exit --experimental-test-coverage --experimental-strip-types \
                 --experimental-transform-types --experimental-vm-modules --experimental-test-module-mocks \
                 --enable-source-maps --no-warnings --expose-gc",
            ),
            Self::Playwright => (
                "-c --config -g --grep --grep-invert -j --workers --reporter --retries --timeout --trace --output \
                 --max-failures --browser",
                "--forbid-only --fully-parallel --headed --ui --quiet -x --pass-with-no-tests",
            ),
            Self::Ava => (
                "--config -c --concurrency -m --match -T --timeout --node-arguments",
                "-v --verbose -s --serial --fail-fast -t --tap -w --watch --no-worker-threads",
            ),
            Self::Bun => (
                "-r --preload --timeout -t --test-name-pattern --rerun-each --env-file --reporter --reporter-outfile",
                "--coverage --watch --bail --todo --only --concurrent --randomize",
            ),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Argument {
    Flag { name: String, value: Option<String>, raw: String },
    Pattern(Word),
}

#[derive(Debug, Clone)]
pub struct Command {
    pub runner: Runner,
    /// Where it runs.
    pub folder: String,
    /// The variables that it sets, and the programs that it is started through, with their arguments.
    pub wrappers: Vec<Word>,
    /// The runner's own program, and its subcommand.
    pub program: Vec<Word>,
    pub arguments: Vec<Argument>,
    /// A word that may or may not choose files.
    pub ambiguous: Option<String>,
    /// It runs under a program that measures coverage.
    pub is_measured: bool,
}

/// What tamiz changes in a command.
#[derive(Default)]
pub struct Amendment {
    pub env: Vec<(String, String)>,
    /// Goes before what the command itself puts in `NODE_OPTIONS`.
    pub node_options: Option<String>,
    /// A wrapper that measures coverage is not to judge it.
    pub without_thresholds: bool,
    /// The flags to leave out. A name also covers those that go on after a dot.
    pub without: Vec<&'static str>,
    /// These take the place of its patterns.
    pub files: Option<Vec<String>>,
    pub flags: Vec<String>,
}

impl Command {
    pub fn parse(words: &[Word], folder: &str) -> Option<Self> {
        let first = words.iter().position(|word| word.assignment().is_none())?;
        let is_wrapped = WRAPPERS.contains(&program_name(&words[first]));
        // A wrapper's flag may take a runner's name as its value, but `--` and a flag with `=` take none.
        let may_start = |at: &usize| {
            *at == first
                || (is_wrapped
                    && !matches!(words[at - 1].text.as_str(), "-r" | "--require" | "-x" | "-p" | "--package" | "run"))
        };
        let (at, (runner, length)) =
            (first..words.len()).filter(may_start).find_map(|at| Some((at, runner_at(&words[at..])?)))?;
        let mut command = Self {
            runner,
            folder: folder.into(),
            wrappers: words[..at].into(),
            program: words[at..at + length].into(),
            arguments: Vec::new(),
            ambiguous: None,
            is_measured: words[..at].iter().any(measures_coverage),
        };
        command.read_arguments(&words[at + length..]);
        Some(command)
    }

    fn read_arguments(&mut self, words: &[Word]) {
        let (valued, bare) = self.runner.flags();
        let is_among = |flags: &str, name: &str| flags.split(' ').any(|flag| flag == name);
        let mut rest = words.iter().peekable();
        while let Some(word) = rest.next() {
            if word.text == "--" || (word.is_computed && !word.text.starts_with('-')) {
                self.ambiguous.get_or_insert_with(|| word.raw.clone());
            }
            if !word.text.starts_with('-') {
                self.arguments.push(Argument::Pattern(word.clone()));
                continue;
            }
            let (name, mut value) =
                word.text.split_once('=').map_or((&*word.text, None), |(name, value)| (name, Some(value)));
            let mut raw = word.raw.clone();
            let is_switch = is_among(bare, name) || name.starts_with("--no-");
            let is_value = |next: &&Word| match next.text.as_str() {
                "true" | "false" => true,
                text => !is_switch && !text.starts_with('-'),
            };
            if let Some(next) = rest.next_if(|next| value.is_none() && is_value(next)) {
                if !is_switch && !is_among(valued, name) {
                    self.ambiguous.get_or_insert_with(|| next.raw.clone());
                }
                (value, raw) = (Some(next.text.as_str()), format!("{raw} {}", next.raw));
            }
            self.arguments.push(Argument::Flag { name: name.into(), value: value.map(String::from), raw });
        }
    }

    pub fn flags(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Flag { name, value, .. } => Some((name.as_str(), value.as_deref())),
            Argument::Pattern(_) => None,
        })
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Word> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Pattern(word) => Some(word),
            Argument::Flag { .. } => None,
        })
    }

    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.flags().filter(|(name, _)| names.contains(name)).filter_map(|(_, value)| value)
    }

    /// The flag's value as the script has it, quotes and all.
    pub fn raw_value(&self, flag: &str) -> Option<&str> {
        self.arguments.iter().find_map(|argument| match argument {
            Argument::Flag { name, raw, .. } if name == flag => raw.strip_prefix(flag)?.get(1..),
            _ => None,
        })
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.flags().any(|(name, _)| names.contains(&name))
    }

    pub fn is_wrapped_by(&self, programs: &[&str]) -> bool {
        self.wrappers.iter().any(|word| programs.contains(&program_name(word)))
    }

    pub fn text(&self, amendment: &Amendment) -> String {
        let quoted =
            |words: &[String]| words.iter().map(|word| shell_words::quote(word).into_owned()).collect::<Vec<_>>();
        let set = |(name, value): &(String, String)| format!("{name}={}", shell_words::quote(value));
        let mut words: Vec<_> = amendment.env.iter().map(set).collect();
        let options = amendment
            .node_options
            .as_ref()
            .map(|options| format!("NODE_OPTIONS={}", shell_words::quote(&format!("{options} "))));
        words.extend(options.iter().map(|options| format!("{options}\"$NODE_OPTIONS\"")));
        let with_options = |word: String| match (&options, word.strip_prefix("NODE_OPTIONS=")) {
            (Some(options), Some(own)) => format!("{options}{own}"),
            _ => word,
        };
        words.extend(wrapper_words(&self.wrappers, amendment.without_thresholds).into_iter().map(with_options));
        words.extend(self.program.iter().map(|word| word.raw.clone()));
        let is_kept = |name: &str| !amendment.without.contains(&name.split('.').next().unwrap_or(name));
        let own = self.arguments.iter().filter_map(|argument| match argument {
            Argument::Flag { name, raw, .. } => is_kept(name).then(|| raw.clone()),
            Argument::Pattern(word) => amendment.files.is_none().then(|| word.raw.clone()),
        });
        let mut own: Vec<_> = own.collect();
        let (flags, files) = (quoted(&amendment.flags), quoted(amendment.files.as_deref().unwrap_or_default()));
        // Node's flags must precede the files. Elsewhere a flag that takes a list would swallow files that follow it.
        if self.runner == Runner::NodeTest {
            return [words, flags, own, files].concat().join(" ");
        }
        let after_dashes =
            own.split_off(own.iter().position(|word| word == "--" || word.starts_with("-- ")).unwrap_or(own.len()));
        [words, files, own, flags, after_dashes].concat().join(" ")
    }
}

pub fn measures_coverage(word: &Word) -> bool {
    matches!(program_name(word), "c8" | "nyc")
}

pub fn wrapper_words(wrappers: &[Word], without_thresholds: bool) -> Vec<String> {
    let is_threshold =
        |word: &&Word| without_thresholds && (word.text == "--100" || word.text.starts_with("--check-coverage"));
    let with_flags = |word: &Word| {
        let flags = ["--check-coverage=false", "--100=false"]
            .into_iter()
            .filter(|_| without_thresholds && measures_coverage(word));
        [word.raw.clone()].into_iter().chain(flags.map(String::from)).collect::<Vec<_>>()
    };
    wrappers.iter().filter(|word| !is_threshold(word)).flat_map(with_flags).collect()
}

/// The program that a word starts, also by a path such as `node_modules/jest/bin/jest.js`.
pub fn program_name(word: &Word) -> &str {
    if word.text.contains("node_modules/") || word.text.starts_with('/') { paths::stem(&word.text) } else { &word.text }
}

/// The runner that the words begin with, and how many of them name it.
fn runner_at(words: &[Word]) -> Option<(Runner, usize)> {
    let next = words.get(1).map_or("", |word| &word.text);
    match (program_name(&words[0]), next) {
        ("vitest", "bench" | "list" | "related" | "typecheck" | "init") => None,
        ("vitest", "run" | "watch" | "dev") => Some((Runner::Vitest, 2)),
        ("vitest", _) => Some((Runner::Vitest, 1)),
        ("jest", _) => Some((Runner::Jest, 1)),
        ("mocha" | "_mocha", _) => Some((Runner::Mocha, 1)),
        ("playwright", "test") => Some((Runner::Playwright, 2)),
        ("ava", "debug" | "reset-cache") => None,
        ("ava", _) => Some((Runner::Ava, 1)),
        ("bun", "test") => Some((Runner::Bun, 2)),
        ("node" | "tsx", _) if words.iter().any(|word| word.text == "--test") => Some((Runner::NodeTest, 1)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::shell;

    fn parse(text: &str) -> Option<Command> {
        Command::parse(&shell::commands(text, "").unwrap()[0].words, "")
    }

    #[test]
    fn keeps_wrappers_flags_and_quoting() {
        let text = "TZ=\"$ZONE\" c8 --100 mocha -r tsx --reporter dot --exit 'spec/**/*.ts'";
        let command = parse(text).unwrap();
        assert_eq!(command.text(&Amendment::default()), text);
        assert_eq!(Vec::from_iter(command.values(&["-r"])), ["tsx"]);
        assert_eq!(Vec::from_iter(command.patterns().map(|word| &word.text)), ["spec/**/*.ts"]);
        assert_eq!(command.ambiguous, None);
    }

    #[test]
    fn a_word_after_an_unknown_flag_is_ambiguous() {
        assert_eq!(parse("vitest run --retry 1").unwrap().ambiguous.as_deref(), Some("1"));
        assert_eq!(parse("node --test $FILES").unwrap().ambiguous.as_deref(), Some("$FILES"));
    }

    #[test]
    fn a_switch_is_dropped_with_its_value() {
        let amendment = Amendment { without: vec!["--watch"], ..Amendment::default() };
        assert_eq!(parse("vitest --watch false src").unwrap().text(&amendment), "vitest src");
    }

    #[test]
    fn a_runners_name_among_another_programs_arguments_starts_nothing() {
        for text in ["eslint src jest", "rimraf vitest", "playwright install", "vitest bench", "npm run jest"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
