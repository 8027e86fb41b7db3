//! Selects tests by reading alone. None of the repository's code runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tamiz_actors::internal::Transcript;
use tamiz_actors::{Plan, Query};

use super::observer::Observer;
use super::project::Project;
use super::query::{self, Change};
use super::session::{self, Session};

/// A selection for which the change has been read, and no adapter has been asked.
pub struct Selection {
    session: Session,
    query: Query,
}

impl Selection {
    /// `output` is where the plan will be saved. A saved plan also lists the tests that it skips.
    pub fn of_change(project: &Project, change: &Change, output: &Option<PathBuf>) -> Result<Self> {
        let (mut query, listing) = query::gather(project, change, &[output])?;
        query.lists_skipped = output.is_some();
        let session = Session::for_selection(project, &mut query, &listing, change.transcript.as_deref())?;
        Ok(Self { session, query })
    }

    pub fn of_transcript(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let transcript = Transcript::parse(&text)
            .map_err(|error| anyhow!("{} is not a transcript, as --transcript writes it: {error}", path.display()))?;
        Ok(Self { session: Session::new(&transcript.root, transcript.adapters), query: transcript.query })
    }

    pub fn plan(self, observer: &impl Observer) -> Result<Plan> {
        self.session.run(observer, async |engine, interrupt| session::select(engine, interrupt, self.query).await)
    }
}
