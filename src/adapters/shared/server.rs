//! Serves a language as an adapter.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use tamiz_actors::protocol::{
    Fingerprint, FinishedRun, Handshake, HandshakeParams, IngestParams, Ingested, RunArgs, RunArgsParams, StaticDeps,
    StaticDepsParams, TestItem,
};
use tamiz_actors::{Adapter, AdapterResult};

use super::graph::Graph;
use super::names::Judge;
use super::repo::{Repo, decode_text};
use super::{Change, Language, Run, RunRequest, assets, names, paths, plain_host};

pub fn start<L: Language>(name: &'static str) -> Box<dyn Adapter> {
    Box::new(Server::<L> { name, context: HandshakeParams::default(), loaded: None, linked: None })
}

struct Server<L> {
    name: &'static str,
    context: HandshakeParams,
    loaded: Option<(Repo, L)>,
    /// The graph of the latest change, for the questions that follow it up.
    linked: Option<Graph>,
}

impl<L: Language> Server<L> {
    fn loaded(&mut self) -> Result<&(Repo, L)> {
        Ok(match &mut self.loaded {
            Some(loaded) => loaded,
            vacant => {
                let repo = Repo::open(&self.context)?;
                let language = tracing::info_span!("load").in_scope(|| L::load(&repo));
                vacant.insert((repo, language))
            }
        })
    }

    #[tracing::instrument(skip_all)]
    fn link(&mut self, params: &StaticDepsParams) -> Result<Graph> {
        let (repo, language) = self.loaded()?;
        let change = Change {
            files: params.changed_files.iter().cloned().collect(),
            declared_inert: params.declared_inert.iter().cloned().collect(),
        };
        let with_deleted = repo.with_files(change.iter().filter(|path| !repo.has(path))).comparing_with(&params.before);
        let mut graph = Graph::new(&with_deleted, &language.components());
        language.link(&with_deleted, &change, &mut graph);
        assets::link(&with_deleted, &mut graph);
        Ok(graph)
    }

    fn read_run(&mut self, run: FinishedRun) -> Result<Ingested> {
        let read = |path: &str| std::fs::read(path).map(decode_text).unwrap_or_default();
        let reports = run.reports.iter().map(|path| (path.clone(), read(path))).collect();
        let run = Run { console: read(&run.console), tests: run.tests, reports, exit_code: run.exit_code };
        let (repo, language) = self.loaded()?;
        let mut ingested = language.results(repo, &run);
        if let Some(observed) = L::observed(&run, &ingested.per_test_results) {
            let graph = self.linked.take().map_or_else(|| self.link(&StaticDepsParams::default()), Ok)?;
            let repo = &self.loaded()?.0;
            ingested.recording =
                names::record(repo, &graph, &L::SYNTAX, &observed, &|folder| environment::<L>(repo, [folder]));
            self.linked = Some(graph);
        }
        Ok(ingested)
    }
}

fn environment<'a, L: Language>(repo: &Repo, folders: impl IntoIterator<Item = &'a str>) -> String {
    let texts: BTreeSet<_> =
        folders.into_iter().map(|folder| *blake3::hash(L::installed(repo, folder).as_bytes()).as_bytes()).collect();
    blake3::hash(&Vec::from_iter(texts).concat()).to_hex()[..20].into()
}

impl<L: Language> Adapter for Server<L> {
    fn handshake(&mut self, params: HandshakeParams) -> AdapterResult<Handshake> {
        (self.context, self.loaded, self.linked) = (params, None, None);
        let mut handshake = Handshake::new(self.name, env!("CARGO_PKG_VERSION"));
        handshake.capabilities.cross_language = true;
        Ok(handshake)
    }

    fn discover(&mut self) -> AdapterResult<Vec<TestItem>> {
        Ok(self.loaded()?.1.tests())
    }

    fn static_deps(&mut self, params: StaticDepsParams) -> AdapterResult<StaticDeps> {
        let mut graph = match self.linked.take() {
            Some(linked) if params.changed_files.is_empty() => linked,
            _ => self.link(&params)?,
        };
        let (repo, language) = self.loaded()?;
        let repo = &repo.clone().comparing_with(&params.before);
        let comparable =
            params.changed_files.iter().map(String::as_str).filter(|path| params.by_name && (L::SYNTAX.reads)(path));
        let narrowed = names::narrow(repo, &graph, &L::SYNTAX, &repo.earlier_texts(comparable));
        let mut deps = tracing::info_span!("spread").in_scope(|| graph.spread(&params, &narrowed));
        let mut by_name = narrowed.edges();
        if !params.recordings.is_empty() {
            let known: HashSet<_> = language.tests().into_iter().map(|test| test.node_id).collect();
            let installed = |folder: &str| environment::<L>(repo, [folder]);
            Judge::new(repo, &L::SYNTAX, &narrowed, &params.changed_files, &installed).amend(
                &params.recordings,
                &mut by_name,
                |id| known.contains(id),
            );
        }
        deps.edges.extend(by_name.into_values());
        deps.unreached = narrowed.unreached;
        deps.environment =
            params.report_environment.then(|| environment::<L>(repo, language.components().into_iter().chain([""])));
        deps.warnings = std::mem::take(&mut graph.warnings);
        deps.components =
            self.loaded()?.1.components().into_iter().map(|folder| paths::or_dot(folder).into()).collect();
        deps.candidates = deps.edges.iter().map(|edge| edge.from.clone()).collect();
        deps.candidates.sort();
        deps.candidates.dedup();
        self.linked = Some(graph);
        Ok(deps)
    }

    fn fingerprint(&mut self, files: Vec<String>) -> AdapterResult<Vec<Fingerprint>> {
        let hash = |file: String| {
            let fingerprint = blake3::hash(&std::fs::read(&file).ok()?).to_hex().to_string();
            Some(Fingerprint { file, fingerprint, symbol: None })
        };
        Ok(files.into_iter().filter_map(hash).collect())
    }

    fn run_args(&mut self, params: RunArgsParams) -> AdapterResult<RunArgs> {
        let name = self.name;
        let (repo, language) = self.loaded()?;
        let is_plain_host = params.scratch.is_none();
        let scratch = params
            .scratch
            .as_ref()
            .map_or_else(|| plain_host::scratch(repo, name), |folder| Ok(PathBuf::from(folder)))?;
        let request = RunRequest { params, scratch };
        let mut reply = language.run_args(repo, &request)?;
        if reply.invocations.is_empty() {
            return Err("none of the selected tests is known; select again".into());
        }
        if is_plain_host {
            plain_host::add_command(repo, &request, &mut reply)?;
        }
        Ok(reply)
    }

    fn ingest(&mut self, params: IngestParams) -> AdapterResult<Ingested> {
        if let Some(run) = params.run {
            return Ok(self.read_run(run)?);
        }
        let mut all = super::ingested(plain_host::junit_results(&params.run_output));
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
