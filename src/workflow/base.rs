//! Chooses the commit that the change is measured against.
//!
//! Skipping a test is sound if it passed at the base. A branch trusts the branch that it will be merged into. The
//! default branch has nothing to trust but the record of its own runs.

use anyhow::{Result, bail};

use super::ci::{self, Job, Target};
use super::project::Project;
use super::shared_history;
use crate::adapters;
use crate::repo::git::Git;
use crate::repo::paths;
use crate::store::{Store, Verified};

const DEEPEN: &str = "this clone is shallow: run `git fetch --unshallow`, or check out with fetch-depth: 0";
const KEEP_HISTORY: &str =
    "keep .tamiz between jobs or set up [shared], so that the next can start from the last green commit";

pub enum Base {
    Found {
        commit: String,
        name: String,
        /// Whether it is known to have passed all its tests.
        is_verified: bool,
    },
    /// Why there is none, and how to mend that.
    Unknown(String),
}

impl Base {
    fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Found { commit, .. } if commit == wanted)
    }
}

pub fn choose(project: &Project, asked: Option<&str>, head: Option<&str>, warnings: &mut Vec<String>) -> Result<Base> {
    let Some(head) = head else {
        return match asked {
            None | Some("HEAD") => Ok(Base::Unknown("the repository has no commit to compare with yet".into())),
            Some(name) => bail!("--base {name} names no revision: the repository has no commit yet"),
        };
    };
    let is_ci = ci::is_ci();
    // Selection reads the store too, and reports what is wrong with it.
    let history = is_ci.then(|| Store::with_existing(&project.root, warnings, |store| store.verified()).ok().flatten());
    let mut history = history.flatten().unwrap_or_default();
    if is_ci {
        shared_history::add_verified(project, &mut history)?;
    }
    let search = Search { project, git: &project.git, head, is_ci, job: Job::current(), history };
    match asked {
        Some(name) => search.asked(name),
        None if search.job.targets.is_empty() => search.of_branch(warnings),
        None => Ok(search.of_pull_request(warnings)),
    }
}

struct Search<'a> {
    project: &'a Project,
    git: &'a Git,
    head: &'a str,
    is_ci: bool,
    job: Job,
    history: Verified,
}

impl Search<'_> {
    fn asked(&self, name: &str) -> Result<Base> {
        let Some(commit) = self.git.commit(name) else {
            bail!("--base {name} names no revision; {}", self.mend("check its spelling, or fetch it"));
        };
        let base = self.fork_from(name, &commit);
        if base.is(self.head) && self.is_ci && !self.means_edits(name == "HEAD")? {
            return Ok(Base::Unknown(format!(
                "the base, {name}, is HEAD itself or contains it, so there is nothing to compare with; leave out --base on the default branch"
            )));
        }
        Ok(base)
    }

    fn of_pull_request(&self, warnings: &mut Vec<String>) -> Base {
        let mut fallback = None;
        for (name, commit) in self.job.targets.iter().filter_map(|target| self.resolve(target)) {
            match self.fork_from(&name, &commit) {
                // Its commit is not recorded, or the default branch would find nothing to compare with after a fast-forward.
                Base::Found { commit, name, .. } if commit != self.head => {
                    return Base::Found { commit, name, is_verified: false };
                }
                base => fallback = fallback.or(Some(base)),
            }
        }
        let base = fallback.unwrap_or_else(|| {
            let branch = self.job.targets.iter().find_map(|target| match target {
                Target::Branch(name) => Some(format!(", {name},")),
                _ => None,
            });
            let branch = branch.unwrap_or_default();
            Base::Unknown(format!("the pull request's base{branch} is not in this clone; {}", self.mend("fetch it")))
        });
        match base {
            base if !self.is_ci => base,
            Base::Found { name, .. } => self.of_default_branch(&name, warnings),
            unknown => self.last_verified().unwrap_or(unknown),
        }
    }

    fn resolve(&self, target: &Target) -> Option<(String, String)> {
        let commit = match target {
            Target::Branch(branch) => return self.git.find_branch(branch),
            Target::Commit(commit) => self.git.commit(commit)?,
            Target::MergedWith(source) => {
                self.git.commit("HEAD^2").filter(|parent| parent == source).and_then(|_| self.git.commit("HEAD^1"))?
            }
        };
        Some(("the pull request's base".into(), commit))
    }

    fn of_branch(&self, warnings: &mut Vec<String>) -> Result<Base> {
        let default = match self.job.default_branch.as_deref().and_then(|branch| self.git.find_branch(branch)) {
            None => self.git.default_branch()?,
            named => named,
        };
        let Some((name, commit)) = default else {
            let unknown = || format!("no default branch was found; {}", self.mend("fetch it, or pass --base"));
            return Ok(self.last_verified().unwrap_or_else(|| Base::Unknown(unknown())));
        };
        let base = self.fork_from(&name, &commit);
        // A clone that is used again can hold an old position of the branch.
        let is_default = |branch: &str| branch.trim_start_matches("origin/") == name.trim_start_matches("origin/");
        let builds_default = base.is(self.head) || self.job.branch.as_deref().is_some_and(is_default);
        if !self.is_ci || !builds_default {
            return Ok(base);
        }
        if self.means_edits(false)? {
            return Ok(self.last_verified().unwrap_or(base));
        }
        Ok(self.of_default_branch(&name, warnings))
    }

    fn of_default_branch(&self, name: &str, warnings: &mut Vec<String>) -> Base {
        if let Some(base) = self.last_verified() {
            return base;
        }
        let unknown = |cause: &str| Base::Unknown(format!("this job builds {name} itself, and {cause}"));
        if self.history.commits.contains(self.head) {
            return unknown("HEAD has passed before, so there is nothing to compare with");
        }
        if self.history.has_runs {
            let mend = self.mend("a green run with no edits and no runner arguments becomes the next base");
            return unknown(&format!("no ancestor has a complete green run in the history; {mend}"));
        }
        // After a forced push, what was there before says nothing about the commits that are left.
        match self.job.before_push.as_deref().and_then(|before| self.ancestor(before)) {
            Some(commit) => {
                warnings.push(format!(
                    "there is no history, so the commit before the push is taken to have passed; {KEEP_HISTORY}"
                ));
                Base::Found { commit, name: "the commit before the push".into(), is_verified: false }
            }
            None => unknown(&format!("no earlier commit is known to have passed; {}", self.mend(KEEP_HISTORY))),
        }
    }

    /// Never HEAD: whoever builds a commit again wants its tests to run.
    fn last_verified(&self) -> Option<Base> {
        let commit = match self.git.newest_among(&self.history.commits, self.head) {
            Some(commit) => Some(commit).filter(|commit| commit != self.head)?,
            None => self.ancestor(self.job.last_green.as_deref()?)?,
        };
        Some(Base::Found { commit, name: "the last verified commit".into(), is_verified: true })
    }

    /// The commit, if it comes before HEAD.
    fn ancestor(&self, revision: &str) -> Option<String> {
        let commit = self.git.commit(revision).filter(|commit| commit != self.head)?;
        self.git.merge_base(&commit, self.head).filter(|common| *common == commit)
    }

    fn fork_from(&self, name: &str, commit: &str) -> Base {
        match self.git.merge_base(commit, self.head) {
            Some(commit) => {
                Base::Found { is_verified: self.history.commits.contains(&commit), commit, name: name.into() }
            }
            None => {
                Base::Unknown(format!("{name} and HEAD have no commit in common; {}", self.mend("pass another --base")))
            }
        }
    }

    /// Whether the tree has edits that someone means to test, and not just what the steps of a job left in it.
    fn means_edits(&self, asks_for_head: bool) -> Result<bool> {
        // `CI` alone is also set by people and by tools.
        if ci::is_engine() && !asks_for_head {
            return Ok(false);
        }
        let rules = self.project.config.selection_rules()?;
        // Any job may generate code, so new files count only where the edits were asked for.
        Ok(self.git.changed_since(self.head)?.iter().any(|path| !rules.is_inert(path))
            || (asks_for_head && self.git.untracked(&adapters::by_products())?.iter().any(|path| paths::is_code(path))))
    }

    fn mend<'a>(&self, otherwise: &'a str) -> &'a str {
        if self.git.is_shallow() { DEEPEN } else { otherwise }
    }
}
