//! The coordinator: puts a round of questions to all adapters at once and gathers the answers.

use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Shared;
use super::handle::AdapterHandle;
use super::message::ToSelection;
use crate::protocol::dialect::{Dependencies, Dialect};
use crate::protocol::question::{DiscoverParams, FingerprintParams};
use crate::protocol::{Affected, Edge, HandshakeParams, StaticDeps, StaticDepsParams};
use crate::select::{Answer, Query};

/// Beyond this, asking about each file in turn takes longer than it can save.
const MOST_SINGLE_QUESTIONS: usize = 200;
/// A test is selected by its first cause. Hearing of them all would cost changes × tests.
const MOST_CAUSES: usize = 3;

pub(crate) struct Round {
    pub query: Arc<Query>,
    /// One for each adapter. An adapter that has not been asked yet has an empty one.
    pub answers: Vec<Answer>,
    /// Empty in the first round; later, what is new to each adapter.
    pub follow_ups: Vec<Vec<Affected>>,
}

pub(crate) struct Coordinator {
    pub shared: Arc<Shared>,
    pub selection: ActorRef<ToSelection>,
}

impl Actor for Coordinator {
    type Msg = Round;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Round>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(&self, _: ActorRef<Round>, round: Round, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let mut follow_ups = round.follow_ups.into_iter();
        let mut interviews = JoinSet::new();
        for (adapter, mut answer) in round.answers.into_iter().enumerate() {
            let handle = AdapterHandle::new(&self.shared, &self.selection, adapter);
            let interview = Interview { handle, shared: Arc::clone(&self.shared), query: Arc::clone(&round.query) };
            let follow_up = follow_ups.next();
            let work = async move {
                let done = match follow_up {
                    None => interview.open(&mut answer).await,
                    Some(affected) => interview.follow_up(affected, &mut answer).await,
                };
                answer.failure = answer.failure.or(done.err());
                (adapter, answer)
            };
            interviews.spawn(work.in_current_span());
        }
        let mut answers = interviews.join_all().await;
        answers.sort_by_key(|(adapter, _)| *adapter);
        let _ = self.selection.cast(ToSelection::Gathered(answers.into_iter().map(|(_, answer)| answer).collect()));
        Ok(())
    }
}

struct Interview {
    handle: AdapterHandle,
    shared: Arc<Shared>,
    query: Arc<Query>,
}

impl Interview {
    async fn open(&self, answer: &mut Answer) -> Result<(), String> {
        let suite = &self.shared.adapters[self.handle.adapter].suite;
        let handshake = self.handle.ask(HandshakeParams::default()).await?;
        answer.dialect = Dialect::of(&handshake);
        answer.cross_language = handshake.capabilities.cross_language;
        answer.tests = Some(self.handle.ask(DiscoverParams).await?);
        let wanted = |path: &&String| answer.cross_language || suite.files.matches(path);
        let changed: Vec<_> = self.query.changed.iter().filter(wanted).cloned().collect();
        // With nothing to ask, this still lets the adapter prepare its caches.
        if !changed.is_empty() || answer.cross_language {
            answer.rounds.push(self.static_deps(changed, Vec::new(), answer).await?);
        }
        // One missing file fails the whole request in most adapters.
        let owned = self.query.changed.iter().filter(|path| suite.files.matches(path));
        let files: Vec<_> = owned.filter(|path| !self.query.absent.contains(*path)).cloned().collect();
        if handshake.capabilities.fingerprinting && !files.is_empty() {
            answer.fingerprints = self.handle.ask(FingerprintParams { files }).await?;
        }
        Ok(())
    }

    async fn follow_up(&self, affected: Vec<Affected>, answer: &mut Answer) -> Result<(), String> {
        if !affected.is_empty() {
            answer.asked.extend(affected.iter().cloned());
            answer.rounds.push(self.static_deps(Vec::new(), affected, answer).await?);
        }
        Ok(())
    }

    async fn static_deps(
        &self,
        changed: Vec<String>,
        affected: Vec<Affected>,
        answer: &Answer,
    ) -> Result<StaticDeps, String> {
        let (query, name) = (&self.query, &self.shared.adapters[self.handle.adapter].suite.name);
        let mut params = StaticDepsParams {
            affected,
            only_news: answer.cross_language,
            most_causes: Some(MOST_CAUSES),
            // A file that is reached may be a test that only a runner knows of.
            report_reached: self.shared.adapters.len() > 1 || answer.tests().iter().any(|test| test.doubt.is_some()),
            report_environment: query.wants_environments && answer.rounds.is_empty(),
            by_name: query.by_name,
            report_imports: query.explains,
            ignore_edges: query.rules.ignore_edges.iter().map(Into::into).collect(),
            ..Default::default()
        };
        if !changed.is_empty() {
            params.declared_inert = changed.iter().filter(|path| query.rules.inert.matches(path)).cloned().collect();
            params.changed_files.clone_from(&changed);
            params.before.clone_from(&query.before);
            params.recordings = query.history.recordings.get(name).cloned().unwrap_or_default();
            (params.exclude, params.quarantine) =
                (query.rules.exclude.clone().into(), query.rules.quarantine.clone().into());
        }
        match self.handle.ask(params).await? {
            Dependencies::Edges(deps) => Ok(*deps),
            Dependencies::AffectedTests(_) if changed.len() > MOST_SINGLE_QUESTIONS => {
                Ok(StaticDeps { unresolved: changed, ..Default::default() })
            }
            Dependencies::AffectedTests(_) => self.one_file_at_a_time(changed).await,
        }
    }

    /// A list of affected tests names no files, so it would hide a file that the adapter cannot place.
    async fn one_file_at_a_time(&self, changed: Vec<String>) -> Result<StaticDeps, String> {
        let mut deps = StaticDeps::default();
        for file in changed {
            let params = StaticDepsParams { changed_files: vec![file.clone()], ..Default::default() };
            if let Dependencies::AffectedTests(edges) = self.handle.ask(params).await? {
                deps.edges.extend(edges.into_iter().map(|edge| Edge { to: file.clone(), ..edge }));
            }
        }
        Ok(deps)
    }
}
