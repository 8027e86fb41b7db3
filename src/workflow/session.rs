//! The time during which adapters and runners may be alive. However it ends, none is left.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow};
use tamiz_actors::internal::{Events, Recorder, Rules, RunOptions, Setup};
use tamiz_actors::protocol::HandshakeParams;
use tamiz_actors::{AdapterSpec, Engine, Plan, Query};

use super::interrupt::{Interrupt, supervised};
use super::observer::Observer;
use super::project::Project;
use crate::repo::env;
use crate::repo::git::{Listing, joined};
use crate::report::clean_lines;
use crate::report::plan::{fallback_text, reason_text};
use crate::{adapters, telemetry};

pub struct Session {
    root: PathBuf,
    adapters: Vec<AdapterSpec>,
    setup: Setup,
    /// Kept until the end, for adapters that restart.
    pub listing: SharedListing,
}

impl Session {
    pub fn new(root: &Path, adapters: Vec<AdapterSpec>) -> Self {
        let folder = tempfile::Builder::new().prefix("tamiz-listing-").tempdir().ok().map(Arc::new);
        let answers = folder.as_ref().map(|folder| folder.path().join("answers").to_string_lossy().into());
        let handshake = HandshakeParams { roles: true, answers, ..HandshakeParams::default() };
        let wording = telemetry::Wording { reason: reason_text, output: clean_lines };
        Self {
            root: root.into(),
            adapters,
            setup: Setup { handshake, secrets: env::secrets(), tracing: telemetry::hook(wording), ..Setup::default() },
            listing: SharedListing(folder),
        }
    }

    /// Starts only the built-in adapters whose languages the project has.
    pub fn for_selection(
        project: &Project,
        query: &mut Query,
        listing: &Listing,
        transcript: Option<&Path>,
    ) -> Result<Self> {
        let mut session = Self::new(&project.root, Vec::new());
        let written = std::thread::scope(|scope| {
            let written = scope.spawn(|| session.listing.write(listing));
            let suites: Vec<_>;
            (suites, session.adapters) =
                project.adapters(|built_in| built_in.has_work_in(&listing.files))?.into_iter().unzip();
            query.warnings.extend(adapters::unknown_tests(&listing.files, &suites, &query.rules.exclude));
            joined(written)
        })?;
        // Without the files, each adapter asks git itself.
        if let Some([paths, versions]) = written {
            (session.setup.handshake.listing, session.setup.handshake.versions) = (Some(paths), Some(versions));
        }
        session.setup.handshake.base.clone_from(&query.base);
        let create = |path: &Path| {
            Recorder::create(path).with_context(|| format!("cannot write the transcript {}", path.display()))
        };
        session.setup.recorder = transcript.map(create).transpose()?;
        Ok(session)
    }

    pub fn run<T>(
        self,
        observer: &impl Observer,
        work: impl AsyncFnOnce(&Engine, &Interrupt) -> Result<T>,
    ) -> Result<T> {
        let recorder = self.setup.recorder.clone();
        let outcome = supervised(async |interrupt| self.run_within(interrupt, observer, work).await);
        if let Some(error) = recorder.and_then(|recorder| recorder.error()) {
            observer.warning(&format!("the transcript is incomplete: {error}"));
        }
        outcome
    }

    /// For a caller that is supervised already.
    pub async fn run_within<T>(
        mut self,
        interrupt: &Interrupt,
        observer: &impl Observer,
        work: impl AsyncFnOnce(&Engine, &Interrupt) -> Result<T>,
    ) -> Result<T> {
        let (events, inbox) = Events::channel();
        self.setup.events = events;
        let engine = Engine::start_with(self.root, self.adapters, self.setup).await?;
        let finished = async {
            let outcome = work(&engine, interrupt).await;
            engine.shutdown().await;
            outcome
        };
        observer.follow(finished, inbox).await
    }
}

#[tracing::instrument(skip_all)]
pub async fn select(engine: &Engine, interrupt: &Interrupt, query: Query) -> Result<Plan> {
    Ok(traced(interrupt.unless(engine.select(query)).await??))
}

/// Selects by reading and then, where that leaves doubt, again from the runners' own lists.
#[tracing::instrument(name = "select", skip_all)]
pub async fn select_to_run(engine: &Engine, interrupt: &Interrupt, query: Query, options: &RunOptions) -> Result<Plan> {
    let mut plan = interrupt.unless(engine.select(query.clone())).await??;
    if ask_runners(engine, interrupt, &plan, options).await? {
        plan = interrupt.unless(engine.select(query)).await??;
    }
    Ok(traced(plan))
}

/// A saved plan was made by reading alone, and is the same for every shard, so the options make up for its doubts.
pub async fn settle_saved(
    engine: &Engine,
    interrupt: &Interrupt,
    plan: &Plan,
    rules: Rules,
    options: &mut RunOptions,
) -> Result<()> {
    if ask_runners(engine, interrupt, plan, options).await? {
        let mut everything = Query::default();
        (everything.all, everything.rules, everything.only) = (true, rules, plan.only.clone());
        options.amend_saved_plan(plan, &interrupt.unless(engine.select(everything)).await??);
    }
    Ok(())
}

/// Returns whether the plan called for any.
async fn ask_runners(engine: &Engine, interrupt: &Interrupt, plan: &Plan, options: &RunOptions) -> Result<bool> {
    let asks = plan.suites.iter().any(|suite| suite.ask);
    if asks {
        interrupt.unless(engine.ask_runners(plan, options)).await?.map_err(|cause| anyhow!(cause))?;
    }
    Ok(asks)
}

fn traced(mut plan: Plan) -> Plan {
    plan.trace = telemetry::context();
    telemetry::describe_plan(&plan, fallback_text);
    plan
}

/// The folder from which adapters read the list of files.
#[derive(Clone)]
pub struct SharedListing(Option<Arc<tempfile::TempDir>>);

impl SharedListing {
    /// Returns where the paths and the versions stand. The versions are dated with the time at which they held.
    pub fn write(&self, listing: &Listing) -> Option<[String; 2]> {
        let [paths, versions] = ["paths", "versions"].map(|name| Some(self.0.as_ref()?.path().join(name)));
        std::fs::write(paths.as_ref()?, listing.files.join("\0") + "\0").ok()?;
        std::fs::write(
            versions.as_ref()?,
            Vec::from_iter(listing.versions.iter().flat_map(|version| version.to_be_bytes())),
        )
        .ok()?;
        File::open(versions.as_ref()?).and_then(|file| file.set_modified(listing.began.unwrap_or(UNIX_EPOCH))).ok()?;
        Some([paths?, versions?].map(|path| path.to_string_lossy().into()))
    }
}
