//! The time during which adapters and runners may be alive. However it ends, none is left.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow};
use tamiz_actors::internal::{Events, Recorder, Rules, RunOptions, Secrets, Setup, orphans};
use tamiz_actors::protocol::HandshakeParams;
use tamiz_actors::{AdapterSpec, Engine, Plan, Query};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::project::Project;
use crate::repo::git::Listing;
use crate::report::{Console, progress};
use crate::{adapters, telemetry};

#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Ctrl-C, SIGTERM or a closed terminal. Children lead their own groups, and so hear none of them.
pub struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    fn listen() -> Result<Self> {
        let (sender, receiver) = watch::channel(false);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        for kind in kinds.into_iter().filter(|kind| !is_ignored(*kind)) {
            let (mut signals, sender) = (signal(kind)?, sender.clone());
            tokio::spawn(async move {
                signals.recv().await;
                sender.send_replace(true);
            });
        }
        Ok(Self(receiver))
    }

    pub async fn happened(&self) {
        // If every signal is ignored, nobody is left to send.
        if self.0.clone().wait_for(|happened| *happened).await.is_err() {
            std::future::pending().await
        }
    }

    pub async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            done = work => Ok(done),
            () = self.happened() => Err(Interrupted.into()),
        }
    }
}

/// `nohup`, and a shell that starts a job in the background, ask for a signal to stay ignored.
fn is_ignored(kind: SignalKind) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(kind.as_raw_value(), std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn interruptible<T>(work: impl AsyncFnOnce(&Interrupt) -> Result<T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    runtime.block_on(async { work(&Interrupt::listen()?).await })
}

/// Runs `work` on a runtime, and then ends whatever processes it left.
pub fn supervised<T>(work: impl AsyncFnOnce(&Interrupt) -> Result<T>) -> Result<T> {
    interruptible(async |interrupt| {
        let _adoption = orphans::Adoption::begin();
        work(interrupt).await
    })
}

pub fn secrets() -> Secrets {
    Secrets::from_variables(
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
    )
}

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
        Self {
            root: root.into(),
            adapters,
            setup: Setup { handshake, secrets: secrets(), tracing: telemetry::hook(), ..Setup::default() },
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
        let (suites, specs): (Vec<_>, _) =
            project.adapters(|built_in| built_in.has_work_in(&listing.files))?.into_iter().unzip();
        query.warnings.extend(adapters::unknown_tests(&listing.files, &suites, &query.rules.exclude));
        let mut session = Self::new(&project.root, specs);
        // Without the files, each adapter asks git itself.
        if let Some([paths, versions]) = session.listing.write(listing) {
            (session.setup.handshake.listing, session.setup.handshake.versions) = (Some(paths), Some(versions));
        }
        session.setup.handshake.base.clone_from(&query.base);
        let create = |path: &Path| {
            Recorder::create(path).with_context(|| format!("cannot write the transcript {}", path.display()))
        };
        session.setup.recorder = transcript.map(create).transpose()?;
        Ok(session)
    }

    pub fn run<T>(mut self, console: &Console, work: impl AsyncFnOnce(&Engine, &Interrupt) -> Result<T>) -> Result<T> {
        let recorder = self.setup.recorder.clone();
        let outcome = supervised(async |interrupt| {
            let (events, inbox) = Events::channel();
            self.setup.events = events;
            let engine = Engine::start_with(self.root, self.adapters, self.setup).await?;
            let finished = async {
                let outcome = work(&engine, interrupt).await;
                engine.shutdown().await;
                outcome
            };
            progress::show_during(finished, inbox, console).await
        });
        if let Some(error) = recorder.and_then(|recorder| recorder.error()) {
            console.warning(&format!("the transcript is incomplete: {error}"));
        }
        outcome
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
        (everything.all, everything.rules) = (true, rules);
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
    telemetry::describe_plan(&plan);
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
