//! The change that the user asks about, and what git says of its commits and tracked files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use tamiz_actors::Query;

use super::base::{self, Base};
use super::project::Project;
use crate::config::Level;
use crate::repo::env;
use crate::repo::git::joined;

const ASKS_FOR_ALL: &str = "[tamiz all]";

/// Which change to select for, and how.
#[derive(Default)]
pub struct Change {
    pub base: Option<String>,
    pub head: Option<String>,
    /// With a base, these limit the change; without one, they are taken as changed.
    pub files: Vec<String>,
    /// If there are any, only the tests under these paths are wanted.
    pub only: Vec<String>,
    pub all: bool,
    pub shadow: bool,
    pub level: Option<Level>,
    /// Where to record the exchanges with the adapters.
    pub transcript: Option<PathBuf>,
    /// It is an earlier commit, on which neither today's variables nor today's history bear.
    pub is_past: bool,
    /// Other machines select for it too, and each runs a part.
    pub is_shard: bool,
}

/// What git says of the tracked files. Paths are relative to the top level.
pub struct Tracked {
    /// Those that differ from the base; `None` if nothing is compared.
    pub changed: Option<Vec<String>>,
    /// Those that differ from HEAD.
    pub edited: Vec<String>,
    /// Those that differ from the index.
    pub unstaged: Vec<String>,
    pub is_base_verified: bool,
    /// Who asks for every test. It is found here because that takes git too.
    pub asks_for_all: Option<String>,
}

/// Comparing the work tree takes longest. It is compared with the index, which need not wait for the base to be found.
pub fn tracked_change(project: &Project, change: &Change, query: &mut Query) -> Result<Tracked> {
    let (git, is_index_rewritten) = (&project.git, project.git.watch_index()?);
    std::thread::scope(|scope| {
        let unstaged = scope.spawn(|| git.unstaged());
        let is_base_verified = find_commits(project, change, query)?;
        let (base, head) = (query.base.as_ref(), query.head.as_ref());
        let asks_for_all = scope.spawn(move || request_for_all(project, base, head, change.is_past));
        let commits = BTreeSet::from_iter(base.into_iter().chain(head));
        let jobs: Vec<_> = commits.iter().map(|&commit| scope.spawn(move || git.staged_since(commit))).collect();
        let (unstaged, mut since) = (joined(unstaged)??, BTreeMap::new());
        for (commit, job) in commits.into_iter().zip(jobs) {
            let staged = joined(job)??;
            // A file that is staged or unstaged meanwhile could be in neither list.
            let paths = match is_index_rewritten() {
                true => git.changed_since(commit)?,
                false => git.net_changes(commit, staged, &unstaged)?,
            };
            since.insert(commit, paths);
        }
        let [changed, edited] = [base, head].map(|commit| since.get(commit?).cloned());
        let edited = edited.unwrap_or_default();
        Ok(Tracked { changed, edited, unstaged, is_base_verified, asks_for_all: joined(asks_for_all)? })
    })
}

/// Notes HEAD and the base in the query. Returns whether the base is known to have passed.
fn find_commits(project: &Project, change: &Change, query: &mut Query) -> Result<bool> {
    let git = &project.git;
    query.head = git.commit("HEAD");
    if let Some(head) = &change.head
        && git.commit(head).is_none_or(|commit| Some(commit) != query.head)
    {
        bail!(
            "--head {head} is not the commit that is checked out; tamiz reads the working tree, so check it out first"
        );
    }
    if change.files.is_empty() || change.base.is_some() {
        match base::choose(project, change.base.as_deref(), query.head.as_deref(), &mut query.warnings)? {
            Base::Found { commit, name, is_verified } => {
                (query.base, query.base_name) = (Some(commit), Some(name));
                return Ok(is_verified);
            }
            Base::Unknown(reason) => query.doubts.extend((!change.all).then_some(reason)),
        }
    }
    Ok(false)
}

/// Who asks for every test, if anyone does other than by a flag.
pub fn request_for_all(
    project: &Project,
    base: Option<&String>,
    head: Option<&String>,
    is_past: bool,
) -> Option<String> {
    let is_on = |value: String| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str());
    if !is_past && env::variable("TAMIZ_ALL").is_some_and(is_on) {
        return Some("TAMIZ_ALL is set".into());
    }
    let (base, head) = base.zip(head).filter(|(base, head)| base != head)?;
    project.git.commit_saying(ASKS_FOR_ALL, base, head).map(|commit| format!("commit {commit} says {ASKS_FOR_ALL}"))
}
