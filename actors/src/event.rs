//! The one stream through which the actors and the executor tell the outside what happens.

use tokio::sync::mpsc;

use crate::record::{Problem, RunnerRecord, TestResult};

#[derive(Debug, Clone)]
pub enum Event {
    AdapterFailed {
        message: String,
        restarting: bool,
    },
    Warning(String),
    RunStarted {
        tests: usize,
    },
    RunnerStarted {
        label: String,
        command: Vec<String>,
    },
    Retrying {
        label: String,
        failures: usize,
    },
    /// A command runs again to show that flaky and quarantined tests were its only fault.
    Confirming {
        label: String,
    },
    /// A runner is asked for its tests.
    Listing {
        suite: String,
    },
    /// Carries all that a runner has to say, so that concurrent output cannot interleave.
    RunnerFinished {
        label: String,
        tests: usize,
        runners: Vec<RunnerRecord>,
        results: Vec<TestResult>,
        problems: Vec<Problem>,
    },
}

/// The sending end. The default one has no listener.
#[derive(Debug, Clone, Default)]
pub struct Events(Option<mpsc::UnboundedSender<Event>>);

impl Events {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(Some(sender)), receiver)
    }

    pub(crate) fn emit(&self, event: Event) {
        if let Some(sender) = &self.0 {
            // A listener that has left is no reason to stop the work.
            let _ = sender.send(event);
        }
    }
}
