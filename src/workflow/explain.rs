//! Finds out why a test is or is not selected, and what a change to a file would select.

use anyhow::{Result, bail};
use serde::Serialize;
use tamiz_actors::{Fallback, Plan, Query, ReasonKind, Selected};

use super::observer::Observer;
use super::project::Project;
use super::query::{self, Change};
use super::session::{self, Session};

#[derive(Serialize)]
pub struct Explanation {
    pub schema: u32,
    pub subject: String,
    pub base: Option<String>,
    pub changed: Vec<String>,
    /// The tests that the subject names. Those that are not selected have no reasons.
    pub tests: Vec<ExplainedTest>,
    /// What a change to the subject alone would select.
    pub reaches: Vec<Selected>,
    pub fallbacks: Vec<Fallback>,
    pub inert: bool,
}

#[derive(Serialize)]
pub struct ExplainedTest {
    #[serde(flatten)]
    pub test: Selected,
    pub selected: bool,
}

/// `subject` names a test or a file. Also returns the plan for the change.
pub fn explain(
    project: &Project,
    subject: &str,
    change: &Change,
    observer: &impl Observer,
) -> Result<(Explanation, Plan)> {
    let (mut query, listing) = query::gather(project, change, &[])?;
    let session = Session::for_selection(project, &mut query, &listing, change.transcript.as_deref())?;
    let path = query::from_root(project, subject).ok();
    let path = path.filter(|path| listing.files.binary_search(path).is_ok() || query.changed.contains(path));
    let mut what_if = Query::changed(path.clone());
    what_if.absent = query.absent.intersection(&what_if.changed).cloned().collect();
    (query.explains, what_if.explains) = (true, true);
    what_if.rules = query.rules.clone();
    what_if.rules.always_run = Default::default();
    what_if.history.edges.clone_from(&query.history.edges);
    what_if.history.recordings.clone_from(&query.history.recordings);
    // A shadow plan lists the tests that are skipped, too.
    query.shadow = true;
    let (actual, what_if) = session.run(observer, async |engine, interrupt| {
        Ok((session::select(engine, interrupt, query).await?, session::select(engine, interrupt, what_if).await?))
    })?;

    let is_named = |test: &&Selected| {
        path.as_ref() == Some(&test.file)
            || subject.strip_prefix(&test.id).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let explained = |test: &Selected| {
        let mut test = test.clone();
        test.reasons.retain(|reason| reason.kind != ReasonKind::Shadow);
        ExplainedTest { selected: !test.reasons.is_empty(), test }
    };
    let tests: Vec<_> = actual.selected.iter().filter(is_named).map(explained).collect();
    if tests.is_empty() && path.is_none() {
        bail!(
            "{subject} is neither a test nor a file of the project; `tamiz select --all --list tests` lists the tests"
        );
    }
    let explanation = Explanation {
        schema: 1,
        subject: path.unwrap_or_else(|| subject.into()),
        base: actual.base.clone(),
        changed: actual.changed.clone(),
        fallbacks: if tests.is_empty() { what_if.fallbacks } else { actual.fallbacks.clone() },
        tests,
        inert: !what_if.inert.is_empty(),
        reaches: what_if.selected,
    };
    Ok((explanation, actual))
}
