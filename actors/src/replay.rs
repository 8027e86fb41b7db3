//! Reads a transcript as the query and the adapters of a selection that can be made again.

use std::path::PathBuf;

use crate::select::Query;
use crate::spec::AdapterSpec;
use crate::transport::transcript::{Entry, Replay};

/// A recording, ready to be selected from again.
pub struct Transcript {
    pub root: PathBuf,
    pub adapters: Vec<AdapterSpec>,
    pub query: Query,
}

impl Transcript {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut entries = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(|(index, line)| {
            serde_json::from_str(line)
                .map_err(|error| format!("line {} is not a transcript entry ({error})", index + 1))
        });
        let Some(Entry::Selection { root, suites, query }) = entries.next().transpose()? else {
            return Err("it does not begin with a selection".into());
        };
        let replays: Vec<Replay> = suites.iter().map(|_| Replay::default()).collect();
        for entry in entries {
            let entry = entry?;
            if let Entry::Exchange { adapter, .. } | Entry::Closed { adapter, .. } = &entry
                && let Some(index) = suites.iter().position(|suite| suite.name == *adapter)
            {
                replays[index].push(entry);
            }
        }
        let spec = |(suite, replay): (_, Replay)| AdapterSpec::from_suite(suite, replay.into());
        Ok(Self { root, adapters: suites.into_iter().zip(replays).map(spec).collect(), query: *query })
    }
}
