//! Replays the last commits in a temporary checkout, to show what would have been selected and why.

mod causes;

use anyhow::{Result, bail};

use super::change::Change;
use super::interrupt::{Interrupt, supervised};
use super::observer::Observer;
use super::project::Project;
use super::query;
use super::session::Session;
use crate::repo::git::{Checkout, Commit};
use crate::repo::{files, paths, state};
use crate::report::estimate::{Estimate, Replayed};
use crate::report::{clean, count};
use causes::Causes;

/// Today's configuration applies to every commit.
pub fn estimate(project: Project, most: usize, observer: &impl Observer) -> Result<Estimate> {
    let commits = if project.git.commit("HEAD").is_some() { project.git.last_commits(most)? } else { Vec::new() };
    if project.git.is_shallow() && commits.len() < most {
        let deepen = format!("`git fetch --deepen {most}` gets more");
        if commits.is_empty() {
            bail!("this clone is shallow, and has no commit with a parent; {deepen}");
        }
        observer.warning(&format!(
            "this clone is shallow, and has only {} to replay; {deepen}",
            count(commits.len(), "commit")
        ));
    } else if commits.is_empty() {
        bail!("there is nothing to replay yet: it takes two commits to make a change");
    }
    let (home, checkout) = (project.root.clone(), Checkout::borrowing_from(&project.git)?);
    let (top_level, root) = (checkout.top_level.clone(), checkout.top_level.join(project.prefix()));
    let copy = Project::unshared(project.config, root.clone(), top_level, root);
    let estimate = supervised(async |interrupt| replay(&copy, &checkout, &commits, interrupt, observer).await)?;
    let text = serde_json::to_vec(&estimate)?;
    if let Err(error) = state::create(&home).and_then(|folder| state::replace(&folder.join(state::ESTIMATE), &text)) {
        observer.warning(&format!("the estimate cannot be kept for `tamiz report`: {error}"));
    }
    Ok(estimate)
}

pub fn last(project: &Project) -> Option<Estimate> {
    serde_json::from_slice(&files::read(state::folder(&project.root).join(state::ESTIMATE)).ok()?).ok()
}

async fn replay(
    project: &Project,
    checkout: &Checkout,
    commits: &[Commit],
    interrupt: &Interrupt,
    observer: &impl Observer,
) -> Result<Estimate> {
    let (mut replayed, mut causes, mut unread) = (Vec::new(), Causes::default(), None);
    for (commit, number) in commits.iter().zip(1..) {
        let lacking = checkout.switch_to(&commit.id)?;
        if !project.root.is_dir() {
            break;
        }
        let change = Change { base: Some(commit.parent.clone()), is_past: true, ..Change::default() };
        let (mut query, listing) = query::gather(project, &change, &[])?;
        unread = unread.or(lacking.into_iter().find(|path| paths::is_code(path) && query.changed.contains(path)));
        let session = Session::for_selection(project, &mut query, &listing, None)?;
        let select = async |engine: &tamiz_actors::Engine, _: &_| Ok(interrupt.unless(engine.select(query)).await??);
        let plan = session.run_within(interrupt, observer, select).await?;
        let (selected, total) = (plan.selected.len(), plan.total);
        let line = format!("[{number}/{}] {:.10} {selected} of {}", commits.len(), commit.id, count(total, "test"));
        observer.progress(&line);
        plan.adapters.iter().flat_map(|adapter| &adapter.failures).for_each(|failure| observer.warning(failure));
        causes.add(&plan);
        replayed.push(Replayed { commit: commit.id.clone(), subject: commit.subject.clone(), selected, total });
    }
    if let Some(path) = unread {
        observer.warning(&clean(&format!(
            "this partial clone lacks earlier versions of files such as {path}, so the figures are rough; clone without --filter"
        )));
    }
    let shares: Vec<_> =
        replayed.iter().filter(|it| it.total > 0).map(|it| it.selected as f64 / it.total as f64).collect();
    if shares.is_empty() {
        bail!("no tests were found in those commits; `tamiz doctor` shows what it finds");
    }
    let share = shares.iter().sum::<f64>() / shares.len() as f64;
    Ok(Estimate { schema: 1, share, commits: replayed, causes: causes.ranked(shares.len()) })
}
