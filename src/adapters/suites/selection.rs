//! Selects a suite's tests: by their traces where those still hold, and else by the suite's inputs.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tamiz_actors::internal::Patterns;
use tamiz_actors::protocol::{Affected, AffectedKind, Edge, Reached, StaticDeps, StaticDepsParams};

use super::Suite;
use crate::analysis::files::{scripts, tools};
use crate::analysis::recordings::{MANIFESTS, States, Traced, unused_recordings};
use crate::formats::values::parse_toml;
use crate::repo::paths;

const CONFIGURATION: &str = "tamiz.toml";
/// Evidence in another format is left in the store, and not used.
pub const FORMAT: &str = "trace 1";

/// What one run of one test file showed.
#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub format: String,
    pub environment: u64,
    pub traced: Traced,
}

/// `proven` is filled in the first round, and read in the later ones.
pub fn answer(suite: &Suite, name: &str, params: &StaticDepsParams, proven: &mut BTreeSet<String>) -> StaticDeps {
    let tests = suite.tests();
    let read = |data: &str| serde_json::from_str::<Evidence>(data).ok().filter(|evidence| evidence.format == FORMAT);
    let recordings: Vec<_> = params.recordings.par_iter().filter_map(|it| Some((&it.tests, read(&it.data)?))).collect();
    let mut evidence: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (ids, of_tests) in &recordings {
        ids.iter().for_each(|id| evidence.entry(id.as_str()).or_default().push(of_tests));
    }
    let folders = BTreeSet::from_iter(tests.iter().map(|test| paths::parent(test)));
    let changed = if evidence.is_empty() { &[][..] } else { &params.changed_files };
    let recorded_folders = BTreeSet::from_iter(evidence.keys().map(|test| paths::parent(test)));
    let selection = Selection {
        suite,
        params,
        states: States::with_change(&suite.repo, changed),
        environments: recorded_folders.into_iter().map(|folder| (folder, suite.environment(folder))).collect(),
        read: recordings.iter().flat_map(|(_, evidence)| evidence.traced.read_files()).collect(),
        evidence,
        folders,
        languages: tests.iter().map(|test| tools::interpreters(test)).collect(),
    };
    let inputs = selection.changed_inputs(name);
    let verdicts: Vec<_> = tests.par_iter().map(|test| selection.verdict(test, &inputs)).collect();
    let reached = Vec::from_iter(params.affected.iter().filter(|affected| selection.holds_input(affected)));

    let (mut deps, mut lapses) = (StaticDeps::default(), Vec::new());
    for (test, mut verdict) in tests.iter().zip(verdicts) {
        proven.extend(verdict.is_proven.then(|| (*test).into()));
        verdict.edges.extend(reached.first().filter(|_| !proven.contains(*test)).map(|it| Edge::new(*test, &it.path)));
        lapses.extend(verdict.lapse.filter(|_| !verdict.edges.is_empty()));
        deps.edges.extend(verdict.edges);
    }
    deps.warnings.extend(unused_recordings(lapses).map(|line| format!("in {name}, {line}")));
    deps.warnings.extend(tests.is_empty().then(|| {
        format!("`tests` under [suites.{}] matches no file; its patterns start at the root", suite.declaration.key)
    }));
    selection.account(&tests, &mut deps);
    deps
}

struct Selection<'a> {
    suite: &'a Suite<'a>,
    params: &'a StaticDepsParams,
    states: States<'a>,
    /// By test, the newest first.
    evidence: BTreeMap<&'a str, Vec<&'a Evidence>>,
    /// By the folder of a test.
    environments: BTreeMap<&'a str, u64>,
    /// The files that some test was seen to read.
    read: BTreeSet<&'a str>,
    /// Those that hold tests.
    folders: BTreeSet<&'a str>,
    /// Those of the tests, each known by its interpreters.
    languages: BTreeSet<&'a [String]>,
}

#[derive(Default)]
struct Verdict {
    edges: Vec<Edge>,
    is_proven: bool,
    /// Why the test's trace did not spare it, where the change is not to blame.
    lapse: Option<String>,
}

impl<'a> Selection<'a> {
    fn changed_inputs(&self, name: &str) -> Vec<&'a str> {
        let is_input = |path: &&str| match *path {
            CONFIGURATION => self.is_declared_anew(name),
            _ => self.is_input(path) && !self.params.declared_inert.iter().any(|inert| inert == path),
        };
        self.params.changed_files.iter().map(String::as_str).filter(is_input).collect()
    }

    fn is_declared_anew(&self, name: &str) -> bool {
        let tables = |text: &str| {
            let config = parse_toml(text)?;
            Some([config["suites"][&self.suite.declaration.key].clone(), config["adapters"][name].clone()])
        };
        self.suite.repo.before_and_after(CONFIGURATION, tables).is_none_or(|(before, after)| before != after)
    }

    /// The helpers beside the tests and the manifests above them count even where `inputs` forgets them.
    fn is_input(&self, path: &str) -> bool {
        let is_manifest = || {
            paths::has_name(&MANIFESTS, path)
                && self.folders.iter().any(|folder| paths::contains(paths::parent(path), folder))
        };
        let is_named =
            |inputs: &Patterns| inputs.verdict(path).unwrap_or_else(|| self.is_helper(path) || is_manifest());
        !self.suite.is_report(path) && self.suite.declaration.inputs.as_ref().is_none_or(is_named)
    }

    fn is_helper(&self, path: &str) -> bool {
        let is_beside = paths::upwards(paths::parent(path)).any(|it| !it.is_empty() && self.folders.contains(it));
        is_beside && !self.suite.declaration.tests.matches(path)
    }

    /// Whether another adapter has reached one of the inputs, as when a program is among them and its library changed.
    fn holds_input(&self, affected: &Affected) -> bool {
        let Some(inputs) = &self.suite.declaration.inputs else { return false };
        let repo = &self.suite.repo;
        let files = match affected.kind {
            AffectedKind::File => vec![affected.path.as_str()],
            AffectedKind::Component => repo.below(if affected.path == "." { "" } else { &affected.path }).collect(),
            _ => repo.glob(&format!("**/{}", affected.path.trim_start_matches('/'))),
        };
        // Another adapter reaches a script by the names in it, and this one knows better.
        files.iter().any(|path| inputs.matches(path) && !self.is_own_language(path))
    }

    fn verdict(&self, test: &str, inputs: &[&str]) -> Verdict {
        let most = self.params.most_causes.unwrap_or(usize::MAX);
        let edges = |paths: &mut dyn Iterator<Item = &str>, origin: &str| {
            paths.take(most).map(|path| Edge { origin: origin.into(), ..Edge::new(test, path) }).collect::<Vec<_>>()
        };
        let all = self.evidence.get(test).map_or(&[][..], Vec::as_slice);
        if let Some(Evidence { traced, .. }) = all.iter().find(|evidence| self.lapse(test, evidence).is_none()) {
            let builds = self.suite.declaration.has_build_command;
            let cause = traced.built_file.as_ref().map(|path| format!("{path} is used, and git ignores it"));
            let Some(cause) = cause.or(builds.then(|| "a trace does not show what `build_command` reads".into()))
            else {
                return Verdict { is_proven: true, ..Verdict::default() };
            };
            // What no test reads may be the source of what is built.
            let may_be_source = |path: &&str| (builds && traced.built_file.is_some()) || !self.read.contains(path);
            let edges = edges(&mut inputs.iter().copied().filter(may_be_source), "static");
            return Verdict { edges, is_proven: false, lapse: Some(cause) };
        }
        let is_shown = |path: &&str| all.iter().any(|evidence| evidence.traced.shows(path, &self.states));
        let shown = edges(&mut self.params.changed_files.iter().map(String::as_str).filter(is_shown), "runtime");
        if !shown.is_empty() {
            return Verdict { edges: shown, ..Verdict::default() };
        }
        let lapse = all.first().and_then(|evidence| self.lapse(test, evidence));
        Verdict { edges: edges(&mut inputs.iter().copied(), "static"), is_proven: false, lapse }
    }

    fn lapse(&self, test: &str, evidence: &Evidence) -> Option<String> {
        if let Some(doubt) = &evidence.traced.doubt {
            return Some(format!("a test {doubt}"));
        }
        if self.environments.get(paths::parent(test)) != Some(&evidence.environment) {
            return Some("the command, or a manifest above the tests, has changed since".into());
        }
        evidence.traced.difference(&self.states).map(|path| format!("{path} has changed since"))
    }

    /// Whether it is a script in a language that no other adapter reads, and that some test is written in.
    fn is_own_language(&self, path: &str) -> bool {
        let own = tools::interpreters(path);
        !own.is_empty() && self.languages.contains(own)
    }

    /// Keeps the suite's own scripts from widening other adapters. Any of them may load the one that changed, so whatever
    /// names one, or starts their interpreter, is affected.
    fn account(&self, tests: &[&str], deps: &mut StaticDeps) {
        let (declaration, repo) = (self.suite.declaration, &self.suite.repo);
        let is_used = |path: &str| {
            let is_named = declaration.inputs.as_ref().is_some_and(|inputs| inputs.matches(path));
            is_named || self.read.contains(path) || self.is_helper(path)
        };
        let is_script = |path: &&String| is_used(path) && !paths::is_fixture(path) && self.is_own_language(path);
        let is_own = |path: &&String| {
            let is_test = declaration.tests.matches(path) && self.is_own_language(path);
            is_test || self.suite.is_report(path) || is_script(path)
        };
        deps.analysed = self.params.changed_files.iter().filter(is_own).cloned().collect();
        let Some(cause) = self.params.changed_files.iter().find(is_script).filter(|_| self.params.report_reached)
        else {
            return;
        };
        let unnamed = scripts::all(repo);
        let is_alike = |path: &&str| {
            let is_program =
                paths::extension(path).is_empty() && unnamed.get(*path) == Some(&scripts::Interpreter::Shell);
            (is_program || tools::interpreters(path) == tools::interpreters(cause))
                && tests.binary_search(path).is_err()
        };
        let reached = |path: &str| Reached { path: path.into(), cause: cause.clone(), ..Reached::default() };
        deps.reached.extend(repo.files().filter(is_alike).filter(|path| path != cause).map(reached));
        deps.reached.push(Reached { programs: tools::interpreters(cause).into(), ..reached(cause) });
    }
}
