//! Supervision over the direct transport, with a clock that the test moves. Nothing sleeps.

use std::collections::VecDeque;
use std::future::Future;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tamiz_actors::protocol::{Edge, Fingerprint, Handshake, HandshakeParams, StaticDeps, StaticDepsParams, TestItem};
use tamiz_actors::{Adapter, AdapterResult, AdapterSpec, Clock, Direct, Engine, Plan, Query};
use tokio::sync::watch;

const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Answer,
    Panic,
    Error,
    Hang,
    /// An answer with nothing in it, where that is possible.
    Empty,
}

#[derive(Default)]
struct Log {
    /// What to do for each coming request. After the last, it answers.
    script: VecDeque<Step>,
    aborts: usize,
    backoffs: Vec<Duration>,
    has_finished: bool,
}

/// One adapter's script and clock, which outlive its restarts.
#[derive(Default)]
struct World {
    log: Mutex<Log>,
    changed: Condvar,
    expiries: watch::Sender<()>,
    /// It may not fail before these have given their last answer.
    waits_for: Vec<Arc<World>>,
}

impl Clock for World {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        if duration != DEADLINE {
            self.log.lock().unwrap().backoffs.push(duration);
            return Box::pin(async {});
        }
        let mut expiries = self.expiries.subscribe();
        Box::pin(async move { expiries.changed().await.unwrap_or_default() })
    }
}

impl World {
    fn update(&self, change: impl FnOnce(&mut Log)) {
        change(&mut self.log.lock().unwrap());
        self.changed.notify_all();
    }

    fn wait(&self, is_ready: impl Fn(&Log) -> bool) {
        let (_log, wait) =
            self.changed.wait_timeout_while(self.log.lock().unwrap(), DEADLINE, |log| !is_ready(log)).unwrap();
        if wait.timed_out() {
            // A panic here would be contained, and pass for one more fault.
            eprintln!("one adapter's failure held up another");
            std::process::exit(1);
        }
    }

    /// Returns whether the answer is to be empty.
    fn step(&self) -> AdapterResult<bool> {
        let step = self.log.lock().unwrap().script.pop_front().unwrap_or(Step::Answer);
        if step != Step::Answer {
            self.waits_for.iter().for_each(|other| other.wait(|log| log.has_finished));
        }
        match step {
            Step::Panic => std::panic::resume_unwind(Box::new("scripted panic")),
            Step::Error => Err("scripted error".into()),
            Step::Hang => {
                let aborts = self.log.lock().unwrap().aborts;
                self.expiries.send_replace(());
                self.wait(|log| log.aborts > aborts);
                Ok(false)
            }
            step => Ok(step == Step::Empty),
        }
    }
}

/// `tN.NAME` depends on `sN.NAME`.
struct Scripted(String, Arc<World>);

impl Adapter for Scripted {
    fn handshake(&mut self, _: HandshakeParams) -> AdapterResult<Handshake> {
        self.1.step().map(|_| Handshake::new(&self.0, "1"))
    }

    fn discover(&mut self) -> AdapterResult<Vec<TestItem>> {
        let test = |index| TestItem { node_id: format!("t{index}.{}", self.0), ..Default::default() };
        self.1.step().map(|_| (0..3).map(test).collect())
    }

    fn static_deps(&mut self, params: StaticDepsParams) -> AdapterResult<StaticDeps> {
        let is_empty = self.1.step()?;
        let edges =
            params.changed_files.iter().filter(|_| !is_empty).map(|file| Edge::new(file.replacen('s', "t", 1), file));
        Ok(StaticDeps { edges: edges.collect(), ..Default::default() })
    }

    fn fingerprint(&mut self, _: Vec<String>) -> AdapterResult<Vec<Fingerprint>> {
        self.1.step()?;
        self.1.update(|log| log.has_finished = true);
        Ok(Vec::new())
    }
}

/// One adapter for each script. Faults wait until the adapters without any have finished.
fn select(scripts: &[Vec<Step>], changed: &[usize]) -> (Plan, Vec<Arc<World>>) {
    let healthy: Vec<Arc<World>> = scripts.iter().filter(|script| script.is_empty()).map(|_| Arc::default()).collect();
    let mut unused = healthy.iter().cloned();
    let world = |script: &Vec<Step>| match script.is_empty() {
        true => unused.next().unwrap(),
        false => Arc::new(World {
            log: Mutex::new(Log { script: script.clone().into(), ..Log::default() }),
            waits_for: healthy.clone(),
            ..World::default()
        }),
    };
    let worlds: Vec<_> = scripts.iter().map(world).collect();
    let spec = |(index, world): (usize, &Arc<World>)| {
        let (for_adapter, for_hook) = (Arc::clone(world), Arc::clone(world));
        let direct = Direct::new(move || Scripted(format!("x{index}"), Arc::clone(&for_adapter)))
            .on_abort(move || for_hook.update(|log| log.aborts += 1));
        AdapterSpec::new(&format!("x{index}"), &[&format!("*.x{index}")], direct)
            .unwrap()
            .timeout(DEADLINE)
            .clock(world.clone())
    };
    let query = Query::changed((0..scripts.len()).map(|index| format!("s{}.x{index}", changed[index])));
    let plan = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let engine = Engine::start(".", worlds.iter().enumerate().map(spec).collect()).await.unwrap();
        let plan = engine.select(query).await.unwrap();
        engine.shutdown().await;
        plan
    });
    (plan, worlds)
}

#[test]
fn a_request_gets_two_restarts_with_growing_backoff_and_a_new_handshake() {
    use Step::{Answer, Error, Panic};
    let (plan, worlds) = select(&[vec![Answer, Answer, Panic, Answer, Error]], &[0]);
    let log = worlds[0].log.lock().unwrap();
    assert_eq!((plan.selected.len(), plan.adapters[0].restarts, log.aborts), (1, 2, 2));
    assert!(log.backoffs[0] < log.backoffs[1]);
    assert_eq!(plan.adapters[0].failures[0], "adapter x0 failed on static-deps: it panicked: scripted panic");
}

#[test]
fn a_second_timeout_is_final() {
    use Step::{Answer, Hang};
    let (plan, _) = select(&[vec![Answer, Answer, Hang, Answer, Hang]], &[0]);
    assert_eq!((plan.selected.len(), plan.adapters[0].restarts), (3, 1));
    assert!(plan.fallbacks[0].reason.contains("timed out after 30s"));
}

fn any_script() -> impl Strategy<Value = Vec<Step>> {
    let steps = [Step::Answer, Step::Answer, Step::Answer, Step::Panic, Step::Error, Step::Hang, Step::Empty];
    prop_oneof![1 => Just(Vec::new()), 2 => prop::collection::vec(prop::sample::select(steps.to_vec()), 1..12)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn faults_only_ever_add_tests_and_touch_no_other_adapter(
        scripts in prop::collection::vec(any_script(), 2..5),
        changed in prop::collection::vec(0..3usize, 4),
    ) {
        let (ideal, _) = select(&vec![Vec::new(); scripts.len()], &changed);
        let (plan, _) = select(&scripts, &changed);
        prop_assert_eq!(ideal.selected.len(), scripts.len());
        for (test, script) in ideal.selected.iter().zip(&scripts) {
            let own: Vec<_> = plan.selected.iter().filter(|other| other.adapter == test.adapter).collect();
            prop_assert!(own.iter().any(|other| other.id == test.id) || plan.unlisted().any(|adapter| adapter == test.adapter));
            prop_assert!(!script.is_empty() || own == [test]);
        }
    }
}
