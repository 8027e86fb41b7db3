use std::fmt::Write;

use anyhow::{Result, bail};
use serde::Serialize;
use tamiz_actors::{Fallback, Plan, Query, ReasonKind, Selected};

use crate::Status;
use crate::cli::ExplainArgs;
use crate::report::plan::{against, fallback_text, reason_text, some_of};
use crate::report::{Console, clean, count};
use crate::workflow::project::Project;
use crate::workflow::query;
use crate::workflow::session::{self, Session};

#[derive(Serialize)]
struct Explanation {
    schema: u32,
    subject: String,
    base: Option<String>,
    changed: Vec<String>,
    /// The tests that the subject names. Those that are not selected have no reasons.
    tests: Vec<ExplainedTest>,
    /// What a change to the subject alone would select.
    reaches: Vec<Selected>,
    fallbacks: Vec<Fallback>,
    inert: bool,
}

#[derive(Serialize)]
struct ExplainedTest {
    #[serde(flatten)]
    test: Selected,
    selected: bool,
}

pub fn explain(args: &ExplainArgs, console: &Console) -> Result<Status> {
    let project = Project::open()?;
    let (mut query, listing) = query::gather(&project, &args.change, &[])?;
    let session = Session::for_selection(&project, &mut query, &listing, args.change.transcript.as_deref())?;
    let path = query::from_root(&project, &args.subject).ok();
    let path = path.filter(|path| listing.files.binary_search(path).is_ok() || query.changed.contains(path));
    let mut what_if = Query::changed(path.clone());
    what_if.absent = query.absent.intersection(&what_if.changed).cloned().collect();
    what_if.rules = query.rules.clone();
    what_if.rules.always_run = Default::default();
    what_if.history.edges.clone_from(&query.history.edges);
    what_if.history.recordings.clone_from(&query.history.recordings);
    // A shadow plan lists the tests that are skipped, too.
    query.shadow = true;
    let (actual, what_if) = session.run(console, async |engine, interrupt| {
        Ok((session::select(engine, interrupt, query).await?, session::select(engine, interrupt, what_if).await?))
    })?;

    let is_named = |test: &&Selected| {
        path.as_ref() == Some(&test.file)
            || args.subject.strip_prefix(&test.id).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let explained = |test: &Selected| {
        let mut test = test.clone();
        test.reasons.retain(|reason| reason.kind != ReasonKind::Shadow);
        ExplainedTest { selected: !test.reasons.is_empty(), test }
    };
    let tests: Vec<_> = actual.selected.iter().filter(is_named).map(explained).collect();
    if tests.is_empty() && path.is_none() {
        bail!(
            "{} is neither a test nor a file of the project; `tamiz select --all --list tests` lists the tests",
            args.subject
        );
    }
    let explanation = Explanation {
        schema: 1,
        subject: path.unwrap_or_else(|| args.subject.clone()),
        base: actual.base.clone(),
        changed: actual.changed.clone(),
        fallbacks: if tests.is_empty() { what_if.fallbacks } else { actual.fallbacks.clone() },
        tests,
        inert: !what_if.inert.is_empty(),
        reaches: what_if.selected,
    };
    console.result(&explanation, || text(&explanation, &actual, console.verbose))?;
    Ok(Status::Success)
}

fn text(explanation: &Explanation, actual: &Plan, verbose: bool) -> String {
    let mut text = String::new();
    for ExplainedTest { test, selected } in &explanation.tests {
        let id = clean(&test.id);
        let _ = match selected {
            true => writeln!(text, "{id} is selected:"),
            false => writeln!(text, "{id} is not selected: it depends on nothing in the change ({}).", against(actual)),
        };
        for reason in &test.reasons {
            let _ = writeln!(text, "  {}", reason_text(reason));
        }
    }
    let own = |test: &&Selected| explanation.tests.iter().any(|named| named.test.id == test.id);
    let others: Vec<_> = explanation.reaches.iter().filter(|test| !own(test)).collect();
    let subject = clean(&explanation.subject);
    if !others.is_empty() {
        let _ = writeln!(text, "A change to {subject} selects {}:", count(others.len(), "test"));
    } else if explanation.inert {
        let _ = writeln!(text, "{subject} is inert: a change to it selects no test.");
    } else if explanation.tests.is_empty() {
        let _ = writeln!(text, "No test depends on {subject}.");
    }
    text += &some_of(&others, verbose);
    text.extend(explanation.fallbacks.iter().map(|fallback| fallback_text(fallback) + "\n"));
    text
}
