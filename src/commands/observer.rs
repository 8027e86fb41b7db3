//! Shows on the console what a workflow tells.

use tamiz_actors::Plan;
use tamiz_actors::internal::{Event, Shard};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::report::{self, Console};
use crate::workflow::observer::Observer;

impl Observer for Console {
    fn warning(&self, message: &str) {
        Console::warning(self, message);
    }

    fn error(&self, message: &str) {
        Console::error(self, message);
    }

    fn progress(&self, line: &str) {
        Console::progress(self, line);
    }

    fn announce(&self, plan: &Plan, shard: Option<Shard>) {
        report::plan::announce(plan, shard, self);
    }

    async fn follow<T>(&self, work: impl Future<Output = T>, events: UnboundedReceiver<Event>) -> T {
        report::progress::show_during(work, events, self).await
    }
}
