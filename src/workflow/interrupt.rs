//! Runs asynchronous work that a signal can interrupt.

use anyhow::Result;
use tamiz_actors::internal::orphans;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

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
