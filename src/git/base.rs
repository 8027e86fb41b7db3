//! Chooses the commit that the change is measured against.

use anyhow::{Result, bail};

use super::Git;
use crate::ci;

const DEFAULT_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];
const DEEPEN: &str = "this clone is shallow: run `git fetch --unshallow`, or check out with fetch-depth: 0";

pub enum Base {
    Found {
        commit: String,
        name: String,
    },
    /// Why there is none, and how to mend that.
    Unknown(String),
}

impl Git {
    pub fn base(&self, asked: Option<&str>, head: Option<&str>) -> Result<Base> {
        let Some(head) = head else {
            return match asked {
                None | Some("HEAD") => Ok(Base::Unknown("the repository has no commit to compare with yet".into())),
                Some(name) => bail!("--base {name} names no revision: the repository has no commit yet"),
            };
        };
        if let Some(name) = asked {
            let Some(commit) = self.commit(name) else {
                bail!("--base {name} names no revision; {}", self.mend("check its spelling, or fetch it"));
            };
            return Ok(self.merge_base(name, &commit, head));
        }
        if let Some(branch) = ci::pull_request_base() {
            let found = [format!("origin/{branch}"), branch.clone()]
                .into_iter()
                .find_map(|name| Some((self.commit(&name)?, name)));
            return Ok(match found {
                Some((commit, name)) => self.merge_base(&name, &commit, head),
                None => Base::Unknown(format!(
                    "the pull request's base, {branch}, is not in this clone; {}",
                    self.mend("fetch it")
                )),
            });
        }
        let Some((name, commit)) = self.default_branch()? else {
            return Ok(Base::Unknown(format!(
                "no default branch was found; {}",
                self.mend("fetch it, or pass --base")
            )));
        };
        Ok(match self.merge_base(&name, &commit, head) {
            // After a push to the default branch, comparing it with itself would test nothing.
            Base::Found { commit, .. } if commit == head && ci::is_engine() => {
                match ci::commit_before_push().and_then(|before| self.commit(&before)).filter(|before| before != head) {
                    Some(before) => self.merge_base("the commit before the push", &before, head),
                    None => Base::Unknown(format!(
                        "this job builds {name} itself, and the commit before the push is unknown; {}",
                        self.mend("pass --base")
                    )),
                }
            }
            base => base,
        })
    }

    fn merge_base(&self, name: &str, commit: &str, head: &str) -> Base {
        let common = if commit == head { Ok(head.into()) } else { self.line(&["merge-base", commit, head]) };
        match common {
            Ok(commit) => Base::Found { commit, name: name.into() },
            Err(_) => {
                Base::Unknown(format!("{name} and HEAD have no commit in common; {}", self.mend("pass another --base")))
            }
        }
    }

    /// Its name and its commit.
    fn default_branch(&self) -> Result<Option<(String, String)>> {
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

    fn is_shallow(&self) -> bool {
        self.line(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    fn mend<'a>(&self, otherwise: &'a str) -> &'a str {
        if self.is_shallow() { DEEPEN } else { otherwise }
    }
}
