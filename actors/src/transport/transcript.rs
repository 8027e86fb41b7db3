//! Recordings of a selection's inputs and of every exchange, and their replay without adapters.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Connection;
use crate::clock::BoxFuture;
use crate::failure::{Fault, Teardown};
use crate::secrets::Secrets;
use crate::select::{Query, Suite};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Selection { root: PathBuf, suites: Vec<Suite>, query: Box<Query> },
    Exchange { adapter: String, request: Value, reply: Result<String, Fault> },
    Closed { adapter: String, teardown: Teardown },
}

/// Writes each entry as it happens, so that a crash keeps what led up to it.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<io::Result<File>>>);

impl Recorder {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Ok(File::create(path)?)))))
    }

    pub(crate) fn record(&self, entry: &Entry, secrets: &Secrets) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(file) = &mut *state {
            let line = serde_json::to_string(entry).map_err(io::Error::from);
            if let Err(error) = line.and_then(|line| file.write_all((secrets.redact(&line) + "\n").as_bytes())) {
                *state = Err(error);
            }
        }
    }

    /// The error that cut the recording short, if any.
    pub fn error(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_ref().err().map(io::Error::to_string)
    }
}

/// One adapter's remaining entries, shared by its successive connections.
#[derive(Clone, Default)]
pub(crate) struct Replay(Arc<Mutex<VecDeque<Entry>>>);

impl Replay {
    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, entry: Entry) {
        self.entries().push_back(entry);
    }

    pub fn connect(&self) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for Replay {
    fn exchange<'a>(&'a mut self, line: &'a str) -> BoxFuture<'a, Result<String, Fault>> {
        let asked: Value = serde_json::from_str(line).unwrap_or_default();
        let reply = match self.entries().pop_front() {
            Some(Entry::Exchange { request, reply, .. }) if request["command"] == asked["command"] => reply,
            _ => Err(Fault::Spawn("the transcript holds no reply to this request".into())),
        };
        Box::pin(async { reply })
    }

    fn close(&mut self, _failed: bool) -> BoxFuture<'_, Teardown> {
        let teardown = match self.entries().pop_front_if(|entry| matches!(entry, Entry::Closed { .. })) {
            Some(Entry::Closed { teardown, .. }) => teardown,
            _ => Teardown::default(),
        };
        Box::pin(async { teardown })
    }
}
