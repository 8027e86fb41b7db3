//! Serves a language as an adapter.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tamiz_actors::internal::cap_messages;
use tamiz_actors::protocol::{
    Edge, Fingerprint, FinishedRun, Handshake, HandshakeParams, IngestParams, Ingested, ListParams, Listed,
    MeasureParams, Measured, Role, RunArgs, RunArgsParams, Signal, Signals, StaticDeps, StaticDepsParams, TestItem,
};
use tamiz_actors::{Adapter, AdapterResult};

use super::language::has_build_command;
use super::selection::Rounds;
use super::snapshot::Snapshot;
use super::{Change, Language, Run, RunRequest, Scratch, listing, measure, plain_host, prefix, selection};
use crate::analysis::files::tools;
use crate::analysis::select::{Selection, read_change};
use crate::formats::{console, coverage};
use crate::repo::{Repo, files};

/// What a server is told of itself and of the other languages.
pub struct Setup {
    pub name: &'static str,
    pub signals: Signals,
    /// The by-products and the manifests of every language.
    pub by_products: Vec<&'static str>,
    pub manifests: Arc<[&'static str]>,
}

pub fn start<L: Language>(setup: Setup) -> Box<dyn Adapter> {
    let (context, repo, snapshot, rounds, proven) = Default::default();
    Box::new(Server::<L> { setup, context, repo, language: None, snapshot, rounds, proven })
}

struct Server<L> {
    setup: Setup,
    context: HandshakeParams,
    repo: Option<Repo>,
    /// Loaded only when no snapshot will do.
    language: Option<L>,
    /// With the graph of the latest change, for the questions that follow it up.
    snapshot: Option<Snapshot>,
    /// Its nodes are those of that snapshot, so it is dropped whenever another is chosen.
    rounds: Rounds,
    /// The tests that those questions cannot select.
    proven: BTreeSet<String>,
}

impl<L: Language> Server<L> {
    fn repo(&mut self) -> Result<Repo> {
        let open = || {
            let mut repo = Repo::open(&self.context, &self.setup.by_products)?;
            repo.manifests = Arc::clone(&self.setup.manifests);
            repo.listings = listing::answers(self.context.answers.as_deref(), self.setup.name).into();
            anyhow::Ok(repo)
        };
        let repo = self.repo.take().map_or_else(open, Ok)?;
        Ok(self.repo.insert(repo).clone())
    }

    fn loaded(&mut self) -> Result<(Repo, &L)> {
        let repo = self.repo()?;
        let language = self.language.get_or_insert_with(|| tracing::info_span!("load").in_scope(|| L::load(&repo)));
        Ok((repo, language))
    }

    fn snapshot_for(&mut self, params: &StaticDepsParams) -> Result<Snapshot> {
        self.rounds = Rounds::default();
        let (name, repo) = (self.setup.name, self.repo()?.comparing_with(&params.before));
        let shapes_graph = |path: &&String| !repo.has(path) || L::heeds(&repo, path) || tools::is_other_language(path);
        let compared = L::heeds_by_comparison(&repo, &params.changed_files);
        let files: BTreeSet<_> = params.changed_files.iter().filter(shapes_graph).chain(compared).cloned().collect();
        let change = Change {
            declared_inert: params.declared_inert.iter().filter(|path| files.contains(*path)).cloned().collect(),
            files,
        };
        let serving = |mut snapshot: Snapshot| snapshot.serves(&repo, &change).then_some(snapshot);
        match self
            .snapshot
            .take()
            .and_then(serving)
            .or_else(|| Snapshot::load::<L>(name, &repo, &change).and_then(serving))
        {
            Some(snapshot) => Ok(snapshot),
            None => Ok(Snapshot::link(name, &repo, self.loaded()?.1, &change)),
        }
    }

    fn read_run(&mut self, run: FinishedRun) -> Result<Ingested> {
        let mut run = Run::read(run);
        let of_coverage: Vec<_> = run.reports.extract_if(.., |(path, _)| coverage::is_report(path)).collect();
        let (repo, language) = self.loaded()?;
        let mut ingested = language.results(&repo, &run);
        // The id of a step is no path.
        let test = run.tests.iter().find(|id| repo.has(id)).or(run.tests.first());
        ingested.coverage = coverage::read(&repo, &of_coverage, test.map_or("", String::as_str));
        if let Some(mut observed) = language.observed(&repo, &run, &ingested.per_test_results) {
            let builds = has_build_command(&repo);
            observed.stretches.iter_mut().for_each(|seen| seen.is_blind |= builds && !seen.started.is_empty());
            let snapshot = self.snapshot_for(&StaticDepsParams::default())?;
            ingested.recording = selection::record::<L>(&repo, &snapshot, observed);
            self.snapshot = Some(snapshot);
        }
        run.account_for_unreadable(&mut ingested);
        cap_messages(&mut ingested.per_test_results);
        ingested.console.iter_mut().for_each(console::keep_tail);
        Ok(ingested)
    }
}

impl<L: Language> Adapter for Server<L> {
    fn handshake(&mut self, params: HandshakeParams) -> AdapterResult<Handshake> {
        self.context = params;
        let mut handshake = Handshake::new(self.setup.name, env!("CARGO_PKG_VERSION"));
        handshake.capabilities.cross_language = true;
        handshake.capabilities.signals = self.setup.signals.clone();
        Ok(handshake)
    }

    /// Every selection begins here, and the files may have changed since the last.
    fn discover(&mut self) -> AdapterResult<Vec<TestItem>> {
        (self.repo, self.language, self.rounds, self.proven) = Default::default();
        let (name, repo) = (self.setup.name, self.repo()?);
        let stored = || Snapshot::load_any::<L>(name, &repo);
        self.snapshot = self.snapshot.take().filter(|snapshot| snapshot.holds::<L>(&repo)).or_else(stored);
        let mut tests = match &self.snapshot {
            Some(snapshot) => snapshot.tests(),
            None => self.loaded()?.1.tests(),
        };
        // This stays out of the snapshot, which outlives the environment.
        let set = L::OPTION_VARIABLES.iter().find(|name| std::env::var_os(name).is_some());
        // Reading does not start the prefix to find out.
        let unknown =
            prefix::entered().and(L::OPTION_VARIABLES.first()).map(|name| format!("the prefix may set {name}"));
        if let Some(doubt) = set.map(|name| format!("{name} is set")).or(unknown) {
            for suite in tests.iter_mut().filter(|test| test.role == Role::Suite) {
                suite.doubt.get_or_insert_with(|| doubt.clone());
            }
        }
        tests.retain(|test| self.context.roles || test.role == Role::Test);
        Ok(tests)
    }

    fn static_deps(&mut self, params: StaticDepsParams) -> AdapterResult<StaticDeps> {
        let repo = self.repo()?.comparing_with(&params.before);
        let is_follow_up = params.changed_files.is_empty() && !params.affected.is_empty();
        // Linking leaves a core idle for most of its time.
        let (snapshot, earlier) = rayon::join(
            || self.snapshot.take_if(|_| is_follow_up).map_or_else(|| self.snapshot_for(&params), Ok),
            || read_change(&repo, &L::SYNTAX, &params),
        );
        let snapshot = snapshot?;
        let Selection { mut deps, proven } =
            selection::answer::<L>(&repo, &snapshot, &mut self.rounds, earlier, &params);
        if params.changed_files.is_empty() {
            deps.edges.retain(|edge| !self.proven.contains(&edge.from));
        } else {
            self.proven = proven;
        }
        deps.warnings.extend(self.language.iter().flat_map(L::warnings));
        if !self.context.roles {
            let steps: BTreeSet<_> =
                snapshot.tests().into_iter().filter(|test| test.role == Role::Step).map(|step| step.node_id).collect();
            // Such a host does not choose among the tests of a load check either.
            let checks =
                deps.load_checks.drain(..).filter_map(|check| Some(Edge::new(check.tests.first()?, check.cause)));
            deps.edges.extend(checks);
            deps.edges.retain(|edge| !steps.contains(&edge.from));
            deps.candidates.retain(|id| !steps.contains(id));
        }
        self.snapshot = Some(snapshot);
        Ok(deps)
    }

    fn fingerprint(&mut self, files: Vec<String>) -> AdapterResult<Vec<Fingerprint>> {
        let hash = |file: String| {
            let fingerprint = files::hash(&file).ok()?.to_hex().to_string();
            Some(Fingerprint { file, fingerprint, symbol: None })
        };
        Ok(files.into_iter().filter_map(hash).collect())
    }

    fn list(&mut self, mut params: ListParams) -> AdapterResult<Listed> {
        let snapshot = self.snapshot.take().map_or_else(|| self.snapshot_for(&StaticDepsParams::default()), Ok)?;
        let (repo, language) = self.loaded()?;
        let (suite, run) = (params.suite.clone(), params.run.take().map(Run::read));
        let folder = snapshot.tests().into_iter().find(|item| item.node_id == suite).and_then(|item| item.component);
        let installed = L::installed(&repo, folder.as_deref().filter(|folder| *folder != ".").unwrap_or_default());
        let key = listing::key(&repo, &snapshot.graph, &params, &language.listing_inputs(&repo, &suite), &installed);
        let mut reply = Listed::default();
        let answer = match &run {
            Some(run) => {
                let answer = language.listing(&repo, &suite, run);
                if L::IS_CACHED {
                    listing::remember(&repo, &suite, key, &answer);
                }
                reply.warnings.extend(answer.tests.is_none().then(|| listing::warning(&suite, run)));
                Some(answer)
            }
            None => listing::cached(&repo, &suite, key),
        };
        match answer {
            Some(answer) => listing::add_answer(self.context.answers.as_deref(), self.setup.name, &suite, answer)?,
            None => {
                reply.invocation =
                    Some(language.listing_command(&repo, &suite, &params.args, &Scratch(params.scratch.into()))?)
            }
        }
        self.snapshot = Some(snapshot);
        Ok(reply)
    }

    fn run_args(&mut self, params: RunArgsParams) -> AdapterResult<RunArgs> {
        let name = self.setup.name;
        let (repo, language) = self.loaded()?;
        let repo = &repo;
        let is_plain_host = params.scratch.is_none();
        let scratch = params
            .scratch
            .as_ref()
            .map_or_else(|| plain_host::scratch(repo, name), |folder| Ok(PathBuf::from(folder)))?;
        let request = RunRequest { params, scratch };
        let reply = language.run_args(repo, &request);
        if !reply.as_ref().is_ok_and(|reply| reply.invocations.iter().all(|it| it.unavailable.is_none())) {
            // Every tool seems to be missing behind a prefix that does not work.
            prefix::check()?;
        }
        let mut reply = reply?;
        if reply.invocations.is_empty() {
            return Err("none of the selected tests is known; select again".into());
        }
        if is_plain_host {
            plain_host::add_command(repo, &request, &mut reply)?;
        }
        Ok(reply)
    }

    fn measure(&mut self, mut params: MeasureParams) -> AdapterResult<Measured> {
        let (folder, run) = (Scratch(params.scratch.clone().into()), params.run.take().map(Run::read));
        let measured = match params.signal {
            Signal::Complexity => measure::complexity(&params, &folder, run.as_ref()),
            Signal::Deps => {
                let snapshot = self.snapshot_for(&StaticDepsParams::default())?;
                Ok(measure::imports(&params, &self.snapshot.insert(snapshot).graph))
            }
            _ => self.loaded().and_then(|(repo, language)| language.mutation(&repo, &params, &folder, run.as_ref())),
        };
        // A tool's failure is not the adapter's, and a restart would not mend it.
        Ok(measured.unwrap_or_else(|error| Measured { error: Some(format!("{error:#}")), ..Measured::default() }))
    }

    fn ingest(&mut self, params: IngestParams) -> AdapterResult<Ingested> {
        if let Some(run) = params.run {
            return Ok(self.read_run(run)?);
        }
        let mut all = crate::formats::results::ingested(plain_host::junit_results(&params.run_output));
        let mut runs = plain_host::finished_runs(&params.run_output);
        if runs.is_empty() && params.trx_path.is_some() {
            runs.push(FinishedRun {
                reports: params.trx_path.into_iter().chain(params.cobertura_path).collect(),
                ..FinishedRun::default()
            });
        }
        for run in runs {
            let part = self.read_run(run)?;
            all.per_test_results.extend(part.per_test_results);
            all.runtime_edges.extend(part.runtime_edges);
        }
        Ok(all)
    }
}
