//! Branches, and how commits are related.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Git;

const DEFAULT_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];
/// So many commits change about everything, and so a search further back would save nothing.
const MOST_ANCESTORS: &str = "--max-count=10000";

pub struct Commit {
    pub id: String,
    pub parent: String,
    pub subject: String,
}

impl Git {
    pub fn commit(&self, revision: &str) -> Option<String> {
        // git would take it for an option.
        if revision.starts_with('-') {
            return None;
        }
        self.line(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]).ok()
    }

    pub fn branch(&self) -> Option<String> {
        self.line(&["symbolic-ref", "--quiet", "--short", "HEAD"]).ok()
    }

    /// The name and the commit of a branch, on `origin` if it is there.
    pub fn find_branch(&self, branch: &str) -> Option<(String, String)> {
        [format!("origin/{branch}"), branch.into()]
            .into_iter()
            .find_map(|name| Some((name.clone(), self.commit(&name)?)))
    }

    /// Its name and its commit.
    pub fn default_branch(&self) -> Result<Option<(String, String)>> {
        let text = self.line(&[
            "for-each-ref",
            "--format=%(refname) %(objectname) %(symref:short)",
            "refs/heads",
            "refs/remotes",
        ])?;
        let refs: Vec<Vec<_>> = text.lines().map(|line| line.split(' ').collect()).collect();
        let find = |prefix: &str, short: String| {
            let fields = refs.iter().find(|fields| fields[0].strip_prefix(prefix) == Some(&short))?;
            let target = fields.get(2).filter(|target| !target.is_empty());
            Some((target.map_or(short, |target| (*target).into()), (*fields.get(1)?).to_owned()))
        };
        let remote = ["HEAD"]
            .iter()
            .chain(&DEFAULT_BRANCHES)
            .find_map(|branch| find("refs/remotes/", format!("origin/{branch}")));
        let local = || DEFAULT_BRANCHES.iter().find_map(|branch| find("refs/heads/", (*branch).into()));
        // The one branch of a shallow clone may be anything that was fetched.
        let only = || match &refs[..] {
            [fields] if !self.is_shallow() => find("refs/heads/", fields[0].strip_prefix("refs/heads/")?.into()),
            _ => None,
        };
        Ok(remote.or_else(local).or_else(only))
    }

    pub fn merge_base(&self, commit: &str, head: &str) -> Option<String> {
        if commit == head { Some(head.into()) } else { self.line(&["merge-base", commit, head]).ok() }
    }

    /// The newest of the commits that is `head` or an ancestor of it.
    pub fn newest_among(&self, commits: &BTreeSet<String>, head: &str) -> Option<String> {
        if commits.is_empty() {
            return None;
        }
        let ancestors = self.line(&["rev-list", MOST_ANCESTORS, head, "--"]).ok()?;
        ancestors.lines().find(|commit| commits.contains(*commit)).map(String::from)
    }

    /// The short id of a commit after `base` whose message holds the text, in any letter case.
    pub fn commit_saying(&self, text: &str, base: &str, head: &str) -> Option<String> {
        let search = ["--max-count=1", "--abbrev-commit", "--fixed-strings", "--regexp-ignore-case", "--grep", text];
        self.line(&[&["rev-list"], &search[..], &[head, "--not", base, "--"]].concat()).ok().filter(|id| !id.is_empty())
    }

    /// HEAD and its first parents, the newest first. One that has no parent here is left out.
    pub fn last_commits(&self, most: usize) -> Result<Vec<Commit>> {
        let most = format!("--max-count={most}");
        let text = self.line(&["rev-list", "--first-parent", "--format=%P%x00%s", &most, "HEAD", "--"])?;
        let lines: Vec<_> = text.split('\n').collect();
        let commit = |[header, details]: &[&str; 2]| {
            let (parents, subject) = details.split_once('\0')?;
            let (id, parent) = (header.strip_prefix("commit ")?, parents.split_whitespace().next()?);
            Some(Commit { id: id.into(), parent: parent.into(), subject: subject.into() })
        };
        Ok(lines.as_chunks().0.iter().filter_map(commit).collect())
    }

    pub fn is_shallow(&self) -> bool {
        self.line(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }
}
