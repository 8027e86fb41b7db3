//! One conformance suite, over the subprocess transport and the direct one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tamiz_actors::protocol::{Edge, Handshake, HandshakeParams, StaticDeps, StaticDepsParams, TestItem};
use tamiz_actors::{Adapter, AdapterResult, AdapterSpec, Direct, Engine, Query, Subprocess, Transport};

use crate::support::{FAULTY_ADAPTER, Repo};

/// The faulty adapter's twin, in process.
struct Twin {
    mode: &'static str,
    has_crashed: Arc<AtomicBool>,
}

impl Adapter for Twin {
    fn handshake(&mut self, _: HandshakeParams) -> AdapterResult<Handshake> {
        Ok(Handshake { protocol: if self.mode == "wrong-protocol" { 2 } else { 1 }, ..Handshake::new("foo", "1") })
    }

    fn discover(&mut self) -> AdapterResult<Vec<TestItem>> {
        Ok(["tests/a_test.foo", "tests/b_test.foo"]
            .map(|id| TestItem { node_id: id.into(), file: id.into(), ..Default::default() })
            .into())
    }

    fn static_deps(&mut self, _: StaticDepsParams) -> AdapterResult<StaticDeps> {
        match self.mode {
            "crash" => panic!("crashing on purpose"),
            "crash-once" if !self.has_crashed.swap(true, Ordering::SeqCst) => panic!("crashing on purpose"),
            "error-reply" => return Err("failing on purpose".into()),
            "hang" => loop {
                std::thread::park();
            },
            _ => {}
        }
        Ok(StaticDeps { edges: vec![Edge::new("tests/a_test.foo", "src/a.foo")], ..Default::default() })
    }
}

async fn conforms(transport: impl Fn(&'static str) -> Transport) {
    // The mode, the number of tests selected, the restarts, and words of the first failure.
    let cases = [
        ("healthy", 1, 0, None),
        ("crash-once", 1, 1, Some("crashing on purpose")),
        ("crash", 2, 2, Some("crashing on purpose")),
        ("error-reply", 2, 2, Some("failing on purpose")),
        ("wrong-protocol", 0, 0, Some("protocol 2")),
        ("hang", 2, 1, Some("timed out")),
    ];
    for (mode, selected, restarts, words) in cases {
        let repo = Repo::toy(mode, "");
        let spec = AdapterSpec::new("foo", &["*.foo"], transport(mode))
            .unwrap()
            .timeout(Duration::from_secs(if mode == "hang" { 2 } else { 60 }));
        let engine = Engine::start(repo.path(""), vec![spec]).await.unwrap();
        let plan = engine.select(Query::changed(["src/a.foo"])).await.unwrap();
        tokio::join!(engine.shutdown(), engine.shutdown());
        engine.shutdown().await;

        let report = &plan.adapters[0];
        assert_eq!((plan.selected.len(), report.restarts), (selected, restarts), "{mode}");
        assert_eq!(
            report.failures.first().map(|failure| failure.contains(words.unwrap_or_default())),
            words.map(|_| true),
            "{mode}: {report:?}"
        );
        assert!(!plan.is_empty() && engine.select(Query::default()).await.is_err(), "{mode}");
    }
}

#[tokio::test]
async fn over_a_subprocess() {
    conforms(|mode| Subprocess::new(["python3", FAULTY_ADAPTER, mode]).into()).await;
}

#[tokio::test]
async fn in_process() {
    conforms(|mode| {
        let has_crashed = Arc::default();
        Direct::new(move || Twin { mode, has_crashed: Arc::clone(&has_crashed) }).into()
    })
    .await;
}
