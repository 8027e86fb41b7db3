//! One signal of one target, held against its budget.

use std::collections::BTreeMap;

use serde::Serialize;
use tamiz_actors::protocol::Signal;

use crate::workflow::targets::Target;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    /// It was expected, and could not be measured.
    Missing,
    Fail,
}

#[derive(Serialize)]
pub struct Row {
    pub target: String,
    pub adapter: String,
    pub root: String,
    pub signal: Signal,
    pub outcome: Verdict,
    /// A null is a figure for which there is no evidence.
    pub measurement: BTreeMap<&'static str, Option<f64>>,
    pub budget: BTreeMap<&'static str, f64>,
    pub offenders: Vec<Offender>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Serialize)]
pub struct Offender {
    pub path: String,
    pub line: Option<u32>,
    pub outcome: Verdict,
    pub message: String,
    /// The command that checks it again.
    pub recheck: String,
}

impl Row {
    pub fn new(target: &Target, signal: Signal) -> Self {
        let (measurement, budget, offenders) = Default::default();
        let (adapter, root) = (target.adapter.clone(), target.root.clone());
        Self {
            target: target.name(),
            adapter,
            root,
            signal,
            outcome: Verdict::Pass,
            measurement,
            budget,
            offenders,
            message: None,
        }
    }

    pub fn conclude(&mut self, verdict: Verdict, message: impl Into<String>) {
        if verdict >= self.outcome {
            (self.outcome, self.message) = (verdict, Some(message.into()));
        }
    }

    pub fn offend(&mut self, verdict: Verdict, path: &str, line: Option<u32>, message: String) {
        let recheck =
            shell_words::join(["tamiz", "check", "--signal", self.signal.as_str(), &format!("--file={path}")]);
        self.outcome = self.outcome.max(verdict);
        self.offenders.push(Offender { path: path.into(), line, outcome: verdict, message, recheck });
    }

    /// Notes a share that must reach its budget, and returns whether it falls short. With nothing to count, it does not.
    pub fn at_least(&mut self, name: &'static str, (part, whole): (usize, usize), budget: f64) -> bool {
        let share = (whole > 0).then(|| part as f64 * 100.0 / whole as f64);
        self.measurement.insert(name, share.map(|share| (share * 10.0).floor() / 10.0));
        self.budget.insert(name, budget);
        let is_short = share.is_some_and(|share| share < budget);
        self.outcome = self.outcome.max(if is_short { Verdict::Fail } else { Verdict::Pass });
        is_short
    }
}
