//! Turns what a recorder saw into evidence.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use tamiz_actors::protocol::Recording;

use super::evidence::{self, Evidence, FORMAT, File, Part, content_of, encode_bits, skeleton_of};
use super::memos::{self, Habits};
use super::observed::{Case, Code, Observed, Work, last_name};
use crate::analysis::symbols::resolve::Program;
use crate::analysis::symbols::store::SummaryStore;
use crate::repo::{Repo, files, paths};

/// `habits` gives those of each function in a file's text, by name.
pub fn record(
    program: Program,
    observed: &Observed,
    habits: fn(&str) -> HashMap<String, Habits>,
    installed: &dyn Fn(&str) -> String,
) -> Option<Recording> {
    let (store, graph, repo) = (program.store, program.graph(), program.store.repo);
    let seen = observed.stretches.iter().flat_map(|seen| seen.files()).filter_map(|path| graph.find(path));
    let watched = graph.closure(seen, |_| std::iter::empty());
    let direct: Vec<_> = observed.stretches.iter().map(|seen| seen.work(store)).collect();
    let work = if observed.loading.is_empty() {
        direct.clone()
    } else {
        memos::share(program, habits, observed, &watched, &direct)
    };

    let mut writer = Writer {
        store,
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
        let runs = graph.find(id).into_iter().flat_map(|file| graph.importers(file)).filter(|run| graph.is_run(*run));
        let closure = graph.with_imports(runs);
        let own: BTreeSet<_> = cases.iter().flat_map(|case| &case.stretches).copied().collect();
        let loaded = own
            .iter()
            .chain(&observed.loading)
            .map(|stretch| &observed.stretches[*stretch])
            .flat_map(|seen| seen.files());
        let loaded: HashSet<_> = loaded.filter_map(|path| graph.find(path)).collect();
        let used = own.iter().flat_map(|stretch| &work[*stretch].ran).map(|(file, _)| *file);
        let mut test = evidence::Test { environment: installed(paths::parent(id)), ..evidence::Test::default() };
        for file in closure.iter().chain(used).collect::<BTreeSet<_>>() {
            let is_watched = loaded.contains(&file) || (shares_modules && watched.contains(file));
            let list = if is_watched && store.get(file).is_some() { &mut test.watched } else { &mut test.unseen };
            list.extend(graph.path(file).map(|path| writer.file(path)));
        }
        test.unseen.extend(settings_above(repo, id).map(|path| writer.file(path)));
        let mut bits = HashMap::new();
        let mut bits_of = |stretch: usize, is_wanted: &dyn Fn(&Code) -> bool| {
            let mut parts: Vec<_> = work[stretch]
                .ran
                .iter()
                .filter(|code| is_wanted(code))
                .filter_map(|code| writer.function(*code))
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
            .flat_map(|stretch| bits_of(*stretch, &|(file, _)| closure.contains(*file)))
            .collect();
        let of_stretch: HashMap<_, _> = own.iter().map(|stretch| (*stretch, bits_of(*stretch, &|_| true))).collect();
        let is_seen = |stretch: usize, (file, name): Code| {
            let (seen, path) = (&observed.stretches[stretch], graph.path(file).unwrap_or_default());
            seen.busy.get(path).is_none_or(|names| name.is_some_and(|name| names.contains(last_name(name))))
        };
        let ran = own.iter().flat_map(|stretch| direct[*stretch].ran.iter().filter(|code| is_seen(*stretch, **code)));
        let mut seen: HashSet<_> = ran.filter_map(|code| writer.function(*code)).collect();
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

struct Writer<'a> {
    store: &'a SummaryStore<'a>,
    evidence: Evidence,
    files: HashMap<String, usize>,
    parts: HashMap<Part, usize>,
}

impl Writer<'_> {
    fn file(&mut self, path: &str) -> usize {
        *self.files.entry(path.into()).or_insert_with(|| {
            let summary = self.store.graph.find(path).and_then(|file| self.store.get(file));
            let skeleton = summary.and_then(|summary| skeleton_of(self.store.repo, path, summary));
            let content = content_of(self.store.repo, path);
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

    fn function(&mut self, (file, name): Code) -> Option<usize> {
        let (name, function) = self.store.get(file)?.definitions.get_key_value(name?)?;
        let file = self.file(self.store.graph.path(file)?);
        Some(self.part(Part(file, Some((name.clone(), function.hashes.body)))))
    }

    fn opened(&mut self, path: &str) -> usize {
        let file = self.file(path);
        self.part(Part(file, None))
    }

    /// What ran outside the cases. A test file's own shape is judged with that test.
    fn loading(&mut self, observed: &Observed, work: &[Work]) -> evidence::Test {
        let tests: HashSet<_> = observed.cases.iter().map(|case| case.test.as_str()).collect();
        let ran: BTreeSet<_> = observed.loading.iter().flat_map(|stretch| &work[*stretch].ran).copied().collect();
        let graph = self.store.graph;
        let files: BTreeSet<_> = ran.iter().filter_map(|(file, _)| graph.path(*file)).collect();
        evidence::Test {
            watched: files.into_iter().filter(|path| !tests.contains(path)).map(|path| self.file(path)).collect(),
            parts: ran.into_iter().filter_map(|code| self.function(code)).collect(),
            ..evidence::Test::default()
        }
    }

    fn finish(mut self, observed: &Observed) -> Option<Recording> {
        let started = UNIX_EPOCH + Duration::from_millis(observed.started_ms);
        let repo = self.store.repo;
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
