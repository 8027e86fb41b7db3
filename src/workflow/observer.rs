//! How a workflow tells what happens while it works.

use tamiz_actors::Plan;
use tamiz_actors::internal::{Event, Shard};
use tokio::sync::mpsc::UnboundedReceiver;

pub trait Observer {
    fn warning(&self, message: &str);

    /// A failure that the workflow outlives.
    fn error(&self, message: &str);

    fn progress(&self, line: &str);

    /// The plan, or this shard of it, is about to run.
    fn announce(&self, plan: &Plan, shard: Option<Shard>);

    /// Takes the engine's events until `work` is done, and returns its outcome.
    async fn follow<T>(&self, work: impl Future<Output = T>, events: UnboundedReceiver<Event>) -> T;
}

/// For a question that tamiz asks on its own account.
pub struct Silent;

impl Observer for Silent {
    fn warning(&self, _: &str) {}

    fn error(&self, _: &str) {}

    fn progress(&self, _: &str) {}

    fn announce(&self, _: &Plan, _: Option<Shard>) {}

    async fn follow<T>(&self, work: impl Future<Output = T>, _: UnboundedReceiver<Event>) -> T {
        work.await
    }
}
