//! Finds out why a test is or is not selected, and what a change to a file would select.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};
use serde::Serialize;
use tamiz_actors::{Fallback, Plan, Query, ReasonKind, Selected};

use super::change::Change;
use super::observer::Observer;
use super::project::Project;
use super::query;
use super::reuse::Reused;
use super::session::{self, Session};
use super::sharing::{self, Finding, Found, Sharing};
use crate::store::shared::SharedStore;
use crate::store::shared::entries::now;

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
    /// Only for a selected test, and where there is a shared store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_pass: Option<SharedPass>,
}

#[derive(Serialize)]
pub struct SharedPass {
    /// Whether a run would take one, and so not run the test.
    pub taken: bool,
    pub reason: String,
}

impl SharedPass {
    fn of(refusal: Option<String>, finding: Option<&Finding>, is_taken: bool) -> Self {
        let reason = match (refusal, finding) {
            (None, Some(Finding::Taken(pass))) if !pass.only_cases.is_empty() => {
                format!(
                    "the cases that were skipped must be tried again, without the {} that passed",
                    pass.only_cases.len()
                )
            }
            (None, Some(Finding::Taken(pass))) if is_taken => {
                let time = UNIX_EPOCH + Duration::from_secs(now().min(pass.time));
                let time = humantime::format_rfc3339_seconds(time);
                return Self { taken: true, reason: format!("it passed at {time}, on all that it depends on now") };
            }
            (Some(refusal), _) => refusal,
            (None, Some(Finding::Taken(_))) => "it must show that a module which has changed since still loads".into(),
            (None, Some(Finding::Refused(reason))) => reason.clone(),
            (None, None) => "the recent runs hold none in which it ran whole and passed".into(),
        };
        Self { taken: false, reason }
    }
}

/// `subject` names a test or a file. Also returns the plan for the change.
pub fn explain(
    project: &Project,
    subject: &str,
    change: &Change,
    observer: &impl Observer,
) -> Result<(Explanation, Plan)> {
    let (mut query, listing) = query::gather(project, change, &[])?;
    let sharing = Sharing::begin(project, &listing, &[&change.transcript])?;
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
    let (mut found, mut reused, level) =
        (Found::default(), Reused::default(), change.level.unwrap_or(project.config.level));
    let (actual, to_run, what_if) = session.run(observer, async |engine, interrupt| {
        let actual = session::select(engine, interrupt, query).await?;
        let mut to_run = actual.clone();
        to_run.shadow = change.shadow;
        [&mut to_run.selected, &mut to_run.steps].into_iter().for_each(|work| work.retain(|test| !test.is_shadow()));
        if let Some(sharing) = &sharing {
            found = interrupt.unless(sharing.look_up(&to_run, &listing, level, engine, &mut reused)).await??;
        }
        Ok((actual, to_run, session::select(engine, interrupt, what_if).await?))
    })?;
    let other_setting = sharing.map(|sharing| sharing.other_setting()).transpose()?.flatten();
    let (refusal, taken) = (sharing::refusal(project, &to_run).or(other_setting), reused.settle(&to_run));
    project.shared.iter().flat_map(SharedStore::take_warnings).for_each(|warning| observer.warning(&warning));
    let shared_pass = |test: &Selected| {
        let is_taken = taken.get(&test.adapter).is_some_and(|ids| ids.contains(&test.id));
        SharedPass::of(refusal.clone(), found.0.get(&(test.adapter.clone(), test.id.clone())), is_taken)
    };

    let is_named = |test: &&Selected| {
        path.as_ref() == Some(&test.file)
            || subject.strip_prefix(&test.id).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let explained = |test: &Selected| {
        let mut test = test.clone();
        test.reasons.retain(|reason| reason.kind != ReasonKind::Shadow);
        let selected = !test.reasons.is_empty();
        ExplainedTest {
            selected,
            shared_pass: (selected && project.shared.is_some()).then(|| shared_pass(&test)),
            test,
        }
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
