//! Selects tests by reading alone. None of the repository's code runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tamiz_actors::internal::Transcript;
use tamiz_actors::{Plan, Query};

use super::change::Change;
use super::observer::Observer;
use super::project::Project;
use super::query;
use super::session::{self, Session};
use super::setting;
use crate::store::shared::entries::Setting;

/// A selection for which the change has been read, and no adapter has been asked.
pub struct Selection {
    session: Session,
    query: Query,
    /// Under which `merge` is to share that the commit has passed.
    setting: Option<String>,
}

impl Selection {
    /// `output` is where the plan will be saved. A saved plan also lists the tests that it skips.
    pub fn of_change(project: &Project, change: &Change, output: &Option<PathBuf>) -> Result<Self> {
        let (mut query, listing) = query::gather(project, change, &[output])?;
        query.lists_skipped = output.is_some();
        let may_verify = query.verifies && output.is_some() && project.shared.is_some();
        let setting = may_verify.then(|| setting::of(project)).transpose()?.map(Setting::digest);
        let session = Session::for_selection(project, &mut query, &listing, change.transcript.as_deref())?;
        Ok(Self { session, query, setting })
    }

    pub fn of_transcript(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let transcript = Transcript::parse(&text)
            .map_err(|error| anyhow!("{} is not a transcript, as --transcript writes it: {error}", path.display()))?;
        Ok(Self {
            session: Session::new(&transcript.root, transcript.adapters),
            query: transcript.query,
            setting: None,
        })
    }

    pub fn plan(self, observer: &impl Observer) -> Result<Plan> {
        let select = async |engine: &_, interrupt: &_| session::select(engine, interrupt, self.query).await;
        let mut plan = self.session.run(observer, select)?;
        plan.setting = self.setting;
        Ok(plan)
    }
}
