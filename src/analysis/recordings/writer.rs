//! Turns what a recorder saw into evidence.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use tamiz_actors::protocol::Recording;

use super::data;
use super::evidence::{Ending, Evidence, FORMAT, File, Used, content_of};
use super::observed::{Certainty, Observed, Seen};
use super::surroundings::Surroundings;
use super::trace::{States, Traced, Uses};
use crate::analysis::symbols::store::SummaryStore;
use crate::repo::git::Git;
use crate::repo::{Repo, files, paths};

pub fn record(store: &SummaryStore, observed: Observed, surroundings: &Surroundings) -> Option<Recording> {
    let Observed { started_ms, sees_imports, sees_classes, build_inputs, stretches, mut tests, is_partial } = observed;
    let (graph, repo) = (store.graph, store.repo);
    let data_files = Some(data::listing(store));
    let evidence = Evidence { format: FORMAT, sees_imports, sees_classes, data_files, ..Evidence::default() };
    let mut writer = Writer { store, evidence, files: HashMap::new(), parts: HashMap::new() };
    // Processes that were forked from one tell of the same start.
    let mut known = HashMap::new();
    let written: Vec<_> =
        stretches.iter().map(|seen| *known.entry(seen).or_insert_with(|| writer.stretch(seen))).collect();
    let states = States::new(repo);
    let trace = |seen: &[&Seen]| {
        let started = seen.iter().flat_map(|seen| &seen.started).cloned();
        Traced::new(Uses::union(started), &states, started_ms)
    };
    // No trace shows what a program was built from.
    let is_followed = |traced: Traced| traced.doubt.is_none() && traced.built_file.is_none();
    let blind = Vec::from_iter(stretches.iter().map(|seen| seen.is_blind || !is_followed(trace(&[seen]))));
    // A file that was saved during the run may have been seen as it was before.
    let started = UNIX_EPOCH + Duration::from_millis(started_ms);
    let was_saved = |path: &str| repo.is_outdated(path) || files::changed_since(&repo.root.join(path), started);
    for (id, test) in &mut tests {
        let is_blind = |indexes: &[usize]| indexes.iter().any(|stretch| blind[*stretch]);
        let all_are_blind = is_blind(&test.own) || is_blind(&test.ambient);
        let all = Vec::from_iter(test.stretches().map(|stretch| &stretches[stretch]));
        let followed = test.stretches().filter(|stretch| !blind[*stretch]).map(|stretch| &stretches[stretch]);
        let starting = Vec::from_iter(followed.filter(|seen| !seen.started.is_empty()));
        test.traced = (!starting.is_empty()).then(|| trace(&starting));
        let reads_metadata = test.own_stretches().any(|stretch| stretches[stretch].reads_metadata);
        test.ignores_docstrings = sees_imports && !all.iter().any(|seen| seen.reads_docstrings);
        test.imports_ignore_docstrings = !all.iter().any(|seen| seen.libraries_read_docstrings);
        for case in test.cases.values_mut() {
            if all_are_blind || is_blind(&case.stretches) {
                case.ending = Ending::Unproven;
            }
            case.stretches.iter_mut().for_each(|stretch| *stretch = written[*stretch].entered);
        }
        test.ambient.iter_mut().for_each(|stretch| *stretch = written[*stretch].entered);
        test.ambient.extend(test.own.iter().filter_map(|stretch| written[*stretch].doubtful));
        test.own.iter_mut().for_each(|stretch| *stretch = written[*stretch].entered);
        let (folder, ignores_versions) = (paths::parent(id), !all.iter().any(|seen| may_know_version(repo, seen)));
        let without_versions = surroundings.without_versions.of(folder).filter(|_| ignores_versions);
        test.environment = without_versions.unwrap_or_else(|| surroundings.installed.of(folder));
        for path in settings_above(repo, id).chain(build_inputs.iter().map(String::as_str)) {
            match surroundings.without_metadata.of(path).filter(|_| ignores_versions && !was_saved(path)) {
                Some(fingerprint) => _ = test.manifests.insert(path.into(), fingerprint),
                None => test.settings.push(writer.file(path)),
            }
        }
        // An install copies the metadata from the manifest, so to read the one is to use the other.
        if reads_metadata {
            test.own.push(writer.parts(test.settings.iter().copied().map(Used::Opened).collect()));
        }
    }
    let importable = graph.with_imports(tests.keys().filter_map(|id| graph.run_of(id)));
    for path in importable.iter().filter_map(|file| graph.path(file)) {
        if !(sees_imports && (store.syntax.reads)(path)) {
            writer.file(path);
        } else if !writer.files.contains_key(path) {
            writer.evidence.unloaded.push(path.into());
        }
    }
    let mut evidence = Evidence { tests, ..writer.evidence };
    keep_texts(store, &mut evidence);
    let touched = only_touched(repo, &evidence, &stretches);
    for file in &mut evidence.files {
        if was_saved(&file.path) && !touched.contains(&file.path) {
            (file.content, file.text) = Default::default();
        }
    }
    let tests: Vec<_> = evidence.tests.keys().cloned().collect();
    let mut files: Vec<_> = evidence.files.iter().map(|file| &file.path).chain(&evidence.unloaded).cloned().collect();
    files.extend(
        BTreeSet::from_iter(evidence.tests.values().flat_map(|test| test.manifests.keys())).into_iter().cloned(),
    );
    // A program may have looked for a file that is yet to come.
    files.extend(evidence.tests.values().any(|test| test.traced.is_some()).then(|| paths::ANY_FILE.into()));
    let data = serde_json::to_string(&evidence).ok().filter(|_| !tests.is_empty())?;
    Some(Recording { tests, files, is_partial, data })
}

/// A build may have written the version into a file that git ignores, and a program may look it up unseen.
fn may_know_version(repo: &Repo, seen: &Seen) -> bool {
    let is_of_tools = |folder: &str| {
        folder.starts_with('.') || folder.ends_with("-info") || matches!(folder, "__pycache__" | "site-packages")
    };
    let is_generated = |path: &str| {
        !repo.has(path) && !paths::parent(path).split('/').any(is_of_tools) && repo.root.join(path).is_file()
    };
    let mut used = seen.files().chain(seen.opened.iter().map(String::as_str));
    seen.reads_metadata || !seen.started.is_empty() || used.any(is_generated)
}

/// The files that look saved because the run set their times or permissions, and that are still as they were committed.
fn only_touched(repo: &Repo, evidence: &Evidence, stretches: &[Seen]) -> HashSet<String> {
    let mut touched: HashSet<_> = stretches.iter().flat_map(|seen| &seen.touched).collect();
    touched.retain(|path| !stretches.iter().any(|seen| seen.written.contains(*path)));
    let files = || evidence.files.iter().filter(|file| touched.contains(&file.path));
    let committed = repo.at_commit(evidence.commit.clone()).earlier_texts(files().map(|file| file.path.as_str()));
    let is_as_committed = |file: &&File| {
        committed.get(&file.path).and_then(Option::as_ref).is_some_and(|text| file.had_with_any_mark(text))
    };
    files().filter(is_as_committed).map(|file| file.path.clone()).collect()
}

/// A later change is judged against the recorded texts, so those that git cannot give back are kept.
fn keep_texts(store: &SummaryStore, evidence: &mut Evidence) {
    let (repo, is_source) = (store.repo, |path: &&str| (store.syntax.reads)(path));
    evidence.commit = Git::at(&repo.root).commit("HEAD");
    let sources = evidence.files.iter().map(|file| file.path.as_str()).filter(is_source);
    let committed = repo.at_commit(evidence.commit.clone()).earlier_texts(sources);
    for file in evidence.files.iter_mut().filter(|file| is_source(&file.path.as_str())) {
        let text = committed.get(&file.path).and_then(Option::as_ref);
        if !text.is_some_and(|text| file.had_with_any_mark(text)) {
            file.text = repo.read_unnoted(&file.path);
        }
    }
}

/// The settings of runners and compilers, which shape a run without being imported.
fn settings_above<'a>(repo: &'a Repo, test: &'a str) -> impl Iterator<Item = &'a str> {
    let is_setting = |path: &str| {
        let name = paths::name(path);
        name.contains(".config.")
            || name.starts_with("tsconfig")
            || matches!(name, "package.json" | "pyproject.toml" | "setup.cfg" | "tox.ini")
            || name.trim_start_matches('.').starts_with("pytest.")
    };
    paths::upwards(paths::parent(test))
        .flat_map(move |folder| repo.children(folder).filter(move |path| is_setting(path) && !path.ends_with(".py")))
}

struct Writer<'a> {
    store: &'a SummaryStore<'a>,
    evidence: Evidence,
    files: HashMap<String, usize>,
    parts: HashMap<Used, usize>,
}

/// The stretches of the evidence that one of the recorder became.
#[derive(Clone, Copy)]
struct Written {
    entered: usize,
    /// The functions that it may have entered too.
    doubtful: Option<usize>,
}

impl Writer<'_> {
    fn stretch(&mut self, seen: &Seen) -> Written {
        let (store, mut entered, mut doubtful) = (self.store, Vec::new(), Vec::new());
        for path in seen.files().filter(|path| store.repo.has(path)) {
            let file = self.file(path);
            let Some(summary) = store.graph.find(path).and_then(|node| store.get(node)) else {
                entered.push(Used::Opened(file));
                continue;
            };
            entered.extend(seen.lines.get(path).is_none_or(|lines| lines.contains(&0)).then_some(Used::Module(file)));
            for (name, certainty) in seen.functions(path, summary) {
                let list = if certainty == Certainty::Entered { &mut entered } else { &mut doubtful };
                list.push(Used::Function(file, name.into()));
            }
        }
        let opened = seen.opened.iter().map(String::as_str).filter(|path| store.repo.has(path));
        let of_programs = seen.started.iter().flat_map(|uses| uses.files(store.repo));
        entered.extend(opened.chain(of_programs).map(|path| Used::Opened(self.file(path))));
        Written { entered: self.parts(entered), doubtful: (!doubtful.is_empty()).then(|| self.parts(doubtful)) }
    }

    fn parts(&mut self, parts: Vec<Used>) -> usize {
        let index = |part| {
            *self.parts.entry(part).or_insert_with_key(|part| {
                self.evidence.parts.push(part.clone());
                self.evidence.parts.len() - 1
            })
        };
        let stretch = parts.into_iter().map(index).collect();
        self.evidence.stretches.push(stretch);
        self.evidence.stretches.len() - 1
    }

    fn file(&mut self, path: &str) -> usize {
        *self.files.entry(path.into()).or_insert_with(|| {
            self.evidence.files.push(File {
                path: path.into(),
                content: content_of(self.store.repo, path),
                text: None,
            });
            self.evidence.files.len() - 1
        })
    }
}
