//! Finds the shared passes that hold for this tree, and why the others do not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use tamiz_actors::internal::RunRecord;
use tamiz_actors::{Engine, Plan, Query, Selected};

use super::{Sharing, key};
use crate::config::Level;
use crate::repo::git::{Listing, UNKNOWN, Versions, blob_of};
use crate::repo::paths;
use crate::report::plan::{fallback_text, reason_text};
use crate::store::shared::entries::{Pass, Passes, RunEntry, is_fresh};
use crate::store::shared::{Address, Object};
use crate::workflow::edits::differing;
use crate::workflow::reuse::Reused;
use crate::workflow::{query, setting};

/// Each tree costs a selection. A run hands on the passes that it took, so the newest trees hold nearly all.
const MOST_TREES: usize = 4;
const MOST_DIFFERENCES_NAMED: usize = 5;

#[derive(Clone)]
pub enum Finding {
    Taken(Pass),
    Refused(String),
}

/// By adapter and id. A test of which the store has no pass is left out.
#[derive(Default)]
pub struct Found(pub BTreeMap<(String, String), Finding>);

impl Found {
    /// Leaves out the cases that have passed, in the tests that must run for those that were skipped.
    pub fn skip_cases(&self, plan: &mut Plan) {
        for test in &mut plan.selected {
            if let Some(Finding::Taken(pass)) = self.0.get(&key(test)) {
                let cases = test.skipped_cases.drain(..).chain(pass.only_cases.iter().cloned());
                test.skipped_cases = Vec::from_iter(BTreeSet::from_iter(cases));
            }
        }
    }

    /// Marks the results that were taken from the store.
    pub fn mark(&self, record: &mut RunRecord) {
        for result in record.results.iter_mut().chain(&mut record.steps).filter(|result| result.cached) {
            result.shared = matches!(self.0.get(&(result.adapter.clone(), result.id.clone())), Some(Finding::Taken(_)));
        }
    }
}

/// The runs on one tree, such as the shards of one plan.
struct Group {
    tree: Address,
    runs: Vec<Passes>,
}

impl Group {
    /// A whole one if there is any, and of those the newest.
    fn pass_of(&self, test: &Selected) -> Option<&Pass> {
        let passes = self.runs.iter().filter_map(|run| run.passed.get(&test.adapter)?.get(&test.id));
        passes.filter(|pass| is_fresh(pass.time)).max_by_key(|pass| (pass.only_cases.is_empty(), pass.time))
    }
}

impl Sharing<'_> {
    /// Adds the passes that hold to `reused`.
    #[tracing::instrument(name = "shared passes", skip_all)]
    pub async fn look_up(
        &self,
        plan: &Plan,
        listing: &Listing,
        level: Level,
        engine: &Engine,
        reused: &mut Reused,
    ) -> Result<Found> {
        let (mut found, mut open) = (Found::default(), Vec::from_iter(plan.work()));
        open.retain(|test| self.setting.parts.contains_key(&setting::tools_of(&test.adapter)));
        if open.is_empty() {
            return Ok(found);
        }
        let own_tree = Object::of(&self.versions)?.name;
        for group in self.groups(&own_tree) {
            let candidates = Vec::from_iter(open.iter().filter_map(|test| Some((*test, group.pass_of(test)?))));
            if candidates.is_empty() {
                continue;
            }
            let then = match group.tree.1 == own_tree {
                true => Some(self.versions.clone()),
                false => self.store.read(std::slice::from_ref(&group.tree)).pop().flatten(),
            };
            let Some(then) = then else { continue };
            let since = self.select_since(&then, listing, level, engine).await?;
            let mut objections = self.readers_of_variables(&group.runs, plan, listing, engine).await?;
            objections.extend(since.work().map(|test| (key(test), objection(&since, test))));
            let before = open.len();
            for (test, pass) in candidates {
                let is_unlisted =
                    since.unlisted().next().map(|name| format!("the tests of {name} could not be listed"));
                match objections.remove(&key(test)).or(is_unlisted) {
                    Some(objection) => _ = found.0.entry(key(test)).or_insert(Finding::Refused(objection)),
                    None => {
                        found.0.insert(key(test), Finding::Taken(pass.clone()));
                        let whole = pass.only_cases.is_empty().then(|| test.id.clone());
                        reused.passed.entry(test.adapter.clone()).or_default().extend(whole);
                    }
                }
            }
            open.retain(|test| !matches!(found.0.get(&key(test)), Some(Finding::Taken(_))));
            if open.len() < before {
                reused.load_checks.extend(since.load_checks);
            }
        }
        Ok(found)
    }

    /// The runs of each scope, this tree's first and then the newest.
    fn runs(&self, own_tree: &str) -> Vec<(usize, &RunEntry)> {
        let runs = self.store.catalogs().flat_map(|(scope, catalog)| catalog.runs.iter().map(move |run| (scope, run)));
        let mut runs = Vec::from_iter(runs.filter(|(_, run)| is_fresh(run.time)));
        runs.sort_by_key(|(_, run)| run.tree != own_tree);
        runs
    }

    fn groups(&self, own_tree: &str) -> Vec<Group> {
        let (digest, mut runs) = (self.setting.digest(), self.runs(own_tree));
        runs.retain(|(_, run)| run.setting == digest);
        let mut groups: Vec<Group> = Vec::new();
        for (scope, run) in &runs {
            if groups.len() < MOST_TREES && groups.iter().all(|group| group.tree.1 != run.tree) {
                groups.push(Group { tree: (*scope, run.tree.clone()), runs: Vec::new() });
            }
        }
        let place = |run: &RunEntry| groups.iter().position(|group| group.tree.1 == run.tree);
        let (places, addresses): (Vec<_>, Vec<_>) =
            runs.iter().filter_map(|(scope, run)| Some((place(run)?, (*scope, run.passes.clone())))).unzip();
        for (place, passes) in places.into_iter().zip(self.store.read::<Passes>(&addresses)) {
            groups[place].runs.extend(passes.filter(|passes| passes.setting.parts == self.setting.parts));
        }
        groups
    }

    /// Why the nearest run has another setting, if none has this one.
    pub fn other_setting(&self) -> Result<Option<String>> {
        let (digest, runs) = (self.setting.digest(), self.runs(&Object::of(&self.versions)?.name));
        let nearest = runs.first().filter(|_| runs.iter().all(|(_, run)| run.setting != digest));
        let read =
            |(scope, run): &(usize, &RunEntry)| self.store.read::<Passes>(&[(*scope, run.passes.clone())]).pop()?;
        Ok(nearest.and_then(read).map(|passes| {
            let names = Vec::from_iter(differing(&passes.setting.parts, &self.setting.parts));
            let more = names.len().checked_sub(MOST_DIFFERENCES_NAMED).filter(|more| *more > 0);
            let named = names[..names.len().min(MOST_DIFFERENCES_NAMED)].join(", ");
            format!(
                "the shared runs differ in {named}{}",
                more.map(|more| format!(" and {more} more")).unwrap_or_default()
            )
        }))
    }

    async fn select_since(&self, then: &Versions, listing: &Listing, level: Level, engine: &Engine) -> Result<Plan> {
        let unknown = then.iter().chain(&self.versions).filter(|(_, version)| *version == UNKNOWN);
        let mut paths = differing(then, &self.versions);
        paths.extend(unknown.map(|(path, _)| path.as_str()));
        // The paths come from the store, and must not lead out of the work tree.
        paths.retain(|path| paths::join("", path).as_deref() == Some(path) && !path.starts_with('/'));
        let mut query =
            query::since_state(self.project, listing, paths.into_iter().map(String::from).collect(), level)?;
        let copies = tempfile::tempdir()?;
        self.add_earlier_texts(&mut query, then, copies.path())?;
        Ok(engine.select(query).await?)
    }

    /// An adapter takes a file whose copy it cannot read as changed whole.
    fn add_earlier_texts(&self, query: &mut Query, then: &Versions, folder: &Path) -> Result<()> {
        let from_top = |path: &String| self.project.prefix() + path;
        let is_new =
            |path: &&String| !then.contains_key(&from_top(path)) && self.versions.contains_key(&from_top(path));
        let (new, old): (Vec<_>, Vec<_>) = query.changed.iter().partition(is_new);
        // Where the blob is the same, git has checked it out in another way, and its text would hide that.
        let earlier = |path: &&String| {
            let [then, now] = [then, &self.versions].map(|versions| blob_of(versions.get(&from_top(path))?));
            then.filter(|_| then != now)
        };
        let blobs = Vec::from_iter(old.iter().map(earlier));
        for (at, (path, content)) in old.into_iter().zip(self.project.git.contents_of(&blobs)?).enumerate() {
            let copy = folder.join(at.to_string());
            content.map(|content| std::fs::write(&copy, content)).transpose()?;
            query.before.insert(path.clone(), Some(copy.to_string_lossy().into()));
        }
        query.before.extend(new.into_iter().map(|path| (path.clone(), None)));
        Ok(())
    }
}

fn objection(since: &Plan, test: &Selected) -> String {
    let named = test.reasons.first().filter(|reason| reason.path.is_some() || since.fallbacks.is_empty());
    let text = named.map(reason_text).or_else(|| since.fallbacks.first().map(fallback_text));
    format!("against the tree that it passed on: {}", text.unwrap_or_default())
}
