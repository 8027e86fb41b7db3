//! Why a connection to an adapter ended.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::process::Exit;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    #[error("it could not be started: {0}")]
    Spawn(String),
    #[error(
        "it timed out after {}; a likely cause is output that it did not flush, or else raise its `timeout`",
        humantime::format_duration(*.0)
    )]
    Timeout(Duration),
    #[error("it ended without a complete reply")]
    Eof,
    #[error("its reply is malformed: {0}")]
    Malformed(String),
    #[error("it replied with an error: {0}")]
    ErrorReply(String),
    #[error("it speaks protocol {0}, and tamiz speaks protocol 1")]
    Mismatch(u64),
    #[error("its reply has no `result`")]
    MissingResult,
    #[error("its reply is longer than {0} bytes")]
    LineTooLong(usize),
    #[error("it sent a reply that nobody asked for")]
    Unsolicited,
    #[error("it panicked: {0}")]
    Panic(String),
    #[error("tamiz is stopping")]
    Stopped,
}

impl Fault {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Spawn(_) => "spawn",
            Self::Timeout(_) => "timeout",
            Self::Eof => "eof",
            Self::Malformed(_) | Self::MissingResult | Self::LineTooLong(_) | Self::Unsolicited => "malformed",
            Self::ErrorReply(_) => "error_reply",
            Self::Mismatch(_) => "mismatch",
            Self::Panic(_) => "panic",
            Self::Stopped => "stopped",
        }
    }

    /// How many restarts one request may spend when it meets this fault.
    pub(crate) fn restarts_allowed(&self) -> u32 {
        match self {
            Self::Mismatch(_) | Self::Spawn(_) | Self::Stopped => 0,
            Self::Timeout(_) => 1,
            _ => 2,
        }
    }
}

/// What was observed while a connection was closed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Teardown {
    pub exit: Option<Exit>,
    pub stderr: String,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub adapter: String,
    pub command: &'static str,
    pub fault: Fault,
    pub teardown: Teardown,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "adapter {} failed on {}: {}", self.adapter, self.command, self.fault)?;
        if let Some(exit) = self.teardown.exit {
            write!(f, " ({exit})")?;
        }
        match self.teardown.stderr.trim() {
            "" => Ok(()),
            tail => write!(f, "; its stderr ends: {tail}"),
        }
    }
}

impl std::error::Error for Failure {}
