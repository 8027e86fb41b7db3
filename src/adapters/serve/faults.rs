//! Small faults that an audit seeds in source code.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Raise,
    Constant,
    Condition,
    DeletedLine,
}

pub struct Fault {
    pub kind: FaultKind,
    pub range: Range<usize>,
    pub replacement: String,
}

impl Fault {
    pub fn new(kind: FaultKind, range: Range<usize>, replacement: impl Into<String>) -> Self {
        Self { kind, range, replacement: replacement.into() }
    }

    pub fn applied_to(&self, text: &str) -> String {
        [&text[..self.range.start], &self.replacement, &text[self.range.end..]].concat()
    }
}
