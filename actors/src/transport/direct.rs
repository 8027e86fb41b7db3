use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use tokio::sync::oneshot;

use super::Connection;
use crate::adapter::{Adapter, respond};
use crate::clock::BoxFuture;
use crate::failure::{Fault, Teardown};

type Hook = Arc<dyn Fn() + Send + Sync>;
type Call = (String, oneshot::Sender<Result<String, Fault>>);

/// Serves an [`Adapter`] in this process, on a thread of its own, one request at a time.
/// A panic becomes a failure like any other, and a restart makes a new adapter.
#[derive(Clone)]
pub struct Direct {
    make: Arc<dyn Fn() -> Box<dyn Adapter> + Send + Sync>,
    abort: Option<Hook>,
}

impl Direct {
    /// `make` is called at the start and for each restart.
    pub fn new<A: Adapter + 'static>(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self { make: Arc::new(move || Box::new(make())), abort: None }
    }

    /// Sets a hook that is called once for each failure, and must return promptly.
    /// A thread cannot be killed, so this is the place to release an adapter that hangs.
    pub fn on_abort(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.abort = Some(Arc::new(hook));
        self
    }

    pub(super) fn connect(&self) -> Result<Box<dyn Connection>, Fault> {
        let (calls, inbox) = mpsc::channel::<Call>();
        let make = Arc::clone(&self.make);
        let work = move || {
            let mut adapter = None;
            for (line, reply) in inbox {
                let answer = contained(|| respond(adapter.get_or_insert_with(|| make()).as_mut(), &line));
                let _ = reply.send(answer.map_err(Fault::Panic));
            }
        };
        std::thread::Builder::new().spawn(work).map_err(|error| Fault::Spawn(error.to_string()))?;
        Ok(Box::new(InProcess { calls: Some(calls), abort: self.abort.clone() }))
    }
}

fn contained<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("(no message)").to_owned()
    })
}

struct InProcess {
    calls: Option<mpsc::Sender<Call>>,
    abort: Option<Hook>,
}

impl Connection for InProcess {
    fn exchange<'a>(&'a mut self, request: &'a str) -> BoxFuture<'a, Result<String, Fault>> {
        Box::pin(async move {
            let (reply, answer) = oneshot::channel();
            self.calls.as_ref().and_then(|calls| calls.send((request.to_owned(), reply)).ok()).ok_or(Fault::Eof)?;
            answer.await.unwrap_or(Err(Fault::Eof))
        })
    }

    fn close(&mut self, failed: bool) -> BoxFuture<'_, Teardown> {
        self.calls = None;
        let hook_panic = self.abort.take().filter(|_| failed).and_then(|hook| contained(|| hook()).err());
        let stderr = hook_panic.map(|panic| format!("the abort hook panicked: {panic}")).unwrap_or_default();
        Box::pin(async { Teardown { exit: None, stderr } })
    }
}
