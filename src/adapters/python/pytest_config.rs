//! pytest's own settings, from whichever file holds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{Glob, GlobMatcher};
use serde_json::{Value, json};

use crate::formats::values::{parse_toml, strings};
use crate::repo::{Repo, paths};

/// In pytest's order of precedence.
pub const FILE_NAMES: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
const DEFAULT_SKIPPED: [&str; 9] = ["*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}"];
/// The starts of the options that leave the list of files alone, or whose effect on it is read here.
const KNOWN_OPTIONS: [&str; 21] = [
    "--basetemp",
    "--capture",
    "--color",
    "--cov",
    "--disable-",
    "--dist",
    "--ds",
    "--durations",
    "--ignore",
    "--import-mode",
    "--junit",
    "--log-",
    "--maxfail",
    "--no-",
    "--numprocesses",
    "--quiet",
    "--reuse-db",
    "--show",
    "--strict",
    "--tb",
    "--verbose",
];
/// The same for options of one letter, and those of them that take a value.
const KNOWN_FLAGS: [char; 5] = ['l', 'q', 's', 'v', 'x'];
const KNOWN_WITH_VALUE: [char; 5] = ['W', 'k', 'm', 'n', 'r'];

pub struct PytestConfig {
    pub file: String,
    pub addopts: Vec<String>,
    /// Paths and globs relative to the root. Empty means the whole folder.
    testpaths: Vec<Arc<GlobMatcher>>,
    python_files: Vec<NamePattern>,
    skipped_folders: Vec<NamePattern>,
    ignored: Vec<GlobMatcher>,
    pub doctest_files: Vec<NamePattern>,
    pub doctest_modules: bool,
    pub has_own_doctest_files: bool,
    pub pythonpath: Vec<String>,
    /// Modules that pytest imports for the whole session.
    pub plugins: Vec<String>,
    pub names_django_settings: bool,
    /// It gives tests fixtures, or makes tests of functions that are not named like them.
    pub may_ask_for_fixtures: bool,
}

/// Matches a name or, if it has a `/`, the end of a path, as pytest's patterns do.
pub struct NamePattern(GlobMatcher, bool);

impl NamePattern {
    fn all<S: AsRef<str>>(patterns: &[S]) -> Vec<Self> {
        let compile = |pattern: &S| {
            let (pattern, is_path) =
                (pattern.as_ref().replace('{', "[{]").replace('}', "[}]"), pattern.as_ref().contains('/'));
            let pattern =
                if is_path { format!("*/{}", pattern.trim_start_matches("./").trim_end_matches('/')) } else { pattern };
            Some(Self(Glob::new(&pattern).ok()?.compile_matcher(), is_path))
        };
        patterns.iter().filter_map(compile).collect()
    }

    pub fn any(patterns: &[Self], path: &str) -> bool {
        patterns.iter().any(
            |Self(glob, is_path)| {
                if *is_path { glob.is_match(format!("/{path}")) } else { glob.is_match(paths::name(path)) }
            },
        )
    }
}

/// The configurations by folder, and for each folder the file at which pytest would stop with an error.
pub fn find_all(repo: &Repo) -> (BTreeMap<String, PytestConfig>, BTreeMap<String, String>) {
    let (mut configs, mut unparsed) = (BTreeMap::new(), BTreeMap::new());
    for name in FILE_NAMES {
        for path in repo.manifests(name) {
            let folder = paths::parent(path);
            let Some(text) = repo.read(path).filter(|_| !configs.contains_key(folder)) else { continue };
            // A template for new projects is not meant to parse.
            let is_template =
                !folder.is_empty() && [path, &text].iter().any(|it| it.contains("{{") || it.contains("{%"));
            if !is_template && !parses(name, &text) {
                unparsed.entry(folder.to_owned()).or_insert_with(|| path.to_owned());
            }
            if let Some(settings) = settings(name, &text) {
                configs.insert(folder.to_owned(), PytestConfig::new(repo, path, &settings));
            }
        }
    }
    (configs, unparsed)
}

fn parses(name: &str, text: &str) -> bool {
    let is_sound = |line: &str| {
        line.is_empty()
            || line.starts_with([' ', '\t', '#', ';', '['])
            || line.find(['=', ':']).is_some_and(|at| at > 0)
    };
    if name.ends_with(".toml") { parse_toml(text).is_some() } else { text.lines().all(is_sound) }
}

/// Each value that a command line gives an option, as `--name value`, `--name=value` or `-nvalue`.
pub fn values_of<'a>(words: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(at, word)| {
        names.iter().find_map(|name| match word.strip_prefix(name)? {
            "" => words.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('=').or((name.len() == 2).then_some(rest)),
        })
    })
}

fn settings(name: &str, text: &str) -> Option<Value> {
    let section = match name {
        "pyproject.toml" => {
            let table = parse_toml(text)?["tool"]["pytest"].clone();
            table.get("ini_options").cloned().unwrap_or(table)
        }
        "tox.ini" => parse_ini(text)["pytest"].clone(),
        "setup.cfg" => parse_ini(text)["tool:pytest"].clone(),
        // These count even when they are empty.
        _ if name.ends_with(".toml") => return Some(parse_toml(text)?["pytest"].clone()),
        _ => return Some(parse_ini(text)["pytest"].clone()),
    };
    section.is_object().then_some(section)
}

/// Sections of keys, in which an indented line continues the value above it.
pub fn parse_ini(text: &str) -> Value {
    let mut sections: BTreeMap<&str, BTreeMap<&str, String>> = BTreeMap::new();
    let (mut section, mut key) = ("", "");
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';'])) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name;
            sections.entry(section).or_default();
            continue;
        }
        let value = match line.split_once(['=', ':']) {
            Some((name, value)) if !line.starts_with([' ', '\t']) => {
                key = name.trim();
                value
            }
            _ => line,
        };
        let so_far = sections.entry(section).or_default().entry(key).or_default();
        *so_far = format!("{so_far}\n{}", value.trim()).trim().into();
    }
    json!(sections)
}

impl PytestConfig {
    pub fn new(repo: &Repo, file: &str, settings: &Value) -> Self {
        let folder = paths::parent(file);
        let list = |key: &str| match &settings[key] {
            Value::String(line) => {
                shell_words::split(line).unwrap_or_else(|_| line.split_whitespace().map(String::from).collect())
            }
            array => strings(array).map(String::from).collect::<Vec<_>>(),
        };
        let or_default = |key: &str, default: &[&str]| {
            if settings[key].is_null() { NamePattern::all(default) } else { NamePattern::all(&list(key)) }
        };
        let addopts = list("addopts");
        let option = |names: &'static [&str]| -> Vec<&str> { values_of(&addopts, names).collect() };
        let rooted = |pattern: &str| paths::join(&globset::escape(folder), pattern);
        let exists =
            |pattern: &String| pattern.contains(['*', '?', '[']) || repo.has(pattern) || repo.is_folder(pattern);
        let mut testpaths: Vec<_> = list("testpaths").iter().filter_map(|path| rooted(path)).filter(exists).collect();
        if !testpaths.is_empty() {
            // Paths among the options replace `testpaths`; they cannot be told from option values, so both count.
            let bare = addopts.windows(2).filter(|pair| {
                !pair[1].starts_with('-') && !pair[0].starts_with("--cov") && !pair[0].starts_with("--ignore")
            });
            testpaths.extend(
                bare.map(|pair| &pair[1])
                    .chain(addopts.first())
                    .filter_map(|word| rooted(word))
                    .filter(|path| repo.is_folder(path)),
            );
        }
        let doctest_files = option(&["--doctest-glob"]);
        // pytest imports the category of each warning filter.
        let categories =
            strings(&settings["filterwarnings"]).flat_map(str::lines).filter_map(|filter| filter.split(':').nth(2));
        let ignored = option(&["--ignore", "--ignore-glob"]);
        Self {
            testpaths: testpaths.iter().filter_map(|pattern| paths::glob(pattern)).collect(),
            python_files: or_default("python_files", &["test_*.py", "*_test.py"]),
            skipped_folders: or_default("norecursedirs", &DEFAULT_SKIPPED),
            ignored: ignored
                .iter()
                .filter_map(|pattern| Some(Glob::new(&rooted(pattern)?).ok()?.compile_matcher()))
                .collect(),
            has_own_doctest_files: !doctest_files.is_empty(),
            doctest_files: NamePattern::all(if doctest_files.is_empty() { &["test*.txt"] } else { &doctest_files[..] }),
            doctest_modules: addopts
                .iter()
                .any(|word| matches!(word.as_str(), "--doctest-modules" | "--doctest-plus" | "--xdoctest")),
            pythonpath: list("pythonpath").iter().filter_map(|path| paths::join(folder, path)).collect(),
            plugins: option(&["-p"]).into_iter().chain(categories).map(String::from).collect(),
            may_ask_for_fixtures: ["usefixtures", "python_functions"].iter().any(|key| !settings[key].is_null()),
            names_django_settings: settings.to_string().contains("DJANGO_SETTINGS_MODULE")
                || !option(&["--ds"]).is_empty(),
            file: file.into(),
            addopts: addopts.clone(),
        }
    }

    /// The first word of `addopts` that may change the list of files in a way that is not read here.
    pub fn unknown_option(&self) -> Option<&str> {
        let mut words = self.addopts.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            let letters = word.strip_prefix('-').map(|letters| letters.trim_start_matches(KNOWN_FLAGS));
            match letters {
                Some("") => {}
                Some(rest) if rest.starts_with(KNOWN_WITH_VALUE) => drop(words.next_if(|_| rest.len() == 1)),
                // What follows a long option may be its value or a path, so it is judged as a word of its own.
                _ if KNOWN_OPTIONS.iter().any(|start| word.starts_with(start)) => {}
                _ => return Some(word),
            }
        }
        None
    }

    /// The entry of `testpaths` that covers the file.
    pub fn testpath_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        paths::upwards(path).find(|prefix| self.testpaths.iter().any(|glob| glob.is_match(prefix)))
    }

    pub fn has_testpaths(&self) -> bool {
        !self.testpaths.is_empty()
    }

    pub fn names_test_module(&self, path: &str) -> bool {
        NamePattern::any(&self.python_files, path) || self.testpath_of(path) == Some(path)
    }

    /// Whether pytest, walking down from `start`, gets to the file.
    pub fn reaches(&self, start: &str, path: &str) -> bool {
        let mut steps = paths::upwards(path).take_while(|step| step.len() > start.len());
        !steps.any(|step| {
            self.ignored.iter().any(|glob| glob.is_match(step))
                || (step != path && NamePattern::any(&self.skipped_folders, step))
        })
    }
}
