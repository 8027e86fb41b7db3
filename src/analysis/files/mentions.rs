//! Finds the code whose string literals name a given file, a folder above it, or a program.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::literals::{self, HERE, Literals, Usage};
use super::node::Node;
use crate::repo::memo::Memo;
use crate::repo::{Repo, paths};

const WILDCARDS: [char; 6] = ['*', '?', '[', '{', '%', '$'];

/// The kind of file that a literal stands in.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Context {
    Code,
    /// Code that starts programs.
    Starter,
    /// Code that lists folders, in which a mere word may be one.
    Lister,
    /// It was not parsed, so its words can only suggest a file.
    Hearsay,
}

#[derive(Serialize, Deserialize)]
struct Mention {
    source: Source,
    literal: String,
    /// The folder of the file that holds the literal.
    origin: String,
    /// The leading names that are spelled out, without `..`. Empty if there are none.
    head: String,
    /// How the rest of a matching path starts and ends, if the literal has a computed part.
    rest: Option<(String, String)>,
    context: Context,
    is_surely_a_path: bool,
    /// It reads like a route or a label, as `/api` and `shop/{version}` do, so a folder of that name is no program.
    is_label: bool,
    /// It ends in a slash, so it is a prefix of something, or a folder of data.
    is_open_ended: bool,
    /// It searches folders, where another literal with a computed part only names one file.
    is_search: bool,
    /// It is no test's, and searches a folder that comes from elsewhere.
    is_for_callers: bool,
    /// `head` starts at the root, and can start nowhere else.
    is_placed: bool,
    /// It stands among tests or at the root, from where code is named to be read.
    is_from_outside: bool,
}

/// The node that depends on what some literals name, and the file in which they stand.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub user: Node,
    pub file: Option<Node>,
}

/// The words in a file that make an edge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal<'a> {
    pub file: Node,
    /// The folded literal or, if it starts a program, that program's name.
    pub text: &'a str,
    pub is_program: bool,
}

#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub user: Node,
    pub literal: Option<Literal<'a>>,
    /// The literal can hardly mean another file, so it accounts for this one.
    pub is_firm: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Mentions {
    #[serde(skip)]
    pub repo: Repo,
    /// Every file and folder name in the repository. Most literals are none of them.
    names: FxHashSet<String>,
    components: FxHashSet<String>,
    by_last_name: FxHashMap<String, Vec<Mention>>,
    headless: Vec<Mention>,
    /// By a path from the root, the users of all that lies there.
    exact: FxHashMap<String, Vec<Node>>,
    /// By path, the users of a file's text alone.
    texts: FxHashMap<String, Vec<Node>>,
    /// By folder, the literals that name it with a computed part, and so may mean any of its data.
    open_folders: FxHashMap<String, Vec<(Source, String)>>,
    /// By folder, the literals that name it and nothing in it. Other code may be given it to search.
    bare_folders: FxHashMap<String, Vec<(Source, String)>>,
    /// The other files that hold `.`, which is mostly no folder. Only a search in the same file is taken to get it.
    naming_working_folder: FxHashSet<Node>,
    commands: FxHashMap<String, Vec<Source>>,
    #[serde(skip)]
    data_folders: Memo<String, bool>,
}

impl Mentions {
    pub fn new(repo: &Repo, components: &[&str]) -> Self {
        let names: FxHashSet<_> = repo.files().flat_map(|path| path.split('/')).collect();
        let components = components.iter().map(|folder| (*folder).into()).collect();
        Self { repo: repo.clone(), names: names.into_iter().map(String::from).collect(), components, ..Self::default() }
    }

    /// Frees what only adding needs.
    pub fn finish(&mut self) {
        self.names = FxHashSet::default();
    }

    pub fn add_exact(&mut self, user: Node, path: &str) {
        self.exact.entry(path.into()).or_default().push(user);
    }

    pub fn add_text(&mut self, user: Node, path: &str) {
        self.texts.entry(path.into()).or_default().push(user);
    }

    pub fn add(&mut self, source: Source, origin: &str, literals: &Literals) {
        let context = match (literals.lists, literals.spawns) {
            (true, _) => Context::Lister,
            (_, true) => Context::Starter,
            _ => Context::Code,
        };
        for (usage, text) in literals.iter() {
            let name = paths::name(text.trim_end_matches('/'));
            let is_built = text.split('/').any(|step| matches!(step, "target" | "build" | "bin"));
            if literals::is_only_steps(text) {
                let bases = [origin, self.component_of(origin).unwrap_or_default()]
                    .into_iter()
                    .filter(|_| usage == Usage::Command);
                bases
                    .filter_map(|base| paths::join(base, text))
                    .for_each(|folder| self.add_starter(source, &literals::folder_program(&folder)));
            } else if usage == Usage::Command || is_built {
                self.add_starter(source, name);
            }
            self.add_path(source, origin, (text, text), usage, context);
            // Compiled JavaScript is not in the repository, but its source is.
            if let Some((package, output)) = text.ends_with("js").then(|| text.split_once("dist/")).flatten() {
                let path = format!("{package}src/{}.*", output.rsplit_once('.').map_or(output, |(stem, _)| stem));
                self.add_path(source, origin, (text, &path), usage, context);
            }
        }
    }

    pub fn add_includes(&mut self, source: Source, origin: &str, literals: &Literals) {
        literals.iter().for_each(|(usage, text)| self.add_path(source, origin, (text, text), usage, Context::Hearsay));
    }

    pub fn add_starter(&mut self, source: Source, command: &str) {
        let starters = self.commands.entry(program_name(command)).or_default();
        if starters.last() != Some(&source) {
            starters.push(source);
        }
    }

    /// `text` is the path that `literal` stands for.
    fn add_path(
        &mut self,
        source: Source,
        origin: &str,
        (literal, text): (&str, &str),
        usage: Usage,
        context: Context,
    ) {
        let is_dots = |part: &str| part.chars().all(|c| c == '.' || c == '*') || part == HERE;
        if text.split('/').all(is_dots) {
            return self.add_folder(source, origin, text);
        }
        if !text.contains(['/', '*', '?', '[', '{', '%']) && !self.names.contains(text) {
            return;
        }
        let mut parts: Vec<&str> = Vec::new();
        for part in text.split('/').skip_while(|part| is_dots(part) || (part.starts_with('$') && !part.contains('.'))) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let is_spelled_out = |part: &&&str| !part.contains(WILDCARDS) || self.names.contains(**part);
        let (head, tail) = parts.split_at(parts.iter().take_while(is_spelled_out).count());
        if head.last().is_some_and(|name| !self.names.contains(*name)) {
            return;
        }
        let rest = tail.first().zip(tail.last()).map(|(first, last)| {
            // After `%`, one more letter belongs to the placeholder.
            let end = last.rsplit(['*', '?', ']', '}']).next().unwrap_or_default();
            // As in `*.entity{.ts,.js}`, where what precedes the choice is all there is to go by.
            let end = if end.is_empty() {
                last.rsplit('*').next().and_then(|piece| piece.split_once('{')).map_or("", |(start, _)| start)
            } else {
                end
            };
            let end = end.rsplit_once(['%', '$']).map_or(end, |(_, end)| end.trim_start_matches(char::is_alphanumeric));
            (first.split(WILDCARDS).next().unwrap_or_default().to_owned(), end.to_owned())
        });
        // "/api/users" is far more often a route than a folder, and "api/" a prefix.
        let has_steps = text.trim_start_matches(HERE).trim_matches('/').contains('/');
        let is_surely_a_path = usage == Usage::Path || (has_steps && !text.starts_with('/'));
        let is_plain_prefix = usage == Usage::Plain
            && !text.starts_with(['*', '.', '\u{1}'])
            && !text.contains("**")
            && rest.as_ref().is_some_and(|(_, end)| end.is_empty())
            && !paths::is_test_folder(origin);
        let is_route = text.starts_with('/') && rest.is_none() && usage == Usage::Plain;
        let is_label = head.len() == 1 && context == Context::Code && (is_plain_prefix || is_route);
        let is_search = usage == Usage::Path && (text.starts_with(HERE) || text.contains("**/"));
        let steps_up = text
            .strip_prefix(HERE)
            .map(|rest| rest.split('/').take_while(|part| is_dots(part)).collect::<Vec<_>>().join("/"));
        let placed = steps_up
            .filter(|steps| !steps.contains('*') && !head.is_empty())
            .and_then(|steps| paths::join(origin, &format!("{steps}/{}", head.join("/"))));
        let placed = placed.filter(|path| self.repo.has(path) || self.repo.is_folder(path));
        let is_from_outside = origin.is_empty() || paths::is_test_folder(origin);
        let mention = Mention {
            source,
            literal: literal.into(),
            origin: origin.into(),
            is_placed: placed.is_some(),
            head: placed.unwrap_or_else(|| head.join("/")),
            rest,
            is_surely_a_path,
            is_label,
            is_open_ended: text.ends_with('/'),
            is_search,
            is_for_callers: is_search && text.starts_with("*/") && !is_from_outside,
            is_from_outside,
            context,
        };
        match (head.last(), &mention.rest) {
            (Some(name), _) => self.by_last_name.entry((*name).into()).or_default().push(mention),
            (None, Some((_, end))) if is_surely_a_path && end.contains('.') => self.headless.push(mention),
            _ => {}
        }
    }

    /// For a literal that spells no name. If it has a computed one, data in its folder may be read.
    fn add_folder(&mut self, source: Source, origin: &str, text: &str) {
        let (folder, by_folder) = match (text.strip_prefix(HERE), text.split_once('*')) {
            (Some(_), Some((steps, _))) => (paths::join(origin, &steps[HERE.len()..]), &mut self.open_folders),
            (Some(steps), None) => (paths::join(origin, steps), &mut self.bare_folders),
            (None, None) if origin.is_empty() || paths::is_test_folder(origin) => {
                (paths::join(self.component_of(origin).unwrap_or_default(), text), &mut self.bare_folders)
            }
            (None, None) => return self.naming_working_folder.extend(source.file),
            (None, Some(_)) => return,
        };
        folder.into_iter().for_each(|folder| by_folder.entry(folder).or_default().push((source, text.into())));
    }

    pub fn starters(&self, program: &str) -> impl Iterator<Item = Hit<'_>> {
        self.commands.get_key_value(program).into_iter().flat_map(|(text, sources)| {
            let literal = |file| Literal { file, text, is_program: true };
            sources.iter().map(move |source| Hit { literal: source.file.map(literal), ..source.user.into() })
        })
    }

    pub fn all_starters(&self) -> BTreeSet<Node> {
        self.commands.values().flatten().map(|source| source.user).collect()
    }

    pub fn component_of<'a>(&self, folder: &'a str) -> Option<&'a str> {
        paths::upwards(folder).find(|folder| self.components.contains(*folder))
    }

    /// Those that depend on the file only when it changes itself.
    pub fn text_users(&self, path: &str) -> impl Iterator<Item = Hit<'_>> {
        self.texts.get(path).into_iter().flatten().copied().map(Hit::from)
    }

    pub fn hits(&self, path: &str) -> Vec<Hit<'_>> {
        let (mut hits, name) = (Vec::new(), paths::name(path));
        let is_code = paths::is_code(path) && !paths::is_fixture(path);
        for prefix in paths::upwards(path) {
            hits.extend(self.exact.get(prefix).into_iter().flatten().copied().map(Hit::from));
            let open = self.open_folders.get(prefix);
            let open = open.filter(|_| !paths::is_code(path) && !paths::is_about_the_project(path));
            hits.extend(open.into_iter().flatten().map(|(source, literal)| source.hit(literal, false)));
            for mention in self.by_last_name.get(paths::name(prefix)).into_iter().flatten() {
                hits.extend(self.firmness(mention, prefix, path, is_code).map(|is_firm| mention.hit(is_firm)));
            }
        }
        let may_mean = |mention: &&Mention| {
            if is_code {
                mention.is_search
                    && mention.fits(name)
                    && paths::contains(self.component_of(&mention.origin).unwrap_or_default(), path)
            } else {
                mention.fits(name) && self.is_near(mention, path)
            }
        };
        // A search finds tests and examples only for code that holds a folder above them.
        let package = self.component_of(paths::parent(path)).unwrap_or_default();
        let is_aside = is_code && (paths::is_among_tests(path) || paths::side_folder(package, path).is_some());
        let is_given_folder = |mention: &&Mention| {
            mention.is_for_callers && mention.source.file.is_none_or(|file| !self.naming_working_folder.contains(&file))
        };
        let (for_tests, own): (Vec<_>, Vec<_>) =
            self.headless.iter().filter(may_mean).partition(|mention| is_given_folder(mention) && is_aside);
        hits.extend(own.into_iter().map(|mention| mention.hit(mention.origin == paths::parent(path))));
        let above = paths::upwards(path).take_while(|_| !for_tests.is_empty());
        let handed = above.filter_map(|folder| self.bare_folders.get(folder)).flatten();
        hits.extend(handed.map(|(source, literal)| source.hit(literal, false)));
        hits
    }

    /// `None` if the mention does not mean `prefix`, which is `path` or a folder above it. `is_code` is false for a fixture.
    fn firmness(&self, mention: &Mention, prefix: &str, path: &str, is_code: bool) -> Option<bool> {
        let anchor = prefix.strip_suffix(&mention.head).filter(|anchor| anchor.is_empty() || !mention.is_placed)?;
        let anchor = if anchor.is_empty() { anchor } else { anchor.strip_suffix('/')? };
        // Code finds its files from its own folder, its package or the root: all lie above it.
        let is_anchored = paths::contains(anchor, &mention.origin);
        let is_specific = mention.head.contains('/');
        if prefix == path {
            let is_plausible =
                is_anchored || is_specific || (mention.head.contains('.') && self.is_near(mention, path));
            return (mention.rest.is_none() && is_plausible)
                .then_some(is_anchored && mention.context != Context::Hearsay);
        }
        if mention.context == Context::Hearsay
            || !mention.fits(paths::within(prefix, path)?)
            || !(is_anchored || is_specific)
        {
            return None;
        }
        // A package spells its own name to find its data, and that of its tests to tell them apart; it reads the code of neither.
        let is_own_name = !is_specific && !mention.is_placed && paths::contains(prefix, &mention.origin);
        if mention.is_label && (is_code || (mention.rest.is_none() && !self.is_data_folder(prefix))) {
            return None;
        }
        if mention.rest.is_none()
            && !mention.is_from_outside
            && ((is_own_name && is_code) || paths::is_test_folder(prefix))
        {
            return None;
        }
        let is_data = self.is_data_folder(prefix);
        let is_own_data = is_data && self.component_of(paths::parent(prefix)) == self.component_of(&mention.origin);
        let has_ending = mention.rest.as_ref().is_some_and(|(_, end)| !end.is_empty());
        let is_path = mention.is_surely_a_path || has_ending || (mention.is_open_ended && !paths::is_code(path));
        let may_be_listed = mention.context == Context::Lister && is_anchored && !paths::is_code(path);
        (is_path || is_own_data || may_be_listed).then_some(is_path && is_anchored && (is_data || has_ending))
    }

    /// Whether the file is in the mention's own package, or in none beside it.
    fn is_near(&self, mention: &Mention, path: &str) -> bool {
        self.component_of(paths::parent(path)).is_none_or(|component| paths::contains(component, &mention.origin))
    }

    fn is_data_folder(&self, folder: &str) -> bool {
        let holds_no_code = || self.repo.below(folder).all(|path| !paths::is_code(path) || paths::is_fixture(path));
        self.data_folders.get(folder, holds_no_code)
    }
}

/// The program that a word of a command names, as in `app.main:app` and `app-1.0.jar`.
fn program_name(word: &str) -> String {
    let name = word.split(':').next().unwrap_or(word).trim_end_matches(".exe");
    let version = name.match_indices('-').map(|(at, _)| at).find(|at| !name[at + 1..].starts_with(char::is_alphabetic));
    version.filter(|_| name.ends_with(".jar")).map_or_else(|| name.into(), |at| format!("{}.jar", &name[..at]))
}

impl Literal<'_> {
    /// Whether the edge may have come of this literal of the file.
    pub fn stems_from(&self, text: &str) -> bool {
        let words = || [paths::name(text.trim_end_matches('/')), text.split(' ').next().unwrap_or_default()];
        if self.is_program { words().iter().any(|word| program_name(word) == self.text) } else { text == self.text }
    }
}

impl From<Node> for Hit<'_> {
    fn from(user: Node) -> Self {
        Self { user, literal: None, is_firm: true }
    }
}

impl Source {
    fn hit(self, text: &str, is_firm: bool) -> Hit<'_> {
        Hit { user: self.user, literal: self.file.map(|file| Literal { file, text, is_program: false }), is_firm }
    }
}

impl Mention {
    fn hit(&self, is_firm: bool) -> Hit<'_> {
        self.source.hit(&self.literal, is_firm)
    }

    fn fits(&self, rest: &str) -> bool {
        self.rest.as_ref().is_none_or(|(start, end)| {
            let has_end = |(at, _)| rest[..at].ends_with(end);
            (start.is_empty() || rest.starts_with(start))
                && (end.is_empty() || rest.ends_with(end) || rest.match_indices('.').any(has_end))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How a literal in `app/tests/` relates to `path`: not at all, loosely or firmly.
    fn relation(text: &str, usage: Usage, path: &str) -> Option<bool> {
        let repo = Repo::of(&[
            "app/src/main.py",
            "app/tests/data/a.json",
            "app/docs/[id].md",
            "other/x/a.json",
            "spec/v1/b.txt",
        ]);
        let mut mentions = Mentions::new(&repo, &["app", "other"]);
        mentions.add_path(Source { user: Node(0), file: None }, "app/tests", (text, text), usage, Context::Code);
        mentions.hits(path).iter().map(|hit| hit.is_firm).max()
    }

    #[test]
    fn literals_name_files_folders_and_patterns() {
        let cases = [
            ("../../spec/v1/b.txt", Usage::Plain, "spec/v1/b.txt", Some(true)),
            ("*/spec", Usage::Path, "spec/v1/b.txt", Some(true)),
            ("spec/%s/b.txt", Usage::Plain, "spec/v1/b.txt", Some(true)),
            ("spec/*.json", Usage::Path, "spec/v1/b.txt", None),
            ("docs/[id].md", Usage::Plain, "app/docs/[id].md", Some(true)),
            ("a.json", Usage::Plain, "app/tests/data/a.json", Some(false)),
            ("a.json", Usage::Plain, "other/x/a.json", None),
            ("**/*.md", Usage::Path, "app/docs/[id].md", Some(false)),
            ("data", Usage::Plain, "app/tests/data/a.json", Some(false)),
            ("src", Usage::Plain, "app/src/main.py", None),
            ("src", Usage::Path, "app/src/main.py", Some(false)),
            ("/src/", Usage::Plain, "app/src/main.py", None),
            ("\u{1}/*", Usage::Path, "app/tests/data/a.json", Some(false)),
        ];
        for (text, usage, path, expected) in cases {
            assert_eq!(relation(text, usage, path), expected, "{text} and {path}");
        }
    }
}
