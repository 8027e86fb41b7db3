//! Selects tests or takes a saved plan, runs them, and keeps the record.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use tamiz_actors::internal::{Problem, Receipt, RunOptions, RunOutcome};
use tamiz_actors::{Plan, Query};

use super::change::Change;
use super::history::{self, Finished};
use super::observer::Observer;
use super::options::{self, Overrides};
use super::pass_cache::PassCache;
use super::project::Project;
use super::query;
use super::reuse::Reused;
use super::session::{self, Session};
use super::sharing::{self, Found, Sharing};
use super::{advice, check, ci, saved_plan, sparse};
use crate::config::Level;
use crate::repo::git::Listing;
use crate::report::clean;
use crate::{adapters, telemetry};

/// A run for which the change has been read, and nothing has been started.
pub struct Run<'a> {
    project: &'a Project,
    overrides: &'a Overrides,
    options: RunOptions,
    receipts: Vec<Receipt>,
    session: Session,
    source: Source,
    listing: Listing,
    pass_cache: Option<PassCache>,
    sharing: Option<Sharing<'a>>,
    level: Level,
}

enum Source {
    /// With the untracked files that changed since it was made.
    Saved(Box<Plan>, Vec<String>),
    Selected(Box<Query>),
}

impl<'a> Run<'a> {
    /// `outputs` are files that this command writes, and so are no part of the change.
    pub fn of_change(
        project: &'a Project,
        change: &Change,
        overrides: &'a Overrides,
        outputs: &[&Option<PathBuf>],
    ) -> Result<Self> {
        let (options, receipts) = options::resolve(overrides, project)?;
        let (mut query, listing) = query::gather(project, change, outputs)?;
        let reuses = project.config.run.reuse.unwrap_or_else(|| !ci::is_ci())
            && overrides.allows_reuse()
            && change.files.is_empty()
            && change.transcript.is_none();
        let shaped_by = format!("{:?}", options.timeout);
        let pass_cache = reuses.then(|| PassCache::before_run(project, &query, &listing, &shaped_by)).flatten();
        (query.lists_skipped, query.wants_environments) = (true, pass_cache.is_some());
        let sharing = Sharing::begin(project, &listing, &[outputs, &[&change.transcript]].concat())?;
        let level = change.level.unwrap_or(project.config.level);
        let session = Session::for_selection(project, &mut query, &listing, change.transcript.as_deref())?;
        let source = Source::Selected(query.into());
        Ok(Self { project, overrides, options, receipts, session, source, listing, pass_cache, sharing, level })
    }

    pub fn of_saved_plan(
        project: &'a Project,
        plan: Plan,
        overrides: &'a Overrides,
        outputs: &[&Option<PathBuf>],
    ) -> Result<Self> {
        let (mut options, receipts) = options::resolve(overrides, project)?;
        options.shared_plan = true;
        let listing = project.git.listing(&adapters::by_products())?;
        let untracked = saved_plan::check_edits(&plan, project, &listing, outputs)?;
        let specs = project.adapters(|_| true)?.into_iter().map(|(_, spec)| spec).collect();
        let (session, source) = (Session::new(&project.root, specs), Source::Saved(plan.into(), untracked));
        let (sharing, level) = (Sharing::begin(project, &listing, outputs)?, project.config.level);
        Ok(Self { project, overrides, options, receipts, session, source, listing, pass_cache: None, sharing, level })
    }

    pub fn execute(self, observer: &impl Observer) -> Result<Finished> {
        let Self {
            project,
            overrides,
            mut options,
            receipts,
            session,
            source,
            listing,
            mut pass_cache,
            sharing,
            level,
        } = self;
        let (is_saved, records) = (matches!(source, Source::Saved(..)), options.record);
        let (mut lacking, mut reused, mut found) = (BTreeSet::new(), Reused::default(), Found::default());
        let mut record = session.run(observer, async |engine, interrupt| {
            let mut plan = match source {
                Source::Saved(plan, untracked) => {
                    interrupt.unless(saved_plan::check_untracked(&plan, untracked, project, engine)).await??;
                    lacking = sparse::needed(&plan, &listing, &project.config.selection_rules()?);
                    session::settle_saved(engine, interrupt, &plan, project.config.selection_rules()?, &mut options)
                        .await?;
                    *plan
                }
                Source::Selected(query) => {
                    if !listing.sparse.is_empty() {
                        let by_reading = interrupt.unless(engine.select((*query).clone())).await??;
                        lacking = sparse::needed(&by_reading, &listing, &query.rules);
                    }
                    let mut plan = session::select_to_run(engine, interrupt, (*query).clone(), &options).await?;
                    sparse::leave_out(&mut plan, &lacking);
                    if let Some(cache) = &mut pass_cache {
                        reused = interrupt.unless(cache.among(&plan, &query, engine)).await?;
                    }
                    plan.setting = sharing.as_ref().filter(|_| plan.verifies).map(Sharing::setting_digest);
                    plan
                }
            };
            if overrides.coverage {
                options.coverage = check::covered_adapters(project, &plan)?;
            }
            let may_take = || overrides.allows_reuse() && sharing::refusal(project, &plan).is_none();
            if let Some(sharing) = sharing.as_ref().filter(|_| may_take()) {
                found = interrupt.unless(sharing.look_up(&plan, &listing, level, engine, &mut reused)).await??;
                // On a laptop the setting nearly always differs, and nobody needs to hear it.
                if ci::is_ci() && !plan.is_empty() {
                    sharing
                        .other_setting()?
                        .iter()
                        .for_each(|cause| observer.progress(&format!("No shared pass is taken: {}.", clean(cause))));
                }
            }
            // A saved plan stays as it is, or `merge` would not know it.
            if !is_saved {
                found.skip_cases(&mut plan);
            }
            options.cached = reused.settle(&plan);
            options::pass_through(&overrides.passed_through, &plan, &mut options)?;
            // Lets the selection's own events be shown before the plan.
            tokio::task::yield_now().await;
            observer.announce(&plan, options.shard);
            Ok(engine.run(&plan, options, interrupt.happened()).await)
        })?;
        for message in sparse::complaint(&lacking).into_iter().chain(lost_manifest(project, &record.plan)) {
            let (outcome, output, tests) = (RunOutcome::Incomplete, String::new(), Vec::new());
            record.problems.push(Problem { adapter: None, outcome, message, output, tests });
            record.outcome = record.outcome.max(outcome);
        }
        if record.plan.verifies && !is_saved {
            record.plan.verifies = is_unedited(project, &record.plan);
        }
        record.receipts = receipts;
        record.timeline = telemetry::timeline::take();
        telemetry::metrics::count_run(&record);
        record.filtered = overrides.is_filtered();
        found.mark(&mut record);
        if overrides.coverage && record.shard.is_none() {
            check::hold_coverage(project, &mut record, observer)?;
        }
        if let Some(cache) = pass_cache {
            cache.after_run(project, &record, &reused);
        }
        let handed_on = if reused.are_confirmed_by(&record) { found } else { Found::default() };
        let unshared = sharing.and_then(|sharing| sharing.publish(&record, &listing, &handed_on).err());
        unshared.iter().for_each(|error| observer.warning(&format!("this run was not shared: {error:#}")));
        // The shards of a saved plan are ingested by `merge`, on the machine that keeps the history.
        if is_saved && record.shard.is_some() {
            return history::keep_parts(project, record, &[]);
        }
        let advice = advice::on_recording(project, &record, records);
        Ok(Finished { advice, ..history::keep(project, record)? })
    }
}

/// A runner fails without its manifest, while tamiz would just find nothing to run.
fn lost_manifest(project: &Project, plan: &Plan) -> Option<String> {
    if plan.total > 0 || !plan.is_empty() {
        return None;
    }
    let lost =
        plan.changed.iter().find(|path| adapters::is_needed_manifest(path) && !project.root.join(path).exists())?;
    Some(format!("the change deletes {lost}, and no tests are found without it; restore it"))
}

/// Whether the tracked files are still those of the plan's commit.
fn is_unedited(project: &Project, plan: &Plan) -> bool {
    plan.head.as_ref().is_some_and(|head| project.git.changed_since(head).is_ok_and(|edited| edited.is_empty()))
}
