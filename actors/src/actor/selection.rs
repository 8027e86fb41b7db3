//! The selection actor: merges the adapters' answers into a plan, dispatches every request, and
//! restarts adapter actors that fail. No handler here waits for a child's answer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};

use super::Shared;
use super::adapter::AdapterActor;
use super::coordinator::{Coordinator, Round};
use super::message::{Pending, ToAdapter, ToSelection};
use crate::event::Event;
use crate::failure::{Failure, Fault};
use crate::plan::{AdapterReport, Plan};
use crate::select::{Answer, Merge, Query};
use crate::trace::mark_failed;

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// Real chains cross languages a few times; only a faulty adapter keeps inventing affected files.
const MOST_ROUNDS: usize = 32;

pub(crate) struct SelectionActor(pub Arc<Shared>);

#[derive(Default)]
struct Supervised {
    /// The request in flight is at the front.
    queue: VecDeque<Pending>,
    report: AdapterReport,
    outside_root: Vec<String>,
}

pub(crate) struct State {
    adapters: Vec<Supervised>,
    coordinator: ActorRef<Round>,
    /// The selection in progress is at the front.
    selections: VecDeque<(Arc<Query>, RpcReplyPort<Plan>)>,
}

impl Actor for SelectionActor {
    type Msg = ToSelection;
    type State = State;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<ToSelection>, (): ()) -> Result<State, ActorProcessingErr> {
        let coordinator = Coordinator { shared: Arc::clone(&self.0), selection: myself.clone() };
        let (coordinator, _) = Actor::spawn_linked(None, coordinator, (), myself.get_cell()).await?;
        let adapters = self.0.adapters.iter().map(|_| Supervised::default()).collect();
        Ok(State { adapters, coordinator, selections: VecDeque::new() })
    }

    async fn handle(
        &self,
        myself: ActorRef<ToSelection>,
        message: ToSelection,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            ToSelection::Select(query, reply) => {
                state.selections.push_back((Arc::from(query), reply));
                if state.selections.len() == 1 {
                    self.begin_selection(state);
                }
            }
            ToSelection::Gathered(answers) => self.merge(answers, state),
            ToSelection::Ask { adapter, pending } => {
                state.adapters[adapter].queue.push_back(pending);
                if state.adapters[adapter].queue.len() == 1 {
                    self.dispatch(adapter, &myself, state).await?;
                }
            }
            ToSelection::Answered { adapter, outside_root } => {
                state.adapters[adapter].outside_root.extend(outside_root);
                if let Some(pending) = state.adapters[adapter].queue.pop_front() {
                    let _ = pending.done.send(Ok(()));
                }
                self.dispatch(adapter, &myself, state).await?;
            }
            ToSelection::BackoffOver { adapter } => self.dispatch(adapter, &myself, state).await?,
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<ToSelection>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let SupervisionEvent::ActorFailed(child, error) = event else { return Ok(()) };
        let failed = self.0.current.iter().find(|entry| entry.get_id() == child.get_id()).map(|entry| *entry.key());
        // Anything else is the coordinator, without which no selection can finish.
        let Some(adapter) = failed else { return Err(error) };
        self.0.current.remove(&adapter);

        let fault = error.downcast_ref::<Failure>().map(|failure| &failure.fault);
        let allowed = fault.map_or(0, Fault::restarts_allowed);
        let message = self.0.setup.secrets.redact(&error.to_string());
        let supervised = &mut state.adapters[adapter];
        supervised.report.failures.push(message.clone());
        let Some(mut pending) = supervised.queue.pop_front() else { return Ok(()) };
        let restarting = pending.restarts < allowed;
        if !*self.0.stopping.borrow() {
            self.0.setup.events.emit(Event::AdapterFailed { message: message.clone(), restarting });
        }
        if !restarting {
            mark_failed(&pending.span, fault.map_or("panic", Fault::name), &message);
            let _ = pending.done.send(Err(message));
            return self.dispatch(adapter, &myself, state).await;
        }
        let backoff = self.0.adapters[adapter].clock.sleep(FIRST_BACKOFF * 2u32.pow(pending.restarts));
        let name = &self.0.adapters[adapter].suite.name;
        pending.waiting = Some(
            tracing::info_span!(parent: &pending.span, "restart", otel.name = format!("restart {name}"), tamiz.adapter = name, tamiz.reason = message),
        );
        pending.restarts += 1;
        supervised.report.restarts += 1;
        supervised.queue.push_front(pending);
        tokio::spawn(async move {
            backoff.await;
            let _ = myself.cast(ToSelection::BackoffOver { adapter });
        });
        Ok(())
    }
}

impl SelectionActor {
    /// Sends the request at the front of the queue, to a new actor if the last one failed.
    async fn dispatch(
        &self,
        index: usize,
        myself: &ActorRef<ToSelection>,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(pending) = state.adapters[index].queue.front_mut() else { return Ok(()) };
        let (call, span) = (Arc::clone(&pending.call), pending.span.clone());
        let message = ToAdapter::Ask { call, span, waiting: pending.waiting.take() };
        let current = self.0.current.get(&index).map(|actor| actor.clone());
        let actor = match current {
            Some(actor) => actor,
            None => {
                let actor = AdapterActor { index, shared: Arc::clone(&self.0), supervisor: myself.clone() };
                let (actor, _) = Actor::spawn_linked(None, actor, (), myself.get_cell()).await?;
                self.0.current.insert(index, actor.clone());
                actor
            }
        };
        let _ = actor.cast(message);
        Ok(())
    }

    fn begin_selection(&self, state: &State) {
        if let Some((query, _)) = state.selections.front() {
            let answers = state.adapters.iter().map(|_| Answer::default()).collect();
            let _ = state.coordinator.cast(Round { query: Arc::clone(query), answers, follow_ups: Vec::new() });
        }
    }

    /// Asks for another round until no adapter has anything new to learn from the others.
    fn merge(&self, mut answers: Vec<Answer>, state: &mut State) {
        let Some((query, reply)) = state.selections.pop_front() else { return };
        for answer in answers.iter_mut().filter(|answer| answer.rounds.len() > MOST_ROUNDS) {
            answer.failure.get_or_insert_with(|| format!("its answers had not settled after {MOST_ROUNDS} rounds"));
        }
        let suites: Vec<_> = self.0.adapters.iter().map(|spec| &spec.suite).collect();
        let merge = Merge::new(&query, &suites, &answers);
        let follow_ups = merge.follow_ups();
        if follow_ups.iter().any(|affected| !affected.is_empty()) {
            let _ = state.coordinator.cast(Round { query: Arc::clone(&query), answers, follow_ups });
            return state.selections.push_front((query, reply));
        }
        let mut plan = merge.plan();
        for (supervised, suite) in state.adapters.iter_mut().zip(suites) {
            plan.adapters.push(AdapterReport { name: suite.name.clone(), ..std::mem::take(&mut supervised.report) });
            let outside = std::mem::take(&mut supervised.outside_root);
            if let Some(path) = outside.first() {
                plan.warnings.push(format!(
                    "adapter {} named {} paths outside the root, such as {path}; they are ignored",
                    suite.name,
                    outside.len()
                ));
            }
        }
        for warning in &mut plan.warnings {
            *warning = self.0.setup.secrets.redact(warning);
        }
        let _ = reply.send(plan);
        self.begin_selection(state);
    }
}
