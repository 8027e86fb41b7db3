//! Shows the engine's events on stderr: a live status line on a terminal, plain lines elsewhere.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tamiz_actors::internal::Event;
use tamiz_actors::protocol::Outcome;
use tokio::sync::mpsc::UnboundedReceiver;

use super::run::{show_failures, tally};
use super::{Console, Style, clean, count, duration};

const REDRAW: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

pub async fn show_during<T>(
    work: impl Future<Output = T>,
    mut events: UnboundedReceiver<Event>,
    console: &Console,
) -> T {
    let mut progress = Progress {
        console,
        started: Instant::now(),
        total: 0,
        done: 0,
        running: Vec::new(),
        warned: HashSet::new(),
        has_listed: false,
    };
    let mut work = std::pin::pin!(work);
    let outcome = loop {
        tokio::select! {
            biased;
            Some(event) = events.recv() => progress.show(event),
            outcome = &mut work => break outcome,
            () = tokio::time::sleep(REDRAW), if console.live => {}
        }
        progress.draw_status();
    };
    while let Ok(event) = events.try_recv() {
        progress.show(event);
    }
    progress.erase_status();
    outcome
}

struct Progress<'a> {
    console: &'a Console,
    started: Instant,
    total: usize,
    done: usize,
    running: Vec<String>,
    warned: HashSet<String>,
    has_listed: bool,
}

impl Progress<'_> {
    fn show(&mut self, event: Event) {
        self.erase_status();
        let console = self.console;
        match event {
            Event::AdapterFailed { message, restarting: true } => console.warning(&format!("{message}; restarting it")),
            Event::AdapterFailed { message, .. } => console.warning(&message),
            Event::Warning(message) => {
                if self.warned.insert(message.clone()) {
                    console.warning(&message);
                }
            }
            Event::RunStarted { tests } => (self.total, self.started) = (tests, Instant::now()),
            Event::RunnerStarted { label, command } => {
                if console.verbose {
                    console.progress(&clean(&format!("Running {label}: {}", shell_words::join(command))));
                } else if !console.live {
                    console.progress(&clean(&format!("Running {label}")));
                }
                self.running.push(label);
            }
            Event::Retrying { label, failures } => {
                console.progress(&clean(&format!("Retrying {} of {label}", count(failures, "failure"))))
            }
            Event::Confirming { label } => console.progress(&clean(&format!(
                "Running {label} again, to see whether flaky or quarantined tests were all that failed"
            ))),
            Event::Listing { suite } if console.verbose => {
                console.progress(&clean(&format!("Asking {suite} for its tests")))
            }
            Event::Listing { .. } if !std::mem::replace(&mut self.has_listed, true) => {
                console.progress("Asking the runners for their tests")
            }
            Event::Listing { .. } => {}
            Event::RunnerFinished { label, tests, runners, results, problems } => {
                if let Some(at) = self.running.iter().position(|running| *running == label) {
                    self.running.remove(at);
                }
                self.done += tests;
                show_failures(&results, &problems, console);
                let is_well = problems.is_empty()
                    && !results.iter().any(|result| result.fails_the_run() || result.outcome == Outcome::Missing);
                let mark =
                    if is_well { console.err.paint(Style::Green, "✓") } else { console.err.paint(Style::Red, "✗") };
                let elapsed = duration(runners.iter().map(|runner| runner.duration_ms).sum());
                let tally = if results.is_empty() && is_well { "its steps passed".into() } else { tally(&results) };
                console.progress(&format!("{mark} {}: {tally} in {elapsed}", clean(&label)));
            }
        }
    }

    fn draw_status(&self) {
        if self.console.live && !self.running.is_empty() {
            let line = clean(&format!(
                "[{}/{}] {} s, running {}",
                self.done,
                self.total,
                self.started.elapsed().as_secs(),
                self.running.join(", ")
            ));
            let columns = rustix::termios::tcgetwinsize(std::io::stderr()).map_or(0, |size| usize::from(size.ws_col));
            let width = if columns == 0 { 79 } else { columns - 1 };
            self.console.verbatim(&format!("{ERASE_LINE}{line:.width$}"));
        }
    }

    fn erase_status(&self) {
        if self.console.live && !self.running.is_empty() {
            self.console.verbatim(ERASE_LINE);
        }
    }
}
