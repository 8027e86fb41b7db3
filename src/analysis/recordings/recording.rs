//! Turns what a recorder saw into evidence.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use tamiz_actors::protocol::Recording;

use super::evidence::{self, Evidence, FORMAT, File, Part, content_of, encode_bits, skeleton_of};
use super::memos;
use crate::analysis::files::file_graph::FileGraph;
use crate::analysis::symbols::library::{Library, Place};
use crate::analysis::symbols::outline::{Definition, Kind, TOP};
use crate::analysis::symbols::{Syntax, TEST};
use crate::repo::{Repo, files, paths};

/// What happened during one stretch of a run, such as a case or the set-up of a shared fixture.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Seen {
    /// By file, the first line of each function that was entered. Line 0 is the file's own code.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// Of the files whose own code ran, those that it ran in this very process, where they stay loaded.
    pub modules: BTreeSet<String>,
    /// By file, the names of the functions that were not entered. Any other may have been.
    pub idle: BTreeMap<String, BTreeSet<String>>,
    /// Beside `idle`, the names of those that were.
    pub busy: BTreeMap<String, BTreeSet<String>>,
    pub opened: BTreeSet<String>,
    /// For each opened file, the functions that were on the stack.
    pub stacks: BTreeMap<String, Seen>,
    /// Something ran that could not be watched.
    pub is_blind: bool,
}

pub struct Case {
    pub test: String,
    pub id: String,
    /// The stretches whose work it uses.
    pub stretches: Vec<usize>,
    /// It ran, and did not fail.
    pub is_proven: bool,
}

/// One or more processes. A stretch of `loading` counts for each test only in the files that the test can import.
#[derive(Default)]
pub struct Observed {
    pub started_ms: u64,
    pub loading: Vec<usize>,
    pub stretches: Vec<Seen>,
    /// The stretches whose objects several cases share.
    pub shared: Vec<usize>,
    pub cases: Vec<Case>,
    pub is_partial: bool,
}

#[derive(Clone)]
pub(super) struct Work<'a> {
    /// The functions, and as `TOP` the files.
    pub ran: BTreeSet<Place>,
    pub opened: BTreeSet<&'a str>,
    /// Each function that was on the stack when a file was opened, with that file.
    pub openers: Vec<(Place, &'a str)>,
}

pub fn record<'a>(
    repo: &Repo,
    graph: &FileGraph,
    syntax: &Syntax,
    observed: &'a Observed,
    installed: &dyn Fn(&str) -> String,
) -> Option<Recording> {
    let library = Library::new(repo, graph, syntax, HashMap::new());
    let seen = observed.stretches.iter().flat_map(|seen| seen.lines.keys().chain(seen.idle.keys()));
    let watched: HashSet<_> = seen.filter_map(|path| graph.find(path)).collect();
    library.read_all(&watched);
    let work = |seen: &'a Seen| Work {
        ran: functions_run(&library, seen),
        openers: seen
            .stacks
            .iter()
            .filter(|(path, _)| repo.has(path))
            .flat_map(|(path, stack)| {
                functions_run(&library, stack).into_iter().map(move |place| (place, path.as_str()))
            })
            .collect(),
        opened: seen.opened.iter().map(String::as_str).filter(|path| repo.has(path)).collect(),
    };
    let direct: Vec<_> = observed.stretches.iter().map(work).collect();
    let work =
        if observed.loading.is_empty() { direct.clone() } else { memos::share(&library, observed, &watched, &direct) };

    let mut writer = Writer {
        library: &library,
        evidence: Evidence { format: FORMAT, ..Evidence::default() },
        files: HashMap::new(),
        parts: HashMap::new(),
    };
    // What one test was seen to load, the recorder would have seen another of the same process run.
    let shares_modules =
        !observed.loading.is_empty() && observed.loading.iter().all(|stretch| !observed.stretches[*stretch].is_blind);
    let mut by_test: BTreeMap<&str, Vec<&Case>> = BTreeMap::new();
    observed.cases.iter().for_each(|case| by_test.entry(&case.test).or_default().push(case));
    for (id, cases) in by_test {
        let runs = graph
            .find(id)
            .into_iter()
            .flat_map(|file| graph.importers(file))
            .filter(|run| graph.imported(*run, TEST).next().is_some());
        let closure = graph.with_imports(runs);
        let own: BTreeSet<_> = cases.iter().flat_map(|case| &case.stretches).copied().collect();
        let loaded = own
            .iter()
            .chain(&observed.loading)
            .map(|stretch| &observed.stretches[*stretch])
            .flat_map(|seen| seen.lines.keys().chain(seen.idle.keys()));
        let loaded: HashSet<_> = loaded.filter_map(|path| graph.find(path)).collect();
        let used = own.iter().flat_map(|stretch| &work[*stretch].ran).map(|(file, _)| *file);
        let mut test = evidence::Test { environment: installed(paths::parent(id)), ..evidence::Test::default() };
        for file in closure.iter().copied().chain(used).collect::<BTreeSet<_>>() {
            let is_watched = loaded.contains(&file) || (shares_modules && watched.contains(&file));
            let list = if is_watched && library.outline(file).is_some() { &mut test.watched } else { &mut test.unseen };
            list.extend(graph.path(file).map(|path| writer.file(path)));
        }
        test.unseen.extend(settings_above(repo, id).map(|path| writer.file(path)));
        let mut bits = HashMap::new();
        let mut bits_of = |stretch: usize, is_wanted: &dyn Fn(&Place) -> bool| {
            let mut parts: Vec<_> = work[stretch]
                .ran
                .iter()
                .filter(|place| is_wanted(place))
                .filter_map(|place| writer.function(*place))
                .collect();
            parts.extend(work[stretch].opened.iter().map(|path| writer.opened(path)));
            let bit = |part| {
                *bits.entry(part).or_insert_with(|| {
                    test.parts.push(part);
                    test.parts.len() - 1
                })
            };
            parts.into_iter().map(bit).collect::<Vec<_>>()
        };
        let common: Vec<_> = observed
            .loading
            .iter()
            .flat_map(|stretch| bits_of(*stretch, &|(file, _)| closure.contains(file)))
            .collect();
        let of_stretch: HashMap<_, _> = own.iter().map(|stretch| (*stretch, bits_of(*stretch, &|_| true))).collect();
        let is_seen = |stretch: usize, (file, index): Place| {
            let (seen, path) = (&observed.stretches[stretch], graph.path(file).unwrap_or_default());
            seen.busy.get(path).is_none_or(|names| {
                library.definition((file, index)).is_some_and(|function| names.contains(short_name(function)))
            })
        };
        let ran = own.iter().flat_map(|stretch| direct[*stretch].ran.iter().filter(|place| is_seen(*stretch, **place)));
        let mut seen: HashSet<_> = ran.filter_map(|place| writer.function(*place)).collect();
        seen.extend(own.iter().flat_map(|stretch| &work[*stretch].opened).map(|path| writer.opened(path)));
        test.seen = encode_bits((0..test.parts.len()).filter(|bit| seen.contains(&test.parts[*bit])), test.parts.len());
        for case in cases {
            let bits = case.stretches.iter().flat_map(|stretch| &of_stretch[stretch]).chain(&common).copied();
            test.cases.insert(case.id.clone(), encode_bits(bits, test.parts.len()));
            if !case.is_proven || case.stretches.iter().any(|stretch| observed.stretches[*stretch].is_blind) {
                test.unproven.insert(case.id.clone());
            }
        }
        writer.evidence.tests.insert(id.into(), test);
    }
    writer.evidence.loading = shares_modules.then(|| writer.loading(observed, &work));
    writer.finish(observed)
}

/// Manifests, lockfiles and settings, which shape a run without being imported.
fn settings_above<'a>(repo: &'a Repo, test: &'a str) -> impl Iterator<Item = &'a str> {
    let is_setting = |path: &str| {
        let name = paths::name(path);
        name.contains(".config.")
            || name.starts_with("requirements")
            || name.contains("lock")
            || name.starts_with("tsconfig")
            || name == "package.json"
            || (matches!(paths::extension(name), "toml" | "cfg" | "ini") && name != "tamiz.toml")
    };
    paths::upwards(paths::parent(test))
        .flat_map(move |folder| repo.children(folder).filter(move |path| is_setting(path) && !path.ends_with(".py")))
}

pub(super) fn short_name(function: &Definition) -> &str {
    function.name.rsplit(['.', ' ']).next().unwrap_or_default()
}

fn functions_run(library: &Library, seen: &Seen) -> BTreeSet<Place> {
    let mut places = BTreeSet::new();
    for path in seen.lines.keys().chain(seen.idle.keys()) {
        let Some((file, outline)) = library.graph.find(path).and_then(|file| Some((file, library.outline(file)?)))
        else {
            continue;
        };
        let (lines, idle) = (seen.lines.get(path), seen.idle.get(path));
        places.extend(lines.filter(|lines| lines.contains(&0)).map(|_| (file, TOP)));
        for (index, function) in
            outline.definitions.iter().enumerate().filter(|(_, definition)| definition.kind == Kind::Function)
        {
            let name = short_name(function);
            // V8 lists no idle method of a class whose fields were never set up.
            let is_unlisted = |idle: &BTreeSet<String>| {
                idle.contains("<instance_members_initializer>")
                    && function.owner.is_some_and(|owner| outline.definitions[owner].kind == Kind::Class)
                    && seen.busy.get(path).is_some_and(|busy| !busy.contains(name))
            };
            let was_entered =
                lines.is_some_and(|lines| function.lines.iter().any(|span| lines.range(span.clone()).next().is_some()));
            if was_entered || idle.is_some_and(|idle| !idle.contains(name) && !is_unlisted(idle)) {
                places.insert((file, index));
            }
        }
    }
    places
}

struct Writer<'a> {
    library: &'a Library<'a>,
    evidence: Evidence,
    files: HashMap<String, usize>,
    parts: HashMap<Part, usize>,
}

impl Writer<'_> {
    fn file(&mut self, path: &str) -> usize {
        *self.files.entry(path.into()).or_insert_with(|| {
            let outline = self.library.graph.find(path).and_then(|file| self.library.outline(file));
            let skeleton = outline.and_then(|outline| skeleton_of(self.library.repo, path, outline));
            let content = content_of(self.library.repo, path);
            self.evidence.files.push(File { path: path.into(), content, skeleton });
            self.evidence.files.len() - 1
        })
    }

    fn part(&mut self, part: Part) -> usize {
        *self.parts.entry(part).or_insert_with_key(|part| {
            self.evidence.parts.push(part.clone());
            self.evidence.parts.len() - 1
        })
    }

    fn function(&mut self, place: Place) -> Option<usize> {
        let function = self.library.definition(place).filter(|_| place.1 != TOP)?;
        let file = self.file(self.library.graph.path(place.0)?);
        Some(self.part(Part(file, Some((function.name.clone(), function.body)))))
    }

    fn opened(&mut self, path: &str) -> usize {
        let file = self.file(path);
        self.part(Part(file, None))
    }

    /// What ran outside the cases. A test file's own shape is judged with that test.
    fn loading(&mut self, observed: &Observed, work: &[Work]) -> evidence::Test {
        let tests: HashSet<_> = observed.cases.iter().map(|case| case.test.as_str()).collect();
        let ran: BTreeSet<_> = observed.loading.iter().flat_map(|stretch| &work[*stretch].ran).copied().collect();
        let graph = self.library.graph;
        let files: BTreeSet<_> = ran.iter().filter_map(|(file, _)| graph.path(*file)).collect();
        evidence::Test {
            watched: files.into_iter().filter(|path| !tests.contains(path)).map(|path| self.file(path)).collect(),
            parts: ran.into_iter().filter_map(|place| self.function(place)).collect(),
            ..evidence::Test::default()
        }
    }

    fn finish(mut self, observed: &Observed) -> Option<Recording> {
        let started = UNIX_EPOCH + Duration::from_millis(observed.started_ms);
        let repo = self.library.repo;
        // A file that was saved during the run may have been seen as it was before.
        for file in &mut self.evidence.files {
            if repo.is_outdated(&file.path) || files::changed_since(&repo.root.join(&file.path), started) {
                (file.content, file.skeleton) = Default::default();
            }
        }
        let tests: Vec<_> = self.evidence.tests.keys().cloned().collect();
        let files = self.evidence.files.iter().map(|file| file.path.clone()).collect();
        let data = serde_json::to_string(&self.evidence).ok().filter(|_| !tests.is_empty())?;
        Some(Recording { tests, files, is_partial: observed.is_partial, data })
    }
}
