//! Finds a project's tools, suites and tests, asking the runners where reading leaves doubt.

use anyhow::Result;
use tamiz_actors::Plan;

use super::change::Change;
use super::environment::Environment;
use super::observer::Observer;
use super::options::{self, Overrides};
use super::project::Project;
use super::query;
use super::session::{self, Session};

/// Returns the tools, and a plan of every test.
pub fn examine(project: &Project, observer: &impl Observer) -> Result<(Environment, Plan)> {
    let found = Environment::probe(project)?;
    let (mut query, listing) = query::gather(project, &Change { all: true, ..Change::default() }, &[])?;
    let (options, _) = options::resolve(&Overrides::default(), project)?;
    let session = Session::for_selection(project, &mut query, &listing, None)?;
    let warnings = std::mem::take(&mut query.warnings);
    let plan = session
        .run(observer, async |engine, interrupt| session::select_to_run(engine, interrupt, query, &options).await)?;
    warnings.iter().for_each(|warning| observer.warning(warning));
    Ok((found, plan))
}
