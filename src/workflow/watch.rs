//! Runs what each save affects, with the adapters kept alive between saves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{EventKind, RecursiveMode, Watcher};
use tamiz_actors::{Engine, Query};
use tokio::sync::mpsc;

use super::change::Change;
use super::environment;
use super::history::{self, Finished};
use super::interrupt::{Interrupt, Interrupted};
use super::observer::Observer;
use super::options::{self, Overrides};
use super::pass_cache::PassCache;
use super::project::Project;
use super::query;
use super::reuse::Reused;
use super::session::{self, Session, SharedListing};
use crate::repo::git::Listing;
use crate::repo::{files, paths};
use crate::{adapters, config, telemetry};

/// An editor saves in several steps, and git switches branches in many.
const QUIET: Duration = Duration::from_millis(80);

type Stamp = (u64, i64, i64);

/// The change at one moment.
struct Moment {
    query: Query,
    listing: Listing,
    /// For each changed file, what moves when it is written: of the path itself, and of what it links to.
    stamps: BTreeMap<String, [Option<Stamp>; 2]>,
}

struct Watch<'a, O> {
    project: Project,
    change: &'a Change,
    overrides: &'a Overrides,
    observer: &'a O,
    on_finished: &'a dyn Fn(&Project, Finished),
    watcher: notify::RecommendedWatcher,
    watched: BTreeSet<PathBuf>,
    events: mpsc::UnboundedReceiver<()>,
}

/// Goes on until it is interrupted. `on_finished` gets each run that no newer change cancelled.
pub fn watch(
    change: &Change,
    overrides: &Overrides,
    observer: &impl Observer,
    on_finished: &dyn Fn(&Project, Finished),
) -> Result<()> {
    let (sender, events) = mpsc::unbounded_channel();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| matches!(event.kind, EventKind::Access(_))) {
            let _ = sender.send(());
        }
    })?;
    let mut watch = Watch {
        project: Project::open()?,
        change,
        overrides,
        observer,
        on_finished,
        watcher,
        watched: BTreeSet::new(),
        events,
    };
    environment::verify_lock(&watch.project)?;
    loop {
        let mut moment = watch.look()?;
        let session = Session::for_selection(&watch.project, &mut moment.query, &moment.listing, None)?;
        let listing = session.listing.clone();
        match session.run(observer, async |engine, interrupt| watch.serve(moment, &listing, engine, interrupt).await) {
            Err(error) if error.is::<Interrupted>() => return Ok(()),
            outcome => outcome?,
        }
        match Project::open() {
            Ok(project) => watch.project = project,
            Err(error) => observer.error(&format!("{error:#}")),
        }
    }
}

impl<O: Observer> Watch<'_, O> {
    /// Returns when the adapters must be started anew: for another base, language or configuration.
    async fn serve(
        &mut self,
        mut moment: Moment,
        listing: &SharedListing,
        engine: &Engine,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let setting = self.setting(&moment);
        loop {
            let next = match self.run(&moment, engine, interrupt).await? {
                Some(next) => next,
                None => {
                    self.observer.progress("Waiting for a change; Ctrl-C ends this.");
                    interrupt.unless(self.next(&moment, |_| true)).await?
                }
            };
            if self.setting(&next) != setting || (listing.write(&next.listing).is_none()) {
                return Ok(());
            }
            moment = next;
        }
    }

    /// Returns the change that cancelled the run, if one did.
    async fn run(&mut self, moment: &Moment, engine: &Engine, interrupt: &Interrupt) -> Result<Option<Moment>> {
        let (mut options, receipts) = options::resolve(self.overrides, &self.project)?;
        let mut query = moment.query.clone();
        let shaped_by = format!("{:?}", (options.timeout, &self.overrides.passed_through));
        let reuses = self.project.config.run.reuse != Some(false);
        let mut pass_cache =
            reuses.then(|| PassCache::before_run(&self.project, &query, &moment.listing, &shaped_by)).flatten();
        (query.wants_environments, query.lists_skipped) = (true, true);
        let plan = session::select_to_run(engine, interrupt, query.clone(), &options).await?;
        let mut reused = Reused::default();
        if let Some(cache) = &mut pass_cache {
            reused = interrupt.unless(cache.among(&plan, &query, engine)).await?;
        }
        options.cached = reused.settle(&plan);
        options::pass_through(&self.overrides.passed_through, &plan, &mut options)?;
        self.observer.announce(&plan, None);
        let mut newer = None;
        // Tests write files too, and those must not cancel their own run.
        let is_source = |path: &str| {
            paths::is_code(path) || moment.listing.files.binary_search_by(|file| file.as_str().cmp(path)).is_ok()
        };
        let outdated = async { newer = interrupt.unless(self.next(moment, is_source)).await.ok() };
        let mut record = engine.run(&plan, options, outdated).await;
        (record.receipts, record.filtered, record.timeline) =
            (receipts, self.overrides.is_filtered(), telemetry::timeline::take());
        if newer.is_some() {
            self.observer.progress("Cancelled by a newer change.");
        } else {
            if let Some(cache) = pass_cache {
                cache.after_run(&self.project, &record, &reused);
            }
            (self.on_finished)(&self.project, history::keep(&self.project, record)?);
        }
        Ok(newer)
    }

    /// Waits until a file that `counts` differs from `known`.
    async fn next(&mut self, known: &Moment, counts: impl Fn(&str) -> bool) -> Moment {
        loop {
            // git may be in the middle of something, so an error only means looking again later.
            if let Ok(now) = self.look_after_saves().await {
                let mut paths = known.stamps.keys().chain(now.stamps.keys());
                if now.query.base != known.query.base
                    || paths.any(|path| known.stamps.get(path) != now.stamps.get(path) && counts(path))
                {
                    return now;
                }
            }
            self.events.recv().await;
            while tokio::time::timeout(QUIET, self.events.recv()).await.is_ok() {}
        }
    }

    /// A file that is saved during a look counts as changed during the run, which would then prove nothing of it.
    async fn look_after_saves(&mut self) -> Result<Moment> {
        let now = self.look()?;
        let is_newer = |path: &String| {
            now.listing.began.is_some_and(|began| files::changed_since(&self.project.root.join(path), began))
        };
        if !now.stamps.keys().any(is_newer) {
            return Ok(now);
        }
        tokio::time::sleep(QUIET).await;
        self.look()
    }

    /// Only the folders of the project's own files are watched, and so no installed packages or build output.
    fn look(&mut self) -> Result<Moment> {
        while self.events.try_recv().is_ok() {}
        let root = &self.project.root;
        let (query, listing) = query::gather(&self.project, self.change, &[])?;
        let folders: BTreeSet<_> =
            listing.files.iter().flat_map(|path| paths::upwards(paths::parent(path))).chain([""]).collect();
        // A new folder is empty at first, and git does not list it.
        let fresh = self
            .watched
            .iter()
            .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten())
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path());
        let is_empty = |path: &PathBuf| path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let folders: BTreeSet<_> = folders
            .into_iter()
            .map(|folder| root.join(folder))
            .chain(fresh.filter(|path| !self.watched.contains(path) && is_empty(path)))
            .collect();
        for folder in folders.difference(&self.watched).filter(|folder| folder.is_dir()) {
            self.watcher.watch(folder, RecursiveMode::NonRecursive).with_context(|| {
                format!("cannot watch {}; on Linux, raise fs.inotify.max_user_watches", folder.display())
            })?;
        }
        self.watched =
            folders.into_iter().chain(std::mem::take(&mut self.watched)).filter(|folder| folder.is_dir()).collect();
        let moves = |meta: Metadata| (meta.len(), meta.ctime(), meta.ctime_nsec());
        let stamp = |path: &String| {
            let full = root.join(path);
            (
                path.clone(),
                [full.symlink_metadata(), full.metadata()]
                    .map(|meta| meta.ok().filter(|meta| !meta.is_dir()).map(moves)),
            )
        };
        Ok(Moment { stamps: query.changed.iter().map(stamp).collect(), query, listing })
    }

    fn setting(&self, moment: &Moment) -> String {
        let languages = adapters::BUILT_IN.iter().map(|built_in| built_in.has_work_in(&moment.listing.files));
        let settings = config::FILE_NAMES.map(|name| files::read(self.project.root.join(name)).ok());
        format!("{:?}", (&moment.query.base, Vec::from_iter(languages), settings))
    }
}
